//! Finds out whether edits keep a program's result and make it faster.
//!
//! A [`Bench`] builds and times edited copies against the original, and [`search`] picks the best
//! set of [`Candidate`]s with it. Neither knows what an edit means, be it a pragma or a moved boundary.

mod bench;
mod candidate;
mod clocks;
mod expectation;
mod interval;
mod load;
pub(crate) mod process;
mod screen;
mod search;
pub(crate) mod written;

pub use bench::{Bench, Fault, Protocol};
pub use candidate::{Candidate, Decision, Selection, Trial};
pub use screen::Site;
pub use search::{search, search_loops};
