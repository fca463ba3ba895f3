//! What the C library's functions do, as far as threads and transactions are concerned.
//!
//! A function that is not listed here and has no definition in the program is never assumed harmless.

use super::intrinsics::{self, VectorAccess};

/// State that a library keeps between calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HiddenState {
    Random,
    Stream,
    Tokenizer,
    /// A static buffer, `errno`, the clock or the environment.
    Other,
    Threads,
    Messages,
    Transaction,
}

/// How many bytes a call touches through a pointer argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// As many as this argument says.
    Argument(usize),
    Bytes(u16),
    /// Up to a terminator.
    String,
    /// One object of the type that it points to.
    Pointee,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Touch {
    pub argument: usize,
    pub extent: Extent,
    pub write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Its result depends only on its arguments.
    Pure,
    /// It returns its first argument.
    Identity,
    /// It touches memory only through its arguments. A pointer result points into the first.
    Memory(&'static [Touch]),
    /// It loads or stores a vector.
    Vector(VectorAccess),
    /// It reads its strings and writes the first argument, as `sprintf` does.
    Format,
    Sort,
    Allocate,
    /// It stores a new block through its first argument.
    AllocateInto,
    Reallocate,
    Free,
    /// It returns the address of a table that never changes.
    Table,
    Hidden(HiddenState),
    /// It ends the program because something is wrong.
    Abort,
    /// It leaves by `exit` or `longjmp`.
    Leave,
    /// Its result differs between threads.
    ThreadQuery,
    Lock,
    Unlock,
    /// An atomic built-in.
    Atomic,
}

impl Effect {
    /// Whether a loop that has this effect can be safe, so that it matters who defines the function.
    pub(crate) fn is_trusting(self) -> bool {
        use Effect::{Atomic, Hidden, Leave, Lock, ThreadQuery, Unlock};
        !matches!(self, Hidden(_) | Leave | ThreadQuery | Lock | Unlock | Atomic)
    }
}

const fn reads(argument: usize, extent: Extent) -> Touch {
    Touch { argument, extent, write: false }
}

const fn writes(argument: usize, extent: Extent) -> Touch {
    Touch { argument, extent, write: true }
}

/// Each also stands for its `f` and `l` forms.
const MATHEMATICS: &str = "acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 ilogb \
    ldexp log log10 log1p log2 logb scalbn scalbln cbrt fabs hypot pow sqrt erf erfc tgamma ceil floor nearbyint rint \
    lrint llrint round lround llround trunc fmod remainder copysign nextafter fdim fmax fmin fma j0 j1 jn y0 y1 yn nan \
    cabs carg cimag creal conj cproj cexp clog cpow csqrt csin ccos ctan csinh ccosh ctanh casin cacos catan \
    isnan isinf finite signbit __isnan __isinf __finite __signbit __fpclassify";

/// The names that mean something only after `__builtin_`.
const BUILT_IN_ONLY: &str = "expect assume_aligned trap unreachable prefetch tgmath complex inf inff infl huge_val huge_valf \
    huge_vall powi powif powil clz clzl clzll ctz ctzl ctzll popcount popcountl popcountll parity parityl parityll bswap16 \
    bswap32 bswap64 isinf_sign add_overflow sub_overflow mul_overflow va_start va_end clrsb clrsbl clrsbll bswap128 \
    rotateleft32 rotateleft64 rotateright32 rotateright64 shuffle";

/// The mathematical functions that never set `errno`.
const INFALLIBLE: &str = "fabs ceil floor nearbyint rint round trunc copysign fmax fmin cbrt atan tanh asinh nan cimag creal \
    conj cproj isnan isinf finite signbit __isnan __isinf __finite __signbit __fpclassify";

const PURE: &str = "abs labs llabs imaxabs div ldiv lldiv isalnum isalpha isblank iscntrl isdigit isgraph islower isprint \
    ispunct isspace isupper isxdigit isascii tolower toupper ffs ffsl ffsll __bswap_16 __bswap_32 __bswap_64 htonl htons \
    ntohl ntohs isfinite isnormal fpclassify isgreater isgreaterequal isless islessequal islessgreater isunordered \
    omp_get_num_procs";

const RANDOM: &str =
    "rand srand random srandom drand48 lrand48 mrand48 srand48 seed48 lcong48 arc4random arc4random_uniform";

const STREAMS: &str = "printf fprintf vprintf vfprintf dprintf puts fputs putc fputc putchar fwrite fflush perror scanf \
    fscanf getc fgetc getchar gets fgets getline getdelim ungetc fread fopen freopen fdopen fclose fseek ftell rewind feof \
    ferror setbuf setvbuf open close read write pread pwrite lseek remove rename unlink mkdir system popen pclose send recv \
    getc_unlocked putc_unlocked getchar_unlocked putchar_unlocked wprintf __printf_chk __fprintf_chk";

const OTHER_STATE: &str = "__errno_location time clock clock_gettime gettimeofday omp_get_wtime localtime gmtime ctime \
    asctime strerror setlocale setenv putenv unsetenv getopt getopt_long readdir tmpnam lgamma lgammaf lgammal hsearch \
    sleep usleep nanosleep signal raise atexit fork wait waitpid fesetround feclearexcept fetestexcept";

/// Whether a function of this name is the compiler's own, whatever is declared.
pub(crate) fn is_built_in(name: &str) -> bool {
    ["__builtin_", "__sync_", "__atomic_", "__c11_atomic_"].iter().any(|prefix| name.starts_with(prefix))
}

pub(crate) fn listed(list: &str, name: &str) -> bool {
    // The first search is far quicker, and settles most.
    list.contains(name) && list.split(' ').any(|entry| entry == name)
}

fn listed_in_any_precision(list: &str, name: &str) -> bool {
    listed(list, name) || name.strip_suffix(['f', 'l']).is_some_and(|name| listed(list, name))
}

/// Whether a function that a safe loop may call can set `errno`.
pub(crate) fn sets_errno(name: &str, effect: Effect) -> bool {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    match effect {
        Effect::Pure => {
            name == "tgmath"
                || (listed_in_any_precision(MATHEMATICS, name) && !listed_in_any_precision(INFALLIBLE, name))
        }
        Effect::Memory(_) => ["strto", "ato", "lgamma", "sincos", "remquo"].iter().any(|start| name.starts_with(start)),
        _ => matches!(effect, Effect::Format | Effect::Allocate | Effect::Reallocate) && name != "alloca",
    }
}

pub(crate) fn effect(whole: &str) -> Option<Effect> {
    use Extent::{Argument, Pointee, String};
    let name = whole.strip_prefix("__builtin_").unwrap_or(whole);
    Some(match name {
        _ if name == whole && listed(BUILT_IN_ONLY, name) => return None,
        "expect" | "assume_aligned" => Effect::Identity,
        "memcpy" | "memmove" => Effect::Memory(const { &[reads(1, Argument(2)), writes(0, Argument(2))] }),
        "memset" => Effect::Memory(const { &[writes(0, Argument(2))] }),
        "bzero" => Effect::Memory(const { &[writes(0, Argument(1))] }),
        "memcmp" => Effect::Memory(const { &[reads(0, Argument(2)), reads(1, Argument(2))] }),
        "memchr" => Effect::Memory(const { &[reads(0, Argument(2))] }),
        "strlen" | "strnlen" | "strchr" | "strrchr" | "atoi" | "atol" | "atoll" | "atof" => {
            Effect::Memory(const { &[reads(0, String)] })
        }
        "strcmp" | "strncmp" | "strcasecmp" | "strncasecmp" | "strstr" | "strspn" | "strcspn" | "strpbrk" => {
            Effect::Memory(const { &[reads(0, String), reads(1, String)] })
        }
        "strtol" | "strtoul" | "strtoll" | "strtoull" | "strtod" | "strtof" => {
            Effect::Memory(const { &[reads(0, String), writes(1, Pointee)] })
        }
        "strcpy" => Effect::Memory(const { &[reads(1, String), writes(0, String)] }),
        "strncpy" => Effect::Memory(const { &[reads(1, String), writes(0, Argument(2))] }),
        "strcat" | "strncat" => Effect::Memory(const { &[reads(0, String), reads(1, String), writes(0, String)] }),
        "frexp" | "frexpf" | "frexpl" | "modf" | "modff" | "modfl" | "lgamma_r" => {
            Effect::Memory(const { &[writes(1, Pointee)] })
        }
        "sincos" | "sincosf" | "sincosl" => Effect::Memory(const { &[writes(1, Pointee), writes(2, Pointee)] }),
        "remquo" | "add_overflow" | "sub_overflow" | "mul_overflow" => Effect::Memory(const { &[writes(2, Pointee)] }),
        "rand_r" => Effect::Memory(const { &[reads(0, Pointee), writes(0, Pointee)] }),
        "erand48" | "nrand48" | "jrand48" | "va_start" | "va_end" => {
            Effect::Memory(const { &[reads(0, String), writes(0, String)] })
        }
        "sprintf" | "snprintf" => Effect::Format,
        "qsort" => Effect::Sort,
        "malloc" | "calloc" | "aligned_alloc" | "alloca" => Effect::Allocate,
        "posix_memalign" => Effect::AllocateInto,
        "realloc" => Effect::Reallocate,
        "free" | "_mm_free" => Effect::Free,
        "__ctype_b_loc" | "__ctype_tolower_loc" | "__ctype_toupper_loc" => Effect::Table,
        "abort" | "__assert_fail" | "__assert" | "trap" | "unreachable" => Effect::Abort,
        "exit" | "err" | "errx" | "verr" | "verrx" | "_exit" | "_Exit" | "quick_exit" | "pthread_exit" | "longjmp"
        | "_longjmp" | "siglongjmp" | "setjmp" | "_setjmp" | "__sigsetjmp" => Effect::Leave,
        "strtok" => Effect::Hidden(HiddenState::Tokenizer),
        "omp_get_thread_num" | "omp_get_num_threads" | "omp_get_max_threads" | "omp_in_parallel" | "pthread_self" => {
            Effect::ThreadQuery
        }
        "omp_set_lock"
        | "omp_set_nest_lock"
        | "omp_test_lock"
        | "omp_test_nest_lock"
        | "pthread_mutex_lock"
        | "pthread_mutex_trylock"
        | "pthread_mutex_timedlock"
        | "pthread_spin_lock"
        | "pthread_rwlock_wrlock"
        | "pthread_rwlock_rdlock"
        | "mtx_lock"
        | "sem_wait" => Effect::Lock,
        "omp_unset_lock"
        | "omp_unset_nest_lock"
        | "pthread_mutex_unlock"
        | "pthread_spin_unlock"
        | "pthread_rwlock_unlock"
        | "mtx_unlock"
        | "sem_post" => Effect::Unlock,
        _ if is_built_in(name) => Effect::Atomic,
        _ if parlens_syntax::Intrinsic::named(name).is_some() || name.starts_with("parlens_stm_") => {
            Effect::Hidden(HiddenState::Transaction)
        }
        _ if name.starts_with("pthread_") || name.starts_with("thrd_") => Effect::Hidden(HiddenState::Threads),
        _ if name.starts_with("MPI_") => Effect::Hidden(HiddenState::Messages),
        _ if listed(RANDOM, name) => Effect::Hidden(HiddenState::Random),
        _ if listed(STREAMS, name) => Effect::Hidden(HiddenState::Stream),
        _ if listed(OTHER_STATE, name) => Effect::Hidden(HiddenState::Other),
        _ if listed(PURE, name) || listed(BUILT_IN_ONLY, name) || listed_in_any_precision(MATHEMATICS, name) => {
            Effect::Pure
        }
        _ => intrinsics::effect(whole)?.map_or(Effect::Pure, Effect::Vector),
    })
}

/// What a call does that a transaction cannot undo or must not do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hazard {
    InputOutput,
    Lock,
    Wait,
    System,
    Random,
    Allocate,
    Free,
}

const WAITS: &str = "sleep usleep nanosleep clock_nanosleep pause wait waitpid sched_yield poll ppoll select pselect \
    epoll_wait pthread_join pthread_cond_wait pthread_cond_timedwait pthread_barrier_wait thrd_join thrd_sleep \
    thrd_yield cnd_wait cnd_timedwait sem_timedwait sigwait parlens_stm_exit parlens_stm_shutdown TM_QUIESCE";

const MORE_INPUT_OUTPUT: &str = "openat creat readv writev sendto sendmsg recvfrom recvmsg accept connect fsync \
    fdatasync ftruncate syslog vdprintf vscanf vfscanf fwprintf putwchar fputws fputs_unlocked fwrite_unlocked \
    fputc_unlocked fseeko fsetpos tmpfile mkstemp opendir closedir readdir rmdir warn warnx";

const SYSTEM: &str = "time clock clock_gettime gettimeofday getrusage signal sigaction raise kill alarm atexit fork \
    setenv putenv unsetenv syscall getpid getppid gettid getuid getcwd chdir chmod stat fstat lstat access mmap munmap \
    mprotect madvise brk sbrk ioctl fcntl flock pipe dup dup2 socket bind listen execv execvp execl execlp execve \
    getrandom cnd_signal cnd_broadcast sem_trywait mtx_trylock flockfile funlockfile";

/// What a call of this name, whose effect is this if it is listed, does to a transaction.
pub(crate) fn hazard(name: &str, effect: Option<Effect>) -> Option<Hazard> {
    Some(match effect {
        _ if listed(WAITS, name) => Hazard::Wait,
        _ if listed(MORE_INPUT_OUTPUT, name) => Hazard::InputOutput,
        _ if listed(SYSTEM, name) => Hazard::System,
        _ if listed("strdup strndup asprintf memalign valloc reallocarray", name) => Hazard::Allocate,
        _ if name.ends_with("alloca") || listed("pthread_getspecific pthread_equal", name) => return None,
        Some(Effect::Hidden(HiddenState::Stream | HiddenState::Messages)) => Hazard::InputOutput,
        Some(Effect::Hidden(HiddenState::Random)) => Hazard::Random,
        Some(Effect::Hidden(HiddenState::Threads)) => Hazard::System,
        Some(Effect::Lock | Effect::Unlock) => Hazard::Lock,
        Some(Effect::Allocate | Effect::AllocateInto) => Hazard::Allocate,
        Some(Effect::Free | Effect::Reallocate) => Hazard::Free,
        _ => return None,
    })
}

/// Whether a function of the streams reads.
pub(crate) fn is_input(name: &str) -> bool {
    const INPUT: &str = "scanf fscanf getc fgetc getchar gets fgets getline getdelim ungetc fread read pread recv getc_unlocked getchar_unlocked";
    listed(INPUT, name)
}

/// For a function of the streams that touches nothing but its stream and what its other arguments point to: the
/// position of its stream, if it is given one.
pub(crate) fn stream_argument(name: &str) -> Option<Option<usize>> {
    Some(Some(match name {
        "printf" | "puts" | "putchar" | "scanf" | "getchar" => return Some(None),
        "fprintf" | "fflush" | "fscanf" | "getc" | "fgetc" => 0,
        "fputs" | "putc" | "fputc" => 1,
        "fgets" => 2,
        "fread" | "fwrite" => 3,
        _ => return None,
    }))
}

/// Whether a function only gives the next number of the library's generator, which is never negative.
pub(crate) fn is_draw(name: &str) -> bool {
    listed("rand random drand48 lrand48", name)
}
