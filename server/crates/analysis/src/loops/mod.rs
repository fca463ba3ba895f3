//! Is a loop safe to run on threads, and with which clauses?
//!
//! A loop in canonical form ([`header`]) is traced ([`trace`]); each object that it writes is then
//! shared, made private or reduced ([`sharing`]); and what the source leaves open is put to the
//! profile ([`evidence`]). [`verdict`] joins these steps.

pub mod alarm;
mod alias;
pub(crate) mod conflict;
mod count;
pub(crate) mod declared;
pub(crate) mod dependence;
mod evidence;
mod graph;
pub(crate) mod header;
mod lazy;
pub(crate) mod obstacle;
mod path;
pub(crate) mod pragma;
mod private;
pub(crate) mod recommend;
mod reduction;
mod rewrite;
mod scalars;
pub(crate) mod sharing;
pub(crate) mod trace;
pub(crate) mod update;
pub(crate) mod verdict;
mod watch;

pub use graph::{DependenceGraph, Edge, Observation};
pub use header::{Jump, jumps};
pub use trace::Anchor;
pub use verdict::Verdict;
pub use watch::{Operand, Watch, operands, watch};
