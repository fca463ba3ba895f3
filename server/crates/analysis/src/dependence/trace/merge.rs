//! What remains known where paths meet.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::state::{Cover, Slot, State};
use super::tracer::Tracer;
use super::value::{Address, Object, Value, Variation};
use crate::facts::interval::hull;

impl Tracer<'_, '_> {
    /// Notes that a pointer into an object is no longer followed.
    pub(super) fn lose(&mut self, value: &Value) {
        self.let_go(value);
        let Value::Pointer(address) = value else { return };
        for own in self.candidates(address.object).to_vec().iter().chain([address]) {
            self.out.lost.extend(if let Object::Variable(symbol) = own.object { Some(symbol) } else { None });
        }
    }

    pub(super) fn let_go(&mut self, value: &Value) {
        if let Value::Pointer(address) = value {
            let others = Vec::from_iter(self.candidates(address.object).iter().map(|own| own.object));
            self.out.let_go.extend(others.into_iter().chain([address.object]));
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
                || state.covers(cover.object, &cover.start, &cover.end, &self.out.atoms)
        };
        let mut covered: Vec<Rc<Cover>> = first.covered.iter().filter(|cover| holds(&second, cover)).cloned().collect();
        for cover in &second.covered {
            if !covered.iter().any(|known| Rc::ptr_eq(known, cover) || known == cover) && holds(&first, cover) {
                covered.push(cover.clone());
            }
        }
        let shared = first.switches.iter().zip(&*second.switches).take_while(|(a, b)| a == b).count();
        let switches = match [&first.switches, &second.switches].into_iter().find(|own| own.len() == shared) {
            Some(own) => own.clone(),
            None => first.switches[..shared].into(),
        };
        Some(State {
            values,
            facts: first.facts.shared(&second.facts),
            covered,
            control,
            locks: first.locks.max(second.locks),
            switches,
        })
    }

    /// Lets the paths of `other` flow into the current point.
    pub(super) fn join(&mut self, other: Option<State>) {
        let own = self.state.take();
        self.state = self.merged(own, other).filter(|_| self.budget > 0);
    }

    pub(super) fn initial_in(&mut self, slot: Slot) -> Option<Value> {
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
