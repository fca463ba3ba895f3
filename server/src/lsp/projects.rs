//! The projects of the open documents, each opened again when its profile, settings or models change.
//!
//! The server watches those files itself, since not every editor would.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::Watcher;
use parlens_driver::Project;

use crate::embedded::RUNTIMES;
use crate::wording::editor;

/// The time and size of some files, by which a change on disk is seen.
#[derive(Default, PartialEq)]
pub(super) struct Stamps(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    path.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len())))
}

impl Stamps {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
        Stamps(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub fn are_outdated(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}

pub(super) struct Projects {
    /// `None` for a project whose settings have never been readable.
    open: HashMap<PathBuf, (Stamps, Option<Project>)>,
    watcher: Option<notify::RecommendedWatcher>,
}

impl Projects {
    pub fn new(on_change: impl Fn() + Send + 'static) -> Projects {
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| !event.kind.is_access()) {
                on_change();
            }
        });
        Projects { open: HashMap::new(), watcher: watcher.ok() }
    }

    pub fn get(&self, root: &Path) -> Option<&Project> {
        self.open.get(root)?.1.as_ref()
    }

    /// Opens a project if it is new or has changed, and then gives what the user should know.
    pub fn refresh(&mut self, root: &Path) -> Option<Vec<String>> {
        if self.open.get(root).is_some_and(|known| !known.0.are_outdated()) {
            return None;
        }
        let now = Stamps::of(Project::inputs(root));
        for folder in now.0.iter().filter_map(|input| input.0.parent()) {
            self.watcher.iter_mut().for_each(|watcher| _ = watcher.watch(folder, notify::RecursiveMode::NonRecursive));
        }
        let known = self.open.entry(root.into()).or_default();
        known.0 = now;
        // While the settings are broken, the earlier ones stay in force.
        Some(match Project::at(root, RUNTIMES) {
            Ok(project) => known.1.insert(project).notes.iter().map(editor::said).collect(),
            Err(error) => vec![editor::error(&error)],
        })
    }
}
