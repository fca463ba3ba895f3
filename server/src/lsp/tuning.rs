//! Tuning from the editor: runs `parlens tune`, offers the edits that it kept, and applies them to the text as it is then.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parlens_analysis::proposed::{Findings, LoopFinding};
use parlens_analysis::{Changes, Checked, Location, Proposal};
use parlens_driver::Selection;
use parlens_profile::LoopKey;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use tower_lsp::lsp_types as lsp;

use super::backend::Backend;
use super::features::{actions, wording};
use super::program::Table;
use super::results::Survey;
use crate::wording::editor;
use crate::wording::tuning::Summary;

#[derive(Serialize, Deserialize)]
struct Offer {
    message: String,
    /// Each file that would change, with its new text.
    files: Vec<Preview>,
}

#[derive(Serialize, Deserialize)]
struct Preview {
    uri: lsp::Url,
    text: String,
}

enum MakeOffer {}

impl lsp::request::Request for MakeOffer {
    type Params = Offer;
    type Result = bool;
    const METHOD: &str = "parlens/offer";
}

/// The edits that were kept for these loops and transactions. A timing stays with its code only while that is the same.
fn kept_edits(findings: &Findings, keys: &[LoopKey]) -> Vec<Proposal> {
    let measured = |found: &&LoopFinding| found.timing.as_ref().is_some_and(|timing| keys.contains(&timing.key));
    let pragmas = findings.loops.iter().filter(measured).flat_map(|found| &found.fix);
    let sized = findings.transactions.iter().flat_map(|found| &found.sizing);
    let moves = sized.filter(|sizing| keys.contains(&sizing.record.key)).filter_map(|sizing| sizing.kept());
    pragmas.chain(moves.map(|one| &one.fix)).cloned().collect()
}

/// A file's loops and transactions, each with its function and its rank there. Typing elsewhere
/// changes their lines, but not that.
fn ranked<'f>(findings: &'f Findings, path: &Path) -> Vec<(&'f Location, (String, usize))> {
    let loops = findings.loops.iter().map(|found| (&found.location, &found.function));
    let all = loops.chain(findings.transactions.iter().map(|found| (&found.begin, &found.function)));
    let mut counts = std::collections::HashMap::new();
    let rank = |(place, function): (&'f Location, &'f String)| {
        (place, (function.clone(), *counts.entry(function).and_modify(|count| *count += 1).or_insert(0)))
    };
    all.filter(|one| one.0.file.path == path).map(rank).collect()
}

/// The lines that a patch removes and adds, below the name of each file.
fn changes(patch: &Changes, root: &Path) -> String {
    let mut text = String::new();
    for (file, new) in patch.files() {
        text += &format!("\n+++ b/{}", file.path.strip_prefix(root).unwrap_or(&file.path).display());
        let [old, new] = [&file.text, &new].map(|text| String::from_utf8_lossy(text));
        let diff = TextDiff::from_lines(&*old, &*new);
        for change in diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal) {
            text += &format!("\n{}{}", change.tag(), change.value().trim_end_matches(['\r', '\n']));
        }
    }
    text
}

impl Backend {
    async fn kept(&self, root: &Path, survey: &Survey, keys: &[LoopKey]) -> Vec<Checked> {
        let proposals = kept_edits(&survey.findings, keys);
        let admitted = self.admit(root, Selection::of_program(root, survey.files.clone()), proposals.clone()).await;
        proposals.iter().filter_map(|one| admitted.get(one)).cloned().collect()
    }

    /// The first line, from 1, of the innermost loop or transaction around a line.
    pub(super) async fn subject_at(&self, uri: &lsp::Url, line: u32) -> Result<u32> {
        let analysed = self.analysed(uri).await.context("that file is not open")?;
        let loops = analysed.findings.loops.iter().map(|found| (found.location.start().line, found.end_line));
        let transactions =
            analysed.findings.transactions.iter().map(|found| (found.begin.start().line, found.end_line()));
        let around = loops.chain(transactions).filter(|&(first, last)| (first..=last).contains(&line));
        around
            .map(|(first, _)| first)
            .max()
            .with_context(|| format!("there is no loop and no transaction at line {line}"))
    }

    pub(super) async fn tune(
        &self,
        root: &Path,
        table: &Table,
        uri: &lsp::Url,
        only: Option<(PathBuf, u32)>,
        token: Option<lsp::ProgressToken>,
    ) -> Result<Value> {
        let mut arguments = vec!["tune".to_string()];
        arguments.extend(table.argument());
        arguments.extend(only.iter().map(|(path, line)| format!("--only={}:{line}", path.display())));
        let mut asked = Vec::new();
        if let Some((path, line)) = &only {
            let analysed = self.analysed(uri).await.context("that file is not open")?;
            let here = ranked(&analysed.findings, path).into_iter().filter(|one| one.0.start().line == *line);
            asked.extend(here.map(|one| one.1));
        }
        let Some(output) = self.run_job("Tuning", root, &arguments, token).await? else { return Ok(Value::Null) };
        let report = output.tuned.context("tuning ended without a result; the log has the details")?;
        let gist = Vec::from_iter(Summary::of(&report, root).gist.iter().map(editor::said)).join(" ");
        let (keys, survey) = (report.kept(), self.survey(root).await?);
        let places = only.as_ref().map(|(path, _)| ranked(&survey.findings, path));
        let is_asked = |place: &Location| {
            places.as_ref().is_none_or(|all| all.iter().any(|one| std::ptr::eq(one.0, place) && asked.contains(&one.1)))
        };
        let transaction = survey.findings.transactions.iter().find(|found| only.is_some() && is_asked(&found.begin));
        let summary =
            match (transaction, survey.findings.loops.iter().find(|found| only.is_some() && is_asked(&found.location)))
            {
                (Some(_), _) if !keys.is_empty() => gist,
                (Some(found), _) if found.sizing.as_ref().is_none_or(|sizing| sizing.record.commits == 0) => {
                    "the run did not reach this transaction.".into()
                }
                (Some(found), _) => format!(
                    "this transaction, as measured: {}.",
                    wording::transaction_label(found, survey.counts.of(found))
                ),
                (_, Some(found)) if keys.is_empty() => {
                    format!("{gist} This loop: {}.", editor::finding(&found.reason))
                }
                _ => gist,
            };
        if keys.is_empty() {
            self.say(&summary).await;
            return Ok(json!({ "applied": false }));
        }
        let advice = if report.needs_openmp() { " Build the edited program with -fopenmp." } else { "" };
        let preview = |(file, text): (&parlens_syntax::SourceFile, Vec<u8>)| {
            Some(Preview { uri: survey.target(&file.path)?.uri, text: String::from_utf8_lossy(&text).into() })
        };
        let kept = self.kept(root, &survey, &keys).await;
        let patch = Changes::from_iter(&kept);
        let files = patch.files().into_iter().filter_map(preview).collect();
        let message = format!("{summary}{advice}");
        let is_accepted = match self.abilities().previews {
            true => self.client.send_request::<MakeOffer>(Offer { message, files }).await?,
            false => self.offer(&(message + &changes(&patch, root)), "Apply").await,
        };
        if !is_accepted {
            self.say("nothing was applied. The edits remain quick fixes.").await;
            return Ok(json!({ "applied": false }));
        }
        // The user may have typed meanwhile.
        let survey = self.survey(root).await?;
        let kept = self.kept(root, &survey, &keys).await;
        let patch = Changes::from_iter(&kept);
        ensure!(!patch.is_empty(), "the tuned loops have changed, so nothing was applied; tune again");
        let edit = actions::workspace_edit(&patch, self.abilities(), &|path| survey.target(path));
        self.apply(edit.context("a tuned file has no address")?).await
    }
}
