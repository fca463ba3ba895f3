/* Must not compile unless TYPE has 1, 2, 4 or 8 bytes and the member is aligned. */
#include "tm.h"

struct ATTRIBUTES record {
    char before;
    TYPE member;
} record;

int main(void) {
    TM_THREAD_ENTER();
    TM_BEGIN();
    TYPE copy = TM_SHARED_READ(record.member);
    TM_END();
    return (int)copy;
}
