//! What profiled runs measured of the teams of OpenMP threads, and the file format that holds it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{FormatError, LoopKey, Site, format};

/// The format of stored teams that this version writes.
const FORMAT: u32 = 1;

/// One side of a race.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RacingAccess {
    /// Counted from the region's statement, or from the start of a callee.
    pub site: Site,
    pub write: bool,
    /// The innermost kind of lock that it held: 0 for none, 1 `atomic`, 2 `critical`, 3 a lock, 4 a read lock, 5 `ordered`.
    pub guard: u8,
}

/// Two accesses to one address that nothing in the program orders.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenRace {
    pub accesses: [RacingAccess; 2],
    /// One of them was made by an explicit task.
    pub in_task: bool,
}

/// A place that a region's threads often come to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contention {
    pub site: Site,
    pub count: u64,
}

/// The work of a work-sharing loop, over all of its executions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    /// That of its keyword.
    pub site: Site,
    pub operations: u64,
    /// What it would have taken if every thread had worked as long as the busiest.
    pub span: u64,
}

/// All executions of one `parallel` region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RegionRecord {
    /// Its fingerprint covers the directives too, and those of its callees.
    pub key: LoopKey,
    pub line: u32,
    pub executions: u64,
    /// The size of its largest team.
    pub threads: u32,
    /// The operations of all of its threads, and those of the whole run.
    pub operations: u64,
    pub run_operations: u64,
    /// Nanoseconds under the profiler, summed over its threads: in all, before they began, in barriers, and waiting for locks.
    pub time: u64,
    pub start_up: u64,
    pub in_barriers: u64,
    pub in_locks: u64,
    pub loops: Vec<Balance>,
    pub races: Vec<SeenRace>,
    /// How often each `atomic` or `critical` construct ran, by the first token of its statement.
    pub exclusions: Vec<Contention>,
    /// The stores that keep to a cache line of which another thread writes other bytes. Of the stores of that site that
    /// were checked, so many in a thousand did.
    pub false_sharing: Vec<Contention>,
}

impl RegionRecord {
    /// Its share of the run, from 0 to 1.
    pub fn share(&self) -> f64 {
        (self.operations as f64 / self.run_operations.max(1) as f64).min(1.0)
    }

    /// The work of the busiest thread over the mean, in its work-sharing loops: 1 if they are even.
    pub fn imbalance(&self) -> f64 {
        let sum = |part: fn(&Balance) -> u64| self.loops.iter().map(part).sum::<u64>().max(1) as f64;
        sum(|own| own.span) / sum(|own| own.operations)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Teams {
    pub regions: Vec<RegionRecord>,
    /// The files with directives that a project's own build compiled without OpenMP.
    #[serde(with = "crate::name::list")]
    pub unthreaded: BTreeSet<PathBuf>,
}

impl Teams {
    /// Takes the newer run of the program that is made of `files`. The races that earlier runs saw in unchanged regions stay,
    /// unless `is_fresh`.
    pub fn merge(&mut self, mut newer: Teams, files: &[PathBuf], is_fresh: bool) {
        for old in std::mem::take(&mut self.regions) {
            match newer.regions.iter_mut().find(|new| new.key == old.key) {
                _ if is_fresh && files.contains(&old.key.file) => {}
                Some(new) if new.executions == 0 => *new = old,
                Some(new) => {
                    new.races.extend(Vec::from_iter(old.races.into_iter().filter(|race| !new.races.contains(race))))
                }
                None if files.contains(&old.key.file) => {}
                None => self.regions.push(old),
            }
        }
        self.regions.extend(newer.regions.into_iter().filter(|new| new.executions > 0));
        self.unthreaded.retain(|file| !files.contains(file));
        self.unthreaded.extend(newer.unthreaded);
    }

    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        format::encode(self, FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Result<Teams, FormatError> {
        format::decode(bytes, FORMAT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_race_stays_while_its_region_does() {
        let access = RacingAccess { site: Site(String::new(), 1), write: true, guard: 0 };
        let run = |fingerprint: &str, races: usize| {
            let key = LoopKey { file: "a.c".into(), fingerprint: fingerprint.into(), ..LoopKey::default() };
            let races = vec![SeenRace { accesses: [access.clone(), access.clone()], in_task: false }; races];
            Teams {
                regions: vec![RegionRecord { key, executions: 1, races, ..RegionRecord::default() }],
                ..Teams::default()
            }
        };
        let after = |newer, is_fresh| {
            let mut teams = Teams::decode(&run("1", 1).encode().unwrap()).unwrap();
            teams.merge(newer, &["a.c".into()], is_fresh);
            Vec::from_iter(teams.regions.iter().map(|region| region.races.len()))
        };
        assert_eq!([after(run("1", 0), false), after(run("1", 0), true), after(run("2", 0), false)], [[1], [0], [0]]);
    }
}
