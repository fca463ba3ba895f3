#include "threads.h"
#include "tm.h"

struct account { double balance; int visits; };
static struct account bank;
static long total, tickets, slots[THREADS * ROUNDS];

static void visit(TM_ARGDECL struct account *account) {
    TM_BEGIN_RO();
    TM_SHARED_WRITE_F(account->balance, account->balance + 0.5); // expect: tx-write-in-read-only tx-plain-access
    TM_END();
}

static void *work(void *number) {
    TM_THREAD_ENTER();
    for (int i = 0; i < ROUNDS; i++) {
        visit(TM_ARG &bank);
        TM_BEGIN();
        total += 1 + 1; // expect: tx-plain-access
        long ticket = tickets++; // expect: tx-plain-access
        TM_SHARED_WRITE(slots[ticket], 1);
        bank.visits = bank.visits + 1; // expect: tx-plain-access
        TM_END();
    }
    TM_THREAD_EXIT();
    return number;
}

static void report(void) {
    long used = 0;
    for (int i = 0; i < THREADS * ROUNDS; i++) used += slots[i];
    printf("%.1f %d %ld %ld\n", bank.balance, bank.visits, total, used);
}
// prints: 1000.0 2000 4000 2000
