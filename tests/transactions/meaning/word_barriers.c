#include <stdio.h>
#include "words.h"

static struct { int count, neighbour; } pair = {-1, 7};
static double weight = 0.1;
static unsigned long large = -2ul;
static long cells[2] = {3, 4}, *cursor = cells, total;

int main(void) {
    long own[1] = {0};
    TM_BEGIN();
    pair.count += 1; // keep: not known to take its type
    TM_END();
    TM_BEGIN();
    weight *= 3; // keep: not known to take its type
    TM_END();
    TM_BEGIN();
    large /= 2; // fix
    cursor++;
    total += 1;
    TM_END();
    TM_BEGIN();
    TM_SHARED_WRITE(own[0], TM_SHARED_READ(own[0]) + 1); // keep: only costs time
    TM_END();
    printf("%d %d %.17g %lu %ld %ld %ld\n", pair.count, pair.neighbour, weight, large, *cursor, total, own[0]);
}
// becomes: TM_SHARED_WRITE(total, TM_SHARED_READ(total) + 1);
