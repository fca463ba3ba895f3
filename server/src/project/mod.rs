//! A project on disk: its root, settings and stored profile, and the reading of its sources.
//!
//! Nothing here runs what the project names. The only process started is the user's own compiler,
//! to ask for its predefined macros and include folders.

mod config;
mod flags;
mod models;
mod selection;
mod sources;
mod store;
mod units;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{Profile, Timings};

pub use config::rule_named;
pub use selection::{Selection, ensure_c};
pub use sources::Sources;
pub use store::{Draft, write_atomically};
pub use units::{Query, Reading};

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

    /// The files whose change calls for opening the project again.
    pub fn inputs(root: &Path) -> Vec<PathBuf> {
        let own = [root.join(config::FILE), store::path(root), store::timings_path(root), root.join(flags::FLAGS_FILE)];
        own.into_iter().chain(flags::DATABASES.iter().map(|name| root.join(name))).collect()
    }
}
