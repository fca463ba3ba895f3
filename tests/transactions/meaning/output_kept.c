#include <stdio.h>
#include "tm.h"

#ifndef OTHER
#define NOTE(text) puts(text)
#else
#define NOTE(text) ((void)0)
#endif

static long stock = 5;

int main(void) {
    TM_THREAD_ENTER();
    TM_BEGIN();
#ifndef OTHER
    printf("%ld\n", TM_SHARED_READ(stock)); // fix
#endif
    TM_END();
    TM_BEGIN();
    puts("first"); // keep: `#if`
#ifdef OTHER
    puts("second");
#endif
    TM_END();
    TM_BEGIN();
    NOTE("note"); // keep: `#if`
    TM_END();
    TM_BEGIN();
    int written;
    printf("%ld%n\n", TM_SHARED_READ(stock), &written); // fix
    TM_END();
    TM_BEGIN();
    puts("last words"); // keep: can end before
    if (TM_SHARED_READ(stock) < 0) exit(3);
    TM_END();
}
