//! Places in files, and what is said of them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use parlens_syntax::{Name, Position, SourceFile, Span, TokenRange, Unit};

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

/// Where something is written, or where a profiled run saw it if the analysis did not come by there.
#[derive(Clone, Debug)]
pub(crate) enum At {
    Source(Location),
    Profiled(PathBuf, u32),
}

/// An access, call or jump that can run in a loop.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    /// Its text, if it is an access.
    pub text: Box<str>,
    pub at: At,
    /// The library function that makes the access.
    pub by: Option<Name>,
    /// The callee that holds it.
    pub within: Option<Name>,
    /// The calls that lead to it, outermost first.
    pub calls: Box<[Location]>,
}

impl Spot {
    pub fn of(unit: &Unit, tokens: TokenRange) -> Spot {
        let at = At::Source(Location::of(unit, tokens));
        Spot { text: Box::default(), at, by: None, within: None, calls: Box::default() }
    }

    pub fn location(&self) -> Option<&Location> {
        if let At::Source(location) = &self.at { Some(location) } else { None }
    }

    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let own = if let At::Source(location) = &mut self.at { Some(location) } else { None };
        own.into_iter().chain(&mut self.calls)
    }
}
