/* usage: workloads NAME THREADS IDLE_THREADS OPERATIONS [WORDS]
 * Prints nanoseconds per operation: the thread's CPU time if there is one, else wall time over all operations.
 * Each workload checks its invariant afterwards, so a fast wrong answer fails the run. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backend.h"

enum { MAX_THREADS = 256, KEYS = 8192, BUCKETS = 4096, ACCOUNTS = 4096, MAX_WORDS = 8000 };

typedef struct node {
    long key;
    struct node *child[2];
} node;

static long counter, accounts[ACCOUNTS], words[MAX_WORDS], word_count;
static node *buckets[BUCKETS], *root;

static node *new_node(TM_ARGDECL long key) {
    node *fresh = TM_MALLOC(sizeof *fresh);
    fresh->key = key;
    fresh->child[0] = fresh->child[1] = NULL;
    return fresh;
}

/* Every operation returns by how much it changed the workload's total. */
static long count(TM_ARGDECL uint64_t random) {
    (void)random;
    ATOMIC(TM_SHARED_WRITE(counter, TM_SHARED_READ(counter) + 1));
    return 1;
}

static long bank(TM_ARGDECL uint64_t random) {
    long *from = &accounts[random % ACCOUNTS], *to = &accounts[random / ACCOUNTS % ACCOUNTS];
    ATOMIC(TM_SHARED_WRITE(*from, TM_SHARED_READ(*from) - 1); TM_SHARED_WRITE(*to, TM_SHARED_READ(*to) + 1));
    return 0;
}

static long sweep(TM_ARGDECL uint64_t random) {
    long n = word_count;
    (void)random;
    ATOMIC(for (long i = 0; i < n; i++) TM_SHARED_WRITE(words[i], TM_SHARED_READ(words[i]) + 1));
    return n;
}

/* The sets are asked for a key. One operation in five also inserts it if absent and removes it if present. */
static long hash_visit(TM_ARGDECL long key, int toggle) {
    node **link = &buckets[key % BUCKETS], *at;
    while ((at = TM_SHARED_READ(*link)) && TM_SHARED_READ(at->key) != key) link = &at->child[0];
    if (!toggle) return at != NULL;
    if (!at) return TM_SHARED_WRITE(*link, new_node(TM_ARG key)), 1;
    TM_SHARED_WRITE(*link, TM_SHARED_READ(at->child[0]));
    TM_FREE(at);
    return -1;
}

static long tree_visit(TM_ARGDECL long key, int toggle) {
    node **link = &root, *at, *next;
    long found;
    while ((at = TM_SHARED_READ(*link)) && (found = TM_SHARED_READ(at->key)) != key) link = &at->child[key > found];
    if (!toggle) return at != NULL;
    if (!at) return TM_SHARED_WRITE(*link, new_node(TM_ARG key)), 1;
    if (TM_SHARED_READ(at->child[0]) && TM_SHARED_READ(at->child[1])) {
        node *emptied = at;
        for (link = &at->child[1], at = TM_SHARED_READ(*link); (next = TM_SHARED_READ(at->child[0])); at = next)
            link = &at->child[0];
        TM_SHARED_WRITE(emptied->key, TM_SHARED_READ(at->key));
    }
    next = TM_SHARED_READ(at->child[0]);
    TM_SHARED_WRITE(*link, next ? next : TM_SHARED_READ(at->child[1]));
    TM_FREE(at);
    return -1;
}

static __thread volatile long answer;

static long hash(TM_ARGDECL uint64_t random) {
    long result, toggle = random / KEYS % 5 == 0;
    ATOMIC(result = hash_visit(TM_ARG random % KEYS, toggle));
    answer = result;
    return toggle * result;
}

static long tree(TM_ARGDECL uint64_t random) {
    long result, toggle = random / KEYS % 5 == 0;
    ATOMIC(result = tree_visit(TM_ARG random % KEYS, toggle));
    answer = result;
    return toggle * result;
}

static long size(const node *at) { return at ? 1 + size(at->child[0]) + size(at->child[1]) : 0; }

static long total(void) {
    long sum = counter + size(root);
    for (int i = 0; i < BUCKETS; i++) sum += size(buckets[i]);
    for (int i = 0; i < ACCOUNTS; i++) sum += accounts[i];
    for (int i = 0; i < MAX_WORDS; i++) sum += words[i];
    return sum;
}

static const struct {
    const char *name;
    long (*operation)(TM_ARGDECL uint64_t);
} workloads[] = {{"counter", count}, {"hash", hash}, {"tree", tree}, {"bank", bank}, {"sweep", sweep}};

static long (*operation)(TM_ARGDECL uint64_t);
static long operations, expected;
static pthread_barrier_t entered, warm;
static struct { double began, ended; } spans[MAX_THREADS];
static clockid_t timer;

static double now(void) {
    struct timespec time;
    clock_gettime(timer, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static long repeat(TM_ARGDECL uint64_t state, long times) {
    long change = 0;
    while (times--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        change += operation(TM_ARG state >> 32);
    }
    return change;
}

static void *work(void *argument) {
    long id = (long)argument, change;
    TM_THREAD_ENTER();
    pthread_barrier_wait(&entered);
    change = repeat(TM_ARG id + MAX_THREADS, operations / 4);
    pthread_barrier_wait(&warm);
    spans[id].began = now();
    change += repeat(TM_ARG id, operations);
    spans[id].ended = now();
    __atomic_fetch_add(&expected, change, __ATOMIC_RELAXED);
    TM_THREAD_EXIT();
    return NULL;
}

/* A thread that has entered and does nothing makes the others use the locks. */
static void *idle(void *argument) {
    TM_THREAD_ENTER();
    pthread_barrier_wait(&entered);
    pause();
    TM_THREAD_EXIT();
    return argument;
}

int main(int argc, char **argv) {
    pthread_t workers[MAX_THREADS], idler;
    if (argc < 5) return fputs("usage: workloads NAME THREADS IDLE_THREADS OPERATIONS [WORDS]\n", stderr), 2;
    long threads = atol(argv[2]), idlers = atol(argv[3]);
    operations = atol(argv[4]);
    word_count = argc > 5 ? atol(argv[5]) : 0;
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(argv[1], workloads[i].name) == 0) operation = workloads[i].operation;
    if (!operation || threads < 1 || threads > MAX_THREADS || word_count > MAX_WORDS)
        return fputs("unknown workload, or a count out of range\n", stderr), 2;

    timer = threads == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    pthread_barrier_init(&entered, NULL, threads + idlers);
    pthread_barrier_init(&warm, NULL, threads);
    while (idlers--) pthread_create(&idler, NULL, idle, NULL);
    for (long id = 0; id < threads; id++) pthread_create(&workers[id], NULL, work, (void *)id);
    for (long id = 0; id < threads; id++) pthread_join(workers[id], NULL);
    if (total() != expected) return fprintf(stderr, "the total is %ld, not %ld\n", total(), expected), 1;

    double began = spans[0].began, ended = spans[0].ended;
    for (long id = 1; id < threads; id++) {
        if (spans[id].began < began) began = spans[id].began;
        if (spans[id].ended > ended) ended = spans[id].ended;
    }
    printf("%f\n", (ended - began) / (threads * operations));
}
