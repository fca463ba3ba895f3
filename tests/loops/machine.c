//// index_that_wraps_to_its_end
static int a[N];
static void fill(size_t n) { for (size_t i = n - 1; i != (size_t)-1; i--) a[i] = i; } // expect: unknown may wrap around before it meets
int main(void) { fill(N); show(a[10]); }
//// unsigned_index_down_to_zero
static int a[N + 1];
void fill(size_t n) { for (size_t i = n; i != 0; i--) a[i] = i; } // expect: proven
int main(void) { fill(N); fill(0); show(a[10]); }
//// bound_wider_than_the_index
static int a[N];
void fill(long n) { for (unsigned i = 0; i < n - 1; i++) a[i] = i; } // expect: unknown compares its bound in the type of its index
int main(void) { fill(N); fill(0); show(a[10]); }
//// wider_bound_that_is_never_negative
static int a[N];
void fill(size_t n) { for (int i = 0; i < n; i++) a[i] = i; } // expect: proven
int main(void) { fill(N); fill(0); show(a[10]); }
//// negative_start_against_an_unsigned_bound
static int a[N];
void fill(int from, unsigned n) { for (int i = from; i < n; i++) a[i + 5] = 1; } // expect: unknown in the profiled run it did not
int main(void) { fill(-5, 50); fill(9, 50); show(a[1]); }
//// count_that_overflows_a_short
int main(void) { int n = 0; for (short s = -20000; s < 20000; s++) n++; show(n); } // expect: unknown more than its type can count
//// count_that_overflows_through_arguments
long count(int from, int to) { long n = 0; for (int i = from; i < to; i += 1000000) n++; return n; } // expect: unknown more than its type can count
int main(void) { show(count(-2000000000, 2000000000)); }
//// count_that_overflows_for_this_input
int main(void) {
    int from = atoi("-2000000000"), to = atoi("2000000000"), n = 0;
    for (int i = from; i < to; i += 1000000) n++; // expect: unknown fits the type of `i`, and in the profiled run it did not
    show(n);
}
//// wide_bound_scaled_from_input
int count(long to) { int n = 0; for (int i = 0; i < to; i++) n++; return n; } // expect: unknown compares its bound
int main(int argc, char **argv) { show(count(-4294967200L * argc)); show(count(9)); }
//// bounds_that_are_still_sentinels
#include <limits.h>
static int a[N];
int main(int argc, char **argv) {
    struct { int low, high; } box = {INT_MAX, INT_MIN};
    if (argc > 5) box.low = 1, box.high = 9;
    for (int x = box.low; x <= box.high; x++) a[x] = 1; // expect: unknown its index `x`
    show(a[1]);
}
//// step_that_passes_the_end_of_its_type
int main(void) { int n = 0; for (unsigned char i = 0; i < 250; i += 100) n++; show(n); } // expect: unknown may step past the end
//// step_of_zero_in_an_empty_loop
static int a[N];
void fill(int n) { int step = n / 4; for (int i = 0; i < n; i += step) a[i] = 1; } // expect: unknown divides by its step
int main(void) { fill(N); fill(0); show(a[0]); }
//// step_from_input_in_a_loop_that_runs
static int a[N];
void fill(int n, int step) { for (int i = 0; i < n; i += step) a[i] = 1; } // expect: observed
int main(void) { fill(N, 3); show(a[3]); }
//// falling_unsigned_index_keeps_the_default_schedule
static int a[200][200];
int main(void) {
    for (unsigned i = 199; i > 0; i--) for (unsigned j = 0; j < i; j++) a[i][j] = i + j; // expect: proven
    show(a[90][9]);
}
//// empty_loop_from_a_huge_start_keeps_the_default_schedule
static int a[200][200];
void fill(unsigned long from) {
    for (unsigned long i = from; i < 200; i++) for (unsigned long j = 0; j < i; j++) a[i][j] += i + j; // expect: proven
}
int main(void) { volatile unsigned long none = 0; fill(none); fill(none - 1); show(a[90][9]); }
//// unsigned_index_with_a_wider_bound_and_a_step
static int a[N];
static void fill(size_t n) { for (unsigned i = 0; i < n; i += 2) a[i] = i; } // expect: unknown clang 19 miscounts
int main(void) { fill(N); show(a[90]); }
//// unsigned_step_with_a_wider_bound
static int a[N];
static void fill(long n) { for (int i = 2; i < n; i += 5u) a[i] = i; } // expect: unknown clang 19 miscounts
int main(void) { fill(N); show(a[92]); }
//// short_index_that_wraps_past_an_unsigned_bound
int count(size_t to) { int n = 0; for (short i = 32765; i < to; i++) n++; return n; } // expect: unknown may wrap around
int main(int argc, char **argv) { show(count(40000 * argc)); }
//// negative_step_that_an_unsigned_bound_ends
static int a[N];
void fill(int from, size_t n, int step) { for (int i = from; i < n; i += step) a[i] = 1; } // expect: unknown may wrap around
int main(void) { fill(9, N, -1); show(a[3]); }
//// bound_that_nothing_is_below
static int a[N];
int main(int argc, char **argv) { for (int i = argc; i < 0u; i++) a[i] = 1; show(a[3]); } // expect: unknown gcc refuses
//// unsigned_index_in_its_upper_half
static int a[N];
static void fill(unsigned to) { int t = 0; for (unsigned i = 0x80000001; i > to; i--) { if (i % 7 == 3) t = i; a[i - to] = t; } } // expect: blocked `t`
int main(int argc, char **argv) { fill(0x7FFFFF00 + argc); show(a[9]); }
//// start_that_the_loop_overwrites
static int a[N];
static void fill(int *to, const int *first) { for (int i = *first; i < N; i++) to[i] = 77; } // expect: unknown `to` does not overlap `first`
int main(void) { fill(a, a); show(a[7]); }
//// phase_that_wraps_before_a_shift
static int bins[4096];
int main(void) {
    unsigned phase = 0;
    for (int i = 0; i < 10000; i++) { bins[phase >> 20] = i; phase += 1u << 20; } // expect: blocked write after write
    show(bins[0]);
}
//// offset_that_is_a_negative_unsigned
static int a[2 * N];
void shift(unsigned back) { for (unsigned i = 1; i < N; i++) a[i] = a[i + N + back] + 1; } // expect: blocked read after write
int main(void) { shift(-N - 1); show(a[N - 1]); }
//// subscript_cut_to_an_int
static int a[N];
int main(void) { for (long i = 0; i < N; i++) a[(int)(i << 32)] = a[0] / 2 + i; show(a[0]); } // expect: blocked on `a`, distance 1
//// signed_value_shifted_past_its_sign
static int a[32];
int main(void) { for (int i = 0; i < N; i++) a[(i << 27 >> 27) + 16] = i; show(a[0]); } // expect: blocked write after write
//// subscript_doubled_by_a_shift
void fill(int *a, int n) { for (int i = 0; i < n; i++) a[i << 1] = a[(i << 1) + 1] + i; } // expect: proven
int main(void) { int *a = calloc(N, sizeof *a); fill(a, N / 2); show(a[778]); }
//// remainder_of_a_value_that_wraps
static int a[255];
int main(void) { for (size_t i = 0; i < 17; i++) a[(i - 8) % 255] = a[(i - 8) % 255] * 2 + 1; show(a[0]); } // expect: blocked read after write
//// unsigned_rows
void fill(int *a, unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++) for (unsigned j = 0; j < m; j++) a[i * m + j] += j; } // expect: proven
int main(void) { int *a = calloc(N, sizeof *a); fill(a, 100, 40); show(a[777]); }
//// unsigned_stencil
void smooth(int *restrict to, const int *restrict from, size_t n) {
    for (size_t i = 1; i < n - 1; i++) // expect: proven
        for (size_t j = 1; j < n - 1; j++) to[i * n + j] = from[(i - 1) * n + j] + from[i * n + j + 1] + 1;
}
int main(void) { int *a = calloc(N, sizeof *a); smooth(a, calloc(N, sizeof *a), 60); show(a[777]); }
//// unsigned_halves
void swap(int *a, size_t n) { for (size_t i = 0; i < n; i++) { int t = a[i]; a[i] = a[i + n] + 1; a[i + n] = t; } } // expect: proven
int main(void) { int *a = calloc(N, sizeof *a); swap(a, N / 2); show(a[777]); }
//// bit_field_that_is_promoted_to_int
static struct { unsigned low : 3; } flags;
static int a[N + 1];
int main(void) {
    for (int i = 0; i < N; i++) if (flags.low - 4 < 0) a[i + 1] = a[i] + 1; // expect: blocked read after write
    show(a[N]);
}
//// long_counter_that_falls_beside_an_unsigned_index
static int a[N];
int main(void) { long k = N - 1; for (unsigned i = 0; i < N; i++) a[k--] = i; show(a[1]); } // expect: proven linear(k:-1L)
//// long_counter_with_a_large_step
static long a[N];
int main(void) { long k = 0; for (int i = 0; i < N; i++) { a[i] = k; k += 1000000000; } show(a[N - 1]); } // expect: proven linear(k:1000000000L)
