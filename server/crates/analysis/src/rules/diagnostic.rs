//! What a rule reports.

use crate::place::{Location, Related};
use crate::rewrite::proposal::Proposal;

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
pub struct Diagnostic<F = Proposal> {
    pub code: &'static str,
    pub severity: Severity,
    pub location: Location,
    pub message: String,
    pub related: Vec<Related>,
    pub fixes: Vec<F>,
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

impl<F> Diagnostic<F> {
    pub(crate) fn with_fixes<G>(self, fixes: Vec<G>) -> Diagnostic<G> {
        let Diagnostic { code, severity, location, message, related, recommended, share, .. } = self;
        Diagnostic { code, severity, location, message, related, fixes, recommended, share }
    }
}
