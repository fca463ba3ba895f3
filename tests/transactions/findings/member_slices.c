#include <pthread.h>
#include "tm.h"

struct job { int id, bin; };
static long own[4], bins[4];

static void *work(void *argument) {
    struct job *job = argument;
    TM_THREAD_ENTER();
    TM_BEGIN();
    TM_SHARED_WRITE(own[job->id], 1); // expect: tx-needless-barrier
    TM_SHARED_WRITE(bins[job->bin], 1);
    TM_END();
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    struct job jobs[4];
    for (int i = 0; i < 4; i++) {
        jobs[i].id = i;
        jobs[i].bin = i % 2;
        pthread_create(&threads[i], NULL, work, &jobs[i]);
    }
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}
