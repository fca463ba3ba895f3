//! C's operators and conversions on symbolic values.
//!
//! Signed sums and products are taken not to overflow, as C allows. [`super::machine`] follows what wraps.

use parlens_syntax::ir::BinaryOp;
use parlens_syntax::types::{Length, Type, TypeKind};

use super::machine::reduced;
use super::tracer::Tracer;
use super::value::{Address, Meaning, Object, Value, Variation};
use crate::algebra::{Atom, Poly};
use crate::facts::interval::is_within;

/// What its type alone says about a value.
pub(super) fn range_facts(value: &Poly, ty: &Type) -> Vec<Poly> {
    match ty.range() {
        Some((least, greatest)) if greatest <= 0xFFFF => vec![value.plus(-least), (-value).plus(greatest)],
        Some((0, _)) => vec![value.clone()],
        _ => Vec::new(),
    }
}

impl Tracer<'_, '_> {
    /// A value of this type that the atom stands for.
    pub(super) fn value_of(&mut self, atom: Atom, ty: &Type) -> Value {
        let range = &mut self.out.atoms.info_mut(atom).range;
        *range = range.or(ty.range());
        match ty.kind {
            TypeKind::Bool | TypeKind::Int { .. } => Value::Int(atom.into()),
            TypeKind::Pointer(_) => Value::Pointer(Address::start_of(Object::Pointee(atom))),
            _ => Value::Other(self.out.atoms.info(atom).variation),
        }
    }

    /// A value of which only its type is known.
    pub(super) fn unknown(&mut self, ty: &Type, variation: Variation) -> Value {
        if !ty.is_integer() && !ty.is_pointer() {
            return Value::Other(variation.opaque());
        }
        let atom = self.out.atoms.fresh(variation.opaque());
        self.out.atoms.info_mut(atom).facts = range_facts(&atom.into(), ty);
        self.value_of(atom, ty)
    }

    /// The result of an unmodelled function of integers: equal arguments give equal results.
    pub(super) fn result_of(&mut self, name: &str, arguments: Vec<Poly>, ty: &Type) -> Value {
        let variation = arguments.iter().map(|poly| self.out.atoms.variation(poly)).max().unwrap_or(Variation::Fixed);
        let atom = self
            .out
            .atoms
            .named(Meaning::Result(name.into(), arguments), variation.opaque(), |own| range_facts(own, ty));
        self.value_of(atom, ty)
    }

    pub(super) fn integer(&mut self, value: Value) -> Poly {
        match value {
            Value::Int(poly) => poly,
            other => {
                self.lose(&other);
                self.out.atoms.fresh(self.out.atoms.value_variation(&other).opaque()).into()
            }
        }
    }

    pub(super) fn pointer(&mut self, value: Value) -> Address {
        match value {
            Value::Pointer(address) => address,
            Value::Function(..) => Address::start_of(Object::Constant),
            other => Address::start_of(Object::Pointee(
                self.out.atoms.fresh(self.out.atoms.value_variation(&other).opaque()),
            )),
        }
    }

    pub(super) fn proves(&self, poly: &Poly) -> bool {
        self.state.as_ref().is_some_and(|state| self.out.atoms.proves(poly, &state.facts))
    }

    pub(super) fn convert(&mut self, value: Value, from: &Type, to: &Type) -> Value {
        let variation = self.out.atoms.value_variation(&value);
        match (value, to.range()) {
            (Value::Int(poly), Some(range)) => {
                let is_wider = from.size(&[]) < to.size(&[]);
                let poly = if is_wider || to.kind == TypeKind::Bool { self.exact(poly, from) } else { poly };
                let widens = from.range().is_some_and(|from| is_within(from, range));
                match poly.constant() {
                    Some(constant) => Value::Int(to.wrap(constant).into()),
                    None if widens => Value::Int(poly),
                    None if self.is_modular(to) => Value::Int(self.in_type(&poly, to)),
                    None if to.kind == TypeKind::Bool && !self.fits(&poly, range) => {
                        self.result_of("_Bool", vec![poly], to)
                    }
                    None => Value::Int(self.stored(poly, to)),
                }
            }
            (Value::Pointer(address), _) if to.is_pointer() => {
                let is_other = |target: &Type| {
                    !matches!(target.kind, TypeKind::Void) && Some(&target.kind) != from.target().map(|own| &own.kind)
                };
                let is_void = from.target().is_some_and(|own| own.kind == TypeKind::Void);
                let is_same_view = |target: &Type| is_void && self.view_of(target) == address.view;
                // Under another type, the true offsets of a packed struct would show.
                match to.target().filter(|target| address.view.is_some() && is_other(target) && !is_same_view(target)) {
                    Some(_) => Value::Pointer(self.anywhere_in(&address, variation.max(Variation::Data))),
                    None => Value::Pointer(address),
                }
            }
            (value @ Value::Function(..), _) if to.is_pointer() => value,
            (Value::Int(poly), _) if to.is_pointer() && poly.constant() == Some(0) => Value::Int(poly),
            (value, _) => {
                if to.kind != TypeKind::Void {
                    self.lose(&value);
                }
                self.unknown(to, variation)
            }
        }
    }

    /// The result of a sum or product in a type.
    fn in_type(&self, poly: &Poly, ty: &Type) -> Poly {
        let poly = if self.is_modular(ty) { reduced(poly, ty) } else { poly.clone() };
        poly.constant().filter(|_| self.is_modular(ty)).map_or(poly, |constant| ty.wrap(constant).into())
    }

    pub(super) fn is_surely_positive(&self, poly: &Poly) -> bool {
        let plain = |atom: Atom| self.out.atoms.info(atom).facts.first() == Some(&atom.into());
        (poly.terms().all(|term| term.1 > 0) && poly.atoms().all(plain)) || self.proves(poly)
    }

    /// The size of a type in bytes.
    pub(super) fn size_of(&mut self, ty: &Type) -> Poly {
        let size = match (&ty.kind, ty.size(&self.unit().records)) {
            (_, Some(size)) => return i128::from(size).into(),
            (TypeKind::Array(element, length), _) => {
                self.length(length).and_then(|length| length.times(&self.size_of(element)))
            }
            _ => None,
        };
        size.unwrap_or_else(|| self.out.atoms.fresh(Variation::Data).into())
    }

    pub(super) fn length(&mut self, length: &Length) -> Option<Poly> {
        match length {
            Length::Fixed(length) => Some(i128::from(*length).into()),
            Length::Variable(expr) => Some(self.declared_length(expr)),
            Length::Unspecified => None,
        }
    }

    /// `value + amount`, where a pointer of type `ty` moves by elements.
    pub(super) fn advanced(&mut self, value: Value, amount: &Poly, ty: &Type) -> Value {
        let Some(element) = ty.target() else {
            let sum = &self.integer(value) + amount;
            return if sum.is_tame() {
                Value::Int(if sum.constant().is_some() { self.in_type(&sum, ty) } else { sum })
            } else {
                self.unknown(ty, self.out.atoms.variation(&sum))
            };
        };
        let mut address = self.pointer(value);
        address.view = address.view.or(self.view_of(element));
        match amount.times(&self.size_of(element)).map(|bytes| &address.offset + &bytes).filter(Poly::is_tame) {
            Some(offset) => Value::Pointer(Address { offset, ..address }),
            None => Value::Pointer(self.anywhere_in(&address, Variation::Data)),
        }
    }

    /// Applies an operator other than `&&` and `||` to operands of the given types.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        (left, left_ty): (Value, &Type),
        (right, right_ty): (Value, &Type),
    ) -> Value {
        let variation = self.out.atoms.value_variation(&left).max(self.out.atoms.value_variation(&right));
        match (op, left_ty.target(), right_ty.target()) {
            _ if op.is_comparison() => {
                self.compare_addresses(&left, &right);
                return self.unknown(&TypeKind::Bool.into(), variation);
            }
            (BinaryOp::Add, None, Some(_)) => return self.binary(op, (right, right_ty), (left, left_ty)),
            (BinaryOp::Add | BinaryOp::Subtract, Some(_), None) => {
                let amount = self.subscript(right, right_ty);
                return self.advanced(left, &if op == BinaryOp::Add { amount } else { -&amount }, left_ty);
            }
            (_, Some(element), Some(_)) => {
                self.compare_addresses(&left, &right);
                let bytes = difference(&left, &right).zip(self.size_of(element).constant());
                let elements = bytes.and_then(|(bytes, size)| bytes.divided(size));
                return elements.map_or_else(|| self.unknown(&Type::int(8, true), variation), Value::Int);
            }
            _ => {}
        }
        let ty = if op.is_shift() { left_ty.promoted() } else { left_ty.common(right_ty) };
        if ty.range().is_none() {
            return self.unknown(&ty, variation);
        }
        let mut operand = |value: Value, from: &Type| {
            let converted = self.convert(value, from, &ty);
            self.integer(converted)
        };
        let (left, right) = (operand(left, left_ty), operand(right, right_ty));
        if let Some(value) = left.constant().zip(right.constant()).and_then(|(a, b)| op.apply(a, b, &ty)) {
            return Value::Int(value.into());
        }
        let power = right.constant().filter(|bits| (0..62).contains(bits)).map(|bits| 1i128 << bits);
        let exact = match op {
            BinaryOp::Add => Some(&left + &right),
            BinaryOp::Subtract => Some(&left - &right),
            BinaryOp::Multiply => left.times(&right),
            BinaryOp::ShiftLeft => power.and_then(|power| left.times(&power.into())),
            _ => None,
        };
        Value::Int(match exact.filter(Poly::is_tame) {
            // Both compilers let a signed value be shifted into its sign and beyond.
            Some(poly) if op == BinaryOp::ShiftLeft && !self.is_modular(&ty) => self.stored(poly, &ty),
            Some(poly) => self.in_type(&poly, &ty),
            None => self.inexact(op, left, right, &ty, variation.opaque()),
        })
    }

    /// Division and masks by constants are modelled with a quotient atom; the rest is opaque.
    fn inexact(&mut self, op: BinaryOp, left: Poly, right: Poly, ty: &Type, variation: Variation) -> Poly {
        let divisor = right.constant().filter(|&value| value > 0 && value < 1 << 40).and_then(|value| match op {
            BinaryOp::Divide | BinaryOp::Remainder => Some(value),
            BinaryOp::ShiftRight if value < 40 => Some(1 << value),
            BinaryOp::BitAnd if (value + 1).count_ones() == 1 => Some(value + 1),
            _ => None,
        });
        let Some(divisor) = divisor else {
            let mask = [&left, &right]
                .into_iter()
                .find_map(Poly::constant)
                .filter(|&mask| op == BinaryOp::BitAnd && mask >= 0);
            let facts =
                |own: &Poly| mask.map_or_else(|| range_facts(own, ty), |mask| vec![own.clone(), (-own).plus(mask)]);
            let name = format!("{op:?} {:?}", ty.range());
            let atom = self.out.atoms.named(Meaning::Result(name.as_str().into(), vec![left, right]), variation, facts);
            self.out.atoms.info_mut(atom).range = mask.map(|mask| (0, mask)).or(ty.range());
            return atom.into();
        };
        // The low bits of a value are the same however often it has wrapped.
        let keeps_low_bits =
            op == BinaryOp::BitAnd || (op == BinaryOp::Remainder && ty.is_unsigned() && divisor.count_ones() == 1);
        let left = if keeps_low_bits { left } else { self.exact(left, ty) };
        let positive = self.is_surely_positive(&left);
        let floors = positive || ty.is_unsigned() || matches!(op, BinaryOp::ShiftRight | BinaryOp::BitAnd);
        let meaning = Meaning::Operation(
            if floors { BinaryOp::ShiftRight } else { BinaryOp::Divide },
            left.clone(),
            divisor.into(),
        );
        let remainder = |quotient: &Poly| &left - &quotient.scaled(divisor);
        let quotient = self.out.atoms.named(meaning, variation, |quotient| {
            vec![
                remainder(quotient).plus(if floors { 0 } else { divisor - 1 }),
                (-&remainder(quotient)).plus(divisor - 1),
            ]
        });
        if matches!(op, BinaryOp::Divide | BinaryOp::ShiftRight) {
            let known = self.out.atoms.interval(&left).or(ty.range().filter(|_| !self.is_modular(ty)));
            let range = known.map(|(least, greatest)| {
                (least.div_euclid(divisor), greatest.div_euclid(divisor) + i128::from(!floors))
            });
            self.out.atoms.info_mut(quotient).range = range;
            quotient.into()
        } else {
            remainder(&quotient.into())
        }
    }

    /// A thread's copy of a variable is at another address than any pointer from outside the loop.
    pub(super) fn compare_addresses(&mut self, left: &Value, right: &Value) {
        if let (Value::Pointer(a), Value::Pointer(b)) = (left, right)
            && (a.object, a.lexical) != (b.object, b.lexical)
        {
            [left, right].into_iter().for_each(|side| self.lose(side));
        }
    }

    /// The polynomials that are not negative when the comparison holds.
    pub(super) fn comparison_facts(&self, op: BinaryOp, left: &Value, right: &Value) -> Vec<Poly> {
        let Some(excess) = difference(left, right) else { return Vec::new() };
        match op {
            BinaryOp::Less => vec![(-&excess).plus(-1)],
            BinaryOp::LessEqual => vec![-&excess],
            BinaryOp::Greater => vec![excess.plus(-1)],
            BinaryOp::GreaterEqual => vec![excess],
            BinaryOp::Equal => vec![-&excess, excess],
            _ if excess.constant().is_some() => Vec::new(),
            _ => [-&excess, excess].into_iter().filter(|side| self.proves(side)).map(|side| side.plus(-1)).collect(),
        }
    }
}

/// `left - right` for integers, and in bytes for pointers into one object.
fn difference(left: &Value, right: &Value) -> Option<Poly> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a - b),
        (Value::Pointer(a), Value::Pointer(b))
            if a.object == b.object
                && a.null.or(b.null).is_none()
                && !matches!(a.object, Object::Fresh | Object::Constant) =>
        {
            Some(&a.offset - &b.offset)
        }
        _ => None,
    }
}
