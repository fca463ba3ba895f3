//! `parlens tune` goes from a sequential program to a measured, faster one.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use parlens_analysis::{HOW_TO_LINK, NEW_RANDOM_NUMBERS};
use parlens_driver::{Place, absolute, split_line, tune};

use super::progress::{Patience, watched};
use super::{diff, profile, tune_json};
use crate::channel::{self, Message};
use crate::interrupt::cancellation;
use crate::terminal::inert;
use crate::wording::tuning::Summary;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Find the edits that make the program faster, by building and timing each
#[derive(clap::Args)]
#[command(
    about = "Find the edits that make the program faster, by building and timing each",
    after_help = "Examples:
  parlens tune md.c -- 1000                     measure, and print the edits that gain
  parlens tune md.c --apply -- 1000             also write them
  parlens tune --build make --run './md 1000'   through the project's own commands",
    mut_arg("stats", |stats| stats.hide(true))
)]
pub struct Options {
    /// Write the edits that were kept
    #[arg(long)]
    apply: bool,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The threads to measure with [default: the cores of this machine]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    threads: Option<u32>,
    /// The relative difference allowed in real numbers, where an edit adds a floating-point reduction [default: 1e-6]
    #[arg(long, value_name = "REL", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Also try edits that make this change to the program's results; it needs --verify or --tolerance
    #[arg(long, value_name = "CHANGE", value_parser = [NEW_RANDOM_NUMBERS])]
    allow: Vec<String>,
    /// A shell command that judges each run in place of the comparison; it reads the program's output
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// A file that the program writes, to be compared; those inside the project are found without this
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// The time for the search, after the original has been timed and profiled
    #[arg(long, value_name = "SECONDS", default_value_t = 180, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Profile this run even if the stored profile fits the code
    #[arg(long)]
    reprofile: bool,
    /// Try only the loop or the transaction that begins at this line
    #[arg(long, value_name = "FILE:LINE", value_parser = place)]
    only: Option<Place>,
    #[command(flatten)]
    program: profile::Args,
}

fn tolerance(text: &str) -> Result<f64, String> {
    let value = text.parse().ok().filter(|value| (0.0..1.0).contains(value));
    value.ok_or_else(|| "it must be a number from 0 to below 1, such as 1e-9".into())
}

fn place(text: &str) -> Result<Place, String> {
    let (path, line) = split_line(text.as_ref());
    absolute(&path)
        .ok()
        .zip(line)
        .map(|(path, line)| Place::new(path, line))
        .ok_or_else(|| "it must be a file and a line, such as md.c:41".into())
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(!options.program.stats, "--stats belongs to `parlens profile`");
    ensure!(
        options.allow.is_empty() || options.verify.is_some() || options.tolerance.is_some(),
        "with --allow the results will differ, so say which are right, with --verify CMD or --tolerance REL"
    );
    let (subject, mut asked) = (options.program.open()?, tune::Options::default());
    asked.profile = options.program.options();
    asked.reprofile = options.reprofile;
    asked.threads = options.threads;
    asked.tolerance = options.tolerance.unwrap_or(asked.tolerance);
    asked.allowed = options.allow.clone();
    asked.verify = options.verify.clone();
    asked.outputs = options.output.iter().map(|path| absolute(path)).collect::<Result<_>>()?;
    asked.budget = Duration::from_secs(options.budget.into());
    asked.only = options.only.clone();
    let tuned = watched(Patience::Endless, |job| tune::run(&subject, &asked, job))?;
    channel::send(|| Message::Tuned(tuned.report.clone().into()));
    let (mut out, patch) = (std::io::stdout(), tuned.patch());
    let diff = diff::unified(&patch, tuned.build_edit.as_ref())?;
    if options.format == Format::Json {
        let is_applied = options.apply && !patch.is_empty();
        is_applied.then(|| tuned.apply(cancellation())).transpose()?;
        return Ok(writeln!(out, "{:#}", tune_json::of(&tuned.report, &diff, is_applied))?);
    }
    write!(out, "{}", inert(Summary::of(&tuned.report, &std::env::current_dir().unwrap_or_default()).whole))?;
    if patch.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    diff::print(diff)?;
    writeln!(out)?;
    if options.apply {
        tuned.apply(cancellation())?;
    }
    let state = if options.apply { "The edits are written." } else { "Nothing is written without --apply." };
    let advice = match (tuned.report.needs_openmp(), &tuned.build_edit) {
        (true, None) => " Compile and link the edited program with -fopenmp.",
        (true, Some(_)) => " They also switch OpenMP on in the build, so build everything afresh.",
        _ => "",
    };
    if tuned.needs_runtime() {
        writeln!(out, "The edited program needs the bundled runtime: {HOW_TO_LINK}.")?;
    }
    Ok(writeln!(out, "{state}{advice}")?)
}
