#include <pthread.h>
#include "tm.h"

long x = 100, moving = 25;
static long blocks[100], rows[4][8], same[4], shifted[100], mixed[4], skipping[100], resized[100], lent[4], *heap;
long *alias = lent;

static void fill(TM_ARGDECL long id) {
    long chunk = x / 4, low = id * chunk, high = low + chunk;
    TM_BEGIN();
    for (long j = low; j < high; j++) TM_SHARED_WRITE(blocks[j], j); // expect: tx-needless-barrier
    for (long j = 0; j < chunk; j++) TM_SHARED_WRITE(heap[low + j], j); // expect: tx-needless-barrier
    TM_SHARED_WRITE(rows[id][3], 1); // expect: tx-needless-barrier
    TM_SHARED_WRITE(same[id / 2], 1);
    for (long j = low; j < high; j++) TM_SHARED_WRITE(shifted[j], TM_SHARED_READ(shifted[j + 1]));
    TM_SHARED_WRITE(mixed[id], TM_SHARED_READ(mixed[0]));
    for (long j = id; j < x; j += 2) TM_SHARED_WRITE(skipping[j], 1);
    for (long j = id * moving; j < (id + 1) * moving; j++) TM_SHARED_WRITE(resized[j], 1);
    TM_SHARED_WRITE(lent[id], 1);
    TM_END();
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    fill(TM_ARG *(int *)number);
    TM_THREAD_EXIT();
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    int numbers[4];
    heap = malloc(100 * sizeof *heap);
    for (int i = 0; i < 4; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, work, &numbers[i]);
    }
    moving = 10;
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    free(heap);
}
