//! A private variable that is read before it is set.
//!
//! `private` and `lastprivate` give each thread or task a copy without a value, whatever the original held. The read is
//! reported if no store to the copy can come before it.
//!
//! ## Example
//!
//! ```c
//! long offset = 40;
//! #pragma omp parallel for private(offset)
//! for (int i = 0; i < n; i++)
//!     a[i] = i + offset;
//! ```
//!
//! ## Fix
//!
//! `parlens fix` makes a variable that is only read `firstprivate`, and one that is accumulated a `reduction`.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::ids::Callee;
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::place::{Location, Related};
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::{Unset, Within};
use crate::transform::{add_clause, mend_race};
use crate::wording::team;

pub(super) const RULE: Rule = Rule {
    code: "omp-unset-private",
    severity: Severity::Warning,
    source: include_str!("omp_unset_private.rs"),
    check,
};

/// Whether an address is an argument for a parameter that points to `const`.
fn is_only_shown(program: &Program, at: Within, address: &Expr) -> bool {
    Node::Stmt(at.stmt).any_expr(&|call| {
        let Some((name, arguments)) = call.direct_call() else { return false };
        let (Some(place), Callee::Defined(callee)) =
            (arguments.iter().position(|own| std::ptr::eq(own, address)), program.callee(at.function.unit, name))
        else {
            return false;
        };
        let target = |&id| program.unit(callee.unit).variable(id).ty.target();
        program.function(callee).parameters.get(place).and_then(target).is_some_and(|ty| ty.qualifiers.constant)
    })
}

fn repair<'a>(survey: &Survey<'_, 'a, '_>, unset: &Unset<'a>) -> Option<Proposal> {
    let (program, at, id) = (survey.naming.program, unset.construct, unset.variable);
    let (unit, directive) = (program.unit(at.function.unit), Directive::parse(unset.pragma)?);
    let variable = unit.variable(id);
    let changes = |expr: &Expr| match &expr.kind {
        ExprKind::AddressOf(inner) => inner.container() == Some(id) && !is_only_shown(program, at, expr),
        _ => expr.assigned().and_then(Expr::container) == Some(id),
    };
    // The original must have a value to give.
    let is_declared_with_value = unit
        .slice(parlens_syntax::TokenRange::new(variable.token, at.stmt.tokens.start))
        .iter()
        .find(|token| ["=", ",", ";"].iter().any(|end| token.is(end)))
        .is_some_and(|token| token.is("="));
    let is_set_before = Node::Stmt(&program.function(at.function).body)
        .any_expr(&|expr| expr.anchor < at.stmt.tokens.start && expr.variable() == Some(id));
    (variable.storage != parlens_syntax::ir::Storage::Automatic || is_declared_with_value || is_set_before)
        .then_some(())?;
    let is_loop = ["for", "loop", "taskloop", "simd", "sections"].iter().any(|word| directive.is(word));
    let is_changed = Node::Stmt(at.stmt).any_expr(&changes);
    if !is_changed || !is_loop {
        // A copy would keep from the rest of the program what it is meant to read.
        (!is_changed || mend_race::is_dead_after(program, at, id)).then_some(())?;
        return add_clause::relist(unit, &directive, variable.name, "firstprivate")
            .filter(|_| directive.words != ["simd"]);
    }
    let share = add_clause::needed(survey.naming, at)?.into_iter().find(|share| share.name == variable.name)?;
    add_clause::propose(unit, &directive, at.stmt.tokens.start, &share)
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let program = survey.naming.program;
    let report = |unset| {
        let (fix, Unset { read, variable, construct, pragma }) = (repair(survey, unset), unset);
        let (unit, location) = (program.unit(construct.function.unit), team::location(program, read));
        let copied = Related { location: Location::of_span(unit, pragma.span), message: "made private here".into() };
        let advice = fix.as_ref().map_or("set it first".into(), |fix| fix.title().replacen("Add", "use", 1));
        let (name, place) = (unit.variable(*variable).name, copied.location.describe(&location.file));
        let message = format!(
            "the private `{name}` is read before it is set: the directive of {place} gives each copy no value; {advice}"
        );
        RULE.fault(location, message, vec![copied], fix)
    };
    survey.teams.unset.iter().map(report).collect()
}
