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
//! ## Fix
//!
//! The variable is saved before the begin and restored at the start of each attempt.

use parlens_syntax::Intrinsic;
use parlens_syntax::ir::VariableId;

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Related, Severity};
use crate::edit;
use crate::findings::Survey;
use crate::transactions::{Transaction, retry, text};

pub(super) const RULE: Rule = Rule {
    code: "tx-retry-unsafe-local",
    severity: Severity::Warning,
    source: include_str!("tx_retry_unsafe_local.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all() {
        let body = transaction.body;
        for survivor in facts.survivors(transaction, false) {
            let name = body.unit.variable(survivor.variable).name;
            let message = format!(
                "an abort does not undo this change to `{name}`, so the retry starts from the aborted attempt's value"
            );
            let read = Related::new(body.unit, survivor.read.tokens, format!("the stale `{name}` is read here"));
            let related = Vec::from_iter((survivor.read.anchor != survivor.write.anchor).then_some(read));
            found.push(RULE.fault(
                body.location(survivor.write),
                message,
                related,
                restore(transaction, survivor.variable),
            ));
        }
    }
    found
}

fn restore(of: Transaction, id: VariableId) -> Option<Fix> {
    let (unit, call) = (of.body.unit, of.begin().filter(|call| Intrinsic::of(call).is_some())?);
    let begin = text::item_of(of.body, call)?;
    // Each transaction of a function has a name of its own, so that their fixes can be applied together.
    let name = unit.variable(id).name;
    let rank = of.body.layout.regions.iter().take_while(|other| other.begin != of.region.begin).count();
    let wish = if rank == 0 { format!("{name}_at_begin") } else { format!("{name}_at_begin_{}", rank + 1) };
    let (saves, restore) = retry::restoration(of.body, id, begin.tokens.start, &wish, &mut Vec::new())?;
    let edits =
        vec![edit::lines_before(unit, begin.tokens.start, &saves)?, edit::lines_after(unit, begin.tokens, &[restore])?];
    text::fix(format!("Restore `{name}` at the start of each attempt"), edits)
}
