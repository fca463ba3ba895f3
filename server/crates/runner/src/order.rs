//! What the runner is asked to build and run, and the steps that it reports on the way.

use std::path::{Path, PathBuf};

use parlens_profile::{Advice, Sentence, name};
use serde::{Deserialize, Serialize};

/// How to build and run the program.
#[derive(Clone, Debug)]
pub enum Target {
    Files {
        files: Vec<PathBuf>,
        flags: Vec<String>,
        arguments: Vec<String>,
    },
    /// Shell commands.
    Commands {
        build: String,
        run: String,
    },
}

/// The runtimes that the binary carries.
#[derive(Clone, Copy)]
pub struct Runtimes {
    pub library: &'static [u8],
    /// Each header's name and text.
    pub headers: &'static [(&'static str, &'static str)],
}

/// What the runner has begun to do, or has found on the way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    Copying,
    Compiling(#[serde(with = "name")] PathBuf),
    /// With this command of the project's.
    Building(String),
    FindingQuestions,
    Running,
    ReachedMemoryCap {
        mebibytes: u64,
    },
    MeasuringTransactions,
    TimingOriginal,
    AbortingOnce,
    Trying {
        candidate: String,
        number: usize,
        of: usize,
    },
    ComparingRivals {
        candidate: String,
    },
    TryingGroup,
    TimingKept,
    TimingLoops,
    WaitingForCores,
}

impl Step {
    /// The result will say less than it might have.
    pub fn is_warning(&self) -> bool {
        matches!(self, Step::ReachedMemoryCap { .. })
    }

    pub fn sentence(&self) -> Sentence {
        match self {
            Step::Copying => "copying the project".into(),
            Step::Compiling(file) => format!("compiling {}", file.display()).into(),
            Step::Building(command) => format!("building with `{command}`").into(),
            Step::FindingQuestions => "finding what the source leaves open".into(),
            Step::Running => "running the program".into(),
            Step::ReachedMemoryCap { mebibytes } => {
                Sentence::from(format!("the profiler reached its memory cap of {mebibytes} MiB"))
                    + " (or a quarter of `ulimit -v`) and stopped watching, so undecided loops stay unknown; "
                    + Advice::SaveMemory
            }
            Step::MeasuringTransactions => "measuring the transactions on the bundled runtime".into(),
            Step::TimingOriginal => "timing the original".into(),
            Step::AbortingOnce => "running the original with every transaction aborted once".into(),
            Step::Trying { candidate, number, of } => format!("trying {candidate} ({number} of {of})").into(),
            Step::ComparingRivals { candidate } => format!("comparing {candidate} with its rivals").into(),
            Step::TryingGroup => "trying together the edits that did not gain alone".into(),
            Step::TimingLoops => "timing the loops as they are".into(),
            Step::WaitingForCores => "waiting, because the threads would have to share cores".into(),
            Step::TimingKept => "timing the kept edits together".into(),
        }
    }
}

/// Is told each step, from any thread.
pub trait Listener: Sync {
    fn hear(&self, step: Step);
}

/// A program, where it is, and who is told of the work on it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Order<'a> {
    pub target: &'a Target,
    pub root: &'a Path,
    /// Where the commands run, and what relative paths start from.
    pub folder: &'a Path,
    pub(crate) runtimes: Runtimes,
    pub(crate) listener: &'a dyn Listener,
}

impl<'a> Order<'a> {
    pub fn new(
        target: &'a Target,
        root: &'a Path,
        folder: &'a Path,
        runtimes: Runtimes,
        listener: &'a dyn Listener,
    ) -> Order<'a> {
        Order { target, root, folder, runtimes, listener }
    }
}
