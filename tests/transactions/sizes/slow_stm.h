/* Another STM, as far as the tests need one: a global lock, and a begin that costs a millisecond. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t stm_lock = PTHREAD_MUTEX_INITIALIZER;

#define STM_THREAD_T void
#define STM_SELF stm_self
#define STM_NEW_THREAD() NULL
#define STM_FREE_THREAD(thread) ((void)(thread))
#define STM_BEGIN_WR() (usleep(1000), pthread_mutex_lock(&stm_lock))
#define STM_END() pthread_mutex_unlock(&stm_lock)
#define STM_READ(var) (var)
#define STM_WRITE(var, value) ((var) = (value))
