//! C files that other C files `#include`. Such a part makes sense only within its includer, as a header does.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use parlens_analysis::Member;
use parlens_syntax::Files;
use rayon::prelude::*;
use regex::bytes::Regex;

use super::selection::{SEARCH_LIMIT, c_files};
use super::{Project, Selection, Sources};
use crate::paths::is_c;

static INCLUDE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)#[ \t]*include[ \t]*["<]([^">\n]+\.c)[">]"#).ok());

/// Those of `among` that a file's text seems to include. The preprocessor has the last word.
fn named_by<'a>(sources: &Sources, includer: &Path, among: &'a [PathBuf]) -> Vec<&'a PathBuf> {
    let ending = |name: &[u8]| -> PathBuf {
        Path::new(OsStr::from_bytes(name)).components().filter(|part| matches!(part, Component::Normal(_))).collect()
    };
    let named_in = |text: &[u8]| -> Vec<PathBuf> {
        INCLUDE.iter().flat_map(|include| include.captures_iter(text)).map(|found| ending(&found[1])).collect()
    };
    // Reading through `sources` would keep the text of every file that is looked at.
    let named = match sources.buffers.contains_key(includer) {
        true => sources.read(includer).map(|file| named_in(&file.text)),
        false => Sources::default().read(includer).map(|file| named_in(&file.text)),
    };
    let matching = |name: PathBuf| among.iter().filter(move |path| path.ends_with(&name) && *path != includer);
    named.into_iter().flatten().flat_map(matching).collect()
}

/// The C files that the selected members include. An editor shows a document its own findings only.
pub(super) fn included_by(members: &[Member], selection: &Selection) -> HashSet<PathBuf> {
    let selected = members.iter().filter(|member| !selection.is_document && selection.holds(member.unit.path()));
    let included = selected.flat_map(|member| &member.unit.files[1..]).filter(|file| is_c(&file.path));
    included.map(|file| file.path.clone()).collect()
}

impl Project {
    /// The files that a build is known to compile by themselves.
    fn compiled(&self) -> HashSet<PathBuf> {
        let profiled = self.profile.iter().flat_map(|profile| &profile.units).map(|unit| self.root.join(&unit.path));
        profiled.chain(self.database.files.keys().cloned()).collect()
    }

    /// Tells those of `paths` that are translation units from headers, and from parts of the others.
    pub(super) fn whole_units(&self, sources: &Sources, paths: &[PathBuf]) -> impl Fn(&Path) -> bool + use<> {
        let includers = paths.par_iter().filter(|_| paths.len() > 1);
        let mut parts: HashSet<PathBuf> =
            includers.flat_map_iter(|path| named_by(sources, path, paths)).cloned().collect();
        if !parts.is_empty() {
            parts = &parts - &self.compiled();
        }
        move |path| is_c(path) && !parts.contains(path)
    }

    /// The selected files, and the nearby ones that include one of them.
    pub(super) fn with_includers(&self, sources: &Sources, selected: &[PathBuf]) -> Vec<PathBuf> {
        let Some(first) = selected.first() else { return Vec::new() };
        let search = || {
            let compiled = self.compiled();
            let parts = Vec::from_iter(selected.iter().filter(|path| is_c(path) && !compiled.contains(*path)).cloned());
            // A part lies beside its includer, or in a folder below it.
            let near =
                first.ancestors().skip(1).take(2).filter(|folder| !parts.is_empty() && folder.starts_with(&self.root));
            let mut seen: HashSet<PathBuf> = selected.iter().cloned().collect();
            let others =
                Vec::from_iter(near.flat_map(c_files).filter(|path| seen.insert(path.clone())).take(SEARCH_LIMIT));
            others.into_par_iter().filter(|other| !named_by(sources, other, &parts).is_empty()).collect()
        };
        // No unit has this path, so the entry is apart from the file's own neighbours.
        let includers = sources.neighbours(&first.join(format!("includers of {}", selected.len())), search);
        [selected, &includers].concat()
    }
}
