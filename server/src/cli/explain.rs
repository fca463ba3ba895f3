//! `parlens explain CODE` prints the page of a diagnostic or a transformation.

use std::io::Write;

use anyhow::Result;
use parlens_analysis::TRANSFORMATIONS;
use parlens_analysis::rules::RULES;

/// Print what a diagnostic means and what to do about it
#[derive(clap::Args)]
#[command(after_help = "Example:
  parlens explain tx-unbalanced")]
pub struct Args {
    /// Such as `blocked-loop`, or the id of a transformation; without it, the codes are listed
    code: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let text = match &args.code {
        Some(code) => match TRANSFORMATIONS.iter().find(|one| one.id == code) {
            Some(transformation) => transformation.page(),
            None => parlens_driver::rule_named(code)?.page(),
        },
        None => RULES.iter().map(|rule| format!("{}\n", rule.code)).collect(),
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
