#include "threads.h"

struct node { long value; struct node *next; };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *head;
static long sum, pushes, step = 2;

static long twice(long n) { return n * step; }

static void push(long value) {
    pthread_mutex_lock(&lock); // convert
    struct node *new = malloc(sizeof *new);
    new->value = twice(value);
    new->next = head;
    head = new;
    pushes++;
    pthread_mutex_unlock(&lock);
}

static struct node *pop(void) {
    pthread_mutex_lock(&lock);
    struct node *old = head;
    if (!old) {
        pthread_mutex_unlock(&lock);
        return NULL;
    }
    head = old->next;
    pthread_mutex_unlock(&lock);
    return old;
}

static void *work(void *number) {
    long rounds = 0;
    for (size_t i = 0; i < ROUNDS; i++) {
        push(i);
        struct node *old = pop();
        long value = old->value;
        free(old);
        pthread_mutex_lock(&lock);
        rounds += 1;
        sum += value + rounds * step;
        pthread_mutex_unlock(&lock);
    }
    return number;
}

static void report(void) { printf("%ld %ld\n", sum, pushes); }
// prints: 2000000 2000
// becomes: TM_SHARED_WRITE(sum, TM_SHARED_READ(sum) + (value + rounds * step));
// becomes: TM_QUIESCE();
