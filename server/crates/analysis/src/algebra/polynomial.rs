//! Polynomials with integer coefficients over atoms, the unknown integers of a loop.

use std::ops::{Add, Neg, Sub};

/// An unknown integer. Zero is no atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Atom(pub u32);

const DEGREE: usize = 5;
const NONE: Atom = Atom(0);

/// A product of atoms, greatest first and padded with `NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Monomial([Atom; DEGREE]);

impl Monomial {
    pub const ONE: Monomial = Monomial([NONE; DEGREE]);

    fn new(atoms: impl Iterator<Item = Atom>) -> Option<Monomial> {
        let mut product = Monomial::ONE;
        for (index, atom) in atoms.enumerate() {
            *product.0.get_mut(index)? = atom;
        }
        product.0.sort_unstable_by(|a, b| b.cmp(a));
        Some(product)
    }

    pub fn atoms(self) -> impl Iterator<Item = Atom> {
        self.0.into_iter().take_while(|&atom| atom != NONE)
    }

    pub fn degree(self) -> usize {
        self.atoms().count()
    }

    /// The product with one factor `atom` removed, if it has one.
    fn without(self, atom: Atom) -> Option<Monomial> {
        let at = self.0.iter().position(|&own| own == atom)?;
        Monomial::new(self.atoms().enumerate().filter(|&(index, _)| index != at).map(|(_, atom)| atom))
    }
}

/// Terms in the order of their monomials, none with a zero coefficient.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Poly(Vec<(Monomial, i128)>);

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    match (i64::try_from(a.saturating_abs()), i64::try_from(b)) {
        _ if b == 0 => a.abs(),
        _ if a == 0 || b == 1 => b.abs(),
        // Division in 128 bits is a call of the library.
        (Ok(small), Ok(other)) => gcd(b, (small % other).into()),
        _ => gcd(b, a % b),
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Poly {
        Poly::collect([(Monomial::ONE, value)])
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Poly {
        let mut monomial = Monomial::ONE;
        monomial.0[0] = atom;
        Poly(vec![(monomial, 1)])
    }
}

impl Poly {
    fn collect(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Poly {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable_by_key(|term| term.0);
        terms.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                kept.1 = kept.1.saturating_add(next.1);
            }
            next.0 == kept.0
        });
        terms.retain(|term| term.1 != 0);
        Poly(terms)
    }

    pub fn terms(&self) -> impl Iterator<Item = (Monomial, i128)> {
        self.0.iter().copied()
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms().flat_map(|term| term.0.atoms())
    }

    pub fn has(&self, atom: Atom) -> bool {
        self.atoms().any(|own| own == atom)
    }

    pub fn constant(&self) -> Option<i128> {
        match self.0[..] {
            [] => Some(0),
            [(Monomial::ONE, value)] => Some(value),
            _ => None,
        }
    }

    pub fn is_linear(&self) -> bool {
        self.terms().all(|term| term.0.degree() <= 1)
    }

    /// Small enough that sums of such polynomials cannot overflow, and are cheap.
    pub fn is_tame(&self) -> bool {
        self.0.len() <= 24 && self.terms().all(|term| term.1.unsigned_abs() <= 1 << 80)
    }

    pub fn scaled(&self, factor: i128) -> Poly {
        self.mapped(|coefficient| coefficient.saturating_mul(factor))
    }

    pub fn mapped(&self, change: impl Fn(i128) -> i128) -> Poly {
        Poly::collect(self.terms().map(|(monomial, coefficient)| (monomial, change(coefficient))))
    }

    /// The terms whose products are `wanted`.
    pub fn filtered(&self, wanted: impl Fn(Monomial) -> bool) -> Poly {
        Poly(self.terms().filter(|term| wanted(term.0)).collect())
    }

    /// The quotient, if every coefficient is a multiple of `divisor`.
    pub fn divided(&self, divisor: i128) -> Option<Poly> {
        let exact = divisor != 0 && self.terms().all(|term| term.1 % divisor == 0);
        exact.then(|| Poly(self.terms().map(|(monomial, coefficient)| (monomial, coefficient / divisor)).collect()))
    }

    /// With each coefficient reduced modulo `period`, unless that is 0.
    pub fn modulo(&self, period: i128) -> Poly {
        self.mapped(|coefficient| coefficient.checked_rem_euclid(period).unwrap_or(coefficient))
    }

    /// The product, unless it grows too large.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let pairs = self.terms().flat_map(|a| other.terms().map(move |b| (a, b)));
        let terms: Option<Vec<_>> =
            pairs.map(|(a, b)| Some((Monomial::new(a.0.atoms().chain(b.0.atoms()))?, a.1.checked_mul(b.1)?))).collect();
        Some(Poly::collect(terms?)).filter(Poly::is_tame)
    }

    /// The `q` and `r` for which this is `atom * q + r`.
    pub fn split(&self, atom: Atom) -> (Poly, Poly) {
        let quotient = self.terms().filter_map(|(monomial, coefficient)| Some((monomial.without(atom)?, coefficient)));
        (Poly::collect(quotient), Poly(self.terms().filter(|term| term.0.without(atom).is_none()).collect()))
    }

    pub fn substitute(&self, atom: Atom, value: &Poly) -> Option<Poly> {
        if !self.has(atom) {
            return Some(self.clone());
        }
        let (quotient, rest) = self.split(atom);
        Some(&quotient.substitute(atom, value)?.times(value)? + &rest)
    }

    pub fn renamed(&self, rename: impl Fn(Atom) -> Atom) -> Poly {
        Poly::collect(self.terms().filter_map(|term| Some((Monomial::new(term.0.atoms().map(&rename))?, term.1))))
    }

    pub fn plus(&self, constant: i128) -> Poly {
        self + &constant.into()
    }
}

impl Add for &Poly {
    type Output = Poly;
    fn add(self, other: &Poly) -> Poly {
        Poly::collect(self.terms().chain(other.terms()))
    }
}

impl Sub for &Poly {
    type Output = Poly;
    fn sub(self, other: &Poly) -> Poly {
        Poly::collect(self.terms().chain(other.terms().map(|term| (term.0, term.1.saturating_neg()))))
    }
}

impl Neg for &Poly {
    type Output = Poly;
    fn neg(self) -> Poly {
        self.scaled(-1)
    }
}
