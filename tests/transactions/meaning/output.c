#include <inttypes.h>
#include <stdio.h>
#include "tm.h"

static long stock = 5;
static unsigned long long wide = 1ull << 40;

int main(void) {
    TM_THREAD_ENTER();
    int width = 4;
    TM_BEGIN();
    long left = TM_SHARED_READ(stock);
    if (left < 10) {
        char tag[8];
        enum { LOW = 3 };
        printf("%zu bytes, %d, left %*ld\n", sizeof tag, LOW, width, left); // fix
    }
    if (left > 9) puts("many"); else(printf("%5llu %ld %" PRId64 " %%ll\n", TM_SHARED_READ(wide), left, (int64_t)left));
    printf(left ? "some\n" : "none\n");
    TM_END();
}
// becomes: unsigned long long printed_
