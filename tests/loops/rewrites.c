//// best_with_ties
#include "costly.h"
int main(void) {
    double best = -1; int where = -1, k;
    for (k = 0; k < 9000; k++) { double f = costly(k % 97); if (f > best) { best = f; where = k; } } // expect: by split-in-blocks
    show(best); show(where); show(k);
}
//// best_that_steers_the_work
#include "costly.h"
int main(void) {
    double best = -1; int where = 0;
    for (int k = 0; k < N; k++) { double f = costly(k + where); if (f > best) { best = f; where = k; } } // expect: refused `
    show(where);
}
//// append_behind_a_cursor
#include "costly.h"
static int found[9000];
int main(void) {
    int *to = found;
    for (int n = 1; n <= 9000; n++) if (n % 3) { long v = costly(n); if (v % 2) *to++ = n; } // expect: by split-in-blocks
    show(to - found); show(found[2000]);
}
//// prints_a_buffer
#include "costly.h"
int main(void) {
    char text[32];
    for (int i = 0; i < 5000; i += 2) { sprintf(text, "%.3f", costly(i)); if (i % 500 == 0) puts(text); } // expect: by split-in-blocks
}
//// prints_through_a_pointer_to_its_own_array
#include "costly.h"
int main(void) {
    for (int i = 0; i < 50; i++) { // expect: refused `puts`
        char text[32], *rest = text + 1;
        sprintf(text, "%.3f", costly(i));
        for (int k = 0; k < 99; k++) text[0] += costly(k);
        text[1] += puts(rest) > 0;
    }
}
//// first_match
#include "costly.h"
int main(void) {
    int key;
    for (key = 0; key < 2000000000; key++) if ((long)costly(key) == 3000) break; // expect: by split-in-blocks
    show(key);
}
//// match_before_a_division_by_zero
#include "costly.h"
int main(void) {
    int key;
    for (key = 0; key < 9000; key++) if (costly(900 / (3001 - key)) == costly(900)) break; // expect: refused `break`
    show(key);
}
//// error_before_the_work
#include "costly.h"
static double in[9000], out[9000];
static int all(int n) { for (int i = 0; i < n; i++) { if (in[i] < 0) return i; out[i] = costly(i); } return -1; } // expect: by split-in-blocks
int main(void) { in[5000] = -1; show(all(9000)); show(out[4999]); show(out[5001]); }
//// draws_in_order
#include "costly.h"
int main(void) {
    long hits = 0;
    for (int i = 0; i < 9000; i++) { int x = rand() % 99, y = rand() % 99; hits += costly(x) > y; } // expect: by split-in-blocks
    show(hits); show(rand());
}
//// draws_that_depend_on_results
#include "costly.h"
static int steps[N];
int main(void) { for (int i = 0; i < N; i++) while (rand() % 9) steps[i]++; show(steps[9]); } // expect: refused `rand`
//// reads_a_file
#include "costly.h"
int main(void) {
    FILE *file = tmpfile(); char line[16]; double sum = 0;
    for (int i = 0; i < 5000; i++) fprintf(file, "%d\n", i);
    rewind(file);
    while (fgets(line, sizeof line, file)) sum = sum / 2 + costly(atoi(line)); // expect: by split-in-blocks
    show(sum);
}
//// walks_a_list
#include "costly.h"
static struct job { double value; struct job *next; } jobs[5000];
int main(void) {
    struct job *job = jobs;
    for (int k = 0; k < 4999; k++) jobs[k] = (struct job){k, jobs + k + 1};
    do { job->value = costly(job->value); job = job->next; } while (job); // expect: by split-in-blocks
    show(jobs[4500].value);
}
//// list_that_feeds_forward
#include "costly.h"
static struct job { double value; struct job *next; } jobs[50];
int main(void) {
    for (int k = 0; k < 49; k++) jobs[k].next = jobs + k + 1;
    for (struct job *job = jobs; job->next; job = job->next) job->next->value = costly(job->value); // expect: refused form
    show(jobs[49].value);
}
//// table_in_one_block
#include "costly.h"
static unsigned fill(int n, int m) {
    unsigned *t = calloc((size_t)(n + 1) * (m + 1), sizeof *t);
    for (int i = 1; i <= n; i++) // expect: by wavefront
        for (int j = 1; j <= m; j++) t[i * (m + 1) + j] = t[(i - 1) * (m + 1) + j - 1] * 3 + t[i * (m + 1) + j - 1] + j;
    return t[n * (m + 1) + m];
}
int main(int argc, char **argv) { show(fill(200 * argc, 333 * argc)); }
//// triangle_from_below
#include "costly.h"
static unsigned t[202][202];
int main(void) {
    int i, j, k;
#pragma scop
    for (i = 199; i >= 0; i--) // expect: by wavefront
        for (j = i + 1; j < 200; j++) { t[i][j] = j; for (k = i + 1; k < j; k++) t[i][j] += t[i][k] ^ t[k + 1][j]; }
    show(t[0][199]);
}
//// stencil_in_place
#include "costly.h"
static double a[200][200];
int main(void) {
    a[1][1] = 9;
    for (int i = 1; i < 199; i++) for (int j = 1; j < 199; j++) a[i][j] += (a[i - 1][j + 1] + a[i][j - 1] + a[i + 1][j - 1]) / 2; // expect: by wavefront
    show(a[198][150]);
}
//// index_with_an_earlier_value
#include "costly.h"
int main(int argc, char **argv) {
    short i = 99; double best = -1;
    for (i = argc; i <= 50; i += argc) { double f = costly(i % 7); if (f > best) best = f + i; } // expect: by split-in-blocks
    show(best); show(i);
}
