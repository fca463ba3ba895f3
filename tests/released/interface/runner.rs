//! Every public item of the released `parlens-runner`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parlens_analysis::{Fix, Outline, Patch, Program};
use parlens_profile::{
    LoopKey, LoopRecord, Profile, SizeInputs, SpeedUp, Toolchain, TransactionCounts, TransactionRecord,
    UnsharedBarriers,
};
use parlens_runner::census::{Census, Executions};
use parlens_runner::compiler::Argument;
use parlens_runner::measure::{Bench, Candidate, Decision, Fault, Protocol, Selection, Trial};
use parlens_runner::usage::Usage;
use parlens_runner::{Build, Depth, Isolation, Recipe, Runtimes, Setting, Target};
use parlens_syntax::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, is};

fn census() {
    implements!(Census: Send + Sync + Default + DeserializeOwned);
    let _: Option<SizeInputs> = Census::only(any::<&Census>());
}

fn argument() {
    match any::<Argument>() {
        Argument::Flag(a, b) => is::<(String, Option<String>)>((a, b)),
        Argument::Input { path, is_c } => is::<(String, bool)>((path, is_c)),
    }
    implements!(Argument: Send + Sync + Clone + Debug + PartialEq);
    let _: Vec<Argument> = Argument::parse(any::<&[String]>());
    let _: Option<&str> = Argument::flag(any::<&Argument>());
    let _: Option<&str> = Argument::value_of(any::<&Argument>(), any::<&str>());
    let _: Vec<String> = Argument::words(any::<&Argument>());
}

fn bench() {
    fields!(Bench { usual: Duration });
    implements!(Bench: Send + Sync);
    let _: anyhow::Result<Bench> = Bench::new(any::<&Setting>(), any::<&Protocol>());
    let _: Vec<String> = Bench::compared(any::<&Bench>());
    let _: Vec<String> = Bench::ignored(any::<&Bench>());
    let _: bool = Bench::was_built_from(any::<&Bench>(), any::<&Path>(), any::<&[u8]>());
    let _: anyhow::Result<anyhow::Result<(), Fault>> = Bench::switch_on_openmp(any::<&mut Bench>());
    let _: anyhow::Result<anyhow::Result<(), Fault>> = Bench::begin_moves(any::<&mut Bench>());
    let () = Bench::end_moves(any::<&mut Bench>());
    let _: anyhow::Result<Vec<TransactionCounts>> = Bench::count_transactions(any::<&Bench>());
}

fn fault() {
    literal!(Fault { 0: String });
    implements!(Fault: Send + Sync + Clone + Debug);
}

fn protocol() {
    literal!(Protocol { isolation: Isolation, threads: u32, tolerance: f64, verify: Option<&str>, outputs: &[PathBuf] });
    implements!(Protocol: Send + Sync);
}

fn candidate() {
    literal!(Candidate { name: String, fix: &Fix, rounds: bool, saving: f64, family: usize, rivals: Vec<usize> });
    implements!(Candidate: Send + Sync);
}

fn decision() {
    match any::<Decision>() {
        Decision::Kept | Decision::WithinNoise | Decision::Slower | Decision::OutOfTime => {}
        Decision::GaveWay(a) => is::<usize>(a),
        Decision::Failed(a) => is::<Fault>(a),
        Decision::Dropped(a) => is::<String>(a),
    }
    implements!(Decision: Send + Sync + Clone + Debug);
}

fn selection() {
    literal!(Selection { trials: Vec<Trial>, together: Vec<SpeedUp> });
    implements!(Selection: Send + Sync);
    let _: Option<SpeedUp> = Selection::figure(any::<&Selection>(), any::<&Trial>());
}

fn trial() {
    literal!(Trial { alone: Option<SpeedUp>, decision: Decision });
    implements!(Trial: Send + Sync + Clone + Debug);
    let _: bool = Trial::owes_to_group(any::<&Trial>());
}

fn usage() {
    literal!(Usage { cpu: Duration, wall: Duration, peak_bytes: u64 });
    implements!(Usage: Send + Sync + Copy + Debug + Default + Serialize + DeserializeOwned);
}

fn build() {
    implements!(Build: Send + Sync);
    let _: anyhow::Result<Build> = Build::new(any::<&Setting>(), any::<bool>());
    let _: anyhow::Result<Build> = Build::isolated(any::<&Setting>(), any::<Isolation>(), any::<Recipe>());
    let _: Vec<(&Path, &str)> = Build::skipped(any::<&Build>());
    let _: anyhow::Result<Profile> = Build::description(any::<&Build>());
    let _: anyhow::Result<Executions> = Build::executions(any::<&Build>(), any::<&Program>());
    let _: anyhow::Result<Census> =
        Build::census(any::<&Build>(), any::<Isolation>(), any::<&[String]>(), any::<bool>());
    let _: anyhow::Result<String> = Build::printed(any::<&Build>(), any::<&[String]>());
    let _: anyhow::Result<Usage> = Build::run(any::<&Build>(), any::<bool>());
    let _: anyhow::Result<(Vec<LoopRecord>, Usage)> =
        Build::profile(any::<&Build>(), any::<&Program>(), any::<Depth>());
}

fn isolation() {
    literal!(Isolation { input: &Path, interrupt: &AtomicBool });
    implements!(Isolation: Send + Sync + Copy);
}

fn recipe() {
    match any::<Recipe>() {
        Recipe::Plain | Recipe::Instrumented => {}
        Recipe::Edited(a) => is::<&Patch>(a),
        Recipe::Moved(a) => is::<&Patch>(a),
        Recipe::Bundled { edits, counted } => is::<(Option<&Patch>, bool)>((edits, counted)),
    }
    implements!(Recipe: Send + Sync + Copy);
}

fn runtimes() {
    literal!(Runtimes { library: &'static [u8], headers: &'static [(&'static str, &'static str)] });
    implements!(Runtimes: Send + Sync + Copy);
}

fn setting() {
    literal!(Setting { target: &Target, root: &Path, folder: &Path, runtimes: Runtimes, progress: &(dyn Fn(&str) + Sync) });
    implements!(Setting: Send + Sync);
}

fn target() {
    match any::<Target>() {
        Target::Files { files, flags, arguments } => {
            is::<(Vec<PathBuf>, Vec<String>, Vec<String>)>((files, flags, arguments))
        }
        Target::Commands { build, run } => is::<(String, String)>((build, run)),
    }
    implements!(Target: Send + Sync + Clone + Debug);
}

fn depth() {
    literal!(Depth { full: bool, memory_cap: u64 });
    implements!(Depth: Send + Sync + Copy);
}

fn usage_at_the_root() {
    let _: Usage = any::<parlens_runner::Usage>();
}

fn functions_and_constants() {
    let _: BTreeMap<LoopKey, u64> = any::<parlens_runner::census::Executions>();
    let _: anyhow::Result<(Vec<TransactionRecord>, Vec<UnsharedBarriers>)> = parlens_runner::census::take(
        any::<&Setting>(),
        any::<Isolation>(),
        any::<&Outline>(),
        any::<&Executions>(),
        any::<bool>(),
    );
    let _: Option<Outline> = parlens_runner::census::outline(any::<&Program>(), any::<&Path>());
    let _: Vec<String> = parlens_runner::compiler::reading_flags(any::<&[String]>());
    let _: Vec<String> = parlens_runner::compiler::toolchain_flags(any::<&[String]>());
    let _: Option<PathBuf> = parlens_runner::compiler::find_program(any::<&OsStr>());
    let _: anyhow::Result<PathBuf> = parlens_runner::compiler::default_compiler();
    let _: anyhow::Result<Toolchain> = parlens_runner::compiler::toolchain(any::<&Path>(), any::<&[String]>());
    let _: Options = parlens_runner::compiler::options(any::<&[String]>(), any::<&Path>(), any::<&Toolchain>());
    let _: anyhow::Result<Selection> =
        parlens_runner::measure::search(any::<&mut Bench>(), any::<&[Candidate]>(), any::<Duration>());
    let _: &&str = &parlens_runner::shim::COMMAND;
    let _: anyhow::Result<u8> = parlens_runner::shim::run(any::<&Path>(), any::<&Path>(), any::<&[String]>());
    let _: &&str = &parlens_runner::usage::COMMAND;
    let _: anyhow::Result<()> = parlens_runner::usage::measure(any::<&[OsString]>());
    let _: std::io::Result<()> = parlens_runner::make_results_folder(any::<&Path>());
}
