#include "threads.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long sum;

static void *work(void *number) {
    long mine = 0;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&lock); // fix
        mine++;
        sum += mine;
        pthread_mutex_unlock(&lock);
    }
    return number;
}

static void report(void) { printf("%ld\n", sum); }
// becomes: volatile long mine_at_begin = mine;
