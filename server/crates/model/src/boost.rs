//! Real AdaBoost (Friedman, Hastie and Tibshirani, 2000) over weighted linfa trees, and Platt scaling.

use anyhow::Result;
use linfa::ParamGuard;
use linfa::composing::platt_scaling::{Platt, platt_newton_method};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::tree::{Binned, Growth, Tree, rounded};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Boosting {
    pub depth: usize,
    pub rate: f64,
    pub rounds: usize,
    /// How many features each tree may choose from, drawn anew for each.
    pub features_per_tree: usize,
    pub least_leaf: f32,
}

pub(crate) struct Ensemble {
    pub trees: Vec<Tree>,
    /// Each feature's part of the impurity that the trees removed.
    pub importance: Vec<f64>,
}

impl Boosting {
    pub fn fit(&self, data: &Binned, seed: u64) -> Result<Ensemble> {
        let (mut random, mut features) = (fastrand::Rng::with_seed(seed), data.features());
        anyhow::ensure!(!features.is_empty(), "all of the rows have the same features");
        let mut weights = vec![1.0; data.labels.len()];
        let mut ensemble = Ensemble { trees: Vec::new(), importance: Vec::new() };
        for _ in 0..self.rounds {
            random.shuffle(&mut features);
            let features = &features[..self.features_per_tree.min(features.len())];
            let Boosting { depth, least_leaf, rate, .. } = *self;
            let grown = Growth { data, weights: &weights, features, depth, least_leaf, rate }.grow()?;
            for ((weight, value), &label) in weights.iter_mut().zip(&grown.values).zip(&data.labels) {
                *weight *= libm::exp(if label { -value } else { *value });
            }
            let mean = weights.iter().sum::<f64>() / weights.len() as f64;
            weights.iter_mut().for_each(|weight| *weight /= mean);
            ensemble.importance.resize(grown.importance.len(), 0.0);
            ensemble.importance.iter_mut().zip(grown.importance).for_each(|(sum, more)| *sum += more);
            ensemble.trees.push(grown.tree);
        }
        let total = ensemble.importance.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        ensemble.importance.iter_mut().for_each(|part| *part /= total);
        Ok(ensemble)
    }
}

/// Above zero where the trees say yes.
pub(crate) fn margin(trees: &[Tree], sample: &[f64]) -> f64 {
    trees.iter().map(|tree| tree.value_for(sample)).sum()
}

/// The sigmoid that turns a margin into a probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    slope: f64,
    offset: f64,
}

impl Calibration {
    pub fn fit(margins: &[f64], labels: &[bool]) -> Result<Calibration> {
        let parameters = Platt::<f64, ()>::params().maxiter(1000).check()?;
        let (slope, offset) = platt_newton_method(ArrayView1::from(margins), ArrayView1::from(labels), &parameters)?;
        Ok(Calibration { slope: rounded(-slope), offset: rounded(-offset) })
    }

    pub fn probability(&self, margin: f64) -> f64 {
        1.0 / (1.0 + libm::exp(-(self.slope * margin + self.offset)))
    }
}
