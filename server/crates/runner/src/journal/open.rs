//! An open journal: a private folder that its command holds a lock on, and in which entries sort by their age.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

pub(super) struct Journal {
    pub folder: PathBuf,
    _lock: File,
}

pub(super) static CURRENT: OnceLock<Journal> = OnceLock::new();

pub(super) fn is_private(folder: &Path) -> bool {
    let is_own = |about: fs::Metadata| about.uid() == rustix::process::geteuid().as_raw() && about.mode() & 0o022 == 0;
    folder.symlink_metadata().is_ok_and(is_own)
}

pub(super) fn private_folders(recursive: bool) -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(recursive).mode(0o700);
    builder
}

/// Keeps a journal that is being opened from being taken for an unfinished one.
pub(super) fn lock_shelf(shelf: &Path) -> io::Result<File> {
    let lock = File::create(shelf.join("lock"))?;
    lock.lock()?;
    Ok(lock)
}

impl Journal {
    pub fn open(shelf: &Path) -> io::Result<Journal> {
        private_folders(true).create(shelf)?;
        if !is_private(shelf) {
            return Err(io::Error::other(format!("{} is open to other users", shelf.display())));
        }
        let _shelf = lock_shelf(shelf)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let folder = shelf.join(format!("{now:x}.{}", std::process::id()));
        fs::create_dir(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        Ok(Journal { folder, _lock: lock })
    }

    pub fn name(&self) -> &OsStr {
        self.folder.file_name().unwrap_or_default()
    }

    /// A new name in the journal. Later ones sort after earlier ones.
    pub fn next(&self, kind: &str) -> PathBuf {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        self.folder.join(format!("{kind}-{:08}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn it_is_locked_while_open_and_never_on_a_shelf_that_others_can_write() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = folder.path().join("shelf");
        let journal = Journal::open(&shelf).unwrap();
        assert!(File::open(journal.folder.join("lock")).unwrap().try_lock().is_err());
        assert!(journal.next("draft") < journal.next("draft"));
        fs::set_permissions(&shelf, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Journal::open(&shelf).is_err());
    }
}
