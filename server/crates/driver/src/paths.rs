//! How files are named: to the file system, and to the user.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parlens_analysis::Location;
use parlens_profile::name;
use serde::{Deserialize, Serialize};

/// The folder in a project's root where results are kept.
pub(crate) const RESULTS: &str = ".parlens";

/// A path from the file system's root, with the links in its folder resolved.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let whole = std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    let resolved = match whole.parent().zip(whole.file_name()).filter(|_| !whole.is_dir()) {
        Some((folder, name)) => std::fs::canonicalize(folder).map(|folder| folder.join(name)),
        None => std::fs::canonicalize(&whole),
    };
    Ok(resolved.unwrap_or_else(|_| parlens_syntax::tidy(&whole)))
}

pub(crate) fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

/// A path as the user would type it from the current folder.
pub fn from_here(path: &Path) -> &Path {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path)
}

pub fn shown(path: &Path) -> String {
    from_here(path).display().to_string()
}

/// The parts of `PATH[:LINE]`. The name of a file that exists is never split.
pub fn split_line(target: &Path) -> (PathBuf, Option<u32>) {
    let text = name::text(target);
    let split = text.rsplit_once(':').filter(|_| !target.exists());
    match split.and_then(|(path, line)| Some((path, line.parse().ok()?))) {
        Some((path, line)) => (name::bytes(path).into(), Some(line)),
        None => (target.into(), None),
    }
}

/// A line of a file, from 1. It is shown as the user would type it from the current folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    #[serde(with = "name")]
    pub path: PathBuf,
    pub line: u32,
}

impl Place {
    pub fn new(path: PathBuf, line: u32) -> Place {
        Place { path, line }
    }

    pub(crate) fn of(location: &Location) -> Place {
        Place::new(location.file.path.clone(), location.start().line)
    }

    pub(crate) fn starts(&self, location: &Location) -> bool {
        location.file.path == self.path && location.start().line == self.line
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", shown(&self.path), self.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_off_unless_it_is_part_of_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let odd = folder.path().join("a.c:7");
        assert_eq!(split_line(&odd), (folder.path().join("a.c"), Some(7)));
        std::fs::write(&odd, "").unwrap();
        assert_eq!(split_line(&odd), (odd, None));
        assert_eq!(split_line("a:b.c".as_ref()), ("a:b.c".into(), None));
    }
}
