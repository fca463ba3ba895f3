//! What the runs measured for one loop.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Names a loop by its code.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LoopKey {
    #[serde(with = "crate::name")]
    pub file: PathBuf,
    pub function: String,
    /// A hash of the loop's tokens, the types it uses, and every function it can call.
    pub fingerprint: String,
    /// Its rank among the function's loops with this fingerprint, and how many those are.
    pub twin: u32,
    pub twins: u32,
}

/// Names an access by its token, in a way that only an edit to the loop or a callee changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site(
    /// The callee that holds it; empty for the loop's own text.
    pub String,
    /// Its distance in tokens from the start of that callee or of the loop.
    pub u32,
);

/// One end of a dependence, with its place when it was profiled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccessPoint {
    pub site: Site,
    #[serde(with = "crate::name")]
    pub file: PathBuf,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DependenceKind {
    #[serde(rename = "RAW")]
    ReadAfterWrite,
    #[serde(rename = "WAR")]
    WriteAfterRead,
    #[serde(rename = "WAW")]
    WriteAfterWrite,
}

impl DependenceKind {
    pub const ALL: [DependenceKind; 3] =
        [DependenceKind::ReadAfterWrite, DependenceKind::WriteAfterRead, DependenceKind::WriteAfterWrite];

    pub fn name(self) -> &'static str {
        match self {
            DependenceKind::ReadAfterWrite => "read after write",
            DependenceKind::WriteAfterRead => "write after read",
            DependenceKind::WriteAfterWrite => "write after write",
        }
    }
}

/// Two accesses to one address in different iterations of the loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CarriedDependence {
    pub kind: DependenceKind,
    pub variable: String,
    pub earlier: AccessPoint,
    pub later: AccessPoint,
    /// How many iterations apart they were when first seen, if that was measured.
    pub distance: Option<u64>,
}

/// How thoroughly a loop was checked, in the runs that set out to check it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub executions: u64,
    pub iterations: u64,
    /// Executions in which every access was checked.
    pub watched: u64,
    /// Executions in which the variables of `apart_pairs` were in separate allocations.
    pub apart: u64,
    pub apart_pairs: BTreeSet<(String, String)>,
    /// Why some executions were not checked.
    pub gaps: BTreeSet<String>,
    /// The accesses that ran while the loop was watched.
    pub reached: BTreeSet<Site>,
    /// Pairs that connect all the sites that touched any one address, if that was recorded.
    pub meetings: Option<BTreeSet<(Site, Site)>>,
}

/// A loop's place in the program's dependence graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphMeasures {
    /// The operations on its longest chain of reads after writes, summed over its executions.
    pub critical_path: u64,
    /// The most statements of one execution that could run at once.
    pub breadth: u64,
    /// The dependences of outside code on the loop, for each of [`DependenceKind::ALL`].
    pub incoming: [u32; 3],
    pub internal: [u32; 3],
    /// The dependences of the loop on outside code.
    pub outgoing: [u32; 3],
}

impl GraphMeasures {
    fn absorb(&mut self, other: &GraphMeasures) {
        self.critical_path = self.critical_path.saturating_add(other.critical_path);
        self.breadth = self.breadth.max(other.breadth);
        let counts = [&mut self.incoming, &mut self.internal, &mut self.outgoing].into_iter().flatten();
        for (own, other) in counts.zip([other.incoming, other.internal, other.outgoing].as_flattened()) {
            *own = (*own).max(*other);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopRecord {
    pub key: LoopKey,
    /// Its line when it was profiled, and its rank among the function's loops.
    pub line: u32,
    pub ordinal: u32,
    pub executions: u64,
    pub iterations: u64,
    pub most_iterations: u64,
    /// Executions without an iteration.
    pub empty_executions: u64,
    /// Abstract operations, those of inner loops and callees included.
    pub operations: u64,
    /// The operations of the whole runs.
    pub run_operations: u64,
    /// The sum over executions of their operations times the squared coefficient of variation of
    /// their iterations' operations.
    pub spread: f64,
    /// The size of the largest variable-length array that was in use at its start.
    pub largest_array: u64,
    pub dependences: Vec<CarriedDependence>,
    pub evidence: Option<Evidence>,
    pub graph: Option<GraphMeasures>,
    /// The loops that ran it directly, each with the operations that it did there.
    pub callers: Vec<(LoopKey, u64)>,
}

impl LoopRecord {
    /// Its share of the run, from 0 to 1.
    pub fn share(&self) -> f64 {
        (self.operations as f64 / self.run_operations.max(1) as f64).min(1.0)
    }

    /// The coefficient of variation of its iterations' cost: 0 when all are equal.
    pub fn unevenness(&self) -> f64 {
        (self.spread / self.operations.max(1) as f64).sqrt()
    }

    /// Adds another measurement of the same loop.
    pub fn absorb(&mut self, mut other: LoopRecord) {
        for (key, operations) in std::mem::take(&mut other.callers) {
            match self.callers.iter_mut().find(|known| known.0 == key) {
                Some(known) => known.1 = known.1.saturating_add(operations),
                None => self.callers.push((key, operations)),
            }
        }
        match (&mut self.graph, other.graph) {
            (Some(own), Some(other)) => own.absorb(&other),
            (own @ None, other) => *own = other,
            // The run that recorded no graph is taken to have gone as this one did.
            (Some(own), None) => {
                let growth = 1.0 + other.operations as f64 / self.operations.max(1) as f64;
                let counts = self.callers.iter_mut().map(|caller| &mut caller.1).chain([&mut own.critical_path]);
                counts.for_each(|count| *count = (*count as f64 * growth) as u64);
            }
        }
        self.executions = self.executions.saturating_add(other.executions);
        self.iterations = self.iterations.saturating_add(other.iterations);
        self.most_iterations = self.most_iterations.max(other.most_iterations);
        self.empty_executions = self.empty_executions.saturating_add(other.empty_executions);
        self.operations = self.operations.saturating_add(other.operations);
        self.run_operations = self.run_operations.saturating_add(other.run_operations);
        self.spread += other.spread;
        self.largest_array = self.largest_array.max(other.largest_array);
        for dependence in other.dependences {
            let same = |known: &CarriedDependence| {
                (known.kind, &known.earlier.site, &known.later.site)
                    == (dependence.kind, &dependence.earlier.site, &dependence.later.site)
            };
            if !self.dependences.iter().any(same) {
                self.dependences.push(dependence);
            }
        }
        match (&mut self.evidence, other.evidence) {
            (Some(own), Some(other)) => own.absorb(other),
            (own @ None, other) => *own = other,
            (Some(_), None) => {}
        }
    }
}

impl Evidence {
    fn absorb(&mut self, other: Evidence) {
        // Evidence about other pairs answers a question that is no longer asked.
        if self.apart_pairs != other.apart_pairs || self.meetings.is_some() != other.meetings.is_some() {
            return;
        }
        self.iterations = self.iterations.saturating_add(other.iterations);
        self.executions = self.executions.saturating_add(other.executions);
        self.watched = self.watched.saturating_add(other.watched);
        self.apart = self.apart.saturating_add(other.apart);
        self.gaps.extend(other.gaps);
        self.reached.extend(other.reached);
        if let Some((own, other)) = self.meetings.as_mut().zip(other.meetings) {
            own.extend(other);
        }
    }
}
