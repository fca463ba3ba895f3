#ifndef THREAD_RANDOM
#define THREAD_RANDOM
/* A number below 2^31 from a generator that each thread has to itself (SplitMix64). */
static int thread_random(void) {
    static unsigned long long threads;
    static __thread unsigned long long state;
    unsigned long long mixed;
    if (state == 0) state = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED) << 40;
    mixed = state += 0x9e3779b97f4a7c15ull;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9ull;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebull;
    return (int)((mixed ^ (mixed >> 31)) >> 33);
}
#endif
