// Each marked loop gets an edit that computes with sizes. The program is then built with other sizes.
#include <stdio.h>
#include <stdlib.h>

#ifndef N
#define N 200
#endif
#ifndef REAL
#define REAL float
#endif
enum { ROWS = N + 7 };
static const int depth = N - 3;

static unsigned table[ROWS][N], grid[N][N];
static REAL line[3 * N * N];

static void sweep(void) {
    for (int i = 1; i < ROWS; i++) // fix
        for (int j = 1; j < N; j++) table[i][j] += table[i - 1][j] * 3 + table[i][j - 1] + 1;
    for (int i = depth; i >= 1; i--) // fix
        for (int j = i + 1; j < depth; j++) table[i][j] += table[i + 1][j] * 5 + table[i][j - 1];
}

void add(REAL (*to)[N], REAL (*from)[N], int rows) {
    for (int i = 0; i < rows; i++) // fix
        for (int j = 0; j < N; j++) to[i][j] = (from[i][j] + j) / 2;
}

void flat(REAL *to, REAL *from) {
    for (int i = 0; i < N; i++) // fix
        for (int j = 0; j < N; j++) to[i * N + j] = (from[i * N + j] + i) / 2;
}

static void blur(void) {
    unsigned *spare = malloc(N * sizeof *spare);
    for (int i = 0; i < N; i++) { // fix
        for (int j = 0; j < N; j++) spare[j] = table[i][j] >> 3;
        for (int j = 0; j < N; j++) grid[i][j] = spare[N - 1 - j] + i;
    }
    free(spare);
}

static unsigned total(void) {
    enum { PARTS = N / 2 };
    unsigned *sums = calloc(N + 1, sizeof *sums), parts[PARTS] = {0}, last;
    for (int i = 0; i < ROWS; i++) // fix
        for (int j = 0; j < N; j++) sums[j] += table[i][j], parts[j % PARTS] += table[i][j];
    last = sums[N - 1] + parts[PARTS - 1];
    free(sums);
    return last;
}

typedef unsigned word;

static unsigned blocks(void) {
    unsigned *first = malloc(N * sizeof *first), *second = malloc(sizeof(unsigned) * 2 * N), last;
    word *third = malloc(N * sizeof(word)), *fourth = malloc(sizeof grid[0]);
    for (int j = 0; j < N; j++) first[j] = second[2 * j] = third[j] = fourth[j] = j;
    for (int i = 0; i < ROWS; i++) // fix
        for (int j = 0; j < N; j++) first[j] += table[i][j], second[2 * j] += table[i][j], third[j] += i, fourth[j] ^= i * j;
    last = first[N - 1] + second[2 * N - 2] + third[N - 1] + fourth[N - 1];
    free(first), free(second), free(third), free(fourth);
    return last;
}

static unsigned pulls[N];

static unsigned pairs(void) {
    unsigned *restrict pull = pulls;
    for (int i = 0; i < N; i++) // fix
        for (int j = i + 1; j < N; j++) pull[i] += table[i][j], pull[j] -= table[i][j];
    return pulls[0] + pulls[N - 1];
}

int main(void) {
    REAL *volatile start = line;
    unsigned long sum = 0;
    sweep(), blur();
    add((REAL(*)[N])(start + N * N * 3 / 4), (REAL(*)[N])start, N);
    flat(start + N * N * 3 / 4, start);
    for (int i = 0; i < N * N; i++) sum = sum * 31 + table[i / N + 7][i % N] + grid[i / N][i % N];
    for (int i = 0; i < 3 * N * N; i++) sum = sum * 31 + (unsigned long)(line[i] * 16);
    printf("%lu %u %u %u\n", sum, total(), blocks(), pairs());
}
