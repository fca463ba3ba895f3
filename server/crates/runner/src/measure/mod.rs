//! Finds out whether edits keep a program's result and make it faster.
//!
//! A [`Bench`] builds and times edited copies against the original, and [`search`] picks the best
//! set of [`Candidate`]s with it. Neither knows what an edit means, be it a pragma or a moved boundary.

mod bench;
mod expectation;
mod interval;
pub(crate) mod process;
mod search;
pub(crate) mod written;

pub use bench::{Bench, Fault, Protocol};
pub use search::{Candidate, Decision, Selection, Trial, search};
