/* No transaction here may grow. The comment on each begin is part of the reason that must be given. */
#include <string.h>

#include "threads.h"
#include "tm.h"

static long posted[THREADS], count, plain[THREADS], table[8];
static struct { long *view; } holder;
static volatile long signalled = 1;
static pthread_barrier_t gate;

#define BUMP TM_SHARED_WRITE(count, TM_SHARED_READ(count) + 1)

static void log_step(long i) {
    if (i < 0) fprintf(stderr, "%ld\n", i);
}

static void handshake(TM_ARGDECL long id) {
    for (long round = 1; round <= 3; round++) {
        long seen;
        TM_BEGIN(); // may wait for another thread
        TM_SHARED_WRITE(posted[id], round);
        TM_END();
        do {
            TM_BEGIN(); // may wait for another thread
            seen = TM_SHARED_READ(posted[id ^ 1]);
            TM_END();
        } while (seen < round);
    }
}

static void handshake_by_restart(TM_ARGDECL long id) {
    TM_BEGIN(); // may wait for another thread
    TM_SHARED_WRITE(posted[id], 4);
    TM_END();
    TM_BEGIN(); // no transaction follows
    if (TM_SHARED_READ(posted[id ^ 1]) < 4) TM_RESTART();
    TM_END();
}

static void handshake_by_counter(TM_ARGDECL long id) {
    for (long round = 5; round < 8; round++) {
        TM_BEGIN(); // may wait for another thread
        TM_SHARED_WRITE(posted[id], round);
        long seen = TM_SHARED_READ(posted[id ^ 1]);
        TM_END();
        if (seen < round) round--;
    }
}

static void spin_inside(TM_ARGDECL long id) {
    TM_BEGIN(); // may wait for another thread
    TM_SHARED_WRITE(posted[id], 9);
    TM_END();
    TM_BEGIN(); // no transaction follows
    while (TM_SHARED_READ(posted[id]) < 9) {}
    TM_END();
}

static void effects(TM_ARGDECL long id) {
    long sum = 0, i;
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // is input or output
        BUMP;
        TM_END();
        printf(".");
    }
    pthread_barrier_wait(&gate);
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // reached from `log_step`
        BUMP;
        TM_END();
        log_step(i);
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // waits for another thread
        BUMP;
        TM_END();
        pthread_barrier_wait(&gate);
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // `free`
        BUMP;
        TM_END();
        free(NULL);
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // is a plain write
        BUMP;
        TM_END();
        plain[id]++;
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // is a plain read
        TM_SHARED_WRITE(table[id], i);
        TM_END();
        sum += holder.view[id];
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // a signal from another thread
        BUMP;
        TM_END();
        sum += signalled;
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // without a barrier
        BUMP;
        TM_END();
        memset(&plain[id], 0, sizeof *plain);
    }
    for (i = 0; i < 9; i++) {
        TM_BEGIN(); // jumps in or out
        BUMP;
        TM_END();
        if (sum < 0) return;
    }
}

static __attribute__((constructor)) void prepare(void) {
    holder.view = table;
    pthread_barrier_init(&gate, NULL, THREADS);
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    handshake(TM_ARG (long)number);
    handshake_by_restart(TM_ARG (long)number);
    handshake_by_counter(TM_ARG (long)number);
    spin_inside(TM_ARG (long)number);
    effects(TM_ARG (long)number);
    TM_THREAD_EXIT();
    return NULL;
}

static void report(void) {
    printf("%ld\n", count);
}
