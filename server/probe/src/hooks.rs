//! The functions that instrumented C calls, as `include/probe.h` declares them.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::recorder::{self, ALLOCATED_ELSEWHERE, Counters, LOOPS, RAN_ELSEWHERE, Recorder, WATCHING, Watch};

thread_local! {
    /// Set on the recorded thread, except while a hook runs: a signal handler finds it empty.
    static RECORDER: Cell<Option<&'static mut Recorder>> = const { Cell::new(None) };
}

#[inline(always)]
fn with_recorder<T>(act: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let recorder = RECORDER.take()?;
    let result = act(recorder);
    RECORDER.set(Some(recorder));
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
        RECORDER.set(Some(Box::leak(Box::new(recorder))));
        // SAFETY: both take functions that may run at any later time.
        unsafe {
            libc::atexit(__parlens_finish);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_finish() {
    if let Some(recorder) = RECORDER.take() {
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

#[unsafe(no_mangle)]
extern "C" fn __parlens_enter(id: u32, watch: c_int) -> u32 {
    let watch = [Watch::No, Watch::Sample, Watch::Whole][watch.clamp(0, 2) as usize];
    with_recorder(|recorder| recorder.enter(id, watch)).unwrap_or_else(|| {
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

#[inline(always)]
fn access<const READ: bool, const WRITE: bool>(address: usize, size: usize, site: u32) {
    if WATCHING.load(Relaxed) != 0 {
        with_recorder(|recorder| {
            let result = recorder.dependences.access::<READ, WRITE>(address, size, site);
            recorder.check(result);
        });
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
