/* A long transaction among short ones that never stop. It dawdles until they have overwritten something it read,
 * so it can only commit by running alone, and it must do so within the documented number of attempts. */
#include "harness.h"

enum { CELLS = 2000, MOST_ATTEMPTS = 13, LONG_TRANSACTIONS = 3 };
static long cells[CELLS], short_commits, finished, audited, most_attempts;

static void audit(TM_ARGDECL_ALONE) {
    long attempts = 0;
    TM_BEGIN();
    CHECK(BUMP(attempts) <= MOST_ATTEMPTS);
    long sum = 0, before = PEEK(short_commits);
    for (int i = 0; i < CELLS; i++) sum += TM_SHARED_READ(cells[i]);
    CHECK(sum == 0);
    for (int naps = 0; naps < 200 && PEEK(short_commits) < before + 2 * THREADS; naps++) usleep(500);
    TM_SHARED_WRITE(audited, TM_SHARED_READ(audited) + 1);
    TM_END();
    if (attempts > most_attempts) most_attempts = attempts;
}

static void work(TM_ARGDECL long id) {
    if (id == 0) {
        for (int i = 0; i < LONG_TRANSACTIONS; i++) audit(TM_ARG_ALONE);
        BUMP(finished);
    }
    while (!PEEK(finished)) {
        long *from = &cells[next_random() % CELLS], *to = &cells[next_random() % CELLS];
        TM_BEGIN();
        TM_SHARED_WRITE(*from, TM_SHARED_READ(*from) - 1);
        TM_SHARED_WRITE(*to, TM_SHARED_READ(*to) + 1);
        TM_END();
        BUMP(short_commits);
        sometimes_yield();
    }
}

int main(int argc, char **argv) {
    stress(argc, argv, work);
    CHECK(audited == LONG_TRANSACTIONS);
    CHECK(most_attempts == MOST_ATTEMPTS);
}
