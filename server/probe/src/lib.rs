//! The profiler's runtime, linked into the user's program.
//!
//! Instrumented code calls the hooks that `include/probe.h` declares. The dependences of loops are recorded
//! only on the thread that started the program, outside any team. All other threads are counted by `threads`.

#![allow(unsafe_code)]

mod allocations;
mod counters;
mod dependences;
mod exchange;
mod first;
mod history;
mod hooks;
mod log;
mod nest;
mod own;
mod precedents;
mod ranges;
mod recorder;
mod shadow;
mod sweep;
#[cfg(test)]
mod tests;
mod threads;
mod touch;
mod trace;

pub use precedents::Role;
pub use ranges::PASSED_SITES;

/// The declarations that instrumented code starts with.
pub const HEADER: &str = include_str!("../include/probe.h");

/// How many accesses a program may number.
pub const MOST_SITES: u32 = 1 << touch::SITE_BITS;
/// How many loops it may number.
pub const MOST_LOOPS: u32 = 1 << nest::LOOP_BITS;

/// Whether a traced loop may write so many rows of so many addresses before it calls the probe. The first run of its
/// tests takes up to a row before them.
pub const fn has_room_for(rows: usize, columns: usize) -> bool {
    columns <= trace::FIRST_ROW && trace::FIRST_ROW + rows * columns <= trace::SLOTS
}
