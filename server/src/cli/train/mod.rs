//! `parlens train` collects examples, fits the learned models, and evaluates them.

mod collect;
mod loops;
mod transactions;

use anyhow::Result;

/// Teach the models your own programs, or evaluate them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    Collect(collect::Args),
    Loops(loops::Fit),
    Evaluate(loops::HeldOut),
    Paper(loops::Paper),
    Transactions(transactions::Args),
}

const EXAMPLES: &str = "Examples:
  parlens train collect --table ours.csv md.c -- 1000   add the loops of an OpenMP program to a table
  parlens train loops --table ours.csv                  fit a model to the bundled table and yours
  parlens train evaluate --table ours.csv               score that design on programs that it has not seen
  parlens train transactions --threads 4,8              calibrate transaction sizes for this machine";

pub fn run(args: &Args) -> Result<()> {
    match &args.step {
        Step::Collect(args) => collect::run(args),
        Step::Loops(args) => loops::fit(args),
        Step::Evaluate(args) => loops::held_out(args),
        Step::Transactions(args) => transactions::run(args),
        Step::Paper(args) => loops::paper(args),
    }
}
