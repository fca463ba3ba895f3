//! The files that a command's paths stand for.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parlens_syntax::SourceFile;

use crate::paths::absolute;

#[non_exhaustive]
pub struct Selection {
    /// The files and folders that were named. Findings in them are wanted, headers included.
    named: Vec<PathBuf>,
    /// The files to read as translation units.
    pub files: Vec<PathBuf>,
    pub(super) is_document: bool,
}

/// How many of the project's other files are searched for missing functions or an includer, nearest first.
pub(super) const SEARCH_LIMIT: usize = 400;
const CPLUSPLUS: [&str; 9] = ["cpp", "cc", "cxx", "c++", "C", "hpp", "hh", "hxx", "cu"];
/// So much of a file's start tells whether it is C.
const SAMPLE: u64 = 8 << 10;

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|extension| among.iter().any(|known| extension == *known))
}

/// The files below a folder with one of these extensions, without those that git ignores, in order.
fn walk(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let (sender, receiver) = std::sync::mpsc::channel();
    ignore::WalkBuilder::new(folder).require_git(false).build_parallel().run(|| {
        Box::new(|entry| {
            let path = entry.map(ignore::DirEntry::into_path);
            path.into_iter()
                .filter(|path| has_extension(path, extensions) && path.is_file())
                .for_each(|path| drop(sender.send(path)));
            ignore::WalkState::Continue
        })
    });
    let mut files: Vec<PathBuf> = receiver.try_iter().collect();
    files.sort();
    files
}

pub(super) fn c_files(folder: &Path) -> Vec<PathBuf> {
    walk(folder, &["c"])
}

/// Refuses a file that is not C in an encoding that a compiler reads.
pub fn ensure_c(file: &Path) -> Result<()> {
    let (name, mut start) = (file.display(), Vec::new());
    // Opening a pipe would wait for a writer.
    ensure!(file.is_file() || !file.exists(), "{name} is not an ordinary file");
    std::fs::File::open(file)
        .and_then(|file| file.take(SAMPLE).read_to_end(&mut start))
        .with_context(|| format!("cannot read {name}"))?;
    let start = SourceFile::new(file, start);
    let has_nul = start.text.iter().take(512).any(|&byte| byte == 0);
    ensure!(!has_nul, "{name} is UTF-16 or a binary file, which C compilers do not read; save source as UTF-8");
    ensure!(!has_extension(file, &CPLUSPLUS) && !start.is_cplusplus(), "{name} is C++, and parlens reads only C");
    Ok(())
}

impl Selection {
    /// The current folder if `paths` is empty.
    pub(crate) fn new(paths: &[PathBuf]) -> Result<Selection> {
        let mut selection = Selection { named: Vec::new(), files: Vec::new(), is_document: false };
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
        if selection.files.is_empty() {
            let why = if walk(selection.anchor(), &CPLUSPLUS).is_empty() {
                ""
            } else {
                "; it has C++, which parlens does not read"
            };
            bail!("there is no C file in {}{why}", selection.anchor().display());
        }
        Ok(selection)
    }

    /// One file, which need not be on disk.
    pub fn of_document(path: &Path) -> Selection {
        Selection { named: vec![path.into()], files: vec![path.into()], is_document: true }
    }

    /// The files of one build, with the project's headers that they include.
    pub fn of_program(root: &Path, files: Vec<PathBuf>) -> Selection {
        Selection { named: [root.into()].into_iter().chain(files.clone()).collect(), files, is_document: false }
    }

    /// The path whose project is opened.
    pub fn anchor(&self) -> &Path {
        &self.named[0]
    }

    pub(super) fn holds(&self, file: &Path) -> bool {
        self.named.iter().any(|path| file.starts_with(path))
    }
}
