/* No update is lost, and two transactions that each read what the other writes never both commit. */
#include "harness.h"

enum { ACCOUNTS = 64 };
static long accounts[ACCOUNTS], transfers;
static struct { long taken, padding[15]; } seats[THREADS];

static void transfer(TM_ARGDECL_ALONE) {
    long *from = &accounts[next_random() % ACCOUNTS], *to = &accounts[next_random() % ACCOUNTS];
    TM_BEGIN();
    TM_SHARED_WRITE(*from, TM_SHARED_READ(*from) - 7);
    sometimes_yield();
    TM_SHARED_WRITE(*to, TM_SHARED_READ(*to) + 7);
    TM_SHARED_WRITE(transfers, TM_SHARED_READ(transfers) + 1);
    TM_END();
}

/* Write skew: the write sets are disjoint, so only the validation of reads keeps a second thread from sitting. */
static void sit_if_nobody_does(TM_ARGDECL long id) {
    TM_BEGIN();
    long taken = 0;
    for (int seat = 0; seat < THREADS; seat++) taken += TM_SHARED_READ(seats[seat].taken);
    CHECK(taken <= 1);
    sometimes_yield();
    TM_SHARED_WRITE(seats[id].taken, taken == 0);
    TM_END();
}

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) transfer(TM_ARG_ALONE);
    for (long round = 0; round < rounds; round++) sit_if_nobody_does(TM_ARG id);
}

int main(int argc, char **argv) {
    long sum = 0;
    stress(argc, argv, work);
    for (int i = 0; i < ACCOUNTS; i++) sum += accounts[i];
    CHECK(sum == 0);
    CHECK(transfers == THREADS * rounds);
}
