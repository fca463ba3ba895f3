//! The language server: the protocol's requests, and nothing of the analysis.
//!
//! A handler changes the open documents before its first `await`, so edits apply in order. One
//! worker thread analyses snapshots ([`worker`]); requests wait for a result that is of the
//! current text of every open document.

mod admission;
mod allocator;
mod backend;
mod commands;
mod convert;
mod document;
mod features;
mod guard;
mod intake;
mod job;
mod markdown;
mod names;
mod program;
mod projects;
mod results;
mod settings;
mod state;
mod tuning;
mod worker;

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tower_lsp::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp::lsp_types as lsp;
use tower_lsp::{LanguageServer, LspService, Server};

use backend::Backend;
use document::Document;
use results::Analysed;
use settings::Abilities;
use state::{Shared, State};
use worker::Event;

/// How long a hover waits for a loop that was put off.
const HOVER_PATIENCE: Duration = Duration::from_secs(3);
/// How long requests may still take once the editor has closed its end.
const LAST_ANSWERS: Duration = Duration::from_secs(2);
/// The protocol's code for a request that was sound and still failed.
const REQUEST_FAILED: i64 = -32803;

fn capabilities(abilities: Abilities) -> lsp::ServerCapabilities {
    let sync = lsp::TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(lsp::TextDocumentSyncKind::INCREMENTAL),
        save: Some(lsp::TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let kinds = vec![lsp::CodeActionKind::QUICKFIX, lsp::CodeActionKind::REFACTOR_REWRITE, features::actions::FIX_ALL];
    let folders = lsp::WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(lsp::OneOf::Left(true)),
    };
    lsp::ServerCapabilities {
        position_encoding: Some(abilities.encoding.kind()),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        code_action_provider: Some(match abilities.action_literals {
            true => lsp::CodeActionOptions { code_action_kinds: Some(kinds), ..Default::default() }.into(),
            false => true.into(),
        }),
        inlay_hint_provider: Some(lsp::OneOf::Left(true)),
        code_lens_provider: Some(lsp::CodeLensOptions { resolve_provider: Some(false) }),
        execute_command_provider: Some(lsp::ExecuteCommandOptions {
            commands: names::ALL.map(String::from).into(),
            work_done_progress_options: lsp::WorkDoneProgressOptions { work_done_progress: Some(true) },
        }),
        workspace: Some(lsp::WorkspaceServerCapabilities { workspace_folders: Some(folders), file_operations: None }),
        ..Default::default()
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: lsp::InitializeParams) -> Result<lsp::InitializeResult> {
        let abilities = Abilities::of(&params);
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(params.root_uri);
        let folders = folders.filter_map(|uri| convert::path(&uri)).collect();
        *self.state.lock() = State { abilities, folders, ..State::default() };
        self.configure(&params.initialization_options.unwrap_or_default()).await;
        let server_info =
            Some(lsp::ServerInfo { name: "parlens".into(), version: Some(env!("CARGO_PKG_VERSION").into()) });
        Ok(lsp::InitializeResult { capabilities: capabilities(abilities), server_info })
    }

    async fn initialized(&self, _: lsp::InitializedParams) {
        self.fetch_settings().await;
    }

    async fn shutdown(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.shut_down = true;
        state.running.iter_mut().for_each(|running| running.cancel(None));
        Ok(())
    }

    async fn did_open(&self, params: lsp::DidOpenTextDocumentParams) {
        let lsp::TextDocumentItem { uri, version, text, .. } = params.text_document;
        self.state.lock().edited().insert(uri.clone(), Document::new(&uri, version, text));
        self.changed(Event::Edited);
    }

    async fn did_change(&self, params: lsp::DidChangeTextDocumentParams) {
        let mut state = self.state.lock();
        let encoding = state.abilities.encoding;
        let document = state.edited().get_mut(&params.text_document.uri);
        let outdated = document.map(|own| own.change(params.text_document.version, params.content_changes, encoding));
        self.changed(Event::Edited);
        // Freeing thousands of findings takes a while, and the worker need not wait for that.
        drop((state, outdated));
    }

    async fn did_save(&self, params: lsp::DidSaveTextDocumentParams) {
        self.changed(Event::Saved(params.text_document.uri));
    }

    async fn did_close(&self, params: lsp::DidCloseTextDocumentParams) {
        self.state.lock().edited().remove(&params.text_document.uri);
        self.changed(Event::Closed(params.text_document.uri));
    }

    async fn did_change_configuration(&self, params: lsp::DidChangeConfigurationParams) {
        match params.settings.get("parlens") {
            Some(section) => self.reconfigure(section).await,
            None => self.fetch_settings().await,
        }
    }

    async fn did_change_watched_files(&self, _: lsp::DidChangeWatchedFilesParams) {
        self.changed(Event::FilesChanged);
    }

    async fn did_change_workspace_folders(&self, params: lsp::DidChangeWorkspaceFoldersParams) {
        let paths = |folders: &[lsp::WorkspaceFolder]| {
            folders.iter().filter_map(|folder| convert::path(&folder.uri)).collect::<Vec<_>>()
        };
        let (mut state, removed) = (self.state.lock(), paths(&params.event.removed));
        state.folders.retain(|folder| !removed.contains(folder));
        state.folders.extend(paths(&params.event.added));
        self.changed(Event::FilesChanged);
    }

    async fn hover(&self, params: lsp::HoverParams) -> Result<Option<lsp::Hover>> {
        let lsp::TextDocumentPositionParams { text_document: lsp::TextDocumentIdentifier { uri }, position } =
            params.text_document_position_params;
        let postponed = |analysed: &Analysed| {
            let found = features::hover::loop_at(analysed, position).filter(|found| analysed.is_postponed(found));
            found.map(|found| found.location.bytes.clone())
        };
        let Some(mut analysed) = self.analysed(&uri).await else { return Ok(None) };
        if let Some(bytes) = postponed(&analysed) {
            self.look_at(&uri, bytes);
            self.changed(Event::Hovered);
            let judged = self.analysed_until(&uri, |later| postponed(later).is_none());
            analysed = tokio::time::timeout(HOVER_PATIENCE, judged).await.ok().flatten().unwrap_or(analysed);
        }
        let state = self.state.lock();
        let below_diagnostics = state.abilities.merges_hover && state.settings.diagnostics == settings::When::OnChange;
        Ok(features::hover::hover(&analysed, position, below_diagnostics, state.abilities.markdown))
    }

    async fn code_action(&self, params: lsp::CodeActionParams) -> Result<Option<lsp::CodeActionResponse>> {
        let Some(analysed) = self.analysed(&params.text_document.uri).await else { return Ok(None) };
        let proposals = features::actions::proposals(&analysed, &params);
        // An editor asks at each keystroke, and cancels at the next. The gate must not hold up that one's diagnostics.
        if !proposals.is_empty() && params.context.trigger_kind == Some(lsp::CodeActionTriggerKind::AUTOMATIC) {
            tokio::time::sleep(worker::PAUSE).await;
        }
        let admitted = self.admit_in(&analysed, proposals).await;
        Ok(Some(features::actions::code_actions(&analysed, &admitted, &params, self.abilities())))
    }

    async fn inlay_hint(&self, params: lsp::InlayHintParams) -> Result<Option<Vec<lsp::InlayHint>>> {
        let Some(analysed) = self.analysed(&params.text_document.uri).await else { return Ok(None) };
        let [start, end] =
            [params.range.start, params.range.end].map(|at| analysed.encoding.offset(&analysed.file, at));
        if analysed.postponed.iter().any(|place| (start..end).contains(place)) {
            self.look_at(&params.text_document.uri, start..end);
        }
        Ok(Some(features::hints::hints(&analysed, params.range, self.state.lock().settings.inlay_hints)))
    }

    async fn code_lens(&self, params: lsp::CodeLensParams) -> Result<Option<Vec<lsp::CodeLens>>> {
        let analysed = self.analysed(&params.text_document.uri).await;
        let state = self.state.lock();
        let shown = analysed.filter(|_| state.settings.code_lens && !state.abilities.untrusted);
        Ok(Some(shown.as_deref().map(features::lenses::lenses).unwrap_or_default()))
    }

    async fn execute_command(&self, params: lsp::ExecuteCommandParams) -> Result<Option<Value>> {
        let target = params.arguments.first().map(commands::Target::deserialize).transpose();
        let target =
            target.map_err(|error| Error::invalid_params(format!("the command's argument is wrong: {error}")))?;
        let outcome = self.execute(&params.command, target, params.work_done_progress_params.work_done_token).await;
        let code = ErrorCode::ServerError(REQUEST_FAILED);
        outcome.map(Some).map_err(|error| Error {
            code,
            message: crate::wording::editor::error(&error).into(),
            data: error.is::<job::Failure>().then(|| serde_json::json!({ "programFailed": true })),
        })
    }
}

/// Serves one client until it leaves.
pub fn serve() -> anyhow::Result<u8> {
    allocator::return_large_blocks();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (state, channel) = (Shared::default(), crossbeam_channel::unbounded());
    let (service, socket) =
        LspService::build(|client| Backend { client, state: state.clone(), wake: channel.0.clone() })
            .custom_method("window/workDoneProgress/cancel", Backend::cancel_progress)
            .finish();
    worker::spawn(state.clone(), service.inner().client.clone(), runtime.handle().clone(), channel)?;
    let leaving = state.clone();
    let guard = guard::Guard { service, exit: Box::new(move || std::process::exit(leaving.leave().into())) };
    // tower-lsp would wait for its handlers after the input has ended, and one may be waiting for the editor.
    let (forwarded, received) = tokio::io::duplex(1 << 16);
    let server = Server::new(received, tokio::io::stdout(), socket).concurrency_level(64).serve(guard);
    let listen = async move {
        intake::forward(tokio::io::BufReader::with_capacity(1 << 16, tokio::io::stdin()), forwarded).await;
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    runtime.block_on(futures::future::select(Box::pin(server), Box::pin(listen)));
    state.leave();
    runtime.shutdown_background();
    Ok(0)
}
