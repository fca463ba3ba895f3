//! Notes what could go wrong if some of an iteration ran ahead of its turn, although the loop has ended, or from a wrong guess.
//!
//! The first iteration always runs. So what every iteration does alike is no hazard. Under a guess they all run, and what
//! follows only their number is none either.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, StmtKind};

use super::access::Note;
use super::changes::Changes;
use super::induction::Induction;
use super::tracer::Tracer;
use super::value::{Address, Object, Value, Variation};
use crate::algebra::Poly;
use crate::facts::shape::{continues, items, mentions};

impl Tracer<'_, '_> {
    pub(super) fn is_staged(&self) -> bool {
        self.given.stages.is_some() && self.state.is_some()
    }

    fn is_speculative(&self) -> bool {
        self.is_staged() || (self.given.guessed.is_some() && self.state.is_some())
    }

    pub(super) fn note(&mut self, token: u32, note: Note) {
        let entry = (self.frame.calls.first().map_or(token, |call| call.token), note);
        if self.is_speculative() && !self.out.notes.contains(&entry) {
            self.out.notes.push(entry);
        }
    }

    /// Whether an iteration that really runs comes by here in the same way, with the same value.
    fn is_alike(&self, value: Variation) -> bool {
        let most = if self.given.guessed.is_some() { Variation::Iteration } else { Variation::Inner };
        self.state.as_ref().is_some_and(|state| state.control.variation.max(value) <= most)
    }

    pub(super) fn note_division(&mut self, op: BinaryOp, divisor: &Value, expr: &Expr) {
        let Value::Int(divisor) = divisor else { return };
        if self.is_speculative() && matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && !expr.ty.is_floating() {
            let is_safe = self.proves(&divisor.plus(-1)) || self.is_alike(self.out.atoms.variation(divisor));
            if !is_safe {
                self.note(expr.anchor, Note::Hazard);
            }
        }
    }

    pub(super) fn note_access(&mut self, address: &Address, size: &Poly, expr: &Expr, token: u32) {
        if !self.is_speculative() {
            return;
        }
        let Address { object, offset, .. } = address;
        let whole = match *object {
            Object::Variable(symbol) => {
                let outer = self.out.variables.get(&symbol);
                outer.and_then(|outer| outer.variable.ty.size(&self.program.unit(outer.unit).records))
            }
            Object::Fresh => expr.container().and_then(|id| self.unit().variable(id).ty.size(&self.unit().records)),
            _ => None,
        };
        let allocated = if let Object::Heap(site) = object { self.out.heap_sizes.get(site).cloned() } else { None };
        let whole = whole.map(|bytes| Poly::from(i128::from(bytes))).or(allocated);
        let is_inside = whole.is_some_and(|whole| self.proves(offset) && self.proves(&(&(&whole - offset) - size)));
        let is_inside = is_inside || self.has_room(address, size);
        let atoms = &self.out.atoms;
        let place = if *object == Object::Fresh { Variation::Fixed } else { atoms.object_variation(*object) };
        if !is_inside && !self.is_alike(place.max(atoms.variation(offset)).max(atoms.variation(size))) {
            self.note(token, Note::Hazard);
        }
    }

    /// Whether every caller passes enough memory behind a parameter for an access through it.
    fn has_room(&mut self, Address { object, offset, .. }: &Address, size: &Poly) -> bool {
        let (Object::Pointee(atom), function, end) = (*object, self.function, offset + size) else { return false };
        let Some(&pointer) = self.out.entries.get(&atom).filter(|_| offset.constant().is_none() && self.proves(offset))
        else {
            return false;
        };
        if let Some(bytes) = self.out.atoms.extreme(&end, true).and_then(|most| most.constant()) {
            return self.program.has_room(function, pointer, None, bytes);
        }
        let unit = self.program.unit(function.unit);
        let Some(each) = unit.variable(pointer).ty.target().and_then(|ty| ty.size(&unit.records)).map(i128::from)
        else {
            return false;
        };
        let counts = Vec::from_iter(self.out.entries.iter().map(|(&atom, &id)| (atom, id)));
        counts.into_iter().any(|(atom, count)| {
            unit.variable(count).ty.is_integer()
                && self.proves(&(&Poly::from(atom).scaled(each) - &end))
                && self.program.has_room(function, pointer, Some(count), each)
        })
    }

    /// An inner loop ends if it steps towards a bound, or divides down to 0.
    pub(super) fn note_loop(&mut self, found: &Loop, inductions: &[Induction], changes: &Changes, is_counted: bool) {
        let is_steady = |expr: &Expr| {
            !Node::Expr(expr).any_expr(&|part| match part.kind {
                ExprKind::Variable(id) => changes.assigned.contains_key(&id) || !self.unit().variable(id).is_register(),
                ref kind => !matches!(kind, ExprKind::Int(_) | ExprKind::Binary(..) | ExprKind::Cast(_)),
            })
        };
        let rises = |side: &Expr| {
            let ExprKind::Binary(BinaryOp::Multiply, left, right) = &side.without_casts().kind else { return false };
            let steps = |(id, _, step): &Induction| {
                [left, right].iter().all(|factor| factor.without_casts().variable() == Some(*id))
                    && step.constant() > Some(0)
            };
            inductions.iter().any(steps)
        };
        let shrinks = |tested: &Expr| {
            let statements = items(&found.body)
                .iter()
                .filter_map(|stmt| if let StmtKind::Expr(own) = &stmt.kind { Some(own) } else { None });
            statements.filter(|_| !continues(Node::Stmt(&found.body))).chain(&found.step).any(|expr| {
                match (&expr.kind, tested.variable()) {
                    (ExprKind::Assign { op: Some(op), target, value }, Some(id)) if target.variable() == Some(id) => {
                        let least = match op {
                            BinaryOp::Divide => 2,
                            BinaryOp::ShiftRight if target.ty.is_unsigned() => 1,
                            _ => i128::MAX,
                        };
                        target.ty.is_integer()
                            && value.constant() >= Some(least)
                            && changes.assigned.get(&id).is_some_and(|own| own.0 == 1)
                            && !mentions(Node::Expr(value), id)
                    }
                    _ => false,
                }
            })
        };
        let ends = |test: &Expr| match &test.kind {
            ExprKind::Binary(BinaryOp::Less | BinaryOp::LessEqual, left, right) => rises(left) && is_steady(right),
            ExprKind::Binary(BinaryOp::Greater | BinaryOp::NotEqual, left, right) => {
                right.constant() == Some(0) && shrinks(left)
            }
            _ => shrinks(test),
        };
        if self.is_speculative() && !is_counted && !found.condition.as_ref().is_some_and(ends) {
            self.note(found.tokens.start, Note::Hazard);
        }
    }
}
