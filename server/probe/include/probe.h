/* What instrumented code needs from the probe. This text is placed before a compiler's own
   preprocessed output, so it has no directives and must be valid in every C dialect. */

struct __parlens_counters {
    unsigned long executions, iterations, operations, most_iterations, empty_executions;
    /* Not zero while the probe wants to be asked before each execution. */
    unsigned long wanted;
    /* What __parlens_current was at its last execution. */
    unsigned long caller;
};
extern struct __parlens_counters __parlens_loops[];
extern unsigned long __parlens_operations;
/* Not zero while some running loop is watched. */
extern unsigned __parlens_watching;
/* The innermost running loop, counted from 1. */
extern unsigned __parlens_current;

void __parlens_start(const char *folder);
void __parlens_finish(void);
int __parlens_wants(unsigned loop, const volatile void *const *addresses, unsigned count, unsigned long array_size);
unsigned __parlens_enter(unsigned loop, int watch);
void __parlens_moved(struct __parlens_counters *counters);
void __parlens_next(unsigned depth);
void __parlens_leave(unsigned *depth);
void __parlens_read(const volatile void *address, unsigned long size, unsigned site);
void __parlens_write(const volatile void *address, unsigned long size, unsigned site);
void __parlens_update(const volatile void *address, unsigned long size, unsigned site);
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

static __inline__ __attribute__((always_inline, unused)) void __parlens_count(struct __parlens_tally *tally) {
    struct __parlens_counters *counters = tally->counters;
    unsigned long operations = tally->operations + tally->weight * tally->iterations;
    if (__builtin_expect(counters->caller != __parlens_current, 0)) __parlens_moved(counters);
    counters->executions++;
    counters->iterations += tally->iterations;
    counters->operations += operations;
    if (tally->iterations > counters->most_iterations) counters->most_iterations = tally->iterations;
    if (!tally->iterations) counters->empty_executions++;
    __parlens_operations += operations;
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
    __parlens_operations += size / 16;
    if (__parlens_watching) __parlens_read(from, size, site), __parlens_write(to, size, site);
    return __builtin_memmove(to, from, size);
}

static __inline__ __attribute__((unused)) void *__parlens_memcpy(unsigned site, void *to, const void *from, unsigned long size) {
    return __parlens_memmove(site, to, from, size);
}

static __inline__ __attribute__((unused)) void *__parlens_memset(unsigned site, void *to, int byte, unsigned long size) {
    __parlens_operations += size / 16;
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
