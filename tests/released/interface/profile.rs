//! Every public item of the released `parlens-profile`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::PathBuf;

use parlens_profile::{
    AccessPoint, CarriedDependence, CompiledUnit, DependenceKind, Evidence, Fate, FormatError, GraphMeasures, LoopKey,
    LoopRecord, LoopTiming, Profile, ProgramTiming, Site, SizeInputs, SpeedUp, Timings, Toolchain, TransactionCounts,
    TransactionRecord, UnsharedBarriers,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, is};

fn compiled_unit() {
    literal!(CompiledUnit { path: PathBuf, folder: PathBuf, flags: Vec<String>, toolchain: String, program: String });
    implements!(CompiledUnit: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn toolchain() {
    literal!(Toolchain { macros: String, include_folders: Vec<PathBuf> });
    implements!(Toolchain: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn format_error() {
    match any::<FormatError>() {
        FormatError::Newer(a) => is::<u32>(a),
        FormatError::Damaged(a) => is::<serde_json::Error>(a),
    }
    implements!(FormatError: Send + Sync + Debug + Display + std::error::Error);
}

fn access_point() {
    literal!(AccessPoint { site: Site, file: PathBuf, line: u32 });
    implements!(AccessPoint: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned);
}

fn carried_dependence() {
    literal!(CarriedDependence { kind: DependenceKind, variable: String, earlier: AccessPoint, later: AccessPoint, distance: Option<u64> });
    implements!(CarriedDependence: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned);
}

fn dependence_kind() {
    match any::<DependenceKind>() {
        DependenceKind::ReadAfterWrite | DependenceKind::WriteAfterRead | DependenceKind::WriteAfterWrite => {}
    }
    implements!(DependenceKind: Send + Sync + Copy + Debug + Ord + Hash + Serialize + DeserializeOwned);
    let _: [DependenceKind; 3] = DependenceKind::ALL;
    let _: &'static str = DependenceKind::name(any::<DependenceKind>());
}

fn evidence() {
    literal!(Evidence { executions: u64, iterations: u64, watched: u64, apart: u64, apart_pairs: BTreeSet<(String, String)>, gaps: BTreeSet<String>, reached: BTreeSet<Site>, meetings: Option<BTreeSet<(Site, Site)>> });
    implements!(Evidence: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn graph_measures() {
    literal!(GraphMeasures {
        critical_path: u64,
        breadth: u64,
        incoming: [u32; 3],
        internal: [u32; 3],
        outgoing: [u32; 3]
    });
    implements!(GraphMeasures: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn loop_key() {
    literal!(LoopKey { file: PathBuf, function: String, fingerprint: String, twin: u32, twins: u32 });
    implements!(LoopKey: Send + Sync + Clone + Debug + Default + Ord + Hash + Serialize + DeserializeOwned);
}

fn loop_record() {
    literal!(LoopRecord { key: LoopKey, line: u32, ordinal: u32, executions: u64, iterations: u64, most_iterations: u64, empty_executions: u64, operations: u64, run_operations: u64, spread: f64, largest_array: u64, dependences: Vec<CarriedDependence>, evidence: Option<Evidence>, graph: Option<GraphMeasures>, callers: Vec<(LoopKey, u64)> });
    implements!(LoopRecord: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
    let _: f64 = LoopRecord::share(any::<&LoopRecord>());
    let _: f64 = LoopRecord::unevenness(any::<&LoopRecord>());
    let () = LoopRecord::absorb(any::<&mut LoopRecord>(), any::<LoopRecord>());
}

fn site() {
    literal!(Site { 0: String, 1: u32 });
    implements!(Site: Send + Sync + Clone + Debug + Ord + Hash + Serialize + DeserializeOwned);
}

fn fate() {
    match any::<Fate>() {
        Fate::Failed | Fate::Kept | Fate::Outdone | Fate::WithinNoise | Fate::Slower => {}
    }
    implements!(Fate: Send + Sync + Copy + Debug + Ord + Serialize + DeserializeOwned);
}

fn loop_timing() {
    literal!(LoopTiming { key: LoopKey, pragma: String, fate: Fate, speed_up: Option<SpeedUp>, fault: Option<String>, runtime: Option<String> });
    implements!(LoopTiming: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Display);
    let _: bool = LoopTiming::is_adverse(any::<&LoopTiming>());
}

fn program_timing() {
    literal!(ProgramTiming { kept: Vec<LoopKey>, points: Vec<SpeedUp> });
    implements!(ProgramTiming: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned);
}

fn speed_up() {
    literal!(SpeedUp { threads: u32, factor: f64, low: f64, high: f64 });
    implements!(SpeedUp: Send + Sync + Copy + Debug + PartialEq + Serialize + DeserializeOwned);
}

fn timings() {
    literal!(Timings { loops: Vec<LoopTiming>, programs: Vec<ProgramTiming>, transactions: Vec<TransactionCounts> });
    implements!(Timings: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
    let () = Timings::merge(any::<&mut Timings>(), any::<Timings>(), any::<&[PathBuf]>());
    let _: serde_json::Result<Vec<u8>> = Timings::encode(any::<&Timings>());
    let _: Result<Timings, FormatError> = Timings::decode(any::<&[u8]>());
}

fn transaction_counts() {
    literal!(TransactionCounts { file: PathBuf, line: u32, commits: u64, aborts: u64, read_set: u64, write_set: u64 });
    implements!(TransactionCounts: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned);
    let _: serde_json::Result<Vec<TransactionCounts>> = TransactionCounts::decode(any::<&[u8]>());
}

fn size_inputs() {
    literal!(SizeInputs {
        size: f64,
        read_set: f64,
        write_set: f64,
        loop_size: f64,
        gap: f64,
        next_size: f64,
        next_read_set: f64,
        next_write_set: f64,
        abort_rate: f64
    });
    implements!(SizeInputs: Send + Sync + Copy + Debug + Default + PartialEq + Serialize + DeserializeOwned);
    let _: [f64; 9] = SizeInputs::values(any::<&SizeInputs>());
    let _: SizeInputs = SizeInputs::from_values(any::<[f64; 9]>());
}

fn transaction_record() {
    literal!(TransactionRecord { key: LoopKey, inputs: SizeInputs, commits: u64, aborts: u64, threads: u32, wasted: f64, share: f64, commits_per_loop: Vec<f64> });
    implements!(TransactionRecord: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn unshared_barriers() {
    literal!(UnsharedBarriers { key: LoopKey, tokens: Vec<u32> });
    implements!(UnsharedBarriers: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}

fn profile() {
    literal!(Profile { units: Vec<CompiledUnit>, toolchains: BTreeMap<String, Toolchain>, generated: BTreeMap<PathBuf, String>, loops: Vec<LoopRecord>, transactions: Vec<TransactionRecord>, barriers: Vec<UnsharedBarriers> });
    implements!(Profile: Send + Sync + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
    let _: serde_json::Result<Vec<u8>> = Profile::encode(any::<&Profile>());
    let _: Result<Profile, FormatError> = Profile::decode(any::<&[u8]>());
    let () = Profile::merge(any::<&mut Profile>(), any::<Profile>());
}

fn functions_and_constants() {
    let _: &u32 = &parlens_profile::FORMAT;
    let _: &[&str; 9] = &parlens_profile::SIZE_INPUTS;
}
