//! What profiled runs measured, and the file format that holds it.
//!
//! A record is tied to a fingerprint of the loop and its callees, never to a line, so edits
//! elsewhere leave it valid. This crate does no I/O.

mod advice;
mod build;
mod format;
mod loops;
pub mod name;
mod teams;
mod timings;
mod transactions;

pub use advice::{Advice, Sentence};
pub use build::{CompiledUnit, Toolchain};
pub use format::{FORMAT, FormatError};
pub use loops::{AccessPoint, CarriedDependence, DependenceKind, Evidence, GraphMeasures, LoopKey, LoopRecord, Site};
pub use teams::{Balance, Contention, RacingAccess, RegionRecord, SeenRace, Teams};
pub use timings::{Fate, LoopTiming, ProgramTiming, SpeedUp, Timings, TransactionCounts};
pub use transactions::{SIZE_INPUTS, SizeInputs, TransactionRecord, UnsharedBarriers};

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// All that is known from the profiled runs of a project. Paths are relative to its root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub units: Vec<CompiledUnit>,
    pub toolchains: BTreeMap<String, Toolchain>,
    /// Sources and headers that the build made, and that the tree itself may lack.
    #[serde(with = "name::keys")]
    pub generated: BTreeMap<PathBuf, String>,
    pub loops: Vec<LoopRecord>,
    pub transactions: Vec<TransactionRecord>,
    pub barriers: Vec<UnsharedBarriers>,
}

impl Profile {
    /// Adds a newer run. Its counts are added to those of unchanged loops, and the records of
    /// loops that its files no longer hold are dropped.
    pub fn merge(&mut self, newer: Profile) {
        let rebuilt: BTreeSet<&PathBuf> = newer.units.iter().map(|unit| &unit.path).collect();
        self.merge_transactions(&newer);
        let seen: BTreeSet<_> = newer.loops.iter().map(|record| (&record.key.file, &record.key.function)).collect();
        let (replaced, mut kept): (Vec<_>, Vec<_>) = std::mem::take(&mut self.loops)
            .into_iter()
            .partition(|old| rebuilt.contains(&old.key.file) || seen.contains(&(&old.key.file, &old.key.function)));
        let mut replaced: BTreeMap<LoopKey, LoopRecord> =
            replaced.into_iter().map(|old| (old.key.clone(), old)).collect();
        self.units.retain(|unit| !rebuilt.contains(&unit.path));
        for mut record in newer.loops {
            if let Some(older) = replaced.remove(&record.key) {
                record.absorb(older);
            }
            kept.push(record);
        }
        self.loops = kept;
        self.units.extend(newer.units);
        self.toolchains.extend(newer.toolchains);
        self.toolchains.retain(|name, _| self.units.iter().any(|unit| unit.toolchain == *name));
        self.generated.extend(newer.generated);
    }

    /// Drops what runs measured in these files.
    pub fn forget(&mut self, files: &[PathBuf]) {
        let files: BTreeSet<&PathBuf> = files.iter().collect();
        self.loops.retain(|record| !files.contains(&record.key.file));
        self.transactions.retain(|record| !files.contains(&record.key.file));
        self.barriers.retain(|record| !files.contains(&record.key.file));
    }

    /// The newest run of a transaction replaces the last. A barrier stays unshared only while every run shows that.
    fn merge_transactions(&mut self, newer: &Profile) {
        let same_function = |a: &LoopKey, b: &LoopKey| a.file == b.file && a.function == b.function;
        if !newer.transactions.is_empty() {
            self.transactions.retain(|old| {
                !newer.units.iter().any(|unit| unit.path == old.key.file)
                    && !newer.transactions.iter().any(|new| same_function(&new.key, &old.key))
            });
            self.transactions.extend(newer.transactions.iter().cloned());
        }
        for new in &newer.barriers {
            match self.barriers.iter_mut().find(|old| same_function(&old.key, &new.key)) {
                Some(old) if old.key == new.key => old.tokens.retain(|token| new.tokens.contains(token)),
                Some(old) => *old = new.clone(),
                None => self.barriers.push(new.clone()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(file: &str, fingerprint: &str, iterations: u64) -> Profile {
        let key =
            LoopKey { file: file.into(), function: "f".into(), fingerprint: fingerprint.into(), twin: 0, twins: 1 };
        Profile {
            units: vec![CompiledUnit { path: file.into(), ..CompiledUnit::default() }],
            loops: vec![LoopRecord {
                key,
                executions: 1,
                iterations,
                most_iterations: iterations,
                ..LoopRecord::default()
            }],
            ..Profile::default()
        }
    }

    fn counts(profile: &Profile) -> Vec<(u64, u64, u64)> {
        profile.loops.iter().map(|record| (record.executions, record.iterations, record.most_iterations)).collect()
    }

    #[test]
    fn runs_of_the_same_code_add_up() {
        let mut profile = run("a.c", "1", 10);
        profile.merge(run("a.c", "1", 5));
        assert_eq!(counts(&profile), [(2, 15, 10)]);
        assert_eq!(profile.units.len(), 1);
    }

    #[test]
    fn changed_code_starts_again_and_other_programs_stay() {
        let mut profile = run("a.c", "1", 10);
        profile.merge(run("b.c", "1", 7));
        profile.merge(run("a.c", "2", 5));
        assert_eq!(counts(&profile), [(1, 7, 7), (1, 5, 5)]);
    }

    #[test]
    fn a_saved_profile_opens_whole() {
        let profile = run("a.c", "1", 10);
        assert_eq!(Profile::decode(&profile.encode().unwrap()).unwrap(), profile);
    }

    #[test]
    fn torn_and_newer_files_are_told_apart() {
        let bytes = run("a.c", "1", 10).encode().unwrap();
        assert!(matches!(Profile::decode(&bytes[..bytes.len() / 2]), Err(FormatError::Damaged(_))));
        assert!(matches!(Profile::decode(br#"{"format": 99, "loops": 3}"#), Err(FormatError::Newer(99))));
    }
}
