#include <omp.h>
#include "tm.h"

static long counter[100], last[100];

int main(void) {
    int x = 100, shared;
#pragma omp parallel
    {
        TM_THREAD_ENTER();
        int count = omp_get_num_threads(), id = omp_get_thread_num();
        int low = (x * id) / count, high = (x * (id + 1)) / count;
        shared = id;
        TM_BEGIN();
        for (int j = low; j < high; j++) TM_SHARED_WRITE(counter[j], 3 + j); // expect: tx-needless-barrier
        TM_END();
        TM_BEGIN();
        TM_SHARED_WRITE(last[shared], 1);
        TM_END();
    }
}
