//! The models that Xiao's thesis prints, with its limits on a size and its advice on read and write sets.
//!
//! They were fitted on TL2 and another machine, and go negative on some inputs, so the limits always apply.

use std::collections::BTreeMap;

use anyhow::Result;
use parlens_analysis::{Sizer, Target};
use parlens_profile::{SIZE_INPUTS, SizeInputs};
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Node {
    /// An equation's number in the thesis.
    Leaf(String),
    Test {
        input: String,
        op: String,
        threshold: f64,
        yes: Box<Node>,
        no: Box<Node>,
    },
}

#[derive(Clone, Deserialize)]
struct Thesis {
    /// The intercept, and then the coefficient of each of the eight inputs.
    equations: BTreeMap<String, [f64; 9]>,
    /// Each model's root for each thread count.
    models: BTreeMap<String, BTreeMap<u32, Node>>,
    keep_between: [f64; 2],
    best_read_set: BTreeMap<u32, f64>,
}

#[derive(Clone)]
pub struct Published {
    name: String,
    thesis: Thesis,
}

impl Published {
    pub const NAMES: [&str; 3] = ["xiao-naive", "xiao-single", "xiao-tree"];

    /// `None` if it is not one of [`Published::NAMES`].
    pub fn named(name: &str) -> Result<Option<Published>> {
        let thesis: Thesis = serde_json::from_str(include_str!("../../data/xiao.json"))?;
        Ok(thesis.models.contains_key(name).then(|| Published { name: name.into(), thesis }))
    }

    /// The size as the equations give it.
    fn printed(&self, node: &Node, values: &[f64; 9]) -> f64 {
        match node {
            Node::Leaf(number) => {
                let [intercept, coefficients @ ..] = self.thesis.equations[number];
                intercept + coefficients.iter().zip(values).map(|(a, b)| a * b).sum::<f64>()
            }
            Node::Test { input, op, threshold, yes, no } => {
                let value = SIZE_INPUTS.iter().position(|name| name == input).map_or(0.0, |at| values[at]);
                let holds = match op.as_str() {
                    "<=" => value <= *threshold,
                    ">=" => value >= *threshold,
                    _ => value > *threshold,
                };
                self.printed(if holds { yes } else { no }, values)
            }
        }
    }
}

impl Sizer for Published {
    fn target(&self, inputs: &SizeInputs, threads: u32) -> Target {
        let (roots, [least, most]) = (&self.thesis.models[&self.name], self.thesis.keep_between);
        let (count, words) = super::nearest(roots.keys().copied(), threads);
        let reads = self.thesis.best_read_set[&super::nearest(self.thesis.best_read_set.keys().copied(), threads).0];
        let (size, advice) = if inputs.write_set == 0.0 && inputs.read_set > 0.0 {
            (inputs.size * reads / inputs.read_set, format!("it only reads, so it is sized for a read set of {reads}"))
        } else {
            let advice = format!(
                "the thesis's best read set is {reads}; it finds the write set by timing nearby sizes, as `parlens tune` does"
            );
            (self.printed(&roots[&count], &inputs.values()), advice)
        };
        Target { size: size.max(least).min(most), model: format!("{} {words}", self.name), advice: Some(advice) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(name: &str, values: [f64; 9], threads: u32) -> Target {
        Published::named(name).unwrap().unwrap().target(&SizeInputs::from_values(values), threads)
    }

    #[test]
    fn the_tree_gives_a_size_that_the_thesis_prints() {
        // Table 4-3 has 9,776 for a transaction that is its whole loop; the other inputs are not printed.
        let found = target("xiao-tree", [78_200.0, 0.0, 1.0, 78_200.0, 0.0, 0.0, 0.0, 0.0, 0.0], 8);
        assert!((found.size - 9776.0).abs() < 2.0, "{found:?}");
    }

    #[test]
    fn a_negative_size_is_clamped_and_a_stand_in_is_named() {
        let found = target("xiao-single", [100.0, 1.0, 1.0, 1e8, 0.0, 0.0, 0.0, 0.0, 0.0], 2);
        assert_eq!((found.size, &*found.model), (3392.0, "xiao-single for 8 threads, standing in for 2"));
    }

    #[test]
    fn a_transaction_that_only_reads_is_sized_by_its_read_set() {
        assert_eq!(target("xiao-naive", [500.0, 16.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 2).size, 4000.0);
    }

    /// The equations below a node. An unknown input would count as 0, and an unknown comparison as `>`.
    fn leaves(node: &Node) -> Vec<&String> {
        match node {
            Node::Leaf(number) => vec![number],
            Node::Test { input, op, yes, no, .. } => {
                assert!(
                    SIZE_INPUTS.contains(&input.as_str()) && ["<=", ">=", ">"].contains(&op.as_str()),
                    "{input} {op}"
                );
                [leaves(yes), leaves(no)].concat()
            }
        }
    }

    #[test]
    fn every_path_ends_in_an_equation_and_every_equation_ends_a_path() {
        let Thesis { models, equations, .. } = Published::named("xiao-tree").unwrap().unwrap().thesis;
        assert!(models.keys().eq(Published::NAMES));
        let reached: std::collections::BTreeSet<_> =
            models.values().flat_map(BTreeMap::values).flat_map(leaves).collect();
        assert_eq!(Vec::from_iter(reached), Vec::from_iter(equations.keys()));
    }

    #[test]
    fn a_size_on_a_threshold_takes_the_branch_that_the_thesis_gives_it() {
        let size = |own: f64| target("xiao-tree", [own, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 8).size;
        // Equation 3-3 gives 416, which is below the least size. Then comes 3-4.
        assert_eq!([size(3074.0), size(3075.0)], [3392.0, 7196.0 + 0.824 * 3075.0]);
    }
}
