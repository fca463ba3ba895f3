//! What `parlens tune` measured with a clock, and the file format that holds it.
//!
//! It is kept apart from the profile, because counted operations hold on any machine and times do not.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{FormatError, LoopKey, format};

/// The format of stored timings that this version writes.
const FORMAT: u32 = 1;

/// How many times faster a whole run became, with the ends of its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpeedUp {
    pub threads: u32,
    pub factor: f64,
    pub low: f64,
    pub high: f64,
}

/// What became of an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// It changed the result, crashed, hung or did not build.
    Failed,
    Kept,
    /// It gained, but a rival gained more.
    Outdone,
    WithinNoise,
    Slower,
}

/// One loop's pragma, or one move of a transaction's boundary, measured alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopTiming {
    pub key: LoopKey,
    /// For a move, its title.
    pub pragma: String,
    pub fate: Fate,
    pub speed_up: Option<SpeedUp>,
    /// How it failed.
    pub fault: Option<String>,
    /// For a move, the STM runtime that it was timed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
}

/// The kept edits of one program, measured together at several thread counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramTiming {
    pub kept: Vec<LoopKey>,
    pub points: Vec<SpeedUp>,
}

/// The STM runtime's totals for one `TM_BEGIN` line, under the names that it writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransactionCounts {
    #[serde(with = "crate::name")]
    pub file: PathBuf,
    pub line: u32,
    pub commits: u64,
    pub aborts: u64,
    pub read_set: u64,
    pub write_set: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timings {
    pub loops: Vec<LoopTiming>,
    pub programs: Vec<ProgramTiming>,
    pub transactions: Vec<TransactionCounts>,
}

impl LoopTiming {
    /// Whether the measurement speaks against the pragma.
    pub fn is_adverse(&self) -> bool {
        let has_lost = self.speed_up.is_some_and(|speed_up| speed_up.factor < 1.0);
        matches!(self.fate, Fate::Failed | Fate::Slower) || (self.fate == Fate::WithinNoise && has_lost)
    }
}

impl std::fmt::Display for LoopTiming {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(SpeedUp { threads, factor, .. }) = self.speed_up else {
            let edit = if self.runtime.is_some() { "the move" } else { "its pragma" };
            return write!(f, "`parlens tune` refused {edit}: {}", self.fault.as_deref().unwrap_or("it failed"));
        };
        let digits = if factor >= 1.2 { 1 } else { 2 };
        write!(f, "measured {factor:.digits$}x on {threads} thread{}", if threads == 1 { "" } else { "s" })?;
        self.runtime.iter().try_for_each(|runtime| write!(f, " with {runtime}"))?;
        f.write_str(match self.fate {
            Fate::Slower => ", which is slower",
            Fate::WithinNoise => ", which is within the noise",
            _ => "",
        })
    }
}

impl TransactionCounts {
    /// Reads the file that `PARLENS_STM_STATS` names.
    pub fn decode(bytes: &[u8]) -> serde_json::Result<Vec<TransactionCounts>> {
        #[derive(Deserialize)]
        struct Statistics {
            transactions: Vec<TransactionCounts>,
        }
        Ok(serde_json::from_slice::<Statistics>(bytes)?.transactions)
    }
}

impl Timings {
    /// Adds the results for a program made of `files`, in place of all earlier ones for those.
    pub fn merge(&mut self, newer: Timings, files: &[PathBuf]) {
        self.loops.retain(|timing| !files.contains(&timing.key.file));
        self.programs.retain(|program| !program.kept.iter().any(|key| files.contains(&key.file)));
        self.transactions.retain(|counts| !files.contains(&counts.file));
        self.loops.extend(newer.loops);
        self.programs.extend(newer.programs);
        self.transactions.extend(newer.transactions);
    }

    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        format::encode(self, FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Result<Timings, FormatError> {
        format::decode(bytes, FORMAT)
    }
}
