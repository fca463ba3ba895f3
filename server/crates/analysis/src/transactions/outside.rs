//! Checks what threads do with a lock's data while they do not hold it.
//!
//! A lock never shows a value that its holder takes back, and a transaction that aborts does. So a look at the data
//! without the lock, as double-checked locking takes, rules the conversion out. Data that one thread has just made,
//! or has taken over in a section, is its own.

use std::collections::BTreeMap;

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::Written;
use super::body::Body;
use super::catalogue::Transactions;
use super::data::argument;
use super::enclosure::{CallKind, Cover};
use super::footprint::Footprint;
use super::frame::{Refusal, place};
use super::sections::Lock;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::Effect;
use parlens_syntax::control::{Access, Barrier, Step, spread};

struct Outside<'o, 'p, 'a> {
    facts: &'o Transactions<'p, 'a>,
    lock: &'o Lock<'a>,
    /// The variables already asked about. One that comes up again adds nothing.
    asked: FxHashSet<(FunctionId, VariableId)>,
    /// Whether each function can be entered beside other threads, with the lock free.
    unlocked: FxHashMap<FunctionId, bool>,
}

impl<'a> Outside<'_, '_, 'a> {
    fn is_locked(&self, function: FunctionId, at: usize) -> bool {
        self.lock.sections.iter().any(|one| one.body.id == function && one.region.holds(at))
    }

    /// Whether a step can run beside other threads, with the lock free.
    fn is_unlocked(&mut self, body: &Body<'a>, at: usize, token: u32) -> bool {
        !self.is_locked(body.id, at)
            && !self.lock.drops(body, body.step(at))
            && self.is_entered_unlocked(body.id, &mut Vec::new())
            && !self.facts.is_alone(body, token)
    }

    /// Only a callee of the sections can fail to be.
    fn is_entered_unlocked(&mut self, id: FunctionId, asking: &mut Vec<FunctionId>) -> bool {
        let (facts, lock) = (self.facts, self.lock);
        let (callers, function) = (facts.callers(id), facts.program.function(id));
        let is_closed = (function.is_static || facts.program.is_complete(id.unit)) && function.name != "main";
        if let Some(&known) = self.unlocked.get(&id) {
            return known;
        } else if asking.contains(&id) {
            return false;
        } else if !is_closed || facts.is_lent_to_library(id) {
            return true;
        } else if !lock.pieces.iter().any(|piece| piece.origin.is_some() && piece.body.id == id) {
            return facts.times_named(id) > 0;
        }
        asking.push(id);
        let found = callers.iter().any(|&(caller, call)| {
            let body = facts.body(caller);
            let mut steps = body.steps().filter(|step| step.1.call().is_some_and(|own| std::ptr::eq(own, call)));
            steps.any(|(at, step)| !self.is_locked(caller, at) && !lock.drops(&body, step))
                && self.is_entered_unlocked(caller, asking)
                && !facts.is_alone(&body, call.anchor)
        });
        asking.pop();
        if found || asking.is_empty() {
            self.unlocked.insert(id, found);
        }
        found
    }

    /// Whether a step may touch or free, without the lock, what an attempt that is going to abort still touches.
    fn may_take_over(&mut self, body: &Body<'a>, at: usize, touched: &[(Footprint, bool)]) -> bool {
        let facts = self.facts;
        let meets = |own: Footprint, write: bool| touched.iter().any(|other| (write || other.1) && other.0.meets(&own));
        let token = match body.step(at) {
            Step::Access(access) => {
                let is_register = access.place.variable().is_some_and(|id| body.unit.variable(id).is_register());
                (!is_register
                    && meets(facts.footprint(body, access.place), access.write)
                    && facts.privacy(body, access.place).is_none())
                .then_some(access.place.anchor)
            }
            Step::Call(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                let is_followed = matches!(facts.call_kind(body, at, call), Ok(CallKind::Harmless | CallKind::Abort))
                    || facts.library_name(body.id, call).starts_with("pthread_");
                let reaches = |value: &Expr| {
                    let is_stream =
                        value.variable().is_some_and(|id| body.unit.token(body.unit.variable(id).token).system);
                    value.ty.target().is_some() && !is_stream && meets(facts.footprint_behind(body, value), true)
                };
                (!is_followed && arguments.iter().any(reaches)).then_some(call.anchor)
            }
            // A local that threads can reach is given up when its function returns.
            Step::Declare(id, _) => Some(body.unit.variable(id).token).filter(|_| facts.may_reach_threads(body, id)),
            _ => None,
        };
        token.is_some_and(|token| self.is_unlocked(body, at, token))
    }

    /// Whether a place or a pointer comes from a new block, or from what a section has read.
    fn is_handed(&mut self, body: &Body<'a>, value: &Expr) -> bool {
        let value = value.without_casts();
        match (&value.kind, self.facts.program.target(body.id.unit, value)) {
            _ if self.facts.allocates(body, value) => true,
            (&ExprKind::Variable(id), _) => self.holds_handed(body, id),
            (_, Some(Callee::Defined(id))) => {
                let (callee, mut results) = (self.facts.body(id), Vec::new());
                Node::Stmt(&callee.function.body).each_stmt(&mut |stmt| {
                    if let StmtKind::Return(Some(result)) = &stmt.kind {
                        results.push(result);
                    }
                });
                !self.facts.program.reachable(id.unit, Node::Stmt(&callee.function.body)).iter().any(|own| own == id)
                    && self.are_handed(&callee, &results)
            }
            _ => {
                let mut found = false;
                Node::Expr(value).children(&mut |child| {
                    found = found || matches!(child, Node::Expr(part) if self.is_handed(body, part));
                });
                found
            }
        }
    }

    /// Constants stand for "nothing", and do not count.
    fn are_handed(&mut self, body: &Body<'a>, values: &[&Expr]) -> bool {
        let mut values = values.iter().filter(|value| value.without_casts().constant().is_none()).peekable();
        values.peek().is_some() && values.all(|value| self.is_handed(body, value))
    }

    fn holds_handed(&mut self, body: &Body<'a>, id: VariableId) -> bool {
        if !body.unit.variable(id).is_local() {
            return false;
        } else if !self.asked.insert((body.id, id)) {
            return true;
        }
        let sets = |step: Step| match step {
            Step::Declare(own, value) => own == id && value.is_some(),
            _ => step.access().is_some_and(|one| one.write && one.place.variable() == Some(id)),
        };
        let facts = self.facts;
        let found = match body.parameter(id) {
            _ if body.steps().any(|(at, step)| sets(step) && self.is_locked(body.id, at)) => true,
            Some(index) => {
                facts.has_only_known_callers(body.id)
                    && facts.callers(body.id).iter().all(|&(caller, call)| {
                        argument(call, index).is_some_and(|value| self.is_handed(&facts.body(caller), value))
                    })
            }
            None => {
                let values = body.definitions(id).iter().flatten().copied();
                self.are_handed(body, &values.filter(|value| value.root() != Some(id)).collect::<Vec<_>>())
            }
        };
        self.asked.remove(&(body.id, id));
        found
    }

    /// Whether a section of the function touches the place again, under the same name.
    fn is_checked_twice(&self, body: &Body<'a>, at: usize, read: Access<'a>) -> bool {
        let (text, later) = (body.unit.text(read.place.tokens), spread(&body.graph.next, [at], |_| true));
        body.steps().any(|(own, step)| {
            let is_same = |one: Access| one.write && body.unit.text(one.place.tokens) == text;
            later[own] && self.is_locked(body.id, own) && step.access().is_some_and(is_same)
        })
    }

    /// The place that a step touches, if the sections may be writing it meanwhile.
    fn exposed(
        &mut self,
        written: &Written,
        touched: &[(Footprint, bool)],
        body: &Body<'a>,
        at: usize,
    ) -> Option<&'a Expr> {
        let facts = self.facts;
        let meets = |own: Footprint| touched.iter().any(|other| other.1 && other.0.meets(&own));
        let is_own = |place: &Expr| {
            let is_local = |id| body.unit.variable(id).is_local() && !facts.is_shared_by_team(body, id, place.anchor);
            place.container().is_some_and(is_local) || facts.privacy(body, place).is_some()
        };
        let (place, is_meant) = match body.step(at) {
            Step::Access(access)
                if written.may_hold(facts, body, access.place)
                    && !is_own(access.place)
                    && meets(facts.footprint(body, access.place)) =>
            {
                let is_twice = !access.write && self.is_checked_twice(body, at, access);
                (access.place, is_twice || access.place.ty.qualifiers.volatile || access.place.variable().is_some())
            }
            Step::Call(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                let target = facts.program.target(body.id.unit, call);
                if matches!(target, Some(Callee::Defined(_) | Callee::Library(Effect::Free | Effect::Hidden(_)))) {
                    return None;
                }
                let reaches = |pointer: &&Expr| {
                    pointer.ty.target().is_some() && written.overlaps(facts, &facts.pointees(body, pointer))
                };
                (arguments.iter().find(reaches)?, target == Some(Callee::Library(Effect::Atomic)))
            }
            _ => return None,
        };
        ((is_meant || !self.is_handed(body, place)) && self.is_unlocked(body, at, place.anchor)).then_some(place)
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Refuses if a thread can touch, without the lock, what the sections write. Otherwise tells whether a section may
    /// hand data over to plain code.
    pub(crate) fn check_unlocked(
        &self,
        lock: &Lock<'a>,
        covers: &BTreeMap<FunctionId, Cover<'a>>,
    ) -> Result<bool, Refusal> {
        let bodies = Vec::from_iter(covers.iter().map(|(&id, cover)| (self.body(id), cover)));
        let (mut writes, mut touched) = (Vec::new(), Vec::new());
        for (body, cover) in &bodies {
            let shared = cover.accesses.iter().filter(|own| own.1 == Barrier::Shared);
            writes.extend(shared.filter(|own| own.0.write).map(|own| (&**body, own.0)));
        }
        // A doomed attempt also makes the plain reads, which must not meet what a new owner writes or frees.
        for (piece, (at, step)) in lock.pieces.iter().flat_map(|piece| piece.steps().map(move |step| (piece, step))) {
            let body = &*piece.body;
            let own = match (step.access(), step.call().map(|call| self.call_kind(body, at, call))) {
                (Some(access), _)
                    if self.privacy(body, access.place).is_none() && !self.is_fixed_for_team(body, access.place) =>
                {
                    vec![(self.footprint(body, access.place), access.write)]
                }
                (_, Some(Ok(CallKind::Memory(all, _)))) => {
                    all.iter().map(|own| (self.footprint_behind(body, own.0), own.1)).collect()
                }
                (_, Some(Ok(CallKind::Allocation(_, Some(text))))) => vec![(self.footprint_behind(body, text), false)],
                _ => Vec::new(),
            };
            touched.extend(Vec::from_iter(own.into_iter().filter(|own| !touched.contains(own))));
        }
        let (written, mut hands_over) = (Written::by(self, &writes), false);
        let mut outside = Outside { facts: self, lock, asked: FxHashSet::default(), unlocked: FxHashMap::default() };
        for id in self.program.functions().into_iter().filter(|&id| self.linked(lock.sections[0].body.id, id)) {
            let body = self.body(id);
            if body.unit.token(body.function.tokens.start).system || body.function.name.starts_with("parlens_stm_") {
                continue;
            }
            for (at, _) in body.steps() {
                if outside.is_locked(id, at) {
                    continue;
                } else if let Some(own) = outside.exposed(&written, &touched, &body, at) {
                    let (name, at) = (body.unit.text(own.tokens), place(&body, own.anchor));
                    return Err(format!(
                        "`{name}` is also touched outside the lock at {at}, where it could show an uncommitted value"
                    ));
                }
                hands_over = hands_over || outside.may_take_over(&body, at, &touched);
            }
        }
        Ok(hands_over)
    }
}
