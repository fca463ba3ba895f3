//! The bytes that a loop touches in an object, from the first to the last, in terms of values that it does not change.

use std::collections::BTreeSet;

use crate::algebra::{Atom, Poly};
use crate::dependence::trace::{Access, Variation};
use crate::verdict::case::Case;

pub(crate) struct Ranges<'c, 't, 'a> {
    pub case: &'c Case<'t, 'a>,
    /// The values that must not be negative for the ranges to hold.
    pub signs: BTreeSet<Atom>,
}

impl Ranges<'_, '_, '_> {
    /// Whether a polynomial is never negative, provided that its atoms are not.
    fn is_positive(&mut self, poly: &Poly) -> bool {
        let atoms = &self.case.trace.atoms;
        let holds = poly.terms().all(|term| term.1 > 0) && atoms.variation(poly) == Variation::Fixed;
        self.signs.extend(poly.atoms().filter(|&atom| holds && !atoms.proves(&atom.into(), &Default::default())));
        holds
    }

    /// The least or the greatest value of `poly` over the iterations in which an access is made.
    fn extreme(&mut self, poly: Poly, greatest: bool, access: &Access) -> Option<Poly> {
        let atoms = &self.case.trace.atoms;
        let Some(counter) = poly.atoms().filter(|&atom| atoms.info(atom).is_counter).max() else { return Some(poly) };
        let (slope, rest) = poly.split(counter);
        let rises = if self.is_positive(&slope) { true } else { self.is_positive(&-&slope).then_some(false)? };
        if rises != greatest {
            return self.extreme(rest, greatest, access);
        }
        let last = atoms
            .info(counter)
            .last
            .as_ref()
            .filter(|last| !last.has(counter) && atoms.proves(&(*last - &counter.into()), &access.facts))?;
        self.extreme(&rest + &slope.times(last)?, greatest, access)
    }

    /// The first of the bytes that some accesses touch, or the one after their last.
    pub fn end(&mut self, accesses: &[&Access], greatest: bool) -> Option<Poly> {
        let of = |access: &&Access| {
            self.extreme(if greatest { &access.offset + &access.size } else { access.offset.clone() }, greatest, access)
        };
        let all = accesses.iter().map(of).collect::<Option<Vec<_>>>()?;
        let beats = |own: &Poly, other: &Poly| if greatest { own - other } else { other - own };
        let best = all.iter().find(|own| all.iter().all(|other| beats(own, other).terms().all(|term| term.1 > 0)))?;
        all.iter().all(|other| self.is_positive(&beats(best, other))).then(|| best.clone())
    }
}
