/* Adds up the time that a run spends in some loops. It names the C library by symbol, so that it needs no header. */
#ifndef __PARLENS_CLOCK
#define __PARLENS_CLOCK
extern int __parlens_clock_gettime(int, long *) __asm__("clock_gettime");
extern char *__parlens_getenv(const char *) __asm__("getenv");
extern int __parlens_open(const char *, int, ...) __asm__("open");
extern int __parlens_dprintf(int, const char *, ...) __asm__("dprintf");
extern int __parlens_close(int) __asm__("close");

static struct __parlens_clock { long depth, total; } __parlens_clocks[__PARLENS_CLOCKS];

static long __parlens_now(void) {
    long now[2];
    __parlens_clock_gettime(1 /* CLOCK_MONOTONIC */, now);
    return now[0] * 1000000000 + now[1];
}

__attribute__((unused, noinline)) static struct __parlens_clock *__parlens_go(int loop) {
    if (__parlens_clocks[loop].depth++ == 0) __parlens_clocks[loop].total -= __parlens_now();
    return &__parlens_clocks[loop];
}

__attribute__((unused, noinline)) static void __parlens_stop(struct __parlens_clock **clock) {
    if (--(*clock)->depth == 0) (*clock)->total += __parlens_now();
}

__attribute__((destructor)) static void __parlens_tell(void) {
    const char *path = __parlens_getenv("PARLENS_CLOCKS");
    int loop, file = path ? __parlens_open(path, 02001 /* O_WRONLY | O_APPEND */) : -1;
    for (loop = 0; loop < __PARLENS_CLOCKS && file >= 0; loop++) {
        long open = __parlens_clocks[loop].depth > 0 ? __parlens_now() : 0;
        if (__parlens_clocks[loop].total) __parlens_dprintf(file, "%d %ld\n", loop, __parlens_clocks[loop].total + open);
    }
    if (file >= 0) __parlens_close(file);
}
#endif
