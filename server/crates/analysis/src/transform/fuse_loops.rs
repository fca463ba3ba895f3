//! Joins neighbouring safe loops into one, so that threads start once and each row is used again while it is near.
//!
//! The loops must have the same header. All that one writes and another touches must be the element or the row of their
//! index, so each iteration still sees what it saw before. It adds no memory. Only `parlens tune` chooses it.
//!
//! ## Before
//!
//! ```c
//! double x[9999], v[9999], force[9999];
//! void step(int n, double dt) {
//!     for (int i = 0; i < n; i++)
//!         v[i] += dt * force[i];
//!     for (int i = 0; i < n; i++)
//!         x[i] += dt * v[i];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double x[9999], v[9999], force[9999];
//! void step(int n, double dt) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) {
//!         v[i] += dt * force[i];
//!         x[i] += dt * v[i];
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double x[9999], v[9999], force[9999];
//! void step(int n, double dt) {
//!     for (int i = 1; i < n; i++)
//!         v[i] += dt * force[i];
//!     for (int i = 1; i < n; i++)
//!         x[i] += dt * v[i - 1]; /* needs another iteration of the first loop */
//! }
//! ```

use parlens_syntax::ir::{Stmt, StmtKind};
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::transformation::Transformation;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::program::Program;
use crate::facts::shape::{continues, items};
use crate::rewrite::c_text::source;
use crate::rewrite::frame::{self, Part, comments};
use crate::rewrite::pragma::macro_in_clauses;
use crate::rewrite::proposal::{Goal, Proposal, keyword};
use crate::verdict::clause::{Clause, Parallelisation};
use crate::verdict::footprint::{Footprint, Tie};

pub(crate) const IT: Transformation =
    Transformation { id: "fuse-loops", source: include_str!("fuse_loops.rs"), remedy: None };

/// A loop that needs no more than its pragma.
pub(crate) struct Plain<'s, 'a> {
    pub of: LoopRef<'a>,
    pub parallel: &'s Parallelisation,
    /// `None` if only a barrier can part it from its neighbours.
    pub footprint: Option<Footprint<'a>>,
}

impl Plain<'_, '_> {
    pub fn tie(&self, later: &Plain) -> Tie {
        self.footprint.as_ref().zip(later.footprint.as_ref()).map_or(Tie::Any, |(own, other)| own.tie(other))
    }
}

/// Whether `next` can join the loops before it.
pub(crate) fn joins(unit: &Unit, group: &[Plain], next: &Plain) -> bool {
    let index = |own: &Plain| {
        let id = Header::of(unit, own.of.found).ok()?.index;
        Some((unit.variable(id).name, Some(id).filter(|&id| !own.of.found.tokens.contains(unit.variable(id).token))))
    };
    // A variable of which one loop has a copy must not be one that the other shares.
    let agree = |a: &Plain, b: &Plain| {
        a.parallel.shares.iter().all(|share| {
            let is_alike =
                b.parallel.shares.iter().any(|own| own.object == share.object && own.clause == Clause::Private);
            (is_alike && share.clause == Clause::Private)
                || (b.of.found.tokens.start..b.of.found.tokens.end).all(|at| unit.token(at).text != share.name)
                    && (share.bytes == 0 || !Node::Stmt(b.of.stmt).any_expr(&|part| part.direct_call().is_some()))
        })
    };
    let fits = |own: &Plain| {
        own.footprint.as_ref().zip(next.footprint.as_ref()).is_some_and(|(a, b)| a.runs_like(b))
            && own.tie(next) != Tie::Any
            && index(own) == index(next)
            && agree(own, next)
            && agree(next, own)
            && !continues(Node::Stmt(&own.of.found.body))
            && own.parallel.collapsed + next.parallel.collapsed == 0
    };
    group.iter().all(fits)
}

/// The parts of a body that keep its meaning among the statements of other bodies.
fn kept(body: &Stmt) -> Vec<TokenRange> {
    let declares = items(body)
        .iter()
        .any(|stmt| !matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Loop(_) | StmtKind::If { .. }));
    if declares { vec![body.tokens] } else { items(body).iter().map(|stmt| stmt.tokens).collect() }
}

/// The edit for two or more loops, of which each [`joins`] those before it.
pub(crate) fn write(program: &Program, group: &[Plain]) -> Option<Proposal> {
    let (first, unit) = (group.first()?, program.unit(group[0].of.function.unit));
    let whole = TokenRange::new(first.of.found.tokens.start, group.last()?.of.found.tokens.end);
    frame::is_movable(unit, whole).then_some(())?;
    let mut parallel = first.parallel.clone();
    for next in group[1..].iter().map(|own| own.parallel) {
        let is_new = |name| parallel.shares.iter().all(|share| share.name != name);
        let shares = Vec::from_iter(next.shares.iter().filter(|share| is_new(share.name)).cloned());
        let tests =
            Vec::from_iter(next.tests_overlap.iter().filter(|own| !parallel.tests_overlap.contains(own)).cloned());
        parallel.shares.extend(shares);
        parallel.tests_overlap.extend(tests);
        parallel.assumed.extend(next.assumed.clone());
        parallel.keeps_static |= next.keeps_static;
        parallel.dynamic = parallel.dynamic.or(next.dynamic).filter(|_| !parallel.keeps_static);
    }
    let (pragma, heading) = (parallel.pragma(), TokenRange::new(whole.start, first.of.found.body.tokens.start));
    macro_in_clauses(unit, &pragma, whole.start).is_none().then_some(())?;
    let header = source(unit, heading).filter(|text| !text.contains(['\n', '\r']))?;
    let (mut parts, span) = (vec![Part::New(header + " {")], unit.exact_span(whole)?);
    let (mut byte, mut token) = (unit.exact_span(heading)?.end, heading.end);
    for tokens in group.iter().flat_map(|own| kept(&own.of.found.body)) {
        let own = unit.exact_span(tokens)?;
        let gap = Span { start: byte, end: own.start, ..span };
        parts.extend(comments(unit, gap, TokenRange::new(token, tokens.start), true)?);
        parts.push(Part::old(own, "", ""));
        (byte, token) = (own.end, tokens.end);
    }
    parts.extend(comments(unit, Span { start: byte, ..span }, TokenRange { start: token, end: whole.end - 1 }, true)?);
    parts.push(Part::New("}".into()));
    let mut edits = Vec::new();
    frame::replace(unit, whole, &parts, [&[], &[]], &mut edits)?;
    edits.insert(0, crate::rewrite::edit::lines_before(unit, whole.start, &[&pragma])?);
    let title = format!("Fuse {} loops, with `{pragma}`", group.len());
    let goal = Goal::Parallel(keyword(unit, whole.start), parallel.assumed, parallel.given);
    Some(Proposal { form: Some("fused".into()), ..Proposal::new(IT.id, title, edits)?.with(goal) })
}
