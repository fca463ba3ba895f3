//! Whether a loop keeps its meaning when each of its [stages](crate::dependence::stages) runs for a block of iterations.
//!
//! A later stage of one iteration then runs after the earlier stages of those that follow it. No dependence may lead that
//! way, unless it is through a variable of which each iteration is given a copy. If the last stage can leave the loop,
//! the others run for iterations that never were, and so must have no effect and no hazard.

use std::collections::BTreeMap;

use parlens_syntax::ir::{Stmt, StmtKind};
use rustc_hash::FxHashSet;

use super::claim::Claim;
use super::clause::Clause;
use super::obstacle::Obstacle;
use super::sharing::{Classifier, Doubt, Excuse, Passed, Question};
use crate::dependence::conflict::Pair;
use crate::dependence::event::{Event, Incident};
use crate::dependence::overlap::{Dependence, Overlap, share_slab};
use crate::dependence::stages::{Stage, Stages};
use crate::dependence::trace::{Access, ITERATION, Note, Object, Outer, Trace, Traffic};
use crate::facts::library::HiddenState;
use crate::facts::shape::{Jump, jumps};

/// The largest variable that is copied for each iteration.
pub(crate) const LARGEST_COPY: u64 = 4 << 10;
/// The pairs of one object that are put to the solver.
const MOST_PAIRS: usize = 2_000;

/// Whether a jump out of the loop is in a stage that can make it.
pub(super) fn is_staged(stages: &Stages, jump: &Jump) -> bool {
    let token = jump.stmt.tokens.start;
    !jump.enters && (stages.of(token) == Stage::Behind || stages.is_in_exit(token))
}

/// Takes from a trace the calls that keep their order, and the statement that runs after the loop.
pub(super) fn drop_ordered(stages: &Stages, jumps: &[Jump], trace: &mut Trace) {
    trace.accesses.retain(|access| !stages.is_in_exit(access.origin()));
    trace.incidents.retain(|incident| !stages.is_in_exit(incident.origin));
    trace.notes.retain(|note| !stages.is_in_exit(note.0));
    // The last block may be empty.
    trace.always_runs = false;
    let traffic = |incident: &Incident| {
        trace.notes.iter().find_map(|note| match note.1 {
            Note::Stream(anchor, traffic) if anchor == incident.anchor => Some(traffic),
            _ => None,
        })
    };
    let behind = Vec::from_iter(trace.incidents.iter().filter(|one| stages.of(one.origin) == Stage::Behind));
    let ends = behind.iter().any(|one| matches!(one.event, Event::Leaves(_)));
    let leaves = ends || jumps.iter().any(|jump| stages.of(jump.stmt.tokens.start) == Stage::Behind);
    let passes = |ahead: &Incident, other: &&Incident| match (&ahead.event, &other.event) {
        (Event::Hidden(_, own), Event::Hidden(_, state)) if own == state => {
            (traffic(ahead), traffic(other)) == (Some(Traffic::Input), Some(Traffic::Console))
        }
        _ => true,
    };
    let is_ordered = |one: &Incident| {
        let is_known = match one.event {
            Event::Hidden(name, HiddenState::Random) => !name.starts_with("seed") && !name.starts_with("lcong"),
            Event::Hidden(_, HiddenState::Stream) => traffic(one).is_some(),
            Event::Leaves(name) => name == "exit" && stages.of(one.origin) == Stage::Behind,
            ref other => matches!(other, Event::Fails(_)),
        };
        is_known
            && match stages.of(one.origin) {
                Stage::Ahead => !leaves && behind.iter().all(|other| passes(one, other)),
                stage => stage == Stage::Behind,
            }
    };
    let kept = Vec::from_iter(trace.incidents.iter().filter(|one| !is_ordered(one)).cloned());
    (trace.incidents, trace.leaves_behind) = (kept, leaves);
}

impl<'t, 'a> Classifier<'t, 'a> {
    /// The statements with which it leaves the loop.
    fn exits(&self, stages: &Stages) -> Vec<&'a Stmt> {
        let mut exits = Vec::from_iter(
            jumps(self.of.found, &self.program.function(self.of.function).body).iter().map(|jump| jump.stmt),
        );
        parlens_syntax::Node::Stmt(&self.of.found.body)
            .each_stmt(&mut |stmt| exits.extend((Some(stmt.tokens) == stages.exit).then_some(stmt)));
        exits
    }

    /// Whether a variable may be read after an exit by code that the trace does not list.
    fn is_live_at_exit(&self, stages: &Stages, outer: Outer) -> bool {
        self.exits(stages).into_iter().any(|exit| {
            let is_listed = matches!(exit.kind, StmtKind::Return(_)) && !stages.is_in_exit(exit.tokens.start);
            !outer.variable.is_local() || (!is_listed && self.program.is_live_before(self.of.function, exit, outer.id))
        })
    }

    /// A local from outside the loop, if each iteration can hand a copy of it from one stage to the next.
    fn passed(&self, stages: &Stages, object: Object, accesses: &[&Access]) -> Option<Passed> {
        let (symbol, outer) = self.outer(object).filter(|own| own.1.variable.is_local())?;
        let (stage, step) =
            (|one: &Access| stages.of(one.origin()), self.of.found.step.as_ref().map(|step| step.tokens));
        let writes = || accesses.iter().filter(|one| one.write);
        (outer.variable.ty.size(&self.unit().records)? <= LARGEST_COPY
            && accesses.iter().all(|one| one.lexical)
            && !writes().any(|write| write.offset.has(ITERATION))
            && !self.is_aliased(symbol))
        .then_some(())?;
        let is_live = self.is_live(outer.id, true) || self.is_live_at_exit(stages, outer);
        let is_shared = accesses.iter().any(|one| stage(one) != stage(accesses[0]));
        if writes().all(|write| stage(write) == Stage::Ahead) {
            let is_hoisted = |write: &&Access| stages.hoisted.iter().any(|call| call.0.contains(write.origin()));
            let is_restored = self.trace.leaves_behind && is_live;
            let passed = Passed { id: outer.id, is_state: true, is_restored };
            return (!(is_shared && writes().any(is_hoisted)) && (!is_restored || outer.variable.is_register()))
                .then_some(passed);
        }
        let is_temporary = accesses.iter().all(|one| (one.write || one.covered) && !stages.is_late(one.origin(), step));
        (is_shared && is_temporary && !is_live).then_some(Passed { id: outer.id, is_state: false, is_restored: false })
    }

    fn ask_order(&mut self, doubt: Doubt, claim: Claim, sides: [Vec<&'t Access<'a>>; 2]) {
        self.out.questions.push(Question { doubt, claim, sides, strict: true });
    }

    /// Checks that no dependence on one object leads from a stage to an earlier one.
    fn keep_order(&mut self, stages: &Stages, accesses: &[&'t Access<'a>]) {
        let (stage, atoms) = (|one: &Access| stages.of(one.origin()), &self.trace.atoms);
        let is_hoisted = |one: &Access| stages.hoisted.iter().any(|call| call.0.contains(one.origin()));
        let (mut open, mut tested) = (<[Vec<&Access>; 2]>::default(), FxHashSet::default());
        for (at, &earlier) in accesses.iter().enumerate().filter(|one| stage(one.1) != Stage::Ahead) {
            let overtakes = |later: &Access| stage(later) < stage(earlier) && (earlier.write || later.write);
            for (place, &later) in accesses.iter().enumerate().filter(|one| overtakes(one.1)) {
                // Within one iteration too, the two may change places.
                let is_swapped = place > at || (is_hoisted(later) && later.write);
                let key = [earlier, later].map(|one| (&one.offset, &one.size, one.facts.identity(), one.anchor));
                let found = match is_swapped || tested.len() > MOST_PAIRS {
                    true => Dependence::Open,
                    false if share_slab(earlier, later) || !tested.insert(key) => Dependence::None,
                    false => Overlap::new(atoms, earlier, later).test(),
                };
                match found {
                    Dependence::None => {}
                    Dependence::Open if self.outer(earlier.object).is_none_or(|own| !own.1.variable.ty.is_scalar()) => {
                        for (side, one) in open.iter_mut().zip([earlier, later]) {
                            side.extend(Some(one).filter(|&one| !side.iter().any(|known| std::ptr::eq(*known, one))));
                        }
                    }
                    _ => {
                        let conflict = Pair { earlier, later }.conflict(self.program, atoms, &self.name(earlier));
                        return self.out.obstacles.push(Obstacle::Conflict(conflict.into()));
                    }
                }
            }
        }
        if let Some(write) = open.iter().flatten().find(|one| one.write) {
            let claim = Claim::Untouched(self.program.unit(write.anchor.function.unit).text(write.expr.tokens));
            self.ask_order(Doubt::Subscripts, claim, open);
        }
    }

    /// Asks whether the objects that different stages touch are apart.
    fn keep_apart(&mut self, stages: &Stages) {
        let mut parts: BTreeMap<(Object, Stage), Vec<&'t Access<'a>>> = BTreeMap::new();
        self.objects
            .values()
            .flatten()
            .for_each(|&one| parts.entry((one.object, stages.of(one.origin()))).or_default().push(one));
        for (&(first, stage), own) in &parts {
            for (&(second, _), other) in parts.iter().filter(|other| other.0.0 != first && other.0.1 < stage) {
                let is_written = own.iter().chain(other).any(|one| one.write);
                if let Some((claim, sides)) = is_written.then(|| self.meeting((first, own), (second, other))).flatten()
                {
                    self.ask_order(Doubt::Overlap(first, second), claim, sides);
                }
            }
        }
    }

    /// Settles what passes between the stages, and leaves only the accesses that run on threads.
    pub(super) fn divide(&mut self, stages: &Stages) {
        let stage = |one: &Access| stages.of(one.origin());
        let mut passed = Vec::new();
        for (object, accesses) in self.objects.clone().into_iter().filter(|own| own.1.iter().any(|one| one.write)) {
            if let Some(own) = self.passed(stages, object, &accesses) {
                self.out.passed.push(own);
                self.excuse(&accesses, Excuse::All);
                passed.push(object);
                continue;
            }
            self.keep_order(stages, &accesses);
            let ordered = Vec::from_iter(accesses.into_iter().filter(|one| stage(one) != Stage::Threads));
            if ordered.iter().any(|one| one.write) {
                self.excuse(&ordered, Excuse::All);
            }
            if self.trace.leaves_behind && ordered.iter().any(|one| one.write && stage(one) == Stage::Ahead) {
                self.out.obstacles.push(Obstacle::OutOfOrder);
            }
        }
        self.objects.retain(|object, _| !passed.contains(object));
        self.keep_apart(stages);
        self.objects.values_mut().for_each(|accesses| accesses.retain(|one| stage(one) == Stage::Threads));
        self.objects.retain(|_, accesses| !accesses.is_empty());
    }

    /// Once the clauses are known: checks that no exit and no earlier stage would miss what threads do.
    pub(super) fn check_exits(&mut self, stages: &Stages) {
        let is_private =
            |object: &Object| self.out.shares.iter().any(|own| own.object == *object && own.clause == Clause::Private);
        let is_missed = |object: &Object| self.outer(*object).is_some_and(|own| self.is_live_at_exit(stages, own.1));
        let written = self.objects.iter().filter(|own| own.1.iter().any(|one| one.write)).map(|own| own.0);
        let is_lost = |object: &Object| if is_private(object) { is_missed(object) } else { self.trace.leaves_behind };
        let is_risky = |&(token, note): &(u32, Note)| match note {
            Note::Hazard => self.trace.leaves_behind && stages.of(token) != Stage::Behind,
            // What an iteration does in its own blocks is not listed, and the next one's first stage might read it.
            Note::Allocation => stages.of(token) == Stage::Ahead,
            Note::Stream(..) => false,
        };
        if !self.trace.completes || written.into_iter().any(is_lost) || self.trace.notes.iter().any(is_risky) {
            self.out.obstacles.push(Obstacle::OutOfOrder);
        }
    }
}
