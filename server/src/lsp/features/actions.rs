//! Code actions, and fixes as edits to one version of a document. Any diagnostic's fixes are offered.

use std::path::Path;

use parlens_analysis::proposed::{Diagnostic, LoopFinding};
use parlens_analysis::{Admitted, Changes, Checked, Location, Proposal, Verdict};
use serde_json::json;
use tower_lsp::lsp_types as lsp;

use super::diagnostics::diagnostic;
use super::lenses::command;
use crate::lsp::names::{APPLY, PROFILE, PROFILE_AFRESH};
use crate::lsp::results::Analysed;
use crate::lsp::settings::Abilities;

pub(crate) const FIX_ALL: lsp::CodeActionKind = lsp::CodeActionKind::new("source.fixAll.parlens");

/// Edits in the protocol's terms. `None` if `target` does not know the document of one.
pub(crate) fn workspace_edit(
    changes: &Changes,
    abilities: Abilities,
    target: &dyn Fn(&Path) -> Option<lsp::OptionalVersionedTextDocumentIdentifier>,
) -> Option<lsp::WorkspaceEdit> {
    let mut documents: Vec<(lsp::OptionalVersionedTextDocumentIdentifier, Vec<lsp::TextEdit>)> = Vec::new();
    for edit in changes.edits() {
        let document = target(&edit.location.file.path)?;
        let edit =
            lsp::TextEdit::new(abilities.encoding.range(&edit.location), String::from_utf8_lossy(&edit.text).into());
        match documents.last_mut().filter(|last| last.0 == document) {
            Some(last) => last.1.push(edit),
            None => documents.push((document, vec![edit])),
        }
    }
    if !abilities.versioned_edits {
        return Some(lsp::WorkspaceEdit::new(
            documents.into_iter().map(|(document, edits)| (document.uri, edits)).collect(),
        ));
    }
    let changes = documents.into_iter().map(|(text_document, edits): (_, Vec<_>)| lsp::TextDocumentEdit {
        text_document,
        edits: edits.into_iter().map(lsp::OneOf::Left).collect(),
    });
    Some(lsp::WorkspaceEdit {
        document_changes: Some(lsp::DocumentChanges::Edits(changes.collect())),
        ..Default::default()
    })
}

/// Edits to this version of the document, and to whichever version of another file.
fn own_edit(analysed: &Analysed, changes: &Changes, abilities: Abilities) -> Option<lsp::WorkspaceEdit> {
    let target = |path: &Path| match path == analysed.file.path {
        true => Some(lsp::OptionalVersionedTextDocumentIdentifier::new(analysed.uri.clone(), analysed.version)),
        false => Some(lsp::OptionalVersionedTextDocumentIdentifier {
            uri: lsp::Url::from_file_path(path).ok()?,
            version: None,
        }),
    };
    workspace_edit(changes, abilities, &target)
}

/// Whether a fix does more to a loop than add directives.
fn is_rewrite(analysed: &Analysed, proposal: &Proposal, fix: &Checked) -> bool {
    let is_directive = |line: &[u8]| line.trim_ascii().first().is_none_or(|&byte| byte == b'#');
    analysed.findings.loops.iter().any(|found| found.fix.as_ref().is_some_and(|own| own.is_same(proposal)))
        && !fix.edits.iter().all(|edit| edit.text.split(|&byte| byte == b'\n').all(is_directive))
}

/// Asks the editor to show an edit, and to apply it only once its user agrees.
fn to_be_confirmed(mut edit: lsp::WorkspaceEdit, title: &str) -> lsp::WorkspaceEdit {
    const REWRITE: &str = "rewrite";
    let Some(lsp::DocumentChanges::Edits(documents)) = &mut edit.document_changes else { return edit };
    for own in documents.iter_mut().flat_map(|document| &mut document.edits) {
        if let lsp::OneOf::Left(plain) = own {
            *own =
                lsp::OneOf::Right(lsp::AnnotatedTextEdit { text_edit: plain.clone(), annotation_id: REWRITE.into() });
        }
    }
    let note = lsp::ChangeAnnotation { label: title.into(), needs_confirmation: Some(true), description: None };
    lsp::WorkspaceEdit { change_annotations: Some([(REWRITE.into(), note)].into()), ..edit }
}

pub(crate) fn recommended(analysed: &Analysed) -> Vec<&Proposal> {
    analysed.findings.diagnostics.iter().filter(|each| each.recommended).filter_map(|each| each.fixes.first()).collect()
}

/// The document's recommended fixes together, as `parlens fix` applies them.
pub(crate) fn fix_all(analysed: &Analysed, admitted: &Admitted, abilities: Abilities) -> Option<lsp::WorkspaceEdit> {
    let changes = Changes::from_iter(recommended(analysed).into_iter().filter_map(|fix| admitted.get(fix)));
    own_edit(analysed, Some(&changes).filter(|changes| !changes.is_empty())?, abilities)
}

fn is_within(range: lsp::Range, location: &Location) -> bool {
    let line = |offset: usize| location.file.line(offset as u32) - 1;
    line(location.bytes.start) <= range.end.line && range.start.line <= line(location.bytes.end)
}

/// An editor that fixes all on save must not add pragmas unless its user has named parlens there.
fn wants_all(context: &lsp::CodeActionContext) -> bool {
    let is_automatic = context.trigger_kind == Some(lsp::CodeActionTriggerKind::AUTOMATIC);
    context
        .only
        .iter()
        .flatten()
        .any(|kind| *kind == FIX_ALL || (!is_automatic && FIX_ALL.as_str().starts_with(kind.as_str())))
}

/// The edits that a request for actions needs.
pub(crate) fn proposals<'a>(analysed: &'a Analysed, params: &lsp::CodeActionParams) -> Vec<&'a Proposal> {
    let here = offers(analysed, &|location| is_within(params.range, location)).into_iter().map(|offer| offer.0);
    here.chain(if wants_all(&params.context) { recommended(analysed) } else { Vec::new() }).collect()
}

/// The fixes on the lines of a range, each with its diagnostic if it has one.
fn offers<'a>(
    analysed: &'a Analysed,
    is_here: &dyn Fn(&Location) -> bool,
) -> Vec<(&'a Proposal, Option<&'a Diagnostic>)> {
    let findings = &analysed.findings;
    let reported = findings.diagnostics.iter().filter(|each| is_here(&each.location));
    let mut offers: Vec<(&Proposal, Option<&Diagnostic>)> =
        reported.flat_map(|each| each.fixes.iter().map(move |fix| (fix, Some(each)))).collect();
    // A loop that is safe but not recommended has a fix and no diagnostic.
    for found in findings.loops.iter().filter(|found| is_here(&found.location)) {
        let offered = |fix: &&Proposal| offers.iter().any(|known| known.0.is_same(fix));
        let fix = found.fix.as_ref().filter(|fix| !offered(fix));
        offers.extend(fix.map(|fix| (fix, None)));
    }
    let conversion = findings.refactorings.iter().find(|found| is_here(&found.location));
    offers.extend(conversion.and_then(|found| Some((found.outcome.as_ref().ok()?, None))));
    offers
}

pub(crate) fn code_actions(
    analysed: &Analysed,
    admitted: &Admitted,
    params: &lsp::CodeActionParams,
    abilities: Abilities,
) -> lsp::CodeActionResponse {
    let is_here = |location: &Location| is_within(params.range, location);
    let action = |(proposal, cause): (&Proposal, Option<&Diagnostic>)| {
        let fix = admitted.get(proposal)?;
        let edit = own_edit(analysed, &Changes::from_iter([fix]), abilities)?;
        let is_shown_first = abilities.confirms_edits && is_rewrite(analysed, proposal, fix);
        Some(lsp::CodeAction {
            title: fix.title.clone(),
            kind: Some(if cause.is_some() {
                lsp::CodeActionKind::QUICKFIX
            } else {
                lsp::CodeActionKind::REFACTOR_REWRITE
            }),
            diagnostics: cause.map(|cause| vec![diagnostic(analysed, cause, abilities)]),
            edit: Some(if is_shown_first { to_be_confirmed(edit, &fix.title) } else { edit }),
            is_preferred: abilities.preferred_actions.then(|| cause.is_some_and(|cause| cause.recommended)),
            ..Default::default()
        })
    };
    let mut actions: Vec<lsp::CodeAction> = offers(analysed, &is_here).into_iter().filter_map(action).collect();
    let stale =
        analysed.findings.diagnostics.iter().find(|each| each.code == "stale-profile" && is_here(&each.location));
    actions.extend(stale.filter(|_| !abilities.untrusted).map(|cause| lsp::CodeAction {
        title: "Profile again".into(),
        kind: Some(lsp::CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![diagnostic(analysed, cause, abilities)]),
        command: Some(command(analysed, "Profile again", PROFILE, None)),
        ..Default::default()
    }));
    let has_seen_conflict = |found: &&LoopFinding| {
        found.verdict == Verdict::Blocked
            && found.measured.as_ref().is_some_and(|record| !record.dependences.is_empty())
    };
    if !abilities.untrusted
        && analysed.findings.loops.iter().filter(has_seen_conflict).any(|found| is_here(&found.location))
    {
        let title = "Profile afresh, forgetting the conflicts of earlier runs";
        actions.push(lsp::CodeAction {
            title: title.into(),
            kind: Some(lsp::CodeActionKind::QUICKFIX),
            command: Some(command(analysed, title, PROFILE_AFRESH, None)),
            ..Default::default()
        });
    }
    if let Some(only) = &params.context.only {
        if wants_all(&params.context) {
            actions.extend(fix_all(analysed, admitted, abilities).map(|edit| lsp::CodeAction {
                title: "Apply all of parlens's recommended fixes".into(),
                kind: Some(FIX_ALL),
                edit: Some(edit),
                ..Default::default()
            }));
        }
        let is_wanted =
            |kind: &lsp::CodeActionKind| only.iter().any(|wanted| kind.as_str().starts_with(wanted.as_str()));
        actions.retain(|action| action.kind.as_ref().is_some_and(is_wanted));
    }
    if abilities.action_literals {
        return actions.into_iter().map(lsp::CodeActionOrCommand::CodeAction).collect();
    }
    let as_command = |action: lsp::CodeAction| {
        let target = json!({ "uri": analysed.uri, "version": analysed.version, "edit": action.edit });
        action
            .command
            .or(abilities.applies_edits.then(|| lsp::Command::new(action.title, APPLY.into(), Some(vec![target]))))
    };
    actions.into_iter().filter_map(as_command).map(lsp::CodeActionOrCommand::Command).collect()
}
