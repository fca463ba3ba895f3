//! The language server: the protocol's requests, and nothing of the analysis.
//!
//! A handler changes the open documents before its first `await`, so edits apply in order. One
//! worker thread analyses snapshots ([`worker`]); requests wait for the result of their version.

mod convert;
mod document;
mod features;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::{Context, Poll};

use tower_lsp::jsonrpc::{Request, Result};
use tower_lsp::lsp_types as lsp;
use tower_lsp::{LanguageServer, LspService, Server};

use convert::Encoding;
use document::Document;
use worker::Analysed;

/// What the client can do, and what it has opened.
#[derive(Default)]
struct State {
    encoding: Encoding,
    versioned_edits: bool,
    folders: Vec<PathBuf>,
    documents: HashMap<lsp::Url, Document>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Backend {
    state: Shared,
    wake: mpsc::Sender<worker::Event>,
    shut_down: Arc<AtomicBool>,
}

impl Backend {
    fn changed(&self, event: worker::Event) {
        // The worker lives as long as the process does.
        _ = self.wake.send(event);
    }

    /// The analysis of a document's current text, once there is one.
    async fn analysed(&self, uri: &lsp::Url) -> Option<Arc<Analysed>> {
        let mut results = self.state.lock().documents.get(uri)?.result.subscribe();
        results.wait_for(Option::is_some).await.ok()?.clone()
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: lsp::InitializeParams) -> Result<lsp::InitializeResult> {
        let mut state = self.state.lock();
        let capabilities = params.capabilities;
        state.encoding = Encoding::negotiate(
            &capabilities.general.and_then(|general| general.position_encodings).unwrap_or_default(),
        );
        state.versioned_edits =
            capabilities.workspace.and_then(|workspace| workspace.workspace_edit?.document_changes).unwrap_or(false);
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(params.root_uri);
        state.folders = folders.filter_map(|uri| convert::path(&uri)).collect();
        let sync = lsp::TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(lsp::TextDocumentSyncKind::INCREMENTAL),
            save: Some(lsp::TextDocumentSyncSaveOptions::Supported(true)),
            ..Default::default()
        };
        let capabilities = lsp::ServerCapabilities {
            position_encoding: Some(state.encoding.kind()),
            text_document_sync: Some(sync.into()),
            hover_provider: Some(true.into()),
            code_action_provider: Some(true.into()),
            ..Default::default()
        };
        let server_info =
            Some(lsp::ServerInfo { name: "parlens".into(), version: Some(env!("CARGO_PKG_VERSION").into()) });
        Ok(lsp::InitializeResult { capabilities, server_info })
    }

    async fn shutdown(&self) -> Result<()> {
        self.shut_down.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn did_open(&self, params: lsp::DidOpenTextDocumentParams) {
        let lsp::TextDocumentItem { uri, version, text, .. } = params.text_document;
        self.state.lock().documents.insert(uri.clone(), Document::new(&uri, version, text));
        self.changed(worker::Event::Edited);
    }

    async fn did_change(&self, params: lsp::DidChangeTextDocumentParams) {
        let mut state = self.state.lock();
        let encoding = state.encoding;
        if let Some(document) = state.documents.get_mut(&params.text_document.uri) {
            document.change(params.text_document.version, params.content_changes, encoding);
        }
        self.changed(worker::Event::Edited);
    }

    async fn did_save(&self, _: lsp::DidSaveTextDocumentParams) {
        self.changed(worker::Event::Saved);
    }

    async fn did_close(&self, params: lsp::DidCloseTextDocumentParams) {
        self.state.lock().documents.remove(&params.text_document.uri);
        self.changed(worker::Event::Closed(params.text_document.uri));
    }

    async fn hover(&self, params: lsp::HoverParams) -> Result<Option<lsp::Hover>> {
        let at = params.text_document_position_params;
        Ok(self.analysed(&at.text_document.uri).await.and_then(|analysed| features::hover(&analysed, at.position)))
    }

    async fn code_action(&self, params: lsp::CodeActionParams) -> Result<Option<lsp::CodeActionResponse>> {
        let analysed = self.analysed(&params.text_document.uri).await;
        let versioned = self.state.lock().versioned_edits;
        Ok(analysed.map(|analysed| features::code_actions(&analysed, &params, versioned)))
    }
}

/// Ends the process on `exit`, after which tower-lsp would keep reading its input.
struct Exiting<S> {
    service: S,
    shut_down: Arc<AtomicBool>,
}

impl<S: tower_service::Service<Request>> tower_service::Service<Request> for Exiting<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<std::result::Result<(), S::Error>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> S::Future {
        if request.method() == "exit" {
            std::process::exit((!self.shut_down.load(Ordering::Relaxed)).into());
        }
        self.service.call(request)
    }
}

/// Serves one client until it leaves.
pub fn serve() -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (state, shut_down, (wake, events)) = (Shared::default(), Arc::<AtomicBool>::default(), mpsc::channel());
    let mut client = None;
    let (service, socket) = LspService::new(|own| {
        client = Some(own);
        Backend { state: state.clone(), wake: wake.clone(), shut_down: shut_down.clone() }
    });
    if let Some(client) = client {
        worker::spawn(state, client, runtime.handle().clone(), wake, events)?;
    }
    runtime.block_on(
        Server::new(tokio::io::stdin(), tokio::io::stdout(), socket)
            .concurrency_level(64)
            .serve(Exiting { service, shut_down }),
    );
    runtime.shutdown_background();
    Ok(0)
}
