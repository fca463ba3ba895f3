//! `rand`, or another generator that all threads share, can run in a transaction.
//!
//! `rand` and `random` take a lock, which serialises the threads. `drand48` and its kin race instead.
//! Moving the call before the begin does not help; a generator for each thread does.
//!
//! ```c
//! TM_BEGIN();
//! TM_SHARED_WRITE(slot[rand() % 64], 1);
//! TM_END();
//! ```
//!
//! ## Fix
//!
//! Calls of `rand`, `random`, `lrand48` and `drand48` become calls of a small per-thread generator,
//! which is added to the file. The sequence of numbers changes and `srand` no longer affects it, so
//! `parlens fix` applies this only when it is given the line.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::library::Hazard;
use crate::transactions::calls::{Site, called, causes};
use crate::transform::per_thread_generator;

pub(super) const RULE: Rule =
    Rule { code: "tx-shared-rng", severity: Severity::Warning, source: include_str!("tx_shared_rng.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all() {
        let sites = facts.hazards(transaction, &[Hazard::Random]);
        for site in causes(&sites) {
            let (name, location) = (called(site.expr), transaction.body.location(site.origin()));
            let message = format!(
                "`{name}`{} uses one generator for all threads: it serialises them, and every abort draws again",
                facts.route(site)
            );
            let same: Vec<&Site> = sites.iter().filter(|other| other.origin().anchor == site.origin().anchor).collect();
            let fix = per_thread_generator::propose(facts, &same)
                .filter(|fix| fix.edits[0].location.file.path == location.file.path);
            let related = facts.trail(site, &format!("calls `{name}`"));
            found.push(Diagnostic { recommended: false, ..RULE.fault(location, message, related, fix) });
        }
    }
    found
}
