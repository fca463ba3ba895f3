//! Runs the iterations of a safe loop in the lanes of a vector.
//!
//! Lanes can keep scalars apart and reduce them, but have no copies of arrays and no atomic updates.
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

use parlens_syntax::Unit;

use super::transformation::Transformation;
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::Proposal;
use crate::verdict::clause::{Clause, Parallelisation, Share};

pub(super) const IT: Transformation = Transformation { id: "simd", source: include_str!("simd.rs"), remedy: None };
pub(crate) fn propose(unit: &Unit, keyword: u32, parallel: &Parallelisation) -> Option<Proposal> {
    parallel.propose(IT.id, unit, keyword, &pragma(parallel)?)
}

/// The `simd` pragma, if lanes can do what the clauses ask.
fn pragma(parallel: &Parallelisation) -> Option<String> {
    let suits = |share: &Share| share.bytes == 0 && !matches!(share.clause, Clause::Copied { first: true, .. });
    (parallel.atomics.is_empty() && parallel.lazy.is_empty() && parallel.shares.iter().all(suits))
        .then(|| format!("#pragma omp simd{}", clauses(&parallel.shares)))
}
