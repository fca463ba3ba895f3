//! The files that a command's paths stand for.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::absolute;

pub struct Selection {
    /// The files and folders that were named. Findings in them are wanted, headers included.
    named: Vec<PathBuf>,
    /// The files to read as translation units.
    pub files: Vec<PathBuf>,
}

/// The C files below a folder, without those that git ignores.
pub(super) fn c_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = ignore::WalkBuilder::new(folder).require_git(false).sort_by_file_path(Ord::cmp).build().flatten();
    entries
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|extension| extension == "c") && path.is_file())
}

/// Refuses a file that is not C in an encoding that a compiler reads.
pub fn ensure_c(file: &Path) -> Result<()> {
    let name = file.display();
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    ensure!(
        !["cpp", "cc", "cxx", "C", "hpp", "hh", "cu"].contains(&&*extension),
        "{name} is C++, and parlens reads only C"
    );
    let mut start = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(512).read_to_end(&mut start))
        .with_context(|| format!("cannot read {name}"))?;
    match start[..] {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            bail!("{name} is UTF-16, which C compilers do not read; save it as UTF-8")
        }
        _ if start.contains(&0) => bail!("{name} is a binary file, not C source"),
        _ => Ok(()),
    }
}

impl Selection {
    /// The current folder if `paths` is empty.
    pub fn new(paths: &[PathBuf]) -> Result<Selection> {
        let mut selection = Selection { named: Vec::new(), files: Vec::new() };
        for given in if paths.is_empty() { vec![".".into()] } else { paths.to_vec() } {
            let path = absolute(&given)?;
            if path.is_dir() {
                selection.files.extend(c_files(&path));
            } else {
                ensure_c(&given)?;
                selection.files.push(path.clone());
            }
            selection.named.push(path);
        }
        selection.files.sort();
        selection.files.dedup();
        ensure!(!selection.files.is_empty(), "there is no C file in {}", selection.anchor().display());
        Ok(selection)
    }

    /// One file, which need not be on disk.
    pub fn of_document(path: &Path) -> Selection {
        Selection { named: vec![path.into()], files: vec![path.into()] }
    }

    /// The files of one build, with the project's headers that they include.
    pub fn of_program(root: &Path, files: Vec<PathBuf>) -> Selection {
        Selection { named: [root.into()].into_iter().chain(files.clone()).collect(), files }
    }

    /// The path whose project is opened.
    pub fn anchor(&self) -> &Path {
        &self.named[0]
    }

    pub(super) fn holds(&self, file: &Path) -> bool {
        self.named.iter().any(|path| file.starts_with(path))
    }
}
