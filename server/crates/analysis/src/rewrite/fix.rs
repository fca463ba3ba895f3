//! Changes to the text of files.

use std::path::Path;

use crate::place::Location;

pub(crate) const INCLUDE_RUNTIME: &str =
    "#include \"tm.h\" /* parlens runtime DIR; cc -IDIR ... -LDIR -lparlens-stm -lpthread */";

/// Puts `text` in place of the location's bytes.
#[derive(Clone, Debug)]
pub struct Edit {
    pub location: Location,
    pub text: Vec<u8>,
}

/// Edits that go together, by file and place.
#[derive(Clone, Debug)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<Edit>,
}

impl Edit {
    pub(crate) fn place(&self) -> (&Path, usize, usize) {
        (&self.location.file.path, self.location.bytes.start, self.location.bytes.end)
    }

    /// Whether it adds the line that includes the bundled runtime's header.
    pub fn includes_runtime(&self) -> bool {
        self.text.windows(INCLUDE_RUNTIME.len()).any(|own| own == INCLUDE_RUNTIME.as_bytes())
    }

    pub(crate) fn is_same(&self, other: &Edit) -> bool {
        self.location.bytes == other.location.bytes && self.text == other.text && self.place().0 == other.place().0
    }

    pub(crate) fn overlaps(&self, other: &Edit) -> bool {
        let (own, other) = (self.place(), other.place());
        own.1 < other.2 && other.1 < own.2 && own.0 == other.0
    }
}

/// An edit at any stage, as far as a sentence needs it.
pub trait Titled {
    fn title(&self) -> &str;
}

impl Titled for Fix {
    fn title(&self) -> &str {
        &self.title
    }
}

impl Fix {
    /// Whether it brings in the bundled runtime, which the build must then find.
    pub fn needs_runtime(&self) -> bool {
        self.edits.iter().any(Edit::includes_runtime)
    }
}
