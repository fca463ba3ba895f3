#include "threads.h"

struct queue { pthread_mutex_t lock; pthread_cond_t filled; long length; };
struct cache { pthread_mutex_t guard; long hits; };
struct stats { pthread_mutex_t mutex; long calls; };
struct view { pthread_mutex_t *borrowed; long uses; };
struct pair { pthread_mutex_t own; long value; };

static pthread_mutex_t outer, inner, spinning, flagged, lent, half, logging, reading, waiting;
static struct queue queue;
static struct cache cache;
static struct stats stats;
static struct view view;
static struct pair pair[2];
static long flag, count, lines, busy;
static volatile long signalled;

static long peek(struct stats *own) { return own->calls; }
static void keep(void) { pthread_mutex_lock(&half); count++; } // refuse: on every path of one function
static void say(void) { puts("x"); }
static void both(void) { pthread_mutex_lock(&pair[0].own); pthread_mutex_lock(&pair[1].own); }

static long flag_now(void) {
    pthread_mutex_lock(&flagged);
    long now = flag;
    pthread_mutex_unlock(&flagged);
    return now;
}

static void *work(void *number) {
    pthread_mutex_lock(&queue.lock); // refuse: a condition wait uses it at case.c:32
    while (!queue.length) pthread_cond_wait(&queue.filled, &queue.lock);
    pthread_mutex_unlock(&queue.lock);

    if (pthread_mutex_trylock(&cache.guard) == 0) pthread_mutex_unlock(&cache.guard);
    pthread_mutex_lock(&cache.guard); // refuse: `pthread_mutex_trylock` tests it
    cache.hits++;
    pthread_mutex_unlock(&cache.guard);

    pthread_mutex_lock(&stats.mutex); // refuse: outside the lock at case.c:18
    stats.calls = peek(&stats) + 1;
    pthread_mutex_unlock(&stats.mutex);
    if (peek(&stats) > 9) return NULL;

    pthread_mutex_lock(&outer); // refuse: another lock, and a condition wait
    pthread_mutex_lock(&inner);
    pthread_mutex_unlock(&inner);
    pthread_mutex_unlock(&outer);
    pthread_mutex_lock(&inner);
    pthread_cond_wait(&queue.filled, &inner);
    pthread_mutex_unlock(&inner);

    pthread_mutex_lock(&spinning); // refuse: may wait for another thread
    while (!flag_now()) {}
    pthread_mutex_unlock(&spinning);

    pthread_mutex_lock(&waiting); // refuse: may wait for another thread
    while (!signalled) busy = 1;
    pthread_mutex_unlock(&waiting);

    view.borrowed = &lent;
    pthread_mutex_lock(view.borrowed); // refuse: other than in a statement that only locks
    view.uses++;
    pthread_mutex_unlock(view.borrowed);
    pthread_mutex_lock(&lent); // refuse: other than in a statement that only locks
    view.uses++;
    pthread_mutex_unlock(&lent);

    keep();
    pthread_mutex_unlock(&half);

    pthread_mutex_lock(&logging); // refuse: reached from case.c:74, does I/O
    lines++;
    say();
    pthread_mutex_unlock(&logging);

    pthread_mutex_lock(&reading); // refuse: which may wait
    if (number) getchar();
    pthread_mutex_unlock(&reading);

    both(); // refuse: does not release its locks as it takes them
    pthread_mutex_unlock(&pair[0].own);
    pair[1].value++;
    pthread_mutex_lock(&pair[0].own);
    pthread_mutex_unlock(&pair[0].own);
    return number;
}

static void report(void) {}
