#include "threads.h"
#include "tm.h"

enum { N = 103 };
static long counter[N], turns[N], own[THREADS], overlapping[N + 1];

static void *work(void *number) {
    TM_THREAD_ENTER();
    long id = (long)number, low = N * id / THREADS, high = N * (id + 1) / THREADS, scratch[1];
    TM_BEGIN();
    for (long j = low; j < high; j++) TM_SHARED_WRITE(counter[j], 3 + j); // expect: tx-needless-barrier
    TM_END();
    TM_BEGIN();
    for (long j = id; j < N; j += THREADS) {
        long old = TM_SHARED_READ(turns[j]); // expect: tx-needless-barrier
        TM_SHARED_WRITE(turns[j], old + 1); // expect: tx-needless-barrier
    }
    for (long j = low; j < high + 1; j++) TM_SHARED_WRITE(overlapping[j], TM_SHARED_READ(overlapping[j]) + 1);
    TM_SHARED_WRITE(scratch[0], id); // expect: tx-needless-barrier
    TM_SHARED_WRITE(own[id], scratch[0]); // expect: tx-needless-barrier
    TM_END();
    TM_THREAD_EXIT();
    return number;
}

static void report(void) {
    long sums[3] = {0, 0, 0};
    for (int j = 0; j < N; j++) sums[0] += counter[j], sums[1] += turns[j], sums[2] += overlapping[j];
    printf("%ld %ld %ld %ld\n", sums[0], sums[1], sums[2], own[3]);
}
// prints: 5562 103 106 3
