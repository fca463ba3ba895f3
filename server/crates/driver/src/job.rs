//! What every job is given by its caller: the runtimes, a listener for its events, and the means to stop it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use parlens_runner::{Isolation, Listener, Runtimes, Step};

use crate::event::Event;

/// A request to stop, which any thread may make. It never falls between the files of one edit.
#[derive(Default)]
pub struct Cancellation {
    flag: Arc<AtomicBool>,
    /// Whether the user's files have been changed as asked. It is held while they are.
    edited: Mutex<bool>,
}

impl Cancellation {
    /// Setting it cancels. A signal's handler may do that.
    pub fn flag(&self) -> &Arc<AtomicBool> {
        &self.flag
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    /// Waits for an edit that is under way, and tells whether one was made. None begins while the guard lives.
    pub fn hold_edits(&self) -> MutexGuard<'_, bool> {
        self.edited.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn ensure_going(&self) -> Result<()> {
        ensure!(!self.is_cancelled(), "interrupted");
        Ok(())
    }

    /// Changes the user's files, unless it is too late for that.
    pub(crate) fn edit(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut edited = self.hold_edits();
        self.ensure_going()?;
        change().inspect(|()| *edited = true)
    }
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub(crate) runtimes: Runtimes,
    pub(crate) cancellation: &'a Cancellation,
    listener: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Job<'a> {
    /// `listener` is called from any thread.
    pub fn new(runtimes: Runtimes, cancellation: &'a Cancellation, listener: &'a (dyn Fn(Event) + Sync)) -> Job<'a> {
        Job { runtimes, cancellation, listener }
    }

    pub(crate) fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// For runs that read this file as their input, and end when the job is cancelled.
    pub(crate) fn isolation(&self, input: &'a Path) -> Isolation<'a> {
        Isolation { input, interrupt: &self.cancellation.flag }
    }
}

impl Listener for Job<'_> {
    fn hear(&self, step: Step) {
        self.tell(Event::Runner(step));
    }
}

#[cfg(test)]
pub(crate) const NO_RUNTIMES: Runtimes = Runtimes { library: &[], headers: &[] };

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_that_succeeded_counts_and_none_follows_a_cancellation() {
        let cancellation = Cancellation::default();
        assert!(cancellation.edit(|| anyhow::bail!("full disk")).is_err() && !*cancellation.hold_edits());
        assert!(cancellation.edit(|| Ok(())).is_ok() && *cancellation.hold_edits());
        cancellation.flag().store(true, Ordering::Relaxed);
        let mut has_run = false;
        let outcome = cancellation.edit(|| {
            has_run = true;
            Ok(())
        });
        assert!(outcome.is_err() && !has_run);
    }
}
