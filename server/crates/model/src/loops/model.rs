//! The model that scores loops: boosted trees, tuned and calibrated on programs that they did not see.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use parlens_analysis::{FEATURES, Features, Score, Scorer};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Row, ensure_both_classes, picked, samples};
use crate::boost::{Boosting, Calibration, margin};
use crate::folds;
use crate::metrics::Scores;
use crate::tree::{Binned, Tree};

const FORMAT: u32 = 1;
const FOLDS: usize = 5;
const ROUNDS: [usize; 3] = [80, 160, 240];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopModel {
    format: u32,
    /// The names of the features, in the order in which the trees number them.
    features: Vec<String>,
    boosting: Boosting,
    calibration: Calibration,
    /// The probability from which a loop is worthwhile.
    threshold: f64,
    trees: Vec<Tree>,
}

/// A trained model, with what its training showed.
pub struct Trained {
    pub model: LoopModel,
    /// The cross-validated F1 of the chosen settings. It flatters them, since it chose them.
    pub f1: f64,
    pub(super) importance: Vec<f64>,
}

/// The features that the trees leave out. A default profile only samples the dependences that cross a
/// loop's border; the critical path takes a reduction for a chain; the rest tell programs apart, not loops.
const UNUSED: [&str; 7] =
    ["incoming", "outgoing", "critical_path", "estimated_speedup", "outer_trips", "inner_trips", "real_numbers"];
/// The features of which more can only speak for a pragma, and those of which more can only speak against.
const FOR: [&str; 7] = ["instructions", "share", "iterations", "trips", "work_per_entry", "height", "entry_share"];
const AGAINST: [&str; 5] = ["verdict", "hindrance", "depth", "inside", "widest_outer"];

fn prepared(rows: &[&Row]) -> Binned {
    let among = |starts: &[&str], at: usize| starts.iter().any(|start| FEATURES[at].0.starts_with(start));
    let used: Vec<usize> = (0..FEATURES.len()).filter(|&at| !among(&UNUSED, at)).collect();
    let mut data = Binned::new(&samples(rows), &used);
    for (at, direction) in data.directions.iter_mut().enumerate() {
        *direction = f64::from(i8::from(among(&FOR, at)) - i8::from(among(&AGAINST, at)));
    }
    data
}

fn boosting(rounds: usize, rows: usize) -> Boosting {
    Boosting { depth: 5, rounds, rate: 0.07, features_per_tree: 7, least_leaf: (rows / 60).max(2) as f32 }
}

/// The rows of `all` that are outside `held`'s families and have no twin in it.
pub(super) fn apart_from<'r>(all: &[&'r Row], held: &[&Row]) -> Vec<&'r Row> {
    let families: BTreeSet<&String> = held.iter().map(|row| &row.family).collect();
    let twins: BTreeSet<&String> = held.iter().map(|row| &row.text_hash).collect();
    picked(all, |at| !families.contains(&all[at].family) && !twins.contains(&all[at].text_hash))
}

/// For each of [`ROUNDS`], the margin of each row by trees that saw nothing of its fold.
fn unseen_margins(rows: &[&Row], seed: u64) -> Result<Vec<Vec<f64>>> {
    let by_family = rows.iter().map(|row| &row.family).collect::<BTreeSet<_>>().len() >= FOLDS;
    let groups: Vec<_> = rows.iter().map(|row| (&row.family, (!by_family).then_some(&row.function))).collect();
    let places = folds::grouped(&groups, FOLDS, seed);
    let fit = |fold: usize| {
        let training = match by_family {
            true => apart_from(rows, &picked(rows, |at| places[at] == fold)),
            false => picked(rows, |at| places[at] != fold),
        };
        let fitted = boosting(ROUNDS[ROUNDS.len() - 1], training.len()).fit(&prepared(&training), seed);
        Ok(fitted.context("there are too few different functions to validate on; collect more programs")?.trees)
    };
    let fitted: Vec<Vec<Tree>> = (0..FOLDS).into_par_iter().map(fit).collect::<Result<_>>()?;
    let margins = |rounds: usize| {
        rows.iter().zip(&places).map(|(row, &fold)| margin(&fitted[fold][..rounds], &row.features.0)).collect()
    };
    Ok(ROUNDS.map(margins).into())
}

impl LoopModel {
    /// The model inside the binary.
    pub fn bundled() -> Result<&'static LoopModel> {
        static BUNDLED: LazyLock<Result<LoopModel>> =
            LazyLock::new(|| LoopModel::decode(include_bytes!("../../data/loops.json")));
        BUNDLED.as_ref().map_err(|error| anyhow::anyhow!("the bundled loop model is unusable: {error:#}"))
    }

    pub fn train(rows: &[&Row], seed: u64) -> Result<Trained> {
        ensure_both_classes(rows)?;
        let labels: Vec<bool> = rows.iter().map(|row| row.has_pragma).collect();
        // Log loss chooses the trees, since it is steadier than F1 over so few programs.
        let mut candidates = Vec::new();
        for (rounds, margins) in ROUNDS.into_iter().zip(unseen_margins(rows, seed)?) {
            let calibration = Calibration::fit(&margins, &labels)?;
            let chances: Vec<f64> = margins.iter().map(|&margin| calibration.probability(margin)).collect();
            let surprise = |(chance, &label): (&f64, &bool)| -libm::log(if label { *chance } else { 1.0 - chance });
            let loss: f64 = chances.iter().zip(&labels).map(surprise).sum();
            candidates.push((loss, boosting(rounds, rows.len()), calibration, chances));
        }
        let (_, boosting, calibration, chances) =
            candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).context("the grid is empty")?;
        let f1 = |threshold: f64| Scores::of(chances.iter().map(|&own| own >= threshold).zip(labels.clone())).f1;
        // For calibrated scores the best threshold is half of the best F1 (Lipton, Elkan and Narayanaswamy, 2014).
        let threshold = (50.0 * (1..20).map(|step| f1(f64::from(step) / 20.0)).fold(0.0, f64::max)).round() / 100.0;
        let ensemble = boosting.fit(&prepared(rows), seed)?;
        let features = FEATURES.iter().map(|feature| feature.0.into()).collect();
        let model = LoopModel { format: FORMAT, features, boosting, calibration, threshold, trees: ensemble.trees };
        Ok(Trained { model, f1: f1(threshold), importance: ensemble.importance })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok([serde_json::to_vec(self)?, vec![b'\n']].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<LoopModel> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let text = &encoding_rs::UTF_8.decode(bytes).0;
        let damaged = "it is not a model that `parlens train loops` wrote";
        let Version { format } = serde_json::from_str(text).context(damaged)?;
        ensure!(format <= FORMAT, "it has format {format}, which needs a newer parlens");
        let mut model: LoopModel = serde_json::from_str(text).context(damaged)?;
        let position = |name: &String| {
            Features::position(name)
                .with_context(|| format!("it uses the feature `{name}`, which needs a newer parlens"))
        };
        let numbers: Vec<usize> = model.features.iter().map(position).collect::<Result<_>>()?;
        model.trees.iter_mut().try_for_each(|tree| tree.renumber(&numbers)).context(damaged)?;
        model.features = FEATURES.iter().map(|feature| feature.0.into()).collect();
        Ok(model)
    }

    /// Its settings, for a message.
    pub fn describe(&self) -> String {
        let Boosting { rounds, depth, .. } = self.boosting;
        format!("{rounds} trees of depth {depth}, threshold {}", self.threshold)
    }
}

impl Scorer for LoopModel {
    fn score(&self, features: &Features) -> Score {
        let mut effects = [0.0; FEATURES.len()];
        let credit = &mut |feature: usize, effect: f64| effects[feature] += effect;
        let probability =
            self.calibration.probability(self.trees.iter().map(|tree| tree.explain(&features.0, credit)).sum());
        let mut weights: Vec<(usize, f64)> = effects.into_iter().enumerate().filter(|one| one.1 != 0.0).collect();
        weights.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        weights.truncate(3);
        Score { probability, worthwhile: probability >= self.threshold, weights }
    }
}
