//! What each thread keeps for itself, in a thread-local variable that instrumented C defines.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

/// `struct __parlens_thread`. Only its own thread writes it.
#[repr(C)]
pub struct Own {
    pub operations: AtomicU64,
    /// The innermost running loop, counted from 1.
    pub current: AtomicU32,
    /// Not zero while the recorder counts this thread's loops.
    pub is_recorded: AtomicU32,
    /// Not zero once the thread may have learnt which one it is.
    pub is_marked: AtomicU32,
    pub is_busy: AtomicU32,
    pub worker: AtomicPtr<()>,
}

/// The distance from the thread pointer to that variable, which its `initial-exec` model makes the same in all threads.
static OFFSET: AtomicUsize = AtomicUsize::new(0);

/// A number that no other running thread has. A thread-local variable of Rust's would cost each hook a call.
#[inline(always)]
pub fn this_thread() -> usize {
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

pub fn locate(own: &Own) {
    OFFSET.store(std::ptr::from_ref(own).expose_provenance().wrapping_sub(this_thread()), Relaxed);
}

/// `None` until the probe has started.
#[inline(always)]
pub fn own() -> Option<&'static Own> {
    let offset = Some(OFFSET.load(Relaxed)).filter(|&offset| offset != 0)?;
    // SAFETY: every thread has the variable at this offset, for as long as it can run a hook.
    Some(unsafe { &*std::ptr::with_exposed_provenance(this_thread().wrapping_add(offset)) })
}

pub fn add(counter: &AtomicU64, more: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(more), Relaxed);
}
