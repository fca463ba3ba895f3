//! The data that instrumented C shares with the probe, as `include/probe.h` declares it.

use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::nest::LOOP_BITS;
use crate::trace::Column;

/// `struct __parlens_counters`. Only the recorded thread writes them.
#[repr(C)]
pub struct Counters {
    pub executions: AtomicU64,
    pub iterations: AtomicU64,
    pub operations: AtomicU64,
    pub most_iterations: AtomicU64,
    pub empty_executions: AtomicU64,
    pub wanted: AtomicU64,
    pub caller: AtomicU64,
}

impl Counters {
    pub fn counts(&self) -> [&AtomicU64; 5] {
        [&self.executions, &self.iterations, &self.operations, &self.most_iterations, &self.empty_executions]
    }

    pub fn id(&self) -> usize {
        (std::ptr::from_ref(self).addr() - LOOPS.as_ptr().addr()) / size_of::<Counters>()
    }
}

#[unsafe(export_name = "__parlens_loops")]
// SAFETY: atomic integers are valid when zero.
pub static LOOPS: [Counters; 1 << LOOP_BITS] = unsafe { std::mem::zeroed() };
#[unsafe(export_name = "__parlens_watching")]
pub static WATCHING: AtomicU32 = AtomicU32::new(0);

/// `struct __parlens_body`.
#[repr(C)]
pub struct Body {
    pub columns: *const Column,
    pub id: u32,
    pub count: u32,
    pub tests: u32,
    /// The operations of an iteration.
    pub weight: u32,
}
