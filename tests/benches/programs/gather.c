/* Repeated products of a sparse matrix, in compressed rows, with a vector. */
#include <stdio.h>
#include <stdlib.h>

static void multiply(int n, const int *row, const int *column, const double *value, const double *x, double *y) {
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int k = row[i]; k < row[i + 1]; k++) sum += value[k] * x[column[k]];
        y[i] = sum;
    }
}

int main(int argc, char **argv) {
    int n = 50000, width = 16, *row = calloc(n + 1, sizeof *row), *column = malloc(n * width * sizeof *column);
    double *value = malloc(n * width * sizeof *value), *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
    for (int i = 0; i < n; i++) row[i + 1] = (i + 1) * width, x[i] = i % 7;
    for (int k = 0; k < n * width; k++) column[k] = k * 7919L % n, value[k] = 1.0 / width;
    for (int step = 0; step < 2 * atoi(argv[1]); step++) {
        multiply(n, row, column, value, x, y);
        multiply(n, row, column, value, y, x);
    }
    printf("%g\n", x[5]);
}
