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

use parlens_syntax::Unit;

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Severity};
use crate::findings::Survey;
use crate::transactions::calls::{Hazard, Site, called, causes};
use crate::transactions::{Body, Transactions, text, variants};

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
            let fix = per_thread(facts, &same).filter(|fix| fix.edits[0].location.file.path == location.file.path);
            let related = facts.trail(site, &format!("calls `{name}`"));
            found.push(Diagnostic { recommended: false, ..RULE.fault(location, message, related, fix) });
        }
    }
    found
}

/// Whether the generator at a token is compiled wherever a function is. Its own guard does not count.
fn is_in_every_build(unit: &Unit, generator: u32, user: &Body) -> bool {
    let after = unit.functions.iter().find(|function| function.tokens.contains(generator)).map(|own| own.tokens.end);
    after.is_some_and(|after| variants::governs(unit, after, user.function.tokens.start))
}

fn per_thread(facts: &Transactions, sites: &[&Site]) -> Option<Fix> {
    let first = &sites.iter().min_by_key(|site| site.expr.anchor)?.body;
    let (unit, mut edits) = (first.unit, Vec::new());
    for site in sites {
        let call = match facts.library_name(site.body.id, site.expr) {
            "rand" => "thread_random()",
            "random" | "lrand48" => "(long)thread_random()",
            "drand48" => "(thread_random() / 2147483648.0)",
            _ => return None,
        };
        let is_same = facts.aside(&site.body, site.expr.tokens).is_empty()
            && variants::governs(unit, first.function.tokens.start, site.expr.anchor);
        is_same.then_some(())?;
        edits.push(text::replace(site.body.unit, site.expr.tokens, call)?);
    }
    let earlier = unit.tokens.iter().position(|token| token.is("thread_random"));
    let own = ["thread_random", "thread_random_threads", "thread_random_state", "thread_random_mixed"];
    if earlier.is_some() != text::defines(unit, "THREAD_RANDOM") || facts.macro_among(first.id.unit, own).is_some() {
        return None;
    }
    // The generator has a guard, so a second copy further up does no harm.
    if earlier.is_none_or(|at| at as u32 > first.function.tokens.start || !is_in_every_build(unit, at as u32, first)) {
        edits.push(text::above(first, GENERATOR.trim_end())?);
    }
    text::fix("Use a per-thread generator (the sequence of numbers changes)", edits)
}
