//! The tools other than compilers through which a build puts machine code into a file, and which files those are.

use std::path::{Path, PathBuf};

use parlens_profile::name;

use crate::measure::written::is_machine_code;

/// The names that they go by.
pub(crate) const NAME_PATTERN: &str = r"(?:[\w.]+-)*(?:ar|ranlib)(?:-[0-9]+)?|cp|mv|install";

/// Where `cp`, `mv` or `install` will put machine code.
fn copies(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let (mut words, mut paths, mut into) = (words.iter(), Vec::new(), None);
    let path = |word: &str| folder.join(name::bytes(word));
    while let Some(word) = words.next() {
        match word.strip_prefix("--target-directory=") {
            Some(named) => into = Some(path(named)),
            None if word == "-t" => into = words.next().map(|named| path(named)),
            None => paths.extend((!word.starts_with('-')).then(|| path(word))),
        }
    }
    let Some(into) = into.or_else(|| paths.pop()) else { return Vec::new() };
    let place = |source: &PathBuf| {
        if into.is_dir() { source.file_name().map(|own| into.join(own)) } else { Some(into.clone()) }
    };
    paths.iter().filter(|source| source.is_file() && is_machine_code(source)).filter_map(place).collect()
}

/// The files that a call will write. `None` if the program is none of these tools.
pub(crate) fn outputs(program: &Path, words: &[String], folder: &Path) -> Option<Vec<PathBuf>> {
    let own = program.file_name()?.to_str()?;
    if matches!(own, "cp" | "mv" | "install") {
        return Some(copies(words, folder));
    }
    let archives = words.iter().filter(|word| word.ends_with(".a")).map(|word| folder.join(name::bytes(word)));
    own.split('-').any(|part| part == "ar" || part == "ranlib").then(|| archives.collect())
}
