/* Threads enter and exit all the time, so each keeps changing between running without locks and running with them. */
#include "harness.h"

static long first, padding[16] __attribute__((used)), second;

static void visit(void) {
    TM_THREAD_ENTER();
    for (int i = 0; i < 4; i++) {
        TM_BEGIN();
        long seen = TM_SHARED_READ(first);
        TM_SHARED_WRITE(first, seen + 1);
        sometimes_yield();
        CHECK(TM_SHARED_READ(second) == seen);
        TM_SHARED_WRITE(second, seen + 1);
        TM_END();
    }
    TM_THREAD_EXIT();
}

static void *visit_often(void *unused) {
    for (long round = 0; round < rounds; round++) visit(), sometimes_yield();
    return unused;
}

/* A thread that ends without TM_THREAD_EXIT gives its place back too. */
static void *enter_and_end(void *unused) {
    TM_THREAD_ENTER();
    return unused;
}

static void exit_late(void *descriptor) { STM_FREE_THREAD(descriptor); }

static void *exit_from_a_destructor(void *key) {
    CHECK(pthread_setspecific(*(pthread_key_t *)key, STM_NEW_THREAD()) == 0);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[3];
    CHECK(argc == 2);
    rounds = atol(argv[1]);
    keep_to_two_cores();
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, visit_often, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    CHECK(first == 3 * 4 * rounds && second == first);
    for (long i = 0; i < rounds / 4; i++) {
        CHECK(pthread_create(&threads[0], NULL, enter_and_end, NULL) == 0);
        pthread_join(threads[0], NULL);
    }
    pthread_key_t key;
    CHECK(pthread_key_create(&key, exit_late) == 0);
    CHECK(pthread_create(&threads[0], NULL, exit_from_a_destructor, &key) == 0);
    pthread_join(threads[0], NULL);
}
