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

use parlens_syntax::Intrinsic;
use parlens_syntax::ir::VariableId;

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Related, Severity};
use crate::edit;
use crate::findings::Survey;
use crate::transactions::calls::{Hazard, Site};
use crate::transactions::steps::{Access, Barrier};
use crate::transactions::updates::{Update, Updates};
use crate::transactions::{Transaction, Transactions, barrier, dialect, restore, text};

pub(super) const RULE: Rule = Rule {
    code: "tx-retry-unsafe-local",
    severity: Severity::Warning,
    source: include_str!("tx_retry_unsafe_local.rs"),
    check,
};

const COUNTS: &str = "the program may be counting its attempts on purpose";

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let (mut updates, is_plain_access) = (Updates::new(facts), super::tx_plain_access::reporter(facts));
    let message = |name: &str, route: &str, fix: &Result<Fix, &str>| {
        let message = format!(
            "an abort does not undo this change to `{name}`{route}so the retry starts from the aborted attempt's value"
        );
        text::with_reason(message, fix)
    };
    for transaction in facts.all() {
        let (body, survivors) = (transaction.body, facts.survivors(transaction, false));
        let is_meant = |fix: &Result<Fix, &str>, ty: &parlens_syntax::types::Type| {
            matches!(fix, Err(COUNTS)) && ty.qualifiers.volatile && !facts.restarts(transaction).is_empty()
        };
        for survivor in &survivors {
            let (variable, fix) =
                (body.unit.variable(survivor.variable), restored(facts, transaction, survivor.variable));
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
                Some(id) => restored(facts, transaction, id),
                None => undone(facts, transaction, &update),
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

fn restored<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, id: VariableId) -> Result<Fix, &'static str> {
    let (unit, name) = (of.body.unit, of.body.unit.variable(id).name);
    if facts.may_count_attempts(of, id) {
        return Err(COUNTS);
    } else if !unit.variable(id).ty.innermost_element().is_arithmetic()
        && !facts.hazards(of, &[Hazard::Free]).is_empty()
    {
        return Err("the old value may point to a block that the aborted attempt has freed");
    } else if !restore::stays_in_block(of) {
        return Err("the transaction runs on outside the block of its begin, where a copy would not last");
    } else if of
        .begin()
        .is_some_and(|call| facts.is_shared_by_team(of.body, id, call.anchor) && unit.variable(id).is_local())
        || !unit.variable(id).ty.is_scalar() && facts.may_reach_threads(of.body, id)
    {
        return Err("another thread may have its address, and restoring it could undo that thread's write");
    }
    let fix = || {
        let begin = text::item_of(of.body, of.begin().filter(|call| Intrinsic::of(call).is_some())?)?;
        // Each transaction of a function has a name of its own, so that their fixes can be applied together.
        let rank = of.body.layout.regions.iter().take_while(|other| other.begin != of.region.begin).count();
        let wish = if rank == 0 { format!("{name}_at_begin") } else { format!("{name}_at_begin_{}", rank + 1) };
        let (saves, restore) = restore::restoration(of.body, id, begin.tokens.start, &wish, &mut Vec::new())?;
        let edits = vec![
            edit::lines_before(unit, begin.tokens.start, &saves)?,
            edit::lines_after(unit, begin.tokens, &[restore])?,
        ];
        text::fix(format!("Restore `{name}` at the start of each attempt"), edits)
    };
    fix().ok_or("it cannot be copied at the begin, in every build")
}

/// Gives the transaction's plain writes to an update's data the undo of a local write.
fn undone<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, update: &Update<'a>) -> Result<Fix, &'static str> {
    let (body, site) = (of.body, &update.site);
    if !facts.restarts(of).is_empty() || update.place.ty.qualifiers.volatile {
        return Err(COUNTS);
    } else if !site.chain.is_empty() || body.step(site.at).access().is_none() {
        return Err("the change is made in a callee");
    } else if facts.privacy(body, update.place).is_none() {
        return Err("the data is not proven to be one thread's");
    }
    let data = facts.data(body, update.place);
    let writes = facts.sites(of, &|other| {
        let is_same =
            |one: Access| facts.data(&other.body, one.place).iter().any(|a| data.iter().any(|b| facts.overlap(a, b)));
        other.body.step(other.at).access().is_some_and(|one| one.write && one.barrier == Barrier::Plain && is_same(one))
    });
    let fix = || {
        let is_own = |other: &Site| other.chain.is_empty() && !body.layout.closed[other.at];
        (writes.iter().all(is_own) && !facts.aside(body, of.extent()?).acts()).then_some(())?;
        let accesses: Vec<_> =
            writes.iter().filter_map(|other| Some((body.step(other.at).access()?, Barrier::Local))).collect();
        let spell = |intrinsic, ty: &_| dialect::barrier(body.unit, of.begin(), intrinsic, ty);
        let edits = barrier::add(body, &accesses, &spell).ok().filter(|edits| !edits.is_empty())?;
        text::fix("Have an abort undo the write", edits)
    };
    fix().ok_or("not every write to it can become a local write that this runtime undoes")
}
