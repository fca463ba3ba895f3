//! Lets the loops that prepare each step of a [pipeline](pipeline.md) give every thread the rows that it has there.
//!
//! Otherwise one thread computes what another then reads, and moving that between their caches can cost more than the threads gain.
//! The loops take the pipeline's bands as their chunks, on any number of threads. One that counts the other way is turned round, if its
//! source shows that its order cannot matter. Only `parlens tune` chooses it.
//!
//! ## Before
//!
//! ```c
//! double v[32][32], w[32][32];
//! void solve(int steps) {
//!     for (int step = 0; step < steps; step++) {
//!         for (int i = 0; i < 31; i++)
//!             for (int j = 0; j < 31; j++) w[i][j] = step + i * j + 1;
//!         for (int i = 30; i >= 0; i--)
//!             for (int j = 30; j >= 0; j--) v[i][j] -= (v[i + 1][j] + v[i][j + 1]) / w[i][j];
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double v[32][32], w[32][32];
//! void solve(int steps) {
//!     for (int step = 0; step < steps; step++) {
//!         #pragma omp parallel for schedule(static, 16)
//!         for (int i = 31 - 1; i >= 0; i--)
//!             for (int j = 0; j < 31; j++) w[i][j] = step + i * j + 1;
//!         {
//!             /* Each band of rows follows the one above it, a tile behind. */
//! /* ... */
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double v[32][32], w[32][32];
//! void solve(int steps) {
//!     for (int step = 0; step < steps; step++) {
//!         for (int i = 0; i < 31; i++)
//!             for (int j = 0; j < 31; j++) w[i + 1][j] = w[i][j] + step; /* not safe by itself */
//!         for (int i = 30; i >= 0; i--)
//!             for (int j = 30; j >= 0; j--) v[i][j] -= (v[i + 1][j] + v[i][j + 1]) / w[i][j];
//!     }
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr};

use super::transformation::Transformation;
use super::wavefront::steps_by_one;
use crate::facts::errands::is_pure;
use crate::rewrite::c_text::operand_text;
use crate::rewrite::edit;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::verdict::case::Case;
use crate::verdict::clause::{Clause, Parallelisation};

pub(crate) const IT: Transformation =
    Transformation { id: "keep-rows", source: include_str!("keep_rows.rs"), remedy: None };

/// The rows of each band of a pipeline, and whether it counts them upwards.
#[derive(Clone, Copy)]
pub(crate) struct Bands {
    pub rows: u64,
    pub ascend: bool,
}

/// The edits that let a safe loop count the other way. Its start becomes its bound, and so must not change.
fn turned_round(case: &Case, parallel: &Parallelisation) -> Option<Vec<Edit>> {
    let (unit, found, accesses) = (case.unit(), case.of.found, &case.trace.accesses);
    let header = case.header.filter(|&own| steps_by_one(unit, own) && is_pure(own.start) && is_pure(own.bound))?;
    let is_written = |object| accesses.iter().any(|one| one.write && one.object == object);
    (case.obstacles.is_empty()
        && case.sharing.questions.is_empty()
        && parallel.shares.iter().all(|share| share.clause == Clause::Private)
        && !accesses.iter().any(|one| one.in_start && is_written(one.object)))
    .then_some(())?;
    let (back, test, step) = if header.ascends() { ("-", ">=", "--") } else { ("+", "<=", "++") };
    let is_reached = matches!(header.comparison, BinaryOp::LessEqual | BinaryOp::GreaterEqual);
    let (i, bound) = (unit.variable(header.index).name, operand_text(unit, header.bound)?);
    let texts: [(&Expr, String); 3] = [
        (header.start, if is_reached { bound } else { format!("{bound} {back} 1") }),
        (found.condition.as_ref()?, format!("{i} {test} {}", operand_text(unit, header.start)?)),
        (found.step.as_ref()?, format!("{i}{step}")),
    ];
    texts.into_iter().map(|(old, new)| edit::replace(unit, old.tokens, new)).collect()
}

/// The edits that put a safe loop on threads, and whether it keeps to `bands`, which is for one over the pipeline's rows.
pub(crate) fn member(case: &Case, parallel: &Parallelisation, bands: Option<Bands>) -> Option<(Vec<Edit>, bool)> {
    let (unit, token) = (case.unit(), case.of.found.tokens.start);
    let aligned = |bands: Bands| {
        let edits = if case.header?.ascends() == bands.ascend { Vec::new() } else { turned_round(case, parallel)? };
        let plain = Parallelisation { collapsed: 0, dynamic: None, ..parallel.clone() }.pragma();
        Some((edits, plain.replacen(" for", &format!(" for schedule(static, {})", bands.rows), 1)))
    };
    let aligned = bands.and_then(aligned);
    let is_aligned = aligned.is_some();
    let (edits, pragma) = aligned.unwrap_or_else(|| (Vec::new(), parallel.pragma()));
    Some(([parallel.propose(IT.id, unit, token, &pragma)?.edits, edits].concat(), is_aligned))
}

/// A pipeline with the edits of the loops beside it. `None` if none of them keeps to its bands.
pub(crate) fn write(pipeline: Proposal, members: Vec<(Vec<Edit>, bool)>) -> Option<Proposal> {
    members.iter().any(|own| own.1).then_some(())?;
    let (form, ids) = (pipeline.form()?.to_string(), [pipeline.transformations(), &[IT.id]].concat());
    let title = format!("Run the sweep of each step as a {form} tiles, and let each thread keep its rows");
    let edits = members.into_iter().flat_map(|own| own.0).chain(pipeline.edits).collect();
    Some(Proposal { form: Some(form + ", rows kept"), ..Proposal::across_files(ids, title, edits)? })
}
