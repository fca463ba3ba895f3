#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "tm.h"

long total;
pthread_mutex_t lock;
struct hooks { void (*quiet)(long); void (*loud)(long); };

static void say(long n) { printf("%ld\n", n); }
static void skip(long n) { (void)n; }
static void odd(long n);
static void even(long n) { if (n) odd(n - 1); }
static void odd(long n) { if (n) even(n - 1); else usleep(1); }
static void apply(void (*action)(long)) { action(1); }
static void die(const char *why) { fputs(why, stderr); exit(1); }
static void bump(TM_ARGDECL_ALONE) { TM_SHARED_WRITE(total, 1); }
static const struct hooks hooks = {skip, say};

void calls(TM_ARGDECL long n, char *name) {
    char text[32];
    TM_BEGIN();
    even(n); // expect: tx-system-call
    apply(say); // expect: tx-system-call
    hooks.quiet(n);
    hooks.loud(n); // expect: tx-system-call
    pthread_mutex_lock(&lock); // expect: tx-system-call
    puts(name); // expect: tx-system-call
    char *copy = strdup(name); // expect: tx-raw-allocation
    free(copy); // expect: tx-raw-allocation
    assert(n > 0);
    if (n > 9) die("too many");
    snprintf(text, sizeof text, "%ld", n);
    TM_END();
    say(n);
}

void read_only(TM_ARGDECL_ALONE) {
    TM_BEGIN_RO();
    bump(TM_ARG_ALONE); // expect: tx-write-in-read-only
    TM_END();
}

long outside(TM_ARGDECL_ALONE) {
    STM_BEGIN_WR();
    STM_WRITE(total, 2);
    STM_END();
    bump(TM_ARG_ALONE); // expect: tx-access-outside
    return STM_READ(total); // expect: tx-access-outside
}

long for_other_files(TM_ARGDECL_ALONE) { return TM_SHARED_READ(total); }
