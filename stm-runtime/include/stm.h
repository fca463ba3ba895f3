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

/* Inlined without optimisation, the branches for other sizes would stay and draw warnings. */
#ifdef __OPTIMIZE__
#define PARLENS_STM_INLINE static __inline__ __attribute__((always_inline, unused))
#else
#define PARLENS_STM_INLINE static __inline__ __attribute__((unused))
#endif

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

/* The tickets of one run of an ordered loop. */
typedef struct parlens_stm_order {
    uint64_t room[32];
} parlens_stm_order;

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
parlens_stm_thread *parlens_stm_callee(unsigned layout, const char *site);
void parlens_stm_quiesce_if_closed(parlens_stm_thread *self);
int parlens_stm_irrevocable(parlens_stm_thread *self);
int parlens_stm_add(parlens_stm_thread *self, volatile void *at, uint64_t bits, size_t size, int, const char *site);
uint64_t parlens_stm_next(parlens_stm_thread *self, parlens_stm_order *, void (*)(parlens_stm_thread *),
                          const char *site);
void parlens_stm_leave(parlens_stm_thread *self, const char *site);
void parlens_stm_abandon(parlens_stm_thread *self);
void *parlens_stm_defer_stream(parlens_stm_thread *self, void *);
void parlens_stm_defer_flush(parlens_stm_thread *self, void *);
void parlens_stm_defer_write(parlens_stm_thread *self, int, const void *, size_t size);
void parlens_stm_defer_error(parlens_stm_thread *self, const char *);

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

/* Where a signal handler sends an ordered attempt that has gone astray. */
static __attribute__((noreturn, noinline, cold, unused)) void parlens_stm_rescue(parlens_stm_thread *self) {
    parlens_stm_abandon(self);
    parlens_stm_retry(self);
}

PARLENS_STM_INLINE void parlens_stm_settle(parlens_stm_thread *self) {
    if (parlens_stm_irrevocable(self)) parlens_stm_retry(self);
}

PARLENS_STM_INLINE long parlens_stm_within(parlens_stm_thread *self, long at, size_t size) {
    if (__builtin_expect((size_t)at >= size, 0)) parlens_stm_settle(self);
    return at;
}

/* Frames below the caller's are gone after a retry and must not be restored. */
static __inline__ __attribute__((always_inline, unused)) const void *parlens_stm_stack(void) {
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
    uint64_t bits = parlens_stm_load(at, size), lock = 0;
    uintptr_t stripe = (uintptr_t)at >> PARLENS_STM_STRIPE_SHIFT & ((1u << PARLENS_STM_STRIPE_BITS) - 1);
    const volatile void **next = 0;
    parlens_stm_loaded loaded;

    if (self->direct) return bits;
#ifdef PARLENS_STM_CENSUS
    /* The profiler sees only the reads that reach the library. */
    (void)lock, (void)stripe, (void)next;
#else
    lock = __atomic_load_n(&self->locks[stripe], __ATOMIC_ACQUIRE);
    next = self->read_next;
    /* Our own words count as oldest. A mask, because a branch on it would be hard to predict. */
    lock &= -(uint64_t)((lock ^ self->owner) << (64 - PARLENS_STM_OWNER_BITS) != 0);
    if (__builtin_expect(lock <= self->newest && next != self->read_end, 1)) {
        *next = at;
        self->read_next = next + 1;
        return bits;
    }
#endif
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

/* The C library's functions on memory, with a barrier for each byte or aligned word. */
#define PARLENS_STM_OWN ((uintptr_t)1 << 63)
PARLENS_STM_INLINE uint64_t parlens_stm_part(parlens_stm_thread *self, const void *pointer, size_t at, size_t size) {
    const char *next = (const char *)((uintptr_t)pointer & ~PARLENS_STM_OWN) + at;
    if ((uintptr_t)pointer & PARLENS_STM_OWN) return parlens_stm_load(next, size);
    return parlens_stm_get(self, next, size, PARLENS_STM_HERE);
}

PARLENS_STM_INLINE unsigned char parlens_stm_byte(parlens_stm_thread *self, const void *pointer, size_t at) {
    return (unsigned char)parlens_stm_part(self, pointer, at, 1);
}

static __inline__ __attribute__((unused)) void *parlens_stm_memmove(parlens_stm_thread *self, void *block,
                                                                    const void *pointer, size_t size) {
    size_t stripe = ((uintptr_t)block | (uintptr_t)pointer | size) % 8 ? 1 : 8, next;
    for (next = 0; next < size; next += stripe) {
        size_t at = (uintptr_t)block > (uintptr_t)pointer ? size - stripe - next : next;
        uint64_t bits = parlens_stm_part(self, pointer, at, stripe);
        parlens_stm_put(self, (char *)block + at, bits, stripe, PARLENS_STM_HERE);
    }
    return block;
}

/* Copies shared memory to the caller's own, and back. */
static __inline__ __attribute__((unused)) void *parlens_stm_fetch(parlens_stm_thread *self, void *block,
                                                                  const void *pointer, size_t size) {
    size_t stripe = ((uintptr_t)pointer | size) % 8 ? 1 : 8, at;
    for (at = 0; at < size; at += stripe) {
        uint64_t bits = parlens_stm_part(self, pointer, at, stripe);
        __builtin_memcpy((char *)block + at, &bits, stripe);
    }
    return block;
}

static __inline__ __attribute__((unused)) void *parlens_stm_deposit(parlens_stm_thread *self, void *block,
                                                                    const void *pointer, size_t size) {
    size_t stripe = ((uintptr_t)block | size) % 8 ? 1 : 8, at;
    for (at = 0; at < size; at += stripe) {
        uint64_t bits = parlens_stm_bits((const char *)pointer + at, stripe);
        parlens_stm_put(self, (char *)block + at, bits, stripe, PARLENS_STM_HERE);
    }
    return block;
}

static __inline__ __attribute__((unused)) void *parlens_stm_memset(parlens_stm_thread *self, void *block, int value,
                                                                   size_t size) {
    size_t stripe = ((uintptr_t)block | size) % 8 ? 1 : 8, at;
    uint64_t bits = (unsigned char)value * (stripe == 1 ? 1 : ~(uint64_t)0 / 255);
    for (at = 0; at < size; at += stripe) parlens_stm_put(self, (char *)block + at, bits, stripe, PARLENS_STM_HERE);
    return block;
}

/* With `direct` set, it ends at a zero. */
static __inline__ __attribute__((unused)) int parlens_stm_compare(parlens_stm_thread *self, const void *block,
                                                                  const void *pointer, size_t size, int direct) {
    size_t at;
    for (at = 0; at < size; at++) {
        int value = parlens_stm_byte(self, block, at), next = parlens_stm_byte(self, pointer, at);
        if (value != next || (direct && !value)) return value - next;
    }
    return 0;
}

static __inline__ __attribute__((unused)) size_t parlens_stm_strlen(parlens_stm_thread *self, const char *pointer) {
    size_t size = 0;
    while (parlens_stm_byte(self, pointer, size)) size++;
    return size;
}

static __inline__ __attribute__((unused)) char *parlens_stm_strcpy(parlens_stm_thread *self, char *block,
                                                                   const char *pointer) {
    return (char *)parlens_stm_memmove(self, block, pointer, parlens_stm_strlen(self, pointer) + 1);
}

static __inline__ __attribute__((unused)) char *parlens_stm_strdup(parlens_stm_thread *self, const char *pointer) {
    size_t size = parlens_stm_strlen(self, pointer) + 1;
    void *block = parlens_stm_malloc(self, size);
    return (char *)(block ? parlens_stm_memmove(self, block, pointer, size) : block);
}

static __inline__ __attribute__((unused)) void *parlens_stm_calloc(parlens_stm_thread *self, size_t room, size_t size) {
    void *block = __builtin_mul_overflow(room, size, &size) ? (void *)0 : parlens_stm_malloc(self, size);
    return block ? parlens_stm_memset(self, block, 0, size) : block;
}

/* An aligned value of these sizes lies in one stripe and is loaded in one piece. */
#define PARLENS_STM_FITS(size, alignment) (((size) & ((size) - 1)) == 0 && (size) <= 8 && (alignment) >= (size))

/* PARLENS_STM_READ yields a value of the lvalue's type. PARLENS_STM_WRITE casts the value to that type, since STAMP
 * keeps pointers in longs, and hands its bits to `put`. PARLENS_STM_LOCAL_WRITE also yields the value. Each evaluates its
 * arguments once. */
#ifdef __cplusplus
extern "C++" {
template <size_t alignment, typename T>
PARLENS_STM_INLINE T parlens_stm_get_as(parlens_stm_thread *self, const volatile T *at, const char *site) {
    static_assert(PARLENS_STM_FITS(sizeof(T), alignment), "needs an aligned lvalue of 1, 2, 4 or 8 bytes");
    uint64_t bits = parlens_stm_get(self, at, sizeof(T), site);
    T value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <size_t alignment, typename T> PARLENS_STM_INLINE uint64_t parlens_stm_bits_of(T value) {
    static_assert(PARLENS_STM_FITS(sizeof(T), alignment), "needs an aligned lvalue of 1, 2, 4 or 8 bytes");
    return parlens_stm_bits(&value, sizeof value);
}

template <size_t alignment, typename T>
PARLENS_STM_INLINE T parlens_stm_put_local_as(parlens_stm_thread *self, volatile T *at, T value) {
    parlens_stm_write_local(self, at, parlens_stm_bits_of<alignment>(value), sizeof value);
    return value;
}

template <typename T> T parlens_stm_unqualified(const volatile T *);
}

#define PARLENS_STM_READ(var, id) parlens_stm_get_as<__alignof__(var)>(STM_SELF, &(var), PARLENS_STM_HERE)
#define PARLENS_STM_WRITE(put, var, value, id)                                                                         \
    put(STM_SELF, &(var), parlens_stm_bits_of<__alignof__(var)>((__typeof__(parlens_stm_unqualified(&(var))))(value)), \
        sizeof(var), PARLENS_STM_HERE)
#define PARLENS_STM_LOCAL_WRITE(var, value, id) \
    parlens_stm_put_local_as<__alignof__(var)>(STM_SELF, &(var), (__typeof__(parlens_stm_unqualified(&(var))))(value))
#else
/* `id` keeps the names of nested accesses apart. */
#define PARLENS_STM_NAME(role, id) parlens_stm_##role##id
#define PARLENS_STM_BIND(var, at)                                                                                  \
    __auto_type at = &(var);                                                                                       \
    (void)sizeof(struct {                                                                                          \
        char needs_an_aligned_lvalue_of_1_2_4_or_8_bytes[PARLENS_STM_FITS(sizeof *at, __alignof__(var)) ? 1 : -1]; \
    })
#define PARLENS_STM_READ(var, id) PARLENS_STM_READ_VIA(var, PARLENS_STM_NAME(at, id), PARLENS_STM_NAME(read, id))
#define PARLENS_STM_READ_VIA(var, at, read)                                     \
    (__extension__({                                                            \
        PARLENS_STM_BIND(var, at);                                              \
        union {                                                                 \
            uint64_t bits;                                                      \
            __typeof__(*at) value;                                              \
        } read = {parlens_stm_get(STM_SELF, at, sizeof *at, PARLENS_STM_HERE)}; \
        read.value;                                                             \
    }))
#define PARLENS_STM_WRITE(put, var, value, id) \
    PARLENS_STM_WRITE_VIA(put, var, value, PARLENS_STM_NAME(at, id), PARLENS_STM_NAME(written, id))
#define PARLENS_STM_WRITE_VIA(put, var, value, at, written)                                              \
    (__extension__({                                                                                     \
        PARLENS_STM_BIND(var, at);                                                                       \
        __typeof__(*at) written = (__typeof__(*at))(value);                                              \
        put(STM_SELF, at, parlens_stm_bits(&written, sizeof written), sizeof written, PARLENS_STM_HERE); \
    }))
#define PARLENS_STM_LOCAL_WRITE(var, value, id) \
    PARLENS_STM_LOCAL_WRITE_VIA(var, value, PARLENS_STM_NAME(at, id), PARLENS_STM_NAME(written, id))
#define PARLENS_STM_LOCAL_WRITE_VIA(var, value, at, written)                                               \
    (__extension__({                                                                                       \
        PARLENS_STM_BIND(var, at);                                                                         \
        __typeof__(*at) written = (__typeof__(*at))(value);                                                \
        parlens_stm_write_local(STM_SELF, at, parlens_stm_bits(&written, sizeof written), sizeof written); \
        *at = written; /* a bare value would draw a warning where it is unused */                          \
    }))
#endif

#define STM_THREAD_T parlens_stm_thread
#define STM_SELF parlens_self

#define STM_STARTUP() parlens_stm_startup()
#define STM_SHUTDOWN() parlens_stm_shutdown(PARLENS_STM_HERE)
#define STM_NEW_THREAD() parlens_stm_enter(PARLENS_STM_LAYOUT, PARLENS_STM_HERE)
#define STM_INIT_THREAD(thread, id) ((void)(thread), (void)(id))
#define STM_FREE_THREAD(thread) parlens_stm_exit(thread, PARLENS_STM_HERE)

/* Only the outermost begin takes a checkpoint. */
#define STM_BEGIN_WR()                                                          \
    do {                                                                        \
        if (parlens_stm_begin(STM_SELF, parlens_stm_stack(), PARLENS_STM_HERE)) \
            (void)setjmp(STM_SELF->checkpoint.registers);                       \
    } while (0)
/* Every transaction that writes nothing takes the read-only commit, declared or not. */
#define STM_BEGIN_RD() STM_BEGIN_WR()
#define STM_BEGIN(is_read_only) STM_BEGIN_WR()
/* A running attempt has always seen a consistent state. */
#define STM_VALID() (1)
#define STM_END() (parlens_stm_end(STM_SELF, PARLENS_STM_HERE) ? parlens_stm_retry(STM_SELF) : (void)0)
#define STM_RESTART() (parlens_stm_restart(STM_SELF, PARLENS_STM_HERE), parlens_stm_retry(STM_SELF))
#define STM_QUIESCE() parlens_stm_quiesce(STM_SELF, PARLENS_STM_HERE)

#define STM_READ(var) PARLENS_STM_READ(var, __COUNTER__)
#define STM_READ_P(var) STM_READ(var)
#define STM_READ_F(var) STM_READ(var)

#define STM_WRITE(var, value) PARLENS_STM_WRITE(parlens_stm_put, var, value, __COUNTER__)
#define STM_WRITE_P(var, value) STM_WRITE(var, value)
#define STM_WRITE_F(var, value) STM_WRITE(var, value)

#define STM_LOCAL_WRITE(var, value) PARLENS_STM_LOCAL_WRITE(var, value, __COUNTER__)
#define STM_LOCAL_WRITE_P(var, value) STM_LOCAL_WRITE(var, value)
#define STM_LOCAL_WRITE_F(var, value) STM_LOCAL_WRITE(var, value)

#define STM_MALLOC(size) parlens_stm_malloc(STM_SELF, size)
#define STM_FREE(block) parlens_stm_free(STM_SELF, block)

/* The rest is this runtime's own. tm.h has each name with TM_ in place of STM_. */

/* In a function that is called both in and outside transactions. Outside, its barriers are plain accesses. */
#define STM_CALLEE() \
    STM_THREAD_T *STM_SELF __attribute__((unused)) = parlens_stm_callee(PARLENS_STM_LAYOUT, PARLENS_STM_HERE)
#define STM_QUIESCE_IF_OUTSIDE() parlens_stm_quiesce_if_closed(STM_SELF)

/* The transaction cannot abort after this, so it may do what no abort can undo. */
#define STM_IRREVOCABLE() parlens_stm_settle(STM_SELF)

#define STM_CALLOC(count, size) parlens_stm_calloc(STM_SELF, count, size)
#define STM_STRDUP(text) parlens_stm_strdup(STM_SELF, text)
#define STM_MEMCPY(to, from, size) parlens_stm_memmove(STM_SELF, to, from, size)
#define STM_MEMMOVE(to, from, size) parlens_stm_memmove(STM_SELF, to, from, size)
#define STM_MEMSET(to, byte, size) parlens_stm_memset(STM_SELF, to, byte, size)
#define STM_MEMCMP(first, second, size) parlens_stm_compare(STM_SELF, first, second, size, 0)
#define STM_STRCMP(first, second) parlens_stm_compare(STM_SELF, first, second, ~(size_t)0, 1)
#define STM_STRNCMP(first, second, size) parlens_stm_compare(STM_SELF, first, second, size, 1)
#define STM_STRLEN(text) parlens_stm_strlen(STM_SELF, text)
#define STM_STRCPY(to, from) parlens_stm_strcpy(STM_SELF, to, from)

/* A whole struct, of any size. */
#define STM_READ_ALL(var) PARLENS_STM_READ_ALL(var, __COUNTER__)
#define PARLENS_STM_READ_ALL(var, id) PARLENS_STM_READ_ALL_VIA(var, PARLENS_STM_NAME(read, id))
#define PARLENS_STM_READ_ALL_VIA(var, read)                            \
    (__extension__({                                                   \
        union {                                                        \
            char bits[sizeof(var)];                                    \
            __typeof__(var) value;                                     \
        } read;                                                        \
        parlens_stm_fetch(STM_SELF, read.bits, &(var), sizeof(var));   \
        read.value;                                                    \
    }))
#define STM_WRITE_ALL(var, value)                                                    \
    (__extension__({                                                                 \
        __typeof__(var) parlens_stm_whole = value;                                   \
        parlens_stm_deposit(STM_SELF, &(var), &parlens_stm_whole, sizeof(var));      \
    }))

/* Output that is made at the commit: fprintf(STM_DEFERRED(log), ...). */
#define STM_DEFERRED(stream) ((FILE *)parlens_stm_defer_stream(STM_SELF, stream))
#define STM_DEFERRED_FFLUSH(stream) parlens_stm_defer_flush(STM_SELF, stream)
#define STM_DEFERRED_WRITE(descriptor, bytes, size) parlens_stm_defer_write(STM_SELF, descriptor, bytes, size)
#define STM_DEFERRED_PERROR(text) parlens_stm_defer_error(STM_SELF, text)

/* Transactions that commit in the order of a loop. STM_ORDER_NEXT makes the thread's next transaction the next in that
 * order, and yields how many the other threads have taken since its last. */
#define STM_ORDER(order) parlens_stm_order order = {{0}}
#define STM_ORDER_NEXT(order) ((long)parlens_stm_next(STM_SELF, &(order), parlens_stm_rescue, PARLENS_STM_HERE))
#define STM_ORDER_LEAVE() parlens_stm_leave(STM_SELF, PARLENS_STM_HERE)
/* An index into a local array, which a stale value must not take out of its bounds. */
#define STM_WITHIN(index, length) parlens_stm_within(STM_SELF, (long)(index), length)
/* In an ordered transaction: a local as the source of the functions above, and a copy of shared memory to a local. */
#define STM_OWN(pointer) ((const char *)((uintptr_t)(pointer) | PARLENS_STM_OWN))
#define STM_FETCH(local, from, size) parlens_stm_fetch(STM_SELF, local, from, size)
/* Adds at an ordered transaction's commit, and so conflicts with no other addition. It must not also read the sum. */
#define STM_ADD(var, amount)                                                                                       \
    (__extension__({                                                                                               \
        __typeof__(var) parlens_stm_amount = (__typeof__(var))(amount);                                            \
        if (parlens_stm_add(STM_SELF, &(var), parlens_stm_bits(&parlens_stm_amount, sizeof(var)), sizeof(var),     \
                            __builtin_classify_type(var) == __builtin_classify_type(0.5), PARLENS_STM_HERE))       \
            parlens_stm_retry(STM_SELF);                                                                           \
    }))

#endif
