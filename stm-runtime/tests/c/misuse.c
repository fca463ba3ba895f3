/* Commits the misuse named by the argument. The test finds the line to be reported by the marker on it. */
#include "harness.h"

static long shared;

static void *return_while_open(void *unused) {
    TM_THREAD_ENTER();
    TM_BEGIN(); /* [thread-returns] */
    TM_SHARED_WRITE(shared, 1);
    return unused;
}

static void *borrow_descriptor(void *descriptor) {
    TM_ARGDECL_ALONE = descriptor;
    TM_BEGIN(); /* [foreign-descriptor] */
    TM_END();
    return NULL;
}

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    pthread_t thread;
    CHECK(argc == 2);
    printf("buffered output");
    if (IS("old-header")) parlens_stm_enter(PARLENS_STM_LAYOUT + 1, PARLENS_STM_HERE); /* [old-header] */
    TM_THREAD_ENTER();
    TM_BEGIN();
    TM_SHARED_WRITE(shared, TM_SHARED_READ(shared) + 1);
    TM_END();

    if (IS("end")) TM_END();                         /* [end] */
    if (IS("restart")) TM_RESTART();                 /* [restart] */
    if (IS("read")) shared = TM_SHARED_READ(shared); /* [read] */
    if (IS("write")) TM_SHARED_WRITE(shared, 1);     /* [write] */
    if (IS("thread-returns")) pthread_create(&thread, NULL, return_while_open, NULL), pthread_join(thread, NULL);
    if (IS("foreign-descriptor"))
        pthread_create(&thread, NULL, borrow_descriptor, STM_SELF), pthread_join(thread, NULL);

    TM_BEGIN(); /* [main-returns] */
    if (IS("main-returns")) return 0;
    if (IS("exit")) TM_THREAD_EXIT();  /* [exit] */
    if (IS("shutdown")) TM_SHUTDOWN(); /* [shutdown] */
    if (IS("quiesce")) TM_QUIESCE();   /* [quiesce] */
    TM_END();

    TM_THREAD_EXIT();
    if (IS("second-exit")) TM_THREAD_EXIT(); /* [second-exit] */
}
