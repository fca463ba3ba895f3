//! `TM_SHARED_READ` or `TM_SHARED_WRITE` is used on data that only one thread touches.
//!
//! The barrier costs time, and can conflict with a neighbour in the same stripe. It is reported on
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
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::Rule;
use crate::diagnostic::{Diagnostic, Edit, Fix, Severity};
use crate::findings::Survey;
use crate::program::FunctionId;
use crate::transactions::data::Datum;
use crate::transactions::speculation::Speculation;
use crate::transactions::steps::{Access, Barrier, Step};
use crate::transactions::variants::Mention;
use crate::transactions::{Body, Transaction, Transactions, barrier, dialect, text};

pub(super) const RULE: Rule = Rule {
    code: "tx-needless-barrier",
    severity: Severity::Info,
    source: include_str!("tx_needless_barrier.rs"),
    check,
};

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let unshared = unshared(survey);
    for body in facts.users.iter().filter(|body| body.function.flaw.is_none()) {
        for (at, step) in body.steps() {
            let Some(access) = step.access().filter(|access| access.barrier == Barrier::Shared) else { continue };
            let own =
                body.layout.regions.iter().find(|region| region.holds(at)).map(|region| Transaction { body, region });
            if own.is_none() && !body.layout.regions.is_empty() && !facts.is_enclosed(body.id) {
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
            let fix = remove(facts, body, own, access, proof.is_none());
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

fn is_cut(data: &[Datum]) -> bool {
    data.iter().any(|datum| *datum.origin() == Datum::Cut)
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

/// Whether an aborted attempt's plain write could not be told from none at all.
fn needs_no_undo<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, access: Access) -> bool {
    if access.place.container().is_some_and(|id| of.declares(id)) {
        return true;
    }
    // With nothing read from memory, every attempt makes the same writes.
    let same_each_time = of.steps().all(|(_, step)| match step {
        Step::Access(other) if other.write => true,
        Step::Access(other) => other.place.variable().is_some_and(|id| {
            Some(id) != access.place.container()
                && (of.body.unit.variable(id).is_register() || facts.is_settled(of.body, id))
        }),
        Step::Call(_) | Step::Unreadable => false,
        _ => true,
    });
    let is_fixed = of.extent().is_some_and(|extent| !facts.aside(of.body, extent).acts());
    same_each_time && is_fixed && !facts.is_enclosed(of.body.id) && facts.survivors(of, false).is_empty()
}

/// A runtime may hold a barrier's write back until the commit, where a plain read would miss it. So the
/// writes that a read may follow lose their barriers with it.
fn writes_before_read<'a>(
    facts: &Transactions<'_, 'a>,
    body: &Body<'a>,
    own: Option<Transaction<'_, 'a>>,
    read: Access<'a>,
    observed: bool,
) -> Option<Vec<Edit>> {
    let data = facts.data(body, read.place);
    let writes = |writer: &Body<'a>, step: Step<'a>| {
        step.access().filter(|one| {
            one.write
                && one.barrier == Barrier::Shared
                && facts.data(writer, one.place).iter().any(|a| data.iter().any(|b| facts.overlap(a, b)))
        })
    };
    let elsewhere = facts
        .users
        .iter()
        .any(|other| other.id != body.id && other.steps().any(|step| writes(other, step.1).is_some()));
    let calls = own.is_none_or(|own| own.steps().any(|step| step.1.call().is_some())) || facts.is_enclosed(body.id);
    (!(is_cut(&data) || elsewhere && calls)).then_some(())?;
    let near = body.steps().filter(|step| own.is_none_or(|own| own.region.holds(step.0) || facts.is_enclosed(body.id)));
    let rename = |write: Access<'a>| {
        (observed || facts.needless(body, write).is_some()).then_some(())?;
        let name = dialect::barrier(body.unit, Some(write.whole), Intrinsic::LocalWrite, &write.place.ty)?.name;
        text::rename(body.unit, write.whole, "", &name)
    };
    near.filter_map(|step| writes(body, step.1)).map(rename).collect()
}

fn remove<'a>(
    facts: &Transactions<'_, 'a>,
    body: &Body<'a>,
    own: Option<Transaction<'_, 'a>>,
    access: Access<'a>,
    observed: bool,
) -> Option<Fix> {
    let (unit, call) = (body.unit, access.whole);
    let place = text::written(unit, access.place.tokens)?;
    facts.aside(body, TokenRange::single(call.tokens.start)).is_empty().then_some(())?;
    let Some(value) = access.value else {
        // A barrier that yields a word of another type can go only where its value is converted back at once.
        let is_converted = |node: Node| match node {
            Node::Expr(Expr { kind: ExprKind::Cast(value) | ExprKind::Assign { op: None, value, .. }, ty, .. }) => {
                std::ptr::eq(&**value, call) && ty.kind == call.ty.kind
            }
            _ => false,
        };
        let initialises = |(_, step): (usize, Step)| matches!(step, Step::Declare(id, Some(value)) if std::ptr::eq(value, call) && unit.variable(id).ty.kind == call.ty.kind);
        (dialect::is_typed(unit, call)
            || Node::Stmt(&body.function.body).any(&is_converted)
            || body.steps().any(initialises))
        .then_some(())?;
        // A write that only another build compiles would keep its barrier.
        access.place.root().is_none_or(|id| facts.mention_aside(body, id) < Some(Mention::Changes)).then_some(())?;
        let bare = !matches!(access.place.kind, ExprKind::Deref(_));
        let plain = if bare { place } else { format!("({place})") };
        let mut edits = writes_before_read(facts, body, own, access, observed)?;
        edits.push(text::replace(unit, call.tokens, plain)?);
        return text::fix("Remove the barrier", edits);
    };
    let assignment: &Expr = Intrinsic::of(call)?.1.first()?;
    let converts =
        value.ty.is_arithmetic() && access.place.ty.is_arithmetic() || value.ty.decayed() == access.place.ty.decayed();
    if converts && barrier::is_discarded(body, call) && own.is_some_and(|own| needs_no_undo(facts, own, access)) {
        let value = text::written(unit, TokenRange::new(assignment.anchor + 1, assignment.tokens.end))?;
        return text::fix("Remove the barrier", vec![text::replace(unit, call.tokens, format!("{place} = {value}"))?]);
    }
    let name = dialect::barrier(unit, Some(call), Intrinsic::LocalWrite, &access.place.ty)?.name;
    text::fix(
        format!("Replace the barrier with {name}, which only keeps the undo"),
        vec![text::rename(unit, call, "", &name)?],
    )
}
