//! What a job reports while it works. Events are data, and can be sent to another process as JSON.

use std::path::PathBuf;

use parlens_profile::{Advice, Sentence, name};
use parlens_runner::Step;
use serde::{Deserialize, Serialize};

use crate::paths::shown;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    Runner(Step),
    /// So many units are read. Those that the selected files are linked to can make it more than `of`.
    Read {
        units: usize,
        of: usize,
    },
    BuildingOriginal,
    ReadingProgram,
    UsingStoredProfile,
    /// Edits are timed against the original with OpenMP on.
    SwitchedOnOpenMp,
    RunningPlain,
    Sweeping {
        workload: usize,
        of: usize,
        threads: u32,
    },
    MeasuredTransactions {
        ran: usize,
        of: usize,
    },
    Profiled {
        ran: usize,
        of: usize,
        #[serde(with = "name")]
        path: PathBuf,
    },
    Warning(Sentence),
    Note(Sentence),
}

/// How an event wants to be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// Work has begun, and lasts until the next event.
    Step,
    /// It comes many times a second, and is worth showing only if the work takes long.
    Count,
    /// It stays true, or the program's own output follows it.
    Record,
    /// The result will say less than it might have.
    Warning,
    Note,
}

impl Event {
    pub fn kind(&self) -> EventKind {
        match self {
            Event::Runner(step) if step.is_warning() => EventKind::Warning,
            Event::Runner(Step::Running | Step::AbortingOnce)
            | Event::UsingStoredProfile
            | Event::SwitchedOnOpenMp
            | Event::RunningPlain
            | Event::MeasuredTransactions { .. }
            | Event::Profiled { .. } => EventKind::Record,
            Event::Runner(_) | Event::BuildingOriginal | Event::ReadingProgram | Event::Sweeping { .. } => {
                EventKind::Step
            }
            Event::Read { .. } => EventKind::Count,
            Event::Warning(_) => EventKind::Warning,
            Event::Note(_) => EventKind::Note,
        }
    }

    pub fn sentence(&self) -> Sentence {
        match self {
            Event::Runner(step) => step.sentence(),
            Event::Read { units, of } if units < of => format!("reading the files: {units} of {of}").into(),
            Event::Read { .. } => "judging the loops".into(),
            Event::BuildingOriginal => "building the original".into(),
            Event::ReadingProgram => "reading the program".into(),
            Event::UsingStoredProfile => Sentence::from("running on the stored profile") + Advice::Reprofile,
            Event::SwitchedOnOpenMp => {
                "running the original with OpenMP on, since it has OpenMP code of its own".into()
            }
            Event::RunningPlain => "running the plain program".into(),
            Event::Sweeping { workload, of, threads } => {
                format!("sweeping workload {workload} of {of} on {threads} threads").into()
            }
            Event::MeasuredTransactions { ran, of } => {
                format!("{ran} of {of} transactions were measured on the bundled runtime").into()
            }
            Event::Profiled { ran, of, path } => {
                Sentence::from(format!("{ran} of {of} loops ran; the profile is in {}", shown(path)))
                    + Advice::CheckNext
            }
            Event::Warning(sentence) | Event::Note(sentence) => sentence.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn an_event_survives_one_line_of_json() {
        let path = PathBuf::from(std::ffi::OsString::from_vec(b"caf\xe9\n.c".into()));
        for event in [
            Event::Runner(Step::Compiling(path.clone())),
            Event::Profiled { ran: 1, of: 2, path },
            Event::Note(Sentence::from("run\n") + Advice::Tune),
        ] {
            let line = serde_json::to_string(&event).unwrap();
            assert!(!line.contains('\n'));
            assert_eq!(serde_json::from_str::<Event>(&line).unwrap(), event);
        }
    }

    #[test]
    fn the_runners_warning_is_a_warning() {
        assert_eq!(Event::Runner(Step::ReachedMemoryCap { mebibytes: 1 }).kind(), EventKind::Warning);
        assert_eq!(Event::Runner(Step::Copying).kind(), EventKind::Step);
    }
}
