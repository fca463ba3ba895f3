//! The two environment variables through which tools observe a program without rebuilding it.
//! They are read once, when the runtime starts.

use std::env;
use std::path::{self, PathBuf};

use crate::misuse;

const STATISTICS: &str = "PARLENS_STM_STATS";
const ABORT_ONCE: &str = "PARLENS_STM_ABORT_ONCE";

pub struct Switches {
    /// Absolute, since the program may change its folder before it ends.
    pub statistics: Option<PathBuf>,
    pub abort_once: bool,
}

impl Switches {
    pub fn from_environment() -> Self {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let abort_once = match set(ABORT_ONCE) {
            None => false,
            Some(value) if value == "0" => false,
            Some(value) if value == "1" => true,
            Some(value) => misuse::stop(format_args!("{ABORT_ONCE} must be 0 or 1, not {value:?}")),
        };
        let statistics = set(STATISTICS).map(|file| path::absolute(&file).unwrap_or_else(|_| file.into()));
        Self { statistics, abort_once }
    }
}
