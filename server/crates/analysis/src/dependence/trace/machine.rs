//! Integers as the machine has them.
//!
//! The polynomial of an unsigned value is right only modulo 2 to the power of its width, which is all
//! that sums and products need. Wherever the value itself shows (a comparison, a division, a wider
//! type, a subscript) it is shown to fit its type, or becomes an atom that has wrapped.

use std::collections::BTreeSet;

use parlens_syntax::types::{Type, TypeKind};

use super::tracer::Tracer;
use super::value::{Meaning, Value, Variation};
use crate::algebra::{Atom, Poly, is_infeasible};
use crate::facts::interval::{Interval, is_within};

/// The steps of a subscript that is used only in some iterations must be smaller than this.
const SMALL_STEP: i128 = 1 << 15;

fn modulus((least, greatest): Interval) -> i128 {
    greatest - least + 1
}

/// The same modulo the width of a type, with coefficients near 0: adding `0xFFFFFFFF` subtracts 1.
pub(super) fn reduced(poly: &Poly, ty: &Type) -> Poly {
    match (poly.constant(), ty.range().map(modulus)) {
        (None, Some(modulus)) => poly.mapped(|value| (value + modulus / 2).rem_euclid(modulus) - modulus / 2),
        _ => poly.clone(),
    }
}

impl Tracer<'_, '_> {
    /// Whether arithmetic in this type wraps. Narrower types compute as `int`, and wrap when they are stored.
    pub(super) fn is_modular(&self, ty: &Type) -> bool {
        matches!(ty.kind, TypeKind::Int { bytes: 4.., signed } if !signed || self.program.wraps())
    }

    pub(super) fn fits(&self, poly: &Poly, range: Interval) -> bool {
        let atoms = &self.out.atoms;
        let known = atoms.interval(poly);
        if known.is_some_and(|known| is_within(known, range)) || self.unwrapped.contains(&(poly.clone(), range)) {
            return true;
        }
        let Some(state) = self.state.as_ref().filter(|_| poly.constant().is_none() && poly.is_linear()) else {
            return false;
        };
        let never = |breach: Poly| {
            let mut constraints = atoms.with_facts(vec![breach], &state.facts);
            let mut involved: Vec<Atom> = constraints.iter().flat_map(Poly::atoms).collect();
            involved.sort_unstable();
            involved.dedup();
            for (atom, (least, greatest)) in
                involved.into_iter().filter_map(|atom| Some((atom, atoms.info(atom).range?)))
            {
                constraints.extend([Poly::from(atom).plus(-least), (-&Poly::from(atom)).plus(greatest)]);
            }
            is_infeasible(&constraints)
        };
        (known.is_some_and(|known| known.1 <= range.1) || never(poly.plus(-range.1 - 1)))
            && (known.is_some_and(|known| known.0 >= range.0) || never((-poly).plus(range.0 - 1)))
    }

    /// The value that `poly` has once it is stored in this type.
    pub(super) fn stored(&mut self, poly: Poly, ty: &Type) -> Poly {
        let Some(range) = ty.range() else {
            return self.out.atoms.fresh(self.out.atoms.variation(&poly).opaque()).into();
        };
        if let Some(constant) = poly.constant() {
            return ty.wrap(constant).into();
        }
        if self.fits(&poly, range) {
            return poly;
        }
        let (atoms, source) = (&mut self.out.atoms, reduced(&poly, ty));
        let variation = atoms.variation(&source).opaque();
        let laps = atoms.named(Meaning::Laps(source.clone(), range), variation, |_| Vec::new());
        let value = &source - &Poly::from(laps).scaled(modulus(range));
        let facts = |own: &Poly| vec![own.plus(-range.0), (-own).plus(range.1), own - &value, &value - own];
        let atom = atoms.named(Meaning::Wrapped(source.clone(), range), variation, facts);
        (atoms.info_mut(atom).range, atoms.info_mut(atom).source) = (Some(range), Some(source));
        atom.into()
    }

    /// The value itself of a polynomial of this type.
    pub(super) fn exact(&mut self, poly: Poly, ty: &Type) -> Poly {
        if self.is_modular(ty) { self.stored(poly, ty) } else { poly }
    }

    pub(super) fn exact_value(&mut self, value: Value, ty: &Type) -> Value {
        if let Value::Int(poly) = value { Value::Int(self.exact(poly, ty)) } else { value }
    }

    /// A subscript that moves by small steps would have to pass through its whole type to wrap, and no
    /// array is that large. So it has wrapped equally often in every iteration, as far as loops move it.
    fn without_wrapping(&mut self, source: &Poly, range: Interval) -> Option<Poly> {
        let (atoms, modulus, control) = (&self.out.atoms, modulus(range), self.state.as_ref()?.control);
        let is_counter = |atom: Atom| atoms.info(atom).is_counter;
        let is_small = |atom: Atom| is_counter(atom) || atoms.info(atom).is_length;
        // Between the iterations that use it, it may go anywhere.
        let largest_step = match (control.branched && control.variation > Variation::Inner, modulus >> 32) {
            (_, 0) | (true, 1) => return None,
            (true, _) => SMALL_STEP,
            (false, _) => modulus / 4,
        };
        let gradual = source.filtered(|product| product.atoms().all(is_small));
        let rest = source - &gradual;
        let is_short = |(least, greatest): Interval| -modulus / 2 <= least && greatest < modulus / 2;
        let in_view = gradual
            .filtered(|product| product.atoms().all(|atom| is_counter(atom) && atoms.last_value(atom).is_some()));
        let holds = gradual
            .terms()
            .all(|term| term.1.abs() <= largest_step || (term.0.degree() == 0 && term.1.abs() < 1 << 30))
            && atoms.interval(&in_view).is_none_or(is_short)
            && !rest.atoms().any(is_counter);
        let variation = atoms.variation(&rest).opaque();
        holds.then(|| match rest.constant() {
            Some(_) => source.clone(),
            None => {
                let laps = self.out.atoms.named(Meaning::SubscriptLaps(rest, range), variation, |_| Vec::new());
                source - &Poly::from(laps).scaled(modulus)
            }
        })
    }

    /// The number of elements by which a value of this type moves a pointer.
    pub(super) fn subscript(&mut self, value: Value, ty: &Type) -> Poly {
        let mut poly = self.integer(value);
        // Addresses wrap at 64 bits too.
        if let (Some(constant), TypeKind::Int { bytes: 8, .. }) = (poly.constant(), &ty.kind) {
            return Type::int(8, true).wrap(constant).into();
        }
        if let Some(range) =
            ty.range().filter(|&range| self.is_modular(ty) && poly.constant().is_none() && !self.fits(&poly, range))
        {
            poly = self.without_wrapping(&poly, range).unwrap_or_else(|| self.stored(poly, ty));
        }
        // Whatever else varies could make up for the jump of a value that wraps, as its quotient does in a remainder.
        let is_varying = |atom: &Atom| {
            !self.out.atoms.info(*atom).is_counter && self.out.atoms.info(*atom).variation != Variation::Fixed
        };
        let varying: BTreeSet<Atom> = poly.atoms().filter(is_varying).collect();
        let unwrapped = varying.first().filter(|_| varying.len() == 1).and_then(|&atom| {
            let info = self.out.atoms.info(atom);
            let (source, range) = info.source.clone().zip(info.range)?;
            poly.substitute(atom, &self.without_wrapping(&source, range)?)
        });
        unwrapped.unwrap_or(poly)
    }

    /// Notes that the atoms that make up a loop's length are far below the limits of their types.
    pub(super) fn note_length(&mut self, last: &Poly) {
        let atoms = &mut self.out.atoms;
        let of_input =
            last.filtered(|product| product.degree() > 0 && product.atoms().all(|atom| !atoms.info(atom).is_counter));
        if of_input.terms().all(|term| term.1 > 0 && term.0.degree() == 1) {
            for atom in of_input.atoms() {
                atoms.info_mut(atom).is_length = true;
                // In `i < n - 1`, `n` is a length too.
                let source = atoms.info(atom).source.clone().filter(|source| source.terms().count() == 2);
                let inner = source.iter().flat_map(Poly::terms).filter(|term| term.1 == 1 && term.0.degree() == 1);
                let is_offset =
                    source.iter().flat_map(Poly::terms).any(|term| term.0.degree() == 0 && term.1.abs() < SMALL_STEP);
                inner
                    .filter(|_| is_offset)
                    .flat_map(|term| term.0.atoms())
                    .for_each(|inner| atoms.info_mut(inner).is_length = true);
            }
        }
    }
}
