//! The scripts that stand in for a compiler, and call parlens with its arguments.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

/// The hidden command that the scripts call, with the scratch folder, the compiler and its arguments.
pub const COMMAND: &str = "__compile";

/// The names that gcc and clang go by.
pub(crate) const NAME_PATTERN: &str =
    r"(?:[\w.]+-(?:[\w.]+-)*(?:gcc|g\+\+)|gcc|g\+\+|clang\+\+|clang|cc|c\+\+)(?:-[0-9]+)?";

/// Writes the script that stands in for `compiler`.
pub(crate) fn write_script(scratch: &Path, script: &Path, compiler: &Path) -> Result<()> {
    let own = std::env::current_exe()?;
    let words = [own.as_path(), COMMAND.as_ref(), scratch, compiler].map(Path::to_string_lossy);
    fs::create_dir_all(script.parent().unwrap_or(scratch))?;
    fs::write(script, format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words.iter().map(AsRef::as_ref))?))?;
    Ok(fs::set_permissions(script, fs::Permissions::from_mode(0o755))?)
}
