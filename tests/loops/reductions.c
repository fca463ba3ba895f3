//// subtraction
int main(void) {
    long s = 7;
    for (int i = 0; i < N; i++) // expect: proven reduction(+:s)
        s = s - i % 7 + 1;
    show(s);
}
//// subtracted_from
int main(void) {
    long s = 7;
    for (int i = 0; i < N; i++) // expect: blocked read after write on `s`
        s = i - s;
    show(s);
}
//// every_operator
int main(void) {
    unsigned p = 1, a = ~0u, o = 0, x = 0;
    int all = 1, any = 0;
    for (int i = 0; i < N; i++) { // expect: proven reduction(*:p) reduction(&:a) reduction(|:o) reduction(^:x) reduction(&&:all) reduction(||:any)
        p *= 2 * i + 1;
        a = a & (i | 0x550);
        o |= i;
        x = i * 77u ^ x;
        all = all && i < N;
        any = i == 77 || any;
    }
    show(p); show(a); show(o); show(x); show(all); show(any);
}
//// extremes_in_every_spelling
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ({ __typeof__(a) a_ = (a); __typeof__(b) b_ = (b); a_ < b_ ? a_ : b_; })
static int larger(int a, int b) { if (a < b) return b; return a; }
int main(void) {
    int a = 0, b = 99, c = 0, d = 0;
    double e = 0, f = 1e9;
    for (int i = 0; i < N; i++) { // expect: proven reduction(max:a, c, d, e) reduction(min:b, f)
        int v = i * 37 % 1001;
        a = MAX(a, v);
        b = MIN(v + 3, b);
        c = larger(c, v);
        if (i % 2 && d < v) d = v;
        e = fmax(e, fabs(v * -0.5));
        f = f <= v ? f : v;
    }
    show(a); show(b); show(c); show(d); show(e); show(f);
}
//// maximum_with_its_place
int main(void) {
    int top = -1, at = 0;
    for (int i = 0; i < N; i++) // expect: blocked `top`
        if (i * 37 % 1001 > top) { top = i * 37 % 1001; at = i; }
    show(top); show(at);
}
//// maximum_compared_as_unsigned
int main(void) {
    int top = 0;
    for (size_t i = 0; i < N; i++) // expect: blocked `top`
        if (i % 91 > top) top = i % 91;
    show(top);
}
//// maximum_of_another_value
int main(void) {
    int top = 0;
    for (int i = 0; i < N; i++) // expect: blocked `top`
        if (i % 91 > top) top = i % 89;
    show(top);
}
//// integer_sum_of_fractions
int main(void) {
    int s = 0;
    for (int i = 0; i < N; i++) // expect: blocked `s`
        s += (i % 5 - 2) * 0.75;
    show(s);
}
//// two_operators
int main(void) {
    unsigned s = 1;
    for (int i = 0; i < N; i++) { // expect: blocked `s`
        s += i;
        s *= 3;
    }
    show(s);
}
//// sum_modulo
int main(void) {
    long s = 0;
    for (int i = 0; i < N; i++) // expect: blocked `s`
        s = (s + i) % 1009;
    show(s);
}
//// sum_that_decides
int main(void) {
    long s = 0;
    for (int i = 0; i < N; i++) // expect: blocked `s`
        if (s < 5000) s += i;
    show(s);
}
//// prefix_sum
static long out[N];
int main(void) {
    long s = 0;
    for (int i = 0; i < N; i++) // expect: blocked read after write on `s`
        out[i] = s += i % 3;
    show(out[N / 2]);
}
//// short_circuit_with_an_effect
static int calls[N];
static int check(int i) { calls[i]++; return i != 5; }
int main(void) {
    int ok = 1;
    for (int i = 0; i < N; i++) // expect: blocked `ok`
        ok = ok && check(i);
    show(calls[N - 1]);
}
//// flags
int main(void) {
    int found = 0, sorted = 1;
    for (int i = 0; i < N; i++) { // expect: proven reduction(||:found) reduction(&&:sorted)
        if (i == 5 || i == 9) found = 1;
        if (i % 1000 == 3) sorted = 0;
    }
    show(found); show(sorted);
}
//// global_sum
double total;
int main(void) {
    for (int i = 0; i < N; i++) // expect: proven reduction(+:total)
        total += i * 0.5;
    show(total);
}
//// global_sum_in_a_callee
static long total;
static void add(int v) { total += v; }
int main(void) {
    for (int i = 0; i < N; i++) add(i); // expect: blocked `total`
    show(total);
}
//// global_sum_that_a_callee_reads
static long total, seen[N];
static long so_far(void) { return total; }
int main(void) {
    for (int i = 0; i < N; i++) { total += i; seen[i] = so_far(); } // expect: blocked `total`
    show(seen[N - 1]);
}
//// sum_through_an_argument
static void add(long *sum, int v) { *sum += v; }
int main(void) {
    long total = 0;
    for (int i = 0; i < N; i++) add(&total, i); // expect: proven reduction(+:total)
    show(total);
}
//// sum_read_through_an_alias
static long seen[N];
int main(void) {
    long total = 0, *view = &total;
    for (int i = 0; i < N; i++) { total += i; seen[i] = *view; } // expect: blocked `total`
    show(seen[N - 1]);
}
//// histogram_of_bytes
#define BINS 256
static unsigned char text[N];
int main(void) {
    long count[BINS] = {0};
    for (int i = 0; i < N; i++) text[i] = i * 7;
    for (int i = 0; i < N; i++) // expect: proven reduction(+:count[:BINS])
        count[text[i]] += 1;
    show(count[3]);
}
//// histogram_in_two_dimensions
int main(void) {
    int grid[4][8] = {0};
    for (int i = 0; i < N; i++) // expect: proven reduction(+:grid[:4][:8])
        grid[i % 4][i % 7]++;
    show(grid[1][2]);
}
//// histogram_on_the_heap
int main(void) {
    int *bins = calloc(32, sizeof *bins);
    for (int i = 0; i < N; i++) // expect: proven reduction(+:bins[:32])
        bins[i * i % 31]++;
    show(bins[4]);
}
//// histogram_too_large_for_a_stack
static int bins[4000000];
int main(void) {
    for (int i = 0; i < N; i++) // expect: proven
        bins[i * 7919L % 1000 * 4000]++;
    show(bins[4000]);
}
//// histogram_of_unknown_size
static void count(int *bins, int n) { for (int i = 0; i < N; i++) if (i % 3) bins[i % n] += 2; else bins[0]--; } // expect: proven
int main(void) {
    int bins[9] = {0};
    count(bins, 9);
    show(bins[0]); show(bins[1]);
}
//// histogram_that_is_read
static int bins[16], rank[N];
int main(void) {
    for (int i = 0; i < N; i++) rank[i] = bins[i * 7 % 16]++; // expect: blocked `bins`
    show(rank[N - 1]);
}
//// column_sums
static double m[200][50], sums[50];
int main(void) {
    for (int i = 0; i < 200; i++) m[i][7] = i;
    for (int i = 0; i < 200; i++) // expect: proven reduction(+:sums)
        for (int j = 0; j < 50; j++) sums[j] += m[i][j];
    show(sums[7]);
}
//// maximum_per_bin
static int top[8];
int main(void) {
    for (int i = 0; i < N; i++) // expect: proven reduction(max:top)
        if (i % 999 > top[i % 8]) top[i % 8] = i % 999;
    show(top[5]);
}
//// members_through_locals
struct stats { long sum; int top, scale; };
int main(void) {
    struct stats s = {1, 0, 3};
    for (int i = 0; i < N; i++) { // expect: rewrite through a local
        s.sum = s.sum + i * s.scale;
        if (i % 77 > s.top) s.top = i % 77;
    }
    show(s.sum); show(s.top);
}
//// pointer_accumulator
static void total(const int *v, int n, long *out) {
    if (n > 0) for (int i = 0; i < n; i++) *out += v[i]; // expect: rewrite through a local
}
static int v[N];
int main(void) {
    long sum = 5;
    for (int i = 0; i < N; i++) v[i] = i;
    total(v, N, &sum);
    show(sum);
}
//// accumulator_inside_its_input
static void total(const long *v, int n, long *out) {
    for (int i = 0; i < n; i++) *out += v[i]; // expect: blocked in the profiled run
}
static long v[N];
int main(void) {
    for (int i = 0; i < N; i++) v[i] = i;
    total(v, N, &v[N / 2]);
    show(v[N / 2]);
}
//// complex_sum
#include <complex.h>
int main(void) {
    double complex z = 0;
    for (int i = 0; i < N; i++) z += i + 2.0 * I; // expect: proven reduction(sum_double_complex:z)
    show(creal(z)); show(cimag(z));
}
//// updates_that_never_meet
static double a[N];
static int where[N];
int main(void) {
    for (int i = 0; i < N; i++) where[i] = i * 7 % N;
    for (int i = 0; i < N; i++) a[where[i]] += i; // expect: observed
    show(a[21]);
}
//// histogram_through_pointers
static int bins[64];
static void count(const int *sample) { for (int i = 0; i < N; i++) bins[sample[i]]++; } // expect: observed reduction(+:bins)
int main(void) {
    int *view = bins;
    count(calloc(N, sizeof(int)));
    show(*view);
}
//// histogram_with_an_alias_in_the_same_iteration
static int bins[N / 4], where[N / 4];
static void count(int *view) { for (int i = 0; i < N / 4; i++) { bins[where[i]]++; view[i] *= 2; } } // expect: unknown they did overlap
int main(void) {
    for (int i = 0; i < N / 4; i++) where[i] = i;
    count(bins);
    show(bins[7]);
}
//// chosen_or_through_a_temporary
int main(void) {
    long even = 0, all = 0;
    for (int i = 0; i < N; i++) { // expect: proven reduction(+:even, all)
        even = i % 2 ? even : even + i;
        long next = all + i;
        all = next;
    }
    show(even); show(all);
}
//// temporary_that_is_kept
static long out[N];
int main(void) {
    long all = 0;
    for (int i = 0; i < N; i++) { long next = all + i; all = next; out[i] = next; } // expect: blocked `all`
    show(out[N - 1]);
}
//// sum_that_starts_again
int main(void) {
    long s = 0;
    for (int i = 0; i < N; i++) s = i % 999 ? s + i : 0; // expect: blocked `s`
    show(s);
}
//// alias_that_only_the_first_iteration_reads
static long bins[N], seen[N];
static void count(const long *view) { for (int i = 0; i < N; i++) { seen[i] = view[i]; bins[i / N] += 1; } } // expect: unknown they did overlap
int main(void) { count(bins); show(seen[0]); }
//// unusual_types
int main(void) {
    _Bool any = 0, all = 1;
    long double wide = 0;
    __int128 huge = 0;
    unsigned char low = 255, wraps = 0;
    for (int i = 0; i < N; i++) { // expect: proven reduction(|:any) reduction(&:all) reduction(sum_long_double:wide) reduction(sum_int128:huge) reduction(min:low) reduction(+:wraps)
        unsigned char v = i % 200 + 9;
        any |= i & 2;
        all &= i >= 0;
        wide += i;
        huge += i;
        wraps += v;
        if (v < low) low = v;
    }
    show(any); show(all); show(wide); show(huge); show(low); show(wraps);
}
