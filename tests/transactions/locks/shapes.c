// Locks as people write them. Each line marked so is converted, and the program must print what it did before.
#include <assert.h>
#include <string.h>

#include "threads.h"

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define LOCK(m) do { if (pthread_mutex_lock(m) != 0) abort(); } while (0)

struct account { pthread_mutex_t lock; long balance; };
struct word { char *text; int count; struct word *next; };
struct range { short low, high; };
struct store { pthread_rwlock_t *guard; long *items, used, room; struct range range; };

static struct account accounts[8];
static pthread_mutex_t stripes[4], journal = PTHREAD_MUTEX_INITIALIZER;
static struct word *words[4];
static struct store store;
static long entries, largest, seen[THREADS];

static void note(long amount) {
    int failed = pthread_mutex_lock(&journal);
    assert(!failed);
    entries++;
    largest = LARGER(largest, amount);
    pthread_mutex_unlock(&journal);
}

static void transfer(struct account *from, struct account *to, long amount) {
    if (from < to) {
        pthread_mutex_lock(&from->lock); // convert
        pthread_mutex_lock(&to->lock);
    } else {
        pthread_mutex_lock(&to->lock);
        pthread_mutex_lock(&from->lock);
    }
    from->balance -= amount;
    to->balance += amount;
    note(amount);
    pthread_mutex_unlock(&from->lock);
    pthread_mutex_unlock(&to->lock);
}

static struct word *find(struct word *at, const char *text) {
    return !at || strcmp(at->text, text) == 0 ? at : find(at->next, text);
}

static int count(const char *text) {
    int slot = text[0] % 4, fresh = 0;
    pthread_mutex_t *stripe = &stripes[slot];
    LOCK(stripe); // convert
    struct word *word = find(words[slot], text);
    if (word) {
        word->count++;
        pthread_mutex_unlock(stripe);
        return fresh;
    }
    word = calloc(1, sizeof *word);
    if (!word) {
        perror("calloc");
        exit(1);
    }
    word->text = strdup(text), word->count = 1, word->next = words[slot];
    words[slot] = word;
    fresh++;
    pthread_mutex_unlock(stripe);
    return fresh;
}

static void take(struct store *own) { pthread_rwlock_wrlock(own->guard); }
static void release(struct store *own) { pthread_rwlock_unlock(own->guard); }

static void widen(struct range *range, long item) {
    struct range wider = *range;
    if (item > wider.high) wider.high = item;
    *range = wider;
}

static void append(struct store *own, long item, long *total) {
    if (item < 0) { return; }
    {take(own);}; // convert
    if (own->used == own->room) own->items = realloc(own->items, (own->room = own->room * 2 + 1) * sizeof(long));
    long at = own->used++;
    own->items[at] = item;
    widen(&own->range, item);
    *total += item;
    release(own);
}

static __attribute__((constructor)) void prepare(void) {
    store.guard = malloc(sizeof *store.guard);
    pthread_rwlock_init(store.guard, NULL);
}

static void *work(void *number) {
    long id = (long)number, total = 0;
    for (long i = 0; i < ROUNDS; i++) {
        char text[3] = {'a' + i % 7, 'a' + i % 11};
        transfer(&accounts[(i + id) % 8], &accounts[(i + id + 1 + i % 7) % 8], i);
        total += count(text);
        append(&store, i, &total);
        note(1);
    }
    seen[id] = total;
    return NULL;
}

static void report(void) {
    long sum = 0;
    for (long i = 0; i < store.used; i++) sum += store.items[i];
    printf("%ld %ld %ld %ld %d\n", accounts[0].balance, entries, largest, sum, store.range.high);
    printf("%d %ld\n", find(words['c' % 4], "cd")->count, seen[0] + seen[1] + seen[2] + seen[3]);
}
