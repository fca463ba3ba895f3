//! `malloc`, `free` or one of their kin can run in a transaction.
//!
//! An abort does not give back a block from `malloc`, so each one leaks it. `free` is worse: the retry
//! frees the block again, and other transactions may still be reading it.
//!
//! ```c
//! TM_BEGIN();
//! node = TM_SHARED_READ(head);
//! TM_SHARED_WRITE(head, TM_SHARED_READ(node->next));
//! free(node);
//! TM_END();
//! ```
//!
//! ## Fix
//!
//! `malloc` and `free` become `TM_MALLOC` and `TM_FREE`. All the calls of one transaction change
//! together, since a plain `free` of a block that the abort gives back would free it twice.
//!
//! There is no fix for `calloc`, `realloc` or `strdup`, for a callee without barriers of its own, or
//! where a plain store, a function out of sight or code under an `#if` could keep or free a block that an abort
//! gives back.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::library::Hazard;
use crate::transactions::calls::{Site, called, causes};
use crate::transform::transactional_allocation;

pub(super) const RULE: Rule = Rule {
    code: "tx-raw-allocation",
    severity: Severity::Warning,
    source: include_str!("tx_raw_allocation.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all() {
        let mut sites = facts.hazards(transaction, &[Hazard::Allocate, Hazard::Free]);
        // A callee that both allocates and frees may only be growing a buffer, so it is the last to be shown.
        let has = |site: &Site, hazard| {
            site.body
                .steps()
                .filter_map(|step| step.1.call())
                .any(|call| facts.hazard(site.body.id, call) == Some(hazard))
        };
        sites.sort_by_cached_key(|site| has(site, Hazard::Allocate) && has(site, Hazard::Free));
        let fix = sites.first().and_then(|_| transactional_allocation::propose(facts, transaction, &sites));
        for site in causes(&sites) {
            let harm = match facts.hazard(site.body.id, site.expr) {
                Some(Hazard::Free) => {
                    "the retry frees the block again, and other threads may still read it; use `TM_FREE`"
                }
                _ => "each abort can leak the block; use `TM_MALLOC`",
            };
            let name = called(site.expr);
            let message = format!("`{name}`{} is not undone on abort: {harm}", facts.route(site));
            let related = facts.trail(site, &format!("calls `{name}`"));
            found.push(RULE.fault(transaction.body.location(site.origin()), message, related, fix.clone()));
        }
    }
    found
}
