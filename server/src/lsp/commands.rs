//! The commands of `workspace/executeCommand`. Only these build or run the user's code.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::proposed::LoopFinding;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp::lsp_types as lsp;

use super::backend::Backend;
use super::convert;
use super::features::{actions, overview, wording};
use super::names::{APPLY, CANCEL, CONFIGURE, FIX_ALL, OVERVIEW, PROFILE, PROFILE_AFRESH, REPORT, TUNE};
use super::program::Table;
use super::results::Survey;
use super::worker::Event;

/// A command's argument: a document or folder of the project, and for tuning perhaps a line, from 0.
#[derive(Deserialize)]
pub(super) struct Target {
    uri: lsp::Url,
    line: Option<u32>,
    /// For a client without code action literals, a fix and the version of the document that it fits.
    edit: Option<lsp::WorkspaceEdit>,
    version: Option<i32>,
}

impl Backend {
    pub(super) async fn say(&self, message: impl std::fmt::Display) {
        self.client.show_message(lsp::MessageType::INFO, format!("parlens: {message}")).await;
    }

    /// Whether the user picks the one action of a message.
    pub(super) async fn offer(&self, message: &str, action: &str) -> bool {
        let actions = vec![lsp::MessageActionItem { title: action.into(), properties: Default::default() }];
        let answer =
            self.client.show_message_request(lsp::MessageType::INFO, format!("parlens: {message}"), Some(actions));
        answer.await.ok().flatten().is_some_and(|picked| picked.title == action)
    }

    pub(super) async fn apply(&self, edit: lsp::WorkspaceEdit) -> Result<Value> {
        ensure!(self.abilities().applies_edits, "this editor takes no edits from a server; use the quick fixes");
        let answer = self.client.apply_edit(edit).await?;
        ensure!(answer.applied, "the editor did not apply the edit, perhaps because the text has changed; try again");
        Ok(json!({ "applied": true }))
    }

    pub(super) async fn survey(&self, root: &Path) -> Result<Survey> {
        let (answer, survey) = tokio::sync::oneshot::channel();
        self.changed(Event::Survey(root.into(), answer));
        survey.await.context("a fault of its own kept it from reading the program; its log has the details")
    }

    /// The program, if it can be built as the user sees it. `None` if the user has backed out.
    async fn prepare(&self, root: &Path, path: &Path) -> Result<Option<Table>> {
        ensure!(!self.abilities().untrusted, "nothing is built or run in a workspace that is not trusted");
        let open: Vec<_> = self.state.lock().documents.values().map(|open| open.file.clone()).collect();
        // An editor may hold a file in another encoding, or with other line ends, than the disk does.
        let code = |text: &[u8]| text.iter().copied().filter(u8::is_ascii_graphic).collect::<Vec<u8>>();
        for file in open.iter().filter(|file| file.path.starts_with(root)) {
            let is_saved =
                std::fs::read(&file.path).map_or(file.path != path, |saved| code(&saved) == code(&file.text));
            ensure!(is_saved, "save {} first, since the program is built from the saved files", file.path.display());
        }
        self.program(root, path, false).await
    }

    async fn profile(
        &self,
        root: &Path,
        table: &Table,
        fresh: bool,
        token: Option<lsp::ProgressToken>,
    ) -> Result<Value> {
        let arguments = Vec::from_iter(
            [Some("profile".into()), table.argument(), fresh.then(|| "--fresh".into())].into_iter().flatten(),
        );
        let Some(output) = self.run_job("Profiling", root, &arguments, token).await? else {
            return Ok(Value::Null);
        };
        let survey = self.survey(root).await?;
        let loops = || survey.findings.loops.iter().filter(|found| !survey.earlier.contains(&found.location.file.path));
        let count = |wanted: fn(&&LoopFinding) -> bool| loops().filter(wanted).count() as u64;
        let ran = count(|found| found.measured.as_ref().is_some_and(|record| record.executions > 0));
        let worth = count(|found| found.recommended && found.measured.is_some());
        let warnings: String = output.warnings.iter().take(3).map(|warning| format!(" Note: {warning}.")).collect();
        self.say(format!("{} ran, with {worth} worth running in parallel.{warnings}", wording::counted(ran, "loop")))
            .await;
        Ok(json!({ "loops": ran, "recommended": worth }))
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
        let Target { uri, line, edit, version } =
            target.context("the command needs the `uri` of a file or a folder")?;
        if command == APPLY {
            let is_current = self.state.lock().documents.get(&uri).is_some_and(|open| Some(open.version) == version);
            ensure!(is_current, "the text has changed since that fix was offered; ask for it again");
            return self.apply(edit.context("the command needs an `edit`")?).await;
        }
        if command == FIX_ALL {
            let analysed = self.analysed(&uri).await.context("that file is not open")?;
            let admitted = self.admit_in(&analysed, actions::recommended(&analysed)).await;
            let Some(edit) = actions::fix_all(&analysed, &admitted, self.abilities()) else {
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
            PROFILE | PROFILE_AFRESH | TUNE => match self.prepare(&root, &path).await? {
                None => Ok(Value::Null),
                Some(table) if command == TUNE => self.tune(&root, &table, &uri, only, token).await,
                Some(table) => self.profile(&root, &table, command == PROFILE_AFRESH, token).await,
            },
            CONFIGURE => {
                let is_saved = self.program(&root, &path, true).await?.is_some();
                if is_saved {
                    self.say("the program's commands are saved in parlens.toml.").await;
                }
                Ok(json!({ "saved": is_saved }))
            }
            REPORT => self.report(&root, token).await,
            OVERVIEW => Ok(overview::overview(&self.survey(&root).await?)),
            _ => bail!("there is no command `{command}`"),
        }
    }
}
