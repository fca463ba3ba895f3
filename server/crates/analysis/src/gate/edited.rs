//! The files of a program after some edits, and the way between their old places and their new.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parlens_syntax::{Files, SourceFile, Unit};
use rustc_hash::FxHashMap;

use crate::place::Location;
use crate::rewrite::fix::Edit;
use crate::rewrite::patch::Patch;

pub(super) struct Edited<'e> {
    /// Each file's new text, and its edits in order.
    files: BTreeMap<&'e Path, (Arc<SourceFile>, Vec<&'e Edit>)>,
}

/// The edited files over a unit's own, and those over any other.
struct Layers<'l>(&'l Edited<'l>, FxHashMap<&'l Path, &'l Arc<SourceFile>>, &'l dyn Files);

impl Files for Layers<'_> {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let known = self.0.files.get(path).map(|file| &file.0).or(self.1.get(path).copied());
        known.cloned().or_else(|| self.2.read(path))
    }
}

impl<'e> Edited<'e> {
    pub fn new(patch: &Patch<'e>) -> Self {
        let file = |(old, text): (&'e SourceFile, Vec<u8>)| {
            let mut edits = patch.edits_of(&old.path).to_vec();
            edits.sort_by_key(|edit| edit.place());
            (old.path.as_path(), (SourceFile::new(&old.path, text), edits))
        };
        Edited { files: patch.files().into_iter().map(file).collect() }
    }

    pub fn touches(&self, unit: &Unit) -> bool {
        unit.files.iter().any(|file| self.files.contains_key(file.path.as_path()))
    }

    pub fn read(&self, unit: &Unit, others: &dyn Files) -> Unit {
        let own = unit.files.iter().map(|file| (file.path.as_path(), file)).collect();
        let again = unit.reread(&Layers(self, own, others));
        if self.files.len() > 1 { again.compacted() } else { again }
    }

    pub fn edits(&self, path: &Path) -> &[&'e Edit] {
        self.files.get(path).map_or(&[], |file| &file.1)
    }

    /// Where the bytes of a location are now. What replaces any of them counts as theirs, and what is put in before
    /// or after them does not.
    pub fn moved(&self, location: &Location) -> Range<usize> {
        let (old, mut new, mut shift) = (&location.bytes, location.bytes.clone(), 0);
        for edit in self
            .edits(&location.file.path)
            .iter()
            .take_while(|edit| edit.location.bytes.start < old.end.max(old.start + 1))
        {
            let (own, start) = (&edit.location.bytes, edit.location.bytes.start.saturating_add_signed(shift));
            shift += edit.text.len() as isize - own.len() as isize;
            if own.start <= old.start {
                new.start = if own.end <= old.start { old.start.saturating_add_signed(shift) } else { start };
            }
            new.end = old.end.max(own.end).saturating_add_signed(shift);
        }
        new
    }

    /// Where a byte of the new text was before. `None` if an edit wrote it.
    pub fn origin(&self, path: &Path, byte: usize) -> Option<usize> {
        let mut shift = 0;
        for edit in self.edits(path) {
            let start = edit.location.bytes.start.saturating_add_signed(shift);
            if byte < start {
                break;
            }
            (byte >= start + edit.text.len()).then_some(())?;
            shift += edit.text.len() as isize - edit.location.bytes.len() as isize;
        }
        Some(byte.saturating_add_signed(-shift))
    }
}
