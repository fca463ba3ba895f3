/* A workload in the manner of EigenBench (Hong et al., 2010), whose traits can be set apart from each other.
 * A step does private work, and then a transaction's worth of reads, writes and more private work.
 *
 * usage: workload THREADS READS WRITES HOT_WORDS HOT_PERCENT INSIDE BETWEEN STEPS ROUNDS BATCH...
 * Prints the lower quartile of the nanoseconds per step with each BATCH of steps in one transaction. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tm.h"

enum { OWN_WORDS = 4096, MOST_THREADS = 256, MOST_ROUNDS = 64, MOST_BATCHES = 16, MOST_ATTEMPTS = 3, FIRST_BATCH = 10 };

static long threads, reads, writes, hot_words, hot_percent, inside, between, steps, rounds, batches;
static long batch[MOST_BATCHES], *hot, arrivals;
static _Atomic long disturbances;
static double times[MOST_BATCHES][MOST_ROUNDS];
static volatile unsigned long sink;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* A thread that slept in a barrier would start late. */
static void meet(long *meetings) {
    long all = ++*meetings * threads;
    __atomic_add_fetch(&arrivals, 1, __ATOMIC_ACQ_REL);
    while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) < all) sched_yield();
}

/* Left to itself, the scheduler can keep two threads on one core for longer than a measurement lasts. */
static void take_core(long id) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores)) return;
    long skipped = id % CPU_COUNT(&cores);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && skipped-- != 0) CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

static inline unsigned long next(unsigned long state) { return state * 6364136223846793005ul + 1442695040888963407ul; }

static inline unsigned long work(unsigned long state, long amount) {
    for (long i = 0; i < amount; i++) state += state >> 7 ^ i;
    return state;
}

static inline long *pick(unsigned long state, long *own) {
    int is_hot = (long)((state >> 16 & 0xffff) * 100 >> 16) < hot_percent;
    return (is_hot ? hot : own) + (state >> 36 & ((is_hot ? hot_words : OWN_WORDS) - 1));
}

static __attribute__((noinline)) unsigned long run(TM_ARGDECL unsigned long state, long *own, long size) {
    for (long done = 0; done < steps; done += size) {
        volatile unsigned long at_begin = work(state, between);
        TM_BEGIN();
        state = at_begin;
        for (long step = 0; step < size && done + step < steps; step++) {
            long sum = 0;
            if (step > 0) state = work(state, between);
            for (long i = 0; i < reads || i < writes; i++) {
                long *word = pick(state = next(state), own);
                if (i < reads) sum += TM_SHARED_READ(*word);
                if (i < writes) TM_SHARED_WRITE(*word, (sum + 1) & 0xffff);
            }
            state = work(state, inside);
        }
        TM_END();
    }
    return state;
}

static void *worker(void *number) {
    long id = (long)number, meetings = 0, *own = hot + hot_words + id * OWN_WORDS;
    unsigned long state = id + 1;
    take_core(id);
    TM_THREAD_ENTER();
    for (long round = 0; round < rounds; round++)
        for (long at = 0; at < batches; at++)
            for (long attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
                long before = disturbances;
                meet(&meetings);
                double start = now(CLOCK_MONOTONIC), used = now(CLOCK_THREAD_CPUTIME_ID);
                state = run(TM_ARG next(state), own, batch[at]);
                meet(&meetings);
                double time = now(CLOCK_MONOTONIC) - start;
                /* A thread that lost its core for a while was no rival to the others, so that is timed again. */
                if (now(CLOCK_THREAD_CPUTIME_ID) - used < 0.95 * time) disturbances++;
                if (id == 0) times[at][round] = time / steps;
                meet(&meetings);
                if (before == disturbances) attempt = MOST_ATTEMPTS;
                meet(&meetings);
            }
    TM_THREAD_EXIT();
    sink = state;
    return NULL;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
    long *settings[] = {&threads, &reads, &writes, &hot_words, &hot_percent, &inside, &between, &steps, &rounds};
    pthread_t team[MOST_THREADS];
    batches = count - FIRST_BATCH;
    if (batches < 1 || batches > MOST_BATCHES) return 2;
    for (int i = 1; i < FIRST_BATCH; i++) *settings[i - 1] = atol(words[i]);
    for (int i = 0; i < batches; i++) batch[i] = atol(words[FIRST_BATCH + i]);
    /* One block, since blocks from the threads' own arenas lie a multiple of the lock table apart and would share locks. */
    hot = aligned_alloc(4096, ((hot_words + threads * OWN_WORDS) * sizeof *hot + 4095) / 4096 * 4096);
    if (!hot || threads > MOST_THREADS || rounds > MOST_ROUNDS) return 2;
    memset(hot, 0, (hot_words + threads * OWN_WORDS) * sizeof *hot);
    for (long id = 0; id < threads; id++)
        if (pthread_create(&team[id], NULL, worker, (void *)id)) return 2;
    for (long id = 0; id < threads; id++) pthread_join(team[id], NULL);
    for (int at = 0; at < batches; at++) {
        qsort(times[at], rounds, sizeof(double), ascending);
        printf("%.1f\n", times[at][rounds / 4]);
    }
    return 0;
}
