//! Linear regressions in log space, alone and as a family from which a selector picks.

use anyhow::Result;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_linear::LinearRegression;
use ndarray::{Array1, Array2};
use parlens_profile::SizeInputs;
use serde::{Deserialize, Serialize};

use super::Sweep;
use crate::metrics::spread;
use crate::tree::rounded;

pub(super) type Sample = [f64; 9];

/// The inputs of the thesis's naive model, and all of them.
pub(super) const NAIVE: &[usize] = &[0, 1, 2];
pub(super) const ALL: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7, 8];
/// The inputs that vary freely in the workloads. There a transaction follows itself, and a loop's length is a matter of timing.
pub(super) const FREE: &[usize] = &[0, 1, 2, 4, 8];

/// Where turns pay, the time still falls at the end of the sweep, so that regression aims this many times further.
const BEYOND: f64 = 8.0;
/// The slowdown that still counts as right.
pub(super) const NEAR: f64 = 1.1;
const REFITS: usize = 4;

pub(super) fn sample(inputs: &SizeInputs) -> Sample {
    let mut sample = inputs.values().map(|value| libm::log1p(value.max(0.0)));
    sample[8] = libm::log(inputs.abort_rate.clamp(0.0, 1.0) + 1e-4);
    sample
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Regression {
    intercept: f64,
    coefficients: Sample,
}

impl Regression {
    /// Ridge regression, as least squares with one added row for each input (Hoerl and Kennard, 1970).
    fn fit(rows: &[(Sample, f64)], used: &[usize]) -> Result<Regression> {
        let means: Vec<f64> = used.iter().map(|&at| spread(rows.iter().map(|row| row.0[at])).0).collect();
        let mean = spread(rows.iter().map(|row| row.1)).0;
        let records = Array2::from_shape_fn((rows.len() + used.len(), used.len()), |(row, at)| match rows.get(row) {
            Some(row) => row.0[used[at]] - means[at],
            None if row - rows.len() != at => 0.0,
            None if FREE.contains(&used[at]) => 1.5,
            None => 40.0,
        });
        let targets = Array1::from_shape_fn(records.nrows(), |row| rows.get(row).map_or(0.0, |row| row.1 - mean));
        let fitted = LinearRegression::new().with_intercept(false).fit(&Dataset::new(records, targets))?;
        let mut regression = Regression { intercept: mean, ..Regression::default() };
        for ((&at, &coefficient), mean) in used.iter().zip(fitted.params()).zip(means) {
            regression.coefficients[at] = rounded(coefficient);
            regression.intercept -= coefficient * mean;
        }
        Ok(Regression { intercept: rounded(regression.intercept), ..regression })
    }

    pub fn predict(&self, sample: &Sample) -> f64 {
        self.intercept + self.coefficients.iter().zip(sample).map(|(a, b)| a * b).sum::<f64>()
    }

    /// Fits the sweeps' `start` sizes, and then repeatedly the good sizes nearest to the fit, since only the time counts.
    pub fn learn(sweeps: &[&Sweep], used: &[usize], start: fn(&Sweep) -> f64) -> Result<Regression> {
        let mut rows: Vec<_> = sweeps.iter().map(|sweep| (sample(&sweep.inputs), start(sweep))).collect();
        for _ in 0..REFITS {
            let fitted = Regression::fit(&rows, used)?;
            rows.iter_mut().zip(sweeps).for_each(|(row, sweep)| row.1 = sweep.label_near(fitted.predict(&row.0)));
        }
        Regression::fit(&rows, used)
    }
}

/// A regression for each valley of a sweep: the sizes at which threads overlap, and those at which they take turns.
pub(super) struct Family(pub Vec<Regression>);

impl Family {
    pub fn learn(sweeps: &[&Sweep]) -> Result<Family> {
        let (turns, overlap): (Vec<&Sweep>, Vec<&Sweep>) = sweeps.iter().partition(|sweep| sweep.prefers_turns());
        let first = Regression::learn(if overlap.is_empty() { sweeps } else { &overlap }, ALL, Sweep::first_valley)?;
        let largest = |sweep: &&Sweep| (sample(&sweep.inputs), libm::log(sweep.largest_size() * BEYOND));
        let rows: Vec<_> = turns.iter().map(largest).collect();
        let second = if rows.is_empty() { first.clone() } else { Regression::fit(&rows, ALL)? };
        Ok(Family(vec![first, second]))
    }

    /// Whether the second regression serves a sweep better, and by how much. A miss by over 10% costs 1.
    pub fn choice(&self, sweep: &Sweep) -> (bool, f64) {
        let [first, second] = [0, 1].map(|at| {
            let slowdown = sweep.slowdown(libm::exp(self.0[at].predict(&sample(&sweep.inputs))));
            f64::from(u8::from(slowdown > NEAR)) + 0.2 * libm::log(slowdown)
        });
        (second < first, (first - second).abs() + 0.01)
    }
}
