//! The JSON output of `check`. Its fields are a contract: they may be added to, never renamed.

use parlens_analysis::proposed::{Diagnostic, Findings, LoopFinding, TransactionFinding};
use parlens_analysis::{Checked, FEATURES, Location, ObstacleReport};
use parlens_driver::shown;
use parlens_profile::{LoopRecord, SIZE_INPUTS, TransactionRecord};
use serde_json::{Value, json};

fn placed(location: &Location, mut fields: Value) -> Value {
    let (start, end) = (location.start(), location.end());
    let place = json!({ "file": shown(&location.file.path), "line": start.line, "column": start.column, "end_line": end.line, "end_column": end.column });
    if let (Some(fields), Value::Object(place)) = (fields.as_object_mut(), place) {
        fields.extend(place);
    }
    fields
}

fn features(found: &LoopFinding) -> Option<Value> {
    let record = found.measured.as_ref()?;
    let number = |value: f64| if value.fract() == 0.0 && value < 1e15 { json!(value as u64) } else { json!(value) };
    let named = found.features.iter().flat_map(|features| FEATURES.iter().zip(features.0));
    let mut fields = Value::Object(named.map(|((name, _), value)| (name.to_string(), number(value))).collect());
    // A loop that never ran has these too.
    let counts =
        [("instructions", record.operations), ("executions", record.executions), ("iterations", record.iterations)];
    counts.into_iter().for_each(|(name, count)| fields[name] = json!(count));
    (fields["share"], fields["unevenness"]) = (json!(record.share()), json!(record.unevenness()));
    Some(fields)
}

fn dependences(record: &LoopRecord) -> Vec<Value> {
    let point = |point: &parlens_profile::AccessPoint| json!({ "file": point.file, "line": point.line });
    let entry = |seen: &parlens_profile::CarriedDependence| json!({ "kind": seen.kind, "variable": seen.variable, "earlier": point(&seen.earlier), "later": point(&seen.later), "distance": seen.distance });
    record.dependences.iter().map(entry).collect()
}

fn obstacle(obstacle: &ObstacleReport, found: &LoopFinding) -> Value {
    let places =
        obstacle.locations.iter().map(|related| placed(&related.location, json!({ "message": related.message })));
    let header = obstacle.locations.is_empty().then(|| placed(&found.location, json!({ "message": "this loop" })));
    json!({
        "kind": obstacle.kind,
        "subject": obstacle.subject,
        "message": obstacle.message,
        "certain": obstacle.certain,
        "locations": places.chain(header).collect::<Vec<_>>(),
        "vector": Some(&obstacle.vector).filter(|vector| !vector.is_empty()),
        "removed_by": obstacle.removed_by,
    })
}

fn found_loop(found: &LoopFinding) -> Value {
    let start = found.location.start();
    json!({
        "file": shown(&found.location.file.path),
        "line": start.line,
        "column": start.column,
        "function": found.function,
        "verdict": found.verdict.name(),
        "pragma": found.pragma,
        "other_edits": found.rivals.iter().filter_map(|fix| fix.form()).collect::<Vec<_>>(),
        "recommended": found.recommended,
        "score": found.score,
        "score_reasons": found.score_reasons.iter().map(|(text, raises)| json!({ "feature": text, "raises": raises })).collect::<Vec<_>>(),
        "reason": found.reason,
        "obstacles": found.obstacles().iter().map(|one| obstacle(one, found)).collect::<Vec<_>>(),
        "features": features(found),
        "dependences": found.measured.as_ref().map(dependences),
        "timing": found.timing.as_ref().map(|timing| json!({ "fate": timing.fate, "speed_up": timing.speed_up, "fault": timing.fault })),
    })
}

fn transaction_features(record: &TransactionRecord) -> Value {
    let named = SIZE_INPUTS.iter().zip(record.inputs.values());
    let mut fields = Value::Object(named.map(|(name, value)| (name.to_string(), json!(value))).collect());
    (fields["commits"], fields["aborts"]) = (json!(record.commits), json!(record.aborts));
    (fields["wasted_work"], fields["threads"]) = (json!(record.wasted), json!(record.threads));
    fields
}

fn transaction(found: &TransactionFinding) -> Value {
    let sizing = found.sizing.as_ref();
    let target = sizing.and_then(|sizing| sizing.target.as_ref());
    json!({
        "file": shown(&found.begin.file.path),
        "line": found.begin.start().line,
        "end_line": found.end_line(),
        "function": found.function,
        "read_only": found.read_only,
        "features": sizing.map(|sizing| transaction_features(&sizing.record)),
        "target_size": target.map(|target| target.size.round() as u64),
        "model": target.map(|target| &target.model),
        "moves": sizing.map(|sizing| sizing.moves.iter().map(|one| one.fix.title()).collect::<Vec<_>>()),
        "obstacle": sizing.and_then(|sizing| sizing.obstacle.as_ref()),
        "timing": sizing.and_then(|sizing| sizing.timing.as_ref()).map(|timing| json!({ "move": timing.pragma, "fate": timing.fate, "speed_up": timing.speed_up, "fault": timing.fault, "runtime": timing.runtime })),
    })
}

fn diagnostic(diagnostic: &Diagnostic<Checked>) -> Value {
    let edit =
        |edit: &parlens_analysis::Edit| placed(&edit.location, json!({ "text": String::from_utf8_lossy(&edit.text) }));
    let fixes = diagnostic
        .fixes
        .iter()
        .map(|fix| json!({ "title": fix.title, "needs": fix.changes(), "edits": fix.edits.iter().map(edit).collect::<Vec<_>>() }));
    let related =
        diagnostic.related.iter().map(|related| placed(&related.location, json!({ "message": related.message })));
    let fields = json!({
        "code": diagnostic.code,
        "severity": diagnostic.severity.name(),
        "message": diagnostic.message,
        "related": related.collect::<Vec<_>>(),
        "fixes": fixes.collect::<Vec<_>>(),
    });
    placed(&diagnostic.location, fields)
}

pub(super) fn report(findings: &Findings, diagnostics: &[Diagnostic<Checked>]) -> Value {
    json!({
        "schema": 1,
        "loops": findings.loops.iter().map(found_loop).collect::<Vec<_>>(),
        "transactions": findings.transactions.iter().map(transaction).collect::<Vec<_>>(),
        "diagnostics": diagnostics.iter().map(diagnostic).collect::<Vec<_>>(),
    })
}
