//! Joins fixes into the new text of each file that they touch.
//!
//! A fix goes in whole or not at all, so two fixes that overlap never mix.

use std::collections::BTreeMap;
use std::path::Path;

use parlens_syntax::SourceFile;

use crate::diagnostic::{Edit, Fix};

#[derive(Default)]
pub struct Patch<'f> {
    edits: BTreeMap<&'f Path, Vec<&'f Edit>>,
}

impl<'f> Patch<'f> {
    /// Adds a fix's edits unless they collide with earlier ones, and tells whether it did.
    pub fn add(&mut self, fix: &'f Fix) -> bool {
        let Some(first) = fix.edits.first() else { return true };
        let edits = self.edits.entry(&first.location.file.path).or_default();
        let collides = |a: &Edit, b: &Edit| {
            a.location.bytes.start < b.location.bytes.end && b.location.bytes.start < a.location.bytes.end
        };
        let same = |a: &Edit, b: &Edit| a.location.bytes == b.location.bytes && a.text == b.text;
        let new: Vec<&Edit> = fix.edits.iter().filter(|edit| !edits.iter().any(|known| same(known, edit))).collect();
        let fits = !new.iter().any(|edit| edits.iter().any(|known| collides(known, edit)));
        edits.extend(new.into_iter().filter(|_| fits));
        fits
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
