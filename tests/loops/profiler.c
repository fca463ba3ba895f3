//// overlap_that_no_one_batch_holds
static int a[9000];
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: blocked read after write
int main(void) { copy(a + 3500, a); show(a[7400]); }
//// halves_that_do_not_overlap
static int a[2 * N];
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: observed
int main(void) { copy(a + N, a); show(a[N + 9]); }
//// fields_that_interleave
static double a[2 * N];
static void copy(double *to, const double *from) { for (int i = 0; i < N; i++) to[2 * i] = from[2 * i] + 1; } // expect: observed
int main(void) { copy(a + 1, a); copy(a, a); show(a[9]); }
//// one_late_repeat_in_an_even_walk
static int where[N], a[N];
int main(void) {
    for (int i = 0; i < N; i++) where[i] = i;
    where[N - 2] = 3;
    for (int i = 0; i < N; i++) a[where[i]] = i; // expect: blocked write after write
    show(a[3]);
}
//// scalar_that_one_iteration_overwrites
static double a[N];
static void scale(double *to, const double *by) { for (int i = 0; i < N; i++) to[i] = *by + i; } // expect: blocked read after write
int main(void) { scale(a, a + 2000); show(a[N - 1]); }
//// bound_read_only_by_a_test_that_fails
static int ends[N + 1], out[N][4];
static void fill(int *next, const int *end) {
    for (int i = 0; i < N; i++) { // expect: blocked read after write
        for (int k = 0; k < end[i]; k++) out[i][k] = k;
        next[i] = 0;
    }
}
int main(void) { fill(ends + 1, ends); show(out[9][0]); }
//// same_text_after_its_index_has_changed
static int a[2 * N + 2], out[N];
static void step(int *to, const int *from) {
    for (int i = 0; i < N; i++) { // expect: blocked read after write
        int k = i + N + 1, first = from[k];
        k = i;
        to[i] = first + from[k];
    }
}
int main(void) { step(a + 1, a); show(a[9]); }
//// same_text_after_a_store_has_changed_its_index
static int a[2 * N + 2], at[N];
static void step(int *to, const int *from, int *alias) {
    for (int i = 0; i < N; i++) { // expect: blocked read after write
        int first = from[at[i]];
        alias[i] = i;
        to[i] = first + from[at[i]];
    }
}
int main(void) { for (int i = 0; i < N; i++) at[i] = i + N + 1; step(a + 1, a, at); show(a[9]); }
//// same_text_after_a_branch_that_is_never_taken
static int a[N + 1];
static void step(int *to, const int *from, int rare) {
    for (int i = 0; i < N; i++) { // expect: blocked read after write
        int sum = 0;
        if (rare) sum = from[i];
        sum += rare ? from[i] : 1;
        to[i] = sum + from[i];
    }
}
int main(int argc, char **argv) { step(a + 1, a, argc > 5); show(a[9]); }
//// repeated_reads_count_as_reached
static int where[N], a[N], b[N];
static void mix(int *to, const int *from) { for (int i = 0; i < N; i++) to[where[i]] = from[i] * from[i] + from[i]; } // expect: observed
int main(void) { for (int i = 0; i < N; i++) where[i] = N - 1 - i, b[i] = i % 9; mix(a, b); show(a[9]); }
//// structs_passed_by_value
struct pair { double x, y; };
static struct pair a[N];
static struct pair add(struct pair p, struct pair q) { struct pair sum = p; sum.x += q.x; sum.y += q.y + 1; return sum; }
static void step(struct pair *to, const struct pair *from) { for (int i = 0; i < N - 1; i++) { struct pair p = from[i]; to[i] = add(p, p); } } // expect: blocked read after write
int main(void) { step(a + 1, a); show(a[9].y); }
//// local_struct_whose_array_escapes
struct box { int items[N + 1]; };
static void copy(int *to, const int *from) { for (int i = 0; i < N; i++) to[i] = from[i] + 1; } // expect: blocked read after write
int main(void) { struct box box = {{ 0 }}; copy(box.items + 1, box.items); show(box.items[9]); }
//// elements_that_the_compiler_packs
#pragma pack(1)
struct item { char tag; int value; };
static struct item a[2 * N];
static void copy(struct item *to, const struct item *from) { for (int i = 0; i < N; i++) to[i] = from[i]; } // expect: observed
int main(void) { a[N + 9].value = 4; copy(a, a + N); show(a[9].value); }
//// left_by_a_signal_handler
#include <setjmp.h>
#include <signal.h>
static sigjmp_buf back;
static int a[N], *rows[N];
static void leave(int signal) { siglongjmp(back, 1); }
static void fill(void) { for (int i = 0; i < N; i++) *rows[i] = i; } // expect: unknown a signal handler
int main(void) {
    for (int i = 0; i < N; i++) rows[i] = a + i;
    fill();
    rows[8] = a, rows[9] = NULL;
    signal(SIGSEGV, leave);
    if (!sigsetjmp(back, 1)) fill();
    show(a[7]);
}
//// halves_of_one_allocation_that_stay_apart
struct net { double *in, *out; };
static void pass(struct net *net, int n) {
    for (int i = 0; i < n; i++) { // expect: observed
        if (i % 2) continue;
        net->out[i] = net->in[n - 1 - i] * 2 + 1;
    }
}
int main(void) {
    double *all = calloc(2 * N, sizeof *all);
    struct net net = {all, all + N};
    for (int round = 0; round < 60; round++) pass(&net, N);
    show(all[N + 8]);
}
//// ranges_that_meet_only_once_the_loop_is_warm
struct net { double *in, *out; };
static void pass(struct net *net, int n) {
    for (int i = 0; i < n; i++) net->out[i] = net->in[i] * 2 + 1; // expect: unknown `--full`
}
int main(void) {
    double *all = calloc(2 * N, sizeof *all);
    struct net net = {all, all + N};
    for (int round = 0; round < 60; round++) pass(&net, N - round);
    net.out = all + N - 1;
    pass(&net, N);
    show(all[N + 8]);
}
//// a_store_at_the_end_of_a_long_iteration_is_seen_before_ranges_take_over
struct atoms { double *at, *area; };
static double get(const double *from) { return *from; }
static double around(const double *at, int i) {
    double own[2] = {i, 1}, sum = 0;
    for (int j = 0; j < 100000; j++) sum = sum / 2 + get(&at[j % N]) + get(&own[j % 2]);
    return sum;
}
static void all(struct atoms *of) {
    for (int i = 0; i < 8; i++) of->area[i] = around(of->at, i); // expect: observed
}
int main(void) {
    double *both = calloc(2 * N, sizeof *both);
    struct atoms atoms = {both, both + N};
    all(&atoms);
    show(both[N + 3]);
}
//// near_pointers_are_checked_even_when_the_loop_is_warm
static void pass(const double *in, double *out, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] / 2 + 1; // expect: blocked in the profiled run
}
int main(void) {
    double *all = calloc(2 * N, sizeof *all);
    for (int round = 0; round < 60; round++) pass(all, all + N, N);
    pass(all, all + 1, N);
    show(all[8]);
}
//// only_the_accesses_in_question_are_checked_once_a_loop_is_warm
struct scene { double *light, *depth; int *at; long *image; };
static double blend(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] - b[3]; }
static void draw(struct scene *scene, int n) {
    double ray[4];
    for (int i = 0; i < n; i++) { // expect: observed private(ray)
        ray[0] = i, ray[1] = 2, ray[2] = 3, ray[3] = scene->depth[i];
        double sum = blend(ray, scene->light) + blend(scene->light, ray);
        /* These two are sampled late, and the second then seems to read what the first wrote. */
        if (i == N / 2 + 1)
            for (int k = 0; k < 4; k++) ray[k] = k;
        if (i > N / 2 + 5)
            for (int k = 0; k < 4; k++) sum += ray[k];
        scene->image[scene->at[i]] = sum;
    }
}
int main(void) {
    struct scene scene = {calloc(4, 8), calloc(N, 8), calloc(N, 4), calloc(1 << 20, 8)};
    for (int i = 0; i < N; i++) scene.at[i] = i * 7 % N;
    for (int round = 0; round < 9; round++) draw(&scene, N / 2 - round);
    draw(&scene, N);
    show(scene.image[77]);
}
//// a_late_conflict_among_the_accesses_in_question
struct scene { double *light, *depth; int *at; long *image; };
static double blend(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] - b[3]; }
static void draw(struct scene *scene, int n) {
    double ray[4];
    for (int i = 0; i < n; i++) { // expect: blocked `scene->image
        ray[0] = i, ray[1] = 2, ray[2] = 3, ray[3] = scene->depth[i];
        double sum = blend(ray, scene->light) + blend(scene->light, ray);
        /* These two are sampled late, and the second then seems to read what the first wrote. */
        if (i == N / 2 + 1)
            for (int k = 0; k < 4; k++) ray[k] = k;
        if (i > N / 2 + 5)
            for (int k = 0; k < 4; k++) sum += ray[k];
        scene->image[scene->at[i]] = sum;
    }
}
int main(void) {
    struct scene scene = {calloc(4, 8), calloc(N, 8), calloc(N, 4), calloc(1 << 20, 8)};
    for (int i = 0; i < N; i++) scene.at[i] = i * 7 % N;
    for (int round = 0; round < 9; round++) draw(&scene, N / 2 - round);
    scene.at[N - 1] = scene.at[5];
    draw(&scene, N);
    show(scene.image[77]);
}
