//! Analyses the requested files: a finding for each loop, and the diagnostics that follow.

use std::collections::BTreeMap;
use std::path::Path;

use parlens_profile::{Fate, LoopRecord, LoopTiming};

use crate::facts::identity::{LoopRef, Naming};
use crate::facts::parallel_code::ParallelCode;
use crate::facts::program::Program;
use crate::findings::loop_finding::LoopFinding;
use crate::findings::memory::{Memory, Patience};
use crate::findings::outlook::Outlook;
use crate::findings::prospect::Prospect;
use crate::findings::request::{Models, Request};
use crate::findings::subject::{Subject, match_records, subject, unify};
use crate::findings::transaction::TransactionFinding;
use crate::findings::{choice, conflicts, features, rivals, ventures};
use crate::rewrite::proposal::Proposal;
use crate::rules;
use crate::rules::diagnostic::Diagnostic;
use crate::rules::rule::Survey;
use crate::transactions::catalogue::Transactions;
use crate::transform::TRANSFORMATIONS;
use crate::transform::lock_to_transaction::Refactoring;
use crate::transform::plan::{self, Effort, Judgement, judge};
use crate::verdict::evidence::Profiled;
use crate::verdict::overlaps::Overlaps;
use crate::verdict::watch::{Checks, Watch};

/// The share of the run from which `tune` seeks a loop's ventures.
const LEAST_VENTURE: f64 = 0.002;

pub struct Findings<F = Proposal> {
    pub loops: Vec<LoopFinding<F>>,
    pub transactions: Vec<TransactionFinding<F>>,
    /// The conversions of locks into transactions, the refusals, and the splits that change atomicity.
    pub refactorings: Vec<Refactoring<F>>,
    /// Faults first, and then by the share of the run that there is to gain.
    pub diagnostics: Vec<Diagnostic<F>>,
}

impl<F> Findings<F> {
    /// `None` if no loop has been profiled.
    pub fn outlook(&self) -> Option<Outlook<'_, F>> {
        Outlook::of(&self.loops)
    }
}

impl Findings {
    /// Makes the repairs of `omp-slow` the prospects of their loops, so that they can be measured like pragmas.
    pub fn offer_repairs(&mut self) {
        for found in self.loops.iter_mut().filter(|found| found.already_parallel) {
            let is_here = |one: &&Diagnostic| {
                one.code == "omp-slow"
                    && (&one.location.file.path, &one.location.bytes)
                        == (&found.location.file.path, &found.location.bytes)
            };
            found.prospect = Prospect::of_repairs(
                self.diagnostics.iter().filter(is_here).flat_map(|one| one.fixes.iter().map(|fix| (fix, one.share))),
            );
        }
    }
}

/// Takes back the recommendation of a repair that was measured and did not gain.
fn heed(diagnostic: &mut Diagnostic, subjects: &[Subject], timings: &[LoopTiming]) -> Option<()> {
    let own = subjects.iter().find(|own| {
        own.finding.location.bytes == diagnostic.location.bytes
            && own.finding.location.file.path == diagnostic.location.file.path
    })?;
    let (key, title) = (&own.profiled.record()?.key, diagnostic.fixes.first()?.title());
    let timing = timings.iter().find(|timing| timing.key == *key && timing.pragma == title)?;
    diagnostic.recommended &= !timing.is_adverse();
    diagnostic.message += &format!("; {timing}");
    Some(())
}

impl<F> Default for Findings<F> {
    fn default() -> Self {
        Findings { loops: Vec::new(), transactions: Vec::new(), refactorings: Vec::new(), diagnostics: Vec::new() }
    }
}

/// The findings for a program. Their edits have yet to pass the [`Gate`](crate::Gate).
pub fn survey(program: &Program, request: &Request, models: Models) -> Findings {
    survey_once(program, request, models, false)
}

/// As [`survey`], with the [ventures](LoopFinding::ventures) of the hot loops.
pub fn survey_to_tune(program: &Program, request: &Request, models: Models) -> Findings {
    survey_once(program, request, models, true)
}

fn survey_once(program: &Program, request: &Request, models: Models, tunes: bool) -> Findings {
    let effort = if request.all { Effort::Thorough } else { Effort::Quick };
    let root = request.root;
    gather(program, request, models, tunes, &mut |_, loops| {
        program.on_threads(loops, |program, loops| {
            let naming = Naming::new(program, root);
            loops.map(|&(of, profiled)| judge(&naming, of, profiled, TRANSFORMATIONS, effort)).collect()
        })
    })
}

/// As [`survey`], but judges only what has changed, and puts off the costly loops for which there is no patience.
pub fn survey_again(
    program: &Program,
    request: &Request,
    models: Models,
    memory: &mut Memory,
    patience: Patience,
) -> Findings {
    memory.begin(program);
    gather(program, request, models, false, &mut |naming, loops| {
        loops.iter().map(|&(of, profiled)| memory.judge(naming, of, profiled, patience)).collect()
    })
}

type Judge<'j, 'a> = &'j mut dyn FnMut(&Naming<'_, 'a>, &[(LoopRef<'a>, Profiled)]) -> Vec<Judgement>;

fn gather<'a>(program: &Program<'a>, request: &Request, models: Models, tunes: bool, judge: Judge<'_, 'a>) -> Findings {
    let (naming, parallel_code) = (Naming::new(program, request.root), ParallelCode::of(program));
    let mut records: BTreeMap<(&Path, &str), Vec<&LoopRecord>> = BTreeMap::new();
    for record in request.profile.into_iter().flat_map(|profile| &profile.loops) {
        records.entry((&record.key.file, &record.key.function)).or_default().push(record);
    }
    // A loop's features depend on the loops that it runs with, wherever those are.
    let company = features::company(&records, &|file| (request.wanted)(&request.root.join(file)));
    let mut asked = Vec::new();
    for function in program.functions() {
        let (unit, loops, file) =
            (program.unit(function.unit), naming.loops_and_forks(function), naming.file(function));
        let own =
            records.get(&(file.as_path(), program.function(function).name.as_str())).map_or(&[][..], Vec::as_slice);
        // Hot loops elsewhere compete for the recommendation.
        let wanted = |of: &LoopRef| (request.wanted)(&unit.file(unit.token(of.found.tokens.start).span.file).path);
        if !loops.iter().any(wanted)
            && !own.iter().any(|record| record.share() > 0.002 || company.contains(&record.key))
        {
            continue;
        }
        let profiled =
            if own.is_empty() { vec![Profiled::Never; loops.len()] } else { match_records(&naming, function, own) };
        // Another unit may read a header's function otherwise than the build did.
        let is_left_out = !program.is_built(function.unit) && program.units().any(|other| program.is_built(other));
        let profiled = profiled
            .into_iter()
            .map(|own| if is_left_out && matches!(own, Profiled::Stale) { Profiled::Never } else { own });
        asked.extend(loops.into_iter().zip(profiled));
    }
    let judged = asked.iter().zip(judge(&naming, &asked));
    let mut subjects =
        Vec::from_iter(judged.map(|(&(of, profiled), own)| subject(&naming, of, profiled, own, &parallel_code)));
    subjects.retain(|own| !own.of.found.is_fork() || own.rewrite.is_some());
    let effort = if request.all { Effort::Thorough } else { Effort::Quick };
    for own in subjects.chunk_by_mut(|a, b| a.of.function == b.of.function) {
        (0..own.len()).for_each(|at| _ = choice::plan(program, &mut own[at..]));
        (0..own.len()).for_each(|at| rivals::add(&naming, &mut own[at..], effort));
    }

    let facts = Transactions::new(program);
    subjects.iter_mut().for_each(|own| _ = conflicts::offer(&facts, own, request, models.transactions));
    unify(&mut subjects);
    let was_kept = |own: &Subject| {
        let is_it = |timing: &LoopTiming| own.profiled.record().is_some_and(|record| record.key == timing.key);
        request.timings.iter().any(|timing| timing.fate == Fate::Kept && is_it(timing))
    };
    ventures::add(&naming, &mut subjects, &|own| {
        request.all || (tunes && own.share() >= LEAST_VENTURE) || was_kept(own)
    });
    subjects.iter_mut().for_each(|subject| _ = choice::heed(subject, request.timings));
    if request.profile.is_some_and(|profile| !profile.units.is_empty()) {
        let never_compiled = subjects
            .iter_mut()
            .filter(|own| own.profiled.record().is_none() && !program.is_built(own.of.function.unit));
        never_compiled.for_each(|own| own.gain = None);
    }
    choice::score(program, &mut subjects, models.loops);
    choice::choose(&mut subjects);
    let mut teams = crate::teams::audit(program);
    crate::teams::seen::add_races(&naming, &mut teams);
    let sized = facts.findings(&naming, request, models.transactions);
    let mut diagnostics = rules::check(&Survey {
        naming: &naming,
        subjects: &subjects,
        transactions: &facts,
        sized: &sized,
        profile: request.profile,
        all: request.all,
        teams: &teams,
        is_trial: false,
    });

    diagnostics.retain(|diagnostic| (request.wanted)(&diagnostic.location.file.path) && !diagnostic.is_silenced());
    diagnostics
        .iter_mut()
        .filter(|one| one.code == "omp-slow")
        .for_each(|one| _ = heed(one, &subjects, request.timings));
    diagnostics.sort_by(|a, b| {
        let place = |one: &Diagnostic| (one.location.file.path.clone(), one.location.bytes.start);
        b.severity
            .cmp(&a.severity)
            .then(b.share.total_cmp(&a.share))
            .then(b.recommended.cmp(&a.recommended))
            .then_with(|| place(a).cmp(&place(b)))
    });
    let mut loops: Vec<LoopFinding> = subjects
        .into_iter()
        .map(|subject| subject.finding)
        .filter(|found| (request.wanted)(&found.location.file.path))
        .collect();
    loops.sort_by(|a, b| {
        (&a.location.file.path, a.location.bytes.start).cmp(&(&b.location.file.path, b.location.bytes.start))
    });
    let mut refactorings = facts.refactorings(request.wanted);
    refactorings.extend(sized.iter().filter_map(|found| {
        let split = found.sizing.as_ref()?.risky_split.clone()?;
        Some(Refactoring { location: found.begin.clone(), title: split.title.clone(), outcome: Ok(split) })
    }));
    Findings { loops, transactions: sized, refactorings, diagnostics }
}

/// How a run has to check a loop. `None` if no run can change what becomes of it.
pub fn watch<'a>(program: &Program<'a>, of: LoopRef<'a>) -> Option<Watch> {
    checks(&Naming::new(program, Path::new("")), of).map(|own| own.watch)
}

/// As [`watch`], with what may be checked in place of each access.
pub fn watch_with_overlaps<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>) -> Option<(Watch, Option<Overlaps>)> {
    checks(naming, of).map(|own| (own.watch, own.overlaps))
}

/// As [`watch`], with all that lets a run check less.
pub fn checks<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>) -> Option<Checks> {
    plan::watch(naming, of, TRANSFORMATIONS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::members;

    #[test]
    fn of_a_nest_one_loop_is_recommended_and_a_silenced_one_is_not_reported() {
        let nest = "for (int i = 0; i < 999; i++) for (int j = 0; j < 999; j++) a[i][j] = i * 0.5;";
        let members = members(&format!(
            "double a[999][999];\nvoid f(void) {{ {nest} }}\nvoid g(void) {{ {nest} }} // parlens: ignore(parallel-loop)\n"
        ));
        let request = Request { root: Path::new("/"), profile: None, timings: &[], wanted: &|_| true, all: false };
        let found = survey(&Program::new(&members), &request, Models::default());
        assert_eq!(Vec::from_iter(found.loops.iter().map(|own| own.recommended)), [true, false, true, false]);
        assert_eq!(
            Vec::from_iter(found.diagnostics.iter().map(|one| (one.code, one.location.start().line))),
            [("parallel-loop", 2)]
        );
    }
}
