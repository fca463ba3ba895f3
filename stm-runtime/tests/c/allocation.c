/* Threads replace blocks without pause while one of them naps inside transactions. The napper's block must outlive
 * its nap, the blocks alive at once must stay within the documented bound, and none may be left at the end.
 * Link with --wrap=malloc and --wrap=free. */
#include <malloc.h>

#include "harness.h"

enum { SLOTS = 16, BLOCK = 20000, BOUND_PER_THREAD = 2 << 20 };
static long *slots[SLOTS], live, allocated;

void *__real_malloc(size_t size);
void __real_free(void *block);

static int is_ours(void *block) { return malloc_usable_size(block) - BLOCK < 64; }

void *__wrap_malloc(size_t size) {
    void *block = __real_malloc(size);
    if (is_ours(block)) {
        BUMP(allocated);
        CHECK(BUMP(live) <= SLOTS + THREADS * (BOUND_PER_THREAD / BLOCK + 4));
    }
    return block;
}

void __wrap_free(void *block) {
    if (is_ours(block)) {
        __atomic_sub_fetch(&live, 1, __ATOMIC_SEQ_CST);
        ((volatile long *)block)[8] = -1;
    }
    __real_free(block);
}

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) {
        long **slot = &slots[next_random() % SLOTS];
        TM_BEGIN();
        long *old = TM_SHARED_READ_P(*slot);
        if (id == 0 && round % (rounds / 8) == 0) {
            usleep(20000);
            CHECK(!old || old[8] == slot - slots);
        } else {
            long *fresh = TM_MALLOC(BLOCK);
            fresh[8] = slot - slots;
            CHECK(!old || TM_SHARED_READ(old[8]) == slot - slots);
            TM_SHARED_WRITE_P(*slot, fresh);
            TM_FREE(old);
            if (next_random() % 16 == 0) TM_RESTART();
        }
        TM_END();
    }
}

int main(int argc, char **argv) {
    stress(argc, argv, work);
    for (int i = 0; i < SLOTS; i++) free(slots[i]);
    CHECK(allocated >= (THREADS - 1) * rounds);
    CHECK(live == 0);
}
