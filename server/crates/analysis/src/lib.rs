//! Judges the loops and transactions of a C program, and turns the verdicts into diagnostics and checked edits.
//!
//! It does no I/O and knows nothing of LSP. Broken code gives a partial answer, never a failure.

// The layers, each of which uses only those above it in this list.
mod algebra;

mod place;

mod facts;

mod dependence;

mod verdict;

mod teams;
mod transactions;

mod wording;

mod rewrite;

mod transform;

mod findings;

pub mod rules;

mod survey;

mod gate;

mod released;

#[cfg(test)]
mod pages;
#[cfg(test)]
mod sample;

/// What the analysis finds, with each edit as a [`Proposal`] that has yet to pass the [`Gate`].
pub mod proposed {
    pub use crate::findings::loop_finding::LoopFinding;
    pub use crate::findings::prospect::{Prospect, Variant};
    pub use crate::findings::sizing::Sizing;
    pub use crate::findings::transaction::TransactionFinding;
    pub use crate::findings::venture::Venture;
    pub use crate::rewrite::moves::Move;
    pub use crate::rules::diagnostic::Diagnostic;
    pub use crate::survey::Findings;
    pub use crate::transform::lock_to_transaction::Refactoring;
}

/// The directives that a program already has, for the instrumenter.
pub mod openmp {
    pub use crate::facts::openmp::{Directive, atomic_target, constant, split_list, thread_private};
}

pub use dependence::measures::{DependenceGraph, Edge, Observation};
pub use facts::ids::{Anchor, FunctionId, UnitId};
pub use facts::inputs::inputs;
pub use facts::intrinsics::{VectorAccess, vector_access};
pub use facts::openmp::shares_work;
pub use facts::program::{Member, Program};
pub use facts::reals::{is_in_memory, shortcut_of};
pub use facts::shape::{Jump, jumps};
pub use facts::steering::{Role, Steering};
pub use facts::synchronisation::Synchronisation;
pub use facts::{alarm, cost, identity};
pub use findings::conflicts::rehearsals;
pub use findings::memory::{Memory, Patience};
pub use findings::outlook::Outlook;
pub use findings::prospect::speed_up;
pub use findings::request::{Models, Request};
pub use findings::scale::Scale;
pub use findings::scorer::{FEATURES, Features, PAPER_FEATURES, Score, Scorer};
pub use gate::{Admitted, Changes, Checked, Gate, Rejection};
pub use place::{Location, Related};
#[allow(deprecated)]
pub use released::{
    Diagnostic, Findings, LoopFinding, Move, Prospect, Refactoring, Sizing, TransactionFinding, Variant, analyse,
    analyse_again, analyse_with,
};
pub use rewrite::fix::{Edit, Fix, Titled};
pub use rewrite::patch::Patch;
pub use rewrite::proposal::{NEW_RANDOM_NUMBERS, Proposal};
pub use rewrite::runtime::HOW_TO_LINK;
pub use rules::diagnostic::Severity;
pub use survey::{checks, survey, survey_again, survey_to_tune, watch, watch_with_overlaps};
pub use teams::seen::{Region, regions};
pub use transactions::outline::Outline;
pub use transactions::sizer::{Sizer, Target};
pub use transform::{TRANSFORMATIONS, Transformation};
pub use verdict::evidence::mark_of_repeats;
pub use verdict::operands::{Operand, operands};
pub use verdict::overlaps::{Overlaps, RANGES_MET};
pub use verdict::ruling::Verdict;
pub use verdict::watch::{Checks, Watch};
pub use wording::obstacle::ObstacleReport;
