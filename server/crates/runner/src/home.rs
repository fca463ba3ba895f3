//! The user's own folders, by the XDG Base Directory Specification.

use std::path::PathBuf;

/// The specification has a relative path ignored.
fn named(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn own_folder(variable: &str, default: &str) -> Option<PathBuf> {
    Some(named(variable).or_else(|| Some(named("HOME")?.join(default)))?.join("parlens"))
}

/// Where parlens keeps, for this user, what it can make again.
pub fn cache_folder() -> Option<PathBuf> {
    own_folder("XDG_CACHE_HOME", ".cache")
}

/// Where it keeps what must outlive a command.
pub(crate) fn state_folder() -> Option<PathBuf> {
    own_folder("XDG_STATE_HOME", ".local/state")
}
