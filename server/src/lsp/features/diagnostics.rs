//! Diagnostics, each with its related places and a link to its code's page.

use std::collections::HashMap;
use std::sync::OnceLock;

use parlens_analysis::Severity;
use parlens_analysis::proposed::Diagnostic;
use parlens_analysis::rules::RULES;
use parlens_driver::write_atomically;
use tower_lsp::lsp_types as lsp;

use crate::lsp::results::Analysed;
use crate::lsp::settings::Abilities;
use crate::wording::editor;

/// Writes the manual's pages to the user's cache, where an editor can open them without a network.
fn write_pages() -> Option<HashMap<&'static str, lsp::Url>> {
    let folder = parlens_runner::cache_folder()?.join("diagnostics");
    std::fs::create_dir_all(&folder).ok()?;
    let write = |rule: &parlens_analysis::rules::Rule| {
        let (path, page) = (folder.join(format!("{}.md", rule.code)), rule.page());
        if !std::fs::read(&path).is_ok_and(|stored| stored == page.as_bytes()) {
            write_atomically(&path, page.as_bytes()).ok()?;
        }
        Some((rule.code, lsp::Url::from_file_path(path).ok()?))
    };
    RULES.iter().map(write).collect()
}

fn page(code: &str) -> Option<lsp::CodeDescription> {
    static PAGES: OnceLock<Option<HashMap<&str, lsp::Url>>> = OnceLock::new();
    Some(lsp::CodeDescription { href: PAGES.get_or_init(write_pages).as_ref()?.get(code)?.clone() })
}

pub(super) fn diagnostic(analysed: &Analysed, diagnostic: &Diagnostic, abilities: Abilities) -> lsp::Diagnostic {
    let related = diagnostic.related.iter().filter_map(|related| {
        let location = analysed.location(&related.location)?;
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
        code_description: abilities.code_descriptions.then(|| page(diagnostic.code)).flatten(),
        source: Some("parlens".into()),
        message: editor::finding(&diagnostic.message),
        related_information: Some(related.collect())
            .filter(|related: &Vec<_>| abilities.related_information && !related.is_empty()),
        ..Default::default()
    }
}

pub(crate) fn diagnostics(analysed: &Analysed, abilities: Abilities) -> Vec<lsp::Diagnostic> {
    analysed.findings.diagnostics.iter().map(|each| diagnostic(analysed, each, abilities)).collect()
}
