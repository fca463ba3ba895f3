//! What is known at one point of a trace, and what remains known where paths meet.

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::VariableId;

use super::Tracer;
use super::value::{Address, Atoms, Facts, Object, Value, Variation};
use crate::algebra::Poly;
use crate::program::Symbol;
use crate::program::values::hull;

/// A value that the trace follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slot {
    /// A scalar that outlives the iteration.
    Outer(Symbol),
    /// Never holds a value; it sorts before all the slots of frames.
    Boundary,
    /// A scalar of the iteration's own, in this frame.
    Own(u32, VariableId),
    /// The array length that the expression at this token gave, in this frame.
    Length(u32, u32),
}

/// What decides whether a point is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Control {
    pub variation: Variation,
    /// A branch decides, and not only the bounds of inner loops.
    pub branched: bool,
}

impl Control {
    pub fn and(self, other: Control) -> Control {
        Control { variation: self.variation.max(other.variation), branched: self.branched || other.branched }
    }
}

/// Bytes of a variable, from `start` up to `end`, that the iteration has surely written.
#[derive(PartialEq)]
pub(super) struct Cover {
    pub symbol: Symbol,
    pub start: Poly,
    pub end: Poly,
}

#[derive(Clone)]
pub(super) struct State {
    pub values: BTreeMap<Slot, Value>,
    pub facts: Facts,
    pub covered: Vec<Rc<Cover>>,
    pub control: Control,
    pub locks: u32,
}

impl Default for State {
    fn default() -> State {
        let control = Control { variation: Variation::Fixed, branched: false };
        State { values: BTreeMap::new(), facts: Facts::default(), covered: Vec::new(), control, locks: 0 }
    }
}

impl State {
    pub fn covers(&self, symbol: Symbol, start: &Poly, end: &Poly, atoms: &Atoms) -> bool {
        self.covers_within(symbol, start, end, &[], atoms)
    }

    /// Whether the bytes are written, given also that none of `bounds` is negative.
    pub fn covers_within(&self, symbol: Symbol, start: &Poly, end: &Poly, bounds: &[Poly], atoms: &Atoms) -> bool {
        let mut facts = self.facts.clone();
        // No access starts before its variable does.
        bounds.iter().chain([start]).for_each(|bound| facts.add(bound.clone()));
        self.covered.iter().rev().filter(|cover| cover.symbol == symbol).take(32).any(|cover| {
            let margins = [start - &cover.start, &cover.end - end];
            margins.iter().all(|margin| margin.constant().is_none_or(|margin| margin >= 0))
                && margins.iter().all(|margin| atoms.proves(margin, &facts))
        })
    }

    /// Adds written bytes, joined with those that they touch.
    pub fn cover(&mut self, symbol: Symbol, mut start: Poly, mut end: Poly) {
        let at_most = |a: &Poly, b: &Poly| (b - a).constant().map(|gap| gap >= 0);
        // Ranges of constant length join if they overlap. Others may be empty, with their end
        // before their start, and join only end to start: that never claims too much.
        let joined = |cover: &Cover, start: &Poly, end: &Poly| {
            if cover.end == *start || cover.start == *end {
                let first = cover.end == *start;
                return Some(if first {
                    (cover.start.clone(), end.clone())
                } else {
                    (start.clone(), cover.end.clone())
                });
            }
            (at_most(start, &cover.end)? && at_most(&cover.start, end)?).then_some(())?;
            let least = if at_most(start, &cover.start)? { start } else { &cover.start };
            Some((least.clone(), if at_most(&cover.end, end)? { end } else { &cover.end }.clone()))
        };
        let mut parts = Vec::new();
        while let Some((index, range)) =
            self.covered.iter().enumerate().rev().find_map(|(index, cover)| {
                Some((index, (cover.symbol == symbol).then(|| joined(cover, &start, &end))??))
            })
        {
            // A part of known length says more than a whole that may be empty.
            let is_sure = |start: &Poly, end: &Poly| (end - start).constant().is_some();
            let old = self.covered.remove(index);
            if !is_sure(&range.0, &range.1) {
                parts.extend(
                    [old, Rc::new(Cover { symbol, start, end })]
                        .into_iter()
                        .filter(|part| is_sure(&part.start, &part.end)),
                );
            }
            (start, end) = range;
        }
        for cover in parts.into_iter().chain([Rc::new(Cover { symbol, start, end })]) {
            if self.covered.len() < 400 && !self.covered.contains(&cover) {
                self.covered.push(cover);
            }
        }
    }
}

impl Tracer<'_, '_> {
    /// Notes that a pointer into an object is no longer followed.
    pub(super) fn lose(&mut self, value: &Value) {
        if let Value::Pointer(Address { object: Object::Variable(symbol), .. }) = value {
            self.out.lost.insert(*symbol);
        }
    }

    /// A value of the same sort as `like`, of which nothing is known.
    pub(super) fn unknown_like(&mut self, like: &Value, variation: Variation) -> Value {
        self.lose(like);
        match like {
            Value::Int(_) => Value::Int(self.out.atoms.fresh(variation).into()),
            Value::Pointer(_) => Value::Pointer(Address::start_of(Object::Pointee(self.out.atoms.fresh(variation)))),
            Value::Function(..) | Value::Other(_) => Value::Other(variation),
        }
    }

    /// Somewhere in the same object.
    pub(super) fn anywhere_in(&mut self, address: &Address, variation: Variation) -> Address {
        Address { offset: self.out.atoms.fresh(variation).into(), within: None, bounds: Vec::new(), ..address.clone() }
    }

    /// The value that is `first` or `second`, by a choice that varies as `choice` does.
    pub(super) fn either(&mut self, first: Value, second: &Value, choice: Variation) -> Value {
        // Reals are not told apart, nor are string literals.
        let is_exact = !matches!(first, Value::Other(_) | Value::Pointer(Address { object: Object::Constant, .. }));
        if first == *second && is_exact {
            return first;
        }
        let atoms = &self.out.atoms;
        let variation = choice.max(atoms.value_variation(&first)).max(atoms.value_variation(second)).opaque();
        let is_null = |value: &Value| matches!(value, Value::Int(poly) if poly.constant() == Some(0));
        match (&first, second) {
            (Value::Pointer(address), null) | (null, Value::Pointer(address)) if is_null(null) => {
                Value::Pointer(Address { null: address.null.max(Some(choice.opaque())), ..address.clone() })
            }
            (Value::Pointer(a), Value::Pointer(b)) if a.object == b.object && a.view == b.view => {
                let null = a.null.max(b.null).map(|null| null.max(choice.opaque()));
                let is_same_place = Address { null: b.null, ..a.clone() } == *b && is_exact;
                let place = if is_same_place { a.clone() } else { self.anywhere_in(a, variation) };
                Value::Pointer(Address { lexical: a.lexical && b.lexical, null, ..place })
            }
            (Value::Int(a), Value::Int(b)) => {
                let range = atoms.interval(a).zip(atoms.interval(b)).map(|(a, b)| hull(a, b));
                let atom = self.out.atoms.fresh(variation);
                self.out.atoms.info_mut(atom).range = range;
                Value::Int(atom.into())
            }
            _ => {
                self.lose(second);
                self.unknown_like(&first, variation)
            }
        }
    }

    pub(super) fn merged(&mut self, first: Option<State>, second: Option<State>) -> Option<State> {
        let (mut first, mut second) = match (first, second) {
            (Some(first), Some(second)) => (first, second),
            (only, None) | (None, only) => return only,
        };
        let control = first.control.and(second.control);
        let mut values = BTreeMap::new();
        for (slot, value) in std::mem::take(&mut first.values) {
            let other = second.values.remove(&slot).or_else(|| self.initial_in(slot));
            values.insert(
                slot,
                match other {
                    Some(other) => self.either(value, &other, control.variation),
                    None => value,
                },
            );
        }
        for (slot, value) in std::mem::take(&mut second.values) {
            values.insert(
                slot,
                match self.initial_in(slot) {
                    Some(other) => self.either(value, &other, control.variation),
                    None => value,
                },
            );
        }
        let holds = |state: &State, cover: &Rc<Cover>| {
            state.covered.iter().any(|own| Rc::ptr_eq(own, cover))
                || state.covers(cover.symbol, &cover.start, &cover.end, &self.out.atoms)
        };
        let mut covered: Vec<Rc<Cover>> = first.covered.iter().filter(|cover| holds(&second, cover)).cloned().collect();
        for cover in &second.covered {
            if !covered.iter().any(|known| Rc::ptr_eq(known, cover) || known == cover) && holds(&first, cover) {
                covered.push(cover.clone());
            }
        }
        Some(State {
            values,
            facts: first.facts.shared(&second.facts),
            covered,
            control,
            locks: first.locks.max(second.locks),
        })
    }

    /// Lets the paths of `other` flow into the current point.
    pub(super) fn join(&mut self, other: Option<State>) {
        let own = self.state.take();
        self.state = self.merged(own, other).filter(|_| self.budget > 0);
    }

    fn initial_in(&mut self, slot: Slot) -> Option<Value> {
        match slot {
            Slot::Outer(symbol) => Some(self.initial_value(symbol)),
            Slot::Boundary | Slot::Own(..) | Slot::Length(..) => None,
        }
    }
}

impl Variation {
    /// The variation of a function of such a value that the trace does not model.
    pub(super) fn opaque(self) -> Variation {
        if self == Variation::Iteration { Variation::Data } else { self }
    }
}
