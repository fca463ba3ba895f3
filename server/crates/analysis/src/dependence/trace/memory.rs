//! Lvalues, and the loads and stores that a trace lists.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, VariableId};
use parlens_syntax::types::{Field, Length, RecordId, Type, TypeKind};

use super::access::{Access, Outer, Protection};
use super::arithmetic::range_facts;
use super::state::Slot;
use super::tracer::Tracer;
use super::value::{Address, ITERATION, Meaning, Object, Row, Slab, Value, Variation};
use crate::algebra::Poly;
use crate::dependence::event::Event;
use crate::facts::ids::Symbol;

/// An lvalue in memory.
#[derive(Clone)]
pub(super) struct Region {
    pub address: Address,
    overflows: bool,
    slab: Option<Slab>,
    /// A bit-field stands for the whole struct around it, whose size this is.
    whole: Option<Poly>,
    /// It lies at the end of a struct that a pointer leads to, and more may have been allocated behind it.
    open_ended: bool,
    /// It lies in a union, where any type may be read as any other.
    in_union: bool,
}

impl From<Address> for Region {
    fn from(address: Address) -> Region {
        Region {
            address: Address { null: None, ..address },
            overflows: false,
            slab: None,
            whole: None,
            open_ended: false,
            in_union: false,
        }
    }
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a place lives only on the stack")]
pub(super) enum Place {
    Slot(Slot),
    Memory(Region),
}

impl<'a> Tracer<'a, '_> {
    fn is_own(&self, id: VariableId) -> bool {
        let variable = self.unit().variable(id);
        variable.is_local() && (self.frame.id != 0 || self.traced.body.tokens.contains(variable.token))
    }

    pub(super) fn slot(&mut self, id: VariableId) -> Slot {
        if self.is_own(id) { Slot::Own(self.frame.id, id) } else { Slot::Outer(self.outer(id)) }
    }

    /// Whether the trace follows this variable's value.
    pub(super) fn is_followed(&self, id: VariableId) -> bool {
        let variable = self.unit().variable(id);
        if self.is_own(id) { variable.is_register() } else { variable.ty.is_scalar() }
    }

    pub(super) fn outer(&mut self, id: VariableId) -> Symbol {
        let unit = self.frame.function.unit;
        let symbol = self.program.symbol(unit, id);
        let outer = Outer { unit, id, variable: self.unit().variable(id) };
        let known = self.out.variables.entry(symbol).or_insert(outer);
        if self.frame.id == 0 {
            *known = outer;
        }
        symbol
    }

    fn variable_place(&mut self, id: VariableId, expr: &Expr) -> Place {
        if self.is_own(id) {
            let register = self.unit().variable(id).is_register();
            return if register {
                Place::Slot(self.slot(id))
            } else {
                Place::Memory(Address::start_of(Object::Fresh).into())
            };
        }
        let variable = self.unit().variable(id);
        if self.program.is_per_thread(self.frame.function.unit, id) && !self.given.variables.contains(&variable.name) {
            let name = variable.name;
            self.meet(expr.tokens, Event::ThreadLocal(name));
            return Place::Memory(Address::start_of(Object::Pointee(self.out.atoms.fresh(Variation::Thread))).into());
        }
        if !self.out.variables.contains_key(&self.program.symbol(self.frame.function.unit, id)) {
            self.check_declaration(variable, expr);
        }
        let object = Object::Variable(self.outer(id));
        // After an `extern` in the body, the name would lead past a private copy.
        let lexical = self.frame.id == 0
            && !self.traced.body.tokens.contains(variable.token)
            && (variable.is_local() || !self.redeclares);
        Place::Memory(Region::from(Address { lexical, ..Address::start_of(object) }))
    }

    pub(super) fn region(&mut self, expr: &'a Expr) -> Region {
        match self.place(expr) {
            Place::Memory(region) => region,
            Place::Slot(_) => Address::start_of(Object::Fresh).into(),
        }
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> Place {
        Place::Memory(match &expr.kind {
            &ExprKind::Variable(id) => return self.variable_place(id, expr),
            ExprKind::Index { base, index } => self.element(base, index),
            ExprKind::Deref(pointer) => self.target(pointer),
            ExprKind::Member { base, field, arrow } => self.member(base, field, *arrow),
            ExprKind::String | ExprKind::Function(_) => Address::start_of(Object::Constant).into(),
            // A temporary: a compound literal, or a struct that a call returned.
            _ => {
                self.computed(expr);
                Address::start_of(Object::Fresh).into()
            }
        })
    }

    /// The struct that a type is, or is an array of, if its layout is not known exactly.
    pub(super) fn view_of(&self, ty: &Type) -> Option<RecordId> {
        let TypeKind::Record(id) = ty.innermost_element().kind else { return None };
        self.unit().record(id).approximate.then_some(id)
    }

    fn member(&mut self, base: &'a Expr, field: &Field, arrow: bool) -> Region {
        let mut region = if arrow { self.target(base) } else { self.region(base) };
        let (around, records) =
            (if arrow { base.ty.target().unwrap_or(&base.ty) } else { &base.ty }, &self.unit().records);
        let TypeKind::Record(id) = around.kind else { return region };
        let (record, size) = (self.unit().record(id), field.ty.size(records));
        let end = |one: &Field| one.offset + one.ty.size(records).unwrap_or(0);
        let is_other = |other: &&Field| other.name != field.name;
        let shares_bytes =
            record.fields.iter().filter(is_other).any(|other| other.offset < end(field) && field.offset < end(other));
        region.in_union |= shares_bytes;
        region.open_ended &=
            record.fields.iter().filter(is_other).all(|other| other.offset < end(field).max(field.offset + 1));
        region.address.view = region.address.view.or(self.view_of(around));
        if region.whole.is_some() {
            return region;
        }
        if field.is_bit_field || (shares_bytes && self.view_of(&field.ty).is_some()) {
            region.whole = Some(self.size_of(around));
            return region;
        }
        region.address.offset = region.address.offset.plus(field.offset.into());
        if matches!(field.ty.kind, TypeKind::Array(_, Length::Fixed(2..))) {
            let start = region.address.offset.constant().filter(|_| !region.open_ended);
            region.address.within = start.zip(size).map(|(start, size)| (start, start + i128::from(size)));
        }
        region
    }

    /// The pointer that an array stands for.
    pub(super) fn decayed(&mut self, array: &'a Expr) -> Address {
        let Region { mut address, slab, overflows, whole, .. } = self.region(array);
        if whole.is_some() {
            return self.anywhere_in(&address, Variation::Data);
        }
        if let Some((slab, bytes)) = slab.filter(|_| !overflows).zip(array.ty.size(&self.unit().records)) {
            address.row = Some(Row { start: address.offset.clone(), bytes: bytes.into(), slab }.into());
        }
        address
    }

    /// `&expr`, which may point just past the end of a row.
    pub(super) fn address_of(&mut self, expr: &'a Expr) -> Address {
        let ExprKind::Index { base, index } = &expr.kind else {
            let Region { address, whole, .. } = self.region(expr);
            return if whole.is_some() { self.anywhere_in(&address, Variation::Data) } else { address };
        };
        let (start, amount) = (self.value(base), self.value(index));
        let moved = self.binary(BinaryOp::Add, (start, &base.ty), (amount, &index.ty));
        self.pointer(moved)
    }

    fn target(&mut self, pointer: &'a Expr) -> Region {
        let value = self.value(pointer);
        let address = self.pointer(value);
        // The element of an array has the next one behind it.
        let size = pointer.ty.target().and_then(|target| target.size(&self.unit().records)).map(i128::from);
        let is_element = address.offset.terms().any(|term| term.0.degree() > 0 && Some(term.1.abs()) == size);
        Region { open_ended: !is_element, ..address.into() }
    }

    fn element(&mut self, base: &'a Expr, index: &'a Expr) -> Region {
        let mut region = if base.ty.is_array() { self.region(base) } else { self.target(base) };
        let value = self.value(index);
        let index = self.subscript(value, &index.ty);
        if region.whole.is_some() {
            return region;
        }
        let (mut period, is_last) = (0, region.open_ended && matches!(base.kind, ExprKind::Member { .. }));
        region.open_ended &= base.ty.is_pointer() && index.constant() == Some(0);
        // The length of a whole variable says nothing about dependences, and compilers
        // let a last member of any length stand for a flexible array.
        if let TypeKind::Array(_, length) = &base.ty.kind
            && base.variable().is_none()
        {
            let flexible = is_last || matches!((&base.kind, length), (ExprKind::Member { .. }, Length::Fixed(..2)));
            let length = self.length(length).filter(|_| !flexible);
            let limits = length.map(|length| [index.clone(), (&length - &index).plus(-1)]);
            let broken = |limit: &Poly| {
                self.out.atoms.extreme(limit, false).and_then(|least| least.constant()).is_some_and(|least| least < 0)
            };
            match limits {
                Some(limits) if !limits.iter().any(|limit| broken(limit) && !self.proves(limit)) => {
                    period = base.ty.size(&self.unit().records).map_or(0, i128::from);
                    region.address.bounds.extend(limits.into_iter().filter(|limit| limit.constant().is_none()));
                }
                limits => (region.slab, region.overflows) = (None, region.overflows || limits.is_some()),
            }
        }
        let outer = region.address.offset.clone();
        let moved = self.advanced(Value::Pointer(region.address), &index, &base.ty);
        region.address = self.pointer(moved);
        let (slope, rest) = index.split(ITERATION);
        // Within its bounds, a subscript picks the same place in whichever row the outer ones pick.
        let row = outer.modulo(period);
        let steady = [&row, &rest].iter().all(|poly| self.out.atoms.variation(poly) == Variation::Fixed);
        let is_one_object = self.out.atoms.object_variation(region.address.object) == Variation::Fixed;
        if steady && is_one_object && region.slab.is_none() && slope.constant().is_some_and(|slope| slope != 0) {
            region.slab = Some(Slab { start: &row + &(&region.address.offset - &outer), period });
        }
        region
    }

    fn is_systems(&self, symbol: Symbol) -> bool {
        self.out
            .variables
            .get(&symbol)
            .is_some_and(|outer| self.program.unit(outer.unit).token(outer.variable.token).system)
    }

    fn is_own_buffer(&mut self, object: Object) -> bool {
        if self.given.buffers.is_empty() || self.out.atoms.object_variation(object) != Variation::Fixed {
            return false;
        }
        let known = self.own_buffers.get(&object).copied();
        let is_own = known.unwrap_or_else(|| {
            self.speller().pointer(object).is_some_and(|own| self.given.buffers.contains(&own.text))
        });
        *self.own_buffers.entry(object).or_insert(is_own)
    }

    /// Lists an access of `size` bytes. `token` names its site.
    pub(super) fn record(&mut self, region: &Region, size: Poly, write: bool, expr: &'a Expr, token: u32) {
        if !self.candidates(region.address.object).is_empty() {
            return self.record_each(region, &size, write, expr, token);
        }
        let anchor = self.anchor(token);
        let Address { object, offset, lexical, within, mut bounds, row, view, .. } = region.address.clone();
        bounds.extend(self.row_bounds(&region.address));
        let view = view.or(self.view_of(&expr.ty));
        // What a failing run prints may be out of date.
        if self.failing && !write && !matches!(object, Object::Variable(symbol) if !self.is_systems(symbol)) {
            return;
        }
        self.note_access(&region.address, &size, expr, token);
        let is_buffer = self.is_own_buffer(object);
        let Some(state) = &mut self.state else { return };
        if matches!(object, Object::Fresh | Object::Constant) {
            self.out.fresh_sites.insert(anchor);
            self.own_writes += usize::from(write);
            return;
        }
        let size = region.whole.clone().unwrap_or(size);
        let end = &offset + &size;
        let holds = |row: &&std::rc::Rc<Row>| {
            (&offset - &row.start)
                .constant()
                .zip(size.constant())
                .is_some_and(|(at, size)| at >= 0 && at + size <= row.bytes)
        };
        let slab = region.slab.clone().or_else(|| Some(row.as_ref().filter(holds)?.slab.clone()));
        let mut covered = false;
        if matches!(object, Object::Pointee(_) | Object::Heap(_)) && (self.is_sure || state.control.is_sure()) {
            *self.out.sure.entry(object).or_default() |= self.in_header;
        }
        if is_buffer || matches!(object, Object::Variable(_)) {
            let outer = if let Object::Variable(symbol) = object { self.out.variables.get(&symbol) } else { None };
            let size = outer.and_then(|outer| outer.variable.ty.size(&self.program.unit(outer.unit).records));
            let all_written = || {
                size.is_some_and(|size| {
                    state.covers(object, &Poly::default(), &i128::from(size).into(), &self.out.atoms)
                })
            };
            covered = !write
                && self.known_written.contains_key(&object)
                && (all_written() || state.covers_within(object, &offset, &end, &bounds, &self.out.atoms));
            // A store may overwrite the terminator, and the string then goes on into what was there before.
            let is_string = |end: &Poly| end.atoms().any(|atom| self.out.atoms.info(atom).is_string_length);
            if write && !is_string(&end) {
                state.covered.retain(|cover| cover.object != object || !is_string(&cover.end));
            }
            if write && region.whole.is_none() && !offset.has(ITERATION) {
                state.cover(object, offset.clone(), end.clone());
            }
        }
        if write {
            let range = offset.constant().zip(end.constant()).or(within).unwrap_or((i128::MIN, i128::MAX));
            let range = if self.out.atoms.lasting(object) == object { range } else { (i128::MIN, i128::MAX) };
            let written = self.written.entry(self.out.atoms.lasting(object)).or_default();
            if let Object::Variable(symbol) = object {
                written.scalar =
                    self.out.variables.get(&symbol).map(|outer| outer.variable.ty.clone()).filter(Type::is_scalar);
            }
            written.indirectly |= self.frame.id != 0 || expr.variable().is_none() || expr.anchor != token;
            if !written.ranges.iter().any(|known| known.0 <= range.0 && range.1 <= known.1) {
                written.ranges.push(if written.ranges.len() < 32 { range } else { (i128::MIN, i128::MAX) });
            }
        }
        let Some(state) = &self.state else { return };
        let update = self.update.as_ref().filter(|(site, frame)| {
            *frame == self.frame.id && site.update.occurrences.iter().any(|occurrence| std::ptr::eq(*occurrence, expr))
        });
        self.out.accesses.push(Access {
            object,
            offset,
            size,
            write,
            facts: state.facts.clone(),
            bounds,
            overflows: region.overflows,
            slab,
            view,
            in_union: region.in_union,
            expr,
            anchor,
            calls: self.frame.calls.clone(),
            loops: self.loops.clone(),
            switches: state.switches.clone(),
            in_header: self.in_header,
            lexical,
            is_perhaps: false,
            covered,
            control: state.control,
            update: update.map(|update| update.0.clone()),
            protection: if state.locks > 0 { Protection::Other } else { self.protection },
            in_start: self.in_start,
        });
    }

    fn access(&mut self, region: &Region, write: bool, expr: &'a Expr) -> Poly {
        let qualifiers = expr.ty.qualifiers;
        if region.address.object != Object::Fresh && (qualifiers.volatile || qualifiers.atomic) {
            let text = self.unit().text(expr.tokens);
            self.meet(expr.tokens, Event::Ordered { text, atomic: qualifiers.atomic });
            if qualifiers.atomic {
                return Poly::default();
            }
        }
        if expr.ty.is_unknown() {
            let text = self.unit().text(expr.tokens);
            self.meet(expr.tokens, Event::UnknownType(text));
        }
        let size = self.size_of(&expr.ty);
        self.record(region, size.clone(), write, expr, expr.anchor);
        size
    }

    /// The scalar variable that the region is, and whether `ty` is that variable's own type.
    fn scalar_at(&self, region: &Region, ty: &Type) -> Option<(Symbol, bool)> {
        let Object::Variable(symbol) = region.address.object else { return None };
        let own = Some(&self.out.variables.get(&symbol)?.variable.ty).filter(|own| own.is_scalar())?;
        Some((symbol, own.kind == ty.kind && region.address.offset.constant() == Some(0)))
    }

    pub(super) fn is_written(&self, address: &Address, size: Option<i128>) -> bool {
        let range = address.offset.constant().zip(size).map(|(start, size)| (start, start + size)).or(address.within);
        let written = self
            .known_written
            .get(&self.out.atoms.lasting(address.object))
            .into_iter()
            .flat_map(|written| &written.ranges);
        address.object == Object::Fresh
            || !self.candidates(address.object).is_empty()
            || written.into_iter().any(|own| range.is_none_or(|range| own.0 < range.1 && range.0 < own.1))
    }

    pub(super) fn load(&mut self, place: &Place, expr: &'a Expr) -> Value {
        let region = match place {
            Place::Slot(slot) => return self.held(*slot).unwrap_or_else(|| self.unknown(&expr.ty, Variation::Data)),
            Place::Memory(region) => region,
        };
        let size = self.access(region, false, expr).constant();
        if let Some((symbol, true)) = self.scalar_at(region, &expr.ty) {
            return self.held(Slot::Outer(symbol)).unwrap_or(Value::Other(Variation::Data));
        }
        let address = &region.address;
        let mut variation = self.out.atoms.value_variation(&Value::Pointer(address.clone())).opaque();
        if self.differs_by_thread(address.object) {
            variation = Variation::Thread;
        }
        if expr.ty.is_pointer()
            && variation < Variation::Thread
            && !self.is_written(address, size)
            && let Some(row) = self.row(address, expr)
        {
            return row;
        }
        match size {
            _ if address.object == Object::Constant && expr.ty.is_pointer() => {
                Value::Pointer(Address::start_of(Object::Constant))
            }
            _ if self.is_written(address, size) => self.unknown(&expr.ty, variation.max(Variation::Data)),
            Some(size)
                if (expr.ty.is_integer() || expr.ty.is_pointer())
                    && region.whole.is_none()
                    && address.object != Object::Constant
                    && variation < Variation::Thread =>
            {
                let meaning = Meaning::Load(address.object, address.offset.clone(), size as u64, expr.ty.is_unsigned());
                let atom = self.out.atoms.named(meaning, variation, |own| range_facts(own, &expr.ty));
                self.value_of(atom, &expr.ty)
            }
            _ => self.unknown(&expr.ty, variation),
        }
    }

    /// Stores a value, and gives the value that the place then has.
    pub(super) fn store(&mut self, place: &Place, expr: &'a Expr, value: Value) -> Value {
        let region = match place {
            Place::Slot(slot) => {
                self.set(*slot, value.clone());
                return value;
            }
            Place::Memory(region) => region,
        };
        self.access(region, true, expr);
        match (self.scalar_at(region, &expr.ty), &value) {
            (Some((symbol, true)), _) => {
                if !self.is_rotation(expr.anchor) {
                    self.let_go(&value);
                }
                for own in if let Value::Pointer(address) = &value {
                    self.candidates(address.object).to_vec()
                } else {
                    Vec::new()
                } {
                    self.out.holders.extend(if let Object::Variable(target) = own.object {
                        Some((symbol, target))
                    } else {
                        None
                    });
                }
                if let Value::Pointer(Address { object: Object::Variable(target), .. }) = value {
                    self.out.holders.insert((symbol, target));
                }
                self.set(Slot::Outer(symbol), value.clone());
            }
            _ => {
                self.lose(&value);
                self.overwritten(&region.address);
            }
        }
        // A bit-field keeps only some of the bits.
        if region.whole.is_some() { self.unknown(&expr.ty, self.out.atoms.value_variation(&value)) } else { value }
    }

    /// Forgets the value of the scalar variable at this address, if it is one.
    pub(super) fn overwritten(&mut self, address: &Address) {
        if let Object::Variable(symbol) = address.object
            && let Some(outer) = self.out.variables.get(&symbol).filter(|outer| outer.variable.ty.is_scalar())
        {
            let value = self.unknown(&outer.variable.ty, Variation::Data);
            self.set(Slot::Outer(symbol), value);
        }
    }

    pub(super) fn set(&mut self, slot: Slot, value: Value) {
        if let Some(state) = &mut self.state {
            state.values.insert(slot, value);
        }
    }

    pub(super) fn held(&mut self, slot: Slot) -> Option<Value> {
        match (self.state.as_ref().and_then(|state| state.values.get(&slot)), slot) {
            (Some(value), _) => Some(value.clone()),
            (None, Slot::Outer(symbol)) => Some(self.initial_value(symbol)),
            (None, _) => None,
        }
    }
}
