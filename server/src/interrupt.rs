//! Runs a command under a journal, and undoes the journal when the command ends or is interrupted.
//!
//! On Ctrl-C, TERM or HUP the process replaces itself by `parlens __undo`. That stops all of its threads at once,
//! whatever they are doing, and leaves the same work as a kill leaves to the next command.

use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use parlens_driver::{Cancellation, Event};
use parlens_profile::Sentence;
use parlens_runner::journal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::channel::{self, Message};
use crate::terminal::tell;
use crate::wording;

/// The hidden command, which takes the journal and what to tell the user.
pub const COMMAND: &str = "__undo";

static ASKED: LazyLock<Cancellation> = LazyLock::new(Cancellation::default);

/// Set once the user has asked to stop.
pub fn cancellation() -> &'static Cancellation {
    &ASKED
}

fn note(text: impl Into<Sentence>) {
    let event = Event::Note(text.into());
    if !channel::send(|| Message::Event(event.clone())) {
        tell(wording::line(&event));
    }
}

/// The signals that stop a command. One that was started by `nohup` outlives its terminal.
fn signals() -> Vec<i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let hears_hang_up = ignored.is_none_or(|mask| mask & 1 << (SIGHUP - 1) == 0);
    [SIGINT, SIGTERM].into_iter().chain(hears_hang_up.then_some(SIGHUP)).collect()
}

/// The body of [`COMMAND`]. A second Ctrl-C does not cut it short.
pub fn undo(journal: &Path, state: &str) {
    signals().into_iter().for_each(|signal| _ = signal_hook::flag::register(signal, ASKED.flag().clone()));
    if std::io::stderr().is_terminal() {
        // A spinner may have been left there.
        _ = write!(std::io::stderr(), "\r\x1b[2K");
    }
    journal::undo(journal, false).into_iter().for_each(note);
    tell(format_args!("error: interrupted; {state}"));
}

fn leave() -> ! {
    let edited = ASKED.hold_edits();
    let state = if *edited { "the edits were written before that" } else { "your files are as they were" };
    if let Some(journal) = journal::current() {
        _ = std::process::Command::new("/proc/self/exe").arg0("parlens").arg(COMMAND).arg(journal).arg(state).exec();
        undo(journal, state);
    }
    std::process::exit(2)
}

/// Undoes what killed commands have left, and says so.
pub fn recover() {
    if let Some(deeds) = journal::recover() {
        note("an earlier command was killed, and what it left is cleared away");
        deeds.into_iter().for_each(note);
    }
}

/// Runs a command that builds, runs or writes something.
pub fn journalled(command: impl FnOnce() -> Result<()>) -> Result<()> {
    // The flag is set within the signal's handler, so before the death of a child can be taken for a failure.
    signals().into_iter().try_for_each(|signal| signal_hook::flag::register(signal, ASKED.flag().clone()).map(drop))?;
    let mut signals = signal_hook::iterator::Signals::new(signals())?;
    journal::begin().context("cannot record what this command changes; set XDG_STATE_HOME to a folder of yours")?;
    std::thread::Builder::new().spawn(move || {
        if ASKED.is_cancelled() || signals.forever().next().is_some() {
            leave();
        }
    })?;
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(command));
    if ASKED.is_cancelled() {
        leave();
    }
    // The command has ended, so a signal from now on has nothing to stop.
    std::mem::forget(ASKED.hold_edits());
    let deeds = journal::current().map(|journal| journal::undo(journal, false));
    deeds.into_iter().flatten().for_each(note);
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
