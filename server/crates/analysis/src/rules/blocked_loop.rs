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
//! `parlens fix FILE:LINE` applies a rewrite, if there is one that removes all the obstacles. Another way out is named
//! only if the analysis shows that it works. A loop that has none leads to the best loop inside it.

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
    let served = |subject: &Subject| {
        parallel.iter().filter(|inner| subject.finding.may_run(&inner.finding)).map(|inner| inner.share()).sum::<f64>()
    };
    let matters = |subject: &Subject| {
        subject.share() >= if is_promising(subject) { WARM } else { HOT }
            && !waits(subject)
            && served(subject) < subject.share() / 2.0
            && !parallel.iter().any(|outer| outer.encloses(subject))
    };
    let repeats = |subject: &Subject| {
        let says_it = |outer: &Subject| outer.finding.reason == subject.finding.reason && matters(outer);
        survey.subjects.iter().any(|outer| says_it(outer) && outer.encloses(subject) && !subject.encloses(outer))
    };
    let report = |subject: &Subject| {
        let finding = &subject.finding;
        let state = match finding.verdict {
            _ if finding.already_parallel
                || finding.recommended
                || !(survey.all || (matters(subject) && !repeats(subject))) =>
            {
                return None;
            }
            Verdict::Blocked => "cannot run in parallel",
            Verdict::Unknown => "is not known to be parallel",
            Verdict::Proven | Verdict::Observed => return None,
        };
        let mut message = format!("{} {state}: {}", this_loop(subject), finding.reason);
        let inner = survey
            .subjects
            .iter()
            .filter(|_| subject.share() > 0.0)
            .filter(|inner| subject.finding.may_run(&inner.finding) && inner.finding.fix.is_some() && inner.pays);
        let best = inner.max_by(|a, b| {
            (a.finding.recommended, a.share())
                .partial_cmp(&(b.finding.recommended, b.share()))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        if let Some(best) = best.filter(|best| finding.fix.is_none() && best.share() > 0.0) {
            let place = best.finding.location.describe(&finding.location.file);
            message += &format!("; the best loop inside it is at {place} ({:.0}% of the run)", best.share() * 100.0);
        }
        if let Some(change) = finding.fix.as_ref().and_then(|fix| fix.changes()) {
            message += &format!("; its fix changes the results, and needs `--allow {change}`");
        } else if finding.fix.is_some() && finding.prospect.is_some() && !subject.pays {
            message += "; its rewrite is not expected to repay the threads";
        } else if let Some(score) = finding.score.filter(|_| is_promising(subject)) {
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
            share: (subject.share() - served(subject)).max(0.0),
            ..RULE.at(subject, message)
        })
    };
    survey.subjects.iter().filter_map(report).collect()
}
