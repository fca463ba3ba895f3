//! The diagnostics as SARIF 2.1.0, for code-scanning services.

use parlens_analysis::rules::{RULES, Rule};
use parlens_analysis::{Diagnostic, Findings, Fix, Location, Severity};
use serde_json::{Value, json};

fn artifact(location: &Location) -> Value {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    let path: String = super::shown(&location.file.path).bytes().map(escape).collect();
    json!({ "uri": if path.starts_with('/') { format!("file://{path}") } else { path } })
}

fn region(location: &Location) -> Value {
    let (start, end) = (location.start(), location.end());
    json!({ "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column })
}

fn physical(location: &Location) -> Value {
    json!({ "artifactLocation": artifact(location), "region": region(location) })
}

fn fix(fix: &Fix) -> Value {
    let replacements = fix.edits.iter().map(|edit| json!({ "deletedRegion": region(&edit.location), "insertedContent": { "text": String::from_utf8_lossy(&edit.text) } }));
    let file = fix.edits.first().map(|edit| artifact(&edit.location));
    json!({ "description": { "text": fix.title }, "artifactChanges": [{ "artifactLocation": file, "replacements": replacements.collect::<Vec<_>>() }] })
}

fn level(severity: Severity) -> &'static str {
    if severity >= Severity::Warning { severity.name() } else { "note" }
}

/// In a message, square brackets would start a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace("](", "\\](") })
}

fn result(diagnostic: &Diagnostic) -> Value {
    let related = diagnostic.related.iter().enumerate();
    let related = related.map(|(id, related)| json!({ "id": id, "physicalLocation": physical(&related.location), "message": message(&related.message) }));
    json!({
        "ruleId": diagnostic.code,
        "level": level(diagnostic.severity),
        "message": message(&diagnostic.message),
        "locations": [{ "physicalLocation": physical(&diagnostic.location) }],
        "relatedLocations": related.collect::<Vec<_>>(),
        "fixes": diagnostic.fixes.iter().map(fix).collect::<Vec<_>>(),
    })
}

fn rule(rule: &Rule) -> Value {
    let page = rule.page();
    let summary = page.split("\n\n").nth(1).unwrap_or_default().replace('\n', " ");
    json!({
        "id": rule.code,
        "shortDescription": { "text": summary },
        "defaultConfiguration": { "level": level(rule.severity) },
        "help": { "text": page, "markdown": page },
    })
}

pub(super) fn report(findings: &Findings) -> Value {
    let rules: Vec<Value> = RULES.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "parlens", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "columnKind": "unicodeCodePoints",
            "results": findings.diagnostics.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
