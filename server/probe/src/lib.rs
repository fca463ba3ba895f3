//! The profiler's runtime, linked into the user's program.
//!
//! Instrumented code calls the hooks that `include/probe.h` declares. Only the thread that started
//! the program is recorded; a wanted loop that runs on another thread is reported as unchecked.

#![allow(unsafe_code)]

mod allocations;
mod dependences;
mod exchange;
mod history;
mod hooks;
mod log;
mod nest;
mod recorder;
mod shadow;
mod sweep;
#[cfg(test)]
mod tests;
mod trace;

/// The declarations that instrumented code starts with.
pub const HEADER: &str = include_str!("../include/probe.h");
