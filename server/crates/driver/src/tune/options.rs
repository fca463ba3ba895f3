//! What the user may choose about tuning.

use std::path::PathBuf;
use std::time::Duration;

use crate::paths::Place;
use crate::profile;

#[non_exhaustive]
pub struct Options {
    /// For the profile, if one is made.
    pub profile: profile::Options,
    /// Profile even if the stored profile fits the code.
    pub reprofile: bool,
    /// The threads to measure with, or else the cores of this machine.
    pub threads: Option<u32>,
    /// The relative difference allowed in real numbers, where an edit may change their rounding.
    pub tolerance: f64,
    /// A shell command that judges each run in place of the comparison.
    pub verify: Option<String>,
    /// The absolute paths of files to compare, besides those in `parlens.toml`.
    pub outputs: Vec<PathBuf>,
    /// The time for the search, after the original has been timed and profiled.
    pub budget: Duration,
    /// Try only the loop or the transaction that begins here.
    pub only: Option<Place>,
    /// The changes of results that the user accepts.
    pub allowed: Vec<String>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            profile: profile::Options::default(),
            reprofile: false,
            threads: None,
            tolerance: 1e-6,
            verify: None,
            outputs: Vec::new(),
            budget: Duration::from_secs(180),
            only: None,
            allowed: Vec::new(),
        }
    }
}
