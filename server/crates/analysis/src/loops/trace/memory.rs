//! Lvalues, and the loads and stores that a trace lists.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, VariableId};
use parlens_syntax::types::{Length, Type, TypeKind};

use super::arithmetic::range_facts;
use super::state::Slot;
use super::value::{Address, Meaning, Object, Row, Slab, Value, Variation};
use super::{Access, ITERATION, Outer, Protection, Tracer};
use crate::algebra::Poly;
use crate::loops::obstacle::Obstacle;
use crate::program::Symbol;

/// An lvalue in memory.
#[derive(Clone)]
pub(super) struct Region {
    pub address: Address,
    overflows: bool,
    slab: Option<Slab>,
    /// A bit-field stands for the whole struct around it, whose size this is.
    whole: Option<Poly>,
}

impl From<Address> for Region {
    fn from(address: Address) -> Region {
        Region { address, overflows: false, slab: None, whole: None }
    }
}

#[derive(Clone)]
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
        if self.program.is_per_thread(self.frame.function.unit, id) {
            let name = variable.name;
            self.obstacle(expr.tokens, |at| {
                Obstacle::blocked(format!("each thread has its own copy of `{name}` ({at}), with other values in it"))
            });
            return Place::Memory(Address::start_of(Object::Pointee(self.out.atoms.fresh(Variation::Thread))).into());
        }
        let object = Object::Variable(self.outer(id));
        let lexical = self.frame.id == 0 && !self.traced.body.tokens.contains(variable.token);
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
            ExprKind::Member { base, field, arrow } => {
                let mut region = if *arrow { self.target(base) } else { self.region(base) };
                if field.is_bit_field {
                    region.whole =
                        Some(self.size_of(if *arrow { base.ty.target().unwrap_or(&base.ty) } else { &base.ty }));
                    return Place::Memory(region);
                }
                region.address.offset = region.address.offset.plus(field.offset.into());
                if let TypeKind::Array(_, Length::Fixed(2..)) = field.ty.kind
                    && let Some((start, size)) =
                        region.address.offset.constant().zip(field.ty.size(&self.unit().records))
                {
                    region.address.within = Some((start, start + i128::from(size)));
                }
                region
            }
            ExprKind::String | ExprKind::Function(_) => Address::start_of(Object::Constant).into(),
            // A temporary: a compound literal, or a struct that a call returned.
            _ => {
                self.computed(expr);
                Address::start_of(Object::Fresh).into()
            }
        })
    }

    /// The pointer that an array stands for.
    pub(super) fn decayed(&mut self, array: &'a Expr) -> Address {
        let Region { mut address, slab, overflows, .. } = self.region(array);
        if let Some((slab, bytes)) = slab.filter(|_| !overflows).zip(array.ty.size(&self.unit().records)) {
            address.row = Some(Row { start: address.offset.clone(), bytes: bytes.into(), slab }.into());
        }
        address
    }

    /// `&expr`, which may point just past the end of a row.
    pub(super) fn address_of(&mut self, expr: &'a Expr) -> Address {
        let ExprKind::Index { base, index } = &expr.kind else { return self.region(expr).address };
        let (start, amount) = (self.value(base), self.value(index));
        let moved = self.binary(BinaryOp::Add, (start, &base.ty), (amount, &index.ty));
        self.pointer(moved)
    }

    fn target(&mut self, pointer: &'a Expr) -> Region {
        let value = self.value(pointer);
        self.pointer(value).into()
    }

    fn element(&mut self, base: &'a Expr, index: &'a Expr) -> Region {
        let mut region = if base.ty.is_array() { self.region(base) } else { self.target(base) };
        let value = self.value(index);
        let value = self.convert(value, &index.ty, &Type::int(8, !index.ty.is_unsigned()));
        let index = self.integer(value);
        let mut period = 0;
        // The length of a whole variable says nothing about dependences, and a last member of
        // length 1 is an old way to write a flexible array.
        if let TypeKind::Array(_, length) = &base.ty.kind
            && base.variable().is_none()
        {
            let flexible = matches!((&base.kind, length), (ExprKind::Member { .. }, Length::Fixed(..2)));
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
        if steady && region.slab.is_none() && slope.constant().is_some_and(|slope| slope != 0) {
            region.slab = Some(Slab { start: &row + &(&region.address.offset - &outer), period });
        }
        region
    }

    /// Lists an access of `size` bytes. `token` names its site.
    pub(super) fn record(&mut self, region: &Region, size: Poly, write: bool, expr: &'a Expr, token: u32) {
        let anchor = self.anchor(token);
        let Address { object, offset, lexical, within, bounds, row } = region.address.clone();
        let Some(state) = &mut self.state else { return };
        if matches!(object, Object::Fresh | Object::Constant) {
            self.out.fresh_sites.insert(anchor);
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
        if let Object::Variable(symbol) = object {
            let size = self
                .out
                .variables
                .get(&symbol)
                .and_then(|outer| outer.variable.ty.size(&self.program.unit(outer.unit).records));
            let all_written = || {
                size.is_some_and(|size| {
                    state.covers(symbol, &Poly::default(), &i128::from(size).into(), &self.out.atoms)
                })
            };
            covered = !write
                && self.known_written.contains_key(&object)
                && (all_written() || state.covers_within(symbol, &offset, &end, &bounds, &self.out.atoms));
            if write && region.whole.is_none() && !offset.has(ITERATION) {
                state.cover(symbol, offset.clone(), end.clone());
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
            expr,
            anchor,
            calls: self.frame.calls.clone(),
            lexical,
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
            let (text, what) = (self.unit().text(expr.tokens), if qualifiers.atomic { "atomic" } else { "volatile" });
            self.obstacle(expr.tokens, |at| {
                Obstacle::blocked(format!("`{text}` ({at}) is {what}, so the order of its accesses matters"))
            });
            if qualifiers.atomic {
                return Poly::default();
            }
        }
        if expr.ty.is_unknown() {
            let text = self.unit().text(expr.tokens);
            self.obstacle(expr.tokens, |at| Obstacle::undecided(format!("the type of `{text}` ({at}) is not known")));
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

    pub(super) fn store(&mut self, place: &Place, expr: &'a Expr, value: Value) {
        match place {
            Place::Slot(slot) => self.set(*slot, value),
            Place::Memory(region) => {
                self.access(region, true, expr);
                if let Value::Pointer(Address { object: Object::Variable(symbol), .. }) = value
                    && region.address.object != Object::Fresh
                    && expr.variable().is_none_or(|id| !self.unit().variable(id).is_register())
                {
                    self.out.published.insert(symbol);
                }
                match self.scalar_at(region, &expr.ty) {
                    Some((symbol, true)) => self.set(Slot::Outer(symbol), value),
                    _ => self.overwritten(&region.address),
                }
            }
        }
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
