//! `parlens train transactions` times generated workloads at every size, and fits the size model to them.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_model::transactions::{BATCHES, SizeModel, Sweep, Sweeps, WORKLOAD_C, Workload, evaluate};
use parlens_runner::{Build, Isolation, Recipe, Setting, Target};

use crate::cli::progress::Progress;
use crate::embedded::RUNTIMES;

/// How often each size is timed, in turns with the others.
const ROUNDS: u32 = 9;

#[derive(clap::Args)]
#[command(about = "Calibrate the model of transaction sizes on this machine, and compare it with others")]
pub struct Args {
    /// The thread counts to calibrate, with commas between [default: the cores of this machine]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=256))]
    threads: Vec<u32>,
    /// How many workloads to generate; each takes about half a second for each thread count
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = clap::value_parser!(u32).range(10..=100_000))]
    workloads: u32,
    /// Measure nothing, and fit to the sweeps.csv of an earlier run, or to `bundled`; it can be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["threads", "workloads"])]
    table: Vec<PathBuf>,
    /// The folder for the model, the measurements, the comparison and the plots
    #[arg(long, value_name = "DIR", default_value = "size-model")]
    output: PathBuf,
    /// Seeds the workloads and the folds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn measure(args: &Args, progress: &Progress) -> Result<Sweeps> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let root = &folder.path().canonicalize()?;
    std::fs::write(root.join("workload.c"), WORKLOAD_C)?;
    let target = &Target::Files { files: vec!["workload.c".into()], flags: Vec::new(), arguments: Vec::new() };
    let setting = Setting { target, root, folder: root, runtimes: RUNTIMES, progress: &|_| {} };
    let isolation = Isolation { input: Path::new("/dev/null"), interrupt: crate::interrupt::flag() };
    let timed = Build::isolated(&setting, isolation, Recipe::Plain)?;
    let counted = Build::isolated(&setting, isolation, Recipe::Bundled { edits: None, counted: true })?;
    let cores = [std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256) as u32)];
    let mut sweeps = Sweeps::default();
    for &threads in if args.threads.is_empty() { &cores[..] } else { &args.threads } {
        if threads > cores[0] {
            progress
                .show(&format!("warning: {threads} threads take turns on {} cores, and so conflict less", cores[0]));
        }
        for (at, workload) in Workload::generate(args.workloads as usize, args.seed).into_iter().enumerate() {
            if at % 20 == 0 {
                progress.show(&format!("sweeping workload {} of {} on {threads} threads", at + 1, args.workloads));
            }
            let printed = timed.printed(&workload.arguments(threads, ROUNDS, &BATCHES));
            let times: Vec<f64> = printed?.lines().map(str::parse).collect::<Result<_, _>>()?;
            // The model must also know a transaction that is too large.
            for batch in [1, BATCHES[2 + at % 7]] {
                let census = counted.census(isolation, &workload.arguments(threads, 3, &[batch]), false)?;
                let inputs = census.only().context("the workload ran no transaction")?;
                sweeps.0.push(Sweep { workload, threads, batch, inputs, times: times.clone() });
            }
        }
    }
    Ok(sweeps)
}

fn read(path: &PathBuf) -> Result<Sweeps> {
    if path.as_os_str() == "bundled" {
        return Sweeps::bundled();
    }
    let table = std::fs::read(path).map_err(Into::into).and_then(|bytes| Sweeps::decode(&bytes));
    table.with_context(|| format!("cannot use the table {}", path.display()))
}

pub(super) fn run(args: &Args) -> Result<()> {
    std::fs::create_dir_all(&args.output).with_context(|| format!("cannot make {}", args.output.display()))?;
    let progress = Progress::default();
    let sweeps = match &args.table[..] {
        [] => measure(args, &progress),
        tables => tables
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()
            .map(|all| Sweeps(all.into_iter().flat_map(|one| one.0).collect())),
    };
    progress.clear();
    // The model is fitted to the table as it is stored, so that the table gives the same model again.
    let table = sweeps?.encode()?;
    super::write(&args.output.join("sweeps.csv"), &table)?;
    let (sweeps, path) = (Sweeps::decode(&table)?, args.output.join("model.json"));
    super::write(&path, &SizeModel::train(&sweeps)?.encode()?)?;
    super::loops::publish(&evaluate(&sweeps, args.seed)?, &args.output)?;
    Ok(writeln!(std::io::stdout(), "To use the model, add to parlens.toml:\n\n[models]\ntransactions = {path:?}")?)
}
