//! `parlens train transactions` times generated workloads at every size, and fits the size model to them.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use parlens_driver::train::sweep;
use parlens_driver::write_with_folders;
use parlens_model::transactions::{SizeModel, Sweeps, evaluate};

use crate::cli::progress::{Patience, watched};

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

fn read(path: &PathBuf) -> Result<Sweeps> {
    if path.as_os_str() == "bundled" {
        return Sweeps::bundled();
    }
    let table = std::fs::read(path).map_err(Into::into).and_then(|bytes| Sweeps::decode(&bytes));
    table.with_context(|| format!("cannot use the table {}", path.display()))
}

pub(super) fn run(args: &Args) -> Result<()> {
    std::fs::create_dir_all(&args.output).with_context(|| format!("cannot make {}", args.output.display()))?;
    let sweeps = match &args.table[..] {
        [] => watched(Patience::Endless, |job| sweep(&args.threads, args.workloads as usize, args.seed, job)),
        tables => tables
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()
            .map(|all| Sweeps(all.into_iter().flat_map(|one| one.0).collect())),
    };
    // The model is fitted to the table as it is stored, so that the table gives the same model again.
    let table = sweeps?.encode()?;
    write_with_folders(&args.output.join("sweeps.csv"), &table)?;
    let (sweeps, path) = (Sweeps::decode(&table)?, args.output.join("model.json"));
    write_with_folders(&path, &SizeModel::train(&sweeps)?.encode()?)?;
    super::loops::publish(&evaluate(&sweeps, args.seed)?, &args.output)?;
    Ok(writeln!(std::io::stdout(), "To use the model, add to parlens.toml:\n\n[models]\ntransactions = {path:?}")?)
}
