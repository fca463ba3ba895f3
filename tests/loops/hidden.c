//// errno_read_by_the_caller
#include <errno.h>
static double y[N];
static void roots(void) { for (int i = 0; i < N; i++) y[i] = sqrt(N - 2.0 - i); } // expect: unknown `sqrt` may set `errno`
int main(void) { errno = 0; roots(); show(y[3]); show(errno); }
//// errno_that_starting_threads_sets
#include <errno.h>
static int a[N];
int main(void) { errno = 0; for (int i = 0; i < N; i++) a[i] = i; show(a[3] + errno); } // expect: unknown starting threads may set `errno`
//// errno_of_a_call_that_failed
static double y[N];
static void die(const char *what) { perror(what); exit(1); }
int main(void) {
    for (int i = 0; i < N; i++) y[i] = sqrt(i); // expect: proven
    FILE *file = fopen("/dev/null", "w");
    if (!file) die("fopen");
    show(y[4]);
}
//// errno_after_a_call_that_succeeded
#include <errno.h>
static double y[N];
int main(void) { for (int i = 0; i < N; i++) y[i] = acos(i); if (printf("x") > 0) show(errno); } // expect: unknown `acos` may set `errno`
//// value_read_by_a_type_name
static int a[N];
int main(void) { int t = 1; for (int i = 0; i < N; i++) a[i] = t = i + 1; show(sizeof(int[t]) + a[1]); } // expect: proven lastprivate(t)
//// errno_that_is_set_again
#include <errno.h>
static double y[N];
int main(void) { for (int i = 0; i < N; i++) y[i] = log(i); errno = 0; show(strtol("7", 0, 10)); show(errno + y[1]); } // expect: proven
//// exception_flags
#include <fenv.h>
static double y[N];
int main(void) { for (int i = 0; i < N; i++) y[i] = 1.0 / (N - 1 - i); show(fetestexcept(FE_DIVBYZERO)); } // expect: unknown `fetestexcept`
//// rounding_mode
#include <fenv.h>
static double y[N];
static void thirds(void) { for (int i = 0; i < N; i++) y[i] = i / 3.0; } // expect: unknown `fesetround`
int main(void) { thirds(); fesetround(FE_UPWARD); thirds(); show(y[N - 2]); }
//// integers_beside_a_rounding_mode
#include <fenv.h>
static int a[N];
int main(void) { fesetround(FE_UPWARD); for (int i = 0; i < N; i++) a[i] = i / 3; show(a[77]); } // expect: proven
//// loop_after_a_fork
#include <sys/wait.h>
#include <unistd.h>
static int a[N];
static void fill(void) { for (int i = 0; i < N; i++) a[i] = i; } // expect: unknown `fork`
int main(void) { fill(); if (!fork()) { fill(); _exit(0); } wait(NULL); show(a[7]); }
//// loop_before_a_fork
#include <sys/wait.h>
#include <unistd.h>
static int a[N];
static void fill(void) { for (int i = 0; i < N; i++) a[i] = i; } // expect: proven
int main(void) { fill(); if (!fork()) _exit(0); wait(NULL); show(a[7]); }
//// alloca_that_outlives_the_iteration
#include <alloca.h>
int main(void) { int *row[64]; for (int i = 0; i < 64; i++) *(row[i] = alloca(4)) = i; show(*row[63]); } // expect: unknown `alloca`
//// large_array_of_a_callee
static int a[64];
static int work(int i) { char own[3 << 20]; own[i] = i; return own[i]; }
int main(void) { for (int i = 0; i < 64; i++) a[i] = work(i); show(a[7]); } // expect: unknown `own` (line 3, in `work`) may not fit
//// variable_length_array_that_fits
static int a[64];
static int work(int i, int n) { char own[n]; own[i] = i; return own[i]; }
void fill(int n) { for (int i = 0; i < 64; i++) a[i] = work(i, n); } // expect: observed
int main(void) { fill(N); show(a[7]); }
//// variable_length_array_that_does_not
static int a[64];
static int work(int i, int n) { char own[n]; own[i] = i; return own[i]; }
void fill(int n) { for (int i = 0; i < 64; i++) a[i] = work(i, n); } // expect: unknown `own` fits each thread's stack, and in the profiled run that did not hold
int main(void) { fill(N); fill(3 << 20); show(a[7]); }
//// address_of_a_reduced_variable
static struct item { long *total; } items[N];
int main(void) {
    long total = 0;
    for (int i = 0; i < N; i++) { total += i; items[i] = (struct item){&total}; } // expect: blocked `total`
    show(items[9].total == &total);
}
//// address_of_a_private_variable_compared
static int a[N];
int main(void) {
    int t, *home = &t;
    for (int i = 0; i < N; i++) { t = i; a[i] = t + (&t == home); } // expect: blocked `t`
    show(a[7]);
}
//// address_left_in_a_pointer
static int a[N];
int main(void) {
    int t, *last = 0;
    for (int i = 0; i < N; i++) { t = i; last = &t; a[i] = *last; } // expect: blocked `t`
    show(last == &t);
}
//// union_members_updated_as_two_types
static union { int whole; float fraction; } cells[8];
static void add(int n) { for (int i = 0; i < N; i++) { cells[i % n].whole += 200; cells[i % n].fraction += 1; } } // expect: blocked `cells`
int main(int argc, char **argv) { add(argc + 7); show(cells[1].whole); }
//// union_read_as_another_type
union cell { double value; long bits; };
static union cell cells[N];
static void fill(union cell *to, union cell *from) { for (int i = 0; i < N; i++) to[i].value = from->bits % 1000 + 1.1; } // expect: blocked in the profiled run
int main(void) { fill(cells, cells + 3); show(cells[N - 1].value); }
//// copy_without_its_flexible_array
static struct { int count; int items[]; } list = {4, {1, 2, 3, 4}};
static int a[N];
int main(void) { for (int i = 0; i < N; i++) { list.count = i; a[i] = list.count + list.items[3]; } show(a[7]); } // expect: blocked flexible array
//// last_member_used_past_its_length
struct rows { int count; int cells[2][4]; };
static void fill(struct rows *rows, int n) { for (int i = 0; i < 2; i++) rows->cells[i][0] = rows->cells[n][1] + i; } // expect: proven
int main(void) { struct rows *rows = calloc(1, 999); fill(rows, 5); show(rows->cells[1][0]); }
//// packed_struct_read_as_bytes
static struct __attribute__((packed)) { char tag; int value; } items[2 * N];
int main(void) { for (int i = 0; i < N; i++) items[i].value = ((char *)items)[8 * i] + 1; show(items[N - 1].value); } // expect: blocked in the profiled run
//// rows_that_overlap
static int all[N + 1];
static void add(int **rows) { for (int i = 0; i < N; i++) for (int j = 0; j < 2; j++) rows[j][i] = rows[j][i] * 3 % 7 + j; } // expect: blocked in the profiled run
int main(void) { add((int *[]){all, all + 1}); show(all[N - 1]); }
//// pointer_or_null
static int a[N] = {[3] = 1}, hit;
int main(void) { int last = -1; for (int i = 0; i < N; i++) { int *p = a[i] ? &hit : NULL; if (p) last = i; } show(last); } // expect: blocked `last`
//// one_of_two_reals
static int a[N] = {[3] = 1};
int main(void) { int last = -1; for (int i = 0; i < N; i++) { double w = a[i] ? 2.0 : 1.0; if (w > 1.5) last = i; } show(last); } // expect: blocked `last`
//// search_with_one_return
static int bucket(int x) { for (int j = 0;; j++) if (x < 1000 * j + 1000) return j; }
int main(void) { int seen[4] = {0}; for (int i = 0; i < N; i++) seen[bucket(i)] = 1; show(seen[0] + seen[3]); } // expect: blocked `seen`
//// read_that_a_short_circuit_guards
static const char *names[N] = {"a", "b", "end"};
int main(void) { int found = 0; for (int i = 0; i < N; i++) found = found || *names[i] == 'e'; show(found); } // expect: blocked would be evaluated where `found` skips it
//// guarded_read_that_is_in_bounds
static int a[N] = {[77] = 1};
int main(void) { int found = 0; for (int i = 0; i < N; i++) found = found || a[i]; show(found); } // expect: proven reduction(||:found)
//// true_value_that_an_empty_loop_keeps
static int any(int found, int n) { for (int i = 0; i < n; i++) found = found || i == 7; return found; } // expect: blocked `found`
int main(void) { show(any(5, 0)); show(any(0, N)); }
//// value_read_after_a_call_through_a_table
static int last, a[N];
static void scan(void) { for (int i = 0; i < N; i++) a[i] = last = 2 * i; } // expect: proven lastprivate(last)
static void (*operations[])(void) = {scan};
static void dispatch(int k) { operations[k](); }
int main(void) { last = -1; dispatch(0); show(last); }
//// terminator_that_is_overwritten
static int a[N];
int main(void) {
    char text[32] = "";
    for (int i = 0; i < N; i++) { sprintf(text, "%d", N - i); text[strlen(text)] = '+'; a[i] = strlen(text); } // expect: blocked `text`
    show(a[N - 1]);
}
//// call_with_an_effect_in_a_maximum
static unsigned a[N];
static int draw(unsigned *seed) { return (*seed = *seed * 69069 + 1) >> 20; }
int main(void) {
    int top = 0;
    for (int i = 0; i < N; i++) { unsigned seed = i; if (draw(&seed) > top) top = draw(&seed); a[i] = seed; } // expect: blocked `top`
    show(top); show(a[N - 1]);
}
//// format_that_counts
static int a[N];
int main(void) { short n; for (int i = 0; i < N; i++) { char text[9]; sprintf(text, "%d%hn", i, &n); a[i] = *text; } show(n); } // expect: unknown may store through
//// barrier_at_the_end_of_a_callee
static int a[N];
static void put(int i) {
    a[i] = i;
#pragma omp barrier
}
int main(void) { for (int i = 0; i < N; i++) put(i); show(a[7]); } // expect: unknown it runs OpenMP code already
//// exception_flags_across_a_loop_of_integers
#include <fenv.h>
static long cells[N];
int main(int count, char **words) {
    show(1.0 / (count - 1) > 0);
    for (int i = 0; i < N; i++) cells[i] = i * 3; // expect: unknown may clear the exception flags
    show(fetestexcept(FE_DIVBYZERO) + cells[9]);
}
