//! `TM_SHARED_READ` or `TM_SHARED_WRITE` is used on data that only one thread touches.
//!
//! The barrier costs time, and can conflict with a neighbour in the same stripe. It is reported only on
//! proof from the source:
//!
//! - a local or thread-local variable whose address no other thread gets;
//! - a block that only one local pointer knows;
//! - a global array that the threads divide by their numbers, in blocks or in turns.
//!
//! ```c
//! long low = n * id / threads, high = n * (id + 1) / threads;
//! TM_BEGIN();
//! for (long j = low; j < high; j++) TM_SHARED_WRITE(counter[j], 3 + j);
//! TM_END();
//! ```
//!
//! A thread's number is `omp_get_thread_num()`, STAMP's `thread_getId()`, or the loop counter that
//! `pthread_create` passes.
//!
//! ## Fix
//!
//! A read becomes plain. A write becomes plain if no retry can tell the difference, and otherwise
//! `TM_LOCAL_WRITE`, which takes no lock but is still undone on abort.

use parlens_syntax::ir::Expr;
use parlens_syntax::{Intrinsic, TokenRange};

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Severity};
use crate::findings::Survey;
use crate::transactions::steps::{Access, Barrier, Step};
use crate::transactions::{Body, Transaction, Transactions, barrier, text};

pub(super) const RULE: Rule = Rule {
    code: "tx-needless-barrier",
    severity: Severity::Info,
    source: include_str!("tx_needless_barrier.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for body in facts.users.iter().filter(|body| body.function.flaw.is_none()) {
        for (at, step) in body.steps() {
            let Some(access) = step.access().filter(|access| access.barrier == Barrier::Shared) else { continue };
            let own =
                body.layout.regions.iter().find(|region| region.holds(at)).map(|region| Transaction { body, region });
            if own.is_none() && !body.layout.regions.is_empty() && !facts.is_enclosed(body.id) {
                continue;
            }
            let Some(why) = facts.needless(body, access) else { continue };
            let message = format!("this barrier only costs time: {why}");
            found.push(RULE.fault(body.location(access.whole), message, Vec::new(), remove(facts, body, own, access)));
        }
    }
    found
}

/// Whether an aborted attempt's plain write could not be told from none at all.
fn needs_no_undo<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, access: Access) -> bool {
    let root = access.place.root();
    if access.place.container().is_some_and(|id| of.declares(id)) {
        return true;
    }
    // With nothing read from memory, every attempt makes the same writes.
    let same_each_time = of.steps().all(|(_, step)| match step {
        Step::Access(other) if other.write => true,
        Step::Access(other) => other.place.variable().is_some_and(|id| {
            (Some(id) != root || !access.place.container().is_some_and(|own| own == id))
                && (of.body.unit.variable(id).is_register() || facts.is_settled(of.body, id))
        }),
        Step::Call(_) | Step::Unreadable => false,
        _ => true,
    });
    same_each_time && !facts.is_enclosed(of.body.id) && facts.survivors(of, false).is_empty()
}

fn remove<'a>(
    facts: &Transactions<'_, 'a>,
    body: &Body<'a>,
    own: Option<Transaction<'_, 'a>>,
    access: Access<'a>,
) -> Option<Fix> {
    let (unit, call) = (body.unit, access.whole);
    let place = text::written(unit, access.place.tokens)?;
    let Some(value) = access.value else {
        let bare = !matches!(access.place.kind, parlens_syntax::ir::ExprKind::Deref(_));
        let plain = if bare { place } else { format!("({place})") };
        return text::fix("Remove the barrier", vec![text::replace(unit, call.tokens, plain)?]);
    };
    let assignment: &Expr = Intrinsic::of(call)?.1.first()?;
    let converts =
        value.ty.is_arithmetic() && access.place.ty.is_arithmetic() || value.ty.decayed() == access.place.ty.decayed();
    if converts && barrier::is_discarded(body, call) && own.is_some_and(|own| needs_no_undo(facts, own, access)) {
        let value = text::written(unit, TokenRange::new(assignment.anchor + 1, assignment.tokens.end))?;
        return text::fix("Remove the barrier", vec![text::replace(unit, call.tokens, format!("{place} = {value}"))?]);
    }
    let name = text::spelling_beside(unit, call, Intrinsic::LocalWrite, text::suffix(&access.place.ty))?;
    text::fix(
        format!("Replace the barrier with {name}, which only keeps the undo"),
        vec![text::rename(unit, call, "", &name)?],
    )
}
