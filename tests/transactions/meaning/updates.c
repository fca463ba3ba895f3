#include <stdio.h>
#include "tm.h"

#ifdef OTHER
typedef double amount;
#else
typedef int amount;
#endif

struct tally { long takes; };
static long stock = 9;

static void inner(struct tally *tally) { tally->takes++; }
static void outer(struct tally *tally) { inner(tally); }
static void clear(struct tally *tally) { tally->takes = 0; }

static void take(TM_ARGDECL long *got) {
    TM_BEGIN();
    TM_SHARED_WRITE(stock, TM_SHARED_READ(stock) - 1);
    *got += 1; // fix
    TM_END();
}

int main(void) {
    TM_THREAD_ENTER();
    long got = 0, direct = 0, *alias = &direct, *heap = calloc(2, sizeof *heap);
    unsigned seed = 1;
    struct tally deep = {0}, scratch = {0};
    amount half = (amount)0.5;
    char small = 1;
    int drawn;
    take(TM_ARG &got);
    TM_BEGIN();
    heap[1] = heap[1] + TM_SHARED_READ(stock); // fix
    drawn = rand_r(&seed); // fix
    outer(&deep); // fix
    ++*alias; // fix
    half += 1; // fix
    small++; // fix
    clear(&scratch);
    outer(&scratch);
    TM_END();
    printf("%ld %ld %d %ld %ld %g %d %ld\n", got, heap[1], drawn, deep.takes, direct, (double)half, small, scratch.takes);
}
// becomes: volatile char small_at_begin = small;
