//! A transaction that begins with `TM_BEGIN_RO` can write shared data.
//!
//! A runtime may keep no read set for a read-only transaction. It must then abort at the first write and
//! start again, or it loses updates. The bundled runtime treats both begins alike, but others do not.
//!
//! ```c
//! TM_BEGIN_RO();
//! TM_SHARED_WRITE(hits, TM_SHARED_READ(hits) + 1);
//! TM_END();
//! ```
//!
//! ## Fix
//!
//! The begin becomes `TM_BEGIN`.

use parlens_syntax::Intrinsic;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::place::Related;
use crate::transactions::calls::causes;
use crate::transform::begin_writable;
use parlens_syntax::control::Barrier;

pub(super) const RULE: Rule = Rule {
    code: "tx-write-in-read-only",
    severity: Severity::Warning,
    source: include_str!("tx_write_in_read_only.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all() {
        let body = transaction.body;
        let read_only = body.step(transaction.region.begin).intrinsic() == Some(Intrinsic::BeginReadOnly);
        let Some(begin) = transaction.begin().filter(|_| read_only) else { continue };
        let sites = facts.sites(transaction, &|site| {
            site.body.step(site.at).access().is_some_and(|access| access.write && access.barrier == Barrier::Shared)
        });
        let fix = begin_writable::propose(transaction);
        for site in causes(&sites) {
            let message = format!(
                "this write{} is in a transaction that is declared read-only: a runtime that trusts that aborts every time, or loses writes",
                facts.route(site)
            );
            let mut related = facts.trail(site, "writes here");
            related.push(Related::new(body.unit, begin.tokens, "it is declared read-only here"));
            found.push(RULE.fault(body.location(site.origin()), message, related, fix.clone()));
        }
    }
    found
}
