//! The diagnostics as SARIF 2.1.0, for code-scanning services.

use std::path::Path;

use parlens_analysis::proposed::Diagnostic;
use parlens_analysis::rules::{RULES, Rule};
use parlens_analysis::{Checked, Location, Severity};
use serde_json::{Value, json};

/// The name by which URIs start from the project's root.
const ROOT: &str = "SRCROOT";

fn escaped(path: &Path) -> String {
    let escape = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.as_os_str().as_encoded_bytes().iter().map(escape).collect()
}

fn artifact(location: &Location, root: &Path) -> Value {
    match location.file.path.strip_prefix(root) {
        Ok(path) => json!({ "uri": escaped(path), "uriBaseId": ROOT }),
        Err(_) => json!({ "uri": format!("file://{}", escaped(&location.file.path)) }),
    }
}

fn region(location: &Location) -> Value {
    let (start, end) = (location.start(), location.end());
    json!({ "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column })
}

fn physical(location: &Location, root: &Path) -> Value {
    json!({ "artifactLocation": artifact(location, root), "region": region(location) })
}

fn fix(fix: &Checked, root: &Path) -> Value {
    let replacements = fix.edits.iter().map(|edit| json!({ "deletedRegion": region(&edit.location), "insertedContent": { "text": String::from_utf8_lossy(&edit.text) } }));
    let file = fix.edits.first().map(|edit| artifact(&edit.location, root));
    json!({ "description": { "text": fix.title }, "artifactChanges": [{ "artifactLocation": file, "replacements": replacements.collect::<Vec<_>>() }] })
}

fn level(severity: Severity) -> &'static str {
    if severity >= Severity::Warning { severity.name() } else { "note" }
}

/// In a message, square brackets would start a link.
fn message(text: &str) -> Value {
    json!({ "text": text.replace("](", "\\](") })
}

fn result(diagnostic: &Diagnostic<Checked>, root: &Path) -> Value {
    let related = diagnostic.related.iter().enumerate();
    let related = related.map(|(id, related)| json!({ "id": id, "physicalLocation": physical(&related.location, root), "message": message(&related.message) }));
    json!({
        "ruleId": diagnostic.code,
        "level": level(diagnostic.severity),
        "message": message(&diagnostic.message),
        "locations": [{ "physicalLocation": physical(&diagnostic.location, root) }],
        "relatedLocations": related.collect::<Vec<_>>(),
        "fixes": diagnostic.fixes.iter().map(|each| fix(each, root)).collect::<Vec<_>>(),
    })
}

fn rule(rule: &Rule) -> Value {
    let page = rule.page();
    let opening = page.split("\n\n").skip(1).take_while(|paragraph| !paragraph.starts_with(['#', '|']));
    let opening: Vec<String> = opening.map(|paragraph| paragraph.replace('\n', " ")).collect();
    json!({
        "id": rule.code,
        "shortDescription": { "text": opening.first() },
        "fullDescription": { "text": opening.join(" ") },
        "defaultConfiguration": { "level": level(rule.severity) },
        "help": { "text": page, "markdown": page },
    })
}

pub(super) fn report(diagnostics: &[Diagnostic<Checked>], root: &Path) -> Value {
    let rules: Vec<Value> = RULES.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "parlens", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "originalUriBaseIds": { ROOT: { "uri": format!("file://{}", escaped(&root.join(""))) } },
            "columnKind": "unicodeCodePoints",
            "results": diagnostics.iter().map(|each| result(each, root)).collect::<Vec<_>>(),
        }],
    })
}
