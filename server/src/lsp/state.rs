//! What the handlers and the worker share, behind one lock: the client's abilities, the documents, the running job.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::oneshot;
use tower_lsp::lsp_types as lsp;

use super::document::Document;
use super::settings::{Abilities, Settings};

/// The command that is under way. There is one at a time, since two would disturb each other's timing.
pub(super) struct Running {
    pub token: Option<lsp::ProgressToken>,
    pub group: Option<Pid>,
    pub cancel: Option<oneshot::Sender<()>>,
}

impl Running {
    /// Cancels it, unless the token is another's.
    pub fn cancel(&mut self, token: Option<&lsp::ProgressToken>) {
        if token.is_none() || token == self.token.as_ref() {
            self.cancel = None;
        }
    }

    /// Does what Ctrl-C would do in a terminal.
    pub fn interrupt(&self) {
        self.group.into_iter().for_each(|group| _ = kill_process_group(group, Signal::INT));
    }
}

/// What the client can do, and what it has opened.
#[derive(Default)]
pub(super) struct State {
    pub abilities: Abilities,
    pub settings: Settings,
    pub folders: Vec<PathBuf>,
    pub documents: HashMap<lsp::Url, Document>,
    /// How often a document has been opened, changed or closed.
    pub edition: u64,
    pub running: Option<Running>,
    pub shut_down: bool,
}

impl State {
    /// The documents, for a change that outdates every analysis so far.
    pub fn edited(&mut self) -> &mut HashMap<lsp::Url, Document> {
        self.edition += 1;
        &mut self.documents
    }

    pub fn root_of(&self, path: &Path) -> PathBuf {
        let around = self.folders.iter().filter(|folder| path.starts_with(folder));
        let folder = around.max_by_key(|folder| folder.as_os_str().len()).map(PathBuf::as_path);
        parlens_driver::marked_root(path).or(folder).or(path.parent()).unwrap_or(path).into()
    }
}

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<State>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the command that is under way, and gives the server's exit status.
    pub fn leave(&self) -> u8 {
        let state = self.lock();
        state.running.iter().for_each(Running::interrupt);
        (!state.shut_down).into()
    }
}
