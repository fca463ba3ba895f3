//! The functions that instrumented C calls, as `include/probe.h` declares them.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};

use crate::recorder::{self, ALLOCATED_ELSEWHERE, Body, Counters, LOOPS, RAN_ELSEWHERE, Recorder, WATCHING, Watch};

/// The recorded thread, except while a hook runs: a signal handler finds none.
static OWNER: AtomicUsize = AtomicUsize::new(0);
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(std::ptr::null_mut());

/// A number that no other running thread has. A thread-local variable would cost each hook a call.
#[inline(always)]
fn this_thread() -> usize {
    let thread: usize;
    // SAFETY: each form only reads the thread pointer.
    unsafe {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, readonly, preserves_flags));
        #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) thread, options(nostack, nomem, preserves_flags));
        #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
        {
            thread = libc::pthread_self() as usize;
        }
    }
    thread
}

#[inline(always)]
fn take_recorder() -> Option<&'static mut Recorder> {
    (OWNER.load(Relaxed) == this_thread()).then(|| {
        OWNER.store(0, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the recorder was leaked before there was an owner, and has none until it is given back.
        unsafe { &mut *RECORDER.load(Relaxed) }
    })
}

#[inline(always)]
fn give_back() {
    compiler_fence(SeqCst);
    OWNER.store(this_thread(), Relaxed);
}

#[inline(always)]
fn with_recorder<T>(act: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let result = act(take_recorder()?);
    give_back();
    Some(result)
}

/// Starts recording into the folder that `PARLENS_RUN` names, or else into `folder`: `mpirun` does
/// not pass the environment on to other hosts.
///
/// # Safety
/// `folder` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_start(folder: *const c_char) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        with_recorder(Recorder::restart);
    }
    if STARTED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the caller's promise.
    let folder = OsStr::from_bytes(unsafe { CStr::from_ptr(folder) }.to_bytes());
    if let Some(recorder) = Recorder::start(std::env::var_os("PARLENS_RUN").unwrap_or(folder.into()).into()) {
        RECORDER.store(Box::leak(Box::new(recorder)), Relaxed);
        give_back();
        // SAFETY: both take functions that may run at any later time.
        unsafe {
            libc::atexit(__parlens_finish);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_finish() {
    if let Some(recorder) = take_recorder() {
        recorder.finish();
    }
}

/// # Safety
/// `addresses` points to `count` pointers, unless `count` is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_wants(id: u32, addresses: *const usize, count: u32, array_size: u64) -> c_int {
    // SAFETY: the caller's promise.
    let addresses = if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(addresses, count as usize) } };
    with_recorder(|recorder| recorder.wants(id, addresses, array_size)).unwrap_or_else(|| {
        RAN_ELSEWHERE.get(id as usize).inspect(|flag| flag.store(true, Relaxed));
        Watch::No
    }) as c_int
}

fn watch_of(answer: c_int) -> Watch {
    [Watch::No, Watch::Sample, Watch::Whole][answer.clamp(0, 2) as usize]
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_enter(id: u32, watch: c_int) -> u32 {
    with_recorder(|recorder| recorder.enter(id, watch_of(watch))).unwrap_or_else(|| {
        LOOPS.get(id as usize).inspect(|counters| recorder::add(&counters.executions, 1));
        0
    })
}

/// A loop has run inside another loop than the last time.
#[unsafe(no_mangle)]
extern "C" fn __parlens_moved(counters: &Counters) {
    let id = (std::ptr::from_ref(counters).addr() - LOOPS.as_ptr().addr()) / size_of::<Counters>();
    with_recorder(|recorder| recorder.moved(id));
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_next(depth: u32) {
    if depth != 0 {
        with_recorder(|recorder| recorder.next(depth as usize));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_leave(depth: &u32) {
    if *depth != 0 {
        with_recorder(|recorder| recorder.leave(*depth as usize - 1));
    }
}

/// Enters a traced loop, and gives the table for its addresses. Null on a thread that is not recorded.
#[unsafe(no_mangle)]
extern "C" fn __parlens_trace(body: &Body, watch: c_int) -> *mut usize {
    with_recorder(|recorder| recorder.begin_trace(body, watch_of(watch))).unwrap_or(std::ptr::null_mut())
}

/// Checks the rows of the table before `end`, and leaves the loop if it has ended.
///
/// # Safety
/// `body` is as the instrumenter writes it.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_rows(body: &Body, end: *const usize, has_ended: c_int) {
    // SAFETY: the caller's promise.
    let columns = unsafe { std::slice::from_raw_parts(body.columns, body.count as usize) };
    with_recorder(|recorder| recorder.take_rows(body, columns, end, has_ended != 0));
}

#[inline(always)]
fn access<const READ: bool, const WRITE: bool>(address: usize, size: usize, site: u32) {
    #[inline(never)]
    extern "C" fn slowly<const READ: bool, const WRITE: bool>(address: usize, size: usize, site: u32) {
        with_recorder(|recorder| {
            let result = recorder.dependences.access::<READ, WRITE>(address, size, site);
            recorder.check(result);
        });
    }
    if WATCHING.load(Relaxed) != 0
        && with_recorder(|recorder| recorder.dependences.quickly::<READ, WRITE>(address, size, site)) == Some(false)
    {
        slowly::<READ, WRITE>(address, size, site);
    }
}

/// Records that a call was reached.
#[unsafe(no_mangle)]
extern "C" fn __parlens_call(site: u32) {
    if WATCHING.load(Relaxed) != 0 {
        with_recorder(|recorder| recorder.dependences.reach(site));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_read(address: usize, size: usize, site: u32) {
    access::<true, false>(address, size, site);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_write(address: usize, size: usize, site: u32) {
    access::<false, true>(address, size, site);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_update(address: usize, size: usize, site: u32) {
    access::<true, true>(address, size, site);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_fresh(address: usize, size: usize) {
    if WATCHING.load(Relaxed) != 0 {
        with_recorder(|recorder| {
            let result = recorder.dependences.clear(address, size);
            recorder.check(result);
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_on_stack(address: usize, size: usize) {
    let stack_top = std::ptr::from_ref(&size).addr();
    with_recorder(|recorder| recorder.allocations.add_local(address, size, stack_top));
    __parlens_fresh(address, size);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_allocated(address: usize, size: usize) {
    if with_recorder(|recorder| recorder.allocations.add(address, size)).is_none() {
        ALLOCATED_ELSEWHERE.store(true, Relaxed);
    }
    __parlens_fresh(address, size);
}

/// Freeing a block conflicts with every access to it, as a write to all of it does.
///
/// # Safety
/// `block` is null, or a live block from `malloc`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_freed(block: *mut c_void, site: u32) {
    if WATCHING.load(Relaxed) != 0 {
        // SAFETY: the caller's promise.
        let size = unsafe { libc::malloc_usable_size(block) };
        __parlens_write(block.addr(), size, site);
        __parlens_fresh(block.addr(), size);
    }
    if with_recorder(|recorder| recorder.allocations.remove(block.addr())).is_none() {
        ALLOCATED_ELSEWHERE.store(true, Relaxed);
    }
}
