#include "threads.h"
#include "tm.h"

static long bins[4];

static double chance(void) { return drand48(); }

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (int i = 0; i < ROUNDS; i++) {
        TM_BEGIN();
        int low = rand() % 2; // expect: tx-shared-rng
        int bin = low + 2 * (chance() < 0.5); // expect: tx-shared-rng
        TM_SHARED_WRITE(bins[bin], TM_SHARED_READ(bins[bin]) + 1);
        TM_END();
    }
    TM_THREAD_EXIT();
    return number;
}

static void report(void) {
    int even = 1;
    for (int i = 0; i < 4; i++) even &= bins[i] > 350;
    printf("%ld, even %d\n", bins[0] + bins[1] + bins[2] + bins[3], even);
}
// prints: 2000, even 1
