//! The threads that the recorder does not follow: those of OpenMP teams, and all but the first of a process.
//!
//! Each counts its own loops. In a team that the first thread starts, each also checks its accesses against the order that
//! the program guarantees.

mod books;
mod hooks;
mod order;
mod races;
mod worker;

pub use books::{report, restart, start};
pub use worker::{ON_WORKER, with_worker};
