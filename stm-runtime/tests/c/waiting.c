/* Threads take turns by restarting until theirs comes. A restart must never lock out the thread it waits for. */
#include "harness.h"

static long turn;

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) {
        TM_BEGIN();
        if (TM_SHARED_READ(turn) != round * THREADS + id) TM_RESTART();
        TM_SHARED_WRITE(turn, TM_SHARED_READ(turn) + 1);
        TM_END();
    }
}

int main(int argc, char **argv) {
    stress(argc, argv, work);
    CHECK(turn == THREADS * rounds);
}
