//! The parts that many sentences share.

use parlens_syntax::SourceFile;
use rustc_hash::FxHashSet;

use crate::place::{At, Spot, describe_line};

/// "a, b and c", or the first few and how many more.
pub(crate) fn listing(mut items: Vec<String>) -> String {
    let mut seen = FxHashSet::default();
    items.retain(|item| seen.insert(item.clone()));
    if items.len() > 5 {
        let more = items.drain(4..).count();
        items.push(format!("{more} more such things"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// "line 12, by `memcpy`, in `fill`", for a reader who is looking at the file `home`.
pub(crate) fn place(spot: &Spot, home: &SourceFile) -> String {
    let mut place = match &spot.at {
        At::Source(location) => location.describe(home),
        At::Profiled(file, line) => describe_line(file, *line, home),
    };
    place.extend(spot.by.map(|name| format!(", by `{name}`")));
    place.extend(spot.within.map(|name| format!(", in `{name}`")));
    place
}

/// What to do about the problems that kept a unit from being read whole, after a semicolon.
pub(crate) fn advice_on_reading(unread: &[String]) -> String {
    if unread.is_empty() {
        String::new()
    } else {
        format!("; {}; pass the build's flags with --cflags", listing(unread.to_vec()))
    }
}

/// A diagnostic's message, with the reason if its fix is withheld.
pub(crate) fn with_reason(message: String, withheld: Option<&str>) -> String {
    withheld.into_iter().fold(message, |message, why| format!("{message}; there is no fix, because {why}"))
}

/// The opening comment of a source file, as a page in Markdown.
pub(crate) fn page(title: &str, source: &str) -> String {
    let comment = source.lines().map_while(|line| line.strip_prefix("//!"));
    comment.fold(format!("# {title}\n\n"), |page, line| page + line.strip_prefix(' ').unwrap_or(line) + "\n")
}
