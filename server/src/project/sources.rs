//! The text of files, from an editor's buffers or from disk, and the units read from them.
//!
//! Both are kept for as long as their files stay the same, so a server reads again only what an
//! edit touches.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use parlens_profile::Toolchain;
use parlens_runner::compiler;
use parlens_syntax::{Files, Options, SourceFile, Unit};

use crate::embedded::RUNTIMES;

/// Where the bundled headers appear to be.
pub(super) const BUNDLED: &str = "/<parlens>";
/// The largest file that is read.
pub(super) const SIZE_LIMIT: u64 = 128 << 20;

type Stamp = (Option<SystemTime>, u64);

#[derive(Default)]
pub struct Sources {
    /// The editor's unsaved text, which hides the disk's.
    pub buffers: HashMap<PathBuf, Arc<SourceFile>>,
    disk: Mutex<HashMap<PathBuf, (Stamp, Arc<SourceFile>)>>,
    units: Mutex<HashMap<PathBuf, (Options, Arc<Unit>)>>,
    toolchains: Mutex<HashMap<Vec<String>, Result<Toolchain, String>>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Files for Sources {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        if let Some(buffer) = self.buffers.get(path) {
            return Some(buffer.clone());
        }
        let about = std::fs::metadata(path).ok().filter(|about| about.is_file() && about.len() <= SIZE_LIMIT)?;
        let stamp = (about.modified().ok(), about.len());
        if let Some((_, file)) = locked(&self.disk).get(path).filter(|known| known.0 == stamp) {
            return Some(file.clone());
        }
        let file = SourceFile::new(path, std::fs::read(path).ok()?);
        locked(&self.disk).insert(path.into(), (stamp, file.clone()));
        Some(file)
    }
}

/// The sources, and behind them the files that exist only in a profile or in the binary.
pub(super) struct Overlay<'a> {
    pub sources: &'a Sources,
    fallback: Vec<Arc<SourceFile>>,
}

impl Files for Overlay<'_> {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        self.sources.read(path).or_else(|| self.fallback.read(path))
    }
}

impl<'a> Overlay<'a> {
    pub fn new<'g>(sources: &'a Sources, generated: impl Iterator<Item = (PathBuf, &'g str)>) -> Overlay<'a> {
        let bundled = RUNTIMES.headers.iter().map(|&(name, text)| (Path::new(BUNDLED).join(name), text));
        Overlay {
            sources,
            fallback: generated.chain(bundled).map(|(path, text)| SourceFile::new(path, text)).collect(),
        }
    }

    pub fn unit(&self, path: &Path, options: Options) -> Option<Arc<Unit>> {
        let unchanged = |file: &Arc<SourceFile>| {
            !file.path.is_absolute()
                || self.read(&file.path).is_some_and(|now| Arc::ptr_eq(&now, file) || now.text == file.text)
        };
        let known =
            locked(&self.sources.units).get(path).filter(|known| known.0 == options).map(|known| known.1.clone());
        // A header that was missing may be there now.
        if let Some(unit) = known.filter(|unit| unit.problems.is_empty() && unit.files.iter().all(unchanged)) {
            return Some(unit);
        }
        let unit = Arc::new(Unit::parse(self.read(path)?, &options, self));
        locked(&self.sources.units).insert(path.into(), (options, unit.clone()));
        Some(unit)
    }
}

impl Sources {
    /// What the user's own compiler predefines with these flags, or why it cannot be asked.
    pub(super) fn toolchain(&self, flags: &[String]) -> Result<Toolchain, String> {
        let ask = |flags: &Vec<String>| {
            let found = compiler::default_compiler()?;
            // The flags may be meant for another compiler.
            compiler::toolchain(&found, flags).or_else(|_| compiler::toolchain(&found, &[]))
        };
        locked(&self.toolchains)
            .entry(compiler::toolchain_flags(flags))
            .or_insert_with_key(|flags| ask(flags).map_err(|error| format!("{error:#}")))
            .clone()
    }
}
