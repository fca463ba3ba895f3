#include "threads.h"
#include "tm.h"

static long total;

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (int i = 0; i < ROUNDS; i++) {
        TM_BEGIN();
        TM_SHARED_WRITE(total, TM_SHARED_READ(total) + 1);
        if (TM_SHARED_READ(total) % 1000 == 0) printf("reached %ld%s\n", TM_SHARED_READ(total), i < 0 ? "?" : "!"); // expect: tx-system-call
        fflush(stdout); // expect: tx-system-call
        TM_END();
    }
    TM_THREAD_EXIT();
    return number;
}

static void report(void) { printf("total %ld\n", total); }
// prints: reached 1000!
// prints: reached 2000!
// prints: total 2000
