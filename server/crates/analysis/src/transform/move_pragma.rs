//! Moves a `parallel for` out to a loop around it, or takes it away where its loop is too short for threads.
//!
//! The loop around must be safe as any other that gets a pragma. The inner loop then runs as it does without OpenMP, so it
//! must not tell threads apart, and nothing may read what its clauses kept from the variables outside.
//!
//! A `parallel for` whose race no clause mends is likewise taken away, and its loop gets the rewrite that it would get as
//! sequential code.
//!
//! ## Before
//!
//! ```c
//! static double a[1000][8];
//! void fill(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         #pragma omp parallel for
//!         for (int j = 0; j < 8; j++) a[i][j] = i + j;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! static double a[1000][8];
//! void fill(void) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 1000; i++) {
//!         for (int j = 0; j < 8; j++) a[i][j] = i + j;
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! static double a[1000][8];
//! void fill(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         #pragma omp parallel for
//!         for (int j = 0; j < 8; j++) a[i][j] = omp_get_thread_num(); /* tells threads apart */
//!     }
//! }
//! ```

use parlens_syntax::TokenRange;
use parlens_syntax::ir::StmtKind;

use super::parallel_for;
use super::plan::{Effort, judge};
use super::transformation::Transformation;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::openmp::{Directive, visible};
use crate::facts::program::Program;
use crate::rewrite::directive;
use crate::rewrite::draft::Draft;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;
use crate::teams::waste::is_wholly_uniform;
use crate::verdict::clause::Parallelisation;
use crate::verdict::evidence::Profiled;

pub(super) const IT: Transformation =
    Transformation { id: "move-pragma", source: include_str!("move_pragma.rs"), remedy: None };

fn removal<'a>(program: &Program<'a>, at: Within<'a>) -> Option<Edit> {
    let (unit, StmtKind::Loop(found)) = (program.unit(at.function.unit), &at.stmt.kind) else { return None };
    let [own] = &Vec::from_iter(Directive::before(unit, at.stmt.tokens.start))[..] else { return None };
    let kept_out = own
        .listed(&["private", "firstprivate"])
        .into_iter()
        .map(|name| visible(unit, program.function(at.function), name, at.stmt.tokens.start));
    let changes = |id| {
        parlens_syntax::Node::Stmt(at.stmt)
            .any_expr(&|expr| expr.assigned().and_then(|target| target.container()) == Some(id))
    };
    let is_unseen = kept_out
        .into_iter()
        .all(|id| id.is_some_and(|id| !changes(id) || !program.is_live_after(at.function, found, id, true)));
    let is_plain = own.words == ["parallel", "for"]
        && own.clause("ordered").is_none()
        && is_wholly_uniform(program, at, TokenRange::new(at.stmt.tokens.start + 1, at.stmt.tokens.end));
    directive::delete(unit, own.pragma).filter(|_| is_plain && is_unseen)
}

pub(crate) fn remove<'a>(program: &Program<'a>, at: Within<'a>) -> Option<Proposal> {
    Proposal::new(IT.id, "Remove the pragma", vec![removal(program, at)?])
}

/// `inner` are all the regions that the outer loop runs. `rewrite` is what that loop needs besides its pragma.
pub(crate) fn hoist<'a>(
    program: &Program<'a>,
    inner: &[Within<'a>],
    outer: LoopRef<'a>,
    parallel: &Parallelisation,
    rewrite: Option<&Draft>,
) -> Option<Proposal> {
    let (unit, token) = (program.unit(outer.function.unit), outer.found.tokens.start);
    let mut own = rewrite.map_or_else(
        || parallel_for::propose(unit, token, parallel),
        |draft| draft.proposal(program, outer, parallel),
    )?;
    own.edits.extend(inner.iter().map(|&at| removal(program, at)).collect::<Option<Vec<_>>>()?);
    let title = format!(
        "Put `{}` on the loop of line {} instead",
        parallel.pragma(),
        crate::place::Location::of(unit, outer.found.tokens).start().line
    );
    let rounds = parallel.rounds || parallel.shares.iter().any(|share| share.rounds);
    own.transformations.insert(0, IT.id);
    Some(Proposal { title, rounds, edits: crate::rewrite::edit::ordered(std::mem::take(&mut own.edits))?, ..own })
}

/// Puts in place of a loop's own `parallel for` the rewrite that it would get without one.
pub(crate) fn rewrite<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>, known: &[Transformation]) -> Option<Proposal> {
    let (program, unit) = (naming.program, naming.program.unit(of.function.unit));
    let is_replaceable = |own: Directive| {
        own.clauses.iter().all(|clause| {
            ["private", "firstprivate", "lastprivate", "shared", "reduction", "schedule"].contains(&clause.0)
        })
    };
    let is_alone = Directive::before(unit, of.found.tokens.start).all(is_replaceable)
        && unit.pragmas_within(TokenRange::new(of.stmt.tokens.start + 1, of.stmt.tokens.end)).is_empty();
    let gone = removal(program, Within { function: of.function, stmt: of.stmt }).filter(|_| is_alone)?;
    let judgement = judge(naming, of, Profiled::Never, known, Effort::Quick);
    judgement.ruling.assurance.is_none().then_some(())?;
    let mut own = match (judgement.rewrite, judgement.ruling.parallel) {
        (Some(draft), _) if !draft.reshapes && !draft.is_serial && draft.parallel.given.stages.is_none() => {
            draft.proposal(program, of, &draft.parallel).filter(|own| own.changes.is_none())
        }
        (_, parallel) => parallel_for::propose(unit, of.found.tokens.start, &parallel?),
    }?;
    own.edits.push(gone);
    own.transformations.insert(0, IT.id);
    Some(Proposal { edits: crate::rewrite::edit::ordered(std::mem::take(&mut own.edits))?, ..own })
}
