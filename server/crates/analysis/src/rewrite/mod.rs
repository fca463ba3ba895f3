//! The kit with which transformations write their edits, for loops and transactions alike.
//!
//! It keeps a file's layout and knows nothing of whether an edit is right.

pub(crate) mod barrier;
pub(crate) mod blocks;
pub(crate) mod boundary;
pub(crate) mod c_text;
pub(crate) mod copy;
pub(crate) mod declarator;
pub(crate) mod directive;
pub(crate) mod draft;
pub(crate) mod edit;
pub(crate) mod fix;
pub(crate) mod frame;
mod handover;
pub(crate) mod lanes;
pub(crate) mod layout;
pub(crate) mod moves;
pub(crate) mod patch;
pub(crate) mod per_thread;
pub(crate) mod pragma;
pub(crate) mod proposal;
pub(crate) mod ranges;
pub(crate) mod restore;
pub(crate) mod runtime;
