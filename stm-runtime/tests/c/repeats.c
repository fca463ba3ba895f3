/* Writes a few places very often in one transaction, which must undo them exactly and stay small. It is written with the
 * names of STAMP and TL2. */
#include <sys/resource.h>

#include "harness.h"

static union { long whole; char bytes[8]; } shared = {-1};
static long attempts;

static void work(TM_ARGDECL long id) {
    long own = 7;
    if (id == 0) {
        STM_BEGIN(0);
        CHECK(STM_VALID() && STM_READ(shared.whole) == -1 && own == 7);
        for (long round = 0; round < 3000000; round++) {
            STM_WRITE(shared.bytes[round % 8], 3);
            STM_WRITE(shared.whole, round);
            CHECK(STM_LOCAL_WRITE(own, round) == round);
        }
        if (attempts++ % 2 == 0) STM_RESTART();
        STM_END();
        CHECK(shared.whole == 2999999 && own == 2999999);
        shared.whole = -1;
    }
    pthread_barrier_wait(&all_entered);
}

MAIN(argc, argv) {
    struct rusage used;
    (void)argc, (void)argv;
    GOTO_REAL();
    P_MEMORY_STARTUP(2);
    GOTO_SIM();
    run_threads(work, 1);
    run_threads(work, 2);
    P_MEMORY_SHUTDOWN();
    getrusage(RUSAGE_SELF, &used);
    TM_PRINTF("%s\n", used.ru_maxrss < 50000 ? "small" : "large");
    MAIN_RETURN(IS_IN_SIM());
}
