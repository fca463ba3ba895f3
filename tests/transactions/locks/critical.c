#include <stdio.h>

static long bins[4];

int main(void) {
    long best = -1, count = 0, scale = 3;
    int i;
#pragma omp parallel for num_threads(4)
    for (i = 0; i < 2000; i++) {
        long value = i * 7 % 1999;
#pragma omp critical // convert
        {
            if (value > best) best = value;
            bins[i % 4] += scale;
        }
        if (i % 2)
#pragma omp critical
            count++;
    }
    printf("%ld %ld %ld\n", best, count, bins[1]);
}
// prints: 1998 1000 1500
// becomes: if (value > TM_SHARED_READ(best)) TM_SHARED_WRITE(best, value);
// becomes: TM_SHARED_WRITE(bins[i % 4], TM_SHARED_READ(bins[i % 4]) + scale);
