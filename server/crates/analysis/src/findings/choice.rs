//! Takes the safe loops from their verdicts to a recommendation: each gets its pragma, its timing and its
//! score, and the best on each path through a nest is chosen.

use parlens_profile::{Fate, LoopTiming};
use parlens_syntax::TokenRange;
use rustc_hash::FxHashMap;

use super::features;
use super::loop_finding::Scope;
use super::prospect::{Prospect, Variant};
use super::scorer::{Score, Scorer};
use super::subject::Subject;
use crate::facts::function_set::FunctionSet;
use crate::facts::ids::FunctionId;
use crate::facts::program::Program;
use crate::facts::source_text::has_directives;
use crate::rewrite::c_text::has_more_than;
use crate::transform::parallel_for;
use crate::verdict::clause::Parallelisation;
use crate::verdict::gain::{self, Pace, Work};
use crate::verdict::ruling::Verdict;
use crate::wording::claim::caveats;

/// A loop that would save this share of the run needs only this score.
const LARGE_SAVING: f64 = 0.1;
const LEAST_SCORE: f64 = 0.1;
const MANY_ROOTS: u64 = 1_000;

/// Completes the pragma of the safe loop `subjects[0]`, whose inner loops follow it.
pub(crate) fn plan<'a>(program: &Program<'a>, subjects: &mut [Subject<'a, '_>]) -> Option<()> {
    let (own, inner) = subjects.split_first_mut()?;
    let mut parallel = own.parallel()?.clone();
    let work = Work::of(program, own.of, &own.ruling, own.profiled.record());
    let pace = own.rewrite.as_ref().and_then(|draft| draft.pace);
    let work = pace.map_or(work, |pace| work.paced(pace));
    let (unit, keyword) = (program.unit(own.of.function.unit), own.of.found.tokens.start);
    let (mut nest, mut trips) = (vec![own.of], work.trips);
    for next in inner.iter() {
        let joins = Work::has_few_iterations(trips)
            && own.rewrite.is_none()
            && unit.macro_in("collapse(", keyword).is_none()
            && gain::collapsible(program, &nest).is_some_and(|found| std::ptr::eq(found, next.of.found));
        if !(joins
            && next.ruling.verdict <= own.ruling.verdict
            && next.ruling.parallel.as_ref().is_some_and(|other| gain::clauses_agree(&parallel, other)))
        {
            break;
        }
        nest.push(next.of);
        trips *= Work::of(program, next.of, &next.ruling, next.profiled.record()).trips;
        parallel.collapsed += 1;
        let claims = |of: &Subject| of.parallel().map_or(0, |own| own.assumed.len());
        if next.ruling.verdict == Verdict::Observed && claims(own) < claims(next) {
            parallel.tests_overlap.clear();
        }
        parallel.assumed.extend(next.ruling.parallel.iter().flat_map(|inner| inner.assumed.clone()));
    }
    parallel.keeps_static |= (own.rewrite.as_ref().is_none_or(|draft| draft.frame.is_empty())
        && !gain::allows_dynamic(program, own.of))
        || unit.macro_in("schedule(monotonic: dynamic)", keyword).is_some();
    parallel.dynamic = parallel.dynamic.or(work.dynamic_chunk(trips)).filter(|_| !parallel.needs_order());
    let nested_atomic = parallel.atomics.iter().any(|atomic| {
        inner.iter().any(|other| other.of.function == own.of.function && other.of.found.tokens.contains(atomic.0.start))
    });
    let long_calls = work
        .long_calls()
        .filter(|_| parallel.collapsed == 0 && pace.is_none())
        .and_then(|(least, work)| Some((has_more_than(unit, own.of, least)?, work)));
    let work = long_calls.as_ref().map_or(work, |long| long.1);
    (parallel.tests_size, trips) = long_calls.map_or((None, trips), |(test, work)| (Some(test), work.trips));
    own.gain = work.gain(&parallel, trips).filter(|_| !nested_atomic);
    // A guess is no ground for a rewrite.
    own.gain.take_if(|_| own.rewrite.is_some() && own.profiled.record().is_none());
    own.finding.fix = Some(own.propose(program, &parallel)?);
    let plain = own
        .ruling
        .parallel
        .as_ref()
        .filter(|_| own.rewrite.is_some())
        .map(|plain| Parallelisation { dynamic: parallel.dynamic, ..plain.clone() });
    own.finding.pragma = plain.as_ref().map(Parallelisation::pragma);
    own.finding.reason.extend(plain.as_ref().map(caveats));
    if own.rewrite.is_none() {
        (own.finding.pragma, own.finding.depth) = (Some(parallel.pragma()), parallel.collapsed + 1);
        own.finding.reason += &caveats(&parallel);
    }
    own.finding.assurance.take_if(|_| !parallel.tests_overlap.is_empty());
    own.pays = own.gain.is_some();
    own.planned = Some(parallel.clone());
    if has_directives(unit, own.of.found.tokens) {
        own.finding.reason += "; it has preprocessor directives, and was checked for these flags only";
    }
    let saving = own.gain.map(|gain| work.saving(gain));
    own.finding.prospect = (own.profiled.record().filter(|record| record.iterations > 0))
        .and_then(|record| Prospect::of(&|parallel| own.propose(program, parallel), &parallel, record, trips, saving));
    if let Some((first, form)) = own
        .finding
        .prospect
        .as_mut()
        .map(|own| &mut own.variants[0])
        .zip(own.rewrite.as_ref().and_then(|draft| draft.form.clone()))
    {
        (first.pragma, first.schedule) = (form.clone(), form);
    }
    // Whether copies or atomic updates are faster is for a measurement to say.
    if let Some((prospect, plain)) =
        own.finding.prospect.as_mut().zip(plain.filter(|plain| !plain.atomics.is_empty() && pace.is_none()))
    {
        let variant = |fix| Variant { pragma: plain.pragma() + " with atomic", schedule: "atomic".into(), fix };
        prospect.variants.extend(parallel_for::propose(unit, keyword, &plain).map(variant));
    }
    Some(())
}

/// Lets a measurement overrule the estimate of a loop's gain and schedule, though never its verdict.
pub(crate) fn heed(subject: &mut Subject, timings: &[LoopTiming]) -> Option<()> {
    let finding = &mut subject.finding;
    let timing = timings.iter().find(|timing| finding.measured.as_ref().is_some_and(|own| own.key == timing.key))?;
    if let Some(venture) = finding.ventures.iter().find(|own| own.fix.form() == Some(&timing.pragma)) {
        if timing.fate == Fate::Kept {
            let mut step = venture.fix.title().split(", with").next().unwrap_or_default().to_string();
            step.get_mut(..1)?.make_ascii_lowercase();
            (finding.scope, finding.fix, finding.steps) =
                (finding.scope.widened(venture), Some(venture.fix.clone()), vec![step]);
            finding.globals = venture.globals.as_slice().into();
            subject.gain = subject.gain.or(Some(0.0));
        }
    } else if !finding.already_parallel {
        // With other clauses it is another edit than the one that was measured. Version 1 of the store has no `if` clause.
        let is_timed = |pragma: &str| {
            pragma.strip_prefix(&timing.pragma).is_some_and(|rest| rest.is_empty() || rest.starts_with(" if("))
        };
        let variant = finding.prospect.as_ref()?.variants.iter().find(|variant| is_timed(&variant.pragma))?;
        if timing.is_adverse() {
            subject.gain = None;
        } else if timing.fate == Fate::Kept {
            subject.gain = subject.gain.or(variant.fix.is_serial().then_some(0.0));
            (finding.pragma, finding.fix) = (
                finding.pragma.clone().map(|own| {
                    if finding.steps.is_empty() && variant.fix.form().is_none() { variant.pragma.clone() } else { own }
                }),
                Some(variant.fix.clone()),
            );
        }
    } else if finding.own_directive()? != timing.pragma {
        return None;
    }
    finding.reason += &match finding
        .pragma
        .as_ref()
        .filter(|pragma| !pragma.starts_with(&format!("{} if(", timing.pragma)) && **pragma != timing.pragma)
    {
        Some(_) => format!("; with `{}`, {timing}", timing.pragma),
        None => format!("; {timing}"),
    };
    finding.timing = Some(timing.clone());
    Some(())
}

/// Gives each profiled loop its features, and the model's opinion of them.
pub(crate) fn score(program: &Program, subjects: &mut [Subject], scorer: Option<&dyn Scorer>) {
    let measured = features::measure(program, subjects);
    for (Subject { finding, pays, .. }, features) in subjects.iter_mut().zip(measured) {
        let features = features.filter(|_| !finding.scope.is_fork);
        // A profile without the dependence graph does not say which loops ran which, either.
        let complete = features.as_ref().filter(|features| features.0.iter().all(|value| value.is_finite()));
        finding.worthwhile = *pays;
        if let Some((scorer, features)) = scorer.zip(complete) {
            let Score { probability, worthwhile, weights } = scorer.score(features);
            (finding.score, finding.worthwhile) = (Some(probability), worthwhile);
            finding.score_reasons = weights.iter().map(|&(at, effect)| (features.describe(at), effect > 0.0)).collect();
        } else if let Some(prospect) = &finding.prospect {
            finding.score = Some(prospect.saving(gain::THREADS as u32).unwrap_or(0.0));
        }
        finding.features = features;
    }
}

/// The scopes of some loops, kept so that not each has to be compared with every other.
#[derive(Default)]
struct Scopes<'s> {
    /// With a copy of their tokens, which is quick to look through.
    by_function: FxHashMap<FunctionId, Vec<(TokenRange, &'s Scope)>>,
    calling: Vec<&'s Scope>,
    called: FunctionSet,
}

impl<'s> Scopes<'s> {
    fn add(&mut self, scope: &'s Scope) {
        self.by_function.entry(scope.function).or_default().push((scope.tokens, scope));
        self.calling.extend(scope.callees.iter().next().map(|_| scope));
        self.called.add_all(&scope.callees);
    }

    fn beside(&self, own: &Scope) -> impl Iterator<Item = &(TokenRange, &'s Scope)> {
        self.by_function.get(&own.function).into_iter().flatten()
    }

    fn around(&self, own: &Scope) -> impl Iterator<Item = &'s Scope> {
        let near = self.beside(own).filter(|other| other.0.contains(own.tokens.start)).map(|other| other.1);
        let far = if self.called.contains(&own.function) { &self.calling[..] } else { &[] };
        near.chain(far.iter().copied()).filter(|outer| outer.encloses(own))
    }

    fn has_one_within(&self, own: &Scope) -> bool {
        self.beside(own).any(|other| own.tokens.contains(other.0.start) && own.encloses(other.1))
            || own.callees.iter().any(|callee| self.by_function.contains_key(&callee))
    }
}

fn saves_much(subject: &Subject) -> bool {
    let saving = subject.finding.prospect.as_ref().and_then(|own| own.saving(gain::THREADS as u32));
    saving >= Some(LARGE_SAVING) && subject.finding.score >= Some(LEAST_SCORE)
}

/// Whether a recursion may be started so often that its outermost calls are small too.
fn has_many_roots(own: &Subject, all: &[Subject]) -> bool {
    let repeats = |outer: &Subject| {
        outer.of.function != own.of.function
            && outer.profiled.record().is_some_and(|record| record.iterations > MANY_ROOTS)
            && outer.encloses(own)
    };
    own.rewrite.as_ref().is_some_and(|draft| matches!(draft.pace, Some(Pace::Root | Pace::Tasks)))
        && all.iter().any(repeats)
}

pub(crate) fn choose(subjects: &mut [Subject]) {
    let kept = |at: usize| subjects[at].finding.timing.as_ref().is_some_and(|timing| timing.fate == Fate::Kept);
    let mut candidates: Vec<usize> = (0..subjects.len())
        .filter(|&at| {
            subjects[at].gain.is_some() && subjects[at].finding.fix.as_ref().is_some_and(|fix| fix.changes().is_none())
        })
        .filter(|&at| kept(at) || !has_many_roots(&subjects[at], subjects))
        .filter(|&at| {
            kept(at) || !subjects[at].rewrite.as_ref().is_some_and(|draft| matches!(draft.pace, Some(Pace::Twice)))
        })
        .filter(|&at| kept(at) || subjects[at].finding.worthwhile || saves_much(&subjects[at]))
        .collect();
    // A timed gain outranks a score, and that outranks any guess.
    let rank = |at: usize| (kept(at), subjects[at].finding.score, subjects[at].gain);
    candidates.sort_by(|&a, &b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut gaining = Scopes::default();
    subjects.iter().filter(|own| own.gain.is_some()).for_each(|own| gaining.add(&own.finding.scope));
    let has_copies = candidates.iter().any(|&at| !subjects[at].finding.per_thread.is_empty());
    let (mut chosen, mut taken) = (Vec::new(), Scopes::default());
    for at in candidates {
        let own = &subjects[at].finding.scope;
        // A guess says nothing about which level of a nest is best, so the outer one goes first.
        let outranked =
            subjects[at].profiled.record().is_none() && gaining.around(own).any(|outer| !own.encloses(outer));
        let clashes = |&other: &usize| subjects[other].finding.clashes_with(&subjects[at].finding);
        let is_spoilt = has_copies && chosen.iter().any(clashes);
        if !is_spoilt
            && !outranked
            && !own.encloses(own)
            && taken.around(own).next().is_none()
            && !taken.has_one_within(own)
        {
            chosen.push(at);
            taken.add(own);
        }
    }
    chosen.into_iter().for_each(|at| subjects[at].finding.recommended = true);
}
