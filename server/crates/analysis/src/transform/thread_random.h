#ifndef THREAD_RANDOM
#define THREAD_RANDOM
/* A number below 2^31 from a generator that each thread has to itself (SplitMix64). */
static int thread_random(void) {
    static unsigned long long thread_random_threads;
    static __thread unsigned long long thread_random_state;
    unsigned long long thread_random_mixed;
    if (thread_random_state == 0) thread_random_state = __atomic_add_fetch(&thread_random_threads, 1, __ATOMIC_RELAXED) << 40;
    thread_random_mixed = thread_random_state += 0x9e3779b97f4a7c15ull;
    thread_random_mixed = (thread_random_mixed ^ (thread_random_mixed >> 30)) * 0xbf58476d1ce4e5b9ull;
    thread_random_mixed = (thread_random_mixed ^ (thread_random_mixed >> 27)) * 0x94d049bb133111ebull;
    return (int)((thread_random_mixed ^ (thread_random_mixed >> 31)) >> 33);
}
#endif
