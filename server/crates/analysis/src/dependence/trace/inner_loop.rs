//! Walks a loop inside the traced one, once, for any of its iterations.
//!
//! Variables that step evenly become functions of a new counter; all else that the loop changes is
//! forgotten. What every iteration writes is then added up over the counter's range.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, StmtKind};
use parlens_syntax::types::Type;

use super::access::Control;
use super::changes::Changes;
use super::induction::Induction;
use super::state::{Slot, State};
use super::tracer::{Pending, Tracer};
use super::value::{AT_LEAST_ZERO, ITERATION, Meaning, Object, Value, Variation};
use crate::algebra::{Atom, Poly};
use crate::dependence::event::Event;
use crate::facts::header::Header;
use crate::facts::rotation::rotations;
use crate::facts::shape::{Jump, jumps, mentions};

/// The counter's greatest value for which `fact` holds.
pub(super) fn last_value(fact: &Poly, counter: Atom) -> Option<Poly> {
    let (slope, rest) = fact.split(counter);
    let step = Some(-slope.constant()?).filter(|&step| step > 0)?;
    let constant = rest.terms().find(|term| term.0.degree() == 0).map_or(0, |term| term.1);
    Some(rest.plus(-constant).divided(step)?.plus(constant.div_euclid(step)))
}

/// The loop whose condition is being tested.
#[derive(Clone, Copy)]
pub(super) struct Looping {
    /// `None` where the loop may go on although the comparison fails.
    counter: Option<Atom>,
    /// The comparison is all that ends it.
    is_plain: bool,
}

impl Looping {
    pub fn partly(self) -> Looping {
        Looping { counter: None, ..self }
    }
}

impl<'a> Tracer<'a, '_> {
    /// The operands of a loop's test, if its index is known to reach the bound without wrapping.
    ///
    /// That holds by induction for a step of 1. A plain loop that wrapped, or whose upper end had, would go
    /// on for billions of iterations, which is taken not to happen.
    pub(super) fn heading_for_bound(
        &mut self,
        op: BinaryOp,
        left: &(Value, &Type),
        right: &(Value, &Type),
        looping: Looping,
    ) -> Option<(Value, Value)> {
        let (counter, common) = (looping.counter?, left.1.common(right.1));
        let ((Value::Int(index), ty), (Value::Int(bound), bound_ty)) = (left, right) else { return None };
        if bound.has(counter) && !index.has(counter) {
            return self.heading_for_bound(op.mirrored(), right, left, looping).map(|(a, b)| (b, a));
        }
        let ((slope, start), range) = (index.split(counter), ty.range()?);
        (!bound.has(counter) && (self.is_modular(ty) || self.is_modular(&common))).then_some(())?;
        let ascends = match op {
            BinaryOp::NotEqual if bound.constant() == Some(0) && slope.constant() == Some(-1) && ty.is_unsigned() => {
                false
            }
            BinaryOp::Less | BinaryOp::LessEqual => true,
            BinaryOp::Greater | BinaryOp::GreaterEqual => false,
            _ => return None,
        };
        let forward = if ascends { slope } else { -&slope };
        let (lower, upper) = if ascends { (&start, bound) } else { (bound, &start) };
        // A large constant is there to wrap.
        let is_modest = upper.constant().is_some() || upper.terms().all(|term| term.1.abs() < 1 << 24);
        if looping.is_plain
            && is_modest
            && forward != Poly::default()
            && self.is_surely_positive(&forward)
            && self.is_surely_positive(lower)
        {
            self.unwrapped.push((index.clone(), range));
            return Some((left.0.clone(), right.0.clone()));
        }
        let is_strict = !matches!(op, BinaryOp::LessEqual | BinaryOp::GreaterEqual);
        (is_strict && forward.constant() == Some(1) && common.kind == ty.kind && self.fits(&start, range))
            .then_some(())?;
        self.unwrapped.push((index.clone(), range));
        let bound = self.convert(right.0.clone(), bound_ty, &common);
        Some((left.0.clone(), self.exact_value(bound, &common)))
    }

    pub(super) fn changes_indirectly(&self, slot: Slot) -> bool {
        matches!(slot, Slot::Outer(symbol) if self.known_written.get(&Object::Variable(symbol)).is_some_and(|written| written.indirectly))
    }

    /// Forgets the value of each scalar that the code may change.
    pub(super) fn forget_changed(&mut self, changes: &Changes) {
        let rotated = Vec::from_iter(
            changes.rotations.iter().filter(|own| self.rotate(own).is_some()).flat_map(|own| &own.members),
        );
        for (&id, &(_, only_steps)) in &changes.assigned {
            if !self.is_followed(id) || rotated.contains(&&id) {
                continue;
            }
            let slot = self.slot(id);
            let old = self.held(slot);
            let variation =
                old.as_ref().map_or(Variation::Data, |old| self.out.atoms.value_variation(old).max(Variation::Data));
            let variation = if changes.alike.contains(&id) { Variation::Inner } else { variation };
            let new = match old {
                Some(Value::Pointer(address)) if only_steps => Value::Pointer(self.anywhere_in(&address, variation)),
                old => {
                    old.inspect(|old| self.lose(old));
                    self.unknown(&self.unit().variable(id).ty, variation)
                }
            };
            self.set(slot, new);
        }
        if changes.indirect {
            self.forget_indirect();
        }
    }

    /// Forgets the scalars that callees or pointers write.
    pub(super) fn forget_indirect(&mut self) {
        for (object, written) in self.known_written {
            if let (&Object::Variable(symbol), Some(ty)) = (object, &written.scalar)
                && written.indirectly
            {
                let new = self.unknown(ty, Variation::Data);
                self.set(Slot::Outer(symbol), new);
            }
        }
    }

    /// What adding a value of type `ty` adds to a variable. `None` if the sum is then cut down to fit it.
    pub(super) fn step_of(&mut self, amount: Value, ty: &Type, variable: &Type) -> Option<Poly> {
        if variable.is_pointer() {
            return Some(self.subscript(amount, ty));
        }
        let amount = self.integer(amount);
        let amount = self.exact(amount, ty);
        let is_small = amount.constant().is_some_and(|amount| amount.abs() < 1 << 15);
        (is_small || self.is_modular(variable) || variable.common(ty).kind == variable.kind).then_some(amount)
    }

    fn set_inductions(&mut self, inductions: &[Induction], iterations: &Poly) {
        for (id, start, step) in inductions {
            if let Some(advance) = step.times(iterations) {
                let (value, slot) =
                    (self.advanced(start.clone(), &advance, &self.unit().variable(*id).ty), self.slot(*id));
                self.set(slot, value);
            }
        }
    }

    /// Walks the body, and joins the paths that reach its end.
    fn pass(&mut self, found: &'a Loop) {
        self.frame.exits.continues.push(None);
        self.statement(&found.body);
        let continued = self.frame.exits.continues.pop().flatten();
        self.join(continued);
    }

    pub(super) fn inner_loop(&mut self, found: &'a Loop) {
        found.init.iter().for_each(|init| self.statement(init));
        let jumps = jumps(found, &self.program.function(self.frame.function).body);
        if let Some(jump) = jumps.iter().find(|jump| jump.enters) {
            self.meet(jump.stmt.tokens, Event::JumpIntoLoop);
        }
        let Some(before) = self.state.clone() else { return };
        let pending = self.frame.exits.pending;
        self.frame.exits.breaks.push(None);
        if found.kind == LoopKind::Do && found.condition.as_ref().and_then(Expr::constant) == Some(0) {
            self.pass(found);
            let broken = self.frame.exits.breaks.pop().flatten();
            self.join(broken);
        } else {
            let is_break = |jump: &Jump| matches!(jump.stmt.kind, StmtKind::Break);
            self.repeat(found, &before, !jumps.is_empty(), !jumps.iter().all(is_break));
        }
        self.frame.exits.pending = Pending { others: self.frame.exits.pending.others, ..pending };
        if let Some(state) = self.state.as_mut().filter(|_| pending == self.frame.exits.pending) {
            state.control = before.control;
        }
    }

    /// With `escapes`, a `return` or `goto` takes the values of one iteration out, and data decide which.
    fn repeat(&mut self, found: &'a Loop, before: &State, leaves_early: bool, escapes: bool) {
        let parts = found.condition.iter().chain(&found.step).map(Node::Expr).chain([Node::Stmt(&found.body)]);
        let parts = Vec::from_iter(parts);
        let mut changes = Changes::of(&parts);
        if changes
            .assigned
            .iter()
            .filter(|own| !own.1.1 && self.unit().variable(*own.0).ty.is_pointer())
            .nth(1)
            .is_some()
        {
            changes.rotations = rotations(self.unit(), &parts);
        }
        let inductions = self.inductions_of(found, &changes);
        let changes = Changes { alike: self.alike(found, &changes, leaves_early), ..changes };
        let counter = self.out.atoms.counter(if escapes { Variation::Data } else { Variation::Inner });
        let around = self.loops.clone();
        self.loops = around.iter().copied().chain([counter]).collect();
        self.forget_changed(&changes);
        self.set_inductions(&inductions, &counter.into());
        if let Some(skew) = self.given.skew.filter(|_| around.is_empty() && self.frame.id == 0) {
            let header = Header::of(self.unit(), found).ok();
            if let Some(Value::Int(index)) =
                header.map(|header| self.slot(header.index)).and_then(|slot| self.held(slot))
            {
                let index = if header.is_some_and(|header| header.ascends()) { index } else { -&index };
                self.out.column = Some(&index + &Poly::from(ITERATION).scaled(skew));
            }
        }
        let variation = if leaves_early || found.kind == LoopKind::Do { Variation::Data } else { Variation::Inner };
        if let Some(state) = &mut self.state {
            state.control = state.control.and(Control { variation, branched: false });
        }
        if found.kind == LoopKind::Do {
            self.pass(found);
        }
        let mut finished = None;
        if let Some(condition) = &found.condition {
            let is_alone = !matches!(condition.kind, ExprKind::Binary(op, ..) if op.is_logical());
            let counter = Some(counter).filter(|_| found.kind != LoopKind::Do);
            self.is_sure = is_alone
                && counter.is_some()
                && before.control.is_sure()
                && !Node::Expr(condition)
                    .any_expr(&|part| matches!(part.kind, ExprKind::Call { .. } | ExprKind::Conditional { .. }));
            let test = self.test(condition, Some(Looping { counter, is_plain: is_alone && !leaves_early }));
            self.is_sure = false;
            (self.state, finished) = (test.yes, test.no);
        }
        let newest = self
            .state
            .iter()
            .flat_map(|state| state.facts.iter().take(state.facts.len().saturating_sub(before.facts.len())));
        let last = newest.filter(|_| found.kind != LoopKind::Do).find_map(|fact| last_value(fact, counter));
        self.note_loop(found, &inductions, &changes, last.as_ref().is_some_and(|last| self.predates(last, counter)));
        self.out.triangular |= last.as_ref().is_some_and(|last| last.has(ITERATION));
        self.out.atoms.info_mut(counter).last.clone_from(&last);
        let is_plain = |condition: &Expr| matches!(condition.kind, ExprKind::Binary(op, ..) if op.is_comparison() && op.mirrored() != op);
        let last = last.filter(|last| {
            !leaves_early && found.condition.as_ref().is_some_and(is_plain) && self.predates(last, counter)
        });
        last.iter().for_each(|last| self.note_length(last));
        if found.kind != LoopKind::Do {
            self.pass(found);
            found.step.iter().for_each(|step| self.effect(step, None));
        }
        self.loops = around;
        let end = std::mem::replace(&mut self.state, finished);
        let broken = self.frame.exits.breaks.pop().flatten();
        self.join(broken);
        let Some(state) = &mut self.state else { return };
        state.facts = before.facts.clone();
        self.forget_changed(&changes);
        if let Some((end, last)) = end.zip(last) {
            self.add_up(&end, counter, &last);
            let stepped_by_test =
                found.condition.iter().any(|test| Node::Expr(test).any_expr(&|part| part.assigned().is_some()));
            if !stepped_by_test && self.proves(&last.plus(1)) {
                self.set_inductions(&inductions, &last.plus(1));
            } else if !stepped_by_test && self.out.atoms.variation(&last) == Variation::Fixed {
                let is_index = |id| found.condition.iter().any(|test| mentions(Node::Expr(test), id));
                // An index that steps by more than 1 is mostly taken up by a loop over the remainder.
                let is_wanted = |one: &Induction| !is_index(one.0) || one.2.constant().is_some_and(|step| step > 1);
                let others: Vec<Induction> = inductions.into_iter().filter(is_wanted).collect();
                if !others.is_empty() {
                    let trips = self.trip_count(last.plus(1));
                    self.set_inductions(&others, &trips);
                }
            }
        }
    }

    /// The greater of 0 and a count that is the same in every iteration.
    pub(super) fn trip_count(&mut self, count: Poly) -> Poly {
        let meaning = Meaning::Result(AT_LEAST_ZERO.into(), vec![count.clone()]);
        let atom = self.out.atoms.named(meaning, Variation::Fixed, |own| vec![own.clone(), own - &count]);
        self.trip_counts.push((atom, count));
        atom.into()
    }

    /// Whether a polynomial has one value in all iterations of the loop with this counter.
    fn predates(&self, poly: &Poly, counter: Atom) -> bool {
        poly.atoms().all(|atom| atom < counter || self.out.atoms.info(atom).variation == Variation::Fixed)
    }

    /// Adds what iterations 0 to `last` write together, given the state at the end of one.
    fn add_up(&mut self, end: &State, counter: Atom, last: &Poly) {
        let runs = self.proves(last);
        for cover in &end.covered {
            let ((slope, start), (end_slope, end)) = (cover.start.split(counter), cover.end.split(counter));
            let length = &end - &start;
            let descends = slope.constant().is_some_and(|slope| slope < 0);
            let overlap = if descends { &length + &slope } else { &length - &slope }.constant();
            let joins = slope == Poly::default() || overlap.is_some_and(|overlap| overlap >= 0);
            let steady = slope == end_slope && [&slope, &start, &end].iter().all(|poly| self.predates(poly, counter));
            let (Some(span), Some(state)) = (slope.times(last), &mut self.state) else { continue };
            if steady && joins && (runs || overlap == Some(0)) {
                let (start, end) = if descends { (&start + &span, end) } else { (start, &end + &span) };
                state.cover(cover.object, start, end);
            }
        }
    }
}
