/* Each case starts with `//// name: expectation | words of the message`. The expectation is `clean`, or the one code that
   must be reported, both from the source and after a profile. With `seen`, only after a profile. With `repaired`, `fix` must
   mend it and bring back the sequential output. With `refused`, the compiler cannot build it with OpenMP. With
   `twice`, the code is reported twice. */
//// barrier_by_hand: clean
static omp_lock_t gate;
static long x;
int main(void) {
    omp_init_lock(&gate);
    #pragma omp parallel num_threads(2)
    {
        int id = omp_get_thread_num();
        if (id == 0) omp_set_lock(&gate);
        #pragma omp barrier
        if (id == 0) { x = 1; omp_unset_lock(&gate); }
        else { omp_set_lock(&gate); omp_unset_lock(&gate); x++; }
    }
}
//// pipeline_by_flush: clean
static int done[64];
static long value[64];
int main(void) {
    #pragma omp parallel
    {
        int id = omp_get_thread_num();
        while (id > 0 && !done[id - 1]) {
            #pragma omp flush
        }
        #pragma omp flush
        value[id] = id ? value[id - 1] + 1 : 0;
        #pragma omp flush
        done[id] = 1;
        #pragma omp flush
    }
}
//// last_one_out: clean
int main(void) {
    long part[64] = {0}, total = 0;
    int arrived = 0;
    #pragma omp parallel
    {
        int place, count = omp_get_num_threads();
        part[omp_get_thread_num()] = 5;
        #pragma omp critical
        place = ++arrived;
        if (place == count) for (int t = 0; t < count; t++) total += part[t];
    }
}
//// tickets_and_atomics_of_c: clean
static long a[N], guarded, spun;
int main(void) {
    int next = 0;
    atomic_long count = 0;
    atomic_flag busy = ATOMIC_FLAG_INIT;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec never = {1L << 32, 0};
    #pragma omp parallel
    for (;;) {
        int mine;
        #pragma omp atomic capture
        mine = next++;
        if (mine >= N) break;
        a[mine] = mine;
        count++;
        if (pthread_mutex_timedlock(&mutex, &never) == 0) { guarded++; pthread_mutex_unlock(&mutex); }
        while (atomic_flag_test_and_set(&busy)) sched_yield();
        spun++;
        atomic_flag_clear(&busy);
    }
}
//// locks_by_element_and_readers: clean
static omp_lock_t locks[8];
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
static long bins[8], table, seen[N];
int main(void) {
    for (int k = 0; k < 8; k++) omp_init_lock(&locks[k]);
    #pragma omp parallel for
    for (int i = 0; i < N; i++) {
        while (!omp_test_lock(&locks[i % 8])) sched_yield();
        bins[i % 8]++;
        omp_unset_lock(&locks[i % 8]);
        if (i % 9) { pthread_rwlock_rdlock(&rw); seen[i] = table; }
        else { pthread_rwlock_wrlock(&rw); table++; }
        pthread_rwlock_unlock(&rw);
    }
}
//// chunks_own_their_elements: clean
static long a[N], m[30][30];
int main(void) {
    #pragma omp parallel for schedule(static, 4)
    for (int i = 0; i < N; i++) a[i / 4] += i;
    #pragma omp parallel for ordered(2)
    for (int i = 1; i < 30; i++)
        for (int j = 1; j < 30; j++) {
            #pragma omp ordered depend(sink: i - 1, j) depend(sink: i, j - 1)
            m[i][j] = (m[i - 1][j] + m[i][j - 1] + 1) % 99;
            #pragma omp ordered depend(source)
        }
}
//// master_before_an_ordered_loop: clean
int main(void) {
    long best;
    #pragma omp parallel
    {
        #pragma omp master
        best = 0;
        #pragma omp for ordered schedule(static)
        for (int i = 0; i < 9; i++) {
            #pragma omp ordered
            best = best * 2 + i;
        }
    }
}
//// records_and_buffers_of_each_thread: clean
struct point { double x, y; };
static long out[N];
static _Thread_local long mine[4];
static struct point moved(struct point p) { p.x++; return p; }
static void fill(long *row, long v) { for (int k = 0; k < 4; k++) row[k] = v; }
int main(void) {
    long own[4], seed = 3;
    #pragma omp parallel private(own)
    {
        long *heap = malloc(4 * sizeof *heap), copy;
        #pragma omp single copyprivate(copy)
        copy = seed++;
        #pragma omp for schedule(dynamic)
        for (int i = 0; i < N; i++) {
            struct point p = moved((struct point){i, 0});
            fill(own, i), fill(heap, i), fill(mine, i);
            out[i] = own[1] + heap[2] + mine[3] + p.x + copy;
        }
        free(heap);
    }
}
//// tasks_by_blocks_and_lists: clean
struct node { struct node *next; long value; };
static long a[64];
static void bump(long *at) { long was[2] = {*at, 1}; *at = was[0] + was[1]; }
int main(void) {
    static struct node nodes[50];
    long sum = 0, both = 0;
    for (int k = 0; k < 49; k++) nodes[k].next = &nodes[k + 1];
    #pragma omp parallel
    #pragma omp single
    {
        for (struct node *p = nodes; p; p = p->next) {
            #pragma omp task firstprivate(p)
            bump(&p->value);
        }
        for (int b = 8; b < 64; b += 8) {
            #pragma omp task depend(in: a[b - 8:8]) depend(out: a[b:8])
            for (int k = 0; k < 8; k++) a[b + k] = a[b + k - 8] + 1;
        }
        #pragma omp task if(0)
        both = 1;
        both++;
        #pragma omp taskloop reduction(+:sum) grainsize(10)
        for (int i = 0; i < N; i++) sum += i;
        #pragma omp taskwait
        sum += a[63] + nodes[3].value;
    }
}
//// switched_off_or_nested: clean
static long a[N], m[4][N];
int main(int argc, char **argv) {
    int j;
    #pragma omp parallel num_threads(1)
    a[0]++;
    #pragma omp parallel if(parallel: 0)
    a[0]++;
    #pragma omp parallel for
    for (int i = 0; i < 4; i++) {
        #pragma omp parallel for
        for (j = 0; j < N; j++) m[i][j] = j;
        #pragma omp simd
        for (j = 0; j < N - 1; j++) m[i][j] = m[i][j + 1];
    }
    #pragma omp parallel loop
    for (j = 0; j < N; j++) a[j] = j;
    #pragma omp parallel
    switch (omp_get_thread_num()) { case 0: a[1]++; break; case 1: a[2]++; }
}
//// private_that_is_set_on_the_way: clean
static long a[N];
static void set(long *to) { *to = 4; }
int main(void) {
    long t, previous, given;
    #pragma omp parallel for private(t, previous, given)
    for (int i = 0; i < N; i++) {
        if (i % 2) t = 1; else t = 2;
        set(&given);
        for (int k = 0; k < 3; k++) { if (k) a[i] += previous; previous = k; }
        a[i] += t + given;
    }
}
//// calls_that_are_kept_apart: clean
static long a[N];
int main(void) {
    #pragma omp parallel
    {
        #pragma omp single
        srand(1);
        #pragma omp for
        for (int i = 0; i < N; i++) {
            #pragma omp critical
            a[i] = rand();
        }
        #pragma omp master
        a[0] = rand();
    }
}
//// reduction_before_its_start: omp-data-race repaired | by the `reduction` clause
int main(void) {
    long sum = 5;
    #pragma omp parallel
    {
        #pragma omp master
        sum = 0;
        #pragma omp for reduction(+:sum)
        for (int i = 0; i < N; i++) sum += i;
    }
    printf("%ld\n", sum);
}
//// writers_under_a_read_lock: omp-data-race repaired | two holders of a read lock
int main(void) {
    static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
    long sum = 0;
    #pragma omp parallel for
    for (int i = 0; i < N; i++) { pthread_rwlock_rdlock(&rw); sum += i; pthread_rwlock_unlock(&rw); }
    printf("%ld\n", sum);
}
//// a_lock_for_each_thread: omp-data-race | the locks differ
int main(void) {
    long sum = 0;
    #pragma omp parallel
    {
        omp_lock_t lock;
        omp_init_lock(&lock);
        omp_set_lock(&lock);
        sum = sum * 2 + 1;
        omp_unset_lock(&lock);
    }
}
//// maximum_of_the_parts: omp-data-race repaired | critical(update_best)
int main(void) {
    long best = 0;
    #pragma omp parallel
    {
        long mine = 0;
        #pragma omp for
        for (int i = 0; i < N; i++) if (i * 7 % 99 > mine) mine = i * 7 % 99;
        if (mine > best) best = mine;
    }
    printf("%ld\n", best);
}
//// blocks_that_overlap: omp-data-race | `a[i]`
static long a[N + 1];
int main(void) {
    #pragma omp parallel
    {
        int id = omp_get_thread_num(), count = omp_get_num_threads();
        for (int i = N * id / count; i <= N * (id + 1) / count; i++) a[i] = id;
    }
}
//// in_one_threads_block_only: omp-data-race seen | in the profiled run
static long a[N];
static int to[N];
int main(void) {
    for (int i = 0; i < N; i++) to[i] = i == 8 ? 7 : i;
    #pragma omp parallel for
    for (int i = 0; i < N; i++) a[to[i]] = i;
}
//// lucky_with_its_lock: omp-data-race seen | in the profiled run
static long a[2];
static int which[2];
int main(void) {
    #pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) a[which[0]] = 1;
        else for (double until = omp_get_wtime() + 0.02; omp_get_wtime() < until;) sched_yield();
        #pragma omp critical
        {}
        if (omp_get_thread_num() == 1) a[which[1]] = 2;
    }
}
//// task_that_may_be_merged: omp-data-race | mergeable
int main(void) {
    int level = 2;
    #pragma omp task mergeable
    level++;
    #pragma omp taskwait
    printf("%d\n", level);
}
//// pointers_that_are_not_swapped: omp-data-race | `next
int main(void) {
    double *now = calloc(N, sizeof *now), *next = calloc(N, sizeof *next);
    for (int t = 0; t < 3; t++) {
        #pragma omp parallel for
        for (int i = 1; i < N - 1; i++) next[i] = now[i - 1] + now[i + 1];
        now = next;
    }
}
//// private_sum: omp-unset-private repaired | reduction(+:sum)
int main(void) {
    long sum = 0;
    #pragma omp parallel for private(sum)
    for (int i = 0; i < N; i++) sum += i;
    printf("%ld\n", sum);
}
//// private_table: omp-unset-private repaired | firstprivate(table)
static long a[N];
int main(void) {
    long table[3] = {4, 5, 6};
    #pragma omp parallel private(table)
    {
        #pragma omp for
        for (int i = 0; i < N; i++) a[i] = table[i % 3];
    }
    printf("%ld\n", a[7]);
}
//// output_in_any_order: omp-unsafe-call repaired | printf
int main(void) {
    #pragma omp parallel for
    for (int i = 0; i < 99; i++)
        if (i * i % 7 == 2) printf("%d\n", i);
}
//// misspelt_clause: omp-ignored-pragma refused repaired | write `reduction`
int main(void) {
    long sum = 0;
    #pragma omp parallel for reducton(+:sum)
    for (int i = 0; i < N; i++) sum += i;
    printf("%ld\n", sum);
}
//// region_without_its_for: omp-ignored-pragma repaired | shares out no work
static long a[N];
int main(void) {
    long total = 0;
    for (int i = 0; i < N; i++) a[i] = i;
    #pragma omp parallel
    {
        long mine = 0;
        for (int i = 0; i < N; i++) mine += a[i];
        #pragma omp atomic
        total += mine;
    }
    printf("%ld\n", total);
}
//// team_in_a_team: omp-ignored-pragma repaired | a team is running already
int main(void) {
    long sum = 0;
    #pragma omp parallel
    {
        #pragma omp parallel for
        for (int i = 0; i < N; i++) {
            #pragma omp atomic
            sum += i;
        }
    }
    printf("%ld\n", sum);
}
//// stream_behind_a_macro: omp-missing-clause repaired | stderr
static long a[N];
int main(void) {
    #pragma omp parallel for default(none) shared(a)
    for (int i = 0; i < N; i++) if (a[i]++) fputs("twice", stderr);
    printf("%ld\n", a[7]);
}
//// critical_that_only_adds: omp-slow seen repaired | reduction(+:sum)
int main(void) {
    long sum = 0;
    #pragma omp parallel for shared(sum)
    for (int i = 0; i < 50 * N; i++) {
        #pragma omp critical
        { sum += i % 7; }
    }
    printf("%ld\n", sum);
}
//// triangle_in_blocks: omp-slow seen repaired | schedule(dynamic
static long a[N];
int main(void) {
    #pragma omp parallel for schedule(static)
    for (int i = 0; i < N; i++) for (int j = 0; j < i; j++) a[i] += j % 3;
    printf("%ld\n", a[N - 1]);
}
//// slots_from_the_heap: omp-slow seen repaired | false sharing
int main(void) {
    long *part = calloc(64, sizeof *part), total = 0;
    #pragma omp parallel
    {
        int id = omp_get_thread_num();
        #pragma omp for
        for (int i = 0; i < 90 * N; i++) part[id] += i % 3;
    }
    for (int t = 0; t < 64; t++) total += part[t];
    free(part);
    printf("%ld\n", total);
}
//// rows_through_pointers: omp-slow seen repaired | wrong level
static void scale(int n, double *to, const double *from) {
    for (int i = 0; i < n; i++) {
        #pragma omp parallel for
        for (int j = 0; j < 40; j++) to[i * 40 + j] = 2 * from[i * 40 + j] + j;
    }
}
int main(void) {
    double *to = calloc(40 * N, sizeof *to), *from = calloc(40 * N, sizeof *from);
    scale(N, to, from);
    printf("%g\n", to[77]);
}
//// steps_that_are_too_short: omp-slow seen repaired | costs more than it saves
static long a[20], b[20];
int main(void) {
    for (int t = 0; t < 2 * N; t++) {
        #pragma omp parallel for
        for (int i = 0; i < 20; i++) b[i] = (a[i] + a[19 - i] + t) % 99;
        memcpy(a, b, sizeof a);
    }
    printf("%ld\n", a[7]);
}
//// columns_and_tiles_of_unknown_rows: clean
static void sweep(double *a, int pitch, int width, int tiles) {
    #pragma omp parallel for
    for (int x = 0; x < width; x++) for (int y = 1; y < 4; y++) a[y * pitch + x] += a[(y - 1) * pitch + x];
    #pragma omp parallel for
    for (int t = 1; t < tiles; t++) for (int y = 0; y < 4; y++) for (int x = 0; x < 4; x++) a[y * pitch + 4 * t + x] += a[y * pitch + x];
}
int main(int argc, char **argv) {
    long h = 0;
    sweep(calloc(N, sizeof(double)), 63 + argc, 59 + argc, 15 + argc);
    #ifndef _OPENMP
    #pragma omp parallel for
    #endif
    for (int i = 0; i < N; i++) h = h * 3 % 99 + i;
    #pragma omp parallel for reduction(inscan, +:h)
    for (int i = 0; i < N; i++) {
        h += i;
        #pragma omp scan inclusive(h)
        if (h < 0) abort();
    }
}
//// sum_in_a_loop_construct: omp-data-race repaired | reduction(+:sum)
int main(void) {
    long sum = 0;
    #pragma omp parallel loop shared(sum)
    for (int i = 0; i < N; i++) sum += i;
    printf("%ld\n", sum);
}
//// members_and_a_flag: omp-data-race repaired | s->
struct summary { long sum, most; int has_zero; };
static void note(struct summary *s, long value) {
    s->sum += value;
    if (value > s->most) s->most = value;
    if (!value) s->has_zero = 1;
}
int main(void) {
    struct summary all = {0};
    #pragma omp parallel for
    for (int i = 0; i < N; i++) note(&all, i * 7 % 101);
    printf("%ld %ld %d\n", all.sum, all.most, all.has_zero);
}
//// tasks_that_share_their_index: omp-data-race repaired | firstprivate(i)
int main(void) {
    int i, sum = 0;
    #pragma omp parallel
    #pragma omp single
    for (i = 0; i < 99; i++) {
        #pragma omp task
        #pragma omp atomic
        sum += i;
    }
    printf("%d\n", sum);
}
//// scratch_on_the_heap: omp-data-race repaired | `row`
static long a[N];
int main(void) {
    long *row = malloc(8 * sizeof *row);
    #pragma omp parallel for
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < 8; k++) row[k] = i * k;
        for (int k = 0; k < 8; k++) a[i] += row[7 - k] * k;
    }
    free(row);
    printf("%ld\n", a[N - 1]);
}
//// buffer_of_a_library_call: omp-data-race repaired | `text`
static long a[N];
int main(void) {
    char text[32] = "";
    #pragma omp parallel for
    for (int i = 0; i < N; i++) { sprintf(text, "%d", i); a[i] = strlen(text); }
    printf("%ld\n", a[5] + a[N - 1]);
}
//// inner_teams_share_their_sum: omp-data-race | `sum`
int main(void) {
    long sum = 0;
    #pragma omp parallel for
    for (int i = 0; i < 8; i++) {
        #pragma omp parallel for reduction(+:sum)
        for (int j = 0; j < 8; j++) sum += i * j;
    }
}
//// number_that_is_never_asked_for: omp-unset-private | `id`
int main(int argc, char **argv) {
    int id, owners[2] = {argc, 0};
    static long step;
    if (argc == 1) return 0;
    #pragma omp parallel private(id)
    if (id == owners[0]) { step = 1; step += 2; }
}
//// private_settings: omp-unset-private repaired | firstprivate(line)
struct line { long slope, base; };
static long a[N];
static long at(const struct line *line, int x) { return line->slope * x + line->base; }
int main(void) {
    struct line line = {2, 3};
    #pragma omp parallel for private(line)
    for (int i = 0; i < N; i++) a[i] = at(&line, i);
    printf("%ld\n", a[9]);
}
//// generator_in_work_by_number: omp-unsafe-call | drand48
int main(void) {
    double sum = 0;
    #pragma omp parallel reduction(+:sum)
    for (int i = omp_get_thread_num(); i < N; i += omp_get_num_threads()) sum += drand48();
}
//// words_run_together: omp-ignored-pragma repaired | write `omp parallel for`
static long a[N];
int main(void) {
    #pragma omp_parallel_for
    for (int i = 0; i < N; i++) a[i] = i;
    printf("%ld\n", a[9]);
}
//// task_without_its_index: omp-missing-clause repaired | firstprivate(i)
static long a[99];
int main(void) {
    #pragma omp parallel
    #pragma omp single
    for (int i = 0; i < 99; i++) {
        #pragma omp task default(none) shared(a)
        a[i] = i;
    }
    printf("%ld\n", a[9]);
}
//// chunk_without_a_clause: omp-missing-clause repaired | shared(chunk)
static long a[N];
int main(void) {
    int chunk = 8;
    #pragma omp parallel for default(none) shared(a) schedule(dynamic, chunk)
    for (int i = 0; i < N; i++) a[i] = i;
    printf("%ld\n", a[9]);
}
//// rows_behind_a_table: omp-slow seen | their rows lie side by side
int main(void) {
    int **rows = malloc(64 * sizeof *rows), *all = calloc(64 * 2, sizeof *all);
    for (int t = 0; t < 64; t++) rows[t] = all + 2 * t;
    #pragma omp parallel for
    for (int i = 0; i < 90 * N; i++) rows[omp_get_thread_num()][i % 2]++;
}
//// names_that_cross: omp-data-race twice repaired | critical(left)` for both
int main(void) {
    long x = 0, y = 0;
    #pragma omp parallel sections
    {
        #pragma omp section
        {
            #pragma omp critical(left)
            x += 1;
            #pragma omp critical(right)
            y += 2;
        }
        #pragma omp section
        {
            #pragma omp critical(right)
            x += 3;
            #pragma omp critical(left)
            y += 4;
        }
    }
    printf("%ld %ld\n", x, y);
}
//// negative_index_as_unsigned: clean
static int last;
int main(void) {
    long sum = 0;
    #pragma omp parallel for reduction(+:sum)
    for (long i = -4; i > -13; i--) {
        if ((unsigned)i % 64 < 44) last = i;
        sum += last;
    }
    #pragma omp parallel for
    for (long i = -1; i < 33; i++)
        if ((unsigned long)(int)((unsigned)i % 64) * 3 > 999) last++;
    #pragma omp parallel for
    for (int i = 0; i < 64; i++)
        if ((unsigned)(i * 0x4000000000000000ul + 5) > 0x7FFFFFFF) last++;
    return sum;
}
//// best_index_in_a_member: omp-data-race repaired | s->most
struct summary { long most; };
static void note(struct summary *s, long value) {
    if (value > s->most) s->most = value;
}
int main(void) {
    struct summary all = {0};
    #pragma omp parallel for
    for (int i = 0; i < N; i++) note(&all, i);
    printf("%ld\n", all.most);
}
