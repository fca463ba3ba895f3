//! `TM_SHARED_READ` or `TM_SHARED_WRITE` is used on data that only one thread touches.
//!
//! The barrier costs time, and can conflict with a neighbour in the same stripe. It is reported on
//! proof from the source:
//!
//! - a local or thread-local variable whose address no other thread gets;
//! - a block that only one local pointer knows;
//! - a write to a block from `TM_MALLOC`, before the attempt has handed it on or used a barrier on that place;
//! - a global array that the threads divide by their numbers, in blocks or in turns.
//!
//! ```c
//! long low = n * id / threads, high = n * (id + 1) / threads;
//! TM_BEGIN();
//! for (long j = low; j < high; j++) TM_SHARED_WRITE(counter[j], 3 + j);
//! TM_END();
//! ```
//!
//! A thread's number is `omp_get_thread_num()`, a function that only returns it, or the loop counter that
//! `pthread_create` passes.
//!
//! It is also reported, and the message says so, where `parlens profile` saw several threads run the barrier and no
//! address of it reached by two of them. Another input may differ, so that fix is applied only when asked for.
//! A barrier is never reported so if shared data decides its address or whether it runs: an attempt that is going
//! to abort can then touch another thread's data, whatever the profiled runs did.
//!
//! ## Fix
//!
//! A read becomes plain. A write becomes plain if no retry can tell the difference, and otherwise
//! `TM_LOCAL_WRITE`, which takes no lock but is still undone on abort. TL2 and its kin do not undo it, so there
//! such a write keeps its barrier.

use parlens_syntax::ir::{Expr, ExprKind};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::ids::FunctionId;
use crate::transactions::body::{Body, Transaction};
use crate::transactions::calls::called;
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::is_cut;
use crate::transactions::speculation::Speculation;
use crate::transform::remove_barrier;
use parlens_syntax::control::{Access, Barrier};

pub(super) const RULE: Rule = Rule {
    code: "tx-needless-barrier",
    severity: Severity::Info,
    source: include_str!("tx_needless_barrier.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let unshared = unshared(survey);
    // In an ordered loop a barrier also keeps a stale attempt from writing astray.
    let is_ordered =
        |body: &Body| body.steps().filter_map(|step| step.1.call()).any(|call| called(call) == "parlens_stm_next");
    let ordered = Vec::from_iter(facts.users.iter().filter(|body| is_ordered(body)).map(|body| body.id));
    let runs_ahead =
        |id| ordered.iter().any(|&own| own == id || facts.program.closure(own).iter().any(|callee| callee == id));
    for body in facts.users.iter().filter(|body| body.function.flaw.is_none() && !runs_ahead(body.id)) {
        for (at, step) in body.steps() {
            let Some(access) = step.access().filter(|access| access.barrier == Barrier::Shared) else { continue };
            let own =
                body.layout.regions.iter().find(|region| region.holds(at)).map(|region| Transaction { body, region });
            if own.is_none() && !body.layout.regions.is_empty() && !facts.is_enclosed(body.id) {
                continue;
            }
            if facts.is_captured(body, at, access) {
                let message =
                    "this barrier only costs time: the attempt has allocated the block, and not yet handed it on";
                let fix = remove_barrier::assign(facts, body, access);
                found.push(RULE.fault(body.location(access.whole), message.into(), Vec::new(), fix));
                continue;
            }
            let proof = facts.needless(body, access);
            let message = match &proof {
                Some(why) => format!("this barrier only costs time: {why}"),
                None if is_observed(facts, &unshared, body, access) => {
                    "this barrier only cost time in the profiled runs: each of its addresses was touched by one thread. \
                     That is observed, not proven, and other inputs may share them"
                        .into()
                }
                None => continue,
            };
            let fix = remove_barrier::propose(facts, body, own, access, proof.is_none());
            let fault = RULE.fault(body.location(access.whole), message, Vec::new(), fix);
            found.push(Diagnostic { recommended: fault.recommended && proof.is_some(), ..fault });
        }
    }
    found
}

/// The barriers that the profile shows with one thread for each address, by their functions and tokens.
fn unshared(survey: &Survey) -> Vec<(FunctionId, u32)> {
    let mut found = Vec::new();
    let records =
        survey.profile.iter().flat_map(|profile| &profile.barriers).filter(|record| !record.tokens.is_empty());
    for record in records {
        for body in survey.transactions.users.iter().filter(|body| body.function.name == record.key.function.as_str()) {
            if survey.naming.function_key(body.id) == record.key {
                found.extend(
                    record.tokens.iter().map(|token| (body.id, body.function.tokens.start.saturating_add(*token))),
                );
            }
        }
    }
    found
}

/// Whether the profile vouches for a barrier and for every other on the same data. One that never ran is no evidence.
fn is_observed<'a>(
    facts: &Transactions<'_, 'a>,
    unshared: &[(FunctionId, u32)],
    body: &Body<'a>,
    access: Access<'a>,
) -> bool {
    if !unshared.contains(&(body.id, access.whole.anchor)) {
        return false;
    }
    let (data, speculation) = (facts.data(body, access.place), Speculation { facts, unshared });
    let is_vouched = |user: &Body<'a>, at: usize, one: Access<'a>| {
        let mut operands = Vec::new();
        address_operands(one.place, &mut operands);
        unshared.contains(&(user.id, one.whole.anchor))
            && one.place.root().is_none_or(|id| facts.mention_aside(user, id).is_none())
            && !speculation.decides(user, at, &operands, &mut Default::default())
    };
    !is_cut(&data)
        && facts.users.iter().all(|other| {
            other.steps().filter_map(|(at, step)| Some((at, step.access()?))).all(|(at, one)| {
                let own = facts.data(other, one.place);
                let is_same = std::ptr::eq(one.whole, access.whole)
                    || is_cut(&own)
                    || own.iter().any(|a| data.iter().any(|b| facts.overlap(a, b)));
                one.barrier != Barrier::Shared || !is_same || is_vouched(other, at, one)
            })
        })
}

/// The values that a place's address is made from.
fn address_operands<'e>(place: &'e Expr, found: &mut Vec<&'e Expr>) {
    let (ExprKind::Member { base, .. } | ExprKind::Index { base, .. } | ExprKind::Deref(base)) = &place.kind else {
        return;
    };
    if let ExprKind::Index { index, .. } = &place.kind {
        found.push(index);
    }
    if base.ty.is_pointer() { found.push(base) } else { address_operands(base, found) }
}
