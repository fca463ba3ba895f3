//! Replaces files so that no failure tears one, and no save that another program makes meanwhile is lost.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use parlens_runner::journal::{self, Backup};
use rustix::fs::{CWD, RenameFlags, renameat_with};

/// A file's new contents, safely on disk beside it. The file keeps its mode, and a link keeps pointing to it.
pub(crate) struct Draft {
    file: tempfile::NamedTempFile,
    path: PathBuf,
}

fn changed() -> io::Error {
    io::Error::other("it was saved again meanwhile")
}

impl Draft {
    pub fn of(path: &Path, contents: &[u8]) -> io::Result<Draft> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        let create = |name: &Path| journal::note_draft(name).and_then(|()| File::create_new(name));
        let mut file =
            tempfile::Builder::new().prefix(".parlens-draft-").make_in(path.parent().unwrap_or(&path), create)?;
        if let Some(old) = old {
            // This fails for a user who edits another's file, as it does in an editor.
            drop(std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid())));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file_mut().write_all(contents)?;
        file.as_file().sync_all()?;
        Ok(Draft { file, path })
    }

    fn publish(self) -> io::Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }

    /// Takes the file's place if that still holds `expected`. `backup` then has what was there, to undo this.
    pub fn replace(self, expected: &[u8], backup: &Backup) -> io::Result<()> {
        let holds = |path: &Path| fs::read(path).is_ok_and(|now| now == expected);
        backup.protect(&self.path)?;
        let outcome = if self.path.metadata()?.nlink() > 1 {
            self.write_in_place(expected)
        } else if holds(&self.path) {
            // After an exchange, the very file that was replaced can be looked at.
            let exchange = || renameat_with(CWD, self.file.path(), CWD, &self.path, RenameFlags::EXCHANGE);
            match exchange() {
                Ok(()) if holds(self.file.path()) => Ok(true),
                Ok(()) => Ok(exchange().map(|()| false)?),
                // Network file systems have no exchange.
                Err(_) => return self.publish(),
            }
        } else {
            Ok(false)
        };
        if outcome? { Ok(()) } else { backup.forget(&self.path).and(Err(changed())) }
    }

    /// The only way to keep a file's other names. False if it does not hold `expected`.
    fn write_in_place(&self, expected: &[u8]) -> io::Result<bool> {
        let (new, mut now) = (fs::read(self.file.path())?, Vec::new());
        let mut file = File::options().read(true).write(true).open(&self.path)?;
        file.read_to_end(&mut now)?;
        if now == expected {
            file.write_all_at(&new, 0)?;
            file.set_len(new.len() as u64)?;
            file.sync_all()?;
        }
        Ok(now == expected)
    }
}

/// Replaces a file whole or not at all.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    Draft::of(path, contents)?.publish()
}

/// Does the same, and first makes the folders that are missing.
pub fn write_with_folders(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write_atomically(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_between_the_draft_and_the_replacement_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (path, backup) = (folder.path().join("a.c"), Backup::new().unwrap());
        fs::write(&path, "old").unwrap();
        let draft = Draft::of(&path, b"edited").unwrap();
        fs::write(&path, "saved").unwrap();
        assert!(draft.replace(b"old", &backup).is_err());
        drop(backup);
        assert_eq!(fs::read_to_string(&path).unwrap(), "saved");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
