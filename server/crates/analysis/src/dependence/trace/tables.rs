//! Pointers to the rows of a table: those that trade places, and those that are kept in an array.

use parlens_syntax::ir::{Expr, ExprKind};

use super::memory::Region;

use super::tracer::Tracer;
use super::value::{Address, Meaning, Object, Value, Variation};
use crate::algebra::{Atom, Poly};
use crate::facts::ids::Symbol;
use crate::facts::rotation::Rotation;

/// All rows of a table count as one object, in which a row lies this many times as far as its pointer does in the table.
const ROW: i128 = 1 << 44;

impl<'a> Tracer<'a, '_> {
    /// The places of which an object is one, if it is such.
    pub(super) fn candidates(&self, object: Object) -> &[Address] {
        if let Object::Pointee(atom) = object { &self.out.atoms.info(atom).candidates } else { &[] }
    }

    /// A pointer that has one of these values. `atom` stands for it unless they are all in one object.
    fn one_of(&mut self, values: &[Value], atom: Atom) -> Option<Value> {
        let mut all = Vec::<Address>::new();
        for value in values {
            let Value::Pointer(address @ Address { null: None, view: None, .. }) = value else { return None };
            let moved = |own: &Address| Address { offset: &own.offset + &address.offset, ..own.clone() };
            let own = match self.candidates(address.object) {
                [] => vec![Address { within: None, row: None, bounds: Vec::new(), ..address.clone() }],
                known => known.iter().map(moved).collect(),
            };
            own.into_iter().for_each(|one| all.extend(Some(one).filter(|one| !all.contains(one))));
        }
        let is_followed = |one: &Address| match one.object {
            Object::Variable(symbol) => self.out.variables.get(&symbol).is_some_and(|own| own.variable.ty.is_array()),
            object => self.out.atoms.object_variation(object) == Variation::Fixed,
        };
        if all.iter().all(|one| one.object == Object::Fresh) {
            return Some(Value::Pointer(self.anywhere_in(all.first()?, Variation::Data)));
        }
        all.iter().all(is_followed).then_some(())?;
        self.out.atoms.info_mut(atom).candidates = all;
        Some(Value::Pointer(Address::start_of(Object::Pointee(atom))))
    }

    /// Lets each member of an inner loop's rotation stand for all, and tells whether that could be done.
    pub(super) fn rotate(&mut self, rotation: &Rotation) -> Option<()> {
        let slots = Vec::from_iter(rotation.members.iter().map(|&id| self.slot(id)));
        let values = slots.iter().map(|&slot| self.held(slot)).collect::<Option<Vec<_>>>()?;
        for slot in slots {
            let atom = self.out.atoms.fresh(Variation::Data);
            let value = self.one_of(&values, atom)?;
            self.set(slot, value);
        }
        Some(())
    }

    /// The value with which an iteration finds a member of the traced loop's own rotations.
    pub(super) fn rotated_value(&mut self, symbol: Symbol, atom: Atom) -> Option<Value> {
        let (program, unit) = (self.program, self.function.unit);
        let rotation =
            self.rotations.iter().find(|own| own.members.iter().any(|&id| program.symbol(unit, id) == symbol))?;
        let values = Vec::from_iter(rotation.members.iter().map(|&id| self.entry_value(program.symbol(unit, id), id)));
        let value = self.one_of(&values, atom).filter(|_| self.per_thread.is_none())?;
        self.out.rotated.insert(symbol);
        Some(value)
    }

    /// Whether a store is part of one of those rotations, so that it lets no pointer go.
    pub(super) fn is_rotation(&self, token: u32) -> bool {
        self.frame.id == 0 && self.rotations.iter().any(|own| own.tokens.contains(token))
    }

    /// Lists an access through a pointer that has one of several values, as one that may happen to each.
    pub(super) fn record_each(&mut self, region: &Region, size: &Poly, write: bool, expr: &'a Expr, token: u32) {
        let Some((control, covered)) = self.state.as_ref().map(|state| (state.control, state.covered.clone())) else {
            return;
        };
        let (first, was_sure) = (self.out.accesses.len(), std::mem::take(&mut self.is_sure));
        for own in self.candidates(region.address.object).to_vec() {
            let mut region = region.clone();
            region.address = Address {
                offset: &own.offset + &region.address.offset,
                bounds: region.address.bounds,
                view: region.address.view,
                ..own
            };
            self.state.iter_mut().for_each(|state| state.control.variation = Variation::Data.max(control.variation));
            self.record(&region, size.clone(), write, expr, token);
        }
        self.out.accesses[first..].iter_mut().for_each(|access| access.is_perhaps = true);
        self.is_sure = was_sure;
        if let Some(state) = &mut self.state {
            state.control = control;
            state.covered.retain(|cover| covered.iter().any(|known| known == cover));
        }
    }

    /// The pointer that is read from a table that does not change, if each of its cells has an allocation of its own.
    pub(super) fn row(&mut self, cell: &Address, expr: &Expr) -> Option<Value> {
        let is_steady = self.out.atoms.object_variation(cell.object) == Variation::Fixed
            && self.out.atoms.variation(&cell.offset) < Variation::Thread;
        let is_element =
            matches!(expr.kind, ExprKind::Index { .. }) && cell.offset.terms().all(|term| term.1.abs() < 1 << 24);
        (is_steady && is_element && self.program.has_separate_rows(self.function.unit, &expr.ty)).then_some(())?;
        let rows = self.out.atoms.named(Meaning::Rows(cell.object), Variation::Fixed, |_| Vec::new());
        self.out.atoms.info_mut(rows).table = Some(cell.object);
        let null = Some(self.out.atoms.variation(&cell.offset).opaque());
        Some(Value::Pointer(Address {
            offset: cell.offset.scaled(ROW),
            null,
            ..Address::start_of(Object::Pointee(rows))
        }))
    }

    /// What holds for an access that stays within its row.
    pub(super) fn row_bounds(&self, Address { object, offset, .. }: &Address) -> Vec<Poly> {
        if self.out.atoms.table_of(*object).is_none() {
            return Vec::new();
        }
        let within = offset.mapped(|factor| (factor + ROW / 2).rem_euclid(ROW) - ROW / 2);
        [(-&within).plus(ROW / 2), within].into_iter().filter(|bound| bound.constant().is_none()).collect()
    }
}
