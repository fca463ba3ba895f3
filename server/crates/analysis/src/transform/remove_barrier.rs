//! Takes the barrier off data that only one thread touches.
//!
//! A read becomes plain. A write becomes plain if no retry can tell the difference, and otherwise `TM_LOCAL_WRITE`, which
//! takes no lock but is still undone on abort.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     long step = n * 2;
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(step));
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     long step = n * 2;
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, step);
//!     TM_END();
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::transformation::Transformation;
use crate::facts::source_text::written;
use crate::rewrite::edit;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::{Body, Transaction};
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::is_cut;
use crate::transactions::variants::Mention;
use crate::transactions::{dialect, fitness, text};
use parlens_syntax::control::{Access, Barrier, Step};

pub(super) const IT: Transformation =
    Transformation { id: "remove-barrier", source: include_str!("remove_barrier.rs"), remedy: None };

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
        edit::rename(body.unit, write.whole, "", &name)
    };
    near.filter_map(|step| writes(body, step.1)).map(rename).collect()
}

/// Turns a barrier's write into an assignment, also where a macro of the project's own makes it.
pub(crate) fn assign<'a>(facts: &Transactions<'_, 'a>, body: &Body<'a>, write: Access<'a>) -> Option<Proposal> {
    let (unit, call, value, ty) = (body.unit, write.whole, write.value?, &write.place.ty);
    let assignment: &Expr = Intrinsic::of(call)?.1.first()?;
    let tokens = TokenRange::new(assignment.anchor + 1, assignment.tokens.end);
    let is_untyped = |ty: &Type| ty.is_pointer() && ty.target().is_some_and(|to| to.kind == TypeKind::Void);
    let converts = value.ty.is_arithmetic() && ty.is_arithmetic()
        || value.ty.decayed() == ty.decayed()
        || ty.is_pointer() && is_untyped(&value.ty);
    let is_steady = facts.aside(body, TokenRange::single(call.tokens.start)).is_empty();
    (converts && is_steady && fitness::is_discarded(body, call)).then_some(())?;
    let place = written(unit, write.place.tokens).or_else(|| match &write.place.kind {
        ExprKind::Member { base, field, arrow: true } => {
            Some(format!("{}->{}", unit.variable(base.variable()?).name, field.name))
        }
        _ => None,
    })?;
    let value = written(unit, tokens).or_else(|| match value.without_casts().constant() {
        Some(0) if value.ty.is_pointer() && text::defines(unit, "NULL") => Some("NULL".into()),
        _ if unit.span(tokens) == unit.token(tokens.start).expansion => None,
        _ => String::from_utf8(unit.source(unit.span(tokens)).into()).ok(),
    })?;
    Proposal::new(IT.id, "Remove the barrier", vec![edit::replace(unit, call.tokens, format!("{place} = {value}"))?])
}

pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    body: &Body<'a>,
    own: Option<Transaction<'_, 'a>>,
    access: Access<'a>,
    observed: bool,
) -> Option<Proposal> {
    let (unit, call) = (body.unit, access.whole);
    let place = written(unit, access.place.tokens)?;
    facts.aside(body, TokenRange::single(call.tokens.start)).is_empty().then_some(())?;
    if access.value.is_none() {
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
        edits.push(edit::replace(unit, call.tokens, plain)?);
        return Proposal::new(IT.id, "Remove the barrier", edits);
    }
    if let Some(plain) = own.filter(|&own| needs_no_undo(facts, own, access)).and_then(|_| assign(facts, body, access))
    {
        return Some(plain);
    }
    let name = dialect::barrier(unit, Some(call), Intrinsic::LocalWrite, &access.place.ty)?.name;
    Proposal::new(
        IT.id,
        format!("Replace the barrier with {name}, which only keeps the undo"),
        vec![edit::rename(unit, call, "", &name)?],
    )
}
