#include <stdio.h>
#include "tm.h"

static long total;

int main(void)
{
    TM_THREAD_ENTER();
    for (long i = 0; i < 128; i++) {
        TM_BEGIN();
        TM_SHARED_WRITE(total, TM_SHARED_READ(total) + 1);
        TM_END();
    }
    TM_THREAD_EXIT();
    return printf("%ld\n", total) < 0;
}
