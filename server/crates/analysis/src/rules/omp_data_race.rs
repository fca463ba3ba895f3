//! An existing `omp parallel for` or `omp for` loop whose threads race.
//!
//! Either a variable lacks a `private`, `lastprivate`, `linear` or `reduction` clause, or one
//! iteration depends on another. A race is reported when the source shows it or a profiled run saw
//! it; a loop that merely might race is not.
//!
//! Accesses under `critical`, `atomic`, `ordered` or a lock do not race with one another, but for two `critical` sections
//! of different names, or one and an `atomic`.
//! `threadprivate` variables, the clauses of the enclosing region and variables declared in it are
//! private. An access whose address or condition depends on the thread is never reported.
//!
//! ## Example
//!
//! ```c
//! int i, j;
//! #pragma omp parallel for /* all threads share j */
//! for (i = 0; i < n; i++)
//!     for (j = 0; j < n; j++)
//!         m[i][j] = 0;
//! ```
//!
//! ## Fix
//!
//! `parlens fix` adds a missing clause. A dependence between iterations has no such fix: remove the
//! pragma, or change the algorithm.

use parlens_syntax::TokenRange;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::place::Related;
use crate::rewrite::pragma::clauses;
use crate::transform::add_clause;
use crate::verdict::race::{self, Race, Racing};
use crate::wording::obstacle::{conflict, conflict_ends};

pub(super) const RULE: Rule =
    Rule { code: "omp-data-race", severity: Severity::Warning, source: include_str!("omp_data_race.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (program, mut found) = (survey.naming.program, Vec::new());
    for (at, subject) in survey.subjects.iter().enumerate() {
        let nest = survey.subjects[at..].iter().map(|level| (level.of, level.profiled));
        let Some((directive, races)) = race::audit(survey.naming, nest) else { continue };
        let (unit, home) = (program.unit(subject.of.function.unit), &subject.finding.location.file);
        for Race { variable, evidence, needed } in races {
            let clause = clauses(&needed);
            let (message, related) = match evidence {
                Racing::Conflict(found) => {
                    let advice = needed.as_ref().map(|_| format!("; add `{}`", clause.trim())).unwrap_or_default();
                    (format!("threads race on `{variable}`: {}{advice}", conflict(&found, home)), conflict_ends(&found))
                }
                Racing::Lost { read, is_unset } => {
                    let why = match is_unset {
                        true => "starts without a value in each thread, and its result is lost",
                        false => "is read after the loop, but no thread's value reaches it",
                    };
                    let related = vec![Related::new(unit, TokenRange::single(read), "read here")];
                    (format!("the private `{variable}` {why}; use `{}`", clause.trim()), related)
                }
            };
            let fix =
                needed.and_then(|share| add_clause::propose(unit, &directive, subject.of.found.tokens.start, &share));
            found.push(Diagnostic {
                related,
                recommended: fix.is_some(),
                fixes: Vec::from_iter(fix),
                ..RULE.at(subject, message)
            });
        }
    }
    found
}
