//! `parlens train collect` profiles an OpenMP program without its directives, and labels its loops by them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use parlens_driver::shown;
use parlens_driver::train::collect;

use crate::cli::profile;
use crate::cli::progress::{Patience, watched};
use crate::terminal::tell;

/// Add the loops of an OpenMP program to a table, labelled by its pragmas
#[derive(clap::Args)]
#[group(id = "collection")]
#[command(about = "Add the loops of an OpenMP program to a table, labelled by its pragmas", mut_arg("stats", |stats| stats.hide(true)))]
pub struct Args {
    /// The CSV file to add to; it is made if it is missing
    #[arg(long, value_name = "FILE")]
    table: PathBuf,
    /// The program's name in the table, where it replaces earlier rows of that name [default: its first file, or its folder]
    #[arg(long)]
    name: Option<String>,
    /// A name shared with programs that use the same algorithm, so that they are held out together [default: its name]
    #[arg(long, value_name = "NAME")]
    family: Option<String>,
    #[command(flatten)]
    program: profile::Args,
}

pub(super) fn run(args: &Args) -> Result<()> {
    ensure!(!args.program.stats, "--stats belongs to `parlens profile`");
    let (subject, table) = (args.program.open()?, &args.table);
    let names = [args.name.as_deref(), args.family.as_deref()];
    let added = watched(Patience::Endless, |job| collect(&subject, args.program.options(), table, names, job))?;
    tell(format_args!(
        "parlens: {} has {} loops of `{}`, {} with a pragma, and {} in all",
        shown(&std::path::absolute(table)?),
        added.loops,
        added.name,
        added.with_pragma,
        added.in_table
    ));
    Ok(())
}
