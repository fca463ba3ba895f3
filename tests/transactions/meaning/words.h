/* A runtime whose barriers move one machine word whatever they are given, and whose local write has no undo. */
#include <stdint.h>

#define TM_BEGIN() ((void)0)
#define TM_END() ((void)0)
#define TM_SHARED_READ(var) word_load(&(var))
#define TM_SHARED_READ_P(var) ((void *)word_load(&(var)))
#define TM_SHARED_READ_F(var) ((float)word_load(&(var)))
#define TM_SHARED_WRITE(var, value) word_store(&(var), (intptr_t)(value))
#define TM_SHARED_WRITE_P(var, value) word_store(&(var), (intptr_t)(value))
#define TM_SHARED_WRITE_F(var, value) word_store(&(var), (intptr_t)(float)(value))
#define TM_LOCAL_WRITE(var, value) ((var) = (value))

typedef intptr_t __attribute__((may_alias)) word;
static inline intptr_t word_load(void *at) { return *(word *)at; }
static inline void word_store(void *at, intptr_t value) { *(word *)at = value; }
