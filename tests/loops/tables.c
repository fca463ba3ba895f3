//// rows_behind_pointers
static int edits(const char *a, int n, const char *b, int m) {
    int **t = malloc((n + 1) * sizeof *t);
    for (int i = 0; i <= n; i++) t[i] = calloc(m + 1, sizeof **t);
    for (int i = 1; i <= n; i++) { // expect: by wavefront
        char c = a[i - 1]; /* the same along the row */
        t[i][0] = i;
        for (int j = 1; j <= m; j++) {
            int up = t[i - 1][j] + 1, left = t[i][j - 1] + 1, both = t[i - 1][j - 1] + (c != b[j - 1]);
            t[i][j] = up < left ? (up < both ? up : both) : left < both ? left : both;
        }
    }
    return t[n][m];
}
static char a[700], b[700];
int main(void) {
    for (int i = 0; i < 700; i++) { a[i] = i * i % 7; b[i] = i * 13 % 11 % 7; }
    show(edits(a, 700, b, 650)); show(edits(a, 70, b, 0)); show(edits(a, 0, b, 9));
}
//// rows_that_share_memory
int main(void) {
    long **t = malloc(300 * sizeof *t), *all = calloc(900, sizeof *all);
    for (int i = 0; i < 300; i++) t[i] = all + 299 - i;
    for (int i = 1; i < 300; i++) // expect: refused `t
        for (int j = 1; j < 300; j++) t[i][j] = (t[i - 1][j] + t[i][j - 1] + i) % 99;
    show(t[299][299]);
}
//// two_rows_that_trade_places
static int edits(const char *a, int n, const char *b, int m) {
    int *prev = malloc((m + 1) * sizeof *prev), *cur = malloc((m + 1) * sizeof *cur), *spare;
    for (int j = 0; j <= m; j++) prev[j] = j;
    for (int i = 1; i <= n; i++) { // expect: by wavefront
        cur[0] = i;
        for (int j = 1; j <= m; j++) {
            int up = prev[j] + 1, left = cur[j - 1] + 1, both = prev[j - 1] + (a[i - 1] != b[j - 1]);
            cur[j] = up < left ? (up < both ? up : both) : left < both ? left : both;
        }
        spare = prev; prev = cur; cur = spare;
    }
    return prev[m];
}
static char a[700], b[700];
int main(void) {
    for (int i = 0; i < 700; i++) { a[i] = i * i % 7; b[i] = i * 13 % 11 % 7; }
    show(edits(a, 700, b, 650)); show(edits(a, 333, b, 500)); show(edits(a, 71, b, 0)); show(edits(a, 0, b, 9));
}
//// two_rows_and_the_far_end
int main(void) {
    long *prev = calloc(300, 8), *cur = calloc(300, 8);
    for (int i = 0; i < 200; i++) { // expect: refused `prev`
        for (int j = 1; j < 300; j++) cur[j] = (cur[j - 1] + prev[300 - j] + i) % 99;
        long *t = prev; prev = cur; cur = t;
    }
    show(prev[299]);
}
//// scratch_rows_that_trade_places
static int out[99];
int main(void) {
    int *prev = malloc(40 * sizeof *prev), *cur = malloc(40 * sizeof *cur);
    for (int w = 0; w < 99; w++) { // expect: by private-buffer
        for (int j = 0; j < 40; j++) prev[j] = j;
        for (int i = 1; i < 5 + w % 4; i++) {
            cur[0] = i;
            for (int j = 1; j < 40; j++) cur[j] = (prev[j] + cur[j - 1] * w) % 97;
            int *t = prev; prev = cur; cur = t;
        }
        out[w] = prev[39];
    }
    free(prev); free(cur);
    show(out[77] + out[50]);
}
//// scratch_rows_that_a_callee_swaps
static int out[99];
static int walk(int w, int *prev, int *cur) {
    for (int j = 0; j < 40; j++) prev[j] = j;
    for (int i = 1; i < 5 + w % 4; i++) {
        cur[0] = i;
        for (int j = 1; j < 40; j++) cur[j] = (prev[j] + cur[j - 1] * w) % 97;
        int *t = prev; prev = cur; cur = t;
    }
    return prev[39];
}
int main(void) {
    int *a = malloc(40 * sizeof *a), *b = malloc(40 * sizeof *b);
    for (int w = 0; w < 99; w++) out[w] = walk(w, a, b); // expect: by private-buffer
    free(a); free(b);
    show(out[77] + out[50]);
}
//// scratch_rows_that_differ_at_their_edge
static int out[99];
int main(void) {
    int *prev = malloc(40 * sizeof *prev), *cur = malloc(40 * sizeof *cur);
    prev[0] = 1; cur[0] = 2;
    for (int w = 0; w < 99; w++) { // expect: refused `prev`
        for (int j = 1; j < 40; j++) prev[j] = j;
        for (int i = 1; i < 4; i++) {
            for (int j = 1; j < 40; j++) cur[j] = (prev[j] + cur[j - 1] * w) % 97;
            int *t = prev; prev = cur; cur = t;
        }
        out[w] = prev[39];
    }
    free(prev); free(cur);
    show(out[77] + out[50]);
}
//// running_sum_in_the_element_before
static void sums(int n, const int *a, long *p) {
    for (int i = 1; i < n; i++) p[i] = p[i - 1] + a[i]; // expect: by scan
}
static int a[N];
static long p[N];
int main(void) {
    for (int i = 0; i < N; i++) a[i] = i * i % 17;
    p[0] = 5; sums(N, a, p); show(p[N - 1] + p[77]); sums(0, a, p); sums(9, a, p); show(p[8]);
}
//// running_sum_in_place
static unsigned a[N];
int main(void) {
    unsigned total = 3;
    int i;
    for (i = 0; i < N; i++) a[i] = i * i % 17;
    for (i = 0; i < N; i++) { unsigned own = a[i]; a[i] = total; total += own; } // expect: by scan
    show(total + a[999]);
}
//// running_sum_of_reals
static double a[N];
int main(void) {
    for (int i = 1; i < N; i++) a[i] = a[i - 1] + 0.1 * i; // expect: refused `a`
    show(a[N - 1]);
}
//// count_in_a_callee
static long calls = 7, out[N];
static long twice(long x) { if (x % 3) calls++; return 2 * x; }
int main(void) {
    for (int i = 0; i < N; i++) out[i] = twice(i); // expect: by thread-totals
    show(calls + out[9]);
}
//// first_match_in_an_array_that_the_caller_sized
#include "costly.h"
static int find(const int *keys, int n, double wanted) {
    for (int k = 0; k < n; k++) if (costly(keys[k]) == wanted) return k; // expect: by split-in-blocks
    return -1;
}
int main(int argc, char **argv) {
    int n = 900 + argc, *keys = malloc(n * sizeof *keys);
    for (int k = 0; k < n; k++) keys[k] = 3 * k;
    show(find(keys, n, costly(2100)));
}
//// first_match_in_an_array_that_is_too_short
#include "costly.h"
static int find(const int *keys, int n, double wanted) {
    for (int k = 0; k < n; k++) if (costly(keys[k]) == wanted) return k; // expect: refused `return`
    return -1;
}
int main(int argc, char **argv) {
    int n = 900 + argc, *keys = malloc(n * sizeof *keys);
    for (int k = 0; k < n; k++) keys[k] = 3 * k;
    show(find(keys, 2 * n, costly(2100)));
}
//// sort_by_halves
static void sort(int *a, int *spare, int lo, int hi) {
    if (hi - lo < 2) return;
    int mid = (lo + hi) / 2, i = lo, j = mid, k = lo;
    sort(a, spare, lo, mid); // expect: tasks observed
    sort(a, spare, mid, hi);
    while (k < hi) spare[k++] = j == hi || (i < mid && a[i] <= a[j]) ? a[i++] : a[j++];
    memcpy(a + lo, spare + lo, (hi - lo) * sizeof *a);
}
static int a[N], spare[N];
int main(void) {
    for (int i = 0; i < N; i++) a[i] = i * 7919 % 4001;
    sort(a, spare, 0, N);
    show(a[5] + 2 * a[3333]);
}
//// halves_that_share_their_scratch
static void sort(int *a, int *spare, int n) {
    if (n < 2) return;
    int i = 0, j = n / 2, k = 0;
    sort(a, spare, n / 2); // expect: no-tasks
    sort(a + n / 2, spare, n - n / 2);
    while (k < n) spare[k++] = j == n || (i < n / 2 && a[i] <= a[j]) ? a[i++] : a[j++];
    memcpy(a, spare, n * sizeof *a);
}
static int a[N], spare[N];
int main(void) {
    for (int i = 0; i < N; i++) a[i] = i * 7919 % 4001;
    sort(a, spare, N);
    show(a[5]);
}
//// area_by_halves
static double area(double a, double b, int depth) {
    if (depth == 0) return (b - a) * sin(a);
    const double left = area(a, (a + b) / 2, depth - 1); // expect: tasks proven
    const double right = area((a + b) / 2, b, depth - 1);
    return left + right;
}
int main(void) { show(area(0, 3, 14)); }
//// second_call_needs_the_first
static long deep(int n, long seed) {
    if (n < 2) return seed + n;
    long first = deep(n - 1, seed); // expect: no-tasks
    long second = deep(n - 2, first % 9);
    return first + second;
}
int main(void) { show(deep(20, 1)); }
//// inline_without_a_definition_to_link
__attribute__((always_inline)) inline int low(int a) { return a % 7; }
inline int twice(int a) { return 2 * a; }
static int out[N];
int main(void) {
    for (int i = 0; i < N; i++) out[i] = twice(low(i)); // expect: proven
    show(out[99]);
}
//// running_sum_behind_pointers_that_overlap
static long offsets(int n, const long *size, long *at) {
    long used = 3;
    for (int i = 0; i < n; i++) { at[i] = used; used += size[i] % 5; } // expect: by scan
    return used;
}
static long a[N], p[N];
int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) a[i] = i * i % 17;
    show(offsets(N, a, p)); show(p[N - 1]); show(offsets(0, a, p)); show(offsets(1, a, p));
    if (!getenv("OMP_NUM_THREADS")) return 0; /* so the profile does not see them overlap */
    long expected = 3;
    for (int i = 0; i < N; i++) expected += expected % 5;
    if (offsets(N, a, a) != expected) puts("wrong");
}
//// total_on_both_sides_of_a_flag
static long calls, y[N];
int is_odd;
static long square(long x) { calls++; return x * x; }
int main(int argc, char **argv) {
    is_odd = argc > 3;
    for (int i = 0; i < N; i++) { // expect: by thread-totals
        if (is_odd == 1) y[i] = square(i + 1); else y[i] = square(i);
    }
    show(calls + y[9]);
}
