//! `parlens train loops`, `evaluate` and `paper`: from tables of loops to a model, or to its metrics.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use parlens_driver::train::read_table;
use parlens_driver::write_with_folders;
use parlens_model::loops::{self, Evaluation, LoopModel, Table};

use crate::cli::progress::Spinner;
use crate::terminal::tell;

#[derive(clap::Args)]
struct Tables {
    /// A table from `parlens train collect`, used beside the bundled one
    #[arg(long, value_name = "FILE")]
    table: Vec<PathBuf>,
    /// Leave the bundled table out
    #[arg(long, requires = "table")]
    alone: bool,
}

/// Fit the model that scores loops
#[derive(clap::Args)]
#[command(about = "Fit the model that scores loops")]
pub struct Fit {
    #[command(flatten)]
    tables: Tables,
    /// Where to write the model
    #[arg(long, value_name = "FILE", default_value = "loop-model.json")]
    output: PathBuf,
    /// The same tables and seed give the same model
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
#[command(about = "Score the loop model's design on each program in turn, trained on the others")]
pub struct HeldOut {
    #[command(flatten)]
    tables: Tables,
    /// Programs to score together, with commas between; give it again for another set [default: all]
    #[arg(long, value_name = "NAMES")]
    programs: Vec<String>,
    /// The folder for the metrics and plots
    #[arg(long, value_name = "DIR", default_value = "evaluation")]
    output: PathBuf,
    /// Seeds the folds and the trees
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(clap::Args)]
#[command(about = "Run the experiment of Fried et al.: an SVM, a tree and AdaBoost on sixteen features")]
pub struct Paper {
    #[command(flatten)]
    tables: Tables,
    /// The programs to use, with commas between [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    programs: Vec<String>,
    /// The folder for the metrics and plots
    #[arg(long, value_name = "DIR", default_value = "evaluation")]
    output: PathBuf,
    /// How many random splits to average over
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    seeds: u64,
}

impl Tables {
    /// Runs `work` on all of the rows, under a spinner.
    fn with<T>(&self, step: &str, work: impl FnOnce(&Table) -> Result<T>) -> Result<T> {
        let mut table = if self.alone { Table::default() } else { Table::bundled()? };
        for path in &self.table {
            table.add(read_table(path)?.rows);
        }
        let _spinner = Spinner::start(step);
        work(&table)
    }
}

pub(super) fn publish(evaluation: &Evaluation, folder: &Path) -> Result<()> {
    evaluation.files.iter().try_for_each(|file| write_with_folders(&folder.join(&file.name), file.text.as_bytes()))?;
    write!(std::io::stdout(), "{}", evaluation.summary)?;
    tell(format_args!("parlens: the metrics and plots are in {}", folder.display()));
    Ok(())
}

pub(super) fn fit(args: &Fit) -> Result<()> {
    let train =
        |table: &Table| Ok((LoopModel::train(&table.rows.iter().collect::<Vec<_>>(), args.seed)?, table.rows.len()));
    let (trained, count) = args.tables.with("training", train)?;
    write_with_folders(&args.output, &trained.model.encode()?)?;
    Ok(writeln!(
        std::io::stdout(),
        "Trained on {count} loops: {}; cross-validated F1 {:.2}.\nTo use it, add to parlens.toml:\n\n[models]\nloops = {:?}",
        trained.model.describe(),
        trained.f1,
        args.output
    )?)
}

pub(super) fn held_out(args: &HeldOut) -> Result<()> {
    let sets: Vec<Vec<String>> = args.programs.iter().map(|set| set.split(',').map(Into::into).collect()).collect();
    let evaluate = |table: &Table| loops::held_out(table, &sets, args.seed);
    publish(&args.tables.with("training once without each program", evaluate)?, &args.output)
}

pub(super) fn paper(args: &Paper) -> Result<()> {
    let evaluate = |table: &Table| loops::paper(table, &args.programs, args.seeds);
    publish(&args.tables.with("searching the grids", evaluate)?, &args.output)
}
