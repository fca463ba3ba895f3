//! Puts clocks around loops, so that one run times many of them.

use std::collections::{BTreeMap, BTreeSet};

use parlens_analysis::{Edit, Fix, Location, Patch};

/// The variable that names the file to which a run adds its readings.
pub(super) const VARIABLE: &str = "PARLENS_CLOCKS";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

fn insertion(within: &Location, at: usize, text: String) -> Edit {
    Edit { location: Location { file: within.file.clone(), bytes: at..at }, text: text.into() }
}

/// Some edits, with a clock around each of these loops and the lines that the edits put beside it.
pub(super) fn with_clocks(patch: &Patch, loops: &BTreeMap<usize, &Location>) -> Fix {
    let (edits, count) = (patch.edits(), loops.keys().last().map_or(1, |last| last + 1));
    let (mut openings, mut closings, mut headers, mut files) = (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
    // A clock around several loops starts before that of the first.
    let mut loops = Vec::from_iter(loops);
    loops.sort_by_key(|own| std::cmp::Reverse(own.1.bytes.end));
    for (number, own) in loops {
        let (text, bytes) = (&own.file.text, &own.bytes);
        let start = bytes.start - text[..bytes.start].iter().rev().take_while(|byte| b" \t".contains(byte)).count();
        let line_end = bytes.end + text[bytes.end..].iter().take_while(|&&byte| byte != b'\n').count();
        let after =
            edits.iter().filter(|edit| edit.location.file.path == own.file.path).map(|edit| edit.location.bytes.start);
        let end = after.filter(|at| (bytes.end..=line_end).contains(at)).max().unwrap_or(bytes.end);
        let opening = format!(
            "{{ struct __parlens_clock *__parlens_c{number} __attribute__((cleanup(__parlens_stop), unused)) = __parlens_go({number});\n"
        );
        openings.push(insertion(own, start, opening));
        closings.push(insertion(own, end, "\n}".into()));
        if files.insert(&own.file.path) {
            let first = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            headers.push(insertion(
                own,
                first,
                format!("#define __PARLENS_CLOCKS {count}\n{}#line 1\n", include_str!("clock.h")),
            ));
        }
    }
    // Insertions at one place are made in this order.
    let edits = headers.into_iter().chain(openings).chain(edits.into_iter().cloned()).chain(closings).collect();
    Fix { title: String::new(), edits }
}

/// The seconds that a run spent in each loop.
pub(super) fn readings(text: &str) -> BTreeMap<usize, f64> {
    let mut all = BTreeMap::new();
    for (number, nanoseconds) in text.lines().filter_map(|line| line.split_once(' ')) {
        if let (Ok(number), Ok(nanoseconds)) = (number.parse(), nanoseconds.parse::<f64>()) {
            *all.entry(number).or_default() += nanoseconds * 1e-9;
        }
    }
    all
}
