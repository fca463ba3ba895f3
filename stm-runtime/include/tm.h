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

/* These are not STAMP's. stm.h describes them. */
#define TM_CALLEE() STM_CALLEE()
#define TM_QUIESCE_IF_OUTSIDE() STM_QUIESCE_IF_OUTSIDE()
#define TM_IRREVOCABLE() STM_IRREVOCABLE()
#define TM_SHARED_READ_ALL(var) STM_READ_ALL(var)
#define TM_SHARED_WRITE_ALL(var, value) STM_WRITE_ALL(var, value)
#define TM_CALLOC(count, size) STM_CALLOC(count, size)
#define TM_STRDUP(text) STM_STRDUP(text)
#define TM_MEMCPY(to, from, size) STM_MEMCPY(to, from, size)
#define TM_MEMMOVE(to, from, size) STM_MEMMOVE(to, from, size)
#define TM_MEMSET(to, byte, size) STM_MEMSET(to, byte, size)
#define TM_MEMCMP(first, second, size) STM_MEMCMP(first, second, size)
#define TM_STRCMP(first, second) STM_STRCMP(first, second)
#define TM_STRNCMP(first, second, size) STM_STRNCMP(first, second, size)
#define TM_STRLEN(text) STM_STRLEN(text)
#define TM_STRCPY(to, from) STM_STRCPY(to, from)
#define TM_DEFERRED(stream) STM_DEFERRED(stream)
#define TM_DEFERRED_FFLUSH(stream) STM_DEFERRED_FFLUSH(stream)
#define TM_DEFERRED_WRITE(descriptor, bytes, size) STM_DEFERRED_WRITE(descriptor, bytes, size)
#define TM_DEFERRED_PERROR(text) STM_DEFERRED_PERROR(text)
#define TM_ORDER(order) STM_ORDER(order)
#define TM_ORDER_NEXT(order) STM_ORDER_NEXT(order)
#define TM_ORDER_LEAVE() STM_ORDER_LEAVE()
#define TM_WITHIN(index, length) STM_WITHIN(index, length)
#define TM_OWN(pointer) STM_OWN(pointer)
#define TM_FETCH(local, from, size) STM_FETCH(local, from, size)
#define TM_ADD(var, amount) STM_ADD(var, amount)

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
