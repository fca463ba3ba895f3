//! Carries a command's events and its outcome, as lines of JSON, to the language server that started it.
//!
//! The command's standard output and error belong to the user's program. So the server gives it the writing end of a
//! pipe as its standard input, which is the only other descriptor that can be handed down in safe Rust.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, OnceLock, PoisonError};

use parlens_driver::Event;
use parlens_driver::tune::Report;
use parlens_profile::Sentence;
use serde::{Deserialize, Serialize};

/// The hidden word that comes before the command's own.
pub const COMMAND: &str = "__events";

#[derive(Serialize, Deserialize)]
pub enum Message {
    Event(Event),
    /// A step of unknown length goes on.
    Waiting(String),
    Tuned(Box<Report>),
    Failed(Sentence),
}

static PIPE: OnceLock<Mutex<File>> = OnceLock::new();

/// Takes the pipe away from the programs that this process starts, and leaves them an empty input.
pub fn connect() -> io::Result<()> {
    let pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    PIPE.get_or_init(|| pipe.into());
    Ok(())
}

/// Sends a message if there is a server to send it to, and tells whether there is.
pub fn send(message: impl FnOnce() -> Message) -> bool {
    let Some(pipe) = PIPE.get() else { return false };
    if let Ok(line) = serde_json::to_string(&message()) {
        // A server that has gone has also interrupted this command.
        _ = pipe.lock().unwrap_or_else(PoisonError::into_inner).write_all((line + "\n").as_bytes());
    }
    true
}
