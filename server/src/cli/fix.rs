//! `parlens fix` applies fixes: the recommended ones of a file, or the one at a line.

use std::path::PathBuf;

use anyhow::Result;
use parlens_analysis::{HOW_TO_LINK, NEW_RANDOM_NUMBERS};
use parlens_driver::fix::{self, Placement};
use parlens_driver::{apply, rule_named, split_line};

use super::cflags::split_flags;
use super::diff::print_diff;
use super::progress::{Patience, watched};
use crate::interrupt::cancellation;
use crate::terminal::tell;

/// Apply the recommended fixes, or the fix at a line
#[derive(clap::Args)]
#[command(after_help = "Examples:
  parlens fix md.c --diff     show the recommended fixes
  parlens fix md.c:41         apply the fix of line 41, recommended or not")]
pub struct Args {
    /// C files or folders, or FILE:LINE for that line's fix, recommended or not
    #[arg(value_name = "PATH[:LINE]")]
    targets: Vec<PathBuf>,
    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    diff: bool,
    /// Apply the fixes of this diagnostic only, recommended or not
    #[arg(long)]
    code: Option<String>,
    /// Apply this one of a loop's edits, by its form or its transformation
    #[arg(long, value_name = "EDIT", conflicts_with = "code")]
    with: Option<String>,
    /// Accept a fix that makes this change to the program's results
    #[arg(long, value_name = "CHANGE", value_parser = [NEW_RANDOM_NUMBERS])]
    allow: Vec<String>,
    /// Compiler flags such as -I and -D, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let code = args.code.as_deref().map(rule_named).transpose()?.map(|rule| rule.code);
    let targets: Vec<_> = args.targets.iter().map(|target| split_line(target)).collect();
    let flags = split_flags(&args.cflags)?;
    let wishes = fix::Wishes { code, with: args.with.as_deref(), allowed: &args.allow };
    let plan = watched(Patience::Endless, |job| fix::plan(&targets, &flags, wishes, job))?;
    let patch = plan.changes();
    for chosen in &plan.fixes {
        let done = match &chosen.placement {
            Placement::Rejected(why) => &format!(" (left out, because {why})"),
            Placement::Covered => " (left out, because the pragma of the loop around it covers it)",
            Placement::Overlapping => " (left for a second run, because it overlaps another fix)",
            _ => "",
        };
        tell(format_args!("{}: {}{done}", chosen.place, chosen.title));
        if chosen.is_unprofitable {
            tell(format_args!(
                "warning: {}: by the profile, this loop will not repay its threads, and the program may run slower",
                chosen.place
            ));
        }
    }
    if plan.needs_runtime() {
        tell(format_args!("The edited program needs the bundled runtime: {HOW_TO_LINK}."));
    }
    if patch.is_empty() {
        tell("Nothing to fix.");
    }
    if args.diff { print_diff(&patch) } else { apply(&patch, cancellation()) }
}
