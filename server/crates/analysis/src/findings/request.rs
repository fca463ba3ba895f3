//! What an analysis is asked for.

use std::path::Path;

use parlens_profile::{LoopTiming, Profile};

use super::scorer::Scorer;
use crate::transactions::sizer::Sizer;

pub struct Request<'r> {
    /// The folder that the profile's paths are relative to.
    pub root: &'r Path,
    pub profile: Option<&'r Profile>,
    /// What `parlens tune` measured.
    pub timings: &'r [LoopTiming],
    /// Whether findings are wanted for a file. The other files are context.
    pub wanted: &'r dyn Fn(&Path) -> bool,
    /// Explain every loop that is not parallel, not only the hot ones.
    pub all: bool,
}

/// The learned models. Without them, estimates from the counts of operations stand in.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Models<'m> {
    pub loops: Option<&'m dyn Scorer>,
    pub transactions: Option<&'m dyn Sizer>,
}
