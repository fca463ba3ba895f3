//! The server as a handler sees it: the client, the shared state, and the way to the worker and its results.

use std::sync::Arc;

use serde_json::Value;
use tower_lsp::{Client, lsp_types as lsp};

use super::results::Analysed;
use super::settings::{Abilities, Settings};
use super::state::Shared;
use super::worker::Event;

pub(super) struct Backend {
    pub client: Client,
    pub state: Shared,
    pub wake: crossbeam_channel::Sender<Event>,
}

impl Backend {
    pub fn changed(&self, event: Event) {
        // The worker lives as long as the process does.
        _ = self.wake.send(event);
    }

    pub fn abilities(&self) -> Abilities {
        self.state.lock().abilities
    }

    pub fn look_at(&self, uri: &lsp::Url, bytes: std::ops::Range<usize>) {
        if let Some(document) = self.state.lock().documents.get_mut(uri) {
            document.in_sight = bytes;
        }
    }

    /// The first analysis of a document that is `enough`, and that read every open document as it is now.
    pub async fn analysed_until(&self, uri: &lsp::Url, enough: impl Fn(&Analysed) -> bool) -> Option<Arc<Analysed>> {
        let mut results = self.state.lock().documents.get(uri)?.result.subscribe();
        loop {
            let edition = self.state.lock().edition;
            if results.borrow().as_ref().is_none_or(|known| known.edition < edition) {
                self.changed(Event::Asked(uri.clone()));
            }
            let is_ready = |known: &Analysed| known.edition >= edition && enough(known);
            let found = results.wait_for(|result| result.as_deref().is_some_and(is_ready)).await.ok()?.clone()?;
            if found.edition == self.state.lock().edition {
                return Some(found);
            }
        }
    }

    pub async fn analysed(&self, uri: &lsp::Url) -> Option<Arc<Analysed>> {
        self.analysed_until(uri, |_| true).await
    }

    /// Takes the `parlens` section of the editor's settings, and tells whether they have changed.
    pub async fn configure(&self, section: &Value) -> bool {
        match Settings::read(section) {
            Ok(settings) => return std::mem::replace(&mut self.state.lock().settings, settings) != settings,
            Err(why) => self.client.show_message(lsp::MessageType::WARNING, format!("parlens: {why}")).await,
        }
        false
    }

    pub async fn reconfigure(&self, section: &Value) {
        if self.configure(section).await {
            self.changed(Event::SettingsChanged);
        }
    }

    /// Asks the editor for the settings, if it can be asked.
    pub async fn fetch_settings(&self) {
        if self.abilities().configuration {
            let item = lsp::ConfigurationItem { scope_uri: None, section: Some("parlens".into()) };
            let sections = self.client.configuration(vec![item]).await.unwrap_or_default();
            if let Some(section) = sections.first().filter(|section| !section.is_null()) {
                self.reconfigure(section).await;
            }
        }
    }

    pub async fn cancel_progress(&self, params: lsp::WorkDoneProgressCancelParams) {
        self.state.lock().running.iter_mut().for_each(|running| running.cancel(Some(&params.token)));
    }
}
