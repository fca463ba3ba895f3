// Each loop runs five times from the same variables. Those marked `blocked` conflict only in the last, for a reason of their own.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 2000 };
typedef struct { double *to; int lag; } Job;
static double a[2 * N], b[2 * N], where[N], scale = 1;
static int place[N];

static void by_table(const int *at) {
    for (int i = 0; i < N; i++) a[at[i]] = b[i] > 1 ? b[i] : 1; // blocked
}
static void by_member(const Job *job) {
    for (int i = 0; i < N; i++) job->to[i + job->lag] = a[i] + 1; // blocked
}
static void by_length(int width, double (*rows)[width]) {
    for (int i = 0; i < 9; i++) rows[i][0] = b[4 * i + 1] + 1; // blocked
}
static void by_real(void) {
    for (int i = 0; i < N; i++) a[(int)where[i]] = i; // blocked
}
static int rounded(double x) { return x + 0.5; }
static void by_callee(void) {
    for (int i = 0; i < N; i++) a[rounded(where[i])] = i; // blocked
}
static void by_bits(void) {
    for (int i = 0; i < N; i++) { // blocked
        double moved = where[i] + 0x1p52;
        long bits;
        memcpy(&bits, &moved, sizeof bits);
        a[bits & 4095] = i;
    }
}
static void add(double factor, double *to) {
    if (factor == 0) return;
    *to += factor * *to;
}
static void by_shortcut(const int *at, double factor) {
    for (int i = 0; i < N; i++) add(i % 2 ? factor : 1, a + at[i]); // blocked
}
static void with_shortcut(const int *at, double factor) {
    for (int i = 0; i < N; i++) add(factor, a + at[i]); // observed
}
static void unchanged(const int *at) {
    for (int i = 0; i < N / 2; i++) // observed
        for (int k = 0; k < 2; k++) b[at[2 * i + k]] = scale * a[i]; // observed
}

int main(int argc, char **argv) {
    int *pairs = malloc(N * sizeof *pairs), *order = malloc(N * sizeof *order);
    Job job = {a, 0};
    for (int i = 0; i < N; i++) where[i] = order[i] = place[i] = N - argc - i, pairs[i] = i / 2;
    for (int round = 0; round < 5; round++) {
        const int is_last = round == 4;
        if (is_last) where[7] = place[7] = place[900], job.lag = 1;
        by_table(place), by_member(&job), by_length(4 - is_last, (void *)b), by_real(), by_callee(), by_bits();
        by_shortcut(pairs, is_last), with_shortcut(order, !is_last), unchanged(order);
        scale *= 2;
    }
    printf("%g\n", a[9] + b[9]);
}
