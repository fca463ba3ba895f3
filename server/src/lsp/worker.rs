//! The thread that analyses open documents and publishes their diagnostics.
//!
//! A loop that calls a great deal of code is put off, and judged while the user is not typing. So is a
//! document that an edit to another one outdates, unless a request needs it sooner.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use parlens_analysis::proposed::Findings;
use parlens_analysis::{Admitted, Location, Memory, Patience, Proposal};
use parlens_driver::{Reading, Selection, Sources, files_of_others};
use tokio::sync::oneshot;
use tower_lsp::{Client, lsp_types as lsp};

use super::convert;
use super::features::diagnostics::diagnostics;
use super::projects::{Projects, Stamps};
use super::results::{Analysed, Counts, Snapshot, Survey};
use super::settings::When;
use super::state::Shared;
use crate::wording::editor;

/// How often the projects' files are looked at, for file systems that report no changes.
const POLL: Duration = Duration::from_secs(2);
/// The pause in typing after which postponed loops are taken up.
pub(super) const PAUSE: Duration = Duration::from_millis(400);
/// How long postponed loops are judged before the results are shown.
const ROUND: Duration = Duration::from_secs(2);

pub(super) enum Event {
    Edited,
    /// Other documents may depend on the saved one.
    Saved(lsp::Url),
    Closed(lsp::Url),
    FilesChanged,
    SettingsChanged,
    /// A hover waits for a postponed loop, so the round under way should give way to it.
    Hovered,
    /// A request waits for this document to be read with the current text of the others.
    Asked(lsp::Url),
    /// Asks for the findings of the whole program at a root.
    Survey(PathBuf, oneshot::Sender<Survey>),
    /// Asks which of these edits pass the gate, in the program of these files at a root.
    Admit(PathBuf, Selection, Vec<Proposal>, oneshot::Sender<Admitted>),
}

/// Tells a client that `parlens.overview` may have a new answer.
enum Changed {}

impl lsp::notification::Notification for Changed {
    type Params = ();
    const METHOD: &str = "parlens/changed";
}

/// What the worker keeps of a document between analyses.
#[derive(Default)]
struct Tracked {
    root: PathBuf,
    memory: Memory,
    reading: Reading,
    /// The project's files that it was read with.
    stamps: Stamps,
    edition: u64,
    /// A file that it was read with has been edited or opened since.
    is_behind: bool,
    /// Its diagnostics are to be published even if they are wanted on save only.
    owed: bool,
    has_transactions: bool,
    published: (i32, Vec<lsp::Diagnostic>),
}

struct Worker {
    state: Shared,
    client: Client,
    runtime: tokio::runtime::Handle,
    events: Receiver<Event>,
    sources: Sources,
    projects: Projects,
    tracked: HashMap<lsp::Url, Tracked>,
    surveys: HashMap<PathBuf, Memory>,
    /// The root of each open file. Finding one looks at the disk.
    roots: HashMap<PathBuf, PathBuf>,
    /// A document has been edited since the client was told to ask for the overview.
    is_overview_behind: bool,
    /// The last failure that was shown, so that typing does not show it again and again.
    failure: Option<String>,
}

pub(super) fn spawn(
    state: Shared,
    client: Client,
    runtime: tokio::runtime::Handle,
    (wake, events): (Sender<Event>, Receiver<Event>),
) -> std::io::Result<()> {
    let mut worker = Worker {
        state,
        client,
        runtime,
        events,
        sources: Sources::default(),
        projects: Projects::new(move || _ = wake.send(Event::FilesChanged)),
        tracked: HashMap::new(),
        surveys: HashMap::new(),
        roots: HashMap::new(),
        is_overview_behind: false,
        failure: None,
    };
    std::thread::Builder::new().stack_size(parlens_syntax::STACK_BYTES).spawn(move || worker.run()).map(drop)
}

impl Worker {
    fn run(&mut self) {
        let mut last_edit = Instant::now();
        loop {
            let is_behind = self.is_overview_behind
                || self.tracked.values().any(|own| own.is_behind || !own.memory.postponed.is_empty());
            let first =
                self.events.recv_timeout(if is_behind { PAUSE.saturating_sub(last_edit.elapsed()) } else { POLL });
            let events: Vec<Event> = first.into_iter().chain(self.events.try_iter()).collect();
            if events.iter().any(|event| matches!(event, Event::Edited)) {
                last_edit = Instant::now();
            }
            // An analysis has its own guard; this one keeps the thread alive through any other fault.
            _ = catch_unwind(AssertUnwindSafe(|| self.catch_up(events)));
        }
    }

    fn tell(&self, message: &str) {
        self.runtime.block_on(self.client.show_message(lsp::MessageType::WARNING, format!("parlens: {message}")));
    }

    fn snapshots(&mut self) -> Vec<Snapshot> {
        let state = self.state.lock();
        let snapshot = |(uri, open): (&lsp::Url, &super::document::Document)| Snapshot {
            uri: uri.clone(),
            version: open.version,
            edition: state.edition,
            file: open.file.clone(),
            root: self.roots.entry(open.file.path.clone()).or_insert_with(|| state.root_of(&open.file.path)).clone(),
            in_sight: open.in_sight.clone(),
            edited: open.result.borrow().is_none(),
        };
        state.documents.iter().map(snapshot).collect()
    }

    /// Opens a project if it is new or has changed, and tells whether it did.
    fn refresh(&mut self, root: &Path) -> bool {
        let Some(notes) = self.projects.refresh(root) else { return false };
        notes.iter().for_each(|note| self.tell(note));
        self.surveys.remove(root);
        // Its documents then count as new.
        self.tracked.values_mut().filter(|tracked| tracked.root == root).for_each(|tracked| tracked.root.clear());
        true
    }

    fn catch_up(&mut self, events: Vec<Event>) {
        let has = |wanted: fn(&Event) -> bool| events.iter().any(wanted);
        let (idle, closed) = (events.is_empty(), has(|event| matches!(event, Event::Closed(_))));
        let all = has(|event| matches!(event, Event::SettingsChanged));
        let look_at_disk = idle || has(|event| matches!(event, Event::FilesChanged));
        self.is_overview_behind |= closed || has(|event| matches!(event, Event::Edited));
        // `settled` holds the files that were saved or closed.
        let (mut surveys, mut asked, mut settled) = (Vec::new(), Vec::new(), Vec::new());
        let mut gated = Vec::new();
        for event in events {
            match event {
                Event::Admit(root, selection, proposals, answer) => gated.push((root, selection, proposals, answer)),
                Event::Closed(uri) => {
                    self.tracked.remove(&uri);
                    settled.extend(convert::path(&uri));
                    self.runtime.block_on(self.client.publish_diagnostics(uri, Vec::new(), None));
                }
                Event::Saved(uri) => settled.extend(convert::path(&uri)),
                Event::Asked(uri) => asked.push(uri),
                Event::Survey(root, answer) => surveys.push((root, answer)),
                Event::Edited | Event::Hovered | Event::FilesChanged | Event::SettingsChanged => {}
            }
        }
        if look_at_disk {
            self.roots.clear();
        }
        let mut open = self.snapshots();
        open.sort_by_key(|document| !document.edited);
        self.sources.buffers =
            open.iter().map(|document| (document.file.path.clone(), document.file.clone())).collect();
        if look_at_disk || !settled.is_empty() {
            self.sources.look_again();
        }
        let roots: HashSet<&Path> =
            open.iter().map(|own| &*own.root).chain(surveys.iter().map(|own| &*own.0)).collect();
        let mut news = roots.into_iter().filter(|root| self.refresh(root)).count() > 0 || all;
        news |= idle && std::mem::take(&mut self.is_overview_behind);
        let edited: Vec<&Path> = open.iter().filter(|own| own.edited).map(|own| &*own.file.path).collect();
        let mut redraw = false;
        for document in &open {
            let mut tracked = self.tracked.remove(&document.uri).unwrap_or_default();
            let is_new = tracked.root != document.root;
            if is_new {
                (tracked.root, tracked.memory) = (document.root.clone(), Memory::default());
            }
            let is_touched =
                settled.iter().any(|path| *path == document.file.path || tracked.reading.files.contains(path));
            let outdated = is_new || all || is_touched || (look_at_disk && tracked.stamps.are_outdated());
            (tracked.owed, news) = (tracked.owed || outdated, news || outdated);
            tracked.is_behind |= edited.iter().any(|&path| tracked.reading.files.contains(path));
            // A saved file may now define a function that was missing. That can wait for a pause.
            tracked.is_behind |= !settled.is_empty();
            let is_awaited = asked.contains(&document.uri) && tracked.edition < document.edition;
            if document.edited || outdated || is_awaited || (idle && tracked.is_behind && self.events.is_empty()) {
                redraw |= tracked.is_behind && !document.edited;
                self.update(document, &mut tracked, &|_| false);
            } else if idle && !tracked.memory.postponed.is_empty() && self.events.is_empty() {
                self.ponder(document, &mut tracked);
                redraw = true;
            }
            self.tracked.insert(document.uri.clone(), tracked);
        }
        if closed {
            let units = self.tracked.values().flat_map(|tracked| &tracked.reading.units);
            self.sources.keep_only(&units.map(PathBuf::as_path).collect());
        }
        for (root, answer) in surveys {
            _ = answer.send(self.survey(&root, &open));
        }
        for (root, selection, proposals, answer) in gated.into_iter().filter(|asked| !asked.3.is_closed()) {
            let admitted =
                self.projects.get(&root).and_then(|project| project.admit(&self.sources, selection, &proposals).ok());
            _ = answer.send(admitted.unwrap_or_default());
        }
        if news || redraw {
            self.announce(news);
        }
    }

    /// Has the client ask again for what it shows, after a change that it did not make itself.
    fn announce(&self, news: bool) {
        let (client, abilities) = (self.client.clone(), self.state.lock().abilities);
        self.runtime.spawn(async move {
            if abilities.extended && news {
                client.send_notification::<Changed>(()).await;
            }
            if abilities.refreshes_hints {
                _ = client.inlay_hint_refresh().await;
            }
            if abilities.refreshes_lenses {
                _ = client.code_lens_refresh().await;
            }
        });
    }

    /// Judges postponed loops for a while, those in sight first, and stops when there is other work.
    fn ponder(&mut self, document: &Snapshot, tracked: &mut Tracked) {
        let (start, events, bytes) = (Instant::now(), self.events.clone(), &document.in_sight);
        let in_sight = |place: &Location| place.file.path == document.file.path && bytes.contains(&place.bytes.start);
        let any_in_sight = tracked.memory.postponed.iter().any(in_sight);
        let first = std::cell::Cell::new(true);
        self.update(document, tracked, &|place| {
            (in_sight(place) || !any_in_sight) && events.is_empty() && (first.replace(false) || start.elapsed() < ROUND)
        });
    }

    fn analyse(
        &mut self,
        root: &Path,
        selection: Selection,
        memory: &mut Memory,
        patience: Patience,
    ) -> (Findings, Reading, Counts) {
        let Some(project) = self.projects.get(root) else { return Default::default() };
        let name = selection.anchor().display().to_string();
        let failure = match catch_unwind(AssertUnwindSafe(|| {
            project.analyse_again(&self.sources, selection, memory, patience)
        })) {
            Ok(Ok((findings, reading))) => return (findings, reading, Counts::stored(project)),
            Ok(Err(error)) => editor::error(&error),
            Err(_) => format!("a fault of its own kept it from reading {name}; its log has the details"),
        };
        *memory = Memory::default();
        if self.failure.replace(failure.clone()).as_ref() != Some(&failure) {
            self.tell(&failure);
        }
        Default::default()
    }

    fn survey_memory(&mut self, root: &Path, lender: Option<&lsp::Url>) -> &mut Memory {
        match lender.and_then(|uri| self.tracked.get_mut(uri)) {
            Some(tracked) => &mut tracked.memory,
            None => self.surveys.entry(root.into()).or_default(),
        }
    }

    fn survey(&mut self, root: &Path, open: &[Snapshot]) -> Survey {
        let profile = self.projects.get(root).and_then(|project| project.profile.as_ref());
        let profiled = profile.into_iter().flat_map(|profile| &profile.units).map(|unit| root.join(&unit.path));
        // Without a profile a file has no hot loop, and only its transactions are of interest.
        let matters =
            |own: &&Snapshot| own.root == root && self.tracked.get(&own.uri).is_none_or(|own| own.has_transactions);
        let is_profiled = profile.is_some();
        let earlier =
            profile.and_then(|own| Some(files_of_others(own, root, &own.units.last()?.program))).unwrap_or_default();
        let files = profiled.chain(open.iter().filter(matters).map(|own| own.file.path.clone()));
        let files: Vec<PathBuf> = files.collect();
        // A document that is read with all of these files has judged their loops already.
        let covers = |own: &Tracked| own.root == root && files.iter().all(|file| own.reading.units.contains(file));
        let lender = self.tracked.iter().find(|(_, own)| covers(own)).map(|(uri, _)| uri.clone());
        let mut memory = std::mem::take(self.survey_memory(root, lender.as_ref()));
        let (findings, _, counts) =
            self.analyse(root, Selection::of_program(root, files.clone()), &mut memory, &|_| false);
        *self.survey_memory(root, lender.as_ref()) = memory;
        Survey {
            findings,
            counts,
            encoding: self.state.lock().abilities.encoding,
            is_profiled,
            earlier,
            files,
            open: open.to_vec(),
        }
    }

    fn update(&mut self, document: &Snapshot, tracked: &mut Tracked, patience: Patience) {
        let Snapshot { uri, version, edition, file, root, edited, .. } = document.clone();
        let (findings, reading, counts) =
            self.analyse(&root, Selection::of_document(&file.path), &mut tracked.memory, patience);
        let on_disk =
            reading.files.iter().filter(|path| path.starts_with(&root) && !self.sources.buffers.contains_key(*path));
        (tracked.stamps, tracked.reading) = (Stamps::of(on_disk.cloned()), reading);
        (tracked.edition, tracked.is_behind) = (edition, false);
        tracked.has_transactions = !findings.transactions.is_empty();
        let own = tracked.memory.postponed.iter().filter(|place| place.file.path == file.path);
        let mut postponed: Vec<usize> = own.map(|place| place.bytes.start).collect();
        postponed.sort_unstable();
        let state = self.state.lock();
        // A later edit has queued another analysis.
        let Some(open) =
            state.documents.get(&uri).filter(|open| Arc::ptr_eq(&open.file, &file) && open.version == version)
        else {
            return;
        };
        let analysed = Arc::new(Analysed {
            uri,
            version,
            edition,
            file,
            encoding: state.abilities.encoding,
            findings,
            counts,
            postponed,
            admitted: Default::default(),
        });
        open.result.send_replace(Some(analysed.clone()));
        let is_due = tracked.owed || state.settings.diagnostics == When::OnChange || tracked.published.0 == version;
        let abilities = state.abilities;
        drop(state);
        let now = (version, if is_due { diagnostics(&analysed, abilities) } else { return });
        if std::mem::take(&mut tracked.owed) || edited || now != tracked.published {
            self.runtime.block_on(self.client.publish_diagnostics(
                analysed.uri.clone(),
                now.1.clone(),
                abilities.diagnostic_versions.then_some(version),
            ));
            tracked.published = now;
        }
    }
}
