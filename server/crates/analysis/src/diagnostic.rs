//! What the analysis reports: places in files, messages about them, and edits to them.

use std::ops::Range;
use std::sync::Arc;

use parlens_syntax::{Position, SourceFile, Span, TokenRange, Unit};

/// Bytes of a file, with the text that they were found in.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: Arc<SourceFile>,
    pub bytes: Range<usize>,
}

impl Location {
    pub(crate) fn of_span(unit: &Unit, span: Span) -> Location {
        Location { file: unit.file(span.file).clone(), bytes: span.bytes() }
    }

    pub fn of(unit: &Unit, tokens: TokenRange) -> Location {
        Location::of_span(unit, unit.span(tokens))
    }

    pub fn start(&self) -> Position {
        self.file.position(self.bytes.start as u32)
    }

    pub fn end(&self) -> Position {
        self.file.position(self.bytes.end as u32)
    }

    /// "line 12", or "other.c:12" for a reader who is looking at another file.
    pub(crate) fn describe(&self, from: &SourceFile) -> String {
        describe_line(&self.file.path, self.start().line, from)
    }
}

pub(crate) fn describe_line(file: &std::path::Path, line: u32, from: &SourceFile) -> String {
    match file.file_name() {
        Some(name) if !from.path.ends_with(file) => format!("{}:{line}", name.display()),
        _ => format!("line {line}"),
    }
}

/// Another place that a message speaks of.
#[derive(Clone, Debug)]
pub struct Related {
    pub location: Location,
    pub message: String,
}

impl Related {
    pub(crate) fn new(unit: &Unit, tokens: TokenRange, message: impl Into<String>) -> Related {
        Related { location: Location::of(unit, tokens), message: message.into() }
    }
}

/// Puts `text` in place of the location's bytes.
#[derive(Clone, Debug)]
pub struct Edit {
    pub location: Location,
    pub text: Vec<u8>,
}

/// Edits to one file that go together, in the order of their places.
#[derive(Clone, Debug)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Hint,
    Info,
    Warning,
    Error,
}

impl Severity {
    pub const ALL: [Severity; 4] = [Severity::Hint, Severity::Info, Severity::Warning, Severity::Error];

    pub fn name(self) -> &'static str {
        match self {
            Severity::Hint => "hint",
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub code: &'static str,
    pub severity: Severity,
    pub location: Location,
    pub message: String,
    pub related: Vec<Related>,
    pub fixes: Vec<Fix>,
    /// `parlens fix` applies its first fix without being asked for this line.
    pub recommended: bool,
    /// The share of the profiled run that it concerns, by which diagnostics are ranked.
    pub share: f64,
}

impl Diagnostic {
    /// Whether `// parlens: ignore(CODE)` stands on its line, or alone on the line above.
    pub(crate) fn is_silenced(&self) -> bool {
        let (file, line) = (&self.location.file, self.location.start().line);
        let text = |line: u32| String::from_utf8_lossy(&file.text[file.line_range(line)]);
        let silences = |text: &str| {
            let codes = text.split_once("parlens: ignore(").and_then(|(_, rest)| rest.split_once(')'));
            codes.is_some_and(|(codes, _)| codes.split(',').any(|code| code.trim() == self.code))
        };
        let above = text(line.saturating_sub(1));
        silences(&text(line)) || (line > 1 && above.trim_start().starts_with('/') && silences(&above))
    }
}
