//! Why a hot loop is not parallel.
//!
//! A `blocked` loop has a conflict that the source shows or a run saw, or has no OpenMP form. The
//! message names both accesses, the variable, the kind of dependence and its distance, and the way
//! out where there is one. An `unknown` loop was not decided; the message says what would decide it.
//!
//! A loop is hot from 5% of the profiled run. It is left out when a loop around it, or one that does
//! most of its work, is recommended, and when a loop around it is reported for the same reason.
//! `parlens check --all` explains every loop.
//!
//! A blocked loop is worth restructuring if the loop model finds it more likely than not that an expert
//! would run it on threads. Such a loop is reported from 1% of the run.
//!
//! ## Example
//!
//! ```c
//! for (int i = 1; i < n; i++)
//!     a[i] = a[i - 1] + b[i]; /* reads what the iteration before wrote */
//! ```
//!
//! ## Fix
//!
//! Two rewrites are mechanical, and `parlens fix FILE:LINE` applies them: a struct member or a
//! value behind a pointer is accumulated through a local variable, and a walking pointer is replaced
//! by an index.

use parlens_syntax::Node;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{HOT, Rule, Survey, this_loop};
use crate::facts::ids::Callee;
use crate::facts::library::{Effect, HiddenState};
use crate::findings::subject::Subject;
use crate::place::Related;
use crate::verdict::ruling::Verdict;

pub(super) const RULE: Rule =
    Rule { code: "blocked-loop", severity: Severity::Info, source: include_str!("blocked_loop.rs"), check };

const WARM: f64 = 0.01;

fn is_promising(Subject { finding, .. }: &Subject) -> bool {
    finding.verdict == Verdict::Blocked && finding.worthwhile && finding.score >= Some(0.5)
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let parallel: Vec<&Subject> =
        survey.subjects.iter().filter(|other| other.finding.recommended || other.finding.already_parallel).collect();
    // The work of other threads is counted to a loop that only waits for them.
    let waits = |subject: &Subject| {
        let callee = |expr| survey.naming.program.target(subject.of.function.unit, expr);
        Node::Stmt(subject.of.stmt)
            .any_expr(&|expr| callee(expr) == Some(Callee::Library(Effect::Hidden(HiddenState::Threads))))
    };
    let matters = |subject: &Subject| {
        let inside = || parallel.iter().filter(|inner| subject.encloses(inner)).map(|inner| inner.share()).sum::<f64>();
        subject.share() >= if is_promising(subject) { WARM } else { HOT }
            && !waits(subject)
            && inside() < subject.share() / 2.0
            && !parallel.iter().any(|outer| outer.encloses(subject))
    };
    let repeats = |subject: &Subject| {
        let says_it = |outer: &Subject| outer.finding.reason == subject.finding.reason && matters(outer);
        survey.subjects.iter().any(|outer| says_it(outer) && outer.encloses(subject) && !subject.encloses(outer))
    };
    let report = |subject: &Subject| {
        let finding = &subject.finding;
        let state = match finding.verdict {
            _ if finding.already_parallel || !(survey.all || (matters(subject) && !repeats(subject))) => return None,
            Verdict::Blocked => "cannot run in parallel",
            Verdict::Unknown => "is not known to be parallel",
            Verdict::Proven | Verdict::Observed => return None,
        };
        let mut message = format!("{} {state}: {}", this_loop(subject), finding.reason);
        if let Some(score) = finding.score.filter(|_| is_promising(subject)) {
            message += &format!("; it is worth restructuring (score {score:.2})");
        }
        let others = finding.obstacles().into_iter().skip(1).map(|other| Related {
            location: other
                .locations
                .into_iter()
                .next()
                .map_or_else(|| finding.location.clone(), |first| first.location),
            message: format!("also: {}", other.message),
        });
        Some(Diagnostic {
            related: finding.related.iter().cloned().chain(others).collect(),
            fixes: finding.fix.iter().cloned().collect(),
            ..RULE.at(subject, message)
        })
    };
    survey.subjects.iter().filter_map(report).collect()
}
