//! What tuning found, as plain data that a face puts into words, in this process or in another.

use std::time::Duration;

use parlens_analysis::proposed::LoopFinding;
use parlens_profile::{LoopKey, SpeedUp};
use parlens_runner::measure::{Decision, Fault, Trial};
use serde::{Deserialize, Serialize};

use crate::paths::Place;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How long the unedited program takes.
    pub original: Duration,
    /// What edited programs were held to. If there is nothing, no trial counts.
    pub compared: Vec<String>,
    /// What varies between runs of the original.
    pub ignored: Vec<String>,
    /// The user's command judged the runs, in place of the comparison.
    pub is_verified: bool,
    pub tolerance: f64,
    /// `None` if the program has no transaction.
    pub moves: Option<Moves>,
    /// `None` if a move was kept.
    pub pragmas: Option<Pragmas>,
    /// There are pragmas to try once the kept moves are applied.
    pub has_pragmas_left: bool,
    /// Threads had to share cores, so no loss was stored.
    pub was_crowded: bool,
    /// How many loops have a directive of their own.
    pub already_parallel: usize,
    /// The hot loops that are not parallel and that no kept edit speeds up, hottest first.
    pub blocked: Vec<Loop>,
}

impl Report {
    /// Whether a pragma was kept.
    pub fn needs_openmp(&self) -> bool {
        self.pragmas.iter().any(|pragmas| pragmas.trials.kept().next().is_some())
    }

    /// The loops and transactions with a kept edit.
    pub fn kept(&self) -> Vec<LoopKey> {
        let pragmas = self.pragmas.iter().flat_map(|pragmas| pragmas.trials.kept()).map(|one| &one.key);
        let moves = self.moves.iter().flat_map(|moves| moves.trials.kept()).map(|one| &one.key);
        pragmas.chain(moves).flatten().cloned().collect()
    }
}

/// The edits of one kind, with the facts `F` that only this kind has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trials<F> {
    /// In the order in which they were tried, which [`Decision::GaveWay`] counts in.
    pub tried: Vec<Tried<F>>,
    /// The kept edits together, on all threads.
    pub together: Option<SpeedUp>,
}

impl<F> Trials<F> {
    pub fn kept(&self) -> impl Iterator<Item = &Tried<F>> {
        self.tried.iter().filter(|one| matches!(one.trial.decision, Decision::Kept))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tried<F> {
    pub place: Place,
    /// What tells it from the other edits at its place: a pragma's schedule, or a move's title.
    pub form: String,
    /// The share of the run that it was expected to save.
    pub saving: f64,
    /// It may change the rounding of real numbers.
    pub rounds: bool,
    /// Equal for the forms of one edit, and rising through the source.
    pub family: usize,
    pub trial: Trial,
    pub facts: F,
    pub(super) key: Option<LoopKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pragmas {
    pub trials: Trials<PragmaFacts>,
    /// The safe loops that ran and were not tried, hottest first.
    pub left: Vec<(Loop, Unfit)>,
    /// What the kept edits should gain on other numbers of threads. Empty if their loops had no clocks.
    #[serde(default)]
    pub curve: Vec<Prediction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PragmaFacts {
    /// The loop's share of the run.
    pub share: f64,
    /// What is only known from the profiled runs.
    pub assumption: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prediction {
    pub threads: u32,
    pub factor: f64,
    /// The speed-up that was then measured, where the machine and the budget allowed it.
    pub measured: Option<f64>,
}

/// Why a safe loop is not tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unfit {
    Generated,
    Recursive,
    OneThread,
    TooSmall,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    pub place: Place,
    /// Its share of the run.
    pub share: f64,
    pub verdict: String,
    pub reason: String,
}

impl Loop {
    pub(super) fn of(found: &LoopFinding) -> Loop {
        let (verdict, reason) = (found.verdict.name().into(), found.reason.clone());
        Loop { place: Place::of(&found.location), share: found.share(), verdict, reason }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moves {
    pub trials: Trials<MoveFacts>,
    pub stuck: Vec<Stuck>,
    /// The STM runtime that the program links.
    pub runtime: String,
    /// How the unedited program fails with every transaction aborted once. No move is tried then.
    pub unfit: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MoveFacts {
    /// The transaction's instructions, or 0 for the conversion of a lock.
    pub size: f64,
    /// Its best size, and the model that says so.
    pub target: Option<(f64, String)>,
}

/// A busy transaction that has no move.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stuck {
    pub place: Place,
    /// `None` if it is at its best size.
    pub obstacle: Option<String>,
}
