//! Finds the compiler flags of a file: in `compile_commands.json`, `compile_flags.txt` or the last
//! profiled build. Only flags that affect how it is read are taken.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use parlens_profile::{CompiledUnit, Profile};
use parlens_runner::compiler::{Argument, is_unmodelled, reading_flags, with_response_files};

use super::Project;
use super::database::{FLAGS_FILE, anchored};

/// The item whose path is `file`, or else one from the same folder, as for a header or a new file.
fn nearest<T>(items: impl Iterator<Item = (PathBuf, T)>, file: &Path) -> Option<T> {
    items
        .filter(|(path, _)| path.parent() == file.parent() || file.extension().is_none_or(|extension| extension != "c"))
        .max_by_key(|(path, _)| {
            (path == file, path.components().zip(file.components()).take_while(|(a, b)| a == b).count())
        })
        .map(|(_, item)| item)
}

impl Project {
    fn flags_file(&self, file: &Path) -> Option<Vec<String>> {
        file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root)).find_map(|folder| {
            let text = UTF_8.decode(&std::fs::read(folder.join(FLAGS_FILE)).ok()?).0.into_owned();
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            Some(anchored(&lines.map(String::from).collect::<Vec<_>>(), folder))
        })
    }

    fn declared_flags(&self, file: &Path) -> Option<Vec<String>> {
        nearest(self.database.files.iter().map(|(path, flags)| (path.clone(), flags.clone())), file)
            .or_else(|| self.flags_file(file))
    }

    /// The include folders of all files that have flags, as a last resort for one that has none.
    fn known_folders(&self) -> Vec<String> {
        let units = self.profile.iter().flat_map(|profile| &profile.units);
        let built = units.map(|unit| anchored(&unit.flags, &self.root.join(&unit.folder)));
        let arguments = built.chain(self.database.files.values().cloned()).flat_map(|flags| Argument::parse(&flags));
        let named = arguments.filter_map(|argument| argument.value_of("-I").map(String::from));
        named.collect::<BTreeSet<_>>().into_iter().flat_map(|folder| ["-I".into(), folder]).collect()
    }

    pub(super) fn profiled_unit<'p>(&self, profile: &'p Profile, file: &Path) -> Option<&'p CompiledUnit> {
        nearest(profile.units.iter().map(|unit| (self.root.join(&unit.path), unit)), file)
    }

    /// The flags with which to read a file. A profiled file is read as it was built, because its
    /// measurements belong to that code.
    pub(super) fn flags_for_reading(&self, profiled: Option<&CompiledUnit>, file: &Path) -> Vec<String> {
        let as_built = profiled
            .map(|unit| (self.root.join(&unit.path) == file, anchored(&unit.flags, &self.root.join(&unit.folder))));
        let own = match as_built {
            Some((true, flags)) => return [anchored(&self.config.cflags, &self.root), flags].concat(),
            nearby => {
                self.declared_flags(file).or(nearby.map(|(_, flags)| flags)).or_else(|| Some(self.known_folders()))
            }
        };
        [own.unwrap_or_default(), anchored(&self.config.cflags, &self.root)].concat()
    }

    /// The flags with which to build listed files, the linker's in `parlens.toml` included.
    pub(crate) fn flags_for_building(&self, file: &Path) -> Vec<String> {
        // Another compiler's flags may be among the declared ones.
        let mut declared = Argument::parse(&self.declared_flags(file).unwrap_or_default());
        declared.retain(|argument| !is_unmodelled(argument));
        let own = with_response_files(&self.config.cflags, &self.root);
        // What `anchored` has taken is not passed twice, nor in halves.
        let is_taken = |argument: &Argument| {
            matches!(argument.flag(), Some("-Xclang" | "-Xpreprocessor"))
                || !reading_flags(&argument.words()).is_empty()
        };
        let others = Argument::parse(&own).into_iter().filter(|argument| !is_taken(argument));
        let declared = declared.iter().flat_map(Argument::words);
        declared.chain(anchored(&own, &self.root)).chain(others.flat_map(|argument| argument.words())).collect()
    }
}
