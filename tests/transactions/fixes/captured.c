// prints: 2000 499000 2000
// becomes: node->key = key;
// becomes: node->mark = NULL;
#include "threads.h"
#include "tm.h"

#define SET(object, member, value) TM_SHARED_WRITE((object)->member, value)

struct node { long key, uses; struct node *next, *mark; };

static struct node *head, *last;

static struct node *make(TM_ARGDECL_ALONE) {
    struct node *node = TM_MALLOC(sizeof *node);
    if (!node) abort();
    return node;
}

static void push(TM_ARGDECL struct node *node, long key) {
    SET(node, key, key); // expect: tx-needless-barrier
    SET(node, mark, (struct node *)NULL); // expect: tx-needless-barrier
    TM_SHARED_WRITE(node->next, TM_SHARED_READ(head)); // expect: tx-needless-barrier
    TM_SHARED_WRITE(head, node);
    TM_SHARED_WRITE(node->uses, 0);
}

static void use(TM_ARGDECL struct node *node) { TM_SHARED_WRITE(node->uses, 1); }

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (long i = 0; i < ROUNDS; i++) {
        TM_BEGIN();
        struct node *node = make(TM_ARG_ALONE);
        push(TM_ARG node, i);
        use(TM_ARG node);
        struct node *either = i % 2 ? TM_SHARED_READ(head) : node;
        TM_SHARED_WRITE(either->mark, node);
        TM_SHARED_WRITE(last, either);
        TM_END();
    }
    TM_THREAD_EXIT();
    return number;
}

static void report(void) {
    long count = 0, keys = 0, uses = 0;
    for (struct node *node = head; node; node = node->next) count++, keys += node->key, uses += node->uses;
    printf("%ld %ld %ld\n", count, keys, uses);
}
