/* The TM_* names for programs that have no tm.h of their own. They are the
 * ones STAMP uses, and each maps to one STM_* macro of stm.h. */
#ifndef PARLENS_TM_H
#define PARLENS_TM_H

#include <stdlib.h>

#include "stm.h"

/* A function that runs transactions takes the thread's descriptor:
 *     void pay(TM_ARGDECL long amount);     called as     pay(TM_ARG 10); */
#define TM_ARG_ALONE STM_SELF
#define TM_ARG TM_ARG_ALONE,
#define TM_ARGDECL_ALONE STM_THREAD_T *STM_SELF __attribute__((unused))
#define TM_ARGDECL TM_ARGDECL_ALONE,
#define TM_CALLABLE

#define TM_STARTUP(threads) ((void)(threads), STM_STARTUP())
#define TM_SHUTDOWN() STM_SHUTDOWN()
#define TM_THREAD_ENTER() TM_ARGDECL_ALONE = STM_NEW_THREAD()
#define TM_THREAD_EXIT() STM_FREE_THREAD(STM_SELF)

#define TM_BEGIN() STM_BEGIN_WR()
#define TM_BEGIN_RO() STM_BEGIN_RD()
#define TM_END() STM_END()
#define TM_RESTART() STM_RESTART()
#define TM_QUIESCE() STM_QUIESCE()

#define TM_SHARED_READ(var) STM_READ(var)
#define TM_SHARED_READ_P(var) STM_READ(var)
#define TM_SHARED_READ_F(var) STM_READ(var)
#define TM_SHARED_WRITE(var, value) STM_WRITE(var, value)
#define TM_SHARED_WRITE_P(var, value) STM_WRITE(var, value)
#define TM_SHARED_WRITE_F(var, value) STM_WRITE(var, value)
#define TM_LOCAL_WRITE(var, value) STM_LOCAL_WRITE(var, value)
#define TM_LOCAL_WRITE_P(var, value) STM_LOCAL_WRITE(var, value)
#define TM_LOCAL_WRITE_F(var, value) STM_LOCAL_WRITE(var, value)

/* Only a hint. Dropping a read would give up opacity, so the read is kept. */
#define TM_EARLY_RELEASE(var) ((void)sizeof(var))

#define TM_MALLOC(size) STM_MALLOC(size)
#define TM_FREE(block) STM_FREE(block)
#define P_MALLOC(size) malloc(size)
#define P_FREE(block) free(block)

/* STAMP can also run in a simulator. Outside one, its names for that come to this. */
#ifndef MAIN
#define MAIN(argc, argv) int main(int argc, char **argv)
#define MAIN_RETURN(status) return status
#endif
#ifndef GOTO_SIM
#define GOTO_SIM()
#define GOTO_REAL()
#define IS_IN_SIM() (0)
#define SIM_GET_NUM_CPU(count)
#endif
#ifndef TM_PRINTF
#define TM_PRINTF printf
#define TM_PRINT0 printf
#define TM_PRINT1 printf
#define TM_PRINT2 printf
#define TM_PRINT3 printf
#endif
#ifndef P_MEMORY_STARTUP
#define P_MEMORY_STARTUP(threads)
#define P_MEMORY_SHUTDOWN()
#endif

#endif
