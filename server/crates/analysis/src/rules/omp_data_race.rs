//! Existing OpenMP in which two threads, tasks or `simd` lanes can touch the same memory at once, and one writes it.
//!
//! The message names both accesses. A race is reported when the source shows it or a profiled run saw that nothing orders
//! the two, even if they did not collide in that run. Code that merely might race is not reported.
//!
//! Two accesses do not race if a barrier, a `taskwait` or a `depend` clause lies between them, if equal static schedules
//! give both to one thread, or if both are under `atomic`, `ordered`, one `critical` name or one lock. Two different locks
//! do not exclude each other, nor do an `atomic` and a `critical`, or two holders of a read lock.
//! [Existing OpenMP](../openmp.md) has the whole model.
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
//! `parlens fix` adds a missing clause, makes scratch space `threadprivate`, protects an update, removes a `nowait`, or
//! adds a `barrier` or a `taskwait`. Failing those, a `parallel for` gets the [rewrite](../transformations.md) that its loop
//! would get as sequential code. A true dependence between iterations has no fix: remove the pragma, or change the
//! algorithm.

use parlens_syntax::TokenRange;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::ids::Anchor;
use crate::findings::subject::Subject;
use crate::place::Related;
use crate::rewrite::pragma::clauses;
use crate::teams::fault::{self, Rivals};
use crate::teams::waste::{is_unshared, slips};
use crate::transform::{TRANSFORMATIONS, add_clause, mend_race, move_pragma};
use crate::verdict::race::{self, Race, Racing};
use crate::wording::obstacle::{conflict, conflict_ends};
use crate::wording::team;

pub(super) const RULE: Rule =
    Rule { code: "omp-data-race", severity: Severity::Warning, source: include_str!("omp_data_race.rs"), check };

/// Whether a directive of a statement is misspelt, so that what it lacks is not known yet.
fn has_slip(survey: &Survey, at: fault::Within) -> bool {
    survey
        .naming
        .program
        .unit(at.function.unit)
        .pragmas_within(at.stmt.tokens)
        .iter()
        .any(|pragma| !slips(pragma).is_empty())
}

fn of_team<'a>(survey: &Survey<'_, 'a, '_>, race: &fault::Race<'a>) -> Diagnostic {
    let program = survey.naming.program;
    let pair = race.pairs.iter().find(|pair| pair.touches[0].write != pair.touches[1].write).unwrap_or(&race.pairs[0]);
    let location = team::location(program, &pair.touches[usize::from(pair.cure.is_some() || !pair.touches[0].write)]);
    let mut message = team::race(program, race, pair, &location.file);
    // A region that shares out no work is mended as a whole.
    let fix = mend_race::propose(survey.naming, race, &survey.teams.races)
        .filter(|_| is_unshared(program, race.region).is_none());
    if let Some((first, rest)) = fix.as_ref().and_then(|fix| fix.title().split_at_checked(1)) {
        message += &format!("; {}{rest}", first.to_lowercase());
    }
    RULE.fault(location, message, team::ends(program, pair), fix)
}

/// The races among the iterations of one loop, each with its variable. Their dependences say the most about them.
fn of_loop<'a>(survey: &Survey<'_, 'a, '_>, nest: &[Subject<'a, '_>]) -> Vec<(String, Diagnostic)> {
    let (subject, levels) = (&nest[0], nest.iter().map(|level| (level.of, level.profiled)));
    let Some((directive, races)) = race::audit(survey.naming, levels) else { return Vec::new() };
    if has_slip(survey, fault::Within { function: subject.of.function, stmt: subject.of.stmt }) {
        return Vec::new();
    }
    let (unit, home) = (survey.naming.program.unit(subject.of.function.unit), &subject.finding.location.file);
    let keyword = Anchor { function: subject.of.function, token: subject.of.found.tokens.start };
    let report = |Race { variable, evidence, needed }| {
        let clause = clauses(&needed);
        let (message, related) = match evidence {
            Racing::Conflict(_) if survey.teams.paced.contains(&keyword) && needed.is_none() => return None,
            Racing::Conflict(found) => {
                let advice = needed.as_ref().map(|_| format!("; add `{}`", clause.trim())).unwrap_or_default();
                (format!("threads race on `{variable}`: {}{advice}", conflict(&found, home)), conflict_ends(&found))
            }
            Racing::Lost(read) => {
                let why = "is read after the loop, but no thread's value reaches it";
                (
                    format!("the private `{variable}` {why}; use `{}`", clause.trim()),
                    vec![Related::new(unit, TokenRange::single(read), "read here")],
                )
            }
        };
        let fix = needed.and_then(|share| add_clause::propose(unit, &directive, keyword.token, &share));
        Some((
            variable,
            Diagnostic { related, recommended: fix.is_some(), fixes: Vec::from_iter(fix), ..RULE.at(subject, message) },
        ))
    };
    races.into_iter().filter_map(report).collect()
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (mut rest, mut found) =
        (Vec::from_iter(survey.teams.races.iter().filter(|race| !has_slip(survey, race.region))), Vec::new());
    for (at, subject) in survey.subjects.iter().enumerate() {
        let (mut own, of) = (of_loop(survey, &survey.subjects[at..]), subject.of);
        let is_here = |race: &fault::Race| {
            let is_inside =
                |touch: &fault::Touch| touch.function == of.function && of.found.tokens.contains(touch.expr.anchor);
            let keyword = Anchor { function: of.function, token: of.found.tokens.start };
            race.pairs
                .iter()
                .any(|pair| pair.rivals == Rivals::Iterations(keyword) || pair.touches.iter().all(is_inside))
        };
        // What a loop's dependences have shown is not said again, but may lend it a fix.
        rest.retain(|race| {
            let is_it = |known: &&mut (String, Diagnostic)| {
                let is_reached = |touch: &fault::Touch| fault::variable_name(survey.naming.program, touch) == known.0;
                is_here(race)
                    && (known.0 == race.variable
                        || race.pairs[0].touches.iter().any(is_reached)
                        || !race.is_named && known.1.fixes.is_empty())
            };
            let Some((_, known)) = own.iter_mut().find(is_it) else { return true };
            if known.fixes.is_empty() {
                let other = of_team(survey, race);
                (known.recommended, known.fixes) = (other.recommended, other.fixes);
            }
            false
        });
        if own.iter().any(|known| known.1.fixes.is_empty())
            && let Some(whole) = move_pragma::rewrite(survey.naming, of, TRANSFORMATIONS)
        {
            // One rewrite mends all the races of its loop.
            for (at, (_, known)) in own.iter_mut().enumerate() {
                (known.recommended, known.fixes) = (at == 0, vec![whole.clone()]);
            }
        }
        found.extend(own.into_iter().map(|own| own.1));
    }
    for race in rest {
        let mut own = of_team(survey, race);
        let whole = survey
            .subjects
            .iter()
            .find(|subject| own.fixes.is_empty() && std::ptr::eq(subject.of.stmt, race.region.stmt));
        own.fixes.extend(whole.and_then(|subject| move_pragma::rewrite(survey.naming, subject.of, TRANSFORMATIONS)));
        found.push(Diagnostic { recommended: !own.fixes.is_empty(), ..own });
    }
    found
}
