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

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Severity};
use crate::findings::Survey;
use crate::transactions::calls::{Hazard, Site, called, causes};
use crate::transactions::text;

pub(super) const RULE: Rule =
    Rule { code: "tx-shared-rng", severity: Severity::Warning, source: include_str!("tx_shared_rng.rs"), check };

const GENERATOR: &str = include_str!("../transactions/thread_random.h");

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
            let fix = per_thread(&same).filter(|fix| fix.edits[0].location.file.path == location.file.path);
            let related = facts.trail(site, &format!("calls `{name}`"));
            found.push(Diagnostic { recommended: false, ..RULE.fault(location, message, related, fix) });
        }
    }
    found
}

fn per_thread(sites: &[&Site]) -> Option<Fix> {
    let first = &sites.iter().min_by_key(|site| site.expr.anchor)?.body;
    let (unit, mut edits) = (first.unit, Vec::new());
    for site in sites {
        let call = match called(site.expr) {
            "rand" => "thread_random()",
            "random" | "lrand48" => "(long)thread_random()",
            "drand48" => "(thread_random() / 2147483648.0)",
            _ => return None,
        };
        edits.push(text::replace(site.body.unit, site.expr.tokens, call)?);
    }
    let earlier = unit.tokens.iter().position(|token| token.is("thread_random"));
    if earlier.is_some() != text::defines(unit, "THREAD_RANDOM") {
        return None;
    }
    // The generator has a guard, so a second copy further up does no harm.
    if earlier.is_none_or(|at| at as u32 > first.function.tokens.start) {
        edits.push(text::above(first, GENERATOR.trim_end())?);
    }
    text::fix("Use a per-thread generator (the sequence of numbers changes)", edits)
}
