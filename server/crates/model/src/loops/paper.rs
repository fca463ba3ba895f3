//! The experiment of Fried, Li, Jannesari and Wolf (2013): three learners on sixteen features, tuned by
//! grid search, with a fifth of the loops held out by function.

use std::fmt::Write;

use anyhow::{Context, Result};
use parlens_analysis::{FEATURES, PAPER_FEATURES};
use rayon::prelude::*;
use serde_json::json;

use super::{Evaluation, Row, Table, ensure_both_classes, picked, samples};
use crate::boost::{Boosting, Calibration, margin};
use crate::folds;
use crate::metrics::{self, Scores, spread};
use crate::plots::{self, Axis, Figure};
use crate::svm::Machine;
use crate::tree::Binned;

const FOLDS: usize = 4;
/// The importance from which a feature is among the top ones.
const TOP: f64 = 0.08;

#[derive(Clone, Copy, PartialEq)]
enum Learner {
    Svm,
    Tree,
    AdaBoost,
}

const LEARNERS: [Learner; 3] = [Learner::Svm, Learner::Tree, Learner::AdaBoost];

struct Fitted {
    margin: Box<dyn Fn(&Row) -> f64>,
    importance: Vec<f64>,
}

impl Learner {
    fn name(self) -> &'static str {
        ["SVM", "Decision tree", "AdaBoost"][self as usize]
    }

    /// The name and the values of each of its two settings.
    fn grid(self) -> [(&'static str, &'static [f64]); 2] {
        match self {
            Learner::Svm => [("C", &[4.0, 64.0, 1024.0, 16384.0]), ("gamma", &[0.0625, 0.5, 4.0, 32.0])],
            Learner::Tree => [("depth", &[2.0, 4.0, 8.0, 13.0]), ("features", &[6.0, 11.0, 16.0])],
            Learner::AdaBoost => [("depth", &[1.0, 3.0, 5.0]), ("rate", &[0.25, 1.0])],
        }
    }

    fn settings(self) -> Vec<[f64; 2]> {
        let [rows, columns] = self.grid();
        rows.1.iter().flat_map(|&first| columns.1.iter().map(move |&second| [first, second])).collect()
    }

    fn fit(self, rows: &[&Row], used: &[usize], [first, second]: [f64; 2], seed: u64) -> Result<Fitted> {
        let tree =
            Boosting { depth: first as usize, rate: 1.0, rounds: 1, features_per_tree: used.len(), least_leaf: 1.0 };
        let boosting = match self {
            Learner::Svm => {
                let machine = Machine::fit(&samples(rows), used, first, second)?;
                return Ok(Fitted {
                    margin: Box::new(move |row| machine.margin(&row.features.0)),
                    importance: Vec::new(),
                });
            }
            Learner::Tree => Boosting { features_per_tree: second as usize, ..tree },
            Learner::AdaBoost => Boosting { rate: second, rounds: 50, ..tree },
        };
        let ensemble = boosting.fit(&Binned::new(&samples(rows), used), seed)?;
        let margin = Box::new(move |row: &Row| margin(&ensemble.trees, &row.features.0));
        Ok(Fitted { margin, importance: ensemble.importance })
    }
}

/// One learner on one split.
struct Trial {
    /// The cross-validated F1 of each setting.
    grid: Vec<f64>,
    scores: Scores,
    /// The Platt-scaled probability and the label of each held-out loop.
    chances: Vec<(f64, bool)>,
    importance: Vec<f64>,
}

fn by_function(rows: &[&Row], folds: usize, seed: u64) -> Vec<usize> {
    folds::grouped(&rows.iter().map(|row| (&row.program, &row.file, &row.function)).collect::<Vec<_>>(), folds, seed)
}

fn trial(learner: Learner, [training, held]: [&[&Row]; 2], used: &[usize], seed: u64) -> Result<Trial> {
    let (places, labels) = (by_function(training, FOLDS, seed), training.iter().map(|row| row.has_pragma));
    let validate = |setting: [f64; 2]| {
        let fit = |fold: usize| learner.fit(&picked(training, |at| places[at] != fold), used, setting, seed);
        let fitted: Vec<Fitted> = (0..FOLDS).map(fit).collect::<Result<_>>()?;
        let margins: Vec<f64> = training.iter().zip(&places).map(|(row, &fold)| (fitted[fold].margin)(row)).collect();
        Ok((Scores::of(margins.iter().map(|&margin| margin > 0.0).zip(labels.clone())).f1, setting, margins))
    };
    let tried: Vec<(f64, [f64; 2], Vec<f64>)> = learner.settings().into_iter().map(validate).collect::<Result<_>>()?;
    let (_, setting, margins) = tried.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)).context("the grid is empty")?;
    let calibration = Calibration::fit(margins, &labels.collect::<Vec<_>>())?;
    let fitted = learner.fit(training, used, *setting, seed)?;
    let margins: Vec<(f64, bool)> = held.iter().map(|row| ((fitted.margin)(row), row.has_pragma)).collect();
    Ok(Trial {
        grid: tried.iter().map(|one| one.0).collect(),
        scores: Scores::of(margins.iter().map(|&(margin, label)| (margin > 0.0, label))),
        chances: margins.iter().map(|&(margin, label)| (calibration.probability(margin), label)).collect(),
        importance: fitted.importance,
    })
}

/// Each learner with all features, and then each with the top ones.
fn split(rows: &[&Row], seed: u64) -> Result<Vec<Trial>> {
    let places = by_function(rows, 5, seed);
    let (training, held) = (picked(rows, |at| places[at] != 0), picked(rows, |at| places[at] == 0));
    ensure_both_classes(&training)?;
    let each = |used: &[usize]| -> Result<Vec<Trial>> {
        LEARNERS.iter().map(|&learner| trial(learner, [&training, &held], used, seed)).collect()
    };
    let mut top: Vec<usize> = (0..PAPER_FEATURES).collect();
    let mut trials = each(&top)?;
    let importance = &trials[Learner::AdaBoost as usize].importance;
    let least = importance.iter().copied().fold(0.0, f64::max).min(TOP);
    top.retain(|&feature| importance[feature] >= least);
    trials.extend(each(&top)?);
    Ok(trials)
}

/// Runs the experiment on these programs, or on all, once for each seed from 0.
pub fn paper(table: &Table, programs: &[String], seeds: u64) -> Result<Evaluation> {
    table.ensure_programs(programs)?;
    let rows: Vec<&Row> =
        table.rows.iter().filter(|row| programs.is_empty() || programs.contains(&row.program)).collect();
    let splits: Vec<Vec<Trial>> = (0..seeds).into_par_iter().map(|seed| split(&rows, seed)).collect::<Result<_>>()?;
    let with = rows.iter().filter(|row| row.has_pragma).count();
    let mut summary =
        format!("{} loops, {with} with a pragma. Mean and standard deviation over {seeds} splits.\n\n", rows.len());
    summary += "| Model | Features | Precision | Recall | F1 | Accuracy | ROC area |\n|---|---|---|---|---|---|---|\n";
    let (mut files, mut results, mut curves) = (Vec::new(), Vec::new(), Vec::new());
    for (at, learner) in LEARNERS.iter().cycle().take(2 * LEARNERS.len()).enumerate() {
        let (name, features) = (learner.name(), if at < LEARNERS.len() { "all" } else { "top" });
        let trials = splits.iter().map(|trials| &trials[at]);
        let measures: [fn(&Trial) -> f64; 5] = [
            |trial| trial.scores.precision,
            |trial| trial.scores.recall,
            |trial| trial.scores.f1,
            |trial| trial.scores.accuracy,
            |trial| metrics::Roc::of(&trial.chances).area,
        ];
        let spreads = measures.map(|measure| spread(trials.clone().map(measure)));
        let cells = spreads.map(|(mean, deviation)| format!("{mean:.2} ± {deviation:.2}")).join(" | ");
        writeln!(summary, "| {name} | {features} | {cells} |")?;
        let [precision, recall, f1, accuracy, area] =
            spreads.map(|(mean, deviation)| json!({ "mean": mean, "deviation": deviation }));
        results.push(json!({ "model": name, "features": features, "precision": precision, "recall": recall, "f1": f1, "accuracy": accuracy, "roc_area": area }));
        if at < LEARNERS.len() {
            curves.push((
                name.into(),
                metrics::Roc::of(&trials.clone().flat_map(|trial| trial.chances.clone()).collect::<Vec<_>>()).curve,
            ));
            let [rows, columns] = learner
                .grid()
                .map(|(name, values)| values.iter().map(|value| format!("{name} {value}")).collect::<Vec<_>>());
            let cells: Vec<f64> = (0..rows.len() * columns.len())
                .map(|cell| spread(trials.clone().map(|trial| trial.grid[cell])).0)
                .collect();
            let file = format!("paper-grid-{}", name.to_lowercase().replace(' ', "-"));
            files.push(plots::heat_map(&file, &format!("{name}: cross-validated F1"), [&rows, &columns], &cells)?);
        }
    }
    let boosted = splits.iter().map(|trials| &trials[Learner::AdaBoost as usize].importance);
    let importance: Vec<(&str, f64)> =
        (0..PAPER_FEATURES).map(|at| (FEATURES[at].0, spread(boosted.clone().map(|all| all[at])).0)).collect();
    let named: std::collections::BTreeMap<_, _> = importance.iter().copied().collect();
    let metrics =
        json!({ "loops": rows.len(), "with_pragma": with, "seeds": seeds, "models": results, "importance": named });
    files.extend([
        Figure { name: "paper.json".into(), text: serde_json::to_string_pretty(&metrics)? },
        plots::lines(
            "paper-roc",
            "Held-out loops of all splits",
            [Axis::unit("false positive rate"), Axis::unit("true positive rate")],
            &curves,
        )?,
        plots::bars("paper-importance", "Importance in AdaBoost", importance)?,
    ]);
    Ok(Evaluation { summary, files })
}
