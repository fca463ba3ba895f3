/* After TM_QUIESCE, an unlinked record is the thread's own: no doomed attempt still writes to it or undoes a write. */
#include "harness.h"

static long *shared, finished;

static void take_over(TM_ARGDECL_ALONE) {
    long *fresh = calloc(1, sizeof *fresh);
    volatile long *mine;
    TM_BEGIN();
    mine = TM_SHARED_READ_P(shared);
    TM_SHARED_WRITE_P(shared, fresh);
    TM_END();
    TM_QUIESCE();
    CHECK(*mine % 2 == 0);
    *mine = -2;
    sched_yield();
    CHECK(*mine == -2);
    free((void *)mine);
}

static void work(TM_ARGDECL long id) {
    if (id == 0) {
        for (long round = 0; round < rounds; round++) take_over(TM_ARG_ALONE);
        BUMP(finished);
    }
    while (!PEEK(finished)) {
        TM_BEGIN();
        long *record = TM_SHARED_READ_P(shared);
        sometimes_yield();
        TM_SHARED_WRITE(*record, TM_SHARED_READ(*record) + 1);
        sometimes_yield();
        TM_SHARED_WRITE(*record, TM_SHARED_READ(*record) + 1);
        TM_END();
    }
}

int main(int argc, char **argv) {
    shared = calloc(1, sizeof *shared);
    stress(argc, argv, work);
    free(shared);
}
