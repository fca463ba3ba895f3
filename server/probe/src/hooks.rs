//! The functions that instrumented C calls, as `include/probe.h` declares them.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::counters::{Body, Counters, WATCHING};
use crate::exchange::Plan;
use crate::first::{self, with_recorder};
use crate::own::{self, Own};
use crate::recorder::{ALLOCATED_ELSEWHERE, RAN_ELSEWHERE, Recorder, Watch};
use crate::threads::{self, ON_WORKER, with_worker};

/// Sets a flag that many threads may set, without making them fight for its cache line.
fn raise(flag: &AtomicBool) {
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

/// Starts recording into the folder that `PARLENS_RUN` names, or else into `folder`: `mpirun` does
/// not pass the environment on to other hosts.
///
/// # Safety
/// `folder` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_start(folder: *const c_char, own: &'static Own) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        with_recorder(Recorder::restart);
        threads::restart();
    }
    if STARTED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the caller's promise.
    let folder = OsStr::from_bytes(unsafe { CStr::from_ptr(folder) }.to_bytes());
    let folder = PathBuf::from(std::env::var_os("PARLENS_RUN").unwrap_or(folder.into()));
    let plan = Plan::read(&folder).inspect(threads::start);
    if let Some(recorder) = plan.and_then(|plan| Recorder::start(folder, plan, own)) {
        own::locate(own);
        first::install(recorder);
        // SAFETY: both take functions that may run at any later time.
        unsafe {
            libc::atexit(__parlens_finish);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_finish() {
    if let Some(recorder) = first::take_for_good() {
        with_worker(|worker| {
            worker.flush();
            worker.leave(0);
        });
        recorder.finish(threads::report);
    }
}

/// # Safety
/// `inputs` points to `count` words, unless `count` is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_wants(
    id: u32,
    inputs: *const usize,
    addresses: u32,
    count: u32,
    array_size: u64,
) -> c_int {
    // SAFETY: the caller's promise.
    let inputs = if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(inputs, count as usize) } };
    with_recorder(|recorder| recorder.wants(id, inputs, addresses as usize, array_size)).unwrap_or_else(|| {
        RAN_ELSEWHERE.get(id as usize).inspect(|flag| raise(flag));
        Watch::No
    }) as c_int
}

fn watch_of(answer: c_int) -> Watch {
    [Watch::No, Watch::Sample, Watch::Whole][answer.clamp(0, 2) as usize]
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_enter(id: u32, watch: c_int) -> u32 {
    with_recorder(|recorder| recorder.enter(id, watch_of(watch)))
        .or_else(|| with_worker(|worker| worker.enter(id)))
        .unwrap_or(0)
}

/// A loop has run inside another loop than the last time.
#[unsafe(no_mangle)]
extern "C" fn __parlens_moved(counters: &Counters) {
    with_recorder(|recorder| recorder.moved(counters.id()));
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_next(depth: u32) {
    if depth & ON_WORKER != 0 {
        with_worker(|worker| worker.next((depth & !ON_WORKER) as usize));
    } else if depth != 0 {
        with_recorder(|recorder| recorder.next(depth as usize));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_leave(depth: &u32) {
    if *depth & ON_WORKER != 0 {
        with_worker(|worker| worker.leave((*depth & !ON_WORKER) as usize - 1));
    } else if *depth != 0 {
        with_recorder(|recorder| recorder.leave(*depth as usize - 1));
    }
}

/// Enters a traced loop, and gives the table for its addresses. Null on a thread whose accesses nobody wants.
#[unsafe(no_mangle)]
extern "C" fn __parlens_trace(body: &Body, watch: c_int) -> *mut usize {
    with_recorder(|recorder| recorder.begin_trace(body, watch_of(watch)))
        .or_else(|| with_worker(|worker| worker.begin_trace(body)))
        .unwrap_or(std::ptr::null_mut())
}

/// Checks the rows of the table before `end`, and leaves the loop if it has ended.
///
/// # Safety
/// `body` is as the instrumenter writes it.
#[unsafe(no_mangle)]
unsafe extern "C" fn __parlens_rows(body: &Body, end: *const usize, has_ended: c_int) {
    // SAFETY: the caller's promise.
    let columns = unsafe { std::slice::from_raw_parts(body.columns, body.count as usize) };
    with_recorder(|recorder| recorder.take_rows(body, columns, end, has_ended != 0))
        .or_else(|| with_worker(|worker| worker.take_rows(body, columns, end, has_ended != 0)));
}

#[inline(always)]
fn access<const READ: bool, const WRITE: bool>(address: usize, size: usize, site: u32, is_used: bool) {
    #[inline(never)]
    extern "C" fn elsewhere(address: usize, size: usize, site: u32, write: bool, is_used: bool) {
        with_worker(|worker| worker.access(address, size, site, write, is_used));
    }

    #[inline(never)]
    extern "C" fn slowly<const READ: bool, const WRITE: bool>(address: usize, size: usize, site: u32) {
        with_recorder(|recorder| {
            let result = recorder.dependences.access::<READ, WRITE>(address, size, site);
            recorder.check(result);
        });
    }
    if WATCHING.load(Relaxed) != 0 {
        match with_recorder(|recorder| {
            recorder.note_access(address, size, site)
                || recorder.dependences.quickly::<READ, WRITE>(address, size, site)
        }) {
            Some(true) => {}
            Some(false) => slowly::<READ, WRITE>(address, size, site),
            None => elsewhere(address, size, site, WRITE, is_used),
        }
    }
}

/// Records that a call was reached.
#[unsafe(no_mangle)]
extern "C" fn __parlens_call(site: u32) {
    if WATCHING.load(Relaxed) != 0 {
        with_recorder(|recorder| {
            if !recorder.note_access(0, 0, site) {
                recorder.dependences.reach(site);
            }
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_read(address: usize, size: usize, site: u32) {
    access::<true, false>(address, size, site, true);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_write(address: usize, size: usize, site: u32) {
    access::<false, true>(address, size, site, false);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_update(address: usize, size: usize, site: u32) {
    access::<true, true>(address, size, site, false);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_consume(address: usize, size: usize, site: u32) {
    access::<true, true>(address, size, site, true);
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_fresh(address: usize, size: usize) {
    if WATCHING.load(Relaxed) & 1 != 0 {
        with_recorder(|recorder| recorder.begin_life(address, size))
            .or_else(|| with_worker(|worker| worker.fresh(address, size)));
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
        raise(&ALLOCATED_ELSEWHERE);
        // The block may be for this thread alone.
        own::own().inspect(|own| own.is_marked.store(1, Relaxed));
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
        raise(&ALLOCATED_ELSEWHERE);
        // Another thread may get the block at once.
        (WATCHING.load(Relaxed) != 0).then(|| with_worker(|worker| worker.flush()));
    }
}
