//! Decides whether linear inequalities have an integer solution, by the Omega test (Pugh, 1991).
//!
//! Equalities are removed exactly, which includes the GCD test. Variables are then eliminated by
//! Fourier-Motzkin: an empty real shadow means no, and a non-empty dark shadow means yes. A product
//! of atoms counts as one more variable, so only a `No` holds for it.

use rustc_hash::FxHashMap;

use super::polynomial::{Monomial, Poly, gcd};

const ROW_LIMIT: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    No,
    Yes,
    Maybe,
}

/// A constant and one coefficient per variable; their sum is at least zero.
type Row = Vec<i128>;

fn rows(constraints: &[Poly]) -> Vec<Row> {
    let mut columns = vec![Monomial::ONE];
    columns.extend(constraints.iter().flat_map(|poly| poly.terms().map(|term| term.0)));
    columns.sort_unstable();
    columns.dedup();
    let row = |poly: &Poly| {
        let mut row = vec![0; columns.len()];
        poly.terms().for_each(|(monomial, value)| row[columns.partition_point(|&column| column < monomial)] = value);
        row
    };
    constraints.iter().map(row).collect()
}

/// Whether [`feasible`] would answer no, which is quicker to tell.
pub(crate) fn is_infeasible(constraints: &[Poly]) -> bool {
    System { rows: rows(constraints), dark: false, exact: true }.solve() == Some(false)
}

/// Whether all of `constraints` can be non-negative for integer atoms.
pub(crate) fn feasible(constraints: &[Poly]) -> Answer {
    let rows = rows(constraints);
    let mut real = System { rows: rows.clone(), dark: false, exact: true };
    match real.solve() {
        Some(false) => Answer::No,
        _ if !constraints.iter().all(Poly::is_linear) => Answer::Maybe,
        Some(true) if real.exact || System { rows, dark: true, exact: true }.solve() == Some(true) => Answer::Yes,
        _ => Answer::Maybe,
    }
}

struct System {
    rows: Vec<Row>,
    dark: bool,
    /// No elimination so far has added integer points.
    exact: bool,
}

/// `a * first + b * second`, unless it overflows.
fn combine(a: i128, first: &[i128], b: i128, second: &[i128]) -> Option<Row> {
    first.iter().zip(second).map(|(x, y)| x.checked_mul(a)?.checked_add(y.checked_mul(b)?)).collect()
}

impl System {
    /// Drops the variables that are bounded on one side at most, with their rows, which they can always satisfy.
    fn prune(&mut self) {
        let mut signs = vec![0_u8; self.rows.first().map_or(0, Vec::len)];
        loop {
            signs.fill(0);
            for (sign, value) in self.rows.iter().flat_map(|row| row.iter().enumerate().skip(1)) {
                signs[sign] |= u8::from(*value > 0) | u8::from(*value < 0) << 1;
            }
            let before = self.rows.len();
            self.rows.retain(|row| row.iter().zip(&signs).skip(1).all(|(&value, &sign)| value == 0 || sign == 3));
            if self.rows.len() == before {
                break;
            }
        }
        for row in &mut self.rows {
            let mut kept = signs.iter().enumerate().map(|(at, &sign)| at == 0 || sign == 3);
            row.retain(|_| kept.next() == Some(true));
        }
    }

    /// `None` if the numbers or the system grow too large.
    fn solve(&mut self) -> Option<bool> {
        loop {
            self.prune();
            let mut tightest: FxHashMap<Row, i128> =
                FxHashMap::with_capacity_and_hasher(self.rows.len(), Default::default());
            for mut row in self.rows.drain(..) {
                let constant = std::mem::take(&mut row[0]);
                let divisor = row.iter().try_fold(0, |divisor, &value| Some(gcd(value.checked_abs()?, divisor)))?;
                if divisor == 0 && constant < 0 {
                    return Some(false);
                } else if divisor != 0 {
                    row.iter_mut().filter(|_| divisor != 1).for_each(|value| *value /= divisor);
                    let known = tightest.entry(row).or_insert(i128::MAX);
                    *known = constant.div_euclid(divisor).min(*known);
                }
            }
            let (mut equality, mut opposite) = (None, Row::new());
            for (row, &constant) in &tightest {
                opposite.clear();
                opposite.extend(row.iter().map(|value| -value));
                match tightest.get(&opposite).map(|other| other.saturating_add(constant)) {
                    Some(..0) => return Some(false),
                    Some(0) => equality = Some(self.rows.len()),
                    _ => {}
                }
                self.rows.push([&[constant], &row[1..]].concat());
            }
            match equality {
                _ if self.rows.is_empty() => return Some(true),
                Some(index) => self.eliminate_equality(index)?,
                None => self.eliminate_variable()?,
            }
        }
    }

    /// Changes variables as Euclid's algorithm does until one has a unit coefficient, and
    /// substitutes that one away.
    fn eliminate_equality(&mut self, index: usize) -> Option<()> {
        loop {
            let equality = self.rows[index].clone();
            let least = (1..equality.len()).filter(|&at| equality[at] != 0).min_by_key(|&at| equality[at].abs())?;
            let pivot = equality[least];
            let mut change: Row = equality.iter().map(|value| value.div_euclid(pivot)).collect();
            change[least] = i128::from(pivot.abs() == 1);
            for row in self.rows.iter_mut().filter(|row| row[least] != 0) {
                *row = combine(1, row, -row[least], &change)?;
            }
            if pivot.abs() == 1 {
                return Some(());
            }
        }
    }

    fn eliminate_variable(&mut self) -> Option<()> {
        let cost = |at: usize| {
            let count = |wanted: &dyn Fn(i128) -> bool| self.rows.iter().filter(|row| wanted(row[at])).count();
            let (lower, upper) = (count(&|value| value > 0), count(&|value| value < 0));
            let inexact = count(&|value| value > 1) > 0 && count(&|value| value < -1) > 0;
            (lower + upper > 0).then_some((inexact, lower * upper, at))
        };
        let (inexact, _, at) = (1..self.rows[0].len()).filter_map(cost).min().filter(|cost| cost.1 <= ROW_LIMIT)?;
        self.exact &= !inexact;
        let (bounds, mut rest): (Vec<Row>, Vec<Row>) = self.rows.drain(..).partition(|row| row[at] != 0);
        for lower in bounds.iter().filter(|row| row[at] > 0) {
            for upper in bounds.iter().filter(|row| row[at] < 0) {
                let (a, b) = (lower[at], -upper[at]);
                let mut row = combine(b, lower, a, upper)?;
                row[0] = row[0].checked_sub(if self.dark { (a - 1).checked_mul(b - 1)? } else { 0 })?;
                rest.push(row);
            }
        }
        self.rows = rest;
        (self.rows.len() <= ROW_LIMIT).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::algebra::Atom;

    fn poly(row: &[i128; 4]) -> Poly {
        (1..4).fold(row[0].into(), |sum: Poly, at| &sum + &Poly::from(Atom(at as u32)).scaled(row[at]))
    }

    #[test]
    fn even_and_odd_never_meet() {
        let difference = poly(&[1, 2, -2, 0]);
        assert_eq!(feasible(&[-&difference, difference]), Answer::No);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_brute_force(rows in prop::collection::vec(([-12i128..12, -7i128..8, -7i128..8, -7i128..8], any::<bool>()), 1..4)) {
            let mut all = vec![[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [6, -1, 0, 0], [6, 0, -1, 0], [6, 0, 0, -1]];
            for (row, is_equality) in rows {
                all.push(row);
                all.extend(is_equality.then(|| row.map(|value| -value)));
            }
            let holds = |n: i128| all.iter().all(|row| row[0] + row[1] * (n % 7) + row[2] * (n / 7 % 7) + row[3] * (n / 49) >= 0);
            let wrong = if (0..343).any(holds) { Answer::No } else { Answer::Yes };
            prop_assert_ne!(feasible(&all.iter().map(poly).collect::<Vec<_>>()), wrong);
        }
    }
}
