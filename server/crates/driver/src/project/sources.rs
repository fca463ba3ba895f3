//! The text of files, from an editor's buffers or from disk, and the units read from them.
//!
//! Both are kept for as long as their files stay the same, so a server reads again only what an
//! edit touches.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::SystemTime;

use parlens_profile::Toolchain;
use parlens_runner::{Runtimes, compiler};
use parlens_syntax::{Files, Name, Options, SourceFile, Token, TokenKind, Unit};

/// Where the bundled headers appear to be.
pub(super) const BUNDLED: &str = "/<parlens>";
/// The largest file that is read.
pub(super) const SIZE_LIMIT: u64 = 128 << 20;

/// The names that one text of a file defines.
type Definitions = (Weak<SourceFile>, HashSet<Name>);
type Stamp = (Option<SystemTime>, u64);

#[derive(Default)]
#[non_exhaustive]
pub struct Sources {
    /// The editor's unsaved text, which hides the disk's.
    pub buffers: HashMap<PathBuf, Arc<SourceFile>>,
    disk: Mutex<HashMap<PathBuf, (Stamp, Arc<SourceFile>)>>,
    units: Mutex<HashMap<PathBuf, (Options, Arc<Unit>)>>,
    definitions: Mutex<HashMap<PathBuf, Definitions>>,
    neighbours: Mutex<HashMap<PathBuf, Arc<[PathBuf]>>>,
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
    pub fn new<'g>(
        sources: &'a Sources,
        runtimes: Runtimes,
        generated: impl Iterator<Item = (PathBuf, &'g str)>,
    ) -> Overlay<'a> {
        let bundled = runtimes.headers.iter().map(|&(name, text)| (Path::new(BUNDLED).join(name), text));
        Overlay {
            sources,
            fallback: generated.chain(bundled).map(|(path, text)| SourceFile::new(path, text)).collect(),
        }
    }

    pub fn unit(&self, path: &Path, options: Options) -> Option<Arc<Unit>> {
        let main = self.read(path)?;
        let unchanged = |file: &Arc<SourceFile>| {
            !file.path.is_absolute()
                || self.read(&file.path).is_some_and(|now| Arc::ptr_eq(&now, file) || now.text == file.text)
        };
        // A header that was missing may be there now.
        let has_same_headers = |unit: &Arc<Unit>| {
            unit.files[1..].iter().all(unchanged) && unit.absent.iter().all(|place| self.read(place).is_none())
        };
        let known = locked(&self.sources.units).remove(path).filter(|known| known.0 == options);
        let kept =
            known.map(|known| known.1).filter(has_same_headers).and_then(|unit| match unchanged(&unit.files[0]) {
                true => Some(unit),
                false => Arc::into_inner(unit)?.revised(main.clone(), &options).map(Arc::new),
            });
        let parse = || match Unit::parse(main, &options, self) {
            // Most edits need no header to be read again.
            unit if self.sources.buffers.contains_key(path) => {
                unit.files.iter().for_each(|file| file.forget_tokens());
                unit
            }
            unit => unit.compacted(),
        };
        let unit = kept.unwrap_or_else(|| Arc::new(parse()));
        locked(&self.sources.units).insert(path.into(), (options, unit.clone()));
        Some(unit)
    }
}

/// The names of the functions that a file seems to define.
fn defined_in(file: &SourceFile) -> HashSet<Name> {
    // A copy, so that the tokens of files that are not needed are not kept.
    let (tokens, mut depth) = (SourceFile::new(&file.path, &*file.text).tokens(), 0);
    let defines = |&(at, token): &(usize, &Token)| {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        let closed = || tokens[at + 1..].iter().skip_while(|next| !next.is(")")).find(|next| !next.is(")"));
        depth <= 0
            && token.kind == TokenKind::Word
            && tokens.get(at + 1).is_some_and(|next| next.is("(") || next.is(")"))
            && closed().is_some_and(|next| !next.is(";"))
    };
    tokens.iter().enumerate().filter(defines).map(|(_, token)| token.text).collect()
}

impl Sources {
    /// Whether a file seems to define one of these functions.
    pub(super) fn defines(&self, path: &Path, names: &HashSet<Name>) -> bool {
        let Some(file) = self.read(path) else { return false };
        let is_current = |known: &&(Weak<SourceFile>, _)| known.0.as_ptr() == Arc::as_ptr(&file);
        if let Some((_, defined)) = locked(&self.definitions).get(path).filter(is_current) {
            return !defined.is_disjoint(names);
        }
        let defined = defined_in(&file);
        let found = !defined.is_disjoint(names);
        locked(&self.definitions).insert(path.into(), (Arc::downgrade(&file), defined));
        found
    }

    /// The C files near a file, as `list` gave them since the last [`Sources::look_again`].
    pub(super) fn neighbours(&self, path: &Path, list: impl FnOnce() -> Vec<PathBuf>) -> Arc<[PathBuf]> {
        locked(&self.neighbours).entry(path.into()).or_insert_with(|| list().into()).clone()
    }

    /// Forgets which files there are, for when some may have come or gone.
    pub fn look_again(&mut self) {
        locked(&self.neighbours).clear();
    }

    /// Frees all but the units of these files.
    pub fn keep_only(&mut self, needed: &HashSet<&Path>) {
        locked(&self.units).retain(|path, _| needed.contains(path.as_path()));
        locked(&self.disk).retain(|_, known| Arc::strong_count(&known.1) > 1);
        locked(&self.definitions).retain(|_, known| known.0.strong_count() > 0);
    }

    /// What the user's own compiler predefines with these flags, or why it cannot be asked.
    pub(super) fn toolchain(&self, flags: &[String]) -> Result<Toolchain, String> {
        let ask = |flags: &Vec<String>| {
            let found = compiler::default_compiler()?;
            // Some of the flags may be meant for another compiler.
            let is_accepted = |flag: &&String| compiler::toolchain(&found, std::slice::from_ref(flag)).is_ok();
            compiler::toolchain(&found, flags)
                .or_else(|_| compiler::toolchain(&found, &Vec::from_iter(flags.iter().filter(is_accepted).cloned())))
        };
        locked(&self.toolchains)
            .entry(compiler::toolchain_flags(flags))
            .or_insert_with_key(|flags| ask(flags).map_err(|error| format!("{error:#}")))
            .clone()
    }
}
