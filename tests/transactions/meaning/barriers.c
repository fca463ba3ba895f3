#include <stdio.h>
#include "tm.h"

static int count, last;
static char letter = 'a';
static double weight = 0.1;

static char first(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    if (TM_SHARED_READ(letter)) return TM_SHARED_READ(letter); // fix
    TM_END();
    return 0;
}

int main(int given, char **arguments) {
    TM_THREAD_ENTER();
    TM_BEGIN();
    if (given > 5) letter--; else++count; // fix
    last = (int[]){4, 5}[given];
    weight *= 3;
    TM_END();
#ifdef OTHER
    printf("%d %d %.17g\n", count, last, weight);
#endif
    (void)first, (void)arguments;
    printf("%d %d %.17g %c\n", count, last, weight, letter);
}
// becomes: else TM_SHARED_WRITE(count, TM_SHARED_READ(count) + 1);
// becomes: { char result = TM_SHARED_READ(letter); TM_END(); return result; }
