//! Runs the iterations of a safe loop in the lanes of a vector.
//!
//! Lanes can keep scalars apart and reduce them, but have no copies of arrays and no atomic updates.
//!
//! In the form `inner simd`, which only `parlens tune` chooses, a loop on threads adds up the sums of its innermost loops in
//! lanes. A compiler does not do that by itself, since it changes their rounding.
//!
//! ## Before
//!
//! ```c
//! float dot(const float *x, const float *y) {
//!     float sum = 0;
//!     for (int k = 0; k < 64; k++)
//!         sum += x[k] * y[k];
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! float dot(const float *x, const float *y) {
//!     float sum = 0;
//!     #pragma omp simd reduction(+:sum)
//!     for (int k = 0; k < 64; k++)
//!         sum += x[k] * y[k];
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! static int count[256];
//! void tally(int n, const unsigned char *restrict key) {
//!     for (int i = 0; i < n; i++)
//!         count[key[i]]++; /* needs a copy of the array */
//! }
//! ```

use parlens_syntax::ir::{ExprKind, StmtKind};
use parlens_syntax::{Node, Unit};

use super::transformation::Transformation;
use crate::facts::identity::LoopRef;
use crate::facts::ids::Callee;
use crate::facts::library::Effect;
use crate::facts::program::Program;
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::Proposal;
use crate::verdict::clause::{Clause, Parallelisation, Share};

pub(crate) const IT: Transformation = Transformation { id: "simd", source: include_str!("simd.rs"), remedy: None };

/// Fewer iterations than this do not fill a vector twice.
pub(crate) const LEAST_TRIPS: u64 = 8;

/// Whether a loop holds no other, and calls only pure functions of the library.
pub(crate) fn is_straight(program: &Program, of: LoopRef) -> bool {
    !Node::Stmt(&of.found.body).any(&|node| match node {
        Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Loop(_)),
        Node::Expr(expr) => {
            matches!(expr.kind, ExprKind::Call { .. })
                && program.target(of.function.unit, expr) != Some(Callee::Library(Effect::Pure))
        }
    })
}

pub(crate) fn propose(unit: &Unit, keyword: u32, parallel: &Parallelisation) -> Option<Proposal> {
    parallel.propose(IT.id, unit, keyword, &pragma(parallel)?)
}

/// The `simd` pragma, if lanes can do what the clauses ask.
fn pragma(parallel: &Parallelisation) -> Option<String> {
    let suits = |share: &Share| share.bytes == 0 && !matches!(share.clause, Clause::Copied { first: true, .. });
    (parallel.atomics.is_empty() && parallel.lazy.is_empty() && parallel.shares.iter().all(suits))
        .then(|| format!("#pragma omp simd{}", clauses(&parallel.shares)))
}
