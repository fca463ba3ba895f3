//! Decision trees: grown by linfa-trees, and kept with the class weights that it does not report.

use anyhow::Result;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_trees::{DecisionTree, TreeNode};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

/// The most thresholds that are tried for one feature.
const BINS: usize = 256;

/// Samples with each feature as a rank, since linfa-trees takes values within 1e-5 for equal.
pub(crate) struct Binned {
    ranks: Array2<f32>,
    cuts: Vec<Vec<f64>>,
    pub labels: Vec<bool>,
    /// For each feature, 1 if more of it may only raise a tree's value, -1 if only lower it, else 0.
    pub directions: Vec<f64>,
}

impl Binned {
    /// Only the features in `used` get cuts, so no tree looks at the others.
    pub fn new(samples: &[(&[f64], bool)], used: &[usize]) -> Binned {
        let cut = |feature: usize| {
            let mut values: Vec<f64> = samples.iter().map(|sample| sample.0[feature]).collect();
            values.sort_by(f64::total_cmp);
            values.dedup();
            let between = values.windows(2).filter(|_| used.contains(&feature)).map(|pair| pair[0].midpoint(pair[1]));
            between.step_by(values.len().div_ceil(BINS)).collect::<Vec<f64>>()
        };
        let cuts: Vec<Vec<f64>> = (0..samples.first().map_or(0, |sample| sample.0.len())).map(cut).collect();
        let rank =
            |(row, feature): (usize, usize)| cuts[feature].partition_point(|&cut| cut < samples[row].0[feature]) as f32;
        let ranks = Array2::from_shape_fn((samples.len(), cuts.len()), rank);
        Binned {
            ranks,
            directions: vec![0.0; cuts.len()],
            cuts,
            labels: samples.iter().map(|sample| sample.1).collect(),
        }
    }

    /// The features that can split the samples.
    pub fn features(&self) -> Vec<usize> {
        (0..self.cuts.len()).filter(|&feature| !self.cuts[feature].is_empty()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    /// Half the log-odds of the samples that reach this node, or that times a learning rate.
    pub value: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Box<Split>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Split {
    pub feature: usize,
    pub at_most: f64,
    pub below: Tree,
    pub above: Tree,
}

/// How to grow one tree.
pub(crate) struct Growth<'a> {
    pub data: &'a Binned,
    /// One for each sample, with a mean near 1.
    pub weights: &'a [f64],
    pub features: &'a [usize],
    pub depth: usize,
    pub least_leaf: f32,
    pub rate: f64,
}

/// A grown tree, its value for each sample, and the weighted Gini impurity that each feature removed.
pub(crate) struct Grown {
    pub tree: Tree,
    pub values: Vec<f64>,
    pub importance: Vec<f64>,
}

/// Keeps a stored model short, and the same on every machine.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e5).round() / 1e5
}

impl Growth<'_> {
    pub fn grow(&self) -> Result<Grown> {
        let Growth { data, weights, features, .. } = *self;
        // linfa-trees breaks a tie between classes by hash order, so one class weighs slightly more.
        let tilted = |(weight, &label): (&f64, &bool)| (weight * if label { 1.0 + 1.0 / 1024.0 } else { 1.0 }) as f32;
        let dataset = Dataset::new(data.ranks.select(Axis(1), features), Array1::from(data.labels.clone()))
            .with_weights(weights.iter().zip(&data.labels).map(tilted).collect());
        let fitted =
            DecisionTree::params().max_depth(Some(self.depth)).min_weight_leaf(self.least_leaf).fit(&dataset)?;
        let leaf = Tree { value: 0.0, split: None };
        let mut grown = Grown { tree: leaf, values: vec![0.0; weights.len()], importance: vec![0.0; data.cuts.len()] };
        grown.tree = self.node(fitted.root_node(), (0..weights.len()).collect(), &mut grown).0;
        Ok(grown)
    }

    /// The value of a node with these rows, and its impurity times its weight.
    fn weigh(&self, rows: &[usize]) -> (f64, f64) {
        let mut sums = [0.0; 2];
        rows.iter().for_each(|&row| sums[usize::from(self.data.labels[row])] += self.weights[row]);
        let [no, yes] = sums;
        // Laplace's rule keeps a pure leaf finite.
        let value = rounded(self.rate * 0.5 * libm::log((yes + 1.0) / (no + 1.0)));
        (value, 2.0 * yes * no / (yes + no).max(f64::MIN_POSITIVE))
    }

    /// Gives the node, and its impurity times its weight.
    fn node(&self, fitted: &TreeNode<f32, bool>, rows: Vec<usize>, grown: &mut Grown) -> (Tree, f64) {
        let (value, impurity) = self.weigh(&rows);
        let (feature, rank) = (self.features[fitted.split().0], fitted.split().1);
        let (below, above): (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| self.data.ranks[(row, feature)] <= rank);
        let is_perverse = self.data.directions[feature] * (self.weigh(&above).0 - self.weigh(&below).0) < 0.0;
        let (&[Some(left), Some(right)], false) = (&fitted.children()[..], is_perverse) else {
            rows.iter().for_each(|&row| grown.values[row] = value);
            return (Tree { value, split: None }, impurity);
        };
        let (below, above) = (self.node(left, below, grown), self.node(right, above, grown));
        grown.importance[feature] += impurity - below.1 - above.1;
        let split = Split { feature, at_most: self.data.cuts[feature][rank as usize], below: below.0, above: above.0 };
        (Tree { value, split: Some(Box::new(split)) }, impurity)
    }
}

impl Tree {
    /// The leaf's value. `credit` is told how far each split on the way moved it (Saabas's attribution).
    pub fn explain(&self, sample: &[f64], credit: &mut impl FnMut(usize, f64)) -> f64 {
        let mut node = self;
        while let Some(split) = &node.split {
            let next = if sample[split.feature] <= split.at_most { &split.below } else { &split.above };
            credit(split.feature, next.value - node.value);
            node = next;
        }
        node.value
    }

    pub fn value_for(&self, sample: &[f64]) -> f64 {
        self.explain(sample, &mut |_, _| {})
    }

    /// Renumbers the features; `None` if one has no new number.
    pub fn renumber(&mut self, numbers: &[usize]) -> Option<()> {
        let Some(split) = &mut self.split else { return Some(()) };
        split.feature = *numbers.get(split.feature)?;
        split.below.renumber(numbers).and(split.above.renumber(numbers))
    }
}
