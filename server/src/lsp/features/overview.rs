//! The hot loops and the transactions of a whole program, for an editor's side view.

use parlens_analysis::Location;
use parlens_analysis::proposed::LoopFinding;
use serde_json::{Value, json};

use super::wording::{HOT, loop_label, transaction_label};
use crate::lsp::results::Survey;
use crate::wording::editor;

pub(crate) fn overview(survey: &Survey) -> Value {
    let item = |location: &Location, function: &str, label: String, detail: &str| {
        json!({
            "uri": survey.target(&location.file.path).map(|target| target.uri),
            "range": survey.encoding.range(location),
            "function": function,
            "label": label,
            "detail": editor::finding(detail),
        })
    };
    let mut hot: Vec<&LoopFinding> = survey.findings.loops.iter().filter(|found| found.share() >= HOT).collect();
    hot.sort_by(|a, b| b.share().total_cmp(&a.share()));
    let loops = hot.into_iter().map(|found| {
        let mut item = item(&found.location, &found.function, loop_label(found), &found.reason);
        item["verdict"] = found.verdict.name().into();
        item["recommended"] = found.recommended.into();
        item
    });
    let transactions = survey.findings.transactions.iter().map(|found| {
        item(&found.begin, &found.function, transaction_label(found, survey.counts.of(found)), &found.describe())
    });
    let stale = survey.findings.diagnostics.iter().filter(|each| each.code == "stale-profile");
    let stale = stale.map(|each| item(&each.location, "", "changed since it was profiled".into(), &each.message));
    json!({ "stale": stale.collect::<Vec<_>>(), "profiled": survey.is_profiled, "loops": loops.collect::<Vec<_>>(), "transactions": transactions.collect::<Vec<_>>() })
}
