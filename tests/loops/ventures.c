//// steps_until_the_change_is_small
static double u[N], v[N];
int main(void) {
    double change = 1;
    int i, steps = 0;
    u[N / 2] = 64;
    while (change > 0.5) { // expect: with one-region
        change = 0;
        for (i = 1; i < N - 1; i++) v[i] = (u[i - 1] + u[i + 1] + 2 * u[i]) / 4;
        for (i = 1; i < N - 1; i++) { change = fmax(change, fabs(u[i] - v[i])); u[i] = v[i]; }
        steps++; printf("%d\n", steps);
        if (steps > 40) break;
    }
    show(u[N / 2]);
}
//// steps_in_callees
static double u[N], v[N];
static void spread(const double *restrict from, double *restrict to, int n) {
    int i;
    const int last = n - 1;
    for (i = 1; i < last; i++) to[i] = (from[i - 1] + from[i + 1] + 2 * from[i]) / 4 + i;
}
int main(void) {
    int t;
    for (t = 0; t < 9; t++) { // expect: with one-region
        spread(u, v, N);
        spread(v, u, N);
    }
    show(u[N / 2]);
}
//// a_callee_that_others_call_too
static double u[N], v[N];
static void spread(const double *restrict from, double *restrict to, int n) {
    for (int i = 1; i < n - 1; i++) to[i] = (from[i - 1] + from[i + 1] + 2 * from[i]) / 4 + i;
}
int main(void) {
    spread(v, u, N);
    for (int t = 0; t < 9; t++) { // expect: without one-region
        spread(u, v, N);
        spread(v, u, N);
    }
    show(u[N / 2]);
}
//// the_count_of_steps_is_read_afterwards
static double u[N];
int main(void) {
    int t;
    for (t = 0; t < 9 && u[5] < 99; t++) { // expect: without one-region
        for (int i = 0; i < N; i++) u[i] = u[i] * 1.5 + i / 3.0;
        u[0] = u[9];
    }
    show(t);
}
//// neighbours_that_share_a_scalar
static double u[N], v[N];
int main(void) {
    double scale = 3;
    for (int i = 0; i < N; i++) u[i] = sqrt(i) * scale + i / 7.0; // expect: without fuse-loops
    for (int i = 0; i < N; i++) { scale = u[i] / 5; v[i] = scale * scale + i / 3.0; }
    show(v[9]);
}
//// neighbours_with_their_own_variables
static double u[N], v[N];
int main(void) {
    for (int i = 0; i < N; i++) { double x = sqrt(i); u[i] = x * x + i / 7.0; } // expect: with fuse-loops
    /* the second */
    for (int i = 0; i < N; i++) { double x = u[i] / 5; v[i] = x * x + i / 3.0; }
    show(v[9]);
}
//// a_product_with_its_sum_outermost
#define SIZE (2 * 45)
static void square(int n, double a[n][n], double b[n][n]) {
    int t, r, s;
    for (t = 0; t < SIZE; t++) // expect: with interchange
        for (r = 0; r < SIZE; r++)
            for (s = 0; s < SIZE; s++) b[r][s] = b[r][s] / 2 + a[r][t] * a[s][t];
}
static double a[SIZE][SIZE], b[SIZE][SIZE];
int main(void) {
    for (int i = 0; i < SIZE * SIZE; i++) a[i / SIZE][i % SIZE] = i % 13;
    square(SIZE, a, b);
    show(b[7][80]); show(b[89][89]);
}
//// a_small_sweep_backwards
static double v[32][32];
int main(void) {
    for (int i = 0; i < 32 * 32; i++) v[i / 32][i % 32] = i % 7 + 1;
    for (int i = 30; i >= 0; i--) // expect: with pipeline
        for (int j = 30; j >= 1; j--) v[i][j] += v[i + 1][j - 1] / v[i][j + 1];
    show(v[0][1]); show(v[17][9]);
}
//// a_counting_sort_with_a_bound_in_parentheses
#define COUNT (1 << 12)
static int next[16], sorted[COUNT];
int main(void) {
    int i, key;
    for (i = 0; i < 16; i++) next[i] = i * 256;
    for (i = 0; i < COUNT; i++) { // expect: with count-first
        key = i * 37 % 256;
        sorted[next[key >> 4]++] = i;
    }
    show(sorted[300]); show(sorted[4000]); show(next[15]);
}
//// stretches_of_keys_that_overlap
static int next[4] = {0, 5, 9, 2}, sorted[N];
int main(void) {
    for (int i = 0; i < N; i++) sorted[next[i * 7 % 4]++] = i; // expect: with count-first
    show(sorted[300]); show(sorted[7]); show(next[3]);
}
//// counting_through_a_pointer_to_an_array
static int counts[1 << 19], keys[N];
int main(void) {
    int *table = counts;
    for (int i = 0; i < N; i++) keys[i] = i * i % 7001;
    for (int i = 0; i < N; i++) table[keys[i]]++; // expect: with copies
    show(counts[0] + counts[1] + counts[4]);
}
//// counting_through_a_pointer_into_an_array
static int counts[1 << 19], keys[N];
int main(void) {
    int *table = counts + 9;
    for (int i = 0; i < N; i++) keys[i] = i * i % 7001 - 9;
    for (int i = 0; i < N; i++) table[keys[i]]++; // expect: without copies
    show(counts[0] + counts[1] + counts[4]);
}
//// a_pipeline_with_no_cells
static long force[400];
static void pull(int rows, int most) {
    for (int i = 2; i < rows; i++) // expect: with pipeline
        for (int other = i + 1; other < most; other++) force[i] += other, force[other] |= 4;
}
int main(void) {
    pull(300, 400), pull(40, 0), pull(-90, 9);
    show(force[9] + force[399]);
}
//// a_generator_in_reals_that_sets_itself_up
static double out[N];
static double draw(double *state) {
    static int ready;
    static double modulus;
    if (!ready) { modulus = pow(2, 31) - 1; ready = 1; }
    return (*state = fmod(*state * 16807, modulus)) / modulus;
}
int main(void) {
    double seed = 42;
    for (int i = 0; i < N; i++) { // expect: with leap-ahead
        draw(&seed);
        out[i] = draw(&seed);
    }
    show(out[17]); show(out[2500]); show(out[N - 1]); show(seed);
}
//// a_global_generator_and_a_count
static unsigned long long state = 9;
static double draw(void) { return ((state = state * 6364136223846793005ull + 1442695040888963407ull) >> 11) / 0x1p53; }
int main(void) {
    long hits = 3;
    for (long i = 1; i <= N; i++) { // expect: with leap-ahead
        double x = draw(), y = draw();
        if (x * x + y * y < 1) hits++;
    }
    show(hits); show(draw());
}
//// a_generator_that_is_seeded_anew_on_the_way
static unsigned out[N];
int main(void) {
    unsigned seed = 1, sum = 7;
    for (int i = 0; i < N; i++) { // expect: with leap-ahead
        seed = i == 3000 ? 5 : seed * 69069 + 1;
        out[i] = seed;
        sum += seed >> 9;
    }
    show(out[2999]); show(out[3500]); show(sum); show(seed);
}
//// a_generator_that_is_not_linear
static unsigned out[N];
int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < N; i++) { // expect: with leap-ahead
        seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
        out[i] = seed;
    }
    show(out[3500]); show(seed);
}
//// random_numbers_that_choose_what_is_stored
static int out[N];
int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < N; i++) // expect: without leap-ahead
        if ((seed = seed * 69069 + 1) >> 31) out[i] = 1;
    show(out[3500]);
}
//// random_numbers_that_choose_what_is_read
static int out[N], table[N];
int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < N; i++) out[i] = table[seed = (seed * 21 + 1) % (unsigned)(table[0] + N)] + table[seed / 2 + table[1]]; // expect: without leap-ahead
    show(out[3500]);
}
//// a_random_divisor
static unsigned out[N];
int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < N; i++) out[i] = 4000000000u / (seed *= 69069); // expect: without leap-ahead
    show(out[3500]);
}
//// a_generator_that_sets_itself_up_late
static unsigned out[N];
static unsigned scale(void) {
    static int ready;
    static unsigned factor;
    if (!ready) { factor = 3; ready = 1; }
    return factor;
}
int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < N; i++) out[i] = (seed *= 69069) + (i > 99 ? scale() : 0); // expect: without leap-ahead
    show(out[3500]);
}
//// a_state_that_a_pointer_also_leads_to
static unsigned out[N];
int main(void) {
    unsigned seed = 1, *same = &seed;
    for (int i = 0; i < N; i++) { seed = seed * 69069 + 1; out[i] = *same; } // expect: without leap-ahead
    show(out[3500]);
}
//// the_rows_of_a_sparse_product_in_vectors
static double a[40 * N], x[N], y[N];
static int start[N + 1], column[40 * N];
int main(void) {
    int i, k;
    double sum;
    for (i = 0; i < N; i++) x[i] = i % 9, start[i + 1] = start[i] + i % 40;
    for (k = 0; k < 40 * N; k++) a[k] = k % 5, column[k] = k * 7 % N;
    for (i = 0; i < N; i++) { // expect: with simd
        sum = 0;
        for (k = start[i]; k < start[i + 1]; k++) sum += a[k] * x[column[k]];
        y[i] = sum;
    }
    show(y[39]); show(y[40]); show(y[N - 2]);
}
//// a_sum_that_feeds_itself_stays_out_of_vectors
static double a[40 * N], y[N];
int main(void) {
    for (int i = 0; i < N; i++) { // expect: without simd
        double sum = 1;
        for (int k = 0; k < 40; k++) sum += a[40 * i + k] * sum;
        y[i] = sum;
    }
    show(y[39]);
}
//// steps_that_prepare_a_falling_sweep_in_a_callee
static double v[42][42], w[42][42];
static int first = 1, end = 41;
static void prepare(int step) {
    int i, j;
    for (i = first; i < end; i++)
        for (j = first; j < end; j++) w[i][j] = exp(sin(step + i)) * exp(cos(j)) * sqrt(i + j) + log(step + i * j) + 2;
}
int main(void) {
    for (int step = 0; step < 9; step++) { // expect: with keep-rows
        prepare(step);
        for (int i = end - 1; i >= first; i--)
            for (int j = end - 1; j >= first; j--) v[i][j] += (v[i + 1][j] + v[i][j + 1] + 1) / w[i][j];
    }
    show(v[1][1]); show(v[40][40]); show(w[0][1] + w[41][1]);
}
