//! A project on disk: its root, settings and stored profile, and the reading of its sources.
//!
//! Nothing here runs what the project names. The only process started is the user's own compiler,
//! to ask for its predefined macros and include folders.

mod config;
mod flags;
mod inclusion;
mod models;
mod replace;
mod runs;
mod selection;
mod sources;
mod store;
mod units;
mod unread;
mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{Profile, Timings};

pub use config::{ProgramConfig, rule_named};
pub use replace::{Draft, write_atomically};
pub use runs::{Run, Runs};
pub use selection::{Selection, ensure_c};
pub use sources::Sources;
pub use units::{Query, Reading};
pub use words::split_words;

pub struct Project {
    pub root: PathBuf,
    pub config: config::Config,
    pub profile: Option<Profile>,
    pub timings: Timings,
    database: flags::Database,
    models: models::Chosen,
    /// What the user should know about files that could not be used.
    pub notes: Vec<String>,
}

/// A path from the file system's root, with the links in its folder resolved.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let whole = std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    let resolved = match whole.parent().zip(whole.file_name()).filter(|_| !whole.is_dir()) {
        Some((folder, name)) => std::fs::canonicalize(folder).map(|folder| folder.join(name)),
        None => std::fs::canonicalize(&whole),
    };
    Ok(resolved.unwrap_or_else(|_| parlens_syntax::tidy(&whole)))
}

/// The nearest folder around `path` that is marked as a project's root.
pub fn marked_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| [config::FILE, store::FOLDER, ".git"].iter().any(|mark| folder.join(mark).exists()))
}

impl Project {
    /// Opens the project that holds an absolute path, or else that of the current folder.
    pub fn open(path: &Path) -> Result<Project> {
        let here = std::env::current_dir().context("the current folder does not exist")?;
        Project::at(marked_root(path).or(marked_root(&here)).unwrap_or(&here))
    }

    pub fn at(root: &Path) -> Result<Project> {
        let mut notes = Vec::new();
        let profile = store::read(root).unwrap_or_else(|error| {
            notes.push(format!("{error:#}; it is not used, and the next `parlens profile` sets it aside"));
            None
        });
        let timings = store::read_timings(root).unwrap_or_else(|error| {
            notes.push(format!("{error:#}; they are not used, and the next `parlens tune` sets them aside"));
            Timings::default()
        });
        let database = flags::Database::read(root).unwrap_or_else(|error| {
            notes.push(format!("{error:#}; it is not used"));
            flags::Database::default()
        });
        let config = config::Config::read(root)?;
        let models = models::Chosen::read(root, &config.models)?;
        Ok(Project { root: root.into(), config, profile, timings, database, models, notes })
    }

    /// The C files near a file that seem to define `main`.
    pub fn main_files(&self, near: &Path) -> Vec<PathBuf> {
        let (sources, main) = (Sources::default(), [parlens_syntax::Name::from("main")].into());
        let folder = near.parent().unwrap_or(&self.root);
        let siblings = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let profiled = self.profile.iter().flat_map(|profile| &profile.units).map(|unit| self.root.join(&unit.path));
        let has_main = |path: &PathBuf| inclusion::is_c(path) && sources.defines(path, &main);
        siblings.chain(profiled).filter(has_main).collect()
    }

    /// The files whose change calls for opening the project again.
    pub fn inputs(root: &Path) -> Vec<PathBuf> {
        let own = [root.join(config::FILE), store::path(root), store::timings_path(root), root.join(flags::FLAGS_FILE)];
        let models = config::Config::read(root).map(|config| config.models.files()).unwrap_or_default();
        let named = flags::DATABASES.iter().map(PathBuf::from).chain(models);
        own.into_iter().chain(named.map(|name| root.join(name))).collect()
    }
}
