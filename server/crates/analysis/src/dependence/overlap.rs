//! Whether two accesses to one object can touch the same byte in different iterations.
//!
//! The Omega test decides linear offsets. A product such as `i * n` is handled by cases: its factor
//! of `n` is zero, or the product is at least `n` away from zero.

use std::collections::BTreeSet;

use parlens_profile::DependenceKind;

use super::trace::{Access, AtomInfo, Atoms, ITERATION, Variation};
use crate::algebra::{Answer, Atom, Poly, feasible, gcd, is_infeasible};

/// The subscripts that are taken apart in one offset.
const DEPTH: u32 = 3;
/// The iterations of a loop that are taken to fit any row.
const EARLY: i128 = 4;
/// Fewer iterations than any stride of an example has elements.
const WITHIN_ANY_STRIDE: i128 = 100;

/// Added to an atom to name its value in the later iteration.
const LATER: u32 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dependence {
    None,
    /// The source shows a conflict.
    Evident,
    /// It depends on values that the source does not show.
    Open,
}

/// A distance vector has at most so many components, and gives only the direction of one that is not this near.
const LEVELS: usize = 4;
const NEAR: i128 = 2;

/// By how many iterations of one loop the later end of a dependence follows the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Distance {
    Exactly(i8),
    Forward,
    Backward,
    Any,
}

pub(crate) fn kind(earlier: &Access, later: &Access) -> DependenceKind {
    match (earlier.write, later.write) {
        (true, false) => DependenceKind::ReadAfterWrite,
        (false, _) => DependenceKind::WriteAfterRead,
        (true, true) => DependenceKind::WriteAfterWrite,
    }
}

/// The conditions under which an access in one iteration overlaps one in a later iteration.
pub(crate) struct Overlap<'t> {
    atoms: &'t Atoms,
    /// The later offset minus the earlier.
    gap: Poly,
    sizes: Poly,
    constraints: Vec<Poly>,
    overflows: bool,
    same_object: bool,
    /// The counters of the inner loops around both.
    loops: Vec<Atom>,
}

/// A polynomial's value in the later iteration.
fn later(atoms: &Atoms, poly: &Poly) -> Poly {
    poly.renamed(|atom| if atoms.info(atom).variation == Variation::Fixed { atom } else { Atom(atom.0 + LATER) })
}

fn distance() -> Poly {
    &Poly::from(Atom(ITERATION.0 + LATER)) - &ITERATION.into()
}

/// Whether the two are in a different stretch of memory in each iteration, whatever else they do.
pub(crate) fn share_slab(first: &Access, second: &Access) -> bool {
    first.slab.is_some() && first.slab == second.slab && !first.overflows && !second.overflows
}

/// The cases of [`Overlap::is_impossible`] for rows of a constant length, whose fractions the solver may not rule out.
fn is_impossible_by_rows(constraints: &[Poly], gap: &Poly, depth: u32) -> bool {
    let varying = gap.filtered(|product| product.degree() > 0);
    let lengths = BTreeSet::from_iter(varying.terms().map(|term| term.1.abs()));
    let with = |more: &[Poly]| [constraints, more].concat();
    let parts = |&length: &i128| {
        let rows = varying.mapped(|own| (own + length / 2).div_euclid(length));
        let (rest, same_row) = (&varying - &rows.scaled(length), with(&[-&rows, rows.clone()]));
        rest.constant().is_none()
            && [1, -1].iter().all(|&sign| is_infeasible(&with(&[rows.scaled(sign).plus(-1)])))
            && (is_infeasible(&same_row) || is_impossible_by_rows(&same_row, &rest, depth - 1))
    };
    depth > 0 && lengths.iter().rev().take(2).any(parts)
}

impl<'t> Overlap<'t> {
    pub fn new(atoms: &'t Atoms, earlier: &Access, later: &Access) -> Overlap<'t> {
        let rename = |poly: &Poly| self::later(atoms, poly);
        let context = |access: &Access| {
            let seeds = [ITERATION.into(), access.offset.clone(), access.size.clone()];
            let mut known = atoms.with_facts([&seeds[..], &access.bounds].concat(), &access.facts);
            known.drain(..seeds.len());
            known
        };
        let gap = &rename(&later.offset) - &earlier.offset;
        let mut constraints =
            vec![distance().plus(-1), (&earlier.size - &gap).plus(-1), (&gap + &rename(&later.size)).plus(-1)];
        constraints.extend(context(earlier));
        constraints.extend(context(later).iter().map(rename));
        let sizes = &earlier.size + &later.size;
        let same_object = atoms.object_variation(earlier.object) == Variation::Fixed;
        let loops = earlier.loops.iter().zip(&*later.loops).map_while(|(a, b)| (a == b).then_some(*a)).collect();
        Overlap { atoms, loops, gap, sizes, constraints, overflows: earlier.overflows || later.overflows, same_object }
    }

    fn info(&self, atom: Atom) -> &AtomInfo {
        self.atoms.info(Atom(atom.0 % LATER))
    }

    pub fn test(&self) -> Dependence {
        if !self.same_object {
            return Dependence::Open;
        }
        if self.is_impossible(&self.constraints, &self.gap, DEPTH) {
            return Dependence::None;
        }
        // The example's strides are made up, so a conflict that lies a whole stride ahead may be beyond the loop's end.
        let near = (!self.strides(&self.gap).is_empty()).then(|| (-&distance()).plus(WITHIN_ANY_STRIDE));
        match self.example().map(|example| [example, Vec::from_iter(near)].concat()) {
            Some(example) if feasible(&example) == Answer::Yes => Dependence::Evident,
            _ if self.gap.is_linear() && is_impossible_by_rows(&self.constraints, &self.gap, DEPTH) => Dependence::None,
            _ => Dependence::Open,
        }
    }

    /// Whether `second` at the later end of a conflict is never less than `first` at the earlier.
    pub fn never_lowers(&self, first: &Poly, second: &Poly) -> bool {
        let fall = (first - &later(self.atoms, second)).plus(-1);
        self.same_object && self.is_impossible(&[&self.constraints[..], &[fall]].concat(), &self.gap, DEPTH)
    }

    /// The unchanging atoms that multiply changing ones in `poly`.
    fn strides(&self, poly: &Poly) -> Vec<Atom> {
        let products = poly.terms().map(|term| term.0).filter(|product| product.degree() > 1);
        let mut strides: Vec<Atom> = products
            .flat_map(|product| product.atoms())
            .filter(|&atom| self.info(atom).variation == Variation::Fixed)
            .collect();
        strides.sort_unstable();
        strides.dedup();
        strides
    }

    /// Each stride, by itself and in the sums such as `n + 2` that multiply a counter.
    fn row_lengths(&self, gap: &Poly) -> Vec<(Atom, Poly)> {
        let mut lengths: Vec<(Atom, Poly)> =
            self.strides(gap).into_iter().map(|stride| (stride, stride.into())).collect();
        for counter in gap.atoms().filter(|&atom| atom.0 > LATER) {
            let slope = gap.split(counter).0;
            if let Some((product, coefficient)) = slope.terms().last().filter(|_| slope.is_linear())
                && slope.atoms().all(|atom| atom.0 < LATER && self.info(atom).variation == Variation::Fixed)
            {
                let length = product.atoms().next().zip(slope.divided(coefficient));
                lengths.extend(length.filter(|length| !lengths.contains(length)));
            }
        }
        lengths
    }

    /// Delinearisation: with `gap = n * q + r`, tries `q = 0`, `q > 0` and `q < 0` in turn.
    fn is_impossible(&self, constraints: &[Poly], gap: &Poly, depth: u32) -> bool {
        if is_infeasible(constraints) {
            return true;
        }
        let with = |more: &[Poly]| [constraints, more].concat();
        depth > 0
            && self
                .row_lengths(gap)
                .into_iter()
                .take(6)
                .flat_map(|(stride, n)| {
                    // The rows may be counted from that of the earlier access, or from the one that it names.
                    let factor = gap.split(stride).0;
                    let shift = factor.terms().find(|term| term.0.degree() == 0).map_or(0, |term| term.1);
                    [Some(factor.plus(-shift)), Some(factor).filter(|_| shift != 0 && depth == DEPTH)]
                        .into_iter()
                        .flatten()
                        .map(move |own| (own, n.clone()))
                })
                .any(|(factor, n)| {
                    let Some(factor) = factor.divided(factor.terms().fold(0, |divisor, term| gcd(divisor, term.1)))
                    else {
                        return false;
                    };
                    let Some(product) = factor.times(&n) else { return false };
                    let apart = |sign: i128| with(&[factor.scaled(sign).plus(-1), &product.scaled(sign) - &n]);
                    [with(&[(-&n).plus(-1)]), apart(1), apart(-1)].iter().all(|case| is_infeasible(case)) && {
                        let zero = with(&[-&product, product, -&factor, factor.clone()]);
                        self.is_impossible(&zero, &factor, depth - 1)
                    }
                })
    }

    /// Linear constraints whose solution would be a conflict for every large enough input: strides
    /// get arbitrary values, and inner loops of unknown length stay in their first iterations.
    fn example(&self) -> Option<Vec<Poly>> {
        let strides = self.strides(&self.gap);
        let is_regular = |atom: Atom| self.info(atom).is_counter && self.info(atom).variation != Variation::Data;
        let plain = |atom: Atom| is_regular(atom) || strides.contains(&atom);
        if !self.gap.atoms().chain(self.sizes.atoms()).all(plain) {
            return None;
        }
        let mut example = self.constraints.clone();
        for atom in self.gap.atoms().filter(|&atom| self.info(atom).variation == Variation::Inner && !self.overflows) {
            if self.info(atom).last.as_ref().is_none_or(|last| last.atoms().any(|atom| !self.info(atom).is_counter)) {
                example.push((-&Poly::from(atom)).plus(2));
            }
        }
        for (stride, value) in strides.into_iter().zip([1009, 10_007, 100_003, 211, 50_021]) {
            example = example.iter().map(|poly| poly.substitute(stride, &value.into())).collect::<Option<_>>()?;
        }
        Some(example)
    }

    /// Whether an evident conflict needs no loop to run beyond the end of a row whose length is not known.
    pub fn is_within_rows(&self) -> bool {
        let strides = self.strides(&self.gap);
        let counters = self.gap.atoms().filter(|atom| !strides.contains(atom));
        let early = counters.map(|counter| (-&Poly::from(counter)).plus(EARLY));
        strides.is_empty() || self.example().is_some_and(|example| !is_infeasible(&[example, early.collect()].concat()))
    }

    /// How far apart the ends of a conflict are in this loop, and in each inner loop around both.
    pub fn vector(&self) -> Vec<Distance> {
        let known = self.example().unwrap_or_else(|| self.constraints.clone());
        let may = |more: Poly| !is_infeasible(&[&known[..], &[more]].concat());
        let component = |counter: Atom| {
            let ahead = &Poly::from(Atom(counter.0 + LATER)) - &counter.into();
            let (sign, vague) = match (may((-&ahead).plus(-1)), may(ahead.plus(-1))) {
                (false, false) => return Distance::Exactly(0),
                (true, true) => return Distance::Any,
                (false, true) => (1, Distance::Forward),
                (true, false) => (-1, Distance::Backward),
            };
            let ahead = ahead.scaled(sign);
            match (1..=NEAR).find(|&most| !may(ahead.plus(-most - 1))) {
                Some(most) if !may((-&ahead).plus(most - 1)) => Distance::Exactly((sign * most) as i8),
                _ if may(-&ahead) => Distance::Any,
                _ => vague,
            }
        };
        std::iter::once(ITERATION).chain(self.loops.iter().copied()).take(LEVELS).map(component).collect()
    }

    /// The least number of iterations between the two ends of an evident conflict.
    pub fn least_distance(&self) -> Option<u64> {
        let example = self.example()?;
        let within = |most: u64| !is_infeasible(&[&example[..], &[(-&distance()).plus(most.into())]].concat());
        let (mut low, mut high) = (1, (0..40).map(|power| 1 << power).find(|&most| within(most))?);
        while low < high {
            let middle = u64::midpoint(low, high);
            (low, high) = if within(middle) { (low, middle) } else { (middle + 1, high) };
        }
        Some(low).filter(|&found| found <= 2 || self.gap.is_linear())
    }
}
