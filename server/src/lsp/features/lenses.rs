//! Code lenses: the program's commands on the first line, and tuning at a hot loop or a transaction.

use serde_json::json;
use tower_lsp::lsp_types as lsp;

use super::wording::expected;
use crate::lsp::names::{PROFILE, TUNE};
use crate::lsp::results::Analysed;

/// A command for this document, or for what is at one of its lines.
pub(super) fn command(analysed: &Analysed, title: &str, name: &str, line: Option<u32>) -> lsp::Command {
    let mut target = json!({ "uri": analysed.uri });
    line.into_iter().for_each(|line| target["line"] = line.into());
    lsp::Command::new(title.into(), name.into(), Some(vec![target]))
}

pub(crate) fn lenses(analysed: &Analysed) -> Vec<lsp::CodeLens> {
    let findings = &analysed.findings;
    if analysed.uri.scheme() != "file" || (findings.loops.is_empty() && findings.transactions.is_empty()) {
        return Vec::new();
    }
    let lens = |title, name, line: Option<u32>| {
        let start = lsp::Position::new(line.unwrap_or(0), 0);
        lsp::CodeLens {
            range: lsp::Range::new(start, start),
            command: Some(command(analysed, title, name, line)),
            data: None,
        }
    };
    let is_profiled = findings.loops.iter().any(|found| found.measured.is_some());
    let mut lenses =
        vec![lens(if is_profiled { "Profile again" } else { "Profile" }, PROFILE, None), lens("Tune", TUNE, None)];
    for found in findings.loops.iter().filter(|found| found.recommended && expected(found).is_some()) {
        lenses.push(lens("Tune this loop", TUNE, Some(found.location.start().line - 1)));
    }
    for found in &findings.transactions {
        lenses.push(lens("Tune this transaction", TUNE, Some(found.begin.start().line - 1)));
    }
    lenses
}
