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

/// The classes of the single regression's error: large and negative, small, and large and positive.
pub(super) const CLASSES: usize = 3;
const LARGE_ERROR: f64 = 1.5;
const REFITS: usize = 8;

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

    pub fn class(&self, row: &(Sample, f64)) -> usize {
        let error = self.predict(&row.0) - row.1;
        usize::from(error > -LARGE_ERROR) + usize::from(error > LARGE_ERROR)
    }

    /// Fits the best sizes, and then repeatedly the good sizes nearest to the fit, since only the time counts.
    pub fn learn(sweeps: &[&Sweep], used: &[usize]) -> Result<Regression> {
        let mut rows = super::model::rows(sweeps);
        for _ in 0..REFITS {
            let fitted = Regression::fit(&rows, used)?;
            rows.iter_mut().zip(sweeps).for_each(|(row, sweep)| row.1 = sweep.label_near(fitted.predict(&row.0)));
        }
        Regression::fit(&rows, used)
    }

    /// A regression for each class, from the sweeps that `select` sends there. This one serves a class with few.
    pub fn family(&self, sweeps: &[&Sweep], select: &dyn Fn(&Sample) -> usize) -> Result<Vec<Regression>> {
        let member = |class| {
            let own: Vec<_> = sweeps.iter().copied().filter(|sweep| select(&sample(&sweep.inputs)) == class).collect();
            if own.len() < 20 { Ok(self.clone()) } else { Regression::learn(&own, ALL) }
        };
        (0..CLASSES).map(member).collect()
    }
}
