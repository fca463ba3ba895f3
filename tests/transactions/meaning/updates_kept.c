#include <stdio.h>
#include "tm.h"

static long ready;

static void again(TM_ARGDECL int round) {
    if (round < 3) TM_RESTART();
}

struct list { long size, *items; };

static void push(struct list *list) {
    list->size++;
    list->items = realloc(list->items, list->size * sizeof(long));
}

int main(void) {
    TM_THREAD_ENTER();
    volatile int tries = 0, attempts = 0;
    static __thread int rounds;
    TM_BEGIN();
    if (!TM_SHARED_READ(ready) && ++tries < 3) TM_RESTART(); // keep:
    TM_END();
    TM_BEGIN();
    rounds++; // keep: counting its attempts
    again(TM_ARG rounds);
    TM_END();
    TM_BEGIN();
    attempts++; // keep: counting its attempts
    TM_END();
    struct list list = {0, NULL};
    TM_BEGIN();
    push(&list); // keep: has freed
    TM_END();
    printf("%d %d %d\n", tries, rounds, attempts);
}
