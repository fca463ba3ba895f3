//! Finds the files that a run wrote in its copy of the project, and puts the copy back as it was built.
//!
//! So every run starts alike, and none can pass on a file that an earlier run left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::process::OUTPUT_LIMIT;

/// The time and size of each file below a folder, and `None` for each folder.
#[derive(Default)]
pub(crate) struct Inventory(BTreeMap<PathBuf, Option<(SystemTime, u64)>>);

pub(crate) fn read_output(path: &Path) -> Result<Vec<u8>> {
    let name = path.file_name().unwrap_or_default().display();
    ensure!(fs::metadata(path)?.len() <= OUTPUT_LIMIT, "{name} is too large to compare; use a smaller input");
    fs::read(path).with_context(|| format!("cannot read the program's output {name}"))
}

/// A run command such as `make run` may compile, and what it compiles is no result.
pub(crate) fn is_machine_code(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && [b"\x7fELF", b"!<ar"].contains(&&start)
}

impl Inventory {
    pub fn of(folder: &Path) -> Inventory {
        let stamp = |entry: walkdir::DirEntry| {
            let about = entry.metadata().ok().filter(|about| !about.is_symlink())?;
            Some((entry.into_path(), about.is_file().then_some((about.modified().ok()?, about.len()))))
        };
        Inventory(walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(stamp).collect())
    }

    /// Gives what was written since the inventory, and undoes it. `original` finds the user's own file.
    pub fn collect(
        &mut self,
        folder: &Path,
        original: impl Fn(&Path) -> PathBuf,
    ) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let (now, mut written) = (Inventory::of(folder), BTreeMap::new());
        for (path, stamp) in now.0.iter().rev().filter(|(path, stamp)| self.0.get(*path) != Some(stamp)) {
            if stamp.is_none() {
                _ = fs::remove_dir(path);
            } else if !is_machine_code(path) {
                written.insert(original(path), read_output(path)?);
                if self.0.contains_key(path) { _ = fs::copy(original(path), path) } else { fs::remove_file(path)? }
            }
        }
        let removed = self.0.iter().filter(|(path, stamp)| stamp.is_some() && !now.0.contains_key(*path));
        removed.for_each(|(path, _)| _ = fs::copy(original(path), path));
        *self = Inventory::of(folder);
        Ok(written)
    }
}
