/* Ordered loops give the sequential result, whatever an attempt does with what it reads too early. */
#include <fenv.h>
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"

enum { ROOM = 4096, CELLS = 61 };

static struct state {
    union {
        unsigned long word;
        unsigned half[2];
        unsigned char byte[8];
    } cell[CELLS];
    long *link[ROOM + 1];
    long divisor[ROOM + 1], odd[ROOM + 1], depth[ROOM + 1], slot[ROOM + 1];
    double sum;
    long count;
} state, expected;

static long target = 3;
static char printed[2][1 << 16];
static FILE *out;
static TM_ORDER(order);

static __attribute__((noinline)) long descend(volatile long depth) { return depth == 1 ? 1 : descend(depth - 1) ^ depth; }

/* Each value that it follows is zero, or out of bounds, until the iteration before has set it. */
static void iteration(long i) {
    TM_CALLEE();
    long local[4] = {0}, total = 0, *block = (long *)TM_CALLOC(2, sizeof *block);
    volatile long odd = 1;
    if (i % 5 == 0) total += *TM_SHARED_READ(state.link[i]);
    if (i % 5 == 1) total += 1000 / TM_SHARED_READ(state.divisor[i]);
    if (i % 105 == 2) odd = TM_SHARED_READ(state.odd[i]);
    while (odd % 2 == 0) odd /= 2;
    if (i % 205 == 3) total += descend(TM_SHARED_READ(state.depth[i]));
    if (i % 5 == 4) local[TM_WITHIN(TM_SHARED_READ(state.slot[i]) - 9, 4)] = 1;
    TM_SHARED_WRITE(state.cell[i * 7 % CELLS].byte[i % 8], total + local[2] + TM_SHARED_READ(block[1]));
    TM_SHARED_WRITE(state.cell[i * 3 % CELLS].half[i % 2], TM_SHARED_READ(state.cell[i * 7 % CELLS].word) % 99991);
    TM_ADD(state.sum, 1.0 / (i + 1));
    TM_ADD(state.count, -total);
    if (i % 7 == 0) fprintf(TM_DEFERRED(out), "%ld ", total);
    if (i % 99 == 0) (TM_IRREVOCABLE(), fprintf(out, "[%ld] ", i));
    TM_FREE(block);
    sometimes_yield();
    TM_SHARED_WRITE(state.link[i + 1], &target);
    TM_SHARED_WRITE(state.divisor[i + 1], i + 1);
    TM_SHARED_WRITE(state.odd[i + 1], 12);
    TM_SHARED_WRITE(state.depth[i + 1], 9);
    TM_SHARED_WRITE(state.slot[i + 1], 9 + i % 4);
}

static void work(TM_ARGDECL long id) {
    for (long i = 0; i < ROOM; i++) {
        i += TM_ORDER_NEXT(order);
        TM_BEGIN();
        if (i < ROOM) iteration(i);
        TM_END();
    }
    TM_ORDER_LEAVE();
    CHECK(fegetround() == FE_UPWARD && id >= 0);
}

static void prepare(int run) {
    memset(&state, 0, sizeof state);
    memset(&order, 0, sizeof order);
    state.link[0] = &target;
    out = fmemopen(printed[run], sizeof printed[run], "w");
}

static void caught(int signal) { _exit(signal); }

/* A fault that the sequential program has too is the program's own. */
static int status_of_a_real_fault(void (*handler)(int)) {
    int status;
    if (fork() == 0) {
        signal(SIGSEGV, handler);
        prepare(1);
        state.link[0] = NULL;
        run_threads(work, 2);
        _exit(0);
    }
    wait(&status);
    return status;
}

int main(void) {
    CHECK(WTERMSIG(status_of_a_real_fault(SIG_DFL)) == SIGSEGV);
    CHECK(WEXITSTATUS(status_of_a_real_fault(caught)) == SIGSEGV);
    fesetround(FE_UPWARD);
    prepare(0);
    for (long i = 0; i < ROOM; i++) iteration(i);
    fclose(out);
    expected = state;
    signal(SIGFPE, caught);
    for (int threads = 1; threads <= 4; threads++) {
        prepare(1);
        run_threads(work, threads);
        fclose(out);
        CHECK(!memcmp(&state, &expected, sizeof state) && !strcmp(printed[0], printed[1]));
    }
    CHECK(signal(SIGFPE, SIG_DFL) == caught && signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    return 0;
}
