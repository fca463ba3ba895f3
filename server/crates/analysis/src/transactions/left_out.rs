//! What is kept of the code that this build of a unit leaves out.

use std::sync::Arc;

use parlens_syntax::{Name, SourceFile, Token};
use rustc_hash::FxHashMap;

/// What other builds may make of the project's own files in one unit.
pub(crate) struct Variants {
    pub left_out: Vec<(Arc<SourceFile>, Vec<Token>)>,
    /// The different bodies of each macro.
    pub macros: FxHashMap<Name, Vec<Vec<Token>>>,
    /// All that [`Variants::collect`] finds in the unit.
    pub all: Vec<Token>,
}
