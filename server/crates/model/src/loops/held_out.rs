//! Evaluates the bundled design on programs that it has never seen, beside two rules that learn nothing.
//!
//! Each family is held out in turn, its twin loops leave the training rows, and all tuning is redone.

use std::fmt::Write;

use anyhow::Result;
use parlens_analysis::{FEATURES, Score, Scorer, Verdict};
use rayon::prelude::*;
use serde_json::json;

use super::model::apart_from;
use super::{Evaluation, LoopModel, Row, Table, picked};
use crate::metrics::{self, Scores};
use crate::plots::{self, Axis, Figure};

type Judged<'r> = (&'r Row, Score);

type Decider = fn(&Judged) -> bool;

const DECIDERS: [(&str, Decider); 3] = [
    ("model", |(_, score)| score.worthwhile),
    ("outermost loop that holds a loop", |(row, _)| {
        row.features.named("depth") == 0.0 && row.features.named("height") > 0.0
    }),
    ("outermost safe loop", |(row, _)| {
        row.features.named("verdict") <= f64::from(Verdict::Observed as u8) && row.features.named("inside_safe") < 0.5
    }),
];

/// The mean probability and the part with a pragma, for each fifth of the scale.
fn reliability(judged: &[Judged]) -> Vec<(f64, f64)> {
    let point = |fifth: u32| {
        let members = judged.iter().filter(move |one| ((one.1.probability * 5.0) as u32).min(4) == fifth);
        members.clone().next()?;
        let said = metrics::spread(members.clone().map(|one| one.1.probability)).0;
        Some((said, metrics::spread(members.map(|one| f64::from(u8::from(one.0.has_pragma)))).0))
    };
    (0..5).filter_map(point).collect()
}

/// Scores each of `sets` as a whole, and each of their programs. Without sets, all programs form one.
pub fn held_out(table: &Table, sets: &[Vec<String>], seed: u64) -> Result<Evaluation> {
    sets.iter().try_for_each(|set| table.ensure_programs(set))?;
    let everything = [table.programs().into_iter().map(String::from).collect()];
    let sets = if sets.is_empty() { &everything[..] } else { sets };
    let all: Vec<&Row> = table.rows.iter().collect();
    let scored = picked(&all, |at| sets.iter().any(|set| set.contains(&all[at].program)));
    let families: std::collections::BTreeSet<&String> = scored.iter().map(|row| &row.family).collect();
    let judge = |family: &String| {
        let held = picked(&all, |at| all[at].family == *family);
        let trained = LoopModel::train(&apart_from(&all, &held), seed)
            .map_err(|error| error.context(format!("cannot train without {family}")))?;
        let own = scored.iter().filter(|row| row.family == *family);
        Ok((own.map(|&row| (row, trained.model.score(&row.features))).collect(), trained.importance))
    };
    let folds: Vec<(Vec<Judged>, Vec<f64>)> = families.into_par_iter().map(judge).collect::<Result<_>>()?;
    let judged: Vec<Judged> = folds.iter().flat_map(|fold| fold.0.clone()).collect();

    let mut summary = format!("| F1 on | Loops | With pragma | {} |\n", DECIDERS.map(|one| one.0).join(" | "));
    summary += "|---|---|---|---|---|---|\n";
    let single = table.programs().into_iter().filter(|name| scored.iter().any(|row| row.program == *name));
    let mut results = Vec::new();
    for set in single.map(|name| vec![name.to_string()]).chain(sets.iter().filter(|set| set.len() > 1).cloned()) {
        let own: Vec<&Judged> = judged.iter().filter(|one| set.contains(&one.0.program)).collect();
        let scores = DECIDERS.map(|(_, decide)| Scores::of(own.iter().map(|one| (decide(one), one.0.has_pragma))));
        let name = if set.len() == 1 { set[0].clone() } else { format!("{} programs", set.len()) };
        let with = own.iter().filter(|one| one.0.has_pragma).count();
        let cells = scores.map(|scores| format!("{:.2}", scores.f1)).join(" | ");
        writeln!(summary, "| {name} | {} | {with} | {cells} |", own.len())?;
        let by_name: serde_json::Map<_, _> =
            DECIDERS.iter().zip(scores).map(|(one, own)| (one.0.into(), json!(own))).collect();
        results.push(json!({ "programs": set, "loops": own.len(), "with_pragma": with, "scores": by_name }));
    }
    let pairs: Vec<(f64, bool)> = judged.iter().map(|one| (one.1.probability, one.0.has_pragma)).collect();
    let metrics::Roc { curve, area } = metrics::Roc::of(&pairs);
    let brier = metrics::spread(pairs.iter().map(|&(said, is)| (said - f64::from(u8::from(is))).powi(2))).0;
    writeln!(summary, "\nArea under the ROC curve {area:.3}, Brier score {brier:.3}.")?;

    let importance = |at: usize| (FEATURES[at].0, metrics::spread(folds.iter().map(|fold| fold.1[at])).0);
    let rates = [Axis::unit("false positive rate"), Axis::unit("true positive rate")];
    let chances = [Axis::unit("score"), Axis::unit("part with a pragma")];
    let reliable = [("model".into(), reliability(&judged)), ("ideal".into(), vec![(0.0, 0.0), (1.0, 1.0)])];
    let metrics = json!({ "seed": seed, "sets": results, "roc_area": area, "brier": brier });
    let files = vec![
        Figure { name: "held-out.json".into(), text: serde_json::to_string_pretty(&metrics)? },
        plots::lines("held-out-roc", "Unseen programs", rates, &[(format!("model, area {area:.2}"), curve)])?,
        plots::lines("held-out-calibration", "Calibration on unseen programs", chances, &reliable)?,
        plots::bars(
            "held-out-importance",
            "Importance",
            (0..FEATURES.len()).map(importance).filter(|bar| bar.1 > 0.0).collect(),
        )?,
    ];
    Ok(Evaluation { summary, files })
}
