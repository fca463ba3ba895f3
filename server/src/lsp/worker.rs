//! The thread that analyses open documents and publishes their diagnostics.
//!
//! It also watches each project's profile and settings itself, since not every editor would.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use notify::Watcher;
use parlens_analysis::Findings;
use parlens_syntax::SourceFile;
use tower_lsp::{Client, lsp_types as lsp};

use super::convert::Encoding;
use super::{Shared, features};
use crate::project::{Project, Query, Selection, Sources, marked_root};

/// How often the projects' files are looked at, for file systems that report no changes.
const POLL: Duration = Duration::from_secs(2);

pub(super) enum Event {
    Edited,
    /// Other documents may depend on the saved one.
    Saved,
    Closed(lsp::Url),
    FilesChanged,
}

/// The findings for one version of a document.
pub(super) struct Analysed {
    pub uri: lsp::Url,
    pub version: i32,
    pub file: Arc<SourceFile>,
    pub encoding: Encoding,
    pub findings: Findings,
}

type Stamps = Vec<Option<(SystemTime, u64)>>;

fn stamps(root: &Path) -> Stamps {
    Project::inputs(root)
        .iter()
        .map(|path| path.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len()))))
        .collect()
}

struct Worker {
    state: Shared,
    client: Client,
    runtime: tokio::runtime::Handle,
    sources: Sources,
    /// `None` for a project whose settings cannot be read.
    projects: HashMap<PathBuf, (Stamps, Option<Project>)>,
    /// The root that each document was last analysed in.
    roots: HashMap<lsp::Url, PathBuf>,
    watcher: Option<notify::RecommendedWatcher>,
}

pub(super) fn spawn(
    state: Shared,
    client: Client,
    runtime: tokio::runtime::Handle,
    wake: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
) -> std::io::Result<()> {
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| !event.kind.is_access()) {
            _ = wake.send(Event::FilesChanged);
        }
    });
    let mut worker = Worker {
        state,
        client,
        runtime,
        sources: Sources::default(),
        projects: HashMap::new(),
        roots: HashMap::new(),
        watcher: watcher.ok(),
    };
    let work = move || {
        loop {
            let first = events.recv_timeout(POLL).ok();
            worker.catch_up(first.into_iter().chain(events.try_iter()).collect());
        }
    };
    std::thread::Builder::new().stack_size(parlens_syntax::STACK_BYTES).spawn(work).map(drop)
}

impl Worker {
    fn tell(&self, message: String) {
        self.runtime.block_on(self.client.show_message(lsp::MessageType::WARNING, format!("parlens: {message}")));
    }

    fn root_of(&self, file: &Path) -> PathBuf {
        let folders = self.state.lock().folders.clone();
        let folder =
            folders.iter().filter(|folder| file.starts_with(folder)).max_by_key(|folder| folder.as_os_str().len());
        marked_root(file).or(folder.map(PathBuf::as_path)).or(file.parent()).unwrap_or(file).into()
    }

    /// Opens a project if it is new or has changed, and tells whether it did.
    fn refresh(&mut self, root: &Path) -> bool {
        let now = stamps(root);
        if self.projects.get(root).is_some_and(|known| known.0 == now) {
            return false;
        }
        for folder in Project::inputs(root).iter().filter_map(|input| input.parent()) {
            self.watcher.iter_mut().for_each(|watcher| _ = watcher.watch(folder, notify::RecursiveMode::NonRecursive));
        }
        let project = Project::at(root).inspect_err(|error| self.tell(format!("{error:#}"))).ok();
        project.iter().flat_map(|project| &project.notes).for_each(|note| self.tell(note.clone()));
        self.projects.insert(root.into(), (now, project));
        true
    }

    fn catch_up(&mut self, events: Vec<Event>) {
        let saved = events.iter().any(|event| matches!(event, Event::Saved | Event::Closed(_)));
        for event in events {
            if let Event::Closed(uri) = event {
                self.roots.remove(&uri);
                self.runtime.block_on(self.client.publish_diagnostics(uri, Vec::new(), None));
            }
        }
        let (open, encoding): (Vec<_>, _) = {
            let state = self.state.lock();
            let open = state
                .documents
                .iter()
                .map(|(uri, open)| (uri.clone(), open.version, open.file.clone(), open.result.borrow().is_none()));
            (open.collect(), state.encoding)
        };
        self.sources.buffers = open.iter().map(|(_, _, file, _)| (file.path.clone(), file.clone())).collect();
        let roots: Vec<PathBuf> = open.iter().map(|(_, _, file, _)| self.root_of(&file.path)).collect();
        let reopened: Vec<&PathBuf> = roots.iter().filter(|root| self.refresh(root)).collect();
        for ((uri, version, file, edited), root) in open.into_iter().zip(&roots) {
            let moved = self.roots.insert(uri.clone(), root.clone()).as_ref() != Some(root);
            if edited || saved || moved || reopened.contains(&root) {
                let findings = self.analyse(root, &file.path);
                self.publish(Analysed { uri, version, file, encoding, findings });
            }
        }
    }

    fn analyse(&self, root: &Path, path: &Path) -> Findings {
        let Some((_, Some(project))) = self.projects.get(root) else { return Findings::default() };
        let query = Query { selection: &Selection::of_document(path), flags: &[], all: false };
        match catch_unwind(AssertUnwindSafe(|| project.analyse(&self.sources, &query))) {
            Ok(Ok((findings, _))) => return findings,
            Ok(Err(error)) => self.tell(format!("{error:#}")),
            Err(_) => self
                .tell(format!("a fault of its own kept it from reading {}; its log has the details", path.display())),
        }
        Findings::default()
    }

    fn publish(&self, analysed: Analysed) {
        let (uri, version, diagnostics) = (analysed.uri.clone(), analysed.version, features::diagnostics(&analysed));
        let state = self.state.lock();
        // A later edit has queued another analysis.
        let Some(document) = state.documents.get(&uri).filter(|document| Arc::ptr_eq(&document.file, &analysed.file))
        else {
            return;
        };
        document.result.send_replace(Some(Arc::new(analysed)));
        drop(state);
        self.runtime.block_on(self.client.publish_diagnostics(uri, diagnostics, Some(version)));
    }
}
