#include <assert.h>
#include <string.h>
#include "tm.h"

struct node { long key, value; struct node *next; };
struct node *list;
long table[8], limit, *published;
static __thread long attempts;

static long peek(struct node *node) { return node->value; }
static void set(TM_ARGDECL long *cell) { TM_SHARED_WRITE(*cell, 1); }

long data(TM_ARGDECL long key) {
    long sum, copy[8], found = 0, undone = 0, fixed = 0, i, exposed = 0;
    struct node own = {0, 0, 0};
    published = &exposed;
    TM_BEGIN();
    sum = 0;
    for (i = 0; i < 8; i++) copy[i] = TM_SHARED_READ(table[i]);
    for (i = 0; i < 8; i++) sum += copy[i];
    if (key > 0) fixed = TM_SHARED_READ(table[0]);
    for (struct node *at = TM_SHARED_READ_P(list); at; at = at->next) {
        if (at->key == key && key < limit) found = 1; // expect: tx-retry-unsafe-local
        TM_SHARED_WRITE(at->value, peek(&own));
        sum += peek(at); // expect: tx-plain-access
    }
    TM_LOCAL_WRITE(undone, undone + 1);
    TM_SHARED_WRITE(exposed, 1);
    set(TM_ARG &table[key]);
    sum += table[1]; // expect: tx-plain-access
    sum += table[2]; // parlens: ignore(tx-plain-access)
    memcpy(copy, table, sizeof copy); // expect: tx-plain-access
    attempts++; // expect: tx-retry-unsafe-local
    TM_END();
    return sum + found + undone + fixed;
}

void scratch(TM_ARGDECL_ALONE) {
    long *kept = P_MALLOC(8), *given = P_MALLOC(8);
    TM_BEGIN();
    TM_SHARED_WRITE(*kept, 1); // expect: tx-needless-barrier
    TM_SHARED_WRITE(*given, 1);
    TM_SHARED_WRITE_P(published, given);
    TM_END();
    P_FREE(kept);
}

void team(void) {
    long shared = 0;
#pragma omp parallel
    {
        TM_THREAD_ENTER();
        TM_BEGIN();
        TM_SHARED_WRITE(shared, TM_SHARED_READ(shared) + 1);
        TM_END();
    }
}

long flagged(TM_ARGDECL_ALONE) {
    long found, value = 0, any, other = 0;
    TM_BEGIN();
    found = 0;
    if (TM_SHARED_READ(table[0])) value = 1, found = 1;
    any = TM_SHARED_READ(table[1]);
    if (any) other = 1;
    assert(table[2] >= 0);
    TM_END();
    return (found ? value : 0) + (any ? other : 0);
}

void through_pointers(TM_ARGDECL_ALONE) {
    long mine[2], *own = mine, twice = 0, *second = &twice;
    published = &twice;
    TM_BEGIN();
    TM_SHARED_WRITE(own[1], 1); // expect: tx-needless-barrier
#pragma omp critical // expect: tx-system-call
    TM_SHARED_WRITE(*second, 1);
    TM_END();
}
