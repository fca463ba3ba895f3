//! The card that a loop's header, or a transaction's boundary, shows on hover.

use parlens_analysis::proposed::{Findings, LoopFinding, TransactionFinding};
use parlens_analysis::{Location, Verdict};
use parlens_driver::is_uncounted;
use tower_lsp::lsp_types as lsp;

use super::wording::{counted, expected, percent, threads, times, transaction_label};
use crate::lsp::markdown::{inert, link, plain};
use crate::lsp::results::Analysed;
use crate::wording::editor;

fn sentence(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| format!("{}{}.", first.to_uppercase(), characters.as_str())).unwrap_or_default()
}

fn headline(found: &LoopFinding) -> &'static str {
    match found.verdict {
        _ if found.own_directive().is_some() => "Parallel already",
        _ if found.already_parallel => "Runs inside parallel code",
        _ if found.recommended && !found.steps.is_empty() => "Worth running in parallel, with a rewrite",
        _ if found.recommended => "Worth running in parallel",
        Verdict::Proven | Verdict::Observed => "Safe on threads, but not recommended",
        Verdict::Unknown => "Not known to be parallel",
        Verdict::Blocked => "Cannot run in parallel",
    }
}

/// What is known of a loop's cost and gain, a line each.
fn figures(findings: &Findings, found: &LoopFinding) -> Vec<String> {
    let mut lines = vec![match &found.measured {
        None => "No profile of this code".into(),
        Some(_) if is_uncounted(findings, found) => "Loops are not counted in a function with a transaction".into(),
        Some(record) if record.executions == 0 => "The profiled runs did not reach it".into(),
        Some(record) => format!(
            "{} of the run: {} in {}",
            percent(record.share()),
            counted(record.iterations, "iteration"),
            counted(record.executions, "execution")
        ),
    }];
    // A measured speed-up is part of the loop's reason.
    let gain = expected(found).filter(|_| found.timing.is_none());
    lines.extend(
        gain.map(|factor| format!("Expected speed-up of the program: {} on {} threads", times(factor), threads())),
    );
    if let Some(score) = found.score.filter(|_| !found.score_reasons.is_empty()) {
        let reason = |(feature, raised): &(String, bool)| format!("{feature} {}", if *raised { "↑" } else { "↓" });
        let reasons: Vec<String> = found.score_reasons.iter().map(reason).collect();
        lines.push(format!("Model's score {score:.2}: {}", reasons.join(", ")));
    }
    lines
}

fn loop_card(findings: &Findings, found: &LoopFinding, with_reason: bool) -> String {
    let heading = format!("{} (**{}**)", headline(found), found.verdict.name());
    let pragma = found.pragma.as_ref().map(|pragma| format!("```c\n{pragma}\n```"));
    let figures: Vec<String> = figures(findings, found).iter().map(|line| format!("- {line}")).collect();
    let others =
        Vec::from_iter(found.obstacles().iter().skip(1).map(|other| format!("- {}", sentence(&other.message))));
    let others = (!others.is_empty()).then(|| format!("Also in the way:\n\n{}\n\nIts figures:", others.join("\n")));
    let parts = [Some(heading), with_reason.then(|| sentence(&found.reason)), others, pragma, Some(figures.join("\n"))];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn transaction_card(analysed: &Analysed, found: &TransactionFinding) -> String {
    let measured = analysed.counts.of(found).filter(|_| found.sizing.is_none()).map(|counts| {
        format!("\n- Measured over {}: {}", counted(counts.commits, "commit"), transaction_label(found, Some(counts)))
    });
    found.describe() + &measured.unwrap_or_default()
}

fn holds(location: &Location, offset: usize) -> bool {
    (location.bytes.start..=location.bytes.end).contains(&offset)
}

pub(crate) fn loop_at(analysed: &Analysed, position: lsp::Position) -> Option<&LoopFinding> {
    let offset = analysed.encoding.offset(&analysed.file, position);
    analysed.findings.loops.iter().rfind(|found| holds(&found.location, offset))
}

/// `below_diagnostics` leaves out a reason that the editor shows just above.
pub(crate) fn hover(
    analysed: &Analysed,
    position: lsp::Position,
    below_diagnostics: bool,
    as_markdown: bool,
) -> Option<lsp::Hover> {
    let offset = analysed.encoding.offset(&analysed.file, position);
    let of_transaction = analysed.findings.transactions.iter().find_map(|found| {
        let boundary = found.ends.iter().chain([&found.begin]).find(|boundary| holds(boundary, offset))?;
        Some((boundary, transaction_card(analysed, found)))
    });
    let is_said = |found: &LoopFinding| {
        let mut here = analysed.findings.diagnostics.iter().filter(|each| holds(&each.location, offset));
        below_diagnostics
            && here.any(|each| each.code.ends_with("-loop") && each.location.bytes == found.location.bytes)
    };
    let found = loop_at(analysed, position).filter(|_| of_transaction.is_none());
    let of_loop = || found.map(|found| (&found.location, loop_card(&analysed.findings, found, !is_said(found))));
    let (location, card) = of_transaction.or_else(of_loop)?;
    let card = editor::finding(&card);
    // A diagnostic has its own links.
    let related = found.filter(|found| !is_said(found)).into_iter().flat_map(|found| &found.related);
    let accesses = related.filter_map(|related| {
        let name = related.location.file.path.file_name()?.display();
        let (place, what) = (format!("{name}:{}", related.location.start().line), &related.message);
        Some(match as_markdown {
            true => format!("\n- {}: {}", link(&place, &analysed.location(&related.location)?), inert(what)),
            false => format!("- {place}: {what}\n"),
        })
    });
    let (kind, card) = match as_markdown {
        true => (lsp::MarkupKind::Markdown, inert(&card)),
        false => (lsp::MarkupKind::PlainText, plain(&card)),
    };
    let contents = lsp::HoverContents::Markup(lsp::MarkupContent { kind, value: card + &String::from_iter(accesses) });
    Some(lsp::Hover { contents, range: Some(analysed.encoding.range(location)) })
}
