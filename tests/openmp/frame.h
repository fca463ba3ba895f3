#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SCALED(x) ((x) * gain)

static omp_lock_t locks[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static int order[256];

static long twice(long x) { return 2 * x; }

/* `n` is no multiple of 37. */
static void prepare(long *a, long *b, int n) {
    for (int i = 0; i < n; i++) a[i] = i * 7 % 10, b[i] = 0, order[i] = (i * 37 + 11) % n;
}

static void show(int number, unsigned long check, const long *a, const long *b, int n) {
    for (int i = 0; i < n; i++) check = check * 31 + a[i] * 3 + b[i];
    printf("%d %lu\n", number, check);
}
