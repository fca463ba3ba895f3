//! A copy of the project in which its own build can run without touching the user's tree.
//!
//! The copy lies at the project's full path below the scratch folder, and its ancestors' other
//! entries are links, so relative paths that leave the project still work.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::bytes::{Captures, Regex};

use crate::{journal, script};

/// A larger project is probably a home folder that happens to be a repository.
const SIZE_LIMIT: u64 = 8 << 30;
/// The folder, within the scratch folder, that stands for `/`.
pub(crate) const BASE: &str = "tree";
/// The link, within the scratch folder, to the backup of what the build overwrites outside the copy.
pub(crate) const BACKUP: &str = "backup";
const BUILD_TEXT: [&str; 10] = ["mk", "make", "cmake", "ninja", "sh", "def", "txt", "inc", "rsp", "status"];

/// Whether a file may tell a build where things are.
pub(crate) fn is_build_text(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    (path.extension().is_some_and(|end| BUILD_TEXT.iter().any(|known| end == *known)) || name.contains("makefile"))
        && path.metadata().is_ok_and(|about| about.is_file() && about.len() < 8 << 20)
}

pub(crate) struct Mirror {
    scratch: PathBuf,
    /// The project's root, and the other places that are copied.
    roots: Vec<PathBuf>,
    base: PathBuf,
    /// Matches one of those, or the absolute path of a compiler.
    paths: Regex,
    /// Send compilers that are named by an absolute path through a shim too.
    shims: bool,
}

impl Mirror {
    /// `annexes` are further places to copy, or to keep the build from making.
    pub fn create(scratch: &Path, root: &Path, annexes: &[PathBuf], shims: bool) -> Result<Mirror> {
        ensure!(
            root.parent().is_some() && !scratch.starts_with(root),
            "the project at {} holds the temporary folder; put a parlens.toml in the project's own folder",
            root.display()
        );
        let annexes = annexes.iter().filter(|annex| !scratch.starts_with(annex)).cloned();
        let roots: Vec<PathBuf> = std::iter::once(root.into()).chain(annexes).collect();
        let spelled =
            |path: &PathBuf| String::from_iter(path.as_os_str().as_bytes().iter().map(|byte| format!(r"\x{byte:02x}")));
        let (root_text, compiler) = (Vec::from_iter(roots.iter().map(spelled)).join("|"), script::NAME_PATTERN);
        let paths = Regex::new(&format!(
            r#"(?m)(^|[^\w./+-]|-[ILBCSo])(?:((?-u:{root_text}))([^\w.+-]|$)|((?:/[\w.+-]+)+/{compiler})([^\w./+-]|$))"#
        ))?;
        let mirror = Mirror { scratch: scratch.into(), roots, base: scratch.join(BASE), paths, shims };
        symlink("/", &mirror.base)?;
        let mut size = 0;
        for place in &mirror.roots {
            mirror.clear_way(place)?;
            if place.is_dir() {
                fs::create_dir(mirror.inside(place))?;
                mirror
                    .copy(place, &mut size)
                    .with_context(|| format!("cannot copy {} to build it", place.display()))?;
            }
        }
        Ok(mirror)
    }

    /// Replaces each link on the way to a path by a folder of links, and removes the path, so none is written through.
    fn clear_way(&self, path: &Path) -> Result<()> {
        let mut place = self.base.clone();
        for (folder, name) in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev().zip(path.iter().skip(1)) {
            if place.is_symlink() {
                fs::remove_file(&place)?;
                fs::create_dir(&place)?;
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    symlink(entry.path(), place.join(entry.file_name()))?;
                }
            }
            fs::create_dir_all(&place)?;
            place.push(name);
        }
        Ok(if place.is_symlink() || place.is_file() { fs::remove_file(place) } else { Ok(()) }?)
    }

    pub fn inside(&self, path: &Path) -> PathBuf {
        self.base.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn outside(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.base).map_or_else(|_| path.into(), |rest| Path::new("/").join(rest))
    }

    pub fn outside_text(&self, text: &str) -> String {
        text.replace(&*self.base.to_string_lossy(), "")
    }

    /// Gives a file other text in the copy. Links on the way are replaced first, so none is written through.
    pub fn replace(&self, path: &Path, text: &[u8]) -> Result<()> {
        let real = fs::canonicalize(path).with_context(|| format!("cannot find {}", path.display()))?;
        self.clear_way(&real)?;
        Ok(fs::write(self.inside(&real), text)?)
    }

    /// Points the paths in a command or a build file at the copy and the shims.
    pub fn redirect(&self, text: &[u8]) -> Vec<u8> {
        let replace = |found: &Captures| {
            let part = |group: usize| found.get(group).map_or(&[][..], |part| part.as_bytes());
            let compiler = Path::new(std::ffi::OsStr::from_bytes(part(4)));
            let script = self.scratch.join("absolute").join(compiler.strip_prefix("/").unwrap_or(compiler));
            if !part(2).is_empty() {
                [part(1), self.base.as_os_str().as_bytes(), part(2), part(3)].concat()
            } else if self.shims && compiler.is_file() && script::write_script(&self.scratch, &script, compiler).is_ok()
            {
                [part(1), script.as_os_str().as_bytes(), part(5)].concat()
            } else {
                part(0).to_vec()
            }
        };
        // Two paths may share the one character between them, which a single pass uses up.
        self.paths.replace_all(&self.paths.replace_all(text, replace), replace).into_owned()
    }

    fn copy(&self, folder: &Path, size: &mut u64) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (from, to, about, name) =
                (entry.path(), self.inside(&entry.path()), entry.metadata()?, entry.file_name());
            let extension = from.extension().unwrap_or_default().to_string_lossy();
            if name == ".parlens" {
                continue;
            } else if name == ".git" || name == "node_modules" {
                symlink(&from, &to)?;
            } else if about.is_symlink() {
                let target = fs::read_link(&from)?;
                let is_copied = self.roots.iter().any(|root| target.starts_with(root));
                symlink(if is_copied { self.inside(&target) } else { target }, &to)?;
            } else if about.is_dir() {
                fs::create_dir(&to)?;
                self.copy(&from, size)?;
            } else if about.is_file() {
                *size += about.len();
                ensure!(
                    *size <= SIZE_LIMIT,
                    "it is larger than {} GiB; put a parlens.toml in the folder that holds just the program",
                    SIZE_LIMIT >> 30
                );
                if is_build_text(&from) {
                    fs::write(&to, self.redirect(&fs::read(&from)?))?;
                    fs::set_permissions(&to, about.permissions())?;
                } else {
                    fs::copy(&from, &to).with_context(|| format!("cannot read {}", from.display()))?;
                }
                // C files count as new, so that make compiles them again; nothing else does.
                if extension != "c" {
                    fs::File::open(&to)?.set_modified(about.modified()?)?;
                }
            }
        }
        Ok(())
    }
}

/// Notes that the build is about to write `output`, and keeps what is there if it is the user's.
pub(crate) fn protect(scratch: &Path, output: &Path) -> Result<()> {
    let real = fs::canonicalize(output).ok().or_else(|| fs::canonicalize(output.parent()?).ok());
    if real.is_some_and(|real| !real.starts_with(scratch)) {
        journal::protect(&scratch.join(BACKUP), output)
            .with_context(|| format!("cannot keep a copy of {}", output.display()))?;
    }
    Ok(())
}
