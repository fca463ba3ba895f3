//! Adds the clause that a variable of an OpenMP loop lacks, and takes it out of a list that says otherwise.
//!
//! A task gets its own copy of a variable that only the code around it changes. A clause that brings a value out is not added to a loop with `nowait`, since that would be read too early.
//!
//! ## Before
//!
//! ```c
//! long total(int n, const int *a) {
//!     long sum = 0;
//! #pragma omp parallel for shared(sum)
//!     for (int i = 0; i < n; i++)
//!         sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! long total(int n, const int *a) {
//!     long sum = 0;
//! #pragma omp parallel for reduction(+:sum)
//!     for (int i = 0; i < n; i++)
//!         sum += a[i];
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void scan(int n, long *a) {
//! #pragma omp parallel for
//!     for (int i = 1; i < n; i++)
//!         a[i] += a[i - 1]; /* no clause helps */
//! }
//! ```

use parlens_syntax::ir::{Expr, VariableId};
use parlens_syntax::{Name, Node, Origin, Pragma, Span, Unit};

use super::transformation::Transformation;
use crate::dependence::given::Given;
use crate::facts::identity::Naming;
use crate::facts::openmp::{self, Directive};
use crate::facts::program::Program;
use crate::rewrite::directive::append;
use crate::rewrite::edit::replacement;
use crate::rewrite::fix::Edit;
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::{Goal, Proposal, keyword};
use crate::teams::fault::Within;
use crate::verdict::case::examine_whole;
use crate::verdict::clause::{Clause, Declared, Share};
use crate::verdict::evidence::Profiled;

pub(crate) const IT: Transformation =
    Transformation { id: "add-clause", source: include_str!("add_clause.rs"), remedy: None };

/// Takes a name out of the directive's `shared` or `private` list.
pub(super) fn unlist(unit: &Unit, pragma: &Pragma, name: Name) -> Option<Vec<Edit>> {
    let mut clause = "";
    let mut edits = Vec::new();
    for (at, window) in pragma.tokens.windows(3).enumerate() {
        let [before, own, after] = window else { continue };
        clause = if own.is("(") { before.text.as_str() } else { clause };
        if own.text == name && matches!(clause, "shared" | "private") && !after.is("(") {
            let (first, last) = match (before.is("("), after.is(")")) {
                (true, true) => (pragma.tokens[at - 2].span.end, after.span.end),
                (true, false) => (own.span.start, pragma.tokens.get(at + 3)?.span.start),
                (false, _) => (before.span.start, own.span.end),
            };
            (pragma.is_directive && window.iter().all(|token| token.origin == Origin::Direct)).then_some(())?;
            edits.push(replacement(unit, Span { start: first, end: last, ..own.span }, ""));
        }
    }
    Some(edits)
}

pub(crate) fn propose(unit: &Unit, directive: &Directive, token: u32, share: &Share) -> Option<Proposal> {
    let mut text = clauses([share]);
    if directive.listed(&["lastprivate"]).contains(&share.name) {
        text = text.replace(&format!(" lastprivate({})", share.name), "");
    }
    let collapsed = directive.clause("collapse").is_some();
    // Without its barrier the loop's result would be read too early.
    let unsafe_here = match share.clause {
        Clause::Private => false,
        Clause::Copied { first: true, .. } | Clause::Linear(_)
            if collapsed || directive.is("simd") || directive.clause("schedule").is_some() =>
        {
            true
        }
        _ => directive.clause("nowait").is_some() || directive.is("distribute"),
    };
    let added = append(unit, directive.pragma, &text).filter(|_| !unsafe_here)?;

    let mut edits = unlist(unit, directive.pragma, share.name)?;
    edits.extend(Declared::edits(unit, token, share.declared().into_iter())?);
    edits.push(added);
    Some(
        Proposal::new(IT.id, format!("Add `{}`", text.trim()), edits)?
            .with(Goal::Unraced(keyword(unit, token), share.name)),
    )
}

/// Moves a name from `shared` or `private` to a clause that takes only names.
pub(crate) fn relist(unit: &Unit, directive: &Directive, name: Name, clause: &str) -> Option<Proposal> {
    let text = format!(" {clause}({name})");
    let mut edits = unlist(unit, directive.pragma, name)?;
    edits.push(append(unit, directive.pragma, &text)?);
    Proposal::new(IT.id, format!("Add `{}`", text.trim()), edits)
}

/// The clauses that a loop needs, read as sequential code.
pub(crate) fn needed<'a>(naming: &Naming<'_, 'a>, at: Within<'a>) -> Option<Vec<Share>> {
    let of = naming.loops(at.function).into_iter().find(|of| std::ptr::eq(of.stmt, at.stmt))?;
    let shares = examine_whole(naming, of, Profiled::Never, &Given::default(), |case| {
        let is_sound = |share: &&Share| !case.sharing.irreducible.contains(&share.object);
        (!case.trace.incomplete).then(|| case.sharing.shares.iter().filter(is_sound).cloned().collect())
    });
    shares.ok()?
}

/// Whether a task that copies a variable when it is made sees what the sequential program does: only the code that makes
/// the task changes that.
pub(crate) fn is_given_to(program: &Program, task: Within, id: VariableId) -> bool {
    let unit = program.unit(task.function.unit);
    let (variable, all) = (unit.variable(id), openmp::constructs(unit, &program.function(task.function).body));
    let mut tasks = all.iter().filter(|own| own.0.is("task") || own.0.is("taskloop"));
    variable.is_register()
        && tasks.all(|(directive, stmt)| {
            let is_around = stmt.tokens.start < task.stmt.tokens.start && stmt.tokens.contains(task.stmt.tokens.start);
            let is_item = |list: &&[parlens_syntax::Token]| matches!(list, [_, _, only] if only.text == variable.name);
            let changes = |expr: &Expr| expr.assigned().and_then(Expr::container) == Some(id);
            is_around || !(Node::Stmt(stmt).any_expr(&changes) || directive.all("depend").iter().any(is_item))
        })
}
