//! Transactions: where they are, what can run inside them, and which data they touch.
//!
//! [`catalogue::Transactions`] holds the facts about a program. Nothing here edits.

pub(crate) mod ahead;
pub(crate) mod aliases;
pub(crate) mod between;
pub(crate) mod body;
pub(crate) mod calls;
pub(crate) mod captured;
pub(crate) mod catalogue;
pub(crate) mod data;
pub(crate) mod dialect;
pub(crate) mod enclosure;
pub(crate) mod fitness;
pub(crate) mod footprint;
pub(crate) mod format;
pub(crate) mod frame;
pub(crate) mod guarded;
pub(crate) mod inclusion;
pub(crate) mod left_out;
pub(crate) mod legality;
pub(crate) mod locking;
pub(crate) mod mentions;
pub(crate) mod outline;
pub(crate) mod outside;
pub(crate) mod own;
pub(crate) mod privacy;
pub(crate) mod region;
pub(crate) mod restore;
pub(crate) mod retry;
pub(crate) mod sections;
pub(crate) mod sizer;
pub(crate) mod slices;
pub(crate) mod speculation;
pub(crate) mod state;

pub(crate) mod text;
pub(crate) mod threads;
pub(crate) mod updates;
pub(crate) mod variants;
pub(crate) mod waiting;
