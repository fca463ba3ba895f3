//! A variable that `default(none)` needs listed, and that no clause lists.
//!
//! The compiler refuses such a construct, but only with `-fopenmp`. A macro may hide the name, as `stderr` and `assert` do.
//!
//! ## Example
//!
//! ```c
//! #define SCALED(x) ((x) * gain)
//! #pragma omp parallel for default(none) shared(a) /* lacks gain */
//! for (int i = 0; i < n; i++)
//!     a[i] = SCALED(i);
//! ```
//!
//! ## Fix
//!
//! `parlens fix` lists each such variable: in the clause that the loop needs for it, and as `shared` otherwise.

use parlens_syntax::ir::{Expr, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Origin, TokenRange, Unit};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::header::initialisation;
use crate::facts::openmp::{self, Directive};
use crate::facts::shape::unwrapped;
use crate::place::{Location, Related};
use crate::rewrite::directive::append;
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;
use crate::transform::add_clause;
use crate::verdict::clause::Clause;
use crate::wording::phrase::listing;

pub(super) const RULE: Rule = Rule {
    code: "omp-missing-clause",
    severity: Severity::Warning,
    source: include_str!("omp_missing_clause.rs"),
    check,
};

const SHARING: [&str; 9] =
    ["shared", "private", "firstprivate", "lastprivate", "reduction", "in_reduction", "linear", "copyin", "map"];

/// The indices of the loops that a directive binds, which need no clause.
fn indices(directive: &Directive, mut stmt: &Stmt) -> Vec<VariableId> {
    let mut found = Vec::new();
    let ordered = directive.clause("ordered").and_then(openmp::constant).unwrap_or(0) as usize;
    while let StmtKind::Loop(inner) = &unwrapped(stmt).kind
        && ["for", "loop", "simd", "taskloop", "distribute"].iter().any(|word| directive.is(word))
        && found.len() < directive.depth().max(ordered)
    {
        let Some((index, _)) = inner.init.as_ref().and_then(initialisation) else { break };
        found.push(index);
        stmt = &inner.body;
    }
    found
}

/// The first mention of each variable that lacks a clause.
fn unlisted<'a>(
    unit: &Unit,
    directive: &Directive,
    stmt: &'a Stmt,
    all: &[(Directive, &Stmt)],
) -> Vec<(VariableId, &'a Expr)> {
    let (listed, mut found) = (directive.listed(&SHARING), Vec::<(VariableId, &Expr)>::new());
    Node::Stmt(stmt).each_expr(&mut |expr| {
        let Some((id, variable)) = expr.variable().map(|id| (id, unit.variable(id))) else { return };
        let has_own = |(inner, at): &(Directive, &Stmt)| {
            at.tokens.contains(expr.anchor)
                && at.tokens.start >= stmt.tokens.start
                && (inner.listed(&["private"]).contains(&variable.name) || indices(inner, at).contains(&id))
        };
        let is_outer = !stmt.tokens.contains(variable.token) && !variable.name.starts_with("__");
        if is_outer
            && !listed.contains(&variable.name)
            && found.iter().all(|known| known.0 != id)
            && !all.iter().any(has_own)
        {
            found.push((id, expr));
        }
    });
    found
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (program, mut found) = (survey.naming.program, Vec::new());
    for function in program.functions() {
        let unit = program.unit(function.unit);
        let all = openmp::constructs(unit, &program.function(function).body);
        for (directive, stmt) in
            all.iter().filter(|own| matches!(own.0.clause("default"), Some([kind]) if kind.is("none")))
        {
            let mut missing = unlisted(unit, directive, stmt, &all);
            missing.retain(|own| !program.is_per_thread(function.unit, own.0));
            if missing.is_empty() {
                continue;
            }
            let names = Vec::from_iter(missing.iter().map(|own| unit.variable(own.0).name));
            let mut needed = add_clause::needed(survey.naming, Within { function, stmt })
                .filter(|_| directive.is("for"))
                .unwrap_or_default();
            needed.retain(|share| {
                names.contains(&share.name)
                    && !matches!(share.clause, Clause::Reduction(_, _, Some(_)))
                    && share.bytes == 0
            });
            // What is updated under a directive of its own is meant to be shared.
            needed.retain(|share| {
                matches!(share.clause, Clause::Private)
                    || unit.pragmas_within(TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end)).is_empty()
            });
            let shared = Vec::from_iter(
                names.iter().filter(|name| needed.iter().all(|share| share.name != **name)).map(|name| name.as_str()),
            );
            let text = clauses(&needed)
                + &if shared.is_empty() { String::new() } else { format!(" shared({})", shared.join(", ")) };
            let fix = append(unit, directive.pragma, &text)
                .and_then(|edit| Proposal::new(add_clause::IT.id, format!("Add `{}`", text.trim()), vec![edit]));
            let use_of = |(id, expr): &(VariableId, &Expr)| {
                let how = if unit.token(expr.anchor).origin == Origin::Direct { "" } else { ", through a macro" };
                Related::new(unit, expr.tokens, format!("`{}` is used here{how}", unit.variable(*id).name))
            };
            let message = format!(
                "`default(none)` needs a clause for {}; add `{}`",
                listing(names.iter().map(|name| format!("`{name}`")).collect()),
                text.trim()
            );
            found.push(RULE.fault(
                Location::of_span(unit, directive.pragma.span),
                message,
                missing.iter().map(use_of).collect(),
                fix,
            ));
        }
    }
    found
}
