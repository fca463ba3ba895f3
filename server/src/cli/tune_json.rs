//! The JSON output of `tune`. Its fields are a contract: they may be added to, never renamed.

use parlens_analysis::speed_up;
use parlens_driver::shown;
use parlens_driver::tune::{Report, Trials, Tried};
use parlens_runner::measure::Decision;
use serde_json::{Value, json};

fn rows<F>(kind: &str, trials: &Trials<F>) -> Vec<Value> {
    let name = |at: usize| {
        format!("{}:{} {}", shown(&trials.tried[at].place.path), trials.tried[at].place.line, trials.tried[at].form)
    };
    let row = |one: &Tried<F>| {
        let (outcome, detail) = match &one.trial.decision {
            Decision::Kept => ("kept", None),
            Decision::GaveWay(rival) => ("outdone", Some(name(*rival))),
            Decision::WithinNoise => ("within-noise", None),
            Decision::Slower => ("slower", None),
            Decision::Failed(fault) => ("failed", Some(fault.0.clone())),
            Decision::Dropped(why) => ("dropped", Some(why.clone())),
            Decision::OutOfTime => ("not-tried", None),
        };
        json!({
            "kind": kind,
            "file": shown(&one.place.path),
            "line": one.place.line,
            "form": one.form,
            "predicted": speed_up(one.saving),
            "measured": one.trial.alone,
            "outcome": outcome,
            "detail": detail,
        })
    };
    trials.tried.iter().map(row).collect()
}

pub(super) fn of(report: &Report, diff: &[u8], is_applied: bool) -> Value {
    let (moves, pragmas) =
        (report.moves.as_ref().map(|own| &own.trials), report.pragmas.as_ref().map(|own| &own.trials));
    let edits = moves
        .into_iter()
        .flat_map(|own| rows("move", own))
        .chain(pragmas.into_iter().flat_map(|own| rows("loop", own)));
    let blocked = report.blocked.iter().map(|hot| json!({ "file": shown(&hot.place.path), "line": hot.place.line, "share": hot.share, "verdict": hot.verdict, "reason": hot.reason }));
    json!({
        "schema": 1,
        "original_seconds": report.original.as_secs_f64(),
        "edits": Vec::from_iter(edits),
        "speed_up": pragmas.and_then(|own| own.together).or(moves.and_then(|own| own.together)),
        "predicted": report.pragmas.iter().flat_map(|own| &own.curve).collect::<Vec<_>>(),
    "busy": report.was_crowded,
        "compared": report.compared,
        "ignored": report.ignored,
        "blocked": Vec::from_iter(blocked),
        "diff": String::from_utf8_lossy(diff),
        "applied": is_applied,
    })
}
