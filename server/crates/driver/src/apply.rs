//! Writes a patch to the user's files. It is the only way in which a job changes them.

use anyhow::{Context, Result, ensure};
use parlens_analysis::Changes;
use parlens_runner::journal::Backup;

use crate::job::Cancellation;
use crate::paths::shown;
use crate::replace::Draft;

/// Writes the patch to all of its files or to none, unless one is no longer as it was analysed.
pub fn apply(patch: &Changes, cancellation: &Cancellation) -> Result<()> {
    let (files, mut drafts) = (patch.files(), Vec::new());
    for (file, new) in &files {
        let name = shown(&file.path);
        ensure!(
            std::fs::read(&file.path).is_ok_and(|now| now == file.text),
            "{name} is generated, or changed while it was being checked; it was left as it is"
        );
        drafts.push(Draft::of(&file.path, new).with_context(|| format!("cannot write {name}; no file was changed"))?);
    }
    if files.is_empty() {
        return Ok(());
    }
    cancellation.edit(|| {
        let backup = Backup::new()?;
        for (draft, (file, _)) in drafts.into_iter().zip(&files) {
            let replaced = draft.replace(&file.text, &backup);
            replaced.with_context(|| format!("cannot replace {}; no file was changed", shown(&file.path)))?;
        }
        Ok(backup.release()?)
    })
}
