//// minimum_from_infinity
static double d[N];
int main(void) { double best = INFINITY; for (int i = 0; i < N; i++) if (d[i] > 0 && d[i] < best) best = d[i]; show(best); } // expect: proven reduction(min_double:best)
//// maximum_from_a_nan_that_stays
static double d[N] = {NAN, 3};
int main(void) { double top = d[0]; for (int i = 1; i < N; i++) if (d[i] > top) top = d[i]; show(top); } // expect: proven reduction(max_double:top)
//// maximum_from_a_nan_that_goes
static float d[N] = {NAN, 3};
int main(void) { float top = d[0]; for (int i = 1; i < N; i++) top = fmaxf(top, d[i]); show(top); } // expect: proven reduction(fmax_float:top)
//// macro_that_takes_a_nan
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static double d[N] = {9, NAN, 3};
int main(void) { double top = 0; for (int i = 0; i < N; i++) top = MAX(top, d[i]); show(top); } // expect: unknown is a NaN, and in the profiled run that did not hold
//// macro_that_meets_no_nan
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static double d[N] = {9, 1, 3};
int main(void) { double top = 0; for (int i = 0; i < N; i++) top = MAX(top, d[i]); show(top); } // expect: observed reduction(max:top)
//// function_that_takes_a_nan
static double larger(double a, double b) { if (a > b) return a; return b; }
static double d[N];
int main(void) { double top = 0; for (int i = 0; i < N; i++) top = larger(top, d[i]); show(top); } // expect: unknown a NaN would replace `top`
//// long_double_product
int main(void) { long double p = 3; for (int i = 0; i < N; i++) p *= i % 999 ? 1 : 2; show(p); } // expect: proven reduction(product_long_double:p)
//// quadruple_sum
int main(void) { __float128 s = 0; for (int i = 0; i < N; i++) s += i; show(s); } // expect: unknown do not both have an exact `+` reduction
//// array_of_flags
static _Bool seen[3];
int main(void) { for (int i = 0; i < N; i++) seen[i % 3] |= i == 4; show(seen[1]); } // expect: blocked `seen`
//// const_member_read_afterwards
static int a[N];
int main(void) {
    struct { const int id; int v; } t = {3, 0};
    for (int i = 0; i < N; i++) { t.v = i; a[i] = t.v * t.id; } // expect: blocked `const` member
    show(t.v);
}
//// atomic_whose_sides_are_spelled_differently
static void count(int *bins, int n) { for (int i = 0; i < N; i++) bins[i % n + (2 - 1)] = bins[i % n + 1] + 1; } // expect: blocked `bins`
int main(int argc, char **argv) { int bins[9] = {0}; count(bins, argc + 3); show(bins[1]); }
//// accumulator_that_is_null_when_unwanted
static void add(long *sum, int wanted) { for (int i = 0; i < N; i++) if (wanted) *sum += i; } // expect: rewrite through a local
int main(int argc, char **argv) { long s = 5; add(&s, 1); add(NULL, argc > 5); show(s); }
//// accumulator_that_is_null_for_an_empty_loop
void raise_to(int *top, int n) { for (int i = 0; i < n; i++) if (i % 77 > *top) *top = i % 77; } // expect: rewrite through a local
int main(void) { int top = 5; raise_to(&top, N); raise_to(NULL, 0); show(top); }
//// accumulator_after_else
static void add(long *sum) { for (int i = 0; i < N; i++) if (i % 3) {} else*sum += i; } // expect: rewrite through a local
int main(void) { long s = 5; add(&s); show(s); }
//// walker_after_else
static int a[N];
int main(void) { int *p = a, i; for (i = 0; i < N; i++, p++) if (i % 3) *p = 1; else*p = i; show(a[9]); } // expect: rewrite walking pointer
//// macro_named_like_a_clause
#define private static
private int a[N];
int main(void) { int t; for (int i = 0; i < N; i++) { t = i; a[i] = t; } show(a[7]); } // expect: unknown the macro `private`
//// function_like_macro_named_like_an_operator
#define max(a, b) ((a) > (b) ? (a) : (b))
int main(void) { int top = 0; for (int i = 0; i < N; i++) top = max(top, i % 77); show(top); } // expect: proven reduction(max:top)
//// macro_that_openmp_changes
#ifdef _OPENMP
#define LAG 1
#endif
#ifndef LAG
#define LAG 0
#endif
static int a[N + 1];
int main(void) { for (int i = 0; i < N; i++) a[i + LAG] = a[i] + 1; show(a[N - 1]); } // expect: unknown differs in a build with OpenMP
//// enumerator_that_openmp_changes
#ifdef _OPENMP
enum { LAG = 1 };
#else
enum { LAG = 0 };
#endif
static int a[N + 1];
int main(void) { for (int i = 0; i < N; i++) a[i + LAG] = a[i] + 1; show(a[N - 1]); } // expect: unknown `LAG` has another value
//// length_whose_macro_has_changed
#define BINS 4
int main(void) {
    int bins[BINS] = {0};
#pragma push_macro("BINS")
#define BINS 2
    for (int i = 0; i < N; i++) bins[i % 4]++; // expect: proven reduction(+:bins)
    show(bins[3]);
}
//// code_that_only_one_compiler_has
static int a[N], calls;
int main(void) {
    for (int i = 0; i < N; i++) { // expect: unknown differs between gcc and clang
        a[i] = i;
#ifdef __clang__
        calls++;
#endif
    }
    show(a[7]);
}
//// condition_on_which_the_compilers_agree
#if defined(__clang__) || __GNUC__ >= 3
#define likely(x) __builtin_expect(!!(x), 1)
#endif
static int a[N];
int main(void) {
#ifdef _OPENMP
    a[0] = 0;
#endif
    for (int i = 0; i < N; i++) if (likely(i)) a[i] = i; // expect: proven
    show(a[7]);
}
//// value_that_only_a_build_with_openmp_reads
static int a[N];
int main(void) {
    int t = 0;
    for (int i = 0; i < N; i++) a[i] = t = i; // expect: proven lastprivate(t)
#ifdef _OPENMP
    a[7] += t - (N - 1);
#endif
    show(a[7]);
}
//// pragma_that_other_flags_compile
static int a[N];
int main(void) {
#ifdef THREADS
#pragma omp parallel for
#endif
    for (int i = 0; i < N; i++) a[i] = i; // expect: unknown may be a pragma of its own
    show(a[7]);
}
