//! `parlens profile` builds the program with the probe, runs it, and stores what it measured.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use parlens_driver::profile::{self, Cost, Options};
use parlens_driver::{Choice, Subject};

use super::cflags::split_flags;
use super::progress::{Patience, watched};
use crate::embedded::RUNTIMES;

/// Build and run the program, and record what its loops and transactions do
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The program's C files; without these or --build, the program in parlens.toml
    #[arg(conflicts_with = "build")]
    files: Vec<PathBuf>,
    /// Compiler and linker flags for those files, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "build")]
    cflags: Vec<String>,
    /// The project's own build command, which is run in a copy of the project
    #[arg(long, value_name = "CMD", requires = "run")]
    build: Option<String>,
    /// The command that runs what --build makes
    #[arg(long, value_name = "CMD", requires = "build")]
    run: Option<String>,
    /// The program that parlens.toml has under [programs."NAME"]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "build"])]
    program: Option<String>,
    /// Forget this program's earlier runs, with the conflicts that they saw
    #[arg(long)]
    fresh: bool,
    /// Watch every access of every loop, not only what the source leaves open
    #[arg(long)]
    full: bool,
    /// Also build and run the plain program, and print what profiling cost
    #[arg(long)]
    pub(super) stats: bool,
    /// The most memory that the profiler may use in each process
    #[arg(long, value_name = "MIB", default_value_t = 8192, value_parser = clap::value_parser!(u64).range(1..1 << 26))]
    memory_cap: u64,
    /// The program's arguments
    #[arg(last = true, conflicts_with = "build")]
    arguments: Vec<String>,
}

const EXAMPLES: &str = "Examples:
  parlens profile md.c forces.c -- 1000          build these files, and run them with an argument
  parlens profile md.c --cflags '-DN=9 -lfftw3'  with compiler and linker flags
  parlens profile --build make --run './md 1000' through the project's own commands";

impl Args {
    pub(super) fn open(&self) -> Result<Subject> {
        let mut choice = Choice::default();
        choice.files = self.files.clone();
        choice.flags = split_flags(&self.cflags)?;
        choice.arguments = self.arguments.clone();
        choice.commands = self.build.clone().zip(self.run.clone());
        choice.name = self.program.clone();
        Subject::open(&choice, RUNTIMES)
    }

    pub(super) fn options(&self) -> Options {
        let mut options = Options::default();
        (options.full, options.fresh, options.memory_cap) = (self.full, self.fresh, self.memory_cap << 20);
        options
    }
}

fn stats(own: &Cost, plain: &Cost) -> String {
    let times = |own: Duration, base: Duration| {
        format!(
            "{:.3} s, {:.1} times the plain {:.3} s",
            own.as_secs_f64(),
            own.as_secs_f64() / base.as_secs_f64().max(1e-6),
            base.as_secs_f64()
        )
    };
    let megabytes = |cost: &Cost| cost.run.peak_bytes as f64 / 1e6;
    [
        format!("slowdown:    {} of CPU time", times(own.run.cpu, plain.run.cpu)),
        format!("peak memory: {:.1} MB, against the plain {:.1} MB", megabytes(own), megabytes(plain)),
        format!("build:       {}", times(own.building, plain.building)),
        format!("analysis:    {:.3} s", own.analysing.as_secs_f64()),
    ]
    .join("\n")
}

pub fn run(args: &Args) -> Result<()> {
    let subject = args.open()?;
    let cost = watched(Patience::WithProgram, |job| profile::run(&subject, args.options(), job))?;
    if args.stats {
        let plain = watched(Patience::Endless, |job| profile::plain_cost(&subject, job))?;
        writeln!(std::io::stdout(), "{}", stats(&cost, &plain))?;
    }
    Ok(())
}
