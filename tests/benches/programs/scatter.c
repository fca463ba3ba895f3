/* Repeated stores through a permutation, which only watching every one of them can clear. */
#include <stdio.h>
#include <stdlib.h>

static void scatter(int n, const int *where, const double *from, double *to) {
    for (int i = 0; i < n; i++) to[where[i]] = from[i] * 0.5 + 1;
}

int main(int argc, char **argv) {
    int n = 500000, *where = malloc(n * sizeof *where);
    double *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b);
    for (int i = 0; i < n; i++) where[i] = i * 7919L % n;
    for (int step = 0; step < atoi(argv[1]); step++) {
        scatter(n, where, a, b);
        scatter(n, where, b, a);
    }
    printf("%g\n", a[5]);
}
