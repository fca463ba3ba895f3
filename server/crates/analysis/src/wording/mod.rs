//! Makes sentences from verdicts and obstacles. No code reads one back.

pub(crate) mod claim;
mod event;
pub(crate) mod obstacle;
pub(crate) mod phrase;

pub(crate) mod team;
