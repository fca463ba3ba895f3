//! A pragma that does nothing, or not what it seems to.
//!
//! | What | Effect |
//! |---|---|
//! | `omp` is missing or misspelt, or the directive's name is | The compiler ignores the line. |
//! | A clause is misspelt | The compiler refuses it, but only with `-fopenmp`. |
//! | `for`, `sections` or `taskloop` where no team can be running | One thread does all the work. |
//! | `parallel` around a loop, with no `for` and no use of the thread's number | Every thread does all the work. |
//! | `parallel for` directly in a `parallel` region | Every thread does all the work. |
//! | `compile_commands.json`, or the profiled `--build`, compiles the file without `-fopenmp` | All its pragmas are ignored. |
//!
//! ## Example
//!
//! ```c
//! #pragma parallel for
//! for (int i = 0; i < n; i++)
//!     a[i] = 2 * i;
//! ```
//!
//! ## Fix
//!
//! `parlens fix` mends the words, unless the result would race. Add `-fopenmp` to the build yourself, for compiling and for
//! linking.

use parlens_syntax::ir::{Stmt, StmtKind};
use parlens_syntax::{Node, Pragma};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::function_set::FunctionSet;
use crate::facts::ids::{FunctionId, UnitId};
use crate::facts::openmp::{self, Directive};
use crate::facts::shape::unwrapped;
use crate::place::Location;
use crate::rewrite::directive::{reword, without};
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;
use crate::teams::waste;
use crate::transform::mend_directive;
use crate::verdict::evidence::Profiled;

pub(super) const RULE: Rule = Rule {
    code: "omp-ignored-pragma",
    severity: Severity::Warning,
    source: include_str!("omp_ignored_pragma.rs"),
    check,
};

/// A diagnostic at a pragma. With `shares`, the edits make it share out the loop that follows it.
fn report(
    survey: &Survey,
    (unit, pragma): (UnitId, &Pragma),
    why: String,
    advice: &str,
    edits: Option<Vec<Edit>>,
    shares: bool,
) -> Diagnostic {
    let (program, mut title) = (survey.naming.program, advice.to_string());
    title[..1].make_ascii_uppercase();
    let location = Location::of_span(program.unit(unit), pragma.span);
    let own = |fix| RULE.fault(location.clone(), format!("{why}; {advice}"), Vec::new(), fix);
    let holder = program.functions_of(unit).find(|&id| program.function(id).tokens.contains(pragma.before));
    let of = holder
        .and_then(|id| survey.naming.loops(id).into_iter().find(|of| of.found.tokens.start == pragma.before))
        .filter(|_| shares);
    match (edits, of) {
        (Some(edits), Some(of)) => {
            let known = survey.subjects.iter().find(|subject| std::ptr::eq(subject.of.found, of.found));
            match mend_directive::propose(
                survey.naming,
                (of, known.map_or(Profiled::Never, |own| own.profiled)),
                pragma,
                title,
                edits,
            ) {
                Some(fix) => Diagnostic { fixes: vec![fix], recommended: true, ..own(None) },
                None => Diagnostic {
                    message: format!(
                        "{why}; the loop is not known to be safe on threads, so check it before you {advice}"
                    ),
                    ..own(None)
                },
            }
        }
        (edits, _) => own(edits.and_then(|edits| Proposal::new(mend_directive::IT.id, title, edits))),
    }
}

fn misspelt(survey: &Survey, id: UnitId, pragma: &Pragma) -> Option<Diagnostic> {
    let (unit, slips) = (survey.naming.program.unit(id), waste::slips(pragma));
    let (&(at, ref right), word) = (slips.first()?, |at: usize| pragma.tokens[at].text);
    let why = match at {
        0 if right.ends_with(&format!(" {}", word(0))) => "this pragma lacks `omp`, so the compiler ignores it".into(),
        0 => format!("`{}` is not `omp`, so the compiler ignores this pragma", word(0)),
        _ => format!("OpenMP has no `{}`", word(at)),
    };
    let spelt = |at: usize| slips.iter().find(|slip| slip.0 == at).map_or(word(at).as_str(), |slip| &slip.1);
    let has = |wanted: &str| (0..pragma.tokens.len()).any(|at| spelt(at).ends_with(wanted));
    let edits = slips.iter().map(|(at, right)| reword(unit, pragma, *at, right)).collect();
    Some(report(survey, (id, pragma), why, &format!("write `{right}`"), edits, has("for") && has("parallel")))
}

/// Whether all the callers of a function are here, and it has one.
fn is_closed(survey: &Survey, function: FunctionId) -> bool {
    let program = survey.naming.program;
    let mains = program.functions().into_iter().filter(|&id| program.function(id).name == "main");
    program.is_complete(function.unit) && mains.into_iter().any(|main| program.closure(main).contains(&function))
}

fn unpaired(survey: &Survey, function: FunctionId, on_teams: Option<&FunctionSet>) -> Vec<Diagnostic> {
    let program = survey.naming.program;
    let unit = program.unit(function.unit);
    let all = openmp::constructs(unit, &program.function(function).body);
    let one = |(directive, stmt): &(Directive, &Stmt)| {
        let (at, pragma) = ((function.unit, directive.pragma), directive.pragma);
        let within = all.iter().find(|own| std::ptr::eq(own.1, *stmt)).map(|own| Within { function, stmt: own.1 })?;
        let in_team = || {
            all.iter().any(|(outer, around)| {
                (outer.starts_team() || outer.is("target")) && around.tokens.contains(stmt.tokens.start)
            })
        };
        let is_teamless =
            || on_teams.is_some_and(|all| !all.contains(&function)) && !in_team() && is_closed(survey, function);
        if matches!(directive.words[..], ["for" | "sections", ..]) && is_teamless() {
            let word = directive.words[0];
            let edits =
                reword(unit, pragma, 1, &format!("parallel {word}")).filter(|_| directive.clause("nowait").is_none());
            let why = format!("no team is running at this `omp {word}`, so one thread does all the work");
            Some(report(
                survey,
                at,
                why,
                &format!("write `omp parallel {word}`"),
                edits.map(|edit| vec![edit]),
                word == "for",
            ))
        } else if directive.words.first() == Some(&"taskloop") && is_teamless() {
            let why = "no team is running at this `omp taskloop`, so one thread does all the work".into();
            Some(report(survey, at, why, "start one, with `omp parallel` and `omp single`", None, false))
        } else if let Some(whole) = waste::is_unshared(program, within).filter(|_| directive.words == ["parallel"]) {
            let line = Location::of(unit, whole.tokens).start().line;
            let why = format!("this team shares out no work, so every thread runs the whole loop of line {line}");
            let is_bare = matches!(stmt.kind, StmtKind::Loop(_));
            let edits = if is_bare {
                reword(unit, pragma, 1, "parallel for")
            } else {
                crate::rewrite::edit::lines_before(unit, whole.tokens.start, &["#pragma omp for"])
            };
            // Among other statements, only the user knows what each thread is meant to keep.
            let is_plain = std::ptr::eq(unwrapped(stmt), whole)
                || !Node::Stmt(stmt).any_stmt(&|inner| {
                    matches!(inner.kind, StmtKind::Loop(_)) && !whole.tokens.contains(inner.tokens.start)
                });
            let advice = if is_bare { "write `omp parallel for`" } else { "put `#pragma omp for` before it" };
            Some(report(survey, at, why, advice, edits.filter(|_| is_plain).map(|edit| vec![edit]), is_bare))
        } else if directive.words == ["parallel", "for"] && waste::is_repeated(program, within, &all) {
            let suits = ["shared", "default", "num_threads", "if", "copyin", "proc_bind"]
                .iter()
                .all(|name| directive.clause(name).is_none());
            let why = "a team is running already, and each of its threads runs this whole loop".into();
            Some(report(
                survey,
                at,
                why,
                "write `omp for`",
                without(unit, pragma, "parallel").filter(|_| suits).map(|edit| vec![edit]),
                false,
            ))
        } else {
            None
        }
    };
    all.iter().filter_map(one).collect()
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (program, mut found) = (survey.naming.program, Vec::new());
    let on_teams = std::cell::LazyCell::new(|| waste::run_by_teams(program));
    for id in program.units() {
        let unit = program.unit(id);
        let own = || unit.pragmas.iter().filter(|pragma| pragma.tokens.first().is_some_and(|first| !first.system));
        found.extend(own().filter_map(|pragma| misspelt(survey, id, pragma)));
        let Some(first) = own().filter_map(Directive::parse).find(|own| own.is_parallel() && own.words != ["simd"])
        else {
            continue;
        };
        found.extend(program.functions_of(id).flat_map(|function| unpaired(survey, function, on_teams.as_ref())));
        if unit.dialect.ignores_openmp && !survey.is_trial {
            let why = "the build compiles this file without `-fopenmp`, so its OpenMP pragmas are ignored".into();
            found.push(report(
                survey,
                (id, first.pragma),
                why,
                "add `-fopenmp` for compiling and for linking",
                None,
                false,
            ));
        }
    }
    found
}
