//! Chains the transformations that remove a loop's obstacles, until none is left.
//!
//! Some say what they would make true, and the loop is traced again under that. The others write for what then remains.

use parlens_syntax::Node;

use super::transformation::{Remedy, Transformation};
use super::{spawn_tasks, test_overlap};
use crate::dependence::event::{Event, Limit};
use crate::dependence::given::Given;

use crate::facts::identity::{LoopRef, Naming};

use crate::facts::function_set::FunctionSet;
use crate::rewrite::draft::Draft;
use crate::verdict::advice::ways_out;
use crate::verdict::case::{Case, examine};
use crate::verdict::evidence::Profiled;
use crate::verdict::fork;
use crate::verdict::obstacle::{Hindrance, Obstacle, WayOut};
use crate::verdict::ruling::{Hurdle, Ruling, Verdict};
use crate::verdict::watch::{Checks, watch_of};

/// How often a loop is traced anew under what transformations would make true.
const ROUNDS: u32 = 4;

/// A loop that no run has reached is traced again only if it makes this few accesses, and calls this few tokens of code.
const FEW_ACCESSES: usize = 60;
const FEW_TOKENS: u32 = 1_000;

/// How hard a rewrite is sought for a large loop that no run has reached.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    Quick,
    Thorough,
}

/// Whether to write the edits that only a measurement can prefer.
pub(crate) fn seeks_rivals(profiled: Profiled, effort: Effort) -> bool {
    effort == Effort::Thorough || profiled.record().is_some_and(|record| record.share() >= 0.01)
}

fn has_run(profiled: Profiled) -> bool {
    profiled.record().is_some_and(|record| record.iterations > 0)
}

fn is_near(case: &Case, functions: &FunctionSet) -> bool {
    let mut tokens = 0;
    functions.iter().map(|id| case.program().function(id).tokens).all(|own| {
        tokens += own.end - own.start;
        tokens <= FEW_TOKENS
    })
}

#[derive(Clone)]
pub(crate) struct Judgement {
    pub ruling: Ruling,
    /// The edit that removes all its obstacles.
    pub rewrite: Option<Box<Draft>>,
    /// The edits that only a measurement can prefer.
    pub rivals: Vec<Draft>,
}

impl From<Obstacle> for Judgement {
    fn from(obstacle: Obstacle) -> Judgement {
        Judgement { ruling: obstacle.into(), rewrite: None, rivals: Vec::new() }
    }
}

fn remedies(known: &[Transformation]) -> impl Iterator<Item = (&'static str, Remedy)> {
    known.iter().filter_map(|one| Some((one.id, one.remedy?)))
}

fn remover(case: &Case, obstacle: &Obstacle, known: &[Transformation]) -> Option<(&'static str, Remedy)> {
    remedies(known).find(|(_, remedy)| (remedy.removes)(case, obstacle))
}

/// Hands `then` the case that is left once all that can be supposed is, with the transformations that were supposed.
fn settled<T>(
    case: &Case,
    known: &[Transformation],
    ids: &[&'static str],
    round: u32,
    then: &dyn Fn(&Case, &[&'static str]) -> T,
) -> Option<T> {
    let (mut given, mut ids) = (case.given.clone(), ids.to_vec());
    for obstacle in case.obstacles.iter().filter(|_| case.has_form) {
        match remover(case, obstacle, known) {
            Some((id, Remedy { suppose: Some(suppose), .. })) => {
                let before = given.clone();
                suppose(case, obstacle, &mut given);
                ids.extend(Some(id).filter(|id| given != before && !ids.contains(id)));
            }
            // A new trace may go further, or have other doubts.
            None if !matches!(obstacle, Obstacle::Unanswered(..))
                && obstacle.event() != Some(&Event::Abandoned(Limit::Afterthought)) =>
            {
                return Some(then(case, &ids)).filter(|_| ids.is_empty());
            }
            _ => {}
        }
    }
    if given == *case.given {
        return Some(then(case, &ids));
    }
    let again = |next: &Case| settled(next, known, &ids, round + 1, then);
    (round < ROUNDS).then(|| examine(case.naming, case.of, case.profiled, &given, again).ok()?)?
}

/// The first result that `then` gives for a restructured loop, once all that can be supposed is.
fn recast<T>(case: &Case, known: &[Transformation], then: &dyn Fn(&Case, &[&'static str]) -> Option<T>) -> Option<T> {
    remedies(known).find_map(|(id, remedy)| {
        let settle = |next: &Case| settled(next, known, &[id], 1, then).flatten();
        remedy.recast?(case)
            .iter()
            .find_map(|given| examine(case.naming, case.of, case.profiled, given, settle).ok()?)
    })
}

/// What the transformations write for a case, and which of its obstacles each removes.
struct Written {
    /// `None` if an obstacle is left.
    draft: Option<Draft>,
    removers: Vec<Option<&'static str>>,
    /// The case's own ruling.
    ruling: Ruling,
}

impl Written {
    fn is_whole(&self, case: &Case) -> bool {
        self.draft.as_ref().is_some_and(|draft| draft.proposal(case.program(), case.of, &draft.parallel).is_some())
    }
}

fn write(case: &Case, known: &[Transformation], supposed: &[&'static str]) -> Written {
    let (mut removers, mut is_founded) = (vec![None; case.obstacles.len()], true);
    let mut draft = Draft { parallel: case.parallelisation(), ..Draft::default() };
    for (id, remedy) in remedies(known) {
        let is_removed = |at: &usize| {
            removers[*at].is_none() && remedy.suppose.is_none() && (remedy.removes)(case, &case.obstacles[*at])
        };
        let (removed, is_supposed) = (Vec::from_iter((0..removers.len()).filter(is_removed)), supposed.contains(&id));
        let mut tried = if draft.reshapes || !(is_supposed || !removed.is_empty() || (remedy.improves)(case)) {
            continue;
        } else {
            draft.clone()
        };
        if (remedy.write)(case, &mut tried).is_some() {
            removed.into_iter().for_each(|at| removers[at] = Some(id));
            tried.ids.push(id);
            draft = tried;
        } else {
            is_founded &= !is_supposed;
        }
    }
    // What is only in doubt may be settled once the loop has its new header.
    let stays = |at: usize| removers[at].is_none() && (!draft.reshapes || case.obstacles[at].is_certain());
    let is_whole = is_founded && !draft.ids.is_empty() && !(0..removers.len()).any(stays);
    let globals = case
        .trace
        .variables
        .values()
        .filter(|outer| is_whole && !outer.variable.is_local())
        .map(|outer| outer.variable.name);
    Written {
        ruling: Ruling { globals: globals.collect(), ..case.ruling(Vec::new()) },
        draft: is_whole.then_some(draft),
        removers,
    }
}

fn plan(case: &Case, known: &[Transformation], effort: Effort) -> Judgement {
    if case.obstacles.is_empty() {
        let mut ruling = case.ruling(Vec::new());
        ruling.parallel.iter_mut().for_each(|parallel| test_overlap::harden(case, parallel));
        let is_improved = remedies(known).any(|(_, remedy)| (remedy.improves)(case));
        let draft = is_improved
            .then(|| write(case, known, &[]))
            .filter(|written| written.is_whole(case))
            .and_then(|written| written.draft);
        let rival = |(id, remedy): (&'static str, Remedy)| {
            let form = Some((remedy.rivals)(case)?.into());
            let mut draft = Draft { parallel: case.parallelisation(), ids: vec![id], form, ..Draft::default() };
            (remedy.write)(case, &mut draft).map(|()| draft)
        };
        let rivals = remedies(known).filter(|_| seeks_rivals(case.profiled, effort)).filter_map(rival).collect();
        return Judgement { ruling, rewrite: draft.map(Box::new), rivals };
    }
    let is_small = || {
        let (unit, code) = (case.of.function.unit, Node::Stmt(case.of.stmt));
        !case.trace.cut_short
            && case.trace.accesses.len() <= FEW_ACCESSES
            && is_near(case, &case.program().reachable(unit, code))
            && (case.trace.pointer_calls.is_empty() || is_near(case, &case.program().behind_pointers(unit, code)))
    };
    let is_thorough = effort == Effort::Thorough || has_run(case.profiled) || is_small();
    let last = settled(case, known, &[], if is_thorough { 0 } else { ROUNDS }, &|last, supposed| {
        (write(last, known, supposed), supposed.is_empty())
    });

    let restructured = || {
        recast(case, known, &|last, supposed| {
            Some(write(last, known, supposed)).filter(|written| written.is_whole(last))
        })
    };
    let has_plan = last.as_ref().is_some_and(|own| own.0.is_whole(case));
    let recast = (!has_plan && is_thorough).then(restructured).flatten();
    let (is_recast, last) = (recast.is_some(), recast.map(|written| (written, false)).or(last));
    let has_plan = has_plan || is_recast;
    let (Written { draft, mut removers, ruling: planned }, is_first) = match last {
        Some((written, is_first)) if is_first || has_plan => (written, is_first),
        _ => (write(case, known, &[]), true),
    };
    let draft = draft.filter(|_| has_plan);
    if let Some(draft) = draft.as_ref().filter(|_| !is_first) {
        let recasts = |id: &&&str| remedies(known).any(|one| one.0 == **id && one.1.recast.is_some());
        let main = draft.ids.iter().find(recasts).or(draft.ids.first()).copied();
        let own = |obstacle| remover(case, obstacle, known).map(|one| one.0).filter(|id| draft.ids.contains(id));
        removers = case.obstacles.iter().map(|obstacle| own(obstacle).or(main)).collect();
    }

    let mut ways_out =
        if is_recast { vec![None; removers.len()] } else { ways_out(case, &|at| removers[at].is_some()) };
    if let Some(at) =
        removers.iter().position(Option::is_some).filter(|_| draft.as_ref().is_some_and(|draft| draft.reshapes))
    {
        ways_out[at] = Some(WayOut::Index);
    }
    let all = case.obstacles.iter().cloned().zip(ways_out).zip(removers);
    let mut hurdles =
        Vec::from_iter(all.map(|((obstacle, way_out), removed_by)| Hurdle { obstacle, way_out, removed_by }));
    // What no edit could remove says the most.
    hurdles.sort_by_key(|hurdle| hurdle.way_out != Some(WayOut::Sequential) || !hurdle.obstacle.is_certain());
    let mut ruling = case.ruling(hurdles);
    if draft.is_some() {
        ruling = Ruling {
            verdict: ruling.verdict,
            hurdles: ruling.hurdles,
            hindrance: ruling.hindrance,
            assurance: planned.assurance.clone(),
            parallel: None,
            ..planned
        };
    }
    Judgement { ruling, rewrite: draft.map(Box::new), rivals: Vec::new() }
}

/// A fork whose calls may depend on each other is left without a rewrite.
fn plan_fork<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>, profiled: Profiled, effort: Effort) -> Option<Judgement> {
    let assurance = fork::independence(naming, of, profiled)?;
    let cut_offs =
        &spawn_tasks::CUT_OFFS[..if seeks_rivals(profiled, effort) { spawn_tasks::CUT_OFFS.len() } else { 1 }];
    let mut drafts = cut_offs.iter().filter_map(|&cut_off| spawn_tasks::write(naming.program, of, cut_off));
    let (rewrite, verdict) =
        (Some(drafts.next()?.into()), if assurance.is_some() { Verdict::Observed } else { Verdict::Proven });
    let ruling =
        Ruling { verdict, hurdles: [].into(), assurance, hindrance: Hindrance::None, ..Obstacle::OutOfOrder.into() };
    Some(Judgement { ruling, rewrite, rivals: drafts.collect() })
}

/// Hands `then` a loop's case. Its calls through pointers are followed if all their targets are known and harmless.
fn with_case<'a, T>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    is_run: bool,
    then: &dyn Fn(&Case) -> (T, bool),
) -> Result<T, Obstacle> {
    examine(naming, of, profiled, &Given::default(), |case| {
        let may_close = !case.trace.pointer_calls.is_empty()
            && naming.program.has_all_targets(of.function.unit)
            && (is_run || is_near(case, &naming.program.behind_pointers(of.function.unit, Node::Stmt(of.stmt))));
        let closed = may_close
            .then(|| examine(naming, of, profiled, &Given { closed_calls: true, ..Given::default() }, then).ok());
        closed.flatten().filter(|outcome| outcome.1).unwrap_or_else(|| then(case)).0
    })
}

pub(crate) fn judge<'a>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    known: &[Transformation],
    effort: Effort,
) -> Judgement {
    if of.found.is_fork() {
        return plan_fork(naming, of, profiled, effort).unwrap_or_else(|| Obstacle::OutOfOrder.into());
    }
    let then = |case: &Case| {
        let judgement = plan(case, known, effort);
        let holds = judgement.rewrite.is_some()
            || case.obstacles.iter().all(|obstacle| matches!(obstacle, Obstacle::Unanswered(..)));
        (judgement, holds)
    };
    with_case(naming, of, profiled, has_run(profiled), &then).unwrap_or_else(Judgement::from)
}

/// What a run must find out for the loop as it is, or as its plan would make it.
pub(crate) fn watch<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>, known: &[Transformation]) -> Option<Checks> {
    if of.found.is_fork() {
        return fork::watch(naming.program, of).map(|watch| Checks { watch, overlaps: None, needs_values: false });
    }
    let then = |case: &Case| {
        let watch = settled(case, known, &[], 0, &|last, _| watch_of(last)).flatten().or_else(|| watch_of(case));
        let watch = watch.or_else(|| recast(case, known, &|last, _| watch_of(last)));
        let holds = watch.is_some() || case.obstacles.is_empty();
        (watch, holds)
    };
    with_case(naming, of, Profiled::Never, true, &then).ok()?
}
