#include "threads.h"

static pthread_mutex_t printing, waiting, peeking, leaking, copying, endless;
static pthread_cond_t ready;
static long a, b, c, e;
static struct { unsigned x : 3, y : 5; } f;

static void *work(void *number) {
    pthread_mutex_lock(&printing); // refuse: does I/O
    a++;
    pthread_mutex_unlock(&printing);
    pthread_mutex_lock(&printing);
    printf("%ld\n", a);
    pthread_mutex_unlock(&printing);

    pthread_mutex_lock(&waiting); // refuse: a condition wait
    while (!b) pthread_cond_wait(&ready, &waiting);
    pthread_mutex_unlock(&waiting);

    if (c > 9) return NULL;
    pthread_mutex_lock(&peeking); // refuse: outside the lock
    c++;
    pthread_mutex_unlock(&peeking);

    pthread_mutex_lock(&copying); // refuse: cannot take a barrier
    f.x++;
    pthread_mutex_unlock(&copying);

    pthread_mutex_lock(&leaking); // refuse: on every path
    if (e++) return NULL;
    pthread_mutex_unlock(&leaking);

    pthread_mutex_lock(number); // refuse: not a global
    pthread_mutex_unlock(number);
    return number;
}

static void report(void) {
    for (;;) {
        pthread_mutex_lock(&endless); // refuse: does I/O
        puts("again");
        pthread_mutex_unlock(&endless);
    }
}
