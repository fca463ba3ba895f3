//! Instruments a C program with its own compiler, builds it away from the user's tree, and runs it.
//!
//! [`Build::of`] compiles, [`Build::profile`] runs. In between, the caller reads the program's
//! sources, so that the run watches only what the analysis leaves open.

mod annex;
mod argument;
mod attribute;
mod build;
mod cache;
pub mod census;
mod compile;
pub mod compiler;
mod digest;
mod exchange;
mod flags;
mod home;
mod instrument;
pub mod journal;
pub mod measure;
mod mirror;
mod order;
pub mod rehearsal;
mod released;
mod run;
mod script;
pub mod shim;
mod tools;
pub mod usage;

pub use build::{Build, Isolation, Recipe};
pub use cache::make_results_folder;
pub use home::cache_folder;
pub use order::{Listener, Order, Runtimes, Step, Target};
#[allow(deprecated)]
pub use released::Setting;
pub use run::Depth;
pub use usage::Usage;
