//! Which loops would an expert give a pragma? The model that answers, its table and its evaluations.

mod collect;
mod held_out;
mod model;
mod paper;
mod table;

pub use collect::collect;
pub use held_out::held_out;
pub use model::LoopModel;
pub use paper::paper;
pub use table::{Row, Table};

use crate::Figure;

/// What an evaluation found: a summary in Markdown, and the metrics and plots as files.
pub struct Evaluation {
    pub summary: String,
    pub files: Vec<Figure>,
}

fn samples<'r>(rows: &[&'r Row]) -> Vec<(&'r [f64], bool)> {
    rows.iter().map(|row| (&row.features.0[..], row.has_pragma)).collect()
}

/// The rows that `keep` picks by position.
fn picked<'r>(rows: &[&'r Row], keep: impl Fn(usize) -> bool) -> Vec<&'r Row> {
    rows.iter().enumerate().filter(|(at, _)| keep(*at)).map(|(_, row)| *row).collect()
}

fn ensure_both_classes(rows: &[&Row]) -> anyhow::Result<()> {
    let with = rows.iter().filter(|row| row.has_pragma).count();
    anyhow::ensure!(
        with >= 5 && rows.len() - with >= 5,
        "there are {with} loops with a pragma and {} without to learn from; at least 5 of each are needed, so collect more programs",
        rows.len() - with
    );
    Ok(())
}
