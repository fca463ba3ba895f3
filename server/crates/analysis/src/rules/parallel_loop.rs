//! A loop that is safe to run on threads and worth it, with the pragma that does so.
//!
//! The message says how it is known to be safe. `proven` holds for every input. `observed` holds
//! for the profiled runs, and names what it assumes of other inputs.
//!
//! The loop model decides which safe loops are worth it. Of those in a nest and its callees, only the
//! one with the highest score is reported. Without a profile, a guess from the source stands in.
//!
//! A loop that is `blocked` or `unknown` as it is written is reported too, if a rewrite removes all its obstacles.
//!
//! ## Example
//!
//! ```c
//! #pragma omp parallel for private(j) reduction(+:sum)
//! for (i = 0; i < n; i++)
//!     for (j = 0; j < n; j++)
//!         sum += a[i][j];
//! ```
//!
//! ## Fix
//!
//! `parlens fix` adds the pragma, and `#pragma omp atomic` or `_Atomic` where the message says so.
//! Build with `-fopenmp` afterwards. A floating-point reduction adds in another order, so its last
//! digits may change; the message says when.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey, this_loop};
use crate::findings::subject::Subject;

pub(super) const RULE: Rule =
    Rule { code: "parallel-loop", severity: Severity::Info, source: include_str!("parallel_loop.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let report = |subject: &Subject| {
        let finding = &subject.finding;
        let message = match &finding.steps[..] {
            [] => format!("{} can run in parallel; {}: {}", this_loop(subject), finding.verdict.name(), finding.reason),
            steps if finding.hurdles.is_empty() => format!(
                "{} can run in parallel; {}: {}; its fix will {}",
                this_loop(subject),
                finding.verdict.name(),
                finding.reason,
                steps.join(", ")
            ),
            steps => {
                let assumption = finding.assumption().map(|clause| format!("; that {clause}")).unwrap_or_default();
                let (this, steps, why) = (
                    this_loop(subject),
                    steps.join(", "),
                    finding.obstacles().first().map(|first| first.cause.clone()),
                );
                format!(
                    "{this} can run in parallel with a rewrite; as written, {}; its fix will {steps}{assumption}",
                    why.unwrap_or_default()
                )
            }
        };
        Diagnostic { fixes: finding.fix.iter().cloned().collect(), recommended: true, ..RULE.at(subject, message) }
    };
    survey.subjects.iter().filter(|subject| subject.finding.recommended).map(report).collect()
}
