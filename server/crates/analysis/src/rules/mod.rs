//! The diagnostics. Each is one file, whose opening comment is its page in the manual.

mod blocked_loop;
mod omp_data_race;
mod parallel_loop;
mod stale_profile;
mod tx_access_outside;
mod tx_needless_barrier;
mod tx_plain_access;
mod tx_raw_allocation;
mod tx_retry_unsafe_local;
mod tx_shared_rng;
mod tx_size;
mod tx_system_call;
mod tx_unbalanced;
mod tx_write_in_read_only;
mod vector_loop;

use crate::diagnostic::{Diagnostic, Fix, Location, Related, Severity};
use crate::findings::{Subject, Survey};

pub struct Rule {
    pub code: &'static str,
    pub severity: Severity,
    source: &'static str,
    check: fn(&Survey) -> Vec<Diagnostic>,
}

pub const RULES: &[Rule] = &[
    parallel_loop::RULE,
    vector_loop::RULE,
    blocked_loop::RULE,
    omp_data_race::RULE,
    stale_profile::RULE,
    tx_system_call::RULE,
    tx_shared_rng::RULE,
    tx_raw_allocation::RULE,
    tx_unbalanced::RULE,
    tx_retry_unsafe_local::RULE,
    tx_access_outside::RULE,
    tx_plain_access::RULE,
    tx_needless_barrier::RULE,
    tx_write_in_read_only::RULE,
    tx_size::RULE,
];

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

    /// A diagnostic whose fix, if it has one, is recommended.
    fn fault(&self, location: Location, message: String, related: Vec<Related>, fix: Option<Fix>) -> Diagnostic {
        let (code, severity, recommended) = (self.code, self.severity, fix.is_some());
        Diagnostic { code, severity, location, message, related, fixes: Vec::from_iter(fix), recommended, share: 0.0 }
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
