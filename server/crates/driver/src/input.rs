//! The standard input of this process, kept so that every run of the user's program can be given the same.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tempfile::NamedTempFile;

use crate::event::Event;
use crate::job::Job;

/// A copy of redirected input. It is empty for a terminal.
pub(crate) fn record(job: Job) -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::with_prefix("parlens-input-").context("cannot make a temporary file")?;
    let Ok(mut input) = std::io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return Ok(copy) };
    let kind = input.metadata()?.file_type();
    // A script may leave a pipe open that nothing ever writes to.
    let patience = Timespec { tv_sec: 2, tv_nsec: 0 };
    if kind.is_file() || (kind.is_fifo() && poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&patience))? > 0) {
        std::io::copy(&mut input, &mut copy).context("cannot read the standard input")?;
    } else if kind.is_fifo() {
        job.tell(Event::Note("nothing came from the pipe on standard input, so the program gets no input".into()));
    }
    Ok(copy)
}

/// Puts the copy in place of the input that it used up, for a run that inherits it.
pub(crate) fn replay(copy: &NamedTempFile) -> Result<()> {
    if copy.as_file().metadata().is_ok_and(|about| about.len() > 0) {
        rustix::stdio::dup2_stdin(copy.reopen()?)?;
    }
    Ok(())
}

/// A path from which another run gets the input that one has used up. A terminal gives none.
pub(crate) fn again() -> Option<PathBuf> {
    let kind = std::fs::metadata("/dev/stdin").ok()?.file_type();
    if kind.is_file() {
        std::fs::canonicalize("/dev/stdin").ok()
    } else {
        kind.is_char_device().then(|| "/dev/null".into())
    }
}
