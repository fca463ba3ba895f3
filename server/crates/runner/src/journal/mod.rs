//! Records what a command has under way, so that it can be undone however the command ends.
//!
//! A journal is a folder in the user's state folder, never in a project, where a stranger could plant one. Its
//! command holds a lock on it. One that nobody holds is unfinished, and [`recover`] undoes it: it ends the processes,
//! puts back the [`Backup`]s, and removes the drafts and the temporary folder.

mod backup;
mod open;
mod processes;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use backup::Backup;
pub(crate) use backup::protect;
use open::{CURRENT, Journal, is_private, lock_shelf, private_folders};

/// The variable that marks every process of a command. It holds the journal's name.
const MARK: &str = "PARLENS_JOURNAL";
/// The link to the command's temporary folder.
const TEMPORARY: &str = "temporary";

/// Where journals may be, in order of preference. Machines may share a home folder, but not their processes.
fn shelves() -> Vec<PathBuf> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let spare = std::env::temp_dir().join(format!("parlens-journals-{}", rustix::process::geteuid().as_raw()));
    crate::home::state_folder().map(|state| state.join("journals").join(host)).into_iter().chain([spare]).collect()
}

/// A folder's entries, in order.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|one| one.path()).collect();
    paths.sort();
    paths
}

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// Opens this process's journal. From then on its temporary files go into a folder that the journal knows.
pub fn begin() -> io::Result<()> {
    let mut opened = Err(io::ErrorKind::NotFound.into());
    for shelf in shelves().iter() {
        opened = opened.or_else(|_| Journal::open(shelf));
    }
    let opened = opened?;
    let journal = CURRENT.get_or_init(|| opened);
    let temporary = std::path::absolute(std::env::temp_dir())?.join(format!("parlens-{}", journal.name().display()));
    symlink(&temporary, journal.folder.join(TEMPORARY))?;
    // A command that needs no temporary file works without the folder, and one that does reports that.
    if private_folders(false).create(&temporary).is_ok() {
        _ = tempfile::env::override_temp_dir(&temporary);
    }
    Ok(())
}

/// The folder of this process's journal.
pub fn current() -> Option<&'static Path> {
    CURRENT.get().map(|journal| &*journal.folder)
}

/// Notes a file that is about to be made, and that must not outlive the command.
pub fn note_draft(path: &Path) -> io::Result<()> {
    CURRENT.get().map_or(Ok(()), |journal| symlink(std::path::absolute(path)?, journal.next("draft")))
}

/// A command whose process, with all that it starts, is ended when the journal is undone.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(CURRENT.get().map(|journal| (MARK, journal.name())));
    command
}

/// Undoes a journal and removes it. Gives a sentence for each thing that it did to the user's files and processes.
///
/// `is_late` says that the user may have written a file since, so that what a backup displaces is saved too.
pub fn undo(folder: &Path, is_late: bool) -> Vec<String> {
    let name = folder.file_name().unwrap_or_default();
    let temporary = fs::read_link(folder.join(TEMPORARY)).ok().filter(|temporary| is_private(temporary));
    let mut deeds = Vec::new();
    match processes::end(&format!("{MARK}={}", name.display()), temporary.as_deref()) {
        0 => {}
        1 => deeds.push("1 process that it had started is ended".into()),
        count => deeds.push(format!("{count} processes that it had started are ended")),
    }
    let saved = folder.with_file_name("saved").join(name);
    for entry in entries(folder).iter().rev() {
        if is_named(entry, backup::KIND) {
            deeds.extend(backup::restore(entry, &saved, is_late));
        } else if is_named(entry, "draft") {
            _ = fs::read_link(entry).and_then(fs::remove_file);
        }
    }
    temporary.into_iter().for_each(|temporary| _ = fs::remove_dir_all(temporary));
    _ = fs::remove_dir_all(folder);
    deeds
}

/// Whether a journal's command has gone. A child that is just starting holds its parent's lock for a moment.
fn is_abandoned(folder: &Path) -> bool {
    let Ok(lock) = File::options().write(true).open(folder.join("lock")) else { return folder.is_dir() };
    let owner_runs = || Path::new("/proc").join(folder.extension().unwrap_or_default()).join("exe").exists();
    for _ in 0..400 {
        if lock.try_lock().is_ok() {
            return true;
        } else if owner_runs() {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

/// Undoes the journals of commands that were killed. `None` if there is none, and else what [`undo`] did.
pub fn recover() -> Option<Vec<String>> {
    let mut deeds: Option<Vec<String>> = None;
    for shelf in shelves().iter().filter(|shelf| is_private(shelf)) {
        let Ok(_shelf) = lock_shelf(shelf) else { continue };
        for folder in entries(shelf).iter().rev().filter(|folder| folder.extension().is_some() && is_abandoned(folder))
        {
            deeds.get_or_insert_default().extend(undo(folder, true));
        }
    }
    deeds
}
