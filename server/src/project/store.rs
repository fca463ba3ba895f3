//! `.parlens/`, where results are kept, and the writing of files so that no failure tears one.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{FormatError, Profile, Timings};

use super::Project;

pub(super) const FOLDER: &str = ".parlens";

pub(super) fn path(root: &Path) -> PathBuf {
    root.join(FOLDER).join("profile.json")
}

pub(super) fn read(root: &Path) -> Result<Option<Profile>> {
    let path = path(root);
    let profile = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(Profile::decode(&bytes)?)),
    };
    profile.map(Some).with_context(|| format!("cannot read the profile {}", path.display()))
}

pub(super) fn timings_path(root: &Path) -> PathBuf {
    root.join(FOLDER).join("timings.json")
}

pub(super) fn read_timings(root: &Path) -> Result<Timings> {
    let path = timings_path(root);
    let timings = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Timings::default()),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| Ok(Timings::decode(&bytes)?)),
    };
    timings.with_context(|| format!("cannot read the timings {}", path.display()))
}

/// Replaces a stored file by what `update` makes of it. One that cannot be decoded is set aside, with a note.
fn revise<T: Default>(
    path: &Path,
    read: impl FnOnce() -> Result<T>,
    update: impl FnOnce(T) -> serde_json::Result<Vec<u8>>,
) -> Result<Vec<String>> {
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
            notes.push(format!("{error:#}; it is now {}", aside.display()));
            T::default()
        }
        stored => stored?,
    };
    write_atomically(path, &update(stored)?)?;
    Ok(notes)
}

/// A file's new contents, safely on disk beside it. The file keeps its mode, and a link keeps pointing to it.
pub struct Draft {
    file: tempfile::NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn of(path: &Path, contents: &[u8]) -> std::io::Result<Draft> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(std::io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".parlens-draft-").permissions(fs::Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        file.as_file_mut().write_all(contents)?;
        if let Some(old) = old {
            // This fails for a user who edits another's file, as it does in an editor.
            drop(std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid())));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        Ok(Draft { file, path })
    }

    pub fn publish(self) -> std::io::Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

/// Replaces a file whole or not at all.
pub fn write_atomically(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    Draft::of(path, contents)?.publish()
}

impl Project {
    /// Merges a run into the stored profile. Gives its path, and notes for the user.
    pub fn store(&self, run: Profile) -> Result<(PathBuf, Vec<String>)> {
        let (path, stored) = (path(&self.root), || Ok(read(&self.root)?.unwrap_or_default()));
        let notes = revise(&path, stored, |mut profile: Profile| {
            profile.merge(run);
            profile.encode()
        });
        Ok((path, notes.with_context(|| format!("cannot store the profile in {}", self.root.join(FOLDER).display()))?))
    }

    /// Stores the timings of the program that is made of `files`. Gives notes for the user.
    pub fn store_timings(&self, newer: Timings, files: &[PathBuf]) -> Result<Vec<String>> {
        let update = |mut timings: Timings| {
            timings.merge(newer, files);
            timings.encode()
        };
        revise(&timings_path(&self.root), || read_timings(&self.root), update)
            .with_context(|| format!("cannot store the timings in {}", self.root.join(FOLDER).display()))
    }
}
