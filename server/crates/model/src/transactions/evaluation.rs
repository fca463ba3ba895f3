//! Compares the ways to predict a size, on workloads that each was not trained on.
//!
//! A prediction is scored by the time measured at its size, since sizes far apart can be equally fast.

use std::fmt::Write;

use anyhow::Result;
use parlens_analysis::Sizer;

use super::model::{Calibration, clamped, range, rows};
use super::regression::{ALL, FREE, Family, NAIVE, NEAR, Regression, Sample, sample};
use super::{Published, Sweep, Sweeps};
use crate::boost::{Boosting, margin};
use crate::loops::Evaluation;
use crate::plots::{self, Axis};
use crate::svm::Machine;
use crate::tree::Binned;
use crate::{Figure, folds};

const FOLDS: usize = 5;

type Predictor = Box<dyn Fn(&Sweep) -> f64>;
type Margin = Box<dyn Fn(&Sample) -> f64>;
type Learner<'l> = &'l dyn Fn(&[(&[f64], bool)]) -> Result<Margin>;

fn near(slowdowns: &[f64]) -> f64 {
    slowdowns.iter().filter(|&&slowdown| slowdown <= NEAR).count() as f64 / slowdowns.len().max(1) as f64
}

/// The family's regressions, picked by a learner that takes no weights, and so sees only the sweeps where the choice matters.
fn selected(sweeps: &[&Sweep], learn: Learner) -> Result<Predictor> {
    let (family, rows) = (Family::learn(sweeps)?, rows(sweeps));
    let choices = rows.iter().zip(sweeps).map(|(row, sweep)| (&row.0[..], family.choice(sweep)));
    let samples: Vec<(&[f64], bool)> =
        choices.filter(|one| one.1.1 > 0.5).map(|(sample, choice)| (sample, choice.0)).collect();
    let seconds = samples.iter().filter(|one| one.1).count();
    let margin = if seconds == 0 || seconds == samples.len() {
        Box::new(move |_: &Sample| seconds as f64)
    } else {
        learn(&samples)?
    };
    let range = range(&rows);
    Ok(Box::new(move |sweep| {
        let sample = sample(&sweep.inputs);
        clamped(family.0[usize::from(margin(&sample) > 0.0)].predict(&sample), range)
    }))
}

fn contenders(threads: u32, sweeps: &[&Sweep], seed: u64) -> Result<Vec<(&'static str, Predictor)>> {
    let rows = rows(sweeps);
    let (single, range) = (Regression::learn(sweeps, ALL, Sweep::label)?, range(&rows));
    let alone = |regression: Regression| -> Predictor {
        Box::new(move |sweep| clamped(regression.predict(&sample(&sweep.inputs)), range))
    };
    let merit = |size: &f64| near(&sweeps.iter().map(|sweep| sweep.slowdown(*size)).collect::<Vec<_>>());
    let sizes = (16..88).map(|quarter| libm::exp2(f64::from(quarter) / 4.0));
    let constant = sizes.max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or(1.0);
    let svm = selected(sweeps, &|samples| {
        let machine = Machine::fit(samples, FREE, 4.0, 0.3)?;
        Ok(Box::new(move |sample| machine.margin(sample)))
    })?;
    let boosted = selected(sweeps, &|samples| {
        let boosting = Boosting { depth: 2, rate: 0.3, rounds: 40, features_per_tree: FREE.len(), least_leaf: 4.0 };
        let trees = boosting.fit(&Binned::new(samples, FREE), seed)?.trees;
        Ok(Box::new(move |sample| margin(&trees, sample)))
    })?;
    let ours = Calibration::fit(threads, sweeps)?;
    let mut all: Vec<(&str, Predictor)> = vec![
        ("Multiple regression, tree", Box::new(move |sweep| ours.predict(&sweep.inputs))),
        ("Multiple regression, SVM", svm),
        ("Multiple regression, AdaBoost", boosted),
        ("Single regression", alone(single)),
        ("Naive regression", alone(Regression::learn(sweeps, NAIVE, Sweep::label)?)),
        ("Best constant", Box::new(move |_| constant)),
        ("Size left as it is", Box::new(|sweep| sweep.inputs.size)),
    ];
    for name in Published::NAMES {
        if let Some(model) = Published::named(name)? {
            all.push((name, Box::new(move |sweep| model.target(&sweep.inputs, threads).size)));
        }
    }
    Ok(all)
}

/// Six sweeps, from the workload that wants the smallest transactions to the one that wants the largest.
fn plot(threads: u32, sweeps: &[&Sweep]) -> Result<Figure> {
    let mut sorted = sweeps.to_vec();
    sorted.sort_by(|a, b| a.label().total_cmp(&b.label()));
    let curve = |sixth: usize| {
        let sweep = sorted[(2 * sixth + 1) * sorted.len() / 12];
        let point = |(at, time): (usize, &f64)| (libm::log2(sweep.step_size()) + at as f64, sweep.best_time() / time);
        let name = format!("step of {:.0}, gap of {:.0}", sweep.step_size(), sweep.inputs.gap);
        (name, sweep.times.iter().enumerate().map(point).collect())
    };
    let size =
        Axis { title: "instructions in a transaction", range: 4.0..21.0, label: &|at| format!("{:.0}", at.exp2()) };
    let (name, title) = (format!("sweeps-{threads}"), format!("Sweeps on {threads} threads, bundled runtime"));
    plots::lines(&name, &title, [size, Axis::unit("speed over the best")], &(0..6).map(curve).collect::<Vec<_>>())
}

/// Cross-validates each design, with all rows of a workload in one fold.
pub fn evaluate(sweeps: &Sweeps, seed: u64) -> Result<Evaluation> {
    let mut evaluation = Evaluation { summary: String::new(), files: Vec::new() };
    for (threads, all) in sweeps.by_threads()? {
        let places = folds::grouped(&all.iter().map(|sweep| sweep.workload).collect::<Vec<_>>(), FOLDS, seed);
        let mut scores: Vec<(&str, Vec<f64>)> = Vec::new();
        for fold in 0..FOLDS {
            let part =
                |held: bool| all.iter().zip(&places).filter(move |one| (*one.1 == fold) == held).map(|one| *one.0);
            for (at, (name, predict)) in contenders(threads, &part(false).collect::<Vec<_>>(), seed)?.iter().enumerate()
            {
                scores.extend((at == scores.len()).then(|| (*name, Vec::new())));
                scores[at].1.extend(part(true).map(|sweep| sweep.slowdown(predict(sweep))));
            }
        }
        let text = &mut evaluation.summary;
        writeln!(
            text,
            "{} profiles on {threads} threads of the bundled runtime, held out in {FOLDS} folds:\n",
            all.len()
        )?;
        writeln!(text, "| Predictor | Within 10% of the best time | Mean time over the best |\n|---|--:|--:|")?;
        for (name, slowdowns) in &scores {
            let mean = libm::exp(crate::metrics::spread(slowdowns.iter().map(|&slowdown| libm::log(slowdown))).0);
            writeln!(text, "| {name} | {:.1}% | {mean:.3} |", near(slowdowns) * 100.0)?;
        }
        writeln!(text)?;
        let bars =
            scores.iter().map(|(name, all)| (name.trim_start_matches("Multiple regression, "), near(all))).collect();
        evaluation.files.push(plots::bars(
            &format!("predictors-{threads}"),
            "Share within 10% of the best time",
            bars,
        )?);
        evaluation.files.push(plot(threads, &all)?);
    }
    evaluation.files.push(Figure { name: "sizes.md".into(), text: evaluation.summary.clone() });
    Ok(evaluation)
}
