//! What the source says: control flow, values, liveness, and the effects of calls.
//!
//! Loops and transactions share these facts. Nothing here judges, words or edits.

pub mod alarm;
pub mod cost;
pub(crate) mod errands;
pub(crate) mod estimate;
pub(crate) mod first_call;
pub(crate) mod function_set;
pub(crate) mod header;
pub mod identity;
pub(crate) mod ids;
pub(crate) mod inputs;
pub(crate) mod interval;
pub(crate) mod intrinsics;
pub(crate) mod lengths;
pub(crate) mod library;
pub(crate) mod openmp;
pub(crate) mod operator;
pub(crate) mod parallel_code;
pub(crate) mod pieces;
pub(crate) mod pointers;
pub(crate) mod program;
pub(crate) mod reals;
pub(crate) mod rotation;
pub(crate) mod scalars;
pub(crate) mod shape;
pub(crate) mod source_text;
pub(crate) mod steering;
pub(crate) mod synchronisation;
pub(crate) mod update;

pub(crate) mod walks;
