//! `.parlens/`, where results are kept.

mod runs;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{Advice, FormatError, LoopRecord, Profile, Sentence, Teams, Timings};

pub(crate) use runs::{Run, Runs};

use crate::paths::RESULTS;
use crate::replace::write_atomically;

pub(crate) fn path(root: &Path) -> PathBuf {
    root.join(RESULTS).join("profile.json")
}

pub(crate) fn read(root: &Path) -> Result<Option<Profile>> {
    let path = path(root);
    let profile = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(Profile::decode(&bytes)?)),
    };
    profile.map(Some).with_context(|| format!("cannot read the profile {}", path.display()))
}

pub(crate) fn timings_path(root: &Path) -> PathBuf {
    root.join(RESULTS).join("timings.json")
}

pub(crate) fn read_timings(root: &Path) -> Result<Timings> {
    let path = timings_path(root);
    let timings = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Timings::default()),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(Timings::decode(&bytes)?)),
    };
    timings.with_context(|| format!("cannot read the timings {}", path.display()))
}

pub(crate) fn teams_path(root: &Path) -> PathBuf {
    root.join(RESULTS).join("teams.json")
}

pub(crate) fn read_teams(root: &Path) -> Result<Teams> {
    let path = teams_path(root);
    let teams = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Teams::default()),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(Teams::decode(&bytes)?)),
    };
    teams.with_context(|| format!("cannot read the profile of the threads, {}", path.display()))
}

/// Replaces a stored file by what `update` makes of it. One that cannot be decoded is set aside, with a note.
fn revise<T: Default>(
    path: &Path,
    read: impl FnOnce() -> Result<T>,
    update: impl FnOnce(T) -> Result<Vec<u8>>,
) -> Result<Vec<Sentence>> {
    let (folder, mut notes) = (path.parent().unwrap_or(path), Vec::new());
    parlens_runner::make_results_folder(folder)?;
    // Another command may have stored a run since this project was opened.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let stored = match read() {
        Err(error) if error.is::<FormatError>() => {
            let names = (1..).map(|number| path.with_extension(format!("unreadable-{number}.json")));
            let aside = names.into_iter().find(|name| !name.exists()).unwrap_or_default();
            fs::rename(path, &aside)?;
            notes.push(format!("{error:#}; it is now {}", aside.display()).into());
            T::default()
        }
        stored => stored?,
    };
    write_atomically(path, &update(stored)?)?;
    Ok(notes)
}

/// Merges what a run measured into the stored profile. Gives its path, and notes for the user.
pub(crate) fn add_profile(root: &Path, newer: Profile, run: &Run) -> Result<(PathBuf, Vec<Sentence>)> {
    let (path, stored) = (path(root), || Ok(read(root)?.unwrap_or_default()));
    let (mut void, mut keeps_conflicts) = (Vec::new(), false);
    let notes = revise(&path, stored, |mut profile: Profile| {
        let mut runs = Runs::read(root);
        let succession = runs.add(run, &newer, &profile);
        write_atomically(&Runs::path(root), &serde_json::to_vec(&runs)?)?;
        void = succession.void;
        profile.forget(&void);
        let is_gone = |old: &LoopRecord| newer.loops.iter().any(|new| new.key == old.key && new.dependences.is_empty());
        keeps_conflicts =
            succession.keeps_older_code && profile.loops.iter().any(|old| !old.dependences.is_empty() && is_gone(old));
        profile.merge(newer);
        Ok(profile.encode()?)
    });
    let mut notes = notes.with_context(|| format!("cannot store the profile in {}", root.join(RESULTS).display()))?;
    if keeps_conflicts {
        let conflict = Sentence::from("a conflict that another input showed before the code changed still counts; ");
        notes.push(conflict + Advice::ProfileAfresh + " forgets it");
    }
    if run.fresh && timings_path(root).exists() {
        notes.extend(add_timings(root, Timings::default(), &void)?);
    }
    Ok((path, notes))
}

/// Stores the timings of the program that is made of `files`. Gives notes for the user.
pub(crate) fn add_timings(root: &Path, newer: Timings, files: &[PathBuf]) -> Result<Vec<Sentence>> {
    let update = |mut timings: Timings| {
        timings.merge(newer, files);
        Ok(timings.encode()?)
    };
    revise(&timings_path(root), || read_timings(root), update)
        .with_context(|| format!("cannot store the timings in {}", root.join(RESULTS).display()))
}

/// Stores what the threads of the program that `built` describes did. Gives notes for the user.
pub(crate) fn add_teams(root: &Path, newer: Teams, built: &Profile, is_fresh: bool) -> Result<Vec<Sentence>> {
    if newer == Teams::default() && !teams_path(root).exists() {
        return Ok(Vec::new());
    }
    let mut files = Vec::from_iter(built.units.iter().map(|unit| unit.path.clone()));
    files.extend(newer.regions.iter().map(|region| region.key.file.clone()));
    let update = |mut teams: Teams| {
        teams.merge(newer, &files, is_fresh);
        Ok(teams.encode()?)
    };
    revise(&teams_path(root), || read_teams(root), update)
        .with_context(|| format!("cannot store the profile in {}", root.join(RESULTS).display()))
}
