//! The `--cflags` of the commands that read C.

use anyhow::{Context, Result};
use parlens_driver::split_words;

/// The words of every `--cflags`.
pub(super) fn split_flags(given: &[String]) -> Result<Vec<String>> {
    let split = |flags: &String| split_words(flags).with_context(|| format!("cannot read --cflags {flags}"));
    Ok(given.iter().map(split).collect::<Result<Vec<_>>>()?.concat())
}
