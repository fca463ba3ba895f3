//! Shares the iterations of a safe loop among threads.
//!
//! The pragma has the clauses that the loop's variables need. With it go `#pragma omp atomic`, a `declare reduction`
//! or `_Atomic` where the verdict asks for them. Only a floating-point reduction changes a result, in its rounding.
//!
//! ## Before
//!
//! ```c
//! double total(int n, const double *a) {
//!     double sum = 0;
//!     for (int i = 0; i < n; i++)
//!         sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double total(int n, const double *a) {
//!     double sum = 0;
//!     #pragma omp parallel for reduction(+:sum)
//!     for (int i = 0; i < n; i++)
//!         sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void scan(int n, double *a) {
//!     for (int i = 1; i < n; i++)
//!         a[i] += a[i - 1]; /* needs the iteration before */
//! }
//! ```

use parlens_syntax::Unit;

use super::transformation::Transformation;
use crate::rewrite::proposal::Proposal;
use crate::verdict::clause::Parallelisation;

pub(super) const IT: Transformation =
    Transformation { id: "parallel-for", source: include_str!("parallel_for.rs"), remedy: None };
pub(crate) fn propose(unit: &Unit, keyword: u32, parallel: &Parallelisation) -> Option<Proposal> {
    parallel.propose(IT.id, unit, keyword, &parallel.pragma())
}
