//! Sets the C library's allocator up for a process that runs for days.

/// Has every large block returned to the system when it is freed.
///
/// glibc otherwise raises its threshold to the largest block freed so far, and the tokens of each new reading of a
/// file then leave holes in the heap.
#[allow(unsafe_code, reason = "the C library has no safe binding for this")]
pub(super) fn return_large_blocks() {
    // SAFETY: `mallopt` takes two integers, and the allocator's own lock.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
