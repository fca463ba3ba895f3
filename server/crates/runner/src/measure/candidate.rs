//! The edits that are to be measured, and what becomes of each.

use parlens_analysis::Fix;
use parlens_profile::SpeedUp;
use serde::{Deserialize, Serialize};

use super::bench::Fault;

pub struct Candidate<'f> {
    pub name: String,
    pub fix: &'f Fix,
    /// It may change the rounding of real numbers.
    pub rounds: bool,
    /// The share of the run that it is expected to save.
    pub saving: f64,
    /// Equal for the forms of one edit. If one of them fails, none is trusted.
    pub family: usize,
    /// The candidates that it cannot be combined with.
    pub rivals: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Decision {
    Kept,
    /// This rival was kept, or gained, in its place.
    GaveWay(usize),
    WithinNoise,
    Slower,
    Failed(Fault),
    /// It gained alone, but the set was better without it, for this reason.
    Dropped(String),
    OutOfTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// Measured with no other edit.
    pub alone: Option<SpeedUp>,
    pub decision: Decision,
}

impl Trial {
    /// It was kept, although no measurement of it alone cleared the noise.
    pub fn owes_to_group(&self) -> bool {
        matches!(self.decision, Decision::Kept) && self.alone.is_none_or(|alone| alone.low <= 1.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Selection {
    /// One for each candidate.
    pub trials: Vec<Trial>,
    /// The kept edits together, on all threads first and then on fewer. Empty if none was kept.
    pub together: Vec<SpeedUp>,
}

impl Selection {
    /// The speed-up to store for a trial. An edit that gains only in a group has the group's.
    pub fn figure(&self, trial: &Trial) -> Option<SpeedUp> {
        match trial.decision {
            Decision::Failed(_) => None,
            _ if trial.owes_to_group() => self.together.first().copied(),
            _ => trial.alone,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_was_kept_only_in_a_group_has_the_groups_figure() {
        let of = |factor: f64| SpeedUp { threads: 2, factor, low: factor - 0.1, high: factor + 0.1 };
        let selection = Selection { trials: Vec::new(), together: vec![of(1.8)] };
        let figure = |alone: Option<f64>| {
            selection.figure(&Trial { alone: alone.map(of), decision: Decision::Kept }).map(|found| found.factor)
        };
        assert_eq!([None, Some(0.9), Some(1.3)].map(figure), [1.8, 1.8, 1.3].map(Some));
    }
}
