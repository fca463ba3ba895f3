//! The commands, one file each, and their output formats.

mod check;
mod completions;
mod edits;
mod explain;
mod fix;
mod json;
mod profile;
mod progress;
mod report;
mod runtime;
mod sarif;
mod text;
mod train;
mod tune;

use std::path::Path;

use anyhow::{Context, Result};
use clap::Parser;
use parlens_profile::name;

use crate::interrupt::journalled;

/// Finds the loops of a C program that can run in parallel, and the OpenMP pragma for each
#[derive(Parser)]
#[command(name = "parlens", version, after_help = EXAMPLES)]
enum Command {
    Tune(tune::Options),
    Report(report::Args),
    Check(check::Args),
    Fix(fix::Args),
    Profile(profile::Args),
    Explain(explain::Args),
    Train(train::Args),
    Runtime(runtime::Args),
    Completions(completions::Args),
    /// Serve an editor over standard input and output
    Lsp {
        /// Accepted for clients that pass it; there is no other transport
        #[arg(long)]
        stdio: bool,
    },
}

const EXAMPLES: &str = "Examples:
  parlens tune md.c -- 1000                    find the edits that make md.c faster, and measure them
  parlens report                               write a page that shows where the time goes
  parlens profile md.c -- 1000                 build md.c, run it with an argument, and record its loops
  parlens profile --build make --run ./md      the same through the project's own commands
  parlens check                                report on every C file below this folder
  parlens fix md.c                             add the recommended pragmas
  parlens fix md.c:41 --diff                   show the fix for one loop";

/// Runs the command that the arguments name, and gives its exit status.
pub fn run() -> Result<u8> {
    let words: Vec<String> = std::env::args_os().map(name::text).collect();
    if let [_, command, scratch, compiler, rest @ ..] = &words[..]
        && command == parlens_runner::shim::COMMAND
    {
        return parlens_runner::shim::run(scratch.as_ref(), compiler.as_ref(), rest);
    }
    let command = Command::parse();
    if !matches!(command, Command::Lsp { .. } | Command::Completions(_)) {
        crate::interrupt::recover();
    }
    match command {
        Command::Check(args) => return check::run(&args),
        Command::Tune(options) => journalled(|| tune::run(&options)),
        Command::Report(args) => journalled(|| report::run(&args)),
        Command::Fix(args) => journalled(|| fix::run(&args)),
        Command::Profile(args) => journalled(|| profile::run(&args)),
        Command::Explain(args) => explain::run(&args),
        Command::Train(args) => journalled(|| train::run(&args)),
        Command::Runtime(args) => journalled(|| runtime::run(&args)),
        Command::Completions(args) => completions::run(&args),
        Command::Lsp { .. } => return crate::lsp::serve(),
    }
    .map(|()| 0)
}

/// Whether the reader of our output has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

/// The words of every `--cflags`.
fn split_flags(given: &[String]) -> Result<Vec<String>> {
    let split =
        |flags: &String| crate::project::split_words(flags).with_context(|| format!("cannot read --cflags {flags}"));
    Ok(given.iter().map(split).collect::<Result<Vec<_>>>()?.concat())
}

/// A path as the user would type it from the current folder.
fn from_here(path: &Path) -> &Path {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path)
}

fn shown(path: &Path) -> String {
    from_here(path).display().to_string()
}
