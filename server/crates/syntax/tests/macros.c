/* Preprocessed by the front end and by the compiler, which must agree. */
#include <assert.h>
#include <complex.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SELF SELF + 1
#define PING(x) PONG(x) + 1
#define PONG(x) PING(x) + 2
#define LATE PING
#define QUOTE(x) #x
#define VALUE(x) QUOTE(x)
#define JOIN(a, b) a##b
#define JOIN3(a, b, c) a ## b ## c
#define LOG(format, ...) printf(format, ##__VA_ARGS__)
#define NAMED(rest...) call(0, rest)
#define MAYBE(a, ...) call(a __VA_OPT__(,) __VA_ARGS__)
#define EMPTY
#define SPL\
IT 7

#if defined SELF && (1 ? 2 : 1 / 0) == 2 && -1 > 0u && 'a' == 97 && !UNDEFINED && __has_include(<stdio.h>)
int chosen;
#elif 1
int not_chosen;
#endif
#if 0
it's not C
#else
int SELF, LATE(SELF), PING EMPTY (3), JOIN(SPL, IT), JOIN(, x), JOIN3(1, , 2), JOIN3(, , ) y;
#endif
#pragma push_macro("SPLIT")
#undef SPLIT
int SPLIT;
#pragma pop_macro("SPLIT")

void uses(va_list list) {
    LOG("a"); LOG("b", 1, (2, 3)); NAMED(1, 2); MAYBE(1); MAYBE(1, 2);
    puts(QUOTE( a  "b\n"  + 'c' ) VALUE(SPLIT) VALUE(__LINE__) PRId64);
    assert(isnan(NAN) || isdigit(INT_MAX) || errno == EINTR || S_ISDIR(va_arg(list, int)));
}
