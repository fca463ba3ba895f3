/* What the C tests share. A stress test takes one argument: how many rounds each thread runs. */
#ifndef HARNESS_H
#define HARNESS_H

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tm.h"

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

/* For flags and counters that must survive an abort. */
#define PEEK(var) __atomic_load_n(&(var), __ATOMIC_SEQ_CST)
#define BUMP(var) __atomic_add_fetch(&(var), 1, __ATOMIC_SEQ_CST)

enum { THREADS = 8 };

typedef void thread_body(TM_ARGDECL long id);

static long rounds;
static thread_body *body;
static pthread_barrier_t all_entered;

static inline unsigned long next_random(void) {
    static __thread unsigned long state;
    if (!state) state = (unsigned long)&state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

/* Called within transactions, so that they overlap even on one core and under valgrind. */
static inline void sometimes_yield(void) {
    if (next_random() % 128 == 0) sched_yield();
}

static inline void *run_body(void *id) {
    TM_THREAD_ENTER();
    pthread_barrier_wait(&all_entered);
    body(TM_ARG(long) id);
    TM_THREAD_EXIT();
    return NULL;
}

/* The threads share at most two cores, so they outnumber them on any machine. */
static inline void keep_to_two_cores(void) {
    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    for (int core = 0; CPU_COUNT(&cores) > 2; core++) CPU_CLR(core, &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

static inline void run_threads(thread_body *each, int count) {
    pthread_t threads[THREADS];
    body = each;
    keep_to_two_cores();
    pthread_barrier_init(&all_entered, NULL, count);
    for (long id = 0; id < count; id++) CHECK(pthread_create(&threads[id], NULL, run_body, (void *)id) == 0);
    for (long id = 0; id < count; id++) pthread_join(threads[id], NULL);
    pthread_barrier_destroy(&all_entered);
}

static inline void stress(int argc, char **argv, thread_body *each) {
    CHECK(argc == 2);
    rounds = atol(argv[1]);
    TM_STARTUP(THREADS);
    run_threads(each, THREADS);
    TM_SHUTDOWN();
}

#endif
