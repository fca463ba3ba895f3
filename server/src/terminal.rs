//! Keeps file names and source text from acting on a terminal.

use std::fmt::Display;
use std::io::Write;

/// The text with its control and direction-changing characters spelled out. Line ends and tabs stay.
pub fn inert(text: impl Display) -> String {
    let acts = |character: char| {
        (character.is_control() && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::new();
    for character in text.to_string().replace("\r\n", "\n").chars() {
        if acts(character) { shown.extend(character.escape_unicode()) } else { shown.push(character) }
    }
    shown
}

/// Writes a line to stderr. A full disk or a closed pipe there is no reason to stop.
pub fn tell(line: impl Display) {
    drop(writeln!(std::io::stderr(), "{}", inert(line)));
}
