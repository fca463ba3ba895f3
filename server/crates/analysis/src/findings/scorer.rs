//! The features of a loop, and what the analysis asks of a model of them.

use crate::verdict::obstacle::Hindrance;
use crate::verdict::ruling::Verdict;

/// Each feature's name, and how a message words it. The paper's sixteen come first.
pub const FEATURES: [(&str, &str); 42] = [
    ("instructions", "operations"),
    ("executions", "executions"),
    ("critical_path", "critical path"),
    ("estimated_speedup", "speed-up limit"),
    ("incoming", "incoming dependences"),
    ("incoming_raw", "incoming reads after writes"),
    ("incoming_war", "incoming writes after reads"),
    ("incoming_waw", "incoming writes after writes"),
    ("internal", "internal dependences"),
    ("internal_raw", "internal reads after writes"),
    ("internal_war", "internal writes after reads"),
    ("internal_waw", "internal writes after writes"),
    ("outgoing", "outgoing dependences"),
    ("outgoing_raw", "outgoing reads after writes"),
    ("outgoing_war", "outgoing writes after reads"),
    ("outgoing_waw", "outgoing writes after writes"),
    ("verdict", "verdict"),
    ("hindrance", "obstacle"),
    ("share", "share of the run"),
    ("iterations", "iterations"),
    ("trips", "trip count"),
    ("work_per_entry", "operations per entry"),
    ("work_per_iteration", "operations per iteration"),
    ("unevenness", "unevenness"),
    ("depth", "loops around it in its function"),
    ("height", "levels of loops within"),
    ("size", "size of its code"),
    ("calls", "calls"),
    ("stores", "stores to memory"),
    ("reductions", "reductions"),
    ("real_numbers", "use of real numbers"),
    ("depth_at_run", "loops around it in the run"),
    ("inside_safe", "part run inside safe loops"),
    ("inside_paying", "part run inside loops that pay"),
    ("inside_unknown", "part run inside undecided loops"),
    ("inside_mendable", "part run inside loops that pass no value on"),
    ("outer_trips", "trip count of the loop around it"),
    ("widest_outer", "longest safe loop around it"),
    ("part_of_outer", "part of the loop around it"),
    ("safe_within", "part spent in safe inner loops"),
    ("inner_trips", "trip count of its inner loops"),
    ("entry_share", "share of the run per entry"),
];

/// How many of [`FEATURES`] are the paper's.
pub const PAPER_FEATURES: usize = 16;

/// A value for each of [`FEATURES`]. Those of the dependence graph are NaN if the profile lacks it.
#[derive(Clone, Debug, PartialEq)]
pub struct Features(pub [f64; FEATURES.len()]);

impl Features {
    pub fn position(name: &str) -> Option<usize> {
        FEATURES.iter().position(|feature| feature.0 == name)
    }

    pub fn named(&self, name: &str) -> f64 {
        Features::position(name).map_or(f64::NAN, |at| self.0[at])
    }

    /// A feature with its value, for a message.
    pub fn describe(&self, feature: usize) -> String {
        let ((name, words), value) = (FEATURES[feature], self.0[feature]);
        let shown = match name {
            "verdict" => Verdict::ALL.get(value as usize).map_or("", |verdict| verdict.name()).into(),
            "hindrance" => Hindrance::WORDS.get(value as usize).copied().unwrap_or_default().into(),
            _ if words.starts_with("share") || words.starts_with("part") => match value * 100.0 {
                percent @ (0.0 | 0.95..) => format!("{percent:.0}%"),
                _ => "under 1%".into(),
            },
            _ if value >= 1e6 => format!("{:.0} million", value / 1e6),
            _ if value >= 10.0 || value.fract() == 0.0 => format!("{value:.0}"),
            _ => format!("{value:.1}"),
        };
        format!("{words}: {shown}")
    }
}

/// A model's opinion of a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The calibrated probability that an expert would give it a pragma.
    pub probability: f64,
    /// The probability reaches the model's threshold.
    pub worthwhile: bool,
    /// The features that weighed most, each with its effect: above zero for, below zero against.
    pub weights: Vec<(usize, f64)>,
}

/// Says whether loops are worth running on threads. It has no say in whether they are safe.
pub trait Scorer {
    fn score(&self, features: &Features) -> Score;
}
