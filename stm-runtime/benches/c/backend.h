/* One set of names for the three ways to make a block atomic, so that all run the same workload source. */
#ifndef BACKEND_H
#define BACKEND_H

#include <pthread.h>
#include <stdlib.h>

#if defined(WITH_PARLENS)

#include "tm.h"
#define ATOMIC(...) do { TM_BEGIN(); __VA_ARGS__; TM_END(); } while (0)

#else

#define TM_ARG
#define TM_ARGDECL
#define TM_THREAD_ENTER() (void)0
#define TM_THREAD_EXIT() (void)0
#define TM_SHARED_READ(var) (var)
#define TM_SHARED_WRITE(var, value) ((var) = (value))
#define TM_MALLOC(size) malloc(size)
#define TM_FREE(block) free(block)

#if defined(WITH_LIBITM)
#define ATOMIC(...) __transaction_atomic { __VA_ARGS__; }
#pragma GCC diagnostic ignored "-Wclobbered"
#else
static pthread_mutex_t global = PTHREAD_MUTEX_INITIALIZER;
#define ATOMIC(...) do { pthread_mutex_lock(&global); __VA_ARGS__; pthread_mutex_unlock(&global); } while (0)
#endif

#endif
#endif
