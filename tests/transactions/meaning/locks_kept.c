#include "threads.h"

struct lazy { int ready; long value; };
static pthread_mutex_t checked, flagged, dropped, guarded, logged, clashing;
static struct lazy one;
static long flag, todo = 100, done, guarded_count, logged_count, clashing_count;
#define stripe 3

static void prepare(struct lazy *lazy) {
    if (lazy->ready) return;
    pthread_mutex_lock(&checked); // keep: outside the lock
    if (!lazy->ready) lazy->value = 7, lazy->ready = 1;
    pthread_mutex_unlock(&checked);
}

static void *work(void *number) {
    prepare(&one);
    if (!__atomic_load_n(&flag, __ATOMIC_ACQUIRE)) {
        pthread_mutex_lock(&flagged); // keep: outside the lock
        flag = 1;
        pthread_mutex_unlock(&flagged);
    }

    pthread_mutex_lock(&dropped); // keep: a loop drops the lock
    while (todo > 0) {
        todo--;
        pthread_mutex_unlock(&dropped);
        pthread_mutex_lock(&dropped);
        done++;
    }
    pthread_mutex_unlock(&dropped);

#ifndef UNLOCKED
    pthread_mutex_lock(&guarded); // keep: leaves out
#endif
    guarded_count++;
#ifndef UNLOCKED
    pthread_mutex_unlock(&guarded);
#endif

    pthread_mutex_lock(&logged); // keep: leaves out
    logged_count++;
#ifdef OTHER
    puts("counted");
#endif
    pthread_mutex_unlock(&logged);

    pthread_mutex_lock(&clashing); // keep: `stripe` would clash
    clashing_count += stripe;
    pthread_mutex_unlock(&clashing);
    return number;
}

static void report(void) { printf("%ld %ld %ld %ld %ld %ld\n", one.value, flag, done, guarded_count, logged_count, clashing_count); }
