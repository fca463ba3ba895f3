//! Checks what threads do with a lock's data while they do not hold it.
//!
//! A lock never shows a value that its holder takes back, and a transaction that aborts does. So a look at the data
//! without the lock, as double-checked locking takes, rules the conversion out. Data that one thread has just made,
//! or has taken over in a section, is its own.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use rustc_hash::FxHashSet;

use super::aliases::Written;
use super::body::Body;
use super::catalogue::Transactions;
use super::data::argument;
use super::sections::{Lock, line_of};
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::Effect;
use parlens_syntax::control::{Access, Step, spread};

struct Outside<'o, 'p, 'a> {
    facts: &'o Transactions<'p, 'a>,
    lock: &'o Lock<'a>,
    /// The variables already asked about. One that comes up again adds nothing.
    asked: FxHashSet<(FunctionId, VariableId)>,
}

impl<'a> Outside<'_, '_, 'a> {
    fn is_locked(&self, function: FunctionId, at: usize) -> bool {
        self.lock.sections.iter().any(|one| one.body.id == function && one.region.holds(at))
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
    fn exposed(&mut self, written: &Written, body: &Body<'a>, at: usize) -> Option<&'a Expr> {
        let facts = self.facts;
        let is_own = |place: &Expr| {
            let is_local = |id| body.unit.variable(id).is_local() && !facts.is_shared_by_team(body, id, place.anchor);
            place.container().is_some_and(is_local) || facts.privacy(body, place).is_some()
        };
        let (place, is_meant) = match body.step(at) {
            Step::Access(access) if written.may_hold(facts, body, access.place) && !is_own(access.place) => {
                let is_twice = !access.write && self.is_checked_twice(body, at, access);
                (access.place, is_twice || access.place.ty.qualifiers.volatile)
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
        ((is_meant || !self.is_handed(body, place)) && !facts.is_alone(body, place.anchor)).then_some(place)
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Refuses if a thread can touch, without the lock, what these writes of its sections change.
    pub(crate) fn check_unlocked(&self, lock: &Lock<'a>, writes: &[(&Body<'a>, Access<'a>)]) -> Result<(), String> {
        let Some(first) = writes.first() else { return Ok(()) };
        let written = Written::by(self, writes);
        let mut outside = Outside { facts: self, lock, asked: FxHashSet::default() };
        for id in self.program.functions().into_iter().filter(|&id| self.linked(first.0.id, id)) {
            let body = self.body(id);
            for (at, _) in body.steps() {
                if !outside.is_locked(id, at)
                    && let Some(place) = outside.exposed(&written, &body, at)
                {
                    let (name, line) = (body.unit.text(place.tokens), line_of(&body, place));
                    return Err(format!(
                        "`{name}` is also touched outside the lock on {line}, where it could show an uncommitted value"
                    ));
                }
            }
        }
        Ok(())
    }
}
