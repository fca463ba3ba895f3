//// flattened
static void fill(double *a, int n, int m) { for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * m + j] += i + j; } // expect: proven
int main(void) { double *a = calloc(N, sizeof *a); fill(a, 100, 40); show(a[777]); }
//// flattened_in_three_dimensions
static void fill(double *a, size_t l, size_t n, size_t m) {
    for (size_t i = 0; i < l; i++) // expect: proven
        for (size_t j = 0; j < n; j++) for (size_t k = 0; k < m; k++) a[(i * n + j) * m + k] = i + k;
}
int main(void) { double *a = calloc(N, sizeof *a); fill(a, 20, 10, 10); show(a[777]); }
//// flattened_with_another_stride
static void fill(double *a, int n, int m, int stride) { for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i * stride + j] = i; } // expect: observed
int main(void) { double *a = calloc(N, sizeof *a); fill(a, 100, 30, 40); show(a[777]); }
//// flattened_rows_that_overlap
static void fill(double *a, int n, int m) { for (int i = 0; i < n; i++) for (int j = 0; j <= m; j++) a[i * m + j] = i; } // expect: blocked write after write
int main(void) { double *a = calloc(N, sizeof *a); fill(a, 90, 40); show(a[800]); }
//// flattened_row_before
static void fill(double *a, int n, int m) { for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) a[i * m + j] = a[(i - 1) * m + j] + 1; } // expect: blocked distance 1
int main(void) { double *a = calloc(N, sizeof *a); fill(a, 100, 40); show(a[777]); }
//// rows_passed_to_a_callee
static double u[9][12][5];
static void mix(const double *from, double *to) { to[0] += from[4] + 1; to[4] = to[0]; }
int main(int argc, char **argv) {
    for (int j = 0; j < argc + 10; j++) for (int k = 1; k < 9; k++) mix(u[k - 1][j], u[k][j]); // expect: proven
    show(u[8][3][4]);
}
//// even_from_odd
static int a[N];
int main(void) { for (int i = 0; i < N / 2; i++) a[2 * i] = a[2 * i + 1] + i; show(a[78]); } // expect: proven
//// one_half_from_the_other
static int a[N];
int main(void) { for (int i = 0; i < N / 2; i++) { int t = a[i]; a[i] = a[N - 1 - i] + i; a[N - 1 - i] = t; } show(a[78]); } // expect: proven
//// far_distance
static int a[N];
int main(void) { for (int i = 300; i < N; i++) a[i] = a[i - 300] + 1; show(a[N - 1]); } // expect: blocked distance 300
//// read_of_the_last_element
static int a[N];
int main(void) { a[N - 1] = 1; for (int i = 0; i < N; i++) a[i] += a[N - 1]; show(a[N - 2]); } // expect: blocked write after read
//// read_of_the_last_element_through_a_pointer
static void add(int *a, const int *x) { for (int i = 0; i < N; i++) a[i] += *x; } // expect: blocked write after read
static int a[N];
int main(void) { a[N - 1] = 1; add(a, &a[N - 1]); show(a[N - 2]); }
//// transpose_in_place
static int m[80][80];
int main(void) {
    m[3][5] = 1;
    for (int i = 0; i < 80; i++) for (int j = 0; j < i; j++) { int t = m[i][j]; m[i][j] = m[j][i]; m[j][i] = t; } // expect: proven schedule(dynamic, 2)
    show(m[5][3]);
}
//// struct_fields
static struct { double x, v; } p[N];
int main(void) { p[5].v = 2; for (int i = 1; i < N; i++) p[i].x += p[i - 1].v; show(p[6].x); } // expect: proven
//// union_members
static union { int a, b; } p[N];
int main(void) { for (int i = 1; i < N; i++) p[i].a = p[i - 1].b + 1; show(p[N - 1].a); } // expect: blocked read after write
//// bit_fields_in_one_word
static struct { unsigned a : 4, b : 4; } p[N + 1];
int main(void) { for (int i = 0; i < N; i++) { p[i].a = 1; p[i + 1].b = 2; } show(p[9].b); } // expect: blocked `p`
//// bits_of_one_byte
static unsigned char bits[N];
int main(void) { for (int i = 0; i < N; i++) bits[i >> 3] = bits[i >> 3] << 1 | (i % 3 == 0); show(bits[9]); } // expect: blocked `bits`
//// bytes_through_pointers
static void shift(char *to, const char *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: observed
int main(void) { char *a = calloc(2, N); shift(a, a + N); show(a[7]); }
//// words_over_bytes
static char a[N + 8];
int main(void) { for (int i = 0; i < N; i++) memcpy(&a[i], &i, sizeof i); show(a[77]); } // expect: blocked write after write
//// index_that_wraps
static int a[256];
int main(void) { for (int i = 0; i < N; i++) a[(unsigned char)i] = i; show(a[77]); } // expect: blocked write after write
//// sparse_rows
static void multiply(int n, const int *row, const int *column, double *value, const double *x, double *y) {
    for (int i = 0; i < n; i++) { // expect: observed
        y[i] = 0;
        for (int k = row[i]; k < row[i + 1]; k++) { value[k] *= 2; y[i] += value[k] * x[column[k]]; }
    }
}
static int row[N + 1], column[3 * N];
static double value[3 * N], x[N], y[N];
int main(void) {
    for (int i = 0; i < N; i++) { row[i + 1] = 3 * i + 3; x[i] = i; column[3 * i] = i; value[3 * i] = 1; }
    multiply(N, row, column, value, x, y);
    show(y[77]);
}
//// rows_behind_pointers
int main(void) {
    double *m[100];
    for (int i = 0; i < 100; i++) m[i] = calloc(50, sizeof(double));
    for (int i = 0; i < 100; i++) for (int j = 1; j < 50; j++) m[i][j] = m[i][j - 1] + i; // expect: proven
    show(m[7][49]);
}
//// rows_that_are_one
int main(void) {
    double *m[100];
    for (int i = 0; i < 100; i++) m[i] = i == 70 ? m[3] : calloc(50, sizeof(double));
    for (int i = 0; i < 100; i++) for (int j = 0; j < 50; j++) m[i][j] = m[i][j] * 2 + i; // expect: blocked distance 67
    show(m[3][49]);
}
//// overlap_in_one_call_of_many
static void copy(double *to, const double *from) { for (int i = 0; i < 500; i++) to[i] = from[i] + 1; } // expect: blocked read after write
int main(void) {
    double *a = calloc(N, sizeof *a), *b = calloc(N, sizeof *b);
    for (int call = 0; call < 3000; call++) copy(call == 2500 ? b + 1 : a, b);
    show(b[400]);
}
//// same_array_twice
static void scale(double *to, const double *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: observed
int main(void) { double *a = calloc(N, sizeof *a); scale(a, a); show(a[400]); }
//// restricted
static void scale(double *restrict to, const double *restrict from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: proven
int main(void) { double *a = calloc(N, sizeof *a), *b = calloc(N, sizeof *b); scale(a, b); show(a[400]); }
//// pointer_into_a_global
static double g[N + 1];
static void copy(double *to) { for (int i = 0; i < N; i++) to[i] = g[i] + 1; } // expect: blocked read after write
int main(void) { copy(g + 1); show(g[N]); }
//// pointers_that_swap
int main(void) {
    double *old = calloc(N, sizeof *old), *new = calloc(N, sizeof *new);
    for (int step = 0; step < 4; step++) {
        for (int i = 1; i < N - 1; i++) new[i] = old[i - 1] + old[i + 1] + 1; // expect: observed if((unsigned long)new + sizeof *new * (long)(N - 1) <= (unsigned long)old || (unsigned long)old + sizeof *old * ((long)(N - 1) + 1) <= (unsigned long)new + sizeof *new)
        double *t = old; old = new; new = t;
    }
    show(old[77]);
}
//// open_branch_that_never_ran
static int where[N], a[N];
int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) { a[i] = i; if (argc > 1) a[where[i]] = 0; } // expect: unknown no profiled run reached `a[where[i]]`
    show(a[77]);
}
//// open_call_that_never_ran
static int where[N], a[N];
static void set(int at) { a[at] = at; }
int main(int argc, char **argv) {
    for (int i = 0; i < N; i++) { set(i); if (argc > 1) set(where[i]); } // expect: unknown no profiled run reached
    show(a[77]);
}
//// loop_that_never_ran
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i]; } // expect: unknown no profiled run reached it
static int a[N + 1];
int main(int argc, char **argv) { if (argc > 1) copy(a + 1, a); show(a[7]); }
//// allocation_in_each_iteration
static long out[N];
int main(void) {
    for (int i = 0; i < N; i++) { // expect: proven
        long *t = malloc(8 * sizeof *t);
        if (t == NULL) { perror("malloc"); exit(1); }
        for (int k = 0; k < 8; k++) t[k] = i + k;
        assert(t[0] == i);
        out[i] = t[7];
        free(t);
    }
    show(out[77]);
}
//// list_in_each_iteration
struct node { struct node *next; int v; };
static int out[N];
int main(void) {
    for (int i = 0; i < N; i++) { // expect: observed
        struct node *head = NULL;
        for (int k = 0; k < 3; k++) { struct node *n = malloc(sizeof *n); n->next = head; n->v = i; head = n; }
        while (head) { struct node *next = head->next; out[i] += head->v; free(head); head = next; }
    }
    show(out[77]);
}
//// recursive_callee
static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
static long out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = fib(i / 400); show(out[N - 1]); } // expect: proven schedule(dynamic, 8)
//// recursive_callee_with_a_counter
static long calls;
static long fib(int n) { if (n == 5) calls = calls * 3 % 101 + 1; return n < 2 ? n : fib(n - 1) + fib(n - 2); }
static long out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = fib(i % 9); show(calls); } // expect: blocked `calls`
//// sort_of_each_row
static int less(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int m[500][8];
int main(void) { m[7][0] = 3; for (int i = 0; i < 500; i++) qsort(m[i], 8, sizeof(int), less); show(m[7][7]); } // expect: proven
//// static_in_a_callee
static int next(void) { static int n; return n++; }
static int out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = next(); show(out[77]); } // expect: blocked `n`
//// table_filled_on_first_use
static int square(int v) { static int ready, table[9]; if (!ready) { for (int k = 0; k < 9; k++) table[k] = k * k; ready = 1; } return table[v]; }
static int out[N];
int main(void) { square(0); for (int i = 0; i < N; i++) out[i] = square(i % 9); show(out[77]); } // expect: blocked `ready`
//// function_pointer
static int one(int v) { return v; }
static int (*chosen)(int) = one;
static int out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = chosen(i); show(out[77]); } // expect: proven
//// tokenizer
static int out[N];
int main(void) { for (int i = 0; i < N; i++) { char text[] = "a b"; strtok(text, " "); out[i] = *strtok(NULL, " "); } show(out[77]); } // expect: blocked `strtok_r`
//// generator_of_its_own
static int out[N];
int main(void) { for (int i = 0; i < N; i++) { unsigned seed = i; out[i] = rand_r(&seed) % 100 + toupper(isalpha(i % 128)); } show(out[77]); } // expect: proven
//// generator_with_a_shared_seed
static int out[N];
int main(void) { unsigned seed = 1; for (int i = 0; i < N; i++) out[i] = rand_r(&seed); show(out[77]); } // expect: blocked `seed`
//// output_that_never_ran
static int out[N];
int main(int argc, char **argv) { for (int i = 0; i < N; i++) { out[i] = i; if (argc > 5) puts("x"); } show(out[77]); } // expect: blocked `puts`
//// exit_in_a_callee
static int checked(int v) { if (v < 0) exit(0); return v; }
static int out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = checked(i); show(out[77]); } // expect: blocked `exit`
//// return_behind_a_macro
#define CHECK(c) do { if (!(c)) return 1; } while (0)
static int out[N];
int main(void) { for (int i = 0; i < N; i++) { CHECK(i >= 0); out[i] = i; } show(out[77]); } // expect: blocked `return`
//// inner_break_and_goto
static int out[N];
int main(void) {
    for (int i = 2; i < N; i++) { // expect: proven schedule(dynamic, 16)
        for (int k = 2; k < i; k++) { if (k * k > i) break; if (i % k == 0) goto next; }
        out[i] = 1;
    next:;
    }
    show(out[77] + out[79]);
}
//// index_changed
static int out[N + 1];
int main(void) { for (int i = 0; i < N; i++) { out[i] = 1; if (i % 7 == 0) i++; } show(out[78]); } // expect: blocked its index `i` is changed
//// index_changed_by_a_callee
static void skip(int *i) { if (*i % 7 == 0) ++*i; }
static int out[N + 1];
int main(void) { for (int i = 0; i < N; i++) { out[i] = 1; skip(&i); } show(out[78]); } // expect: blocked its index `i` is changed
//// bound_changed
static int out[N];
int main(void) { int n = N; for (int i = 0; i < n; i++) { out[i] = 1; n--; } show(out[N - 5]); } // expect: blocked its bound `n`
//// bound_changed_through_a_pointer
static void clear(int *a, const int *n) { for (int i = 0; i < *n; i++) a[i] = 1; } // expect: blocked in the profiled run
static int a[N];
int main(void) { a[50] = N; clear(a, &a[50]); show(a[60]); }
//// bound_is_a_length_that_changes
int main(void) { char text[] = "abc def"; for (size_t i = 0; i < strlen(text); i++) if (text[i] == ' ') text[i] = 0; show(strlen(text)); } // expect: blocked its bound
//// bound_in_a_struct
struct vector { int n; double *data; };
static void fill(struct vector *v) { for (int i = v->n - 1; 0 <= i; i = i - 1) v->data[i] = i; } // expect: proven
int main(void) { struct vector v = {N, malloc(N * sizeof(double))}; fill(&v); show(v.data[77]); }
//// real_bound
static int out[N];
int main(void) { for (int i = 0; i < sqrt(N + 0.5); i++) out[i] = 1; show(out[63]); } // expect: blocked no OpenMP form
//// doubling_index
static int out[N];
int main(void) { for (int i = 1; i < N; i *= 2) out[i] = 1; show(out[64]); } // expect: blocked no OpenMP form
//// pointer_index
static int out[N];
int main(void) { for (int *p = out; p != out + N; p++) *p = p - out; show(out[64]); } // expect: proven
//// tiles
#define MIN(a, b) ((a) < (b) ? (a) : (b))
static int out[N];
int main(int argc, char **argv) {
    int n = N - argc, tile = 63 + argc;
    for (int start = 0; start < n; start += tile) for (int i = start; i < MIN(start + tile, n); i++) out[i] += i; // expect: proven
    show(out[64]);
}
//// few_outer_iterations
static double m[3][N];
int main(void) { int i, j; for (i = 0; i < 3; i++) { for (j = 0; j < N; j++) m[i][j] = i + j; } show(m[2][77]); } // expect: proven collapse(2) private(j)
//// few_outer_iterations_around_a_recurrence
static double m[3][N];
int main(void) { for (int i = 0; i < 3; i++) for (int j = 1; j < N; j++) m[i][j] = m[i][j - 1] + i; show(m[2][77]); } // expect: proven
//// volatile_sink
static volatile int sink;
int main(void) { for (int i = 0; i < N; i++) sink = i; show(sink); } // expect: blocked volatile
//// loop_written_by_a_macro
#define EACH(i, n) for (int i = 0; i < (n); i++)
static int out[N];
int main(int argc, char **argv) {
    if (argc > 0)
        EACH(i, N) out[i] = i; // expect: proven
    else
        out[0] = 1;
    show(out[77]);
}
//// old_style_definition
typedef double real;
static real out[N];
static fill(n, real_out, scale) int n; real *real_out, scale; { register int i; for (i = 0; i < n; ++i) i[real_out] = (real)-i * scale; } // expect: proven
int main() { fill(N, out, 2.0); show(out[77]); }
//// gnu_extensions
#include <stdarg.h>
static int pick(int n, ...) { va_list list; va_start(list, n); int v = va_arg(list, int); va_end(list); return v; }
static int out[N] __attribute__((aligned(64)));
int main(void) {
    for (int i = 0; i < N; i++) { // expect: proven
        typeof(i) v = pick(1, i) ?: 3;
        switch (v) { case 1 ... 9: v++; __attribute__((fallthrough)); default: v += _Generic(v, int: (int[]){1, 2}[i & 1], default: 0); }
        out[i] = v;
    }
    show(out[7]);
}
//// conflict_in_a_child_process
#include <sys/wait.h>
#include <unistd.h>
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: blocked read after write
static int a[N + 1], b[N];
int main(void) { copy(b, a); if (fork() == 0) { copy(a + 1, a); _exit(0); } wait(NULL); show(b[7]); }
//// conflict_on_another_thread
#include <pthread.h>
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: unknown a thread other than
static int a[N + 1], b[N];
static void *work(void *unused) { copy(a + 1, a); return unused; }
int main(void) { pthread_t t; copy(b, a); pthread_create(&t, NULL, work, NULL); pthread_join(t, NULL); show(a[7]); }
//// after_a_longjmp
#include <setjmp.h>
static jmp_buf back;
static int where[N], a[N];
int main(void) {
    if (!setjmp(back)) for (int i = 0; i < N; i++) for (int k = 0; k < 2; k++) if (i == 9) longjmp(back, 1);
    for (int i = 0; i < N; i++) where[i] = N - 1 - i;
    for (int i = 0; i < N; i++) a[where[i]] = i; // expect: observed
    for (int i = 0; i < N; i++) if (i == 5) { show(a[7]); exit(0); }
}
//// stride_computed_just_before
static double a[1024];
int main(void) {
    int half = 1, whole;
    for (int stage = 0; stage < 5; stage++, half = whole) {
        whole = 2 * half;
        for (int i = 0; i < 1024 / whole; i++) // expect: proven
            for (int k = 0; k < half; k++) a[i * whole + half + k] = a[i * whole + k] + stage;
    }
    show(a[31]);
}
//// stride_from_a_value_that_has_changed
static double a[N];
int main(int argc, char **argv) {
    int half = argc + 3, whole = 2 * half;
    half *= 2;
    for (int i = 0; i < 64; i++) // expect: blocked read after write
        for (int k = 0; k < half; k++) a[i * whole + half + k] = a[i * whole + k] + 1;
    show(a[31]);
}
//// unusual_headers
static int out[N];
int main(void) { for (short i = 3000; (i) >= (1 ? 2 : 3); i = (i - 2)) out[i] = i; show(out[64]); } // expect: proven
//// enumeration_as_index
enum place { FIRST, LAST = 3000 };
static int out[N];
int main(void) { for (register enum place i = FIRST; i <= LAST; i -= -2) out[i] = i; show(out[64]); } // expect: unknown is an enumeration
//// optional_result_that_is_null
static int out[N];
static int half(int n, int *rest) { if (rest) *rest = n % 2; return n / 2; }
int main(void) { for (int i = 0; i < N; i++) out[i] = half(i, 0); show(out[N - 1]); } // expect: proven
//// optional_result_that_is_sometimes_null
static int out[N], last;
static int half(int n, int *rest) { if (rest) *rest += n + *rest % 2; return n / 2; }
int main(void) { for (int i = 0; i < N; i++) out[i] = half(i, i % 3 ? 0 : &last); show(out[N - 1] + last); } // expect: blocked rest
//// planes_of_a_size_that_the_source_does_not_show
static void step(int n, double v[][n][n], int k) {
    double (*own)[n] = v[k], (*below)[n] = v[k - 1];
    for (int j = 0; j < 20; j++) // expect: observed
        for (int i = 0; i < 20; i++) own[j][i] += below[j][i] + 1;
}
static double v[3][20][20];
int main(int argc, char **argv) {
    step(19 + argc, v, 1); step(19 + argc, v, 2);
    show(v[2][3][4]);
}
//// the_mirrored_halves_of_a_matrix
static double c[80][80];
static void mirror(int m) {
    for (int i = 0; i < m; i++) // expect: proven schedule(dynamic, 2)
        for (int j = i; j < m; j++) { c[i][j] = sin(i) + j; c[j][i] = c[i][j]; }
}
int main(void) { mirror(80); mirror(70); show(c[70][3]); }
//// mirrored_halves_that_share_a_diagonal
static double c[80][80];
static void mirror(int m) {
    for (int i = 1; i < m; i++) // expect: blocked `c
        for (int j = i - 1; j < m; j++) { c[i][j] = sin(i) + j; c[j][i] = c[i][j]; }
}
int main(void) { mirror(80); mirror(70); show(c[70][3]); }
