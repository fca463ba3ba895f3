//! The machine as loom models it, in the shape of `src/platform.rs`.
//! The program's memory is a few atomic words, of which the first and third share a lock.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

pub use loom::sync::atomic::fence;

use crate::stripes::STRIPE_SHIFT;

pub const STRIPE_BITS: u32 = 1;
pub const OWNER_BITS: u32 = 12;
pub const MAX_THREADS: usize = 2;
pub const LOCK_SPINS: u32 = 1;

loom::lazy_static! {
    static ref MEMORY: [AtomicU64; 3] = std::array::from_fn(|_| AtomicU64::new(0));
    static ref STEPS: loom::sync::atomic::AtomicU64 = Default::default();
}

/// loom prunes schedules by each atomic's last access alone, so it misses the race between one thread's load and
/// another's load and store. Touching a common word, which orders nothing, makes every step a point to switch at.
pub struct AtomicU64(loom::sync::atomic::AtomicU64);

macro_rules! steps {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        $(pub fn $name(&self, $($argument: $kind),*) -> $result {
            STEPS.fetch_add(1, Relaxed);
            self.0.$name($($argument),*)
        })*
    };
}

impl AtomicU64 {
    pub fn new(value: u64) -> Self {
        Self(loom::sync::atomic::AtomicU64::new(value))
    }

    steps! {
        load(order: Ordering) -> u64;
        store(value: u64, order: Ordering) -> ();
        fetch_add(value: u64, order: Ordering) -> u64;
        fetch_sub(value: u64, order: Ordering) -> u64;
        fetch_max(value: u64, order: Ordering) -> u64;
        compare_exchange(old: u64, new: u64, success: Ordering, failure: Ordering) -> Result<u64, u64>;
    }
}

/// A bounded spin ends by itself, and yielding here would hide the schedules in which it gives up.
pub fn spin() {}

pub fn prefetch_for_write(_address: usize) {}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    while !done() {
        loom::thread::yield_now();
    }
}

pub fn stripe_table() -> &'static [AtomicU64; 1 << STRIPE_BITS] {
    // loom orders a lazy static's first use before the others, so that use must come before the threads start.
    let _ = (&*MEMORY, &*STEPS);
    Box::leak(Box::new(std::array::from_fn(|_| AtomicU64::new(0))))
}

pub unsafe fn load(address: usize, _size: usize) -> u64 {
    MEMORY[address >> STRIPE_SHIFT].load(Acquire)
}

pub unsafe fn store(address: usize, bits: u64, _size: usize) {
    MEMORY[address >> STRIPE_SHIFT].store(bits, Release);
}
