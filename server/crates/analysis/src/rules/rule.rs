//! What every rule has, and what it works from.

use parlens_profile::Profile;

use super::diagnostic::{Diagnostic, Severity};
use crate::facts::identity::Naming;
use crate::findings::subject::Subject;
use crate::findings::transaction::TransactionFinding;
use crate::place::{Location, Related};
use crate::rewrite::proposal::{Goal, Proposal};
use crate::teams::fault::Faults;
use crate::transactions::catalogue::Transactions;
use crate::wording::phrase::page;

/// What the rules work from.
pub(crate) struct Survey<'s, 'a, 'r> {
    pub naming: &'s Naming<'s, 'a>,
    pub subjects: &'s [Subject<'a, 'r>],
    pub transactions: &'s Transactions<'s, 'a>,
    pub sized: &'s [TransactionFinding],
    pub profile: Option<&'s Profile>,
    pub all: bool,
    pub teams: &'s Faults<'a>,
    /// The gate is trying an edit, so only the text counts, and not how it is built.
    pub is_trial: bool,
}

pub struct Rule {
    pub code: &'static str,
    pub severity: Severity,
    pub(super) source: &'static str,
    pub(super) check: fn(&Survey) -> Vec<Diagnostic>,
}

impl Rule {
    /// Its page, in Markdown.
    pub fn page(&self) -> String {
        format!("{}\nDefault severity: {}.\n", page(self.code, self.source), self.severity.name())
    }

    /// A diagnostic whose fix, if it has one, is recommended.
    pub(super) fn fault(
        &self,
        location: Location,
        message: String,
        related: Vec<Related>,
        fix: Option<Proposal>,
    ) -> Diagnostic {
        let (code, severity, recommended) = (self.code, self.severity, fix.is_some());
        let fixes = Vec::from_iter(fix.map(|fix| fix.with(Goal::Mends(code, location.clone()))));
        Diagnostic { code, severity, location, message, related, fixes, recommended, share: 0.0 }
    }

    /// A diagnostic at a loop's header.
    pub(super) fn at(&self, subject: &Subject, message: String) -> Diagnostic {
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

/// The share of the run from which a loop counts as hot.
pub(super) const HOT: f64 = 0.05;

/// "this loop", with its share of the run if that was measured.
pub(super) fn this_loop(subject: &Subject) -> String {
    let this = if subject.of.found.is_fork() { "this recursion" } else { "this loop" };
    match subject.profiled.record().map(|record| record.share() * 100.0) {
        Some(percent) if percent >= 9.95 => format!("{this} ({percent:.0}% of the run)"),
        Some(percent) => format!("{this} ({percent:.1}% of the run)"),
        None => this.into(),
    }
}
