//! `parlens check` reports on loops and transactions, from the source and the stored profile.

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use parlens_analysis::Severity;
use parlens_driver::check::{self, Outcome};

use super::cflags::split_flags;
use super::progress::{Patience, watched};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

/// Report which loops can run in parallel, and why the others cannot
#[derive(clap::Args)]
#[command(after_help = "Examples:
  parlens check                                  every C file below this folder
  parlens check md.c --all                       also why each loop is blocked
  parlens check --format sarif > parlens.sarif   for a code-scanning service")]
pub struct Args {
    /// C files, or folders to search; the current folder if there are none
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Explain every loop that is not parallel, not only the hot ones
    #[arg(long)]
    all: bool,
    /// Compiler flags such as -I and -D, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
}

/// Analyses the files that the paths select, and prints any notes on the way.
pub(super) fn findings(paths: &[PathBuf], cflags: &[String], all: bool) -> Result<Outcome> {
    let flags = split_flags(cflags)?;
    watched(Patience::Endless, |job| check::run(paths, &flags, all, job))
}

pub fn run(args: &Args) -> Result<u8> {
    let Outcome { findings, mut diagnostics, project, .. } = findings(&args.paths, &args.cflags, args.all)?;
    // What a run measured comes before any guess.
    diagnostics.sort_by_key(|diagnostic| (Reverse(diagnostic.severity), diagnostic.share == 0.0));
    let text = match args.format {
        Format::Text => super::text::render(&findings, &diagnostics, args.all),
        Format::Json => serde_json::to_string_pretty(&super::json::report(&findings, &diagnostics))?,
        Format::Sarif => serde_json::to_string_pretty(&super::sarif::report(&diagnostics, &project.root))?,
    };
    writeln!(std::io::stdout(), "{text}")?;
    Ok(diagnostics.iter().any(|diagnostic| diagnostic.severity >= Severity::Warning).into())
}
