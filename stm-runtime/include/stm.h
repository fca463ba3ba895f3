/* The C interface of the parlens software transactional memory.
 * Link with -lparlens-stm -lpthread. Use the STM_* macros at the end of this
 * file, or the TM_* names of tm.h; everything named parlens_stm_* is private. */
#ifndef PARLENS_STM_H
#define PARLENS_STM_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(__linux__) || __SIZEOF_POINTER__ != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the parlens STM needs 64-bit little-endian Linux"
#endif

/* gcc flags nearly every local that is live across a begin, changed or not.
 * `parlens check` reports the ones that a retry does get wrong. */
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

#define PARLENS_STM_INLINE static __inline__ __attribute__((always_inline, unused))
#define PARLENS_STM_TEXT(line) #line
#define PARLENS_STM_LINE(line) PARLENS_STM_TEXT(line)
#define PARLENS_STM_HERE __FILE__ ":" PARLENS_STM_LINE(__LINE__)

/* The library checks these against its own when a thread enters. */
#define PARLENS_STM_STRIPE_SHIFT 5
#define PARLENS_STM_STRIPE_BITS 18
#define PARLENS_STM_OWNER_BITS 12
#define PARLENS_STM_LAYOUT \
    (1u << 24 | PARLENS_STM_STRIPE_SHIFT << 16 | PARLENS_STM_STRIPE_BITS << 8 | PARLENS_STM_OWNER_BITS)

/* The head of a thread's descriptor. The rest is known only to the library. */
typedef struct parlens_stm_thread {
    union {
        jmp_buf registers;
        uint64_t room[64];
    } checkpoint;
    const volatile void **read_next;
    const volatile void **read_end; /* equals read_next outside a transaction */
    const uint64_t *locks;
    uint64_t newest; /* the largest lock word that belongs to the snapshot */
    uint64_t owner;
    unsigned char direct; /* no other transaction can be running */
} parlens_stm_thread;

typedef struct parlens_stm_loaded {
    uint64_t bits;
    uint64_t retry;
} parlens_stm_loaded;

#ifdef __cplusplus
extern "C" {
#endif

/* A function that reports `retry` has rolled back and begun the next attempt.
 * The jump is left to this header, so that it never crosses a Rust frame. */
void parlens_stm_startup(void);
void parlens_stm_shutdown(const char *site);
parlens_stm_thread *parlens_stm_enter(unsigned layout, const char *site);
void parlens_stm_exit(parlens_stm_thread *self, const char *site);
int parlens_stm_begin(parlens_stm_thread *self, const void *stack, const char *site);
int parlens_stm_end(parlens_stm_thread *self, const char *site);
void parlens_stm_restart(parlens_stm_thread *self, const char *site);
void parlens_stm_quiesce(parlens_stm_thread *self, const char *site);
parlens_stm_loaded parlens_stm_read(parlens_stm_thread *self, const volatile void *at, size_t size, const char *site);
int parlens_stm_write1(parlens_stm_thread *self, volatile void *at, uint64_t bits, const char *site);
int parlens_stm_write2(parlens_stm_thread *self, volatile void *at, uint64_t bits, const char *site);
int parlens_stm_write4(parlens_stm_thread *self, volatile void *at, uint64_t bits, const char *site);
int parlens_stm_write8(parlens_stm_thread *self, volatile void *at, uint64_t bits, const char *site);
void parlens_stm_write_local(parlens_stm_thread *self, volatile void *at, uint64_t bits, size_t size);
void *parlens_stm_malloc(parlens_stm_thread *self, size_t size);
void parlens_stm_free(parlens_stm_thread *self, void *block);

#ifdef __cplusplus
}
#endif

typedef uint8_t __attribute__((may_alias)) parlens_stm_u8;
typedef uint16_t __attribute__((may_alias)) parlens_stm_u16;
typedef uint32_t __attribute__((may_alias)) parlens_stm_u32;
typedef uint64_t __attribute__((may_alias)) parlens_stm_u64;

/* On Linux setjmp leaves the signal mask alone, so neither makes a system call. */
static __attribute__((noreturn, noinline, cold, unused)) void parlens_stm_retry(parlens_stm_thread *self) {
    longjmp(self->checkpoint.registers, 1);
}

/* Frames below the caller's are gone after a retry and must not be restored. */
PARLENS_STM_INLINE const void *parlens_stm_stack(void) {
    const void *pointer;
#if defined(__x86_64__)
    __asm__ __volatile__("mov {%%rsp, %0|%0, rsp}" : "=r"(pointer) : : "memory");
#elif defined(__aarch64__)
    __asm__ __volatile__("mov %0, sp" : "=r"(pointer) : : "memory");
#else
#error "the parlens STM needs x86-64 or AArch64"
#endif
    return pointer;
}

PARLENS_STM_INLINE uint64_t parlens_stm_load(const volatile void *at, size_t size) {
    if (size == 1) return __atomic_load_n((const volatile parlens_stm_u8 *)at, __ATOMIC_ACQUIRE);
    if (size == 2) return __atomic_load_n((const volatile parlens_stm_u16 *)at, __ATOMIC_ACQUIRE);
    if (size == 4) return __atomic_load_n((const volatile parlens_stm_u32 *)at, __ATOMIC_ACQUIRE);
    return __atomic_load_n((const volatile parlens_stm_u64 *)at, __ATOMIC_ACQUIRE);
}

/* The first round of Transaction::read, which explains why one look at the lock is enough. */
PARLENS_STM_INLINE uint64_t parlens_stm_get(parlens_stm_thread *self, const volatile void *at, size_t size,
                                            const char *site) {
    uint64_t bits = parlens_stm_load(at, size), lock;
    uintptr_t stripe = (uintptr_t)at >> PARLENS_STM_STRIPE_SHIFT & ((1u << PARLENS_STM_STRIPE_BITS) - 1);
    const volatile void **next;
    parlens_stm_loaded loaded;

    if (self->direct) return bits;
    lock = __atomic_load_n(&self->locks[stripe], __ATOMIC_ACQUIRE);
    next = self->read_next;
    if (__builtin_expect(next != self->read_end, 1) &&
        (__builtin_expect(lock <= self->newest, 1) || (lock & ((1u << PARLENS_STM_OWNER_BITS) - 1)) == self->owner)) {
        *next = at;
        self->read_next = next + 1;
        return bits;
    }
    loaded = parlens_stm_read(self, at, size, site);
    if (loaded.retry) parlens_stm_retry(self);
    return loaded.bits;
}

PARLENS_STM_INLINE uint64_t parlens_stm_bits(const volatile void *value, size_t size) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, (const void *)(uintptr_t)value, size);
    return bits;
}

PARLENS_STM_INLINE void parlens_stm_put(parlens_stm_thread *self, volatile void *at, uint64_t bits, size_t size,
                                        const char *site) {
    int retry = size == 1   ? parlens_stm_write1(self, at, bits, site)
                : size == 2 ? parlens_stm_write2(self, at, bits, site)
                : size == 4 ? parlens_stm_write4(self, at, bits, site)
                            : parlens_stm_write8(self, at, bits, site);
    if (retry) parlens_stm_retry(self);
}

/* An aligned value of these sizes lies in one stripe and is loaded in one piece. */
#define PARLENS_STM_FITS(var) \
    ((sizeof(var) == 1 || sizeof(var) == 2 || sizeof(var) == 4 || sizeof(var) == 8) && __alignof__(var) >= sizeof(var))

#ifdef __cplusplus
extern "C++" {
template <typename T, bool fits> struct parlens_stm_value {
    static_assert(fits, "needs an aligned lvalue of 1, 2, 4 or 8 bytes");
    static T from(uint64_t bits) {
        T value;
        __builtin_memcpy(&value, &bits, sizeof value);
        return value;
    }
    static uint64_t to(T value) { return parlens_stm_bits(&value, sizeof value); }
};
template <typename T> T parlens_stm_unqualified(const volatile T &);
}
#define PARLENS_STM_TYPE(var) decltype(parlens_stm_unqualified(var))
#define PARLENS_STM_FROM_BITS(var, bits) (parlens_stm_value<PARLENS_STM_TYPE(var), PARLENS_STM_FITS(var)>::from(bits))
#define PARLENS_STM_TO_BITS(var, value) \
    (parlens_stm_value<PARLENS_STM_TYPE(var), PARLENS_STM_FITS(var)>::to((PARLENS_STM_TYPE(var))(value)))
#else
#define PARLENS_STM_UNION(var)                                                         \
    union {                                                                            \
        uint64_t parlens_bits;                                                         \
        __typeof__(var) parlens_value;                                                 \
        char needs_an_aligned_lvalue_of_1_2_4_or_8_bytes[PARLENS_STM_FITS(var) ? 1 : -1]; \
    }
#define PARLENS_STM_FROM_BITS(var, bits) (__extension__(PARLENS_STM_UNION(var)){.parlens_bits = (bits)}.parlens_value)
#define PARLENS_STM_TO_BITS(var, value) \
    parlens_stm_bits(__extension__ &(PARLENS_STM_UNION(var)){.parlens_value = (__typeof__(var))(value)}, sizeof(var))
#endif

#define STM_THREAD_T parlens_stm_thread
#define STM_SELF parlens_self

#define STM_STARTUP() parlens_stm_startup()
#define STM_SHUTDOWN() parlens_stm_shutdown(PARLENS_STM_HERE)
#define STM_NEW_THREAD() parlens_stm_enter(PARLENS_STM_LAYOUT, PARLENS_STM_HERE)
#define STM_INIT_THREAD(thread, id) ((void)(thread), (void)(id))
#define STM_FREE_THREAD(thread) parlens_stm_exit(thread, PARLENS_STM_HERE)

/* Only the outermost begin takes a checkpoint. */
#define STM_BEGIN_WR()                                                                                                \
    do {                                                                                                              \
        if (parlens_stm_begin(STM_SELF, parlens_stm_stack(), PARLENS_STM_HERE))                                       \
            (void)setjmp(STM_SELF->checkpoint.registers);                                                             \
    } while (0)
/* Every transaction that writes nothing takes the read-only commit, declared or not. */
#define STM_BEGIN_RD() STM_BEGIN_WR()
#define STM_END() (parlens_stm_end(STM_SELF, PARLENS_STM_HERE) ? parlens_stm_retry(STM_SELF) : (void)0)
#define STM_RESTART() (parlens_stm_restart(STM_SELF, PARLENS_STM_HERE), parlens_stm_retry(STM_SELF))
#define STM_QUIESCE() parlens_stm_quiesce(STM_SELF, PARLENS_STM_HERE)

#define STM_READ(var) PARLENS_STM_FROM_BITS(var, parlens_stm_get(STM_SELF, &(var), sizeof(var), PARLENS_STM_HERE))
#define STM_READ_P(var) STM_READ(var)
#define STM_READ_F(var) STM_READ(var)

#define STM_WRITE(var, value) \
    parlens_stm_put(STM_SELF, &(var), PARLENS_STM_TO_BITS(var, value), sizeof(var), PARLENS_STM_HERE)
#define STM_WRITE_P(var, value) STM_WRITE(var, value)
#define STM_WRITE_F(var, value) STM_WRITE(var, value)

#define STM_LOCAL_WRITE(var, value) \
    parlens_stm_write_local(STM_SELF, &(var), PARLENS_STM_TO_BITS(var, value), sizeof(var))
#define STM_LOCAL_WRITE_P(var, value) STM_LOCAL_WRITE(var, value)
#define STM_LOCAL_WRITE_F(var, value) STM_LOCAL_WRITE(var, value)

#define STM_MALLOC(size) parlens_stm_malloc(STM_SELF, size)
#define STM_FREE(block) parlens_stm_free(STM_SELF, block)

#endif
