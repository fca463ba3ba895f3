//! The project, its store, and the jobs on them: [`check`], [`fix`], [`profile`], [`tune`] and [`train`].
//!
//! Nothing here prints. A job tells its [`Job`] of each [`Event`], stops once its [`Cancellation`] is set, and gives
//! its result as data, which the command line and the language server put into words.

mod apply;
pub mod check;
mod coverage;
mod event;
pub mod fix;
mod input;
mod job;
mod paths;
pub mod profile;
mod project;
mod replace;
mod store;
mod subject;
pub mod train;
pub mod tune;

pub use apply::apply;
pub use coverage::{files_of_others, is_uncounted};
pub use event::{Event, EventKind};
pub use job::{Cancellation, Job};
pub use paths::{Place, absolute, from_here, shown, split_line};
pub use project::{Config, ProgramConfig, Project, Reading, Selection, Sources, marked_root, rule_named, split_words};
pub use replace::{write_atomically, write_with_folders};
pub use subject::{Choice, Subject};
