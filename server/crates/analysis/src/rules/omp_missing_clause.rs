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
//! `parlens fix` lists each such variable: in the clause that the loop needs for it, as `firstprivate` if a task only reads
//! it, and as `shared` otherwise.

use parlens_syntax::ir::{Function, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Origin, TokenKind, TokenRange, Unit};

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

/// The clauses of an inner directive that use a variable of the construct around it.
const USING: [&str; 12] = [
    "schedule",
    "if",
    "final",
    "num_threads",
    "grainsize",
    "num_tasks",
    "priority",
    "depend",
    "firstprivate",
    "lastprivate",
    "reduction",
    "linear",
];

/// The first mention of each variable that lacks a clause, and whether a macro hides it.
fn unlisted(
    (unit, function): (&Unit, &Function),
    directive: &Directive,
    stmt: &Stmt,
    all: &[(Directive, &Stmt)],
) -> Vec<(VariableId, Location, bool)> {
    let mut mentions = Vec::new();
    Node::Stmt(stmt).each_expr(&mut |expr| {
        let is_hidden = unit.token(expr.anchor).origin != Origin::Direct;
        mentions.extend(expr.variable().map(|id| (id, expr.anchor, Location::of(unit, expr.tokens), is_hidden)));
    });
    let from_own = all.iter().skip_while(|own| !std::ptr::eq(own.0.pragma, directive.pragma));
    for (inner, at) in from_own.filter(|own| stmt.tokens.contains(own.1.tokens.start)) {
        let is_own = std::ptr::eq(inner.pragma, directive.pragma);
        for (name, tokens) in
            inner.clauses.iter().filter(|own| own.0 == "schedule" || (!is_own && USING.contains(&own.0)))
        {
            // What stands before a colon is a kind or an operator.
            let colon = tokens.iter().take_while(|own| !own.is("[") && !own.is("?")).position(|own| own.is(":"));
            let tokens = match *name {
                "schedule" => inner.schedule().1.unwrap_or_default(),
                "linear" => tokens,
                _ => &tokens[colon.map_or(0, |at| at + 1)..],
            };
            let is_member = |at: usize| at > 0 && (tokens[at - 1].is(".") || tokens[at - 1].is("->"));
            for (_, word) in tokens.iter().enumerate().filter(|own| own.1.kind == TokenKind::Word && !is_member(own.0))
            {
                let (id, place) = (
                    openmp::visible(unit, function, word.text, at.tokens.start),
                    Location::of_span(unit, inner.pragma.span),
                );
                mentions.extend(id.map(|id| (id, at.tokens.start, place, word.origin != Origin::Direct)));
            }
        }
    }
    let (listed, mut found) = (directive.listed(&SHARING), Vec::<(VariableId, Location, bool)>::new());
    for (id, token, location, is_hidden) in mentions {
        let variable = unit.variable(id);
        let has_own = |(inner, at): &(Directive, &Stmt)| {
            at.tokens.contains(token)
                && at.tokens.start >= stmt.tokens.start
                && (inner.listed(&["private"]).contains(&variable.name) || indices(inner, at).contains(&id))
        };
        let is_outer = !stmt.tokens.contains(variable.token) && !variable.name.starts_with("__");
        if is_outer
            && !listed.contains(&variable.name)
            && found.iter().all(|known| known.0 != id)
            && !all.iter().any(has_own)
        {
            found.push((id, location, is_hidden));
        }
    }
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
            let mut missing = unlisted((unit, program.function(function)), directive, stmt, &all);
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
            let is_task = directive.is("task") || directive.is("taskloop");
            let (given, shared): (Vec<_>, Vec<_>) = missing
                .iter()
                .map(|own| own.0)
                .filter(|&id| needed.iter().all(|share| share.name != unit.variable(id).name))
                .partition(|&id| is_task && add_clause::is_given_to(program, Within { function, stmt }, id));
            let mut text = clauses(&needed);
            for (clause, ids) in [("firstprivate", given), ("shared", shared)].iter().filter(|own| !own.1.is_empty()) {
                text += &format!(
                    " {clause}({})",
                    Vec::from_iter(ids.iter().map(|&id| unit.variable(id).name.as_str())).join(", ")
                );
            }
            let fix = append(unit, directive.pragma, &text)
                .and_then(|edit| Proposal::new(add_clause::IT.id, format!("Add `{}`", text.trim()), vec![edit]));
            let use_of = |(id, location, is_hidden): &(VariableId, Location, bool)| {
                let how = if *is_hidden { ", through a macro" } else { "" };
                Related {
                    location: location.clone(),
                    message: format!("`{}` is used here{how}", unit.variable(*id).name),
                }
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
