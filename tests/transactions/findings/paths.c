#include <setjmp.h>
#include <stdio.h>
#include "tm.h"

#define ATOMIC_BEGIN TM_BEGIN()
#define LEAVE_IF(c) if (c) return

long total;
jmp_buf away;

void guarded(TM_ARGDECL int shared) {
    if (shared) TM_BEGIN();
    if (!shared) puts("alone");
    if (shared != 0) TM_END();
}

void half_guarded(TM_ARGDECL int shared) {
    if (shared) TM_BEGIN();
    TM_END(); // expect: tx-unbalanced
}

int both_ways(TM_ARGDECL int n) {
    ATOMIC_BEGIN;
    for (int i = 0; i < n; i++) {
        if (TM_SHARED_READ(total) == i) break;
    }
    switch (n) {
    case 0: TM_END(); puts("none"); return 0;
    case 1: TM_RESTART();
    default: break;
    }
    TM_BEGIN();
    TM_END();
    TM_SHARED_WRITE(total, n);
    TM_END();
    return 1;
}

static void finish(TM_ARGDECL_ALONE) { TM_END(); }

void ended_by_callee(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    finish(TM_ARG_ALONE);
    puts("done");
}

void hidden(TM_ARGDECL int n) {
    TM_BEGIN();
    LEAVE_IF(n == 0); // expect: tx-unbalanced
    if (n == 1) longjmp(away, 1); // expect: tx-unbalanced
    TM_END();
    TM_END(); // expect: tx-unbalanced
}

void never_ended(TM_ARGDECL_ALONE) {
    TM_BEGIN();
} // expect: tx-unbalanced
