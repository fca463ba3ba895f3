//! Splits a line of flags or arguments as a shell would.

use anyhow::{Context, Result, ensure};

/// A no-break space, as text from a web page has them, looks like a blank and would silently join two words.
pub fn split_words(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).context("it has an unclosed quote")?;
    let as_it_looks = shlex::split(&line.replace(['\u{A0}', '\u{202F}', '\u{3000}'], " ")).unwrap_or_default();
    let is_as_it_looks = words.len() == as_it_looks.len()
        && words.iter().zip(&as_it_looks).all(|(a, b)| a.chars().count() == b.chars().count());
    ensure!(is_as_it_looks, "`{line}` has a no-break or wide space; type a plain one there, or quote the word");
    Ok(words)
}
