//! A local that an attempt changes keeps its new value after an abort, and the retry depends on it.
//!
//! A retry is a jump back to the begin. Nothing restores a local, so a sum counts an aborted attempt
//! twice, and a flag stays set although the attempt that commits never set it.
//!
//! ```c
//! long got = 0;
//! TM_BEGIN();
//! got += TM_SHARED_READ(slot);
//! TM_END();
//! ```
//!
//! It is reported once for each variable, at its first such write. A local that every attempt sets
//! before use, or that is written with `TM_LOCAL_WRITE`, is safe. `PARLENS_STM_ABORT_ONCE=1` shows the
//! fault on one thread.
//!
//! An update that builds on the old value is also reported where it goes through a pointer, lies in a callee, or is
//! made by `rand_r` or its kin.
//!
//! ## Fix
//!
//! The variable is saved in a `volatile` copy before the begin, and restored at the start of each attempt. An update
//! through a pointer becomes `TM_LOCAL_WRITE`, if the data is proven to be one thread's and the runtime undoes that.
//!
//! A program may count its attempts on purpose, and would hang if the count were restored. So there is no fix for a
//! `volatile` variable or before a `TM_RESTART`, unless the variable only sums what the attempt reads. A `volatile`
//! count in a transaction that restarts itself is not reported.

use parlens_syntax::ir::VariableId;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use super::tx_plain_access;
use crate::place::Related;
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::Unrestored;
use crate::transactions::updates::Updates;
use crate::transform::{restore_local, undo_write};
use crate::wording::phrase::with_reason;

pub(super) const RULE: Rule = Rule {
    code: "tx-retry-unsafe-local",
    severity: Severity::Warning,
    source: include_str!("tx_retry_unsafe_local.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let (mut updates, is_plain_access) = (Updates::new(facts), tx_plain_access::reporter(facts));
    let message = |name: &str, route: &str, fix: &Result<Proposal, Unrestored>| {
        let message = format!(
            "an abort does not undo this change to `{name}`{route}so the retry starts from the aborted attempt's value"
        );
        let why = |why: &Unrestored| match *why {
            Unrestored::Counts => "the program may be counting its attempts on purpose",
            Unrestored::Because(why) => why,
        };
        with_reason(message, fix.as_ref().err().map(why))
    };
    for transaction in facts.all() {
        let (body, survivors) = (transaction.body, facts.survivors(transaction, false));
        let is_meant = |fix: &Result<Proposal, Unrestored>, ty: &parlens_syntax::types::Type| {
            matches!(fix, Err(Unrestored::Counts)) && ty.qualifiers.volatile && !facts.restarts(transaction).is_empty()
        };
        for survivor in &survivors {
            let (variable, fix) =
                (body.unit.variable(survivor.variable), restore_local::propose(facts, transaction, survivor.variable));
            let name = variable.name;
            let read = Related::new(body.unit, survivor.read.tokens, format!("the stale `{name}` is read here"));
            let related = Vec::from_iter((survivor.read.anchor != survivor.write.anchor).then_some(read));
            if !is_meant(&fix, &variable.ty) {
                found.push(RULE.fault(body.location(survivor.write), message(&name, ", ", &fix), related, fix.ok()));
            }
        }
        let mut variables: Vec<VariableId> = survivors.iter().map(|known| known.variable).collect();
        let mut places: Vec<u32> = survivors.iter().map(|known| known.write.anchor).collect();
        for update in updates.repeated(transaction) {
            let (site, origin) = (&update.site, update.site.origin());
            if update.variable.is_some_and(|id| variables.contains(&id))
                || places.contains(&origin.anchor)
                || is_plain_access(site)
            {
                continue;
            }
            variables.extend(update.variable);
            places.push(origin.anchor);
            let fix = match update.variable {
                Some(id) => restore_local::propose(facts, transaction, id),
                None => undo_write::propose(facts, transaction, &update),
            };
            let name = match site.body.unit.text(update.place.tokens) {
                name if site.body.step(site.at).access().is_some() || update.place.ty.is_array() => name,
                name => name.strip_prefix('&').map_or_else(|| format!("*{name}"), String::from),
            };
            let route = if site.chain.is_empty() { ", ".into() } else { facts.route(site) + " " };
            if !is_meant(&fix, &update.place.ty) {
                let related = facts.trail(site, "changes it here");
                found.push(RULE.fault(body.location(origin), message(&name, &route, &fix), related, fix.ok()));
            }
        }
    }
    found
}
