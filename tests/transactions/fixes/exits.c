#include "threads.h"
#include "tm.h"

static long stock = 1500, misses, even;

static long take(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    if (TM_SHARED_READ(stock) == 0) return TM_SHARED_READ(stock); // expect: tx-unbalanced
    TM_SHARED_WRITE(stock, TM_SHARED_READ(stock) - 1);
    TM_END();
    return 1;
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (int i = 0;; i++) {
        long got = i < ROUNDS ? take(TM_ARG_ALONE) : 1;
        TM_BEGIN();
        if (i == ROUNDS) {
            break; // expect: tx-unbalanced
        }
        TM_SHARED_WRITE(misses, TM_SHARED_READ(misses) + !got);
        if (i % 2) continue; // expect: tx-unbalanced
        TM_SHARED_WRITE(even, TM_SHARED_READ(even) + 1);
        TM_END();
    }
    TM_BEGIN();
    if (TM_SHARED_READ(stock) == 0) goto out; // expect: tx-unbalanced
    TM_END();
out:
    TM_THREAD_EXIT();
    return number;
}

static void report(void) { printf("%ld %ld %ld\n", stock, misses, even); }
// prints: 0 500 1000
