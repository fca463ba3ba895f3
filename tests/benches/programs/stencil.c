/* A five-point stencil through pointers that swap. */
#include <stdio.h>
#include <stdlib.h>

static void sweep(int n, const double *from, double *to) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            to[i * n + j] = 0.2 * (from[i * n + j] + from[i * n + j - 1] + from[i * n + j + 1] + from[(i - 1) * n + j] + from[(i + 1) * n + j]);
}

int main(int argc, char **argv) {
    int n = 600, steps = 10 * atoi(argv[1]);
    double *a = calloc(n * n, sizeof *a), *b = calloc(n * n, sizeof *b);
    for (int i = 0; i < n * n; i++) a[i] = i % 13;
    for (int step = 0; step < steps; step++) {
        double *swap = a;
        sweep(n, a, b);
        a = b;
        b = swap;
    }
    printf("%g\n", a[n * n / 2 + 5]);
}
