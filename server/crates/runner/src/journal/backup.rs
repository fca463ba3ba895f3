//! Copies of the user's files, taken just before something overwrites them in their real places.
//!
//! A backup's folder stands for `/`. A link in it marks a file that was not there.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::open::CURRENT;

pub(super) const KIND: &str = "backup";
const TREE: &str = "tree";

/// Puts its files back when it is dropped or its journal is undone, unless it has been released.
pub struct Backup {
    folder: PathBuf,
}

impl Backup {
    pub fn new() -> io::Result<Backup> {
        let folder = match CURRENT.get() {
            Some(journal) => journal.next(KIND),
            None => tempfile::Builder::new().prefix("parlens-backup-").tempdir()?.keep(),
        };
        fs::create_dir_all(&folder)?;
        Ok(Backup { folder })
    }

    /// Where another process can add to it, with [`protect`].
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.folder.join(TREE).exists()
    }

    /// Keeps a file as it is now, or notes that it is not there.
    pub fn protect(&self, path: &Path) -> io::Result<()> {
        protect(&self.folder, path)
    }

    /// Lets one file stay as it is now.
    pub fn forget(&self, path: &Path) -> io::Result<()> {
        real_file(path).map_or(Ok(()), |real| fs::remove_file(below(&self.folder.join(TREE), &real)?))
    }

    /// Lets the files stay as they are now: all of them, or if the process dies here, none.
    pub fn release(self) -> io::Result<()> {
        if self.is_empty() { Ok(()) } else { fs::rename(self.folder.join(TREE), self.folder.join("released")) }
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        // What cannot be put back stays in the journal, whose end tries again and tells the user.
        if copies(&self.folder).iter().filter(|(copy, real)| put_back(copy, real).is_err()).count() == 0 {
            _ = fs::remove_dir_all(&self.folder);
        }
    }
}

fn below(folder: &Path, real: &Path) -> io::Result<PathBuf> {
    let place = folder.join(real.strip_prefix("/").unwrap_or(real));
    fs::create_dir_all(place.parent().unwrap_or(folder))?;
    Ok(place)
}

fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    let copy = File::open(to)?;
    copy.set_modified(from.metadata()?.modified()?)?;
    copy.sync_all()
}

/// Where a file is or would be, with all links resolved. `None` for what is no ordinary file, such as a device.
fn real_file(path: &Path) -> Option<PathBuf> {
    let in_real_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_real_folder).filter(|real| real.is_file() || !real.exists())
}

pub(crate) fn protect(backup: &Path, path: &Path) -> io::Result<()> {
    let Some(real) = real_file(path) else { return Ok(()) };
    let copy = below(&backup.join(TREE), &real)?;
    match copy.symlink_metadata() {
        Ok(_) => Ok(()),
        Err(_) if !real.exists() => symlink("absent", copy),
        Err(_) => {
            // Half a copy must never be taken for the file.
            let draft = tempfile::NamedTempFile::new_in(backup)?.into_temp_path();
            copy_with_time(&real, &draft)?;
            Ok(draft.persist(copy)?)
        }
    }
}

/// Each copy with its real place, unless that place is as it was.
fn copies(backup: &Path) -> Vec<(PathBuf, PathBuf)> {
    let tree = backup.join(TREE);
    let stamp = |path: &Path| path.metadata().ok().map(|about| (about.len(), about.modified().ok()));
    let pair = |entry: walkdir::DirEntry| {
        let real = Path::new("/").join(entry.path().strip_prefix(&tree).ok()?);
        let is_same = match entry.path_is_symlink() {
            true => !real.exists(),
            false => stamp(entry.path()) == stamp(&real) && fs::read(entry.path()).ok() == fs::read(&real).ok(),
        };
        (!is_same).then(|| (entry.into_path(), real))
    };
    walkdir::WalkDir::new(&tree)
        .into_iter()
        .flatten()
        .filter(|one| !one.file_type().is_dir())
        .filter_map(pair)
        .collect()
}

fn put_back(copy: &Path, real: &Path) -> io::Result<()> {
    if copy.is_symlink() {
        return fs::remove_file(real);
    }
    // Writing in place keeps hard links. A binary that is running can only be replaced.
    copy_with_time(copy, real).or_else(|_| fs::remove_file(real).and_then(|()| copy_with_time(copy, real)))
}

/// Puts back a backup's files, with a sentence for each. What would otherwise be lost goes below `saved`.
pub(super) fn restore(backup: &Path, saved: &Path, saves_displaced: bool) -> Vec<String> {
    let save = |from: &Path, real: &Path| below(saved, real).and_then(|to| copy_with_time(from, &to).map(|()| to));
    let restore_one = |(copy, real): &(PathBuf, PathBuf)| {
        let has_contents = real.metadata().is_ok_and(|about| about.len() > 0);
        let displaced = (saves_displaced && has_contents).then(|| save(real, real)).transpose();
        let (name, done) = (real.display(), if copy.is_symlink() { "removed" } else { "restored" });
        match displaced.and_then(|displaced| put_back(copy, real).map(|()| displaced)) {
            Ok(None) => format!("{name} is {done}"),
            Ok(Some(place)) => format!("{name} is {done}; what was there is now {}", place.display()),
            Err(error) => match below(&saved.join("before"), real).and_then(|to| fs::rename(copy, &to).map(|()| to)) {
                Ok(place) if place.is_file() => {
                    format!("{name} cannot be {done} ({error}); it is in {}", place.display())
                }
                _ => format!("{name} cannot be {done} ({error})"),
            },
        }
    };
    copies(backup).iter().map(restore_one).collect()
}
