//! Keeps each file's last instrumented object, so that an unchanged file is not compiled again.
//!
//! An object holds the numbers of its sites and loops, so the counter of those lives here too. The
//! folder may be deleted at any time between two commands.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::digest::hash;
use crate::instrument::FunctionMap;

const LIMITS: [u32; 2] = [parlens_probe::MOST_SITES, parlens_probe::MOST_LOOPS];

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// A hash of all that the object was made from.
    pub digest: u64,
    pub functions: Vec<FunctionMap>,
    pub skipped: Vec<String>,
}

/// Makes `.parlens/`, which ignores itself in git.
pub fn make_results_folder(folder: &Path) -> std::io::Result<()> {
    let ignore = folder.join(".gitignore");
    fs::create_dir_all(folder)?;
    if fs::metadata(&ignore).is_ok_and(|about| about.len() > 0) { Ok(()) } else { fs::write(ignore, "*\n") }
}

pub(crate) struct Cache(PathBuf);

impl Cache {
    /// Links the project's cache into a scratch folder. Where the project cannot be written to, the
    /// build gets a cache of its own.
    pub fn attach(scratch: &Path, root: &Path) -> std::io::Result<()> {
        let folder = root.join(".parlens/cache");
        let used =
            fs::read(folder.join("numbers")).ok().and_then(|text| serde_json::from_slice::<[u32; 2]>(&text).ok());
        if used.is_none_or(|used| used[0] > LIMITS[0] / 8 || used[1] > LIMITS[1] / 8) {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            entries.for_each(|entry| drop(fs::remove_file(entry.path())));
        }
        match make_results_folder(&root.join(".parlens")).and_then(|()| fs::create_dir_all(&folder)) {
            Ok(()) => symlink(folder, scratch.join("cache")),
            Err(_) => fs::create_dir(scratch.join("cache")),
        }
    }

    pub fn of(scratch: &Path) -> Result<Cache> {
        Ok(Cache(fs::canonicalize(scratch.join("cache"))?))
    }

    /// Where a process that was started without our environment finds the folder of the run.
    pub fn run_link(&self) -> PathBuf {
        self.0.join("run")
    }

    /// Reserves numbers for sites and loops, and returns the first of each.
    pub fn reserve(&self, wanted: [u32; 2]) -> Result<[u32; 2]> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(self.0.join("numbers"))?;
        file.lock()?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let first: [u32; 2] = serde_json::from_str(&text).unwrap_or_default();
        let next = [0, 1].map(|at| first[at].saturating_add(wanted[at]));
        let [sites, loops] = LIMITS;
        ensure!(
            next[0] <= sites && next[1] <= loops,
            "the build has more than {sites} accesses or {loops} loops; profile a part of it"
        );
        file.rewind()?;
        file.write_all(serde_json::to_string(&next)?.as_bytes())?;
        Ok(first)
    }

    /// Writes the kept object to `object`, if it was made from the same things.
    pub fn fetch(&self, name: u64, digest: u64, object: &Path) -> Option<Entry> {
        let bytes = fs::read(self.0.join(format!("{name:016x}"))).ok()?;
        let (head, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        let (entry, sum): (Entry, u64) = serde_json::from_slice(head).ok()?;
        (entry.digest == digest && sum == hash(rest)).then_some(())?;
        fs::write(object, rest).ok().map(|()| entry)
    }

    pub fn keep(&self, name: u64, entry: &Entry, object: &Path) -> Result<()> {
        let (bytes, mut file) = (fs::read(object)?, tempfile::NamedTempFile::new_in(&self.0)?);
        file.write_all(&[&serde_json::to_vec(&(entry, hash(&bytes[..])))?[..], b"\n", &bytes].concat())?;
        file.persist(self.0.join(format!("{name:016x}")))?;
        Ok(())
    }
}
