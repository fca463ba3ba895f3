//! The diagnostics. Each is one file, whose opening comment is its page in the manual.

mod blocked_loop;
mod omp_data_race;
mod parallel_loop;
mod stale_profile;
mod vector_loop;

use crate::diagnostic::{Diagnostic, Severity};
use crate::findings::{Subject, Survey};

pub struct Rule {
    pub code: &'static str,
    pub severity: Severity,
    source: &'static str,
    check: fn(&Survey) -> Vec<Diagnostic>,
}

pub const RULES: &[Rule] =
    &[parallel_loop::RULE, vector_loop::RULE, blocked_loop::RULE, omp_data_race::RULE, stale_profile::RULE];

impl Rule {
    pub fn named(code: &str) -> Option<&'static Rule> {
        RULES.iter().find(|rule| rule.code == code)
    }

    /// Its page, in Markdown.
    pub fn page(&self) -> String {
        let comment = self.source.lines().map_while(|line| line.strip_prefix("//!"));
        let text: String = comment.map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(line))).collect();
        format!("# {}\n\n{text}\nDefault severity: {}.\n", self.code, self.severity.name())
    }

    /// A diagnostic at a loop's header.
    fn at(&self, subject: &Subject, message: String) -> Diagnostic {
        let location = subject.finding.location.clone();
        Diagnostic {
            code: self.code,
            severity: self.severity,
            location,
            message,
            related: Vec::new(),
            fixes: Vec::new(),
            recommended: false,
            share: subject.share(),
        }
    }
}

pub(crate) fn check(survey: &Survey) -> Vec<Diagnostic> {
    RULES.iter().flat_map(|rule| (rule.check)(survey)).collect()
}

/// The share of the run from which a loop counts as hot.
const HOT: f64 = 0.05;

/// "this loop", with its share of the run if that was measured.
fn this_loop(subject: &Subject) -> String {
    match subject.profiled.record().map(|record| record.share() * 100.0) {
        Some(percent) if percent >= 9.95 => format!("this loop ({percent:.0}% of the run)"),
        Some(percent) => format!("this loop ({percent:.1}% of the run)"),
        None => "this loop".into(),
    }
}
