//! `parlens report` writes the findings and the stored measurements as one self-contained HTML page.
//!
//! The page holds its data as JSON, and its script puts that into the document as text only. It runs
//! nothing of the project.

mod data;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use parlens_driver::check::Outcome;
use parlens_driver::{shown, write_atomically};
use parlens_profile::TransactionCounts;

use crate::terminal::tell;

/// Write a page that shows where the time goes, and what threads gain
#[derive(clap::Args)]
#[command(after_help = "Example:
  parlens report src --output page.html")]
pub struct Args {
    /// C files, or folders to search; the current folder if there are none
    paths: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "parlens-report.html")]
    output: PathBuf,
    /// Take the transactions' counts from a file that a run wrote for PARLENS_STM_STATS
    #[arg(long, value_name = "FILE")]
    stm_stats: Option<PathBuf>,
    /// Compiler flags such as -I and -D, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
}

fn page(data: &serde_json::Value) -> String {
    // With no `<` in it, no text of the user's can end the element that holds it.
    let json = data.to_string().replace('<', "\\u003c");
    include_str!("page.html")
        .replacen("/*STYLE*/", include_str!("page.css"), 1)
        .replacen("/*SCRIPT*/", include_str!("page.js"), 1)
        .replacen("/*DATA*/", &json, 1)
}

pub fn run(args: &Args) -> Result<()> {
    let is_source = args.output.extension().is_some_and(|extension| extension == "c" || extension == "h");
    ensure!(!is_source, "{} is a C file; give --output a name that ends in .html", args.output.display());
    let read = |path: &PathBuf| {
        let counts =
            std::fs::read(path).map_err(anyhow::Error::from).and_then(|bytes| Ok(TransactionCounts::decode(&bytes)?));
        counts.with_context(|| format!("cannot read the STM statistics {}", path.display()))
    };
    let given = args.stm_stats.as_ref().map(read).transpose()?;
    let Outcome { findings, project, selection, .. } = super::check::findings(&args.paths, &args.cflags, false)?;
    // A profile keyed by code takes the place of stored counts, which go by line.
    let is_profiled = findings.transactions.iter().any(|found| found.sizing.is_some());
    let stored = if is_profiled { Vec::new() } else { project.transaction_counts() };
    let page = page(&data::of(&findings, &project, &selection, &given.unwrap_or(stored)));
    if args.output.as_os_str() == "-" {
        return Ok(std::io::stdout().write_all(page.as_bytes())?);
    }
    let is_special = args.output.exists() && !args.output.is_file();
    ensure!(!is_special, "{} is not a regular file; name one, or - for standard output", args.output.display());
    write_atomically(&std::path::absolute(&args.output)?, page.as_bytes())
        .with_context(|| format!("cannot write {}", args.output.display()))?;
    tell(format_args!("parlens: wrote {}", shown(&args.output)));
    Ok(())
}
