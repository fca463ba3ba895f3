//! Joins fixes into the new text of each file that they touch.
//!
//! A fix goes in whole or not at all, so two fixes that overlap never mix.

use std::collections::BTreeMap;
use std::path::Path;

use parlens_syntax::SourceFile;

use super::fix::{Edit, Fix};

#[derive(Default)]
pub struct Patch<'f> {
    edits: BTreeMap<&'f Path, Vec<&'f Edit>>,
}

impl<'f> Patch<'f> {
    /// Adds a fix's edits unless they collide with earlier ones, and tells whether it did.
    pub fn add(&mut self, fix: &'f Fix) -> bool {
        self.add_edits(&fix.edits, &Edit::overlaps)
    }

    pub(crate) fn add_edits(&mut self, edits: &'f [Edit], collide: &dyn Fn(&Edit, &Edit) -> bool) -> bool {
        let known = |edit: &Edit| self.edits.get(edit.place().0).into_iter().flatten();
        let new = Vec::from_iter(edits.iter().filter(|edit| !known(edit).any(|known| known.is_same(edit))));
        let fits = !new.iter().any(|edit| known(edit).any(|known| collide(known, edit)));
        for edit in new.into_iter().filter(|_| fits) {
            self.edits.entry(edit.place().0).or_default().push(edit);
        }
        fits
    }

    pub(crate) fn file_count(&self) -> usize {
        self.edits.len()
    }

    /// The edits of one file, in the order in which they were added.
    pub(crate) fn edits_of(&self, path: &Path) -> &[&'f Edit] {
        self.edits.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// All edits, by file and place.
    pub fn edits(&self) -> Vec<&'f Edit> {
        let mut edits: Vec<&Edit> = self.edits.values().flatten().copied().collect();
        edits.sort_by_key(|edit| (&edit.location.file.path, edit.location.bytes.start, edit.location.bytes.end));
        edits
    }

    /// Each file as it was analysed, with its new text.
    pub fn files(&self) -> Vec<(&'f SourceFile, Vec<u8>)> {
        let edited = |edits: &Vec<&'f Edit>| {
            let (file, mut edits) = (&*edits.first()?.location.file, edits.clone());
            edits.sort_by_key(|edit| (edit.location.bytes.start, edit.location.bytes.end));
            let (mut text, mut copied) = (Vec::new(), 0);
            for edit in edits {
                text.extend(file.text[copied..edit.location.bytes.start].iter().chain(&edit.text));
                copied = edit.location.bytes.end;
            }
            text.extend(&file.text[copied..]);
            Some((file, text))
        };
        self.edits.values().filter_map(edited).collect()
    }
}
