/* Four threads sell from one stock. `sell` has a fault, for parlens to find and fix. */
#include <pthread.h>
#include <stdio.h>

#include "tm.h"

static long stock = 1000;

static int sell(TM_ARGDECL_ALONE)
{
    TM_BEGIN();
    long left = TM_SHARED_READ(stock);
    if (left == 0)
        return 0;
    TM_SHARED_WRITE(stock, left - 1);
    TM_END();
    return 1;
}

static void *shop(void *sold)
{
    TM_THREAD_ENTER();
    for (int customer = 0; customer < 400; customer++)
        *(int *)sold += sell(TM_ARG_ALONE);
    TM_THREAD_EXIT();
    return NULL;
}

int main(void)
{
    pthread_t shops[4];
    int sold[4] = {0};
    TM_STARTUP(4);
    for (int i = 0; i < 4; i++)
        pthread_create(&shops[i], NULL, shop, &sold[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(shops[i], NULL);
    TM_SHUTDOWN();
    printf("%d sold\n", sold[0] + sold[1] + sold[2] + sold[3]);
    return 0;
}
