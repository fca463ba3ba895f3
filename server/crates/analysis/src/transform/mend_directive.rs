//! Mends the words of a directive that is misspelt, or that lacks `omp`, `parallel` or `for`.
//!
//! A loop that this puts on threads must be safe there, and gets the clauses that it lacks.
//!
//! ## Before
//!
//! ```c
//! long total(const long *a) {
//!     long sum = 0;
//!     #pragma parallel for
//!     for (int i = 0; i < 1000; i++) sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! long total(const long *a) {
//!     long sum = 0;
//!     #pragma omp parallel for reduction(+:sum)
//!     for (int i = 0; i < 1000; i++) sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void scan(long *a) {
//!     #pragma parallel for
//!     for (int i = 1; i < 1000; i++) a[i] += a[i - 1]; /* it would race */
//! }
//! ```

use parlens_syntax::Pragma;

use super::transformation::Transformation;
use crate::dependence::given::Given;
use crate::facts::identity::{LoopRef, Naming};
use crate::rewrite::directive;
use crate::rewrite::fix::Edit;
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::{Goal, Proposal, keyword};
use crate::verdict::case::examine;
use crate::verdict::evidence::Profiled;

pub(crate) const IT: Transformation =
    Transformation { id: "mend-directive", source: include_str!("mend_directive.rs"), remedy: None };

/// `edits` make the pragma share out the iterations of a loop.
pub(crate) fn propose<'a>(
    naming: &Naming<'_, 'a>,
    (of, profiled): (LoopRef<'a>, Profiled),
    pragma: &Pragma,
    title: String,
    mut edits: Vec<Edit>,
) -> Option<Proposal> {
    let (unit, token) = (naming.program.unit(of.function.unit), of.found.tokens.start);
    let parallel = examine(naming, of, profiled, &Given::default(), |case| {
        case.obstacles.is_empty().then(|| case.parallelisation())
    })
    .ok()??;
    let lacking = parallel.shares.iter().filter(|share| pragma.tokens.iter().all(|word| word.text != share.name));
    let text = clauses(lacking);
    if !text.is_empty() {
        edits.push(directive::append(unit, pragma, &text)?);
    }
    let is_atomic = |at: u32| crate::facts::openmp::Directive::before(unit, at).any(|own| own.is("atomic"));
    let mut rest = parallel.clone();
    rest.atomics.retain(|own| !is_atomic(own.0.start));
    edits.extend(rest.other_edits(unit, token, &text)?);
    let title = if text.is_empty() { title } else { format!("{title}, and add `{}`", text.trim()) };
    Some(Proposal::new(IT.id, title, edits)?.with(Goal::Parallel(
        keyword(unit, token),
        parallel.assumed,
        parallel.given,
    )))
}
