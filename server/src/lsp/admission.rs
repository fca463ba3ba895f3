//! Has the worker put edits to the gate. That reads their files again, so it waits until an edit is asked for.

use std::path::Path;

use parlens_analysis::{Admitted, Proposal};
use parlens_driver::Selection;

use super::Backend;
use super::results::Analysed;
use super::worker::Event;

impl Backend {
    /// Those of `proposals` that pass, in the program of `selection`.
    pub(super) async fn admit(&self, root: &Path, selection: Selection, proposals: Vec<Proposal>) -> Admitted {
        if proposals.is_empty() {
            return Admitted::default();
        }
        let (answer, outcomes) = tokio::sync::oneshot::channel();
        self.changed(Event::Admit(root.into(), selection, proposals, answer));
        outcomes.await.unwrap_or_default()
    }

    /// As [`Backend::admit`] for a document's own findings. An edit that has passed is not checked again.
    pub(super) async fn admit_in(&self, analysed: &Analysed, proposals: Vec<&Proposal>) -> Admitted {
        let mut known = analysed.admitted.lock().await;
        let new = proposals.into_iter().filter(|one| known.get(one).is_none()).cloned().collect();
        let root = self.state.lock().root_of(&analysed.file.path);
        known.add(self.admit(&root, Selection::of_document(&analysed.file.path), new).await);
        known.clone()
    }
}
