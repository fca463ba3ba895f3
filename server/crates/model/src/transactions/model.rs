//! Our model of the best size: for each thread count, a decision tree that picks among linear regressions.

use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_trees::{DecisionTree, TreeNode};
use ndarray::{Array1, Array2};
use parlens_analysis::{Sizer, Target};
use parlens_profile::SizeInputs;
use serde::{Deserialize, Serialize};

use super::regression::{ALL, FREE, Family, Regression, Sample, sample};
use super::{Sweep, Sweeps};
use crate::tree::{Split, Tree, rounded};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Calibration {
    threads: u32,
    /// Each leaf's value is the number of a regression.
    tree: Tree,
    regressions: Vec<Regression>,
    /// The logarithms of the least and the greatest best size in training.
    range: [f64; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SizeModel {
    format: u32,
    calibrations: Vec<Calibration>,
}

pub(super) fn rows(sweeps: &[&Sweep]) -> Vec<(Sample, f64)> {
    sweeps.iter().map(|sweep| (sample(&sweep.inputs), sweep.label())).collect()
}

pub(super) fn range(rows: &[(Sample, f64)]) -> [f64; 2] {
    let labels = || rows.iter().map(|row| row.1);
    [labels().fold(f64::INFINITY, f64::min), labels().fold(f64::NEG_INFINITY, f64::max)].map(rounded)
}

pub(super) fn clamped(logarithm: f64, [least, most]: [f64; 2]) -> f64 {
    libm::exp(logarithm.max(least).min(most))
}

fn kept(node: &TreeNode<f64, usize>) -> Tree {
    let split = match node.children()[..] {
        [Some(below), Some(above)] if !node.is_leaf() => {
            let (feature, at_most) = (FREE[node.split().0], rounded(node.split().1));
            Some(Box::new(Split { feature, at_most, below: kept(below), above: kept(above) }))
        }
        _ => None,
    };
    Tree { value: node.prediction().unwrap_or(0) as f64, split }
}

impl Calibration {
    pub fn fit(threads: u32, sweeps: &[&Sweep]) -> Result<Calibration> {
        let rows = rows(sweeps);
        let family = Family::learn(sweeps)?;
        let choices: Vec<(bool, f64)> = sweeps.iter().map(|sweep| family.choice(sweep)).collect();
        let mean = crate::metrics::spread(choices.iter().map(|choice| choice.1)).0;
        let classes: Array1<usize> = choices.iter().map(|choice| usize::from(choice.0)).collect();
        // linfa-trees breaks a tie between classes by hash order, so one class weighs slightly more.
        let weights =
            choices.iter().map(|&(second, gain)| (gain / mean * if second { 1.0 } else { 1.001 }) as f32).collect();
        let records = Array2::from_shape_fn((rows.len(), FREE.len()), |(row, at)| rows[row].0[FREE[at]]);
        let dataset = Dataset::new(records, classes).with_weights(weights);
        let tree = kept(DecisionTree::params().max_depth(Some(5)).min_weight_leaf(4.0).fit(&dataset)?.root_node());
        let regressions = family.0;
        Ok(Calibration { threads, tree, regressions, range: range(&rows) })
    }

    pub fn predict(&self, inputs: &SizeInputs) -> f64 {
        let sample = sample(inputs);
        let regression = &self.regressions[(self.tree.value_for(&sample) as usize).min(self.regressions.len() - 1)];
        clamped(regression.predict(&sample), self.range)
    }
}

impl SizeModel {
    pub fn train(sweeps: &Sweeps) -> Result<SizeModel> {
        let fitted = sweeps.by_threads()?.into_iter().map(|(threads, rows)| Calibration::fit(threads, &rows));
        Ok(SizeModel { format: FORMAT, calibrations: fitted.collect::<Result<_>>()? })
    }

    pub fn bundled() -> Result<&'static SizeModel> {
        static MODEL: OnceLock<Result<SizeModel>> = OnceLock::new();
        let model = MODEL.get_or_init(|| SizeModel::decode(include_bytes!("../../data/transactions.json")));
        model.as_ref().map_err(|error| anyhow!("the bundled size model is damaged: {error}"))
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok([serde_json::to_vec(self)?, b"\n".into()].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<SizeModel> {
        let mut model: SizeModel = serde_json::from_slice(bytes)?;
        ensure!(model.format <= FORMAT, "it has format {}, which needs a newer parlens", model.format);
        let is_whole = |one: &mut Calibration| {
            let bounded = one.range.iter().all(|end| (0.0..40.0).contains(end));
            bounded && one.threads > 0 && !one.regressions.is_empty() && one.tree.renumber(ALL).is_some()
        };
        ensure!(
            !model.calibrations.is_empty() && model.calibrations.iter_mut().all(is_whole),
            "it is not a model that `parlens train transactions` wrote"
        );
        Ok(model)
    }
}

impl Sizer for SizeModel {
    fn target(&self, inputs: &SizeInputs, threads: u32) -> Target {
        let (count, words) = super::nearest(self.calibrations.iter().map(|one| one.threads), threads);
        let calibration = self.calibrations.iter().find(|one| one.threads == count);
        let size = calibration.map_or(inputs.size, |one| one.predict(inputs));
        Target { size, model: format!("the model of the bundled runtime {words}"), advice: None }
    }
}
