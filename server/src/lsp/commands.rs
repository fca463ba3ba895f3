//! The commands of `workspace/executeCommand`. Only these build or run the user's code.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::{Findings, Location, LoopFinding, Patch};
use parlens_profile::Fate;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp::lsp_types as lsp;

use super::features::{actions, overview, wording};
use super::worker::{Event, Survey};
use super::{Backend, convert};

pub(super) const PROFILE: &str = "parlens.profile";
pub(super) const TUNE: &str = "parlens.tune";
const REPORT: &str = "parlens.report";
const FIX_ALL: &str = "parlens.fixAll";
const OVERVIEW: &str = "parlens.overview";
const CANCEL: &str = "parlens.cancel";
pub(super) const ALL: [&str; 6] = [PROFILE, TUNE, REPORT, FIX_ALL, OVERVIEW, CANCEL];

/// A command's argument: a document or folder of the project, and for tuning perhaps a line, from 0.
#[derive(Deserialize)]
pub(super) struct Target {
    uri: lsp::Url,
    line: Option<u32>,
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

/// The lines of `parlens tune`'s output that sum it up.
fn gist(output: &str) -> String {
    let sums_up = |line: &&str| {
        line.contains(" kept: ") && line.contains(". The original takes ")
            || line.contains(" kept, together: ")
            || line.ends_with("as in the profiled runs.")
            || ["No edit", "No loop", "There is nothing"].iter().any(|start| line.starts_with(start))
    };
    output.lines().take_while(|line| !line.starts_with("--- ")).filter(sums_up).collect::<Vec<_>>().join(" ")
}

impl Backend {
    async fn say(&self, message: impl std::fmt::Display) {
        self.client.show_message(lsp::MessageType::INFO, format!("parlens: {message}")).await;
    }

    /// Whether the user picks the one action of a message.
    pub(super) async fn offer(&self, message: &str, action: &str) -> bool {
        let actions = vec![lsp::MessageActionItem { title: action.into(), properties: Default::default() }];
        let answer =
            self.client.show_message_request(lsp::MessageType::INFO, format!("parlens: {message}"), Some(actions));
        answer.await.ok().flatten().is_some_and(|picked| picked.title == action)
    }

    async fn apply(&self, edit: lsp::WorkspaceEdit) -> Result<Value> {
        let answer = self.client.apply_edit(edit).await?;
        ensure!(answer.applied, "the editor did not apply the edit, perhaps because the text has changed; try again");
        Ok(json!({ "applied": true }))
    }

    async fn survey(&self, root: &Path) -> Result<Survey> {
        let (answer, survey) = tokio::sync::oneshot::channel();
        self.changed(Event::Survey(root.into(), answer));
        survey.await.context("a fault of its own kept it from reading the program; its log has the details")
    }

    /// Whether the program can be built as the user sees it. False if the user has backed out.
    async fn prepare(&self, root: &Path, path: &Path) -> Result<bool> {
        ensure!(!self.abilities().untrusted, "nothing is built or run in a workspace that is not trusted");
        let open: Vec<_> = self.state.lock().documents.values().map(|open| open.file.clone()).collect();
        // An editor may hold a file in another encoding, or with other line ends, than the disk does.
        let code = |text: &[u8]| text.iter().copied().filter(u8::is_ascii_graphic).collect::<Vec<u8>>();
        for file in open.iter().filter(|file| file.path.starts_with(root)) {
            let is_saved =
                std::fs::read(&file.path).map_or(file.path != path, |saved| code(&saved) == code(&file.text));
            ensure!(is_saved, "save {} first, since the program is built from the saved files", file.path.display());
        }
        self.ensure_program(root, path).await
    }

    async fn profile(&self, root: &Path, token: Option<lsp::ProgressToken>) -> Result<Value> {
        let Some(output) = self.run_job("Profiling", root, &["profile".into()], token).await? else {
            return Ok(Value::Null);
        };
        let survey = self.survey(root).await?;
        let loops = &survey.findings.loops;
        let count = |wanted: fn(&&LoopFinding) -> bool| loops.iter().filter(wanted).count() as u64;
        let ran = count(|found| found.measured.as_ref().is_some_and(|record| record.executions > 0));
        let worth = count(|found| found.recommended && found.measured.is_some());
        let warnings = output.stderr.lines().filter_map(|line| line.strip_prefix("parlens: warning: ")).take(3);
        let warnings: String = warnings.map(|warning| format!(" Warning: {warning}.")).collect();
        self.say(format!("{} ran, with {worth} worth running in parallel.{warnings}", wording::counted(ran, "loop")))
            .await;
        Ok(json!({ "loops": ran, "recommended": worth }))
    }

    /// The first line, from 1, of the innermost loop or transaction around a line.
    async fn subject_at(&self, uri: &lsp::Url, line: u32) -> Result<u32> {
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

    async fn tune(
        &self,
        root: &Path,
        only: Option<(PathBuf, u32)>,
        token: Option<lsp::ProgressToken>,
    ) -> Result<Value> {
        let mut arguments = vec!["tune".to_string()];
        arguments.extend(only.iter().map(|(path, line)| format!("--only={}:{line}", path.display())));
        let mut asked = Vec::new();
        if let Some((path, line)) = &only {
            let survey = self.survey(root).await?;
            let here = ranked(&survey.findings, path).into_iter().filter(|one| one.0.start().line == *line);
            asked.extend(here.map(|one| one.1));
        }
        let Some(output) = self.run_job("Tuning", root, &arguments, token).await? else { return Ok(Value::Null) };
        let survey = self.survey(root).await?;
        let places = only.as_ref().map(|(path, _)| ranked(&survey.findings, path));
        let is_asked = |place: &Location| {
            places.as_ref().is_none_or(|all| all.iter().any(|one| std::ptr::eq(one.0, place) && asked.contains(&one.1)))
        };
        let transaction = survey.findings.transactions.iter().find(|found| only.is_some() && is_asked(&found.begin));
        let summary =
            match (transaction, survey.findings.loops.iter().find(|found| only.is_some() && is_asked(&found.location)))
            {
                (Some(_), _) if output.stdout.contains("\n+++ ") => gist(&output.stdout),
                (Some(found), _) if found.sizing.as_ref().is_none_or(|sizing| sizing.record.commits == 0) => {
                    "the run did not reach this transaction.".into()
                }
                (Some(found), _) => format!(
                    "this transaction, as measured: {}.",
                    wording::transaction_label(found, survey.counts.of(found))
                ),
                (_, Some(found)) if !output.stdout.contains("\n+++ ") => {
                    format!("{} This loop: {}.", gist(&output.stdout), found.reason)
                }
                _ => gist(&output.stdout),
            };
        if !output.stdout.contains("\n+++ ") {
            self.say(&summary).await;
            return Ok(json!({ "applied": false }));
        }
        let is_kept = |found: &&LoopFinding| found.timing.as_ref().is_some_and(|timing| timing.fate == Fate::Kept);
        let kept = survey.findings.loops.iter().filter(|found| is_asked(&found.location)).filter(is_kept);
        let keys: Vec<_> = kept.filter_map(|found| Some(found.timing.as_ref()?.key.clone())).collect();
        let sized =
            survey.findings.transactions.iter().filter(|found| is_asked(&found.begin)).flat_map(|found| &found.sizing);
        let moved: Vec<_> =
            sized.filter(|sizing| sizing.kept().is_some()).map(|sizing| sizing.record.key.clone()).collect();
        let advice = if keys.is_empty() { "" } else { " Build the edited program with -fopenmp." };
        if !self.offer(&format!("{summary}{advice}"), "Apply").await {
            return Ok(json!({ "applied": false }));
        }
        // The user may have typed meanwhile. A timing stays with its loop only while that loop's code is the same.
        let (survey, mut patch) = (self.survey(root).await?, Patch::default());
        let measured = |found: &&LoopFinding| found.timing.as_ref().is_some_and(|timing| keys.contains(&timing.key));
        survey.findings.loops.iter().filter(measured).flat_map(|found| &found.fix).for_each(|fix| _ = patch.add(fix));
        let sized = survey.findings.transactions.iter().flat_map(|found| &found.sizing);
        sized
            .filter(|sizing| moved.contains(&sizing.record.key))
            .filter_map(|sizing| sizing.kept())
            .for_each(|one| _ = patch.add(&one.fix));
        ensure!(!patch.is_empty(), "the tuned loops have changed, so nothing was applied; tune again");
        let edit = actions::workspace_edit(patch.edits(), self.abilities(), &|path| survey.target(path));
        self.apply(edit.context("a tuned file has no address")?).await
    }

    async fn report(&self, root: &Path, token: Option<lsp::ProgressToken>) -> Result<Value> {
        let folder = root.join(".parlens");
        ensure!(folder.is_dir(), "there is nothing to report yet; profile the program first");
        let path = folder.join("report.html");
        let arguments = ["report".into(), format!("--output={}", path.display())];
        let written = self.run_job("Writing the report", root, &arguments, token).await?;
        Ok(written.map_or(Value::Null, |_| json!({ "path": path })))
    }

    pub(super) async fn execute(
        &self,
        command: &str,
        target: Option<Target>,
        token: Option<lsp::ProgressToken>,
    ) -> Result<Value> {
        if command == CANCEL {
            self.state.lock().running.iter_mut().for_each(|running| running.cancel(None));
            return Ok(Value::Null);
        }
        let Target { uri, line } = target.context("the command needs the `uri` of a file or a folder")?;
        if command == FIX_ALL {
            let analysed = self.analysed(&uri).await.context("that file is not open")?;
            let Some(edit) = actions::fix_all(&analysed, self.abilities()) else {
                self.say("nothing to fix.").await;
                return Ok(json!({ "applied": false }));
            };
            return self.apply(edit).await;
        }
        let path = convert::path(&uri).context("save the file first")?;
        let root = self.state.lock().root_of(&path);
        let only = match line.filter(|_| command == TUNE) {
            Some(line) => Some((path.clone(), self.subject_at(&uri, line.saturating_add(1)).await?)),
            None => None,
        };
        match command {
            PROFILE | TUNE if !self.prepare(&root, &path).await? => Ok(Value::Null),
            PROFILE => self.profile(&root, token).await,
            TUNE => self.tune(&root, only, token).await,
            REPORT => self.report(&root, token).await,
            OVERVIEW => Ok(overview::overview(&self.survey(&root).await?)),
            _ => bail!("there is no command `{command}`"),
        }
    }
}
