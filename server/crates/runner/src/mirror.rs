//! A copy of the project in which its own build can run without touching the user's tree.
//!
//! The copy lies at the project's full path below the scratch folder, and its ancestors' other
//! entries are links, so relative paths that leave the project still work.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parlens_syntax::tidy;
use regex::bytes::{Captures, Regex};

use crate::shim;

/// A larger project is probably a home folder that happens to be a repository.
const SIZE_LIMIT: u64 = 8 << 30;
/// The folder, within the scratch folder, that stands for `/`.
pub(crate) const BASE: &str = "tree";
const BUILD_TEXT: [&str; 9] = ["mk", "make", "cmake", "ninja", "sh", "def", "txt", "inc", "rsp"];

pub(crate) struct Mirror {
    scratch: PathBuf,
    root: PathBuf,
    base: PathBuf,
    /// Matches the project's root, or the absolute path of a compiler.
    paths: Regex,
    /// Send compilers that are named by an absolute path through a shim too.
    shims: bool,
}

impl Mirror {
    pub fn create(scratch: &Path, root: &Path, shims: bool) -> Result<Mirror> {
        ensure!(
            root.parent().is_some() && !scratch.starts_with(root),
            "the project at {} holds the temporary folder; put a parlens.toml in the project's own folder",
            root.display()
        );
        let (root_text, compiler) = (regex::escape(&root.to_string_lossy()), shim::NAME_PATTERN);
        let paths = Regex::new(&format!(
            r#"(?m)(^|[^\w./+-]|-[IL])(?:({root_text})([^\w.+-]|$)|((?:/[\w.+-]+)+/{compiler})([^\w./+-]|$))"#
        ))?;
        let mirror = Mirror { scratch: scratch.into(), root: root.into(), base: scratch.join(BASE), paths, shims };
        fs::create_dir_all(mirror.inside(root))?;
        for entry in root.ancestors().skip(1).filter_map(|ancestor| fs::read_dir(ancestor).ok()).flatten().flatten() {
            if !root.starts_with(entry.path()) && entry.path() != scratch {
                symlink(entry.path(), mirror.inside(&entry.path()))?;
            }
        }
        let mut size = 0;
        mirror
            .copy(root, &mut size)
            .with_context(|| format!("cannot copy the project {} to build it", root.display()))?;
        Ok(mirror)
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
        let folders: Vec<&Path> = real.ancestors().skip(1).collect();
        for folder in folders.into_iter().rev().filter(|folder| self.inside(folder).is_symlink()) {
            fs::remove_file(self.inside(folder))?;
            fs::create_dir(self.inside(folder))?;
            for entry in fs::read_dir(folder)?.flatten() {
                symlink(entry.path(), self.inside(&entry.path()))?;
            }
        }
        fs::remove_file(self.inside(&real))?;
        Ok(fs::write(self.inside(&real), text)?)
    }

    /// Points the paths in a command or a build file at the copy and the shims.
    pub fn redirect(&self, text: &[u8]) -> Vec<u8> {
        let replace = |found: &Captures| {
            let part = |group: usize| found.get(group).map_or(&[][..], |part| part.as_bytes());
            let compiler = Path::new(std::ffi::OsStr::from_bytes(part(4)));
            let script = self.scratch.join("absolute").join(compiler.strip_prefix("/").unwrap_or(compiler));
            if !part(2).is_empty() {
                [part(1), self.inside(&self.root).as_os_str().as_bytes(), part(3)].concat()
            } else if self.shims && compiler.is_file() && shim::write_script(&self.scratch, &script, compiler).is_ok() {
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
                symlink(if target.starts_with(&self.root) { self.inside(&target) } else { target }, &to)?;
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
                let is_build_text =
                    BUILD_TEXT.contains(&&*extension) || name.to_string_lossy().to_lowercase().contains("makefile");
                if is_build_text && about.len() < 8 << 20 {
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
    let real = output.parent().and_then(|folder| fs::canonicalize(folder).ok()).zip(output.file_name());
    let Some(real) = real
        .map(|(folder, name)| tidy(&folder.join(name)))
        .filter(|real| !real.starts_with(scratch) && !real.starts_with("/dev"))
    else {
        return Ok(());
    };
    let kept = scratch.join("kept").join(real.strip_prefix("/")?);
    if kept.symlink_metadata().is_err() {
        fs::create_dir_all(kept.parent().unwrap_or(scratch))?;
        match real.metadata() {
            Ok(about) => fs::copy(&real, &kept).and_then(|_| fs::File::open(&kept)?.set_modified(about.modified()?))?,
            // A link marks a file that was not there.
            Err(_) => symlink("absent", &kept)?,
        }
    }
    Ok(())
}

/// Puts back what the build overwrote outside the copy.
pub(crate) fn restore(kept: &Path, real: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(kept).into_iter().flatten().flatten() {
        let (about, real) = (entry.metadata()?, real.join(entry.file_name()));
        if about.is_dir() {
            restore(&entry.path(), &real)?;
        } else if about.is_symlink() {
            drop(fs::remove_file(real));
        } else {
            fs::copy(entry.path(), &real)?;
            fs::File::open(&real)?.set_modified(about.modified()?)?;
        }
    }
    Ok(())
}
