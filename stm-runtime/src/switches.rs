//! The environment variables through which tools observe a program without rebuilding it.
//! They are read once, when the runtime starts.

use std::env;
use std::path::{self, PathBuf};

use crate::misuse;

const STATISTICS: &str = "PARLENS_STM_STATS";
const ABORT_ONCE: &str = "PARLENS_STM_ABORT_ONCE";
const OWNERS: &str = "PARLENS_STM_OWNERS";
const REHEARSAL: &str = "PARLENS_STM_REHEARSAL";

pub struct Switches {
    /// Absolute, since the program may change its folder before it ends.
    pub statistics: Option<PathBuf>,
    pub abort_once: bool,
    /// The statistics also say which barriers touch an address that another thread touches.
    pub owners: bool,
    /// The file to which each run of an ordered loop adds its count of conflicts.
    pub rehearsal: Option<PathBuf>,
}

impl Switches {
    pub fn from_environment() -> Self {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let flag = |name| match set(name) {
            None => false,
            Some(value) if value == "0" => false,
            Some(value) if value == "1" => true,
            Some(value) => misuse::stop(format_args!("{name} must be 0 or 1, not {value:?}")),
        };
        let file = |name| set(name).map(|file| path::absolute(&file).unwrap_or_else(|_| file.into()));
        Self {
            statistics: file(STATISTICS),
            rehearsal: file(REHEARSAL),
            abort_once: flag(ABORT_ONCE),
            owners: flag(OWNERS),
        }
    }
}
