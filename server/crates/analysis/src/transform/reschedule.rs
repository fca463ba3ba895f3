//! Gives a work-sharing loop another schedule.
//!
//! The loop must not tell threads apart, carry a value from one of a thread's iterations to the next, or end in `nowait`.
//! So it does not matter which thread runs an iteration, but for the rounding of real numbers.
//!
//! ## Before
//!
//! ```c
//! void pairs(int n, const double *x, double *restrict force) {
//!     #pragma omp parallel for schedule(static)
//!     for (int i = 0; i < n; i++)
//!         for (int j = 0; j < i; j++) force[i] += x[i] - x[j];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void pairs(int n, const double *x, double *restrict force) {
//!     #pragma omp parallel for schedule(dynamic, 8)
//!     for (int i = 0; i < n; i++)
//!         for (int j = 0; j < i; j++) force[i] += x[i] - x[j];
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void owners(int n, int *owner) {
//!     #pragma omp parallel for schedule(static)
//!     for (int i = 0; i < n; i++) owner[i] = omp_get_thread_num(); /* would change */
//! }
//! ```

use parlens_syntax::{Node, TokenRange};

use super::transformation::Transformation;
use crate::facts::identity::LoopRef;
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::rewrite::directive::{append, without};
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;
use crate::teams::waste::is_wholly_uniform;
use crate::verdict::gain::allows_dynamic;

pub(super) const IT: Transformation =
    Transformation { id: "reschedule", source: include_str!("reschedule.rs"), remedy: None };

pub(crate) fn propose<'a>(program: &Program<'a>, of: LoopRef<'a>, schedule: &str) -> Option<Proposal> {
    let (unit, tokens) = (program.unit(of.function.unit), of.stmt.tokens);
    let own = Directive::before(unit, tokens.start).find(|own| own.is("for"))?;
    let is_changed = |name| {
        Node::Stmt(of.stmt).any_expr(&|expr| {
            expr.assigned().and_then(|target| target.container()).is_some_and(|id| unit.variable(id).name == name)
        })
    };
    let carries = own.listed(&["firstprivate"]).into_iter().any(is_changed)
        || ["lastprivate", "linear", "ordered", "nowait"].iter().any(|name| own.clause(name).is_some());
    let is_uniform = is_wholly_uniform(
        program,
        Within { function: of.function, stmt: of.stmt },
        TokenRange::new(tokens.start + 1, tokens.end),
    );
    let is_static = schedule.starts_with("static");
    (!carries
        && is_uniform
        && (is_static || allows_dynamic(program, of))
        && (own.is("parallel") || is_self_contained(program, of)))
    .then_some(())?;
    let (text, mut edits) = (format!(" schedule({schedule})"), Vec::new());
    if own.clause("schedule").is_some() {
        edits.push(without(unit, own.pragma, "schedule")?);
    }
    edits.push(append(unit, own.pragma, &text)?);
    let has_sums = own.clause("reduction").is_some()
        || !own.is("parallel")
        || !unit.pragmas_within(of.found.body.tokens).is_empty();
    let rounds =
        has_sums && Node::Stmt(of.stmt).any_expr(&|expr| expr.assigned().is_some_and(|target| target.ty.is_floating()));
    Some(Proposal { rounds, ..Proposal::new(IT.id, format!("Use `{}`", text.trim()), edits)? })
}

/// Whether each variable from outside that a loop changes is only accumulated there, or is set before it is read.
fn is_self_contained<'a>(program: &Program<'a>, of: LoopRef<'a>) -> bool {
    let unit = program.unit(of.function.unit);
    !Node::Stmt(&of.found.body).any_expr(&|expr| {
        let Some((target, id)) = expr.assigned().and_then(|target| Some((target, target.variable()?))) else {
            return false;
        };
        let is_outer = !of.stmt.tokens.contains(unit.variable(id).token);
        let is_read_elsewhere = |other: &parlens_syntax::ir::Expr| {
            other.variable() == Some(id) && super::protect_update::update_at(program, of.function, other).is_none()
        };
        is_outer
            && program.is_live_before(of.function, &of.found.body, id)
            && target.variable().is_some()
            && Node::Stmt(&of.found.body).any_expr(&is_read_elsewhere)
    })
}
