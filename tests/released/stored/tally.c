/* Two threads count random draws into a shared table, one tiny transaction a draw.
 * `parlens tune tally.c` finds how many draws belong in one transaction. */
#include <pthread.h>
#include <stdio.h>

#include "tm.h"

enum { THREADS = 2, BINS = 1 << 16, DRAWS = 4000000 };

static long tally[BINS];

static void *draw(void *number)
{
    TM_THREAD_ENTER();
    unsigned state = 1, first = (long)number * (BINS / THREADS);
    for (long i = 0; i < DRAWS; i++) {
        state = state * 1664525 + 1013904223;
        /* Each thread favours its own part of the table. */
        unsigned bin = (first + (state >> 16) % (i % 1024 ? BINS / THREADS : BINS)) % BINS;
        TM_BEGIN();
        TM_SHARED_WRITE(tally[bin], TM_SHARED_READ(tally[bin]) + 1);
        TM_END();
    }
    TM_THREAD_EXIT();
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long checksum = 0;
    TM_STARTUP(THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, draw, (void *)i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    TM_SHUTDOWN();
    for (long bin = 0; bin < BINS; bin++)
        checksum += tally[bin] * (bin % 101);
    printf("checksum %ld\n", checksum);
    return 0;
}
