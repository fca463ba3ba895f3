//// missing_reduction
int main(void) {
    long sum = 0;
    #pragma omp parallel for default(none) \
        shared(sum)
    for (int i = 0; i < N; i++) sum += i; // expect: race add `reduction(+:sum)`
    show(sum);
}
//// missing_lastprivate
int main(void) {
    int i, x = 0;
    _Pragma("omp parallel for")
    for (i = 0; i < N; i++) x = i; // expect: race add `lastprivate(x)`
    show(x);
}
//// private_that_is_read_afterwards
static int a[N];
int main(void) {
    int x = 0, y;
    #pragma omp parallel for private(x, y)
    for (int i = 0; i < N; i++) { x = y = i; a[i] = y; } // expect: race use `lastprivate(x)`
    show(x);
}
//// missing_private_in_a_region
static int a[N];
int main(void) {
    int t, u;
    #pragma omp parallel private(u)
    {
        int v;
        #pragma omp for
        for (int i = 0; i < N; i++) { t = u = v = i; a[i] = t + u + v; } // expect: race add `private(t)`
    }
    show(a[7]);
}
//// missing_private_array
static int a[N];
int main(void) {
    int t[2];
    #ifdef _OPENMP
    #pragma omp parallel for
    #endif
    for (int i = 0; i < N; i++) { t[0] = i; a[i] = t[0]; } // expect: race add `private(t)`
    show(a[7]);
}
//// carried_dependence
static int a[N];
int main(void) {
    #pragma omp parallel for
    for (int i = 1; i < N; i++) a[i] = a[i - 1] + 1; // expect: race distance 1
    show(a[7]);
}
//// collapsed_dependence
static int a[9][99];
int main(void) {
    #pragma omp parallel for collapse(2)
    for (int i = 0; i < 9; i++) for (int j = 1; j < 99; j++) a[i][j] = a[i][j - 1] + 1; // expect: race distance 1
    show(a[7][7]);
}
//// unprotected_histogram
static int bins[16], sample[N];
int main(void) {
    #pragma omp parallel for
    for (int i = 0; i < N; i++) bins[sample[i]]++; // expect: race in the profiled run
    show(bins[0]);
}
//// read_outside_the_critical_section
int main(void) {
    long sum = 0;
    static long seen[N];
    #pragma omp parallel for
    for (int i = 0; i < N; i++) { // expect: race `sum`
        #pragma omp critical
        sum += i;
        seen[i] = sum;
    }
    show(sum);
}
//// sections_with_different_names
int main(void) {
    long sum = 0;
    #pragma omp parallel for
    for (int i = 0; i < N; i++) { // expect: race `sum`
        #pragma omp critical(first)
        sum += i;
        #pragma omp critical(second)
        sum += 1;
    }
    show(sum);
}
//// private_that_a_callee_misses
static int t, a[N];
static void set(int i) { t = i; }
int main(void) {
    #pragma omp parallel for private(t)
    for (int i = 0; i < N; i++) { set(i); a[i] = i; } // expect: race `t`
    show(a[7]);
}
//// every_kind_of_protection
#include <omp.h>
static long a, b[4], c, d;
static void add(int i) {
    #pragma omp critical
    { a += i; }
}
int main(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    #pragma omp parallel for ordered
    for (int i = 0; i < N; i++) { // expect: no-race
        add(i);
        #pragma omp atomic
        b[i % 4] += i;
        omp_set_lock(&lock);
        c++;
        omp_unset_lock(&lock);
        #pragma omp ordered
        d = d * 3 % 101 + i;
    }
    show(a + b[1] + c + d);
}
//// per_thread_data
#include <omp.h>
static long mine, slots[256], first;
#pragma omp threadprivate(mine)
int main(void) {
    #pragma omp parallel
    {
        int id = omp_get_thread_num();
        long *buffer = calloc(4, sizeof *buffer);
        #pragma omp for
        for (int i = 0; i < N; i++) { // expect: no-race
            mine += i;
            slots[id] += i;
            slots[omp_get_thread_num() + 128]++;
            buffer[0] += i;
            if (id == 0) first++;
        }
    }
    show(0);
}
//// orphaned_loop
static int a[N];
static void fill(long *partial) {
    int t;
    #pragma omp for
    for (int i = 0; i < N; i++) { t = i; a[i] = t; *partial += t; } // expect: no-race
}
int main(void) {
    #pragma omp parallel
    { long partial = 0; fill(&partial); }
    show(a[7]);
}
//// every_clause
static int a[2 * N];
int main(void) {
    int i, j, k = 0, x = 3, last, bins[4] = {0};
    #pragma omp parallel for private(j) firstprivate(x) lastprivate(last) linear(k : 2) reduction(+ : bins[0:4])
    for (i = 0; i < N; i++) { // expect: no-race
        for (j = 0; j < 2; j++) a[k++] = x;
        last = i;
        bins[i % 4]++;
    }
    show(last + bins[1]);
}
//// callee_of_a_parallel_loop
static int m[64][N];
static void fill(int *row) { for (int j = 0; j < N; j++) row[j] = j; } // expect: no-race
int main(void) {
    #pragma omp parallel for
    for (int i = 0; i < 64; i++) fill(m[i]);
    show(m[7][7]);
}
//// sum_that_clang_cannot_reduce
int main(void) {
    __float128 sum = 0;
#pragma omp parallel for
    for (int i = 0; i < N; i++) sum += i; // expect: race threads race on `sum`
    show((double)sum);
}
//// collapse_by_a_sum
static int a[99][99];
int main(void) {
    int i, j;
#pragma omp parallel for collapse((1 + 1))
    for (i = 0; i < 99; i++) for (j = 0; j < 99; j++) a[i][j] = i + j; // expect: no-race
    show(a[7][7]);
}
//// switched_off_by_a_named_if
static int a[N];
int main(void) {
#pragma omp parallel for if(parallel: 0)
    for (int i = 1; i < N; i++) a[i] = a[i - 1] + 1; // expect: no-race
    show(a[7]);
}
//// pragma_of_code_that_is_not_compiled
static int a[N];
int main(void) {
    int i;
#ifdef _OPENMP
#pragma omp parallel for
    for (i = 0; i < N; i++) a[i] = 0;
#endif
    for (i = 1; i < N; i++) a[i] = a[i - 1] + 1; // expect: no-race
    show(a[7]);
}
//// atomic_beside_critical
static long a[2];
int main(void) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) { // expect: race `a`
#pragma omp atomic
        a[0] += i;
#pragma omp critical
        a[0] = a[0] / 2;
    }
    show(a[1]);
}
//// a_callee_that_an_earlier_call_has_set_up
static double out[N];
static double scaled(int i) {
    static int ready;
    static double scale;
    if (!ready) { scale = sqrt(2); ready = 1; }
    return scale * i;
}
int main(void) {
    scaled(0);
    #pragma omp parallel for
    for (int i = 0; i < N; i++) out[i] = scaled(i); // expect: no-race
    show(out[9]);
}
//// a_flag_that_an_earlier_call_has_cleared
static double out[N];
static double scaled(int i) {
    static int first = 1;
    static double scale;
    if (first) { first = 0; scale = sqrt(2); }
    return scale * i;
}
int main(void) {
    scaled(0);
    #pragma omp parallel for
    for (int i = 0; i < N; i++) out[i] = scaled(i); // expect: no-race
    show(out[9]);
}
