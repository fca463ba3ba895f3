//! Joins an edit with one that was written for its result.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::checked::Checked;
use crate::place::Location;
use crate::rewrite::fix::{Edit, Fix};
use crate::rewrite::proposal::Proposal;

/// The edits of one file that do what `first` and then `second` do. Those that touch become one.
fn joined(first: &[&Edit], second: &[&Edit]) -> Vec<Edit> {
    let (Some(original), Some(between)) = (first.first(), second.first()) else {
        return first.iter().chain(second).copied().cloned().collect();
    };
    // In the text between the two: each edit's bytes, and its text if it is of the second, or else its growth.
    let (mut parts, mut shift) = (Vec::<(Range<usize>, Option<&[u8]>, isize)>::new(), 0);
    for edit in first {
        let (start, growth) = (
            edit.location.bytes.start.saturating_add_signed(shift),
            edit.text.len() as isize - edit.location.bytes.len() as isize,
        );
        parts.push((start..start + edit.text.len(), None, growth));
        shift += growth;
    }
    parts.extend(second.iter().map(|edit| (edit.location.bytes.clone(), Some(&edit.text[..]), 0)));
    parts.sort_by_key(|part| (part.0.start, part.0.end));
    let (middle, mut edits, mut shift, mut rest) =
        (&between.location.file.text, Vec::new(), 0, parts.into_iter().peekable());
    while let Some(start) = rest.peek().map(|part| part.0.start) {
        let (old_start, mut end, mut copied, mut text) =
            (start.saturating_add_signed(-shift), start, start, Vec::new());
        while let Some((bytes, new, growth)) = rest.next_if(|part| part.0.start <= end) {
            (end, shift) = (end.max(bytes.end), shift + growth);
            if let Some(new) = new {
                text.extend(middle[copied..bytes.start].iter().chain(new));
                copied = bytes.end;
            }
        }
        text.extend(&middle[copied..end]);
        let bytes = old_start..end.saturating_add_signed(-shift);
        edits.push(Edit { location: Location { file: original.location.file.clone(), bytes }, text });
    }
    edits
}

/// One edit of the original text that does what `first` does, and then what `second` does to the result.
pub(super) fn composed(first: &Proposal, second: &Checked) -> Option<Checked> {
    let paths = BTreeSet::from_iter(first.edits.iter().chain(&second.edits).map(|edit| edit.place().0));
    let of_file = |path: &Path| {
        let [own, later] =
            [&first.edits, &second.edits].map(|all| Vec::from_iter(all.iter().filter(|edit| edit.place().0 == path)));
        joined(&own, &later)
    };
    let mut then = second.title.clone();
    then.get_mut(..1)?.make_ascii_lowercase();
    let fix =
        Fix { title: format!("{}, and {then}", first.title), edits: paths.into_iter().flat_map(of_file).collect() };
    Some(Checked { changes: second.changes, fix, key: format!("{}+{}", first.key(), second.key) })
}
