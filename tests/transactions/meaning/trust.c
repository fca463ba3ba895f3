#include "threads.h"
#include "tm.h"

static long counts[THREADS], stock = 1;

static long thread_getId(void) { return 0; }

__attribute__((unused)) static long peek(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    if (TM_SHARED_READ(stock)) goto out; // keep: still open
    TM_END();
    return 0;
out:
    return TM_SHARED_READ(stock);
}

__attribute__((unused)) static long take(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    if (!TM_SHARED_READ(stock)) {
#ifdef OTHER
        TM_END();
#endif
        return 0; // keep: still open
    }
    TM_END();
    return 1;
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    long id = thread_getId();
    TM_BEGIN();
    TM_SHARED_WRITE(counts[id], TM_SHARED_READ(counts[id]) + 1); // keep: no fix
    TM_END();
    TM_THREAD_EXIT();
    return number;
}

static void report(void) { printf("%ld\n", counts[0]); }
