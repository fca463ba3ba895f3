//// filled_by_a_callee
struct point { double x, y; };
static void place(struct point *p, double *row, int i) { p->x = i; p->y = 1; for (int k = 0; k < 4; k++) row[k] = i + k; }
static double out[N];
int main(void) {
    struct point p;
    double row[4];
    for (int i = 0; i < N; i++) { place(&p, row, i); out[i] = p.x + p.y + row[3]; } // expect: proven private(p, row)
    show(out[77]);
}
//// cleared_by_memset
static int out[N];
int main(void) {
    int seen[10];
    for (int i = 0; i < N; i++) { // expect: proven private(seen)
        memset(seen, 0, sizeof seen);
        for (int n = i; n; n /= 10) seen[n % 10]++;
        out[i] = seen[1];
    }
    show(out[1011]);
}
//// stack_of_varying_depth
static int out[N];
int main(void) {
    int digits[12], count;
    for (int i = 0; i < N; i++) { // expect: observed private(count) firstprivate(digits)
        count = 0;
        for (int n = i; n; n /= 10) digits[count++] = n % 10;
        while (count) out[i] += digits[--count];
    }
    show(out[1011]);
}
//// formatted_text
static int out[N];
int main(void) {
    char text[32];
    for (int i = 0; i < N; i++) { snprintf(text, sizeof text, "%d", i); out[i] = strlen(text); } // expect: proven private(text)
    show(out[1011]);
}
//// one_element_is_carried
static long out[N];
int main(void) {
    long t[4] = {0};
    for (int i = 0; i < N; i++) { // expect: blocked `t`
        for (int k = 0; k < 3; k++) t[k] = i;
        out[i] = t[0] + t[3];
        t[3] = i;
    }
    show(out[77]);
}
//// one_element_is_a_constant
static long out[N];
int main(void) {
    long t[4] = {0, 0, 0, 9};
    for (int i = 0; i < N; i++) { // expect: proven firstprivate(t)
        for (int k = 0; k < 3; k++) t[k] = i;
        out[i] = t[0] + t[3];
    }
    show(out[77]);
}
//// filled_only_for_some_inputs
static long out[N];
int main(int argc, char **argv) {
    long t[2] = {0};
    for (int i = 0; i < N; i++) { // expect: blocked `t`
        if (i % argc == 0) t[0] = i;
        out[i] = t[0];
    }
    show(out[77]);
}
//// scratch_read_afterwards
static long out[N];
int main(void) {
    long t[4] = {0, 0, 0, 9};
    for (int i = 0; i < N; i++) { // expect: proven firstprivate(t) lastprivate(t)
        for (int k = 0; k < 3; k++) t[k] = i;
        out[i] = t[0];
    }
    show(t[1] + t[3]);
}
//// result_array
static int last[16];
int main(void) {
    for (int i = 0; i < N; i++) last[i % 16] = i; // expect: blocked write after write
    show(last[3]);
}
//// global_that_a_callee_names
static double work[4], out[N];
static void fill(int i) { for (int k = 0; k < 4; k++) work[k] = i + k; }
int main(void) {
    for (int i = 0; i < N; i++) { fill(i); out[i] = work[2]; } // expect: blocked `fill` names it
    show(out[77]);
}
//// global_scalar_that_a_callee_reads
static int t, out[N];
static int twice(void) { return 2 * t; }
int main(void) {
    for (int i = 0; i < N; i++) { t = i; out[i] = twice(); } // expect: blocked `t`
    show(out[77]);
}
//// global_index_that_a_callee_reads
static int i, out[N];
static int twice(void) { return 2 * i; }
int main(void) {
    for (i = 0; i < N; i++) out[i] = twice(); // expect: blocked its index `i`
    show(out[77]);
}
//// global_indices
int i, j;
static int m[100][100];
int main(void) {
    for (i = 0; i < 100; i++) // expect: proven private(j)
        for (j = 0; j < 100; j++) m[i][j] = i * j;
    show(m[9][9]);
}
//// global_read_by_the_caller
static int t, out[N];
static void fill(void) { for (int i = 0; i < N; i++) { t = i * 2; out[i] = t; } } // expect: proven lastprivate(t)
int main(void) {
    t = 0;
    fill();
    show(t);
}
//// scratch_with_an_alias
static double out[N];
int main(void) {
    double t[4], *view = t;
    for (int i = 0; i < N; i++) { t[1] = i; out[i] = view[1]; } // expect: blocked `t`
    show(out[77]);
}
//// scratch_argument
static double out[N];
static void fill(double t[4]) { for (int i = 0; i < N; i++) { t[1] = i; out[i] = t[1]; } } // expect: blocked move it inside
int main(void) {
    double t[4];
    fill(t);
    show(out[77]);
}
//// scratch_too_large_for_a_stack
static double t[2000000], out[64];
int main(void) {
    for (int i = 0; i < 64; i++) { t[5] = i; out[i] = t[5]; } // expect: blocked too large
    show(out[7]);
}
//// scratch_of_variable_length
static double out[N];
int main(int argc, char **argv) {
    int n = argc + 7;
    double t[n];
    for (int i = 0; i < N; i++) { // expect: observed private(t)
        for (int k = 0; k < n; k++) t[k] = i + k;
        for (int k = 0; k < n; k++) out[i] += t[n - 1 - k];
    }
    show(out[77]);
}
//// address_that_outlives_the_loop
static int *kept[N];
int main(void) {
    int t;
    for (int i = 0; i < N; i++) { t = i; kept[i] = &t; } // expect: blocked `t`
    show(*kept[3]);
}
//// row_pointer
static double m[100][100];
int main(void) {
    double *row;
    for (int i = 0; i < 100; i++) { // expect: proven private(row)
        row = m[i];
        for (int j = 0; j < 100; j++) *row++ = i + j;
    }
    show(m[9][9]);
}
//// set_in_both_branches
static int out[N];
int main(void) {
    int t;
    for (int i = 0; i < N; i++) { // expect: proven private(t)
        switch (i % 3) { case 0: t = 1; break; case 1: continue; default: t = i; }
        out[i] = t;
    }
    show(out[77]);
}
//// set_in_one_branch
static int out[N];
int main(void) {
    int t = 0;
    for (int i = 0; i < N; i++) { if (i % 3 == 0) t = i; out[i] = t; } // expect: blocked `t`
    show(out[77]);
}
//// set_in_an_inner_loop_that_may_be_empty
static int out[N];
int main(void) {
    int t = 0;
    for (int i = 0; i < N; i++) { for (int k = 0; k < i % 3; k++) t = i; out[i] = t; } // expect: blocked `t`
    show(out[75]);
}
//// skipped_by_goto
static int out[N];
int main(void) {
    int t = 0;
    for (int i = 0; i < N; i++) { if (i % 3) goto use; t = i; use: out[i] = t; } // expect: blocked `t`
    show(out[77]);
}
//// last_hit
int main(void) {
    int last = -1;
    for (int i = 0; i < N; i++) if (i % 997 == 0) last = i; // expect: blocked `last`
    show(last);
}
//// index_read_afterwards
static int out[N];
int main(void) {
    int i;
    for (i = 0; i < N; i += 3) out[i] = i; // expect: proven lastprivate(i)
    show(i);
}
//// value_read_by_the_next_round
static int out[N];
int main(void) {
    int t = 0;
    for (int round = 0; round < 3; round++) {
        show(t);
        for (int i = 0; i < N; i++) { t = i + round; out[i] = t; } // expect: proven lastprivate(t)
    }
}
//// shadowed_name
static int out[N];
int main(void) {
    int t = 5;
    for (int i = 0; i < N; i++) { int u = t; { int t = u + i; out[i] = t; } } // expect: proven
    show(out[77] + t);
}
//// static_in_the_body
static int out[N];
int main(void) {
    for (int i = 0; i < N; i++) { static int t; t = i; out[i] = t; } // expect: blocked `t`
    show(out[77]);
}
//// thread_local_input
static _Thread_local int scale;
static int out[N];
int main(void) {
    scale = 3;
    for (int i = 0; i < N; i++) out[i] = scale * i; // expect: blocked own copy of `scale`
    show(out[N - 1]);
}
//// linear_counter_and_pointer
static int out[2 * N], more[N];
int main(void) {
    int k = 0, *p = more;
    for (int i = 0; i < N; i++) { out[k++] = i; out[k++] = -i; *p++ = i; } // expect: proven linear(k:2) linear(p:1)
    show(out[77] + k + p[-1]);
}
//// linear_through_an_inner_loop
static int out[4 * N];
int main(void) {
    int k = 0;
    for (int i = 0; i < N; i++) for (int j = 0; j < 4; j++) out[k++] = i + j; // expect: proven linear(k:4)
    show(out[7777] + k);
}
//// compaction
static int out[N];
int main(void) {
    int k = 0;
    for (int i = 0; i < N; i++) if (i % 3) out[k++] = i; // expect: blocked `k`
    show(out[777]);
}
//// floating_induction
static double out[N];
int main(void) {
    double x = 0;
    for (int i = 0; i < N; i++) { out[i] = x; x += 0.1; } // expect: blocked `x`
    show(out[777]);
}
//// counter_that_wraps
static int out[N];
int main(void) {
    unsigned char k = 0;
    for (int i = 0; i < N; i++) out[i] = k++; // expect: blocked `k`
    show(out[777]);
}
//// pointer_in_the_header
static int out[N + 2];
int main(void) {
    int i, *p;
    for (i = 2, p = out; i < N; i++, p++) *p = i + p[0]; // expect: rewrite walking pointer
    show(out[777] + (p - out));
}
//// pointer_in_a_while
static int from[N], to[N];
int main(void) {
    int *s = from, *d = to, *end = from + N;
    from[77] = 5;
    while (s < end) { // expect: rewrite walking pointer
        *d++ = *s + 1;
        s++;
    }
    show(to[77] + (d - to));
}
//// last_value_of_a_loop_that_may_be_empty
static int out[N];
static int fill(int n) { int t = 7; for (int i = 0; i < n; i++) out[i] = t = i; return t; } // expect: proven firstprivate(t) lastprivate(t)
int main(void) { show(fill(N)); show(fill(0)); }
//// set_in_every_iteration_or_in_none
static int out[N];
static void fill(int m) { int t = 7; for (int i = 0; i < N; i++) { for (int j = 0; j < m; j++) t = i + j; out[i] = t; } } // expect: proven firstprivate(t)
int main(void) { fill(3); show(out[N - 1]); fill(0); show(out[N - 1]); }
//// linear_by_the_width_of_a_row
static int image[4 * N];
static int *fill(int *out, int rows, int width) {
    int x, y;
    for (y = 0; y < rows; y++) // expect: proven private(x) linear(out:width > 0 ? width : 0)
        for (x = 0; x < width; x++) *out++ = x * y;
    return out;
}
int main(void) { show(fill(image, 40, -3) - image + (fill(image, 40, 50) - image) + image[777]); }
//// linear_by_part_of_a_row
static int image[4 * N];
static int fill(int rows, int width) {
    int k = 0;
    for (int y = 0; y < rows; y++) // expect: proven linear(k:3 * (width > 2 ? width - 2 : 0))
        for (int x = 2; x < width; x++) { image[k + 1] = x * y; k += 3; }
    return k;
}
int main(void) { show(fill(40, 1) + fill(40, 50) + image[778]); }
//// rows_of_changing_width
static int image[4 * N];
static void fill(int *out, int rows, int width) {
    for (int y = 0; y < rows; y++) // expect: blocked `out`
        for (int x = y; x < width; x++) *out++ = x * y;
}
int main(void) { fill(image, 40, 50); show(image[777]); }
//// static_set_on_first_use
static int width;
static double out[N];
static double scaled(int x) {
    static double scale = 0.0;
    if (scale == 0.0) { scale = 1.5 / (double)width; }
    return x * scale;
}
int main(void) {
    width = rand() % 1 + 3;
    for (int i = 0; i < N; i++) out[i] = scaled(i); // expect: proven
    show(out[N - 1]);
}
//// static_set_from_the_first_argument
static double out[N];
static double scaled(int x) {
    static double scale = 0.0;
    if (scale == 0.0) scale = 1.5 / (x + 1);
    return x * scale;
}
int main(void) {
    for (int i = 0; i < N; i++) out[i] = scaled(i); // expect: blocked `scale`
    show(out[N - 1]);
}
//// static_read_before_it_is_set
static double out[N];
static double scaled(int x) {
    static double scale = 0.0;
    double before = scale;
    if (scale == 0.0) scale = 1.5;
    return x * scale + before;
}
int main(void) {
    for (int i = 0; i < N; i++) out[i] = scaled(i); // expect: blocked `scale`
    show(out[N - 1]);
}
//// static_set_from_what_the_loop_changes
static double out[N];
static int current;
static double scaled(int x) {
    static double scale = 0.0;
    if (scale == 0.0) scale = current;
    return x * scale;
}
int main(void) {
    for (int i = 0; i < N; i++) { current = i; out[i] = scaled(i); } // expect: blocked `
    show(out[N - 1]);
}
//// static_that_guards_a_table
static double out[N], table[8];
static double looked_up(int x) {
    static int ready;
    if (!ready) { ready = 1; for (int k = 0; k < 8; k++) table[k] = k * 0.5; }
    return table[x % 8];
}
int main(void) {
    for (int i = 0; i < N; i++) out[i] = looked_up(i); // expect: blocked `
    show(out[N - 1]);
}
//// scratch_that_a_callee_names
static double scratch[8], out[N];
static void prepare(int i) { for (int k = 0; k < 8; k++) scratch[k] = i + k; }
int main(void) {
    for (int i = 0; i < N; i++) { prepare(i); out[i] = scratch[1] * scratch[7]; } // expect: blocked write after write on `scratch`
    show(out[N - 1]);
}
//// last_value_under_a_dynamic_schedule
static double out[400];
int main(void) {
    double last = 0;
    for (int i = 0; i < 400; i++) { // expect: proven schedule(monotonic: dynamic) lastprivate(last)
        last = 0;
        for (int j = 0; j < 20 * i; j++) last += j;
        out[i] = last;
    }
    show(last + out[7]);
}
