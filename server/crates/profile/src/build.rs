//! How the profiled program was compiled, so that the analysis can read it the same way.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One C file of a profiled build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CompiledUnit {
    #[serde(with = "crate::name")]
    pub path: PathBuf,
    /// The folder that the compiler ran in.
    #[serde(with = "crate::name")]
    pub folder: PathBuf,
    /// The flags that affect preprocessing.
    pub flags: Vec<String>,
    /// Its key in [`crate::Profile::toolchains`].
    pub toolchain: String,
    /// Equal for the units that were built together.
    pub program: String,
}

/// What a compiler knows without being told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Toolchain {
    /// Its predefined macros, as `#define` lines.
    pub macros: String,
    pub include_folders: Vec<PathBuf>,
}
