//! The commands, one file each, and their output formats.

mod cflags;
mod check;
mod completions;
mod diff;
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
mod tune_json;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use parlens_profile::name;

use crate::channel;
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
    let has_server = words.get(1).is_some_and(|word| word == channel::COMMAND);
    if has_server {
        channel::connect().context("cannot reach the language server")?;
    }
    let own = std::env::args_os().enumerate().filter(|word| !has_server || word.0 != 1);
    let command = Command::parse_from(own.map(|word| word.1));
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
        Command::Completions(args) => completions::run(&args, Command::command()),
        Command::Lsp { .. } => return crate::lsp::serve(),
    }
    .map(|()| 0)
}

/// Whether the reader of our output has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
