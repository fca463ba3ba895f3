//! Judges the loops of a C program, and turns the verdicts into diagnostics and edits.
//!
//! It does no I/O and knows nothing of LSP. Broken code gives a partial answer, never a failure.

mod algebra;
pub mod cost;
mod diagnostic;
mod edit;
mod features;
mod findings;
pub mod identity;
mod library;
mod loops;
mod memory;
mod openmp;
mod patch;
mod program;
mod prospect;
pub mod rules;
mod sizer;
mod transactions;

pub use diagnostic::{Diagnostic, Edit, Fix, Location, Related, Severity};
pub use features::{FEATURES, Features, PAPER_FEATURES, Score, Scorer};
pub use findings::{Findings, LoopFinding, Models, Request, analyse, analyse_again, analyse_with};
pub use loops::alarm;
pub use loops::{Anchor, DependenceGraph, Edge, Jump, Observation, Operand, Verdict, Watch, jumps, operands, watch};
pub use memory::{Memory, Patience};
pub use openmp::shares_work;
pub use patch::Patch;
pub use program::{FunctionId, Member, Program, UnitId};
pub use prospect::{Prospect, Variant, speed_up};
pub use sizer::{Sizer, Target};
pub use transactions::{Move, Outline, Refactoring, Sizing, TransactionFinding};
