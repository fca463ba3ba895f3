//! An inlay hint at the end of the line that begins a loop or a transaction.

use parlens_analysis::Location;
use parlens_analysis::proposed::LoopFinding;
use tower_lsp::lsp_types as lsp;

use super::wording::{HOT, loop_label, transaction_label};
use crate::lsp::results::Analysed;
use crate::lsp::settings::Hints;

pub(crate) fn hints(analysed: &Analysed, range: lsp::Range, which: Hints) -> Vec<lsp::InlayHint> {
    let hint = |location: &Location, label: &dyn Fn() -> String| {
        let line = location.file.line(location.bytes.end as u32);
        (which != Hints::Off && (range.start.line..=range.end.line).contains(&(line - 1))).then(|| lsp::InlayHint {
            position: analysed.encoding.position(&location.file, location.file.line_range(line).end),
            label: label().into(),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        })
    };
    let is_shown = |found: &&LoopFinding| {
        (which == Hints::All || found.measured.is_none() || found.recommended || found.share() >= HOT)
            && !analysed.is_postponed(found)
    };
    let loops = analysed.findings.loops.iter().filter(is_shown);
    let transactions = analysed.findings.transactions.iter();
    loops
        .filter_map(|found| hint(&found.location, &|| loop_label(found)))
        .chain(
            transactions
                .filter_map(|found| hint(&found.begin, &|| transaction_label(found, analysed.counts.of(found)))),
        )
        .collect()
}
