//! What a unit remembers of its reading and of the edits since. [`crate::revise`] makes use of it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use ustr::Ustr;

use crate::lower::History;
use crate::preprocess::Macros;
use crate::step::Step;

/// What one edit did to a unit, for those who keep results about its other functions.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The lines that it may have changed, as they were numbered before.
    pub lines_touched: RangeInclusive<u32>,
    /// The functions with text on those lines.
    pub touched: Vec<usize>,
    /// The functions in which `__LINE__` has another value now, other than in a failed assertion's message.
    pub lines_renumbered: Vec<usize>,
    /// The words that came into the function or left it.
    pub words: Vec<Ustr>,
    /// It changed a property of a variable outside the function.
    pub far_reaching: bool,
    pub bytes: Step,
    pub lines: Step,
    pub tokens: Step,
    pub variables: Step,
}

/// Names one state of one reading of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub(crate) reading: u64,
    pub(crate) revisions: usize,
}

/// What a unit keeps in order to be revised.
pub(crate) struct Revisable {
    pub macros: Macros,
    /// Each `#` that ends a run of skipped text, by its byte.
    pub(crate) skipped: Vec<u32>,
    pub(crate) history: History,
    /// Its text depends on its layout in ways that are not followed, as with `__COUNTER__`.
    pub(crate) rigid: bool,
    pub(crate) version: Version,
    pub(crate) revisions: VecDeque<Revision>,
}

impl Revisable {
    pub fn new(macros: Macros, skipped: Vec<u32>, history: History, rigid: bool) -> Revisable {
        static READINGS: AtomicU64 = AtomicU64::new(0);
        let version = Version { reading: READINGS.fetch_add(1, Ordering::Relaxed), revisions: 0 };
        Revisable { macros, skipped, history, rigid, version, revisions: VecDeque::new() }
    }

    /// Keeps only what tells whether a word is a macro.
    pub fn forget(&mut self) {
        (self.history, self.skipped, self.rigid) = (History::default(), Vec::new(), true);
        self.macros.forget_system();
    }
}
