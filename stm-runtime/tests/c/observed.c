/* Stages exactly one conflict between two known lines, and prints a local that a retry gets wrong. */
#include "harness.h"

static struct { long value, padding[7]; } contested, other;
static long stage;

static void work(TM_ARGDECL long id) {
    if (id == 0) {
        TM_BEGIN(); /* [loser] */
        long seen = TM_SHARED_READ(contested.value);
        if (PEEK(stage) == 0) BUMP(stage);
        while (PEEK(stage) != 2) sched_yield();
        TM_SHARED_WRITE(other.value, seen);
        TM_END();
    } else {
        while (PEEK(stage) != 1) sched_yield();
        TM_BEGIN(); /* [winner] */
        TM_SHARED_WRITE(contested.value, 1);
        TM_END();
        BUMP(stage);
    }
}

int main(void) {
    static long cells[3], undone, restarted;
    volatile long attempts = 0;
    run_threads(work, 2);

    TM_THREAD_ENTER();
    for (int size = 1; size <= 3; size++) {
        TM_BEGIN(); /* [sizes] */
        attempts++;
        TM_LOCAL_WRITE(undone, undone + 1);
        for (int i = 0; i < size; i++) TM_SHARED_WRITE(cells[0], TM_SHARED_READ(cells[i]) + TM_SHARED_READ(cells[0]));
        TM_END();
    }
    TM_BEGIN(); /* [restarts] */
    if (!restarted++) TM_RESTART();
    TM_END();
    /* Neither TM_THREAD_EXIT nor TM_SHUTDOWN: the statistics must not depend on them. */
    printf("%ld %ld %ld\n", attempts, undone, other.value);
}
