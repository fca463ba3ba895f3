/* What instrumented code needs from the probe. This text is placed before a compiler's own
   preprocessed output, so it has no directives and must be valid in every C dialect. */

struct __parlens_counters {
    unsigned long executions, iterations, operations, most_iterations, empty_executions;
    /* Not zero while the probe wants to be asked before each execution. */
    unsigned long wanted;
    /* The innermost running loop at its last execution. */
    unsigned long caller;
};
extern struct __parlens_counters __parlens_loops[];
/* Each thread's own. The probe finds it at a fixed distance from the thread pointer. */
struct __parlens_thread {
    unsigned long operations;
    /* The innermost running loop, counted from 1; whether the recorder counts this thread's loops; and whether the
       thread may know which one it is. */
    unsigned current, is_recorded, is_marked, is_busy;
    void *worker;
};
__attribute__((weak, visibility("default"), tls_model("initial-exec"))) __thread struct __parlens_thread __parlens_own;
/* Not zero while some running loop is watched: 1 if each access is checked, 2 if only the ranges of addresses count,
   and 3 if the start of a variable's life counts too. */
extern unsigned __parlens_watching;
/* For each of the first sites, the addresses at which it need not call the probe. */
struct __parlens_pass {
    unsigned long low, span;
};
extern struct __parlens_pass __parlens_passes[];


void __parlens_start(const char *folder, struct __parlens_thread *own);
void __parlens_finish(void);
/* The loop's inputs start with its addresses. */
int __parlens_wants(unsigned loop, const volatile void *const *inputs, unsigned addresses, unsigned count, unsigned long array_size);
unsigned __parlens_enter(unsigned loop, int watch);
void __parlens_moved(struct __parlens_counters *counters);
void __parlens_next(unsigned depth);
void __parlens_leave(unsigned *depth);
void __parlens_read(const volatile void *address, unsigned long size, unsigned site);
void __parlens_write(const volatile void *address, unsigned long size, unsigned site);
void __parlens_update(const volatile void *address, unsigned long size, unsigned site);
/* An update whose result is used. */
void __parlens_consume(const volatile void *address, unsigned long size, unsigned site);
void __parlens_call(unsigned site);
void __parlens_fresh(const volatile void *address, unsigned long size);
void __parlens_on_stack(const volatile void *address, unsigned long size);
void __parlens_allocated(const volatile void *address, unsigned long size);
void __parlens_freed(void *address, unsigned site);

/* A traced loop writes the addresses that it touches into a table, a row for each iteration.
   The last columns of a row are the tests, which also run once before the first row. */
struct __parlens_column {
    /* The mode is 1 for a read, 2 for a write, and 3 for both. */
    unsigned site, size, mode;
};
struct __parlens_body {
    struct __parlens_column *columns;
    unsigned loop, count, tests, weight;
};
const volatile void **__parlens_trace(const struct __parlens_body *body, int watch);
void __parlens_rows(const struct __parlens_body *body, const volatile void **end, int has_ended);

/* One execution of an innermost loop that runs without hooks. */
struct __parlens_tally {
    struct __parlens_counters *counters;
    unsigned long weight, iterations, operations;
};

void __parlens_counted(unsigned loop, unsigned long executions, unsigned long iterations, unsigned long operations, unsigned caller);

static __inline__ __attribute__((always_inline, unused)) void __parlens_count(struct __parlens_tally *tally) {
    struct __parlens_counters *counters = tally->counters;
    unsigned long operations = tally->operations + tally->weight * tally->iterations;
    __parlens_own.operations += operations;
    if (__builtin_expect(!__parlens_own.is_recorded, 0)) {
        __parlens_counted(counters - __parlens_loops, 1, tally->iterations, operations, __parlens_own.current);
        return;
    }
    if (__builtin_expect(counters->caller != __parlens_own.current, 0)) __parlens_moved(counters);
    counters->executions++;
    counters->iterations += tally->iterations;
    counters->operations += operations;
    if (tally->iterations > counters->most_iterations) counters->most_iterations = tally->iterations;
    if (!tally->iterations) counters->empty_executions++;
}

/* Around OpenMP's constructs and the libraries' locks. probe/src/threads/hooks.rs describes each. */
int __parlens_thread_number(void) __asm__("omp_get_thread_num");
int __parlens_team_size(void) __asm__("omp_get_num_threads");
void *__parlens_fork(unsigned site);
void __parlens_join(void **team);
void __parlens_arrive(void *team, int number, int size, void *stack_top);
void __parlens_depart(void *team);
void __parlens_wait(void);
void __parlens_passed_barrier(void);
void __parlens_share(unsigned depth, unsigned site, int is_static, unsigned long chunk);
void __parlens_part(int begins);
void __parlens_acquired(unsigned long lock, int is_read, unsigned site);
void __parlens_releasing(unsigned long lock);
void __parlens_atomic(const volatile void *address, unsigned long size, unsigned site, int write, unsigned construct);
int __parlens_unknown_order(const int *unused);
unsigned __parlens_spawn(int is_deferred, int is_final);
/* The kind is 0 for in, 1 for out, 2 for inoutset, and 3 for mutexinoutset. */
void __parlens_depend(unsigned task, unsigned kind, const volatile void *address);
void __parlens_spawned(unsigned task);
unsigned __parlens_split(unsigned whole);
struct __parlens_turn {
    void *outer, *stack_top;
};
struct __parlens_turn __parlens_resume(unsigned task, void *stack_top);
void __parlens_suspend(struct __parlens_turn *turn);
void __parlens_awaited_children(void);
unsigned __parlens_open_group(void);
void __parlens_close_group(unsigned first);

/* One iteration of a taskloop. */
struct __parlens_stint {
    unsigned loop, caller;
    unsigned long operations;
};
static __inline__ __attribute__((unused)) void __parlens_worked(struct __parlens_stint *stint) {
    __parlens_counted(stint->loop, 0, 1, __parlens_own.operations - stint->operations, stint->caller);
}

/* Library functions that allocate or touch memory. Each takes the site of its call first. */

static __inline__ __attribute__((unused)) void *__parlens_new(void *block, unsigned long size) {
    if (block) __parlens_allocated(block, size);
    return block;
}

static __inline__ __attribute__((unused)) void *__parlens_malloc(unsigned site, unsigned long size) {
    return __parlens_new(__builtin_malloc(size), size);
}

static __inline__ __attribute__((unused)) void *__parlens_calloc(unsigned site, unsigned long count, unsigned long size) {
    return __parlens_new(__builtin_calloc(count, size), count * size);
}

void *__parlens_real_aligned_alloc(unsigned long, unsigned long) __asm__("aligned_alloc");
static __inline__ __attribute__((unused)) void *__parlens_aligned_alloc(unsigned site, unsigned long alignment, unsigned long size) {
    return __parlens_new(__parlens_real_aligned_alloc(alignment, size), size);
}

int __parlens_real_posix_memalign(void **, unsigned long, unsigned long) __asm__("posix_memalign");
static __inline__ __attribute__((unused)) int __parlens_posix_memalign(unsigned site, void **block, unsigned long alignment, unsigned long size) {
    int error = __parlens_real_posix_memalign(block, alignment, size);
    __parlens_write(block, sizeof *block, site);
    if (!error) __parlens_new(*block, size);
    return error;
}

static __inline__ __attribute__((unused)) void *__parlens_realloc(unsigned site, void *block, unsigned long size) {
    __parlens_freed(block, site);
    return __parlens_new(__builtin_realloc(block, size), size);
}

static __inline__ __attribute__((unused)) void __parlens_free(unsigned site, void *block) {
    __parlens_freed(block, site);
    __builtin_free(block);
}

static __inline__ __attribute__((unused)) void *__parlens_memmove(unsigned site, void *to, const void *from, unsigned long size) {
    __parlens_own.operations += size / 16;
    if (__parlens_watching) __parlens_read(from, size, site), __parlens_write(to, size, site);
    return __builtin_memmove(to, from, size);
}

static __inline__ __attribute__((unused)) void *__parlens_memcpy(unsigned site, void *to, const void *from, unsigned long size) {
    return __parlens_memmove(site, to, from, size);
}

static __inline__ __attribute__((unused)) void *__parlens_memset(unsigned site, void *to, int byte, unsigned long size) {
    __parlens_own.operations += size / 16;
    if (__parlens_watching) __parlens_write(to, size, site);
    return __builtin_memset(to, byte, size);
}

static __inline__ __attribute__((unused)) int __parlens_memcmp(unsigned site, const void *a, const void *b, unsigned long size) {
    if (__parlens_watching) __parlens_read(a, size, site), __parlens_read(b, size, site);
    return __builtin_memcmp(a, b, size);
}

static __inline__ __attribute__((unused)) const char *__parlens_string(unsigned site, const char *text) {
    if (__parlens_watching) __parlens_read(text, __builtin_strlen(text) + 1, site);
    return text;
}

static __inline__ __attribute__((unused)) unsigned long __parlens_strlen(unsigned site, const char *text) {
    return __builtin_strlen(__parlens_string(site, text));
}

static __inline__ __attribute__((unused)) int __parlens_strcmp(unsigned site, const char *a, const char *b) {
    return __builtin_strcmp(__parlens_string(site, a), __parlens_string(site, b));
}

static __inline__ __attribute__((unused)) char *__parlens_strcpy(unsigned site, char *to, const char *from) {
    return __parlens_memmove(site, to, from, __builtin_strlen(from) + 1);
}

void __parlens_real_exit(int) __asm__("_exit") __attribute__((noreturn));
static __inline__ __attribute__((unused, noreturn)) void __parlens__exit(unsigned site, int status) {
    __parlens_finish();
    __parlens_real_exit(status);
}

static __inline__ __attribute__((unused, noreturn)) void __parlens__Exit(unsigned site, int status) {
    __parlens__exit(site, status);
}
