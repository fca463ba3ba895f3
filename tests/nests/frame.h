/* What the generated nests share. */
#include <stdio.h>
#include <string.h>

static unsigned A[256], B[12][12], C[256], D[256];
static int X[12];

/* The source must not show which arrays a nest is given. */
static unsigned *array(char name) { return name == 'A' ? A : name == 'C' ? C : D; }

static void put(unsigned *to, unsigned value) { *to = value; }

static void mix(unsigned *sum, const unsigned *values, int count) {
    for (int at = 0; at < count; at++) *sum = *sum * 31 + values[at];
}

static void reset(const int *table) {
    memcpy(X, table, sizeof X);
    for (int at = 0; at < 256; at++) A[at] = C[at] = D[at] = B[at / 12 % 12][at % 12] = at;
}

static void report(unsigned sum) {
    mix(&sum, A, 256);
    mix(&sum, C, 256);
    mix(&sum, D, 256);
    for (int row = 0; row < 12; row++) mix(&sum, B[row], 12);
    printf("%u\n", sum);
}
