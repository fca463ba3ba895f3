//! `.parlens/`, where results are kept, and the writing of files so that no failure tears one.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_profile::{FormatError, Profile};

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

/// Replaces a file whole or not at all. It keeps its mode, and a link keeps pointing to it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let mode = fs::metadata(&path).map(|about| about.permissions()).ok();
    if mode.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(std::io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(contents)?;
    mode.into_iter().try_for_each(|mode| file.as_file().set_permissions(mode))?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

impl Project {
    /// Merges a run into the stored profile. Gives its path, and notes for the user.
    pub fn store(&self, run: Profile) -> Result<(PathBuf, Vec<String>)> {
        let (folder, path, mut notes) = (self.root.join(FOLDER), path(&self.root), Vec::new());
        let store = |notes: &mut Vec<String>| -> Result<()> {
            fs::create_dir_all(&folder)?;
            // Another command may have stored a run since this project was opened.
            let lock = File::create(folder.join("lock"))?;
            lock.lock()?;
            fs::write(folder.join(".gitignore"), "*\n")?;
            let mut profile = match read(&self.root) {
                Err(error) if error.is::<FormatError>() => {
                    let names = (1..).map(|number| folder.join(format!("profile.unreadable-{number}.json")));
                    let aside = names.into_iter().find(|name| !name.exists()).unwrap_or_default();
                    fs::rename(&path, &aside)?;
                    notes.push(format!("{error:#}; it is now {}", aside.display()));
                    Profile::default()
                }
                stored => stored?.unwrap_or_default(),
            };
            profile.merge(run);
            Ok(write_atomically(&path, &profile.encode()?)?)
        };
        store(&mut notes).with_context(|| format!("cannot store the profile in {}", folder.display()))?;
        Ok((path, notes))
    }
}
