#include "threads.h"
#include "tm.h"

struct node { long value; struct node *next; };
static struct node *head;
static long sum;

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (int i = 0; i < ROUNDS; i++) {
        TM_BEGIN();
        struct node *new = malloc(sizeof *new); // expect: tx-raw-allocation
        new->value = i;
        new->next = TM_SHARED_READ_P(head);
        TM_SHARED_WRITE_P(head, new);
        TM_END();

        TM_BEGIN();
        struct node *old = TM_SHARED_READ_P(head);
        TM_SHARED_WRITE_P(head, TM_SHARED_READ_P(old->next));
        TM_SHARED_WRITE(sum, TM_SHARED_READ(sum) + old->value);
        P_FREE(old); // expect: tx-raw-allocation
        TM_END();
    }
    TM_THREAD_EXIT();
    return number;
}

static void report(void) { printf("%ld, empty %d\n", sum, !head); }
// prints: 499000, empty 1
