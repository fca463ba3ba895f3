//// die_in_a_callee
static void die(const char *why) { perror(why); exit(2); }
static int checked(int v) { if (v < 0) die("negative"); return v; }
static int in[N], out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = checked(in[i]) + i; show(out[77]); } // expect: by serial-exit
//// exit_with_a_handler
static int in[N], out[N];
static void last(void) { show(out[N - 1]); }
int main(void) { atexit(last); for (int i = 0; i < N; i++) { if (in[i]) exit(1); out[i] = i; } } // expect: refused `exit`
//// constant_argument
static int next, out[N];
static void put(int at, int step) { if (step != 1) out[next++] = at; else out[at] = at; }
int main(void) { for (int i = 0; i < N; i++) put(i, 1); show(out[77]); } // expect: proven
//// flag_in_a_struct
struct options { int size, loud; };
static int out[N];
static void fill(const struct options *options) { for (int i = 0; i < N; i++) { out[i] = i; if (options->loud > 1) puts("x"); } } // expect: blocked `puts`
int main(int argc, char **argv) { struct options options = {N, argc}; fill(&options); show(out[77]); }
//// timer_and_scratch
double prototype(double *scratch);
static double scratch[8], out[N], spent[2];
static int timed;
static void tick(int which) { spent[which] = rand(); spent[1] += spent[which]; }
static void fill(void *whole, int seed) { double *cells = whole; for (int k = 0; k < 8; k++) cells[k] = seed + k; }
int main(int argc, char **argv) {
    timed = argc > 1;
    for (int i = 0; i < N; i++) { if (timed) tick(0); fill(scratch, i); out[i] = scratch[i % 8]; } // expect: by test-flag
    show(out[77]);
}
//// odd_pass_that_never_ran
static long spare[16], out[N][16];
static void passes(int count, long *row) {
    for (int pass = 1; pass <= count; pass += 2) {
        for (int k = 0; k < 16; k++) spare[k * 7 % 16] = row[k] + pass;
        if (pass == count) for (int k = 0; k < 16; k++) row[k] = spare[k * 3 % 16];
        else for (int k = 0; k < 16; k++) row[k] = spare[k * 5 % 16] + 1;
    }
}
int main(int argc, char **argv) { int count = atoi("4"); for (int i = 0; i < N; i++) passes(count, out[i]); show(out[77][3]); } // expect: by thread-private
//// insertion_sort_in_a_buffer
static int out[N];
int main(int argc, char **argv) {
    int width = 8 + argc, *line = malloc(width * sizeof *line);
    for (int r = 0; r < N; r++) { // expect: by private-buffer
        for (int c = 0; c < width; c++) { int v = (r + c * c) % 11, k = c; for (; k > 0 && line[k - 1] > v; k--) line[k] = line[k - 1]; line[k] = v; }
        out[r] = line[width / 2];
    }
    show(out[77]);
}
//// buffer_that_carries
static int out[N];
int main(void) {
    int *line = calloc(8, sizeof *line);
    for (int r = 0; r < N; r++) { // expect: refused `line`
        for (int c = 0; c < 7 + (r < 9); c++) line[c] = r;
        out[r] = line[7];
    }
    show(out[77]);
}
//// remainder_that_never_ran
static void add(int n, float *y) { int i, most = n >> 2 << 2; for (i = 0; i < most; i += 4) y[i] = y[i + 3] = 1; for (; i < n; i++) y[i] = 2; }
static void rows(int n, float *all) { for (int r = 0; r < N; r++) add(n, all + r * n); } // expect: proven
int main(int argc, char **argv) { float *all = calloc(8 * N, sizeof *all); rows(8 * argc, all); show(all[77]); }
//// maximum_behind_a_pointer
static int in[N];
static void largest(int n, int *restrict most) {
    *most = 0;
    for (int i = 0; i < N; i++) for (int k = 0; k < n; k++) if (in[k] + i > *most) *most = in[k] + i; // expect: by accumulate-locally
}
int main(int argc, char **argv) { int most; largest(argc, &most); show(most); }
//// callback_with_state
static int counting(int v) { static int calls; return v + calls++; }
static int (*chosen)(int) = counting;
static int out[N];
int main(void) { for (int i = 0; i < N; i++) out[i] = chosen(i); show(out[77]); } // expect: refused `calls`
