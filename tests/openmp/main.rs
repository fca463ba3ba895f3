//! Programs that already use OpenMP: generated pairs, written cases, and what the profiler measures of threads.

mod cases;
mod fragments;
mod pairs;
#[path = "../project/mod.rs"]
mod project;
mod threads;
