/* Every attempt, doomed or not, sees a state that some serial order produced: the checks are inside the transaction.
 * Writers pass through a poisoned state and often abort in it, so an undone value would be caught too. */
#include "harness.h"

enum { GROUPS = 4, COPIES = 6, POISON = -1 };
static struct { long value, padding[7]; } copies[GROUPS][COPIES];

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) {
        long group = next_random() % GROUPS, start = next_random() % COPIES;
        TM_BEGIN();
        long first = TM_SHARED_READ(copies[group][start].value);
        CHECK(first != POISON);
        for (int i = 0; i < COPIES; i++) {
            long *copy = &copies[group][(start + i) % COPIES].value;
            CHECK(TM_SHARED_READ(*copy) == first);
            if (id % 2) {
                TM_SHARED_WRITE(*copy, POISON);
                if (next_random() % 32 == 0) TM_RESTART();
                TM_SHARED_WRITE(*copy, first + 1);
            }
            if (i == 2) sometimes_yield();
        }
        TM_END();
    }
}

int main(int argc, char **argv) {
    long updates = 0;
    stress(argc, argv, work);
    for (int group = 0; group < GROUPS; group++) updates += copies[group][0].value;
    CHECK(updates == THREADS / 2 * rounds);
}
