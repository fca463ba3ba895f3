//! Renders a document's findings as diagnostics, hovers and code actions.

use parlens_analysis::{Diagnostic, Fix, Location, LoopFinding, Severity};
use tower_lsp::lsp_types as lsp;

use super::worker::Analysed;

fn diagnostic(analysed: &Analysed, diagnostic: &Diagnostic) -> lsp::Diagnostic {
    let related = diagnostic.related.iter().filter_map(|related| {
        let path = &related.location.file.path;
        // The client knows its own document only by the URI that it sent.
        let uri =
            if *path == analysed.file.path { analysed.uri.clone() } else { lsp::Url::from_file_path(path).ok()? };
        let location = lsp::Location::new(uri, analysed.encoding.range(&related.location));
        Some(lsp::DiagnosticRelatedInformation { location, message: related.message.clone() })
    });
    lsp::Diagnostic {
        range: analysed.encoding.range(&diagnostic.location),
        severity: Some(match diagnostic.severity {
            Severity::Error => lsp::DiagnosticSeverity::ERROR,
            Severity::Warning => lsp::DiagnosticSeverity::WARNING,
            Severity::Info => lsp::DiagnosticSeverity::INFORMATION,
            Severity::Hint => lsp::DiagnosticSeverity::HINT,
        }),
        code: Some(lsp::NumberOrString::String(diagnostic.code.into())),
        source: Some("parlens".into()),
        message: diagnostic.message.clone(),
        related_information: Some(related.collect()).filter(|related: &Vec<_>| !related.is_empty()),
        ..Default::default()
    }
}

pub(super) fn diagnostics(analysed: &Analysed) -> Vec<lsp::Diagnostic> {
    analysed.findings.diagnostics.iter().map(|each| diagnostic(analysed, each)).collect()
}

fn card(found: &LoopFinding) -> String {
    let mut card = format!(
        "**{}**{}: {}",
        found.verdict.name(),
        if found.recommended { ", recommended" } else { "" },
        found.reason
    );
    if let Some(pragma) = &found.pragma {
        card += &format!("\n\n```c\n{pragma}\n```");
    }
    card + &match &found.measured {
        Some(record) if record.executions == 0 => "\n\nThe profiled runs did not reach it.".into(),
        Some(record) => {
            let (share, executions, iterations) = (record.share() * 100.0, record.executions, record.iterations);
            format!(
                "\n\n{share:.1}% of the run · {executions} execution{} · {iterations} iterations",
                if executions == 1 { "" } else { "s" }
            )
        }
        None => "\n\nNot profiled.".into(),
    }
}

pub(super) fn hover(analysed: &Analysed, position: lsp::Position) -> Option<lsp::Hover> {
    let offset = analysed.encoding.offset(&analysed.file, position);
    let is_here = |location: &Location| (location.bytes.start..=location.bytes.end).contains(&offset);
    let of_transaction = analysed.findings.transactions.iter().find_map(|found| {
        Some((found.ends.iter().chain([&found.begin]).find(|boundary| is_here(boundary))?, found.describe()))
    });
    let of_loop = || analysed.findings.loops.iter().rfind(|found| is_here(&found.location));
    let (location, value) = of_transaction.or_else(|| of_loop().map(|found| (&found.location, card(found))))?;
    let contents = lsp::HoverContents::Markup(lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value });
    Some(lsp::Hover { contents, range: Some(analysed.encoding.range(location)) })
}

/// A fix as an edit to this version of the document. `None` if it changes another file.
fn workspace_edit(analysed: &Analysed, fix: &Fix, versioned: bool) -> Option<lsp::WorkspaceEdit> {
    let edit = |edit: &parlens_analysis::Edit| {
        (edit.location.file.path == analysed.file.path).then(|| {
            lsp::TextEdit::new(
                analysed.encoding.range(&edit.location),
                String::from_utf8_lossy(&edit.text).into_owned(),
            )
        })
    };
    let edits: Vec<lsp::TextEdit> = fix.edits.iter().map(edit).collect::<Option<_>>()?;
    if !versioned {
        return Some(lsp::WorkspaceEdit::new([(analysed.uri.clone(), edits)].into()));
    }
    let text_document = lsp::OptionalVersionedTextDocumentIdentifier::new(analysed.uri.clone(), analysed.version);
    let change = lsp::TextDocumentEdit { text_document, edits: edits.into_iter().map(lsp::OneOf::Left).collect() };
    Some(lsp::WorkspaceEdit { document_changes: Some(lsp::DocumentChanges::Edits(vec![change])), ..Default::default() })
}

pub(super) fn code_actions(
    analysed: &Analysed,
    params: &lsp::CodeActionParams,
    versioned: bool,
) -> lsp::CodeActionResponse {
    let is_here = |location: &Location| {
        let range = analysed.encoding.range(location);
        range.start.line <= params.range.end.line && params.range.start.line <= range.end.line
    };
    let findings = &analysed.findings;
    let reported = findings.diagnostics.iter().filter(|each| is_here(&each.location));
    let mut offers: Vec<(&Fix, Option<&Diagnostic>)> =
        reported.flat_map(|each| each.fixes.iter().map(move |fix| (fix, Some(each)))).collect();
    // A loop that is safe but not recommended has a fix and no diagnostic.
    for found in findings.loops.iter().filter(|found| is_here(&found.location)) {
        let offered = |fix: &&Fix| {
            offers.iter().any(|(known, by)| {
                known.title == fix.title && by.is_some_and(|by| by.location.bytes == found.location.bytes)
            })
        };
        let fix = found.fix.as_ref().filter(|fix| !offered(fix));
        offers.extend(fix.map(|fix| (fix, None)));
    }
    let conversion = findings.refactorings.iter().find(|found| is_here(&found.location));
    offers.extend(conversion.and_then(|found| Some((found.outcome.as_ref().ok()?, None))));
    let action = |(fix, cause): (&Fix, Option<&Diagnostic>)| {
        let kind = if cause.is_some() { lsp::CodeActionKind::QUICKFIX } else { lsp::CodeActionKind::REFACTOR_REWRITE };
        let wanted = params
            .context
            .only
            .as_ref()
            .is_none_or(|only| only.iter().any(|wanted| kind.as_str().starts_with(wanted.as_str())));
        Some(lsp::CodeActionOrCommand::CodeAction(lsp::CodeAction {
            title: fix.title.clone(),
            kind: Some(kind),
            diagnostics: cause.map(|cause| vec![diagnostic(analysed, cause)]),
            edit: Some(workspace_edit(analysed, fix, versioned).filter(|_| wanted)?),
            is_preferred: Some(cause.is_some_and(|cause| cause.recommended)),
            ..Default::default()
        }))
    };
    offers.into_iter().filter_map(action).collect()
}
