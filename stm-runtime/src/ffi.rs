//! The functions that `stm.h` calls, and the tie between a descriptor and the thread that made it.
//! Each function trusts the header for its arguments: a live descriptor, and an aligned address of the size given.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use crate::misuse;
use crate::order::{Addition, Order};
use crate::platform::{OWNER_BITS, STRIPE_BITS};
use crate::sandbox::Rescue;
use crate::site::Site;
use crate::stripes::STRIPE_SHIFT;
use crate::thread::{Runtime, Thread};

/// `PARLENS_STM_LAYOUT`. The top byte changes with the descriptor's head or a signature.
const LAYOUT: c_uint = 1 << 24 | STRIPE_SHIFT << 16 | STRIPE_BITS << 8 | OWNER_BITS;

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
    /// Enters without an exit yet. They share one descriptor, so their transactions nest.
    static ENTERS: Cell<usize> = const { Cell::new(0) };
    static WATCH: ExitWatch = const { ExitWatch };
}

/// Dropped when the thread ends, or when it ends the process.
struct ExitWatch;

impl Drop for ExitWatch {
    fn drop(&mut self) {
        // SAFETY: `CURRENT` is null or this thread's descriptor, and no call on it is in progress.
        if let Some(begin) = unsafe { CURRENT.get().as_ref() }.filter(|own| !own.may_end()).and_then(Thread::open_since)
        {
            misuse::stop(format_args!(
                "{begin}: the thread ended inside the transaction begun here; TM_END is missing"
            ));
        }
    }
}

/// Arranges for the descriptor of a thread that ends without `TM_THREAD_EXIT` to be released.
/// That is put off for one round of destructors, since one of the program's own may still use it.
fn release_at_thread_end() {
    const FIRST_ROUND: usize = 1;
    const SECOND_ROUND: usize = 2;
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

    fn schedule(round: usize) {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and the destructor accepts any value.
            (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
        });
        if let Some(key) = *key {
            // SAFETY: the key is valid, and its value is never dereferenced.
            unsafe { libc::pthread_setspecific(key, ptr::without_provenance(round)) };
        }
    }

    extern "C" fn destructor(round: *mut c_void) {
        if round.addr() == FIRST_ROUND { schedule(SECOND_ROUND) } else { release_descriptor() }
    }

    schedule(FIRST_ROUND);
}

fn release_descriptor() {
    ENTERS.set(0);
    let thread = CURRENT.replace(ptr::null_mut());
    if !thread.is_null() {
        // SAFETY: it came from `Box::into_raw` in `parlens_stm_enter`, and `CURRENT` no longer holds it.
        drop(unsafe { Box::from_raw(thread) });
    }
}

/// Catches a descriptor that has been given up, or that is another thread's.
#[inline(always)]
fn checked<'call>(thread: *mut Thread, site: Site) -> &'call mut Thread {
    #[cold]
    fn fail(site: Site) -> ! {
        misuse::stop(format_args!(
            "{site}: the descriptor is not this thread's, or has exited; each thread needs its own TM_THREAD_ENTER"
        ))
    }
    if thread != CURRENT.get() || thread.is_null() {
        fail(site);
    }
    // SAFETY: it is this thread's live descriptor, and the library is never re-entered.
    unsafe { &mut *thread }
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_startup() {
    Runtime::get();
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_shutdown(site: Site) {
    if !CURRENT.get().is_null() {
        checked(CURRENT.get(), site).expect_closed("TM_SHUTDOWN", site);
    }
    Runtime::get().save_statistics();
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_enter(layout: c_uint, site: Site) -> *mut Thread {
    if layout != LAYOUT {
        misuse::stop(format_args!(
            "{site}: stm.h and the library are from different versions; run `parlens runtime` and rebuild"
        ));
    }
    if CURRENT.get().is_null() {
        // This fails only when the thread is already ending.
        let _ = WATCH.try_with(|_| ());
        release_at_thread_end();
        CURRENT.set(Box::into_raw(Box::new(Thread::new(site))));
    }
    ENTERS.set(ENTERS.get() + 1);
    CURRENT.get()
}

/// The descriptor stays until the thread ends.
#[unsafe(no_mangle)]
extern "C" fn parlens_stm_callee(layout: c_uint, site: Site) -> *mut Thread {
    let thread = if CURRENT.get().is_null() { parlens_stm_enter(layout, site) } else { CURRENT.get() };
    checked(thread, site).enter_callee();
    thread
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_exit(thread: *mut Thread, site: Site) {
    let thread = checked(thread, site);
    ENTERS.set(ENTERS.get() - 1);
    if ENTERS.get() == 0 {
        thread.expect_closed("TM_THREAD_EXIT", site);
        release_descriptor();
    }
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_begin(thread: *mut Thread, stack: usize, site: Site) -> c_int {
    checked(thread, site).begin(stack, site).into()
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_end(thread: *mut Thread, site: Site) -> c_int {
    checked(thread, site).end(site).is_err().into()
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_restart(thread: *mut Thread, site: Site) {
    checked(thread, site).restart(site);
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_quiesce(thread: *mut Thread, site: Site) {
    checked(thread, site).quiesce(site);
}

/// The profiler has the compiler call this in every basic block.
#[unsafe(no_mangle)]
extern "C" fn parlens_stm_block() {
    crate::statistics::count_block();
}

#[repr(C)]
struct Loaded {
    bits: u64,
    retry: u64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_read(thread: *mut Thread, address: usize, size: usize, site: Site) -> Loaded {
    // SAFETY: the header passes the address and size of an aligned lvalue.
    let bits = unsafe { checked(thread, site).read(address, size, site) };
    bits.map_or(Loaded { bits: 0, retry: 1 }, |bits| Loaded { bits, retry: 0 })
}

/// Apart, and `extern "C"`, so that the common case reaches it by a jump and saves no registers.
#[inline(never)]
unsafe extern "C" fn write_slowly(thread: *mut Thread, address: usize, bits: u64, site: Site, size: usize) -> c_int {
    // SAFETY: the header passes the address and size of an aligned lvalue.
    unsafe { checked(thread, site).write(address, bits, size, site) }.is_err().into()
}

macro_rules! write_of_size {
    ($name:ident, $size:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(thread: *mut Thread, address: usize, bits: u64, site: Site) -> c_int {
            // SAFETY: the header passes the thread's descriptor and the address of an aligned lvalue of this size.
            unsafe {
                if (*thread).try_write(address, bits, $size) {
                    0
                } else {
                    write_slowly(thread, address, bits, site, $size)
                }
            }
        }
    };
}

write_of_size!(parlens_stm_write1, 1);
write_of_size!(parlens_stm_write2, 2);
write_of_size!(parlens_stm_write4, 4);
write_of_size!(parlens_stm_write8, 8);

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_write_local(thread: &mut Thread, address: usize, bits: u64, size: usize) {
    // SAFETY: the header passes the address and size of an aligned lvalue.
    unsafe { thread.write_local(address, bits, size) }
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_malloc(thread: &mut Thread, size: usize) -> *mut c_void {
    thread.allocate(size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_free(thread: &mut Thread, block: *mut c_void) {
    // SAFETY: the program's promise, as with `free`.
    unsafe { thread.free(block) }
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_quiesce_if_closed(thread: &mut Thread) {
    thread.quiesce_if_closed();
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_irrevocable(thread: &mut Thread) -> c_int {
    thread.become_irrevocable().is_err().into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_add(
    thread: &mut Thread,
    address: usize,
    bits: u64,
    size: usize,
    is_real: c_int,
    site: Site,
) -> c_int {
    // SAFETY: the header passes the address and size of an aligned lvalue.
    unsafe { thread.add(Addition { address, bits, size, is_real: is_real != 0 }, site) }.is_err().into()
}

/// The order lives until every thread has left it.
#[unsafe(no_mangle)]
extern "C" fn parlens_stm_next(thread: *mut Thread, order: &'static Order, rescue: Rescue, site: Site) -> u64 {
    checked(thread, site).next_in(order, rescue, site)
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_leave(thread: *mut Thread, site: Site) {
    checked(thread, site).leave_order(site);
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_abandon(thread: &mut Thread) {
    thread.abandon();
}

#[unsafe(no_mangle)]
extern "C" fn parlens_stm_defer_stream(thread: &mut Thread, target: *mut libc::FILE) -> *mut libc::FILE {
    thread.defer(|output| output.stream(target)).unwrap_or(target)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_defer_flush(thread: &mut Thread, target: *mut libc::FILE) {
    if thread.defer(|output| output.flush(target)).is_none() {
        // SAFETY: the program's promise, as with `fflush`.
        unsafe { libc::fflush(target) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_defer_write(thread: &mut Thread, target: c_int, bytes: *const u8, length: usize) {
    // SAFETY: the program's promise, as with `write`.
    unsafe {
        let all = if length == 0 { &[] } else { std::slice::from_raw_parts(bytes, length) };
        if thread.defer(|output| output.write(target, all)).is_none() {
            libc::write(target, bytes.cast(), length);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn parlens_stm_defer_error(thread: &mut Thread, text: *const c_char) {
    // SAFETY: the program's promise, as with `perror`.
    unsafe {
        let (number, own) = (*libc::__errno_location(), if text.is_null() { c"" } else { CStr::from_ptr(text) });
        if thread.defer(|output| output.error(own.to_bytes_with_nul(), number)).is_none() {
            libc::perror(text);
        }
    }
}
