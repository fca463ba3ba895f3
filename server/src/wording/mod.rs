//! Puts the driver's data into words, for the command line and the language server alike.

pub mod editor;
pub mod tuning;

use parlens_driver::{Event, EventKind};
use parlens_profile::Sentence;

/// An event as a line of a terminal or of a log.
pub fn line(event: &Event) -> Sentence {
    let start = match event.kind() {
        EventKind::Note => "note: ",
        EventKind::Warning => "parlens: warning: ",
        _ => "parlens: ",
    };
    Sentence::from(start) + event.sentence()
}
