//! A project on disk: its root, settings and stored profile, and the reading of its sources.
//!
//! Nothing here runs what the project names. The only process started is the user's own compiler,
//! to ask for its predefined macros and include folders.

mod config;
mod database;
mod flags;
mod inclusion;
mod models;
mod selection;
mod sources;
mod units;
mod unread;
mod words;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{Advice, Profile, Sentence, Teams, Timings, TransactionCounts};
use parlens_runner::Runtimes;

pub use config::{Config, ProgramConfig, rule_named};
pub use selection::Selection;
pub(crate) use selection::ensure_c;
pub use sources::Sources;
pub(crate) use units::Query;
pub use units::Reading;
pub use words::split_words;

use crate::paths::{RESULTS, is_c};
use crate::store;

#[non_exhaustive]
pub struct Project {
    pub root: PathBuf,
    pub config: Config,
    pub profile: Option<Profile>,
    pub timings: Timings,
    pub teams: Teams,
    pub(crate) runtimes: Runtimes,
    database: database::Database,
    models: models::Chosen,
    /// What the user should know about files that could not be used.
    pub notes: Vec<Sentence>,
}

/// The nearest folder around `path` that is marked as a project's root.
pub fn marked_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| [config::FILE, RESULTS, ".git"].iter().any(|mark| folder.join(mark).exists()))
}

impl Project {
    /// Opens the project that holds an absolute path, or else that of the current folder.
    pub fn open(path: &Path, runtimes: Runtimes) -> Result<Project> {
        let here = std::env::current_dir().context("the current folder does not exist")?;
        Project::at(marked_root(path).or(marked_root(&here)).unwrap_or(&here), runtimes)
    }

    pub fn at(root: &Path, runtimes: Runtimes) -> Result<Project> {
        let mut notes = Vec::new();
        let profile = store::read(root).unwrap_or_else(|error| {
            notes.push(Sentence::of(&*error) + "; it is not used, and the next " + Advice::Profile + " sets it aside");
            None
        });
        let timings = store::read_timings(root).unwrap_or_else(|error| {
            notes
                .push(Sentence::of(&*error) + "; they are not used, and the next " + Advice::Tune + " sets them aside");
            Timings::default()
        });
        let teams = store::read_teams(root).unwrap_or_else(|error| {
            notes.push(Sentence::of(&*error) + "; it is not used, and the next " + Advice::Profile + " sets it aside");
            Teams::default()
        });
        let database = database::Database::read(root).unwrap_or_else(|error| {
            notes.push(Sentence::of(&*error) + "; it is not used");
            database::Database::default()
        });
        let config = Config::read(root)?;
        let models = models::Chosen::read(root, &config.models)?;
        Ok(Project { root: root.into(), config, profile, timings, teams, runtimes, database, models, notes })
    }

    /// The C files near a file that seem to define `main`.
    pub fn main_files(&self, near: &Path) -> Vec<PathBuf> {
        let (sources, main) = (Sources::default(), [parlens_syntax::Name::from("main")].into());
        let folder = near.parent().unwrap_or(&self.root);
        let siblings = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let profiled = self.profile.iter().flat_map(|profile| &profile.units).map(|unit| self.root.join(&unit.path));
        let has_main = |path: &PathBuf| is_c(path) && sources.defines(path, &main);
        siblings.chain(profiled).filter(has_main).collect()
    }

    /// The commands whose profiled runs reached one of these files, which are named from the root.
    pub fn profiled_commands(&self, files: &BTreeSet<String>) -> Vec<String> {
        store::Runs::read(&self.root).commands(files).into_iter().map(String::from).collect()
    }

    /// What `tune` counted of transactions, in the files where the profile has none. Counts go by line, and so could
    /// be taken for those of other code, where the profile's records lapse with an edit.
    pub fn transaction_counts(&self) -> Vec<TransactionCounts> {
        let records = || self.profile.iter().flat_map(|profile| &profile.transactions);
        let is_needed = |counts: &&TransactionCounts| records().all(|record| !record.key.file.ends_with(&counts.file));
        self.timings.transactions.iter().filter(is_needed).cloned().collect()
    }

    /// The files whose change calls for opening the project again.
    pub fn inputs(root: &Path) -> Vec<PathBuf> {
        let own = [
            root.join(config::FILE),
            store::path(root),
            store::timings_path(root),
            store::teams_path(root),
            root.join(database::FLAGS_FILE),
        ];
        let models = Config::read(root).map(|config| config.models.files()).unwrap_or_default();
        let named = database::DATABASES.iter().map(PathBuf::from).chain(models);
        own.into_iter().chain(named.map(|name| root.join(name))).collect()
    }
}
