//! Everything the protocol needs from the machine: atomics, the program's memory, and a way to wait.
//! The loom tests supply a module of the same shape, so they check the protocol's real source.

use std::arch::asm;
use std::io::Error;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};
pub use std::sync::atomic::{AtomicU64, fence};
use std::time::Duration;

use crate::misuse;

/// There are `1 << STRIPE_BITS` locks.
pub const STRIPE_BITS: u32 = 18;

/// The bits of a lock word that name a thread.
pub const OWNER_BITS: u32 = 12;

/// Owner 0 is left for locks that nobody has held yet.
pub const MAX_THREADS: usize = (1 << OWNER_BITS) - 1;

/// How often an attempt looks at a held lock before it gives up. A short holder is done by then.
pub const LOCK_SPINS: u32 = 64;

pub fn spin() {
    std::hint::spin_loop();
}

/// Waits for another thread, which may need this core: spins at first, then yields, then sleeps.
pub fn wait_until(mut done: impl FnMut() -> bool) {
    const SPINS: u32 = 256;
    const YIELDS: u32 = 32;
    let mut rounds = 0u32;
    while !done() {
        match rounds {
            0..SPINS => spin(),
            _ if rounds < SPINS + YIELDS => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        rounds = rounds.saturating_add(1);
    }
}

/// Starts to fetch a cache line in order to write it.
#[inline(always)]
pub fn prefetch_for_write(address: usize) {
    // SAFETY: a prefetch changes nothing and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// Taking a local's address would do as well, but would cost the callers their tail calls.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: the instruction only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags));
    }
    pointer
}

/// A zeroed table with one word for each stripe. It is never unmapped.
pub fn stripe_table() -> &'static [AtomicU64; 1 << STRIPE_BITS] {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes = size_of::<[AtomicU64; 1 << STRIPE_BITS]>().next_multiple_of(HUGE_PAGE);
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: an anonymous mapping at an address of the kernel's choice disturbs nothing.
    let mapping = unsafe { libc::mmap(std::ptr::null_mut(), bytes + HUGE_PAGE, access, kind, -1, 0) };
    if mapping == libc::MAP_FAILED {
        misuse::stop(format_args!("cannot map the lock table: {}", Error::last_os_error()));
    }
    let table = mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
    // SAFETY: the mapping has room for the aligned table and is zeroed, which is a valid `AtomicU64`.
    // The advice saves a TLB miss on most accesses; the table works as well if it is refused.
    unsafe {
        libc::madvise(table, bytes, libc::MADV_HUGEPAGE);
        &*table.cast()
    }
}

/// # Safety
/// `size` is 1, 2, 4 or 8, and `address` is readable and aligned for it.
#[inline(always)]
pub unsafe fn load(address: usize, size: usize) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            8 => (*(address as *const AtomicU64)).load(Acquire),
            4 => (*(address as *const AtomicU32)).load(Acquire).into(),
            2 => (*(address as *const AtomicU16)).load(Acquire).into(),
            _ => (*(address as *const AtomicU8)).load(Acquire).into(),
        }
    }
}

/// # Safety
/// `size` is 1, 2, 4 or 8, and `address` is writable and aligned for it.
#[inline(always)]
pub unsafe fn store(address: usize, bits: u64, size: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            8 => (*(address as *const AtomicU64)).store(bits, Release),
            4 => (*(address as *const AtomicU32)).store(bits as u32, Release),
            2 => (*(address as *const AtomicU16)).store(bits as u16, Release),
            _ => (*(address as *const AtomicU8)).store(bits as u8, Release),
        }
    }
}
