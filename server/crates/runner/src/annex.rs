//! Finds the places outside a project that belong to its build, so that they are copied with it.
//!
//! CMake and its kin record the source folder in their build folder. Run from a copy of the sources, they would
//! leave the user's build folder pointing at that copy.

use std::fs;
use std::path::{Path, PathBuf};

use parlens_profile::name;
use parlens_syntax::tidy;

/// The files in which build systems record their source folder.
const RECORDS: [&str; 3] = ["CMakeCache.txt", "meson-info/meson-info.json", "config.status"];

/// The words of a command or a script that may be paths.
fn paths_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    let split = || text.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect();
    let words: Vec<String> = shlex::split(text).unwrap_or_else(split);
    let parts = words.iter().flat_map(|word| word.split([';', '&', '|', '(', ')', '<', '>', '=']));
    let bare = parts.map(|part| ["-B", "-C", "-o"].iter().find_map(|flag| part.strip_prefix(flag)).unwrap_or(part));
    bare.filter(|part| part.starts_with(['/', '.'])).map(|part| tidy(&folder.join(name::bytes(part)))).collect()
}

fn builds(folder: &Path, root: &Path) -> bool {
    let names_root = |text: Vec<u8>| String::from_utf8_lossy(&text).contains(&*root.to_string_lossy());
    RECORDS.iter().map(|record| folder.join(record)).any(|file| file.is_file() && fs::read(file).is_ok_and(names_root))
}

/// The build folders of `root` that lie outside it, and the outside places that `command` is yet to fill.
pub(crate) fn find(root: &Path, folder: &Path, command: &str) -> Vec<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = paths_in(command, folder);
    let scripts = entries(root).chain(entries(folder)).filter(|path| crate::mirror::is_build_text(path));
    let scripted =
        scripts.flat_map(|path| paths_in(&String::from_utf8_lossy(&fs::read(path).unwrap_or_default()), folder));
    let linked = entries(root).filter(|path| path.is_symlink()).flat_map(fs::canonicalize);
    let beside = root.parent().into_iter().flat_map(entries);
    let candidates = named.iter().cloned().chain(scripted).chain(linked).chain(beside);
    let mut found: Vec<PathBuf> =
        candidates.filter_map(|path| Some(path.ancestors().find(|folder| builds(folder, root))?.into())).collect();
    // A word that starts in no folder is rather a pattern, as for `sed`.
    let is_new =
        |path: &Path| !path.exists() && path.ancestors().any(|above| above.parent().is_some() && above.is_dir());
    let is_unfilled = |path: &PathBuf| is_new(path) || fs::read_dir(path).is_ok_and(|mut all| all.next().is_none());
    found.extend(named.into_iter().filter(is_unfilled));
    found.retain(|path| !path.starts_with(root) && !root.starts_with(path) && !path.starts_with("/dev"));
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    found
}
