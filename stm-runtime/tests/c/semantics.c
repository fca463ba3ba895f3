/* What each macro means on one thread. It is valid C and C++, and runs both without locks and with them. */
#include "harness.h"

enum colour { RED, GREEN };
typedef struct node { struct node *next; const int fixed; volatile short flag; } node;

static long attempts;
static int first_attempt(void) { return attempts++ == 0; }
static int answer(void) { return 42; }

static void types_follow_the_lvalue(TM_ARGDECL_ALONE) {
    static signed char tiny;
    static unsigned large;
    static double real;
    static enum colour colour;
    static int (*function)(void);
    static node last = {NULL, 5, 0}, head = {NULL, 0, 0};
    static long cells[2], index, side_effects;
    index = side_effects = 0;
    TM_BEGIN();
    TM_SHARED_WRITE(tiny, -3);
    TM_SHARED_WRITE(large, 4000000000u);
    TM_SHARED_WRITE(real, 3);
    TM_SHARED_WRITE(colour, GREEN);
    TM_SHARED_WRITE_P(function, answer);
    TM_SHARED_WRITE(head.next, &last);
    TM_SHARED_WRITE(TM_SHARED_READ(head.next)->flag, -1);
    CHECK(TM_SHARED_READ(tiny) == -3 && TM_SHARED_READ(large) == 4000000000u && TM_SHARED_READ(real) / 2 == 1.5);
    CHECK(TM_SHARED_READ(colour) == GREEN && TM_SHARED_READ_P(function)() == 42);
    CHECK(TM_SHARED_READ(TM_SHARED_READ(head.next)->fixed) == 5 && TM_SHARED_READ(last.flag) == -1);
    TM_SHARED_WRITE_P(head.next, NULL);
    TM_SHARED_WRITE(cells[index++], ++side_effects);
    CHECK(TM_LOCAL_WRITE(cells[1], 2.5) == 2 && TM_LOCAL_WRITE_P(head.next, NULL) == NULL);
    TM_EARLY_RELEASE(cells[0]);
    TM_END();
    CHECK(index == 1 && side_effects == 1 && cells[0] == 1 && head.next == NULL);
}

static void restart_undoes_shared_and_local_writes(TM_ARGDECL_ALONE) {
    static long shared;
    long local = 10;
    float fraction = 0.5f;
    shared = 1, attempts = 0;
    TM_BEGIN();
    CHECK(TM_SHARED_READ(shared) == 1 && local == 10 && fraction == 0.5f);
    TM_SHARED_WRITE(shared, 2);
    TM_SHARED_WRITE(shared, 3);
    TM_LOCAL_WRITE(local, local + 1);
    TM_LOCAL_WRITE_F(fraction, fraction * 4);
    if (first_attempt()) TM_RESTART();
    TM_END();
    CHECK(attempts == 2 && shared == 3 && local == 11 && fraction == 2.0f);
}

static long inner_commits;

static void inner(TM_ARGDECL int restart) {
    TM_BEGIN();
    TM_SHARED_WRITE(inner_commits, TM_SHARED_READ(inner_commits) + 1);
    if (restart) TM_RESTART();
    TM_END();
}

static void inner_with_its_own_enter(void) {
    TM_THREAD_ENTER();
    inner(TM_ARG 0);
    TM_THREAD_EXIT();
}

static void nesting_is_flat(TM_ARGDECL_ALONE) {
    inner_commits = attempts = 0;
    TM_BEGIN();
    inner_with_its_own_enter();
    inner(TM_ARG first_attempt());
    TM_END();
    CHECK(attempts == 2 && inner_commits == 2);
}

static __attribute__((noinline)) void scribble(TM_ARGDECL_ALONE) {
    long frame[256];
    memset(frame, 0x55, sizeof frame);
    for (int i = 0; i < 256; i++) TM_SHARED_WRITE(frame[i], i), TM_LOCAL_WRITE(frame[i], -i);
    CHECK(TM_SHARED_READ(frame[255]) == -255);
}

static void dead_frames_are_not_restored(TM_ARGDECL_ALONE) {
    attempts = 0;
    TM_BEGIN();
    scribble(TM_ARG_ALONE);
    if (first_attempt()) TM_RESTART();
    TM_END();
    CHECK(attempts == 2);
}

static void large_sets_are_undone(TM_ARGDECL_ALONE) {
    enum { CELLS = 50000 };
    long *cells = (long *)calloc(CELLS, sizeof *cells);
    attempts = 0;
    TM_BEGIN();
    for (long i = 0; i < CELLS; i++) TM_SHARED_WRITE(cells[i], TM_SHARED_READ(cells[i]) + i);
    if (first_attempt()) TM_RESTART();
    TM_END();
    for (long i = 0; i < CELLS; i++) CHECK(cells[i] == i);
    free(cells);
}

/* valgrind judges this one: no leak, no use after free and no double free. */
static void allocation_follows_the_outcome(TM_ARGDECL_ALONE) {
    static long *kept;
    long *old = (long *)P_MALLOC(sizeof *old);
    *old = 7, attempts = 0;
    TM_BEGIN();
    long *fresh = (long *)TM_MALLOC(sizeof *fresh);
    TM_SHARED_WRITE(*fresh, TM_SHARED_READ(*old));
    TM_SHARED_WRITE_P(kept, fresh);
    TM_FREE(old);
    TM_FREE(TM_MALLOC(1));
    TM_FREE(NULL);
    if (first_attempt()) TM_RESTART();
    TM_END();
    CHECK(*kept == 7);
    P_FREE(kept);
    TM_FREE(TM_MALLOC(1));
}

static void a_read_only_transaction_may_still_write(TM_ARGDECL_ALONE) {
    static int value;
    value = 0;
    TM_BEGIN_RO();
    TM_SHARED_WRITE(value, TM_SHARED_READ(value) + 1);
    TM_END();
    CHECK(value == 1);
}

static void work(TM_ARGDECL long id) {
    if (id == 0) {
        types_follow_the_lvalue(TM_ARG_ALONE);
        restart_undoes_shared_and_local_writes(TM_ARG_ALONE);
        nesting_is_flat(TM_ARG_ALONE);
        dead_frames_are_not_restored(TM_ARG_ALONE);
        large_sets_are_undone(TM_ARG_ALONE);
        allocation_follows_the_outcome(TM_ARG_ALONE);
        a_read_only_transaction_may_still_write(TM_ARG_ALONE);
    }
    pthread_barrier_wait(&all_entered);
}

int main(void) {
    run_threads(work, 1);
    run_threads(work, 2);
    return 0;
}
