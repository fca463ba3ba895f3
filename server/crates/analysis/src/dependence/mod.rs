//! What an iteration touches, and how that meets what other iterations touch.
//!
//! It knows nothing of what could be done about a dependence.

pub(crate) mod alias;
pub(crate) mod conflict;
pub(crate) mod event;
pub(crate) mod given;
pub(crate) mod graph;
pub(crate) mod measures;
pub(crate) mod overlap;
mod path;
pub(crate) mod spelling;
pub(crate) mod stages;
pub(crate) mod trace;
