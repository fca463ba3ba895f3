//! The values of a walk: concrete numbers, polynomials of loop indices, and addresses.

use std::collections::BTreeMap;

use parlens_syntax::Name;

use crate::algebra::{Atom, Poly};
use crate::facts::ids::UnitId;
use crate::facts::interval::Interval;

/// What a value was made from, as a set of bits.
pub(super) type Taint = u8;
/// It may single out one thread or one iteration.
pub(super) const THREAD: Taint = 1;
/// It was read under a lock or atomically, so it may be a signal.
pub(super) const SYNC: Taint = 2;
/// It rests on a guess at an input.
pub(super) const GUESS: Taint = 4;
/// Only for paths: a condition on the way is not known to hold.
pub(super) const DOUBT: Taint = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Object(pub usize);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Unknown,
    Int(Poly),
    /// With its offset in bytes.
    Pointer(Object, Poly),
    /// An address in this object, at an unknown offset.
    Inside(Object),
    /// With the unit that named it, since another may have a static one of that name.
    Function(UnitId, Name),
    /// A private copy that nothing has set. With `true`, that is only sure in the first iteration of the loops around.
    Unset(bool),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Value {
    pub kind: Kind,
    pub taint: Taint,
}

impl Value {
    pub fn unknown(taint: Taint) -> Value {
        Value { kind: Kind::Unknown, taint }
    }

    pub fn int(poly: impl Into<Poly>, taint: Taint) -> Value {
        Value { kind: Kind::Int(poly.into()), taint }
    }

    pub fn address(object: Object) -> Value {
        Value { kind: Kind::Pointer(object, Poly::default()), taint: 0 }
    }

    pub fn constant(&self) -> Option<i128> {
        if let Kind::Int(poly) = &self.kind { poly.constant() } else { None }
    }

    pub fn object(&self) -> Option<Object> {
        if let Kind::Pointer(object, _) | Kind::Inside(object) = self.kind { Some(object) } else { None }
    }

    /// The object and the offset, if that is a constant.
    pub fn cell(&self) -> Option<Cell> {
        if let Kind::Pointer(object, offset) = &self.kind { Some((*object, offset.constant()?)) } else { None }
    }

    #[must_use]
    pub fn tainted(self, more: Taint) -> Value {
        Value { taint: self.taint | (more & !DOUBT), ..self }
    }

    /// This pointer, moved by some bytes.
    #[must_use]
    pub fn moved(&self, bytes: &Value) -> Value {
        let kind = match (&self.kind, &bytes.kind) {
            (Kind::Pointer(object, offset), Kind::Int(more)) => Kind::Pointer(*object, offset + more),
            _ => self.object().map_or(Kind::Unknown, Kind::Inside),
        };
        Value { kind, taint: self.taint | bytes.taint }
    }

    /// What is known of a value that is one of the two, by a choice with this taint.
    #[must_use]
    pub fn or(&self, other: &Value, choice: Taint) -> Value {
        let kind = match self.object() {
            _ if self.kind == other.kind => return self.clone().tainted(other.taint),
            Some(object) if other.object() == Some(object) => Kind::Inside(object),
            _ => Kind::Unknown,
        };
        Value { kind, taint: self.taint | other.taint }.tainted(choice)
    }
}

pub(super) type Cell = (Object, i128);
/// The offset under which an object's [`Kind::Unset`] is kept.
pub(super) const MARK: i128 = i128::MIN;

/// The known scalars of memory, each with its size.
#[derive(Clone, Default)]
pub(super) struct Memory(pub BTreeMap<Cell, (Value, i128)>);

impl Memory {
    pub fn cells(&self, object: Object) -> impl Iterator<Item = (&Cell, &(Value, i128))> {
        self.0.range((object, MARK)..=(object, i128::MAX))
    }

    /// Forgets the values of an object. At the head of a loop, an unset copy is still so in the first iteration.
    pub fn forget(&mut self, object: Object, is_at_head: bool) {
        for (_, (value, _)) in self.0.range_mut((object, MARK)..=(object, i128::MAX)) {
            value.kind =
                if is_at_head && matches!(value.kind, Kind::Unset(_)) { Kind::Unset(true) } else { Kind::Unknown };
        }
    }

    pub fn store(&mut self, (object, offset): Cell, value: Value, bytes: i128) {
        self.0.remove(&(object, MARK));
        for (cell, (old, size)) in self.0.range_mut((object, offset - 16)..(object, offset + bytes)) {
            if cell.1 + *size > offset {
                old.kind = Kind::Unknown;
            }
        }
        self.0.insert((object, offset), (value, bytes));
    }

    pub fn merge(&mut self, mut other: Memory, choice: Taint) {
        for (cell, (own, _)) in &mut self.0 {
            *own = own.or(&other.0.remove(cell).unwrap_or_default().0, choice);
        }
        self.0.extend(
            other.0.into_iter().map(|(cell, (value, size))| (cell, (value.or(&Value::default(), choice), size))),
        );
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Condition {
    NotNegative(Poly),
    NotZero(Poly),
}

/// The symbols of a walk: the count of a loop's iteration, or a quotient.
#[derive(Default)]
pub(super) struct Atoms(Vec<(Interval, Vec<Poly>)>);

impl Atoms {
    /// The atom that is made next.
    pub fn next(&self) -> Atom {
        Atom(self.0.len() as u32 + 1)
    }

    /// `definition` holds the polynomials that are never negative.
    pub fn add(&mut self, range: Interval, definition: Vec<Poly>) -> Poly {
        let atom = self.next();
        self.0.push((range, definition));
        atom.into()
    }

    pub fn definition(&self, atom: Atom) -> &[Poly] {
        &self.0[atom.0 as usize - 1].1
    }

    /// The values of a linear polynomial.
    pub fn range(&self, poly: &Poly) -> Interval {
        let all = self.range_by_terms(poly);
        self.range_by_remainder(poly).map_or(all, |own| (own.0.max(all.0), own.1.min(all.1)))
    }

    /// The same if its last atom is a quotient that stands for a remainder, whose terms say little one by one.
    fn range_by_remainder(&self, poly: &Poly) -> Option<Interval> {
        let atom = poly.atoms().max()?;
        let [_, rest] = self.definition(atom) else { return None };
        let [own, divisor] = [poly, rest].map(|one| one.split(atom).0.constant().map(|factor| -factor));
        let (own, divisor) = own.zip(divisor).filter(|&(own, divisor)| divisor > 0 && own % divisor == 0)?;
        let (factor, most) = (own / divisor, divisor - 1);
        let (other, end) = (self.range(&(poly - &rest.scaled(factor))), factor.saturating_mul(most));
        Some((other.0.saturating_add(end.min(0)), other.1.saturating_add(end.max(0))))
    }

    fn range_by_terms(&self, poly: &Poly) -> Interval {
        poly.terms().fold((0, 0), |(least, most): Interval, (monomial, factor)| {
            let (low, high) = monomial.atoms().next().map_or((1, 1), |atom| self.0[atom.0 as usize - 1].0);
            let ends = [low.saturating_mul(factor), high.saturating_mul(factor)];
            (least.saturating_add(ends[0].min(ends[1])), most.saturating_add(ends[0].max(ends[1])))
        })
    }

    /// The quotient, rounded down.
    pub fn quotient(&mut self, dividend: &Poly, divisor: i128) -> Poly {
        let (rest, (least, most)) = (dividend - &Poly::from(self.next()).scaled(divisor), self.range(dividend));
        self.add((least.div_euclid(divisor), most.div_euclid(divisor)), vec![(-&rest).plus(divisor - 1), rest])
    }
}
