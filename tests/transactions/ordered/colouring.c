/* Greedy colouring of a random geometric graph whose edges are worked out on demand. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SIZE
#define SIZE 60000
#endif
enum { NEAR = 12, COLOURS = 32 };

static int colour[SIZE], most;
static long edges;

static unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x45d9f3bu;
    return (x ^ x >> 16) * 0x45d9f3bu >> 4;
}

/* Whether two transmitters interfere, from the strength of the signal along the way. */
static int interferes(int a, int b) {
    double loss = 0;
    for (int step = 1; step <= 40; step++) loss += log1p(mix(a + b + step) % 100 / (double)step);
    return loss < 52;
}

static void mark(int v, char *taken) {
    for (int k = 0; k < NEAR; k++) {
        int other = mix(v * NEAR + k) % SIZE;
        if (interferes(v, other)) taken[colour[other]] = 1, edges++;
    }
}

int main(void) {
    for (int v = 0; v < SIZE; v++) { // order
        char taken[COLOURS] = {1};
        mark(v, taken);
        int own = 0;
        while (taken[own]) own++;
        colour[v] = own;
        if (own > most) most = own;
    }
    unsigned long sum = 0;
    for (int v = 0; v < SIZE; v++) sum = sum * 31 + colour[v];
    printf("%d colours, %ld edges, %lu\n", most, edges, sum);
}
