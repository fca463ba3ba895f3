//! A transaction touches, without a barrier, data that transactions write.
//!
//! A plain read is not checked at the commit and can see another thread's uncommitted value. A plain
//! write is not undone on abort and is not ordered with other writers, so updates are lost.
//!
//! ```c
//! TM_BEGIN();
//! TM_SHARED_WRITE(total, total + n);
//! TM_END();
//! ```
//!
//! Variables are matched by name, and members by their struct. A plain write to a global scalar is
//! reported even if no barrier writes it. Locals, and blocks that the thread has just allocated, are
//! left alone. Use `// parlens: ignore(tx-plain-access)` where a stale read is intended.
//!
//! ## Fix
//!
//! The plain accesses of the transaction get their barriers together. There is no fix in a callee, in a
//! macro's argument, or for data that is not an aligned scalar of at most 8 bytes. On another runtime than the
//! bundled one, such as TL2, a barrier moves a whole word, so only 8-byte integers and pointers get one.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, Origin};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::Effect;
use crate::place::Related;
use crate::transactions::calls::{Site, called};
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::{Datum, argument};
use crate::transactions::dialect;
use crate::transform::add_barriers;
use crate::wording::phrase::with_reason;
use parlens_syntax::control::{Access, Barrier, Step};

pub(super) const RULE: Rule =
    Rule { code: "tx-plain-access", severity: Severity::Warning, source: include_str!("tx_plain_access.rs"), check };

/// Data that a barrier writes, with the place of that barrier.
struct Written {
    datum: Datum,
    function: FunctionId,
    place: Related,
}

/// A plain access to report: its place, whether it writes, and the barrier that it disagrees with.
type Fault<'w, 'a> = (&'a Expr, bool, Option<&'w Written>);

fn written(facts: &Transactions) -> Vec<Written> {
    let mut written = Vec::new();
    for body in &facts.users {
        for access in body.steps().filter_map(|step| step.1.access()) {
            if access.write && access.barrier == Barrier::Shared && facts.needless(body, access).is_none() {
                let place = Related::new(body.unit, access.whole.tokens, "a transaction writes it here");
                let data = facts.data(body, access.place).into_iter();
                written.extend(data.map(|datum| Written { datum, function: body.id, place: place.clone() }));
            }
        }
    }
    written
}

fn fault<'w, 'a>(facts: &Transactions<'_, 'a>, written: &'w [Written], site: &Site<'a>) -> Option<Fault<'w, 'a>> {
    let body = &site.body;
    let writer = |data: Vec<Datum>| {
        let from = site.chain.first().map_or(body.id, |link| link.0);
        written
            .iter()
            .find(|one| data.iter().any(|datum| facts.overlap(datum, &one.datum)) && facts.linked(from, one.function))
    };
    match body.step(site.at) {
        _ if site.is_nested() => None,
        Step::Access(access) if facts.is_captured(body, site.at, access) => None,
        Step::Access(access) if access.barrier == Barrier::Plain && !facts.seems_own(site, access.place) => {
            let writer = writer(facts.data(body, access.place));
            let indexed = Node::Expr(access.place).any_expr(&|part| part.ty.is_array());
            let changes = access.whole.assigned().is_some();
            let global = changes && access.place.container().is_some() && !indexed;
            (writer.is_some() || global).then_some((access.place, changes, writer))
        }
        Step::Call(call) => {
            let Callee::Library(Effect::Memory(touches)) = facts.program.target(body.id.unit, call)? else {
                return None;
            };
            touches.iter().find_map(|touch| {
                let pointer = argument(call, touch.argument).filter(|pointer| !facts.seems_to_own(site, pointer))?;
                Some((pointer, touch.write, Some(writer(facts.pointees(body, pointer))?)))
            })
        }
        _ => None,
    }
}

/// Whether this rule reports the access at a site.
pub(super) fn reporter<'f, 'a>(facts: &'f Transactions<'_, 'a>) -> impl Fn(&Site<'a>) -> bool + 'f {
    let written = written(facts);
    move |site| fault(facts, &written, site).is_some()
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let written = written(facts);
    for transaction in facts.all() {
        let mut sites = facts.sites(transaction, &|site| fault(facts, &written, site).is_some() && !is_asserted(site));
        let fix = sites.first().and_then(|_| add_barriers::for_all(facts, transaction, &sites));
        // `x = x + 1` is one cause, reported at the assignment.
        sites.sort_by_key(|site| (site.origin().tokens.start, std::cmp::Reverse(site.origin().tokens.end)));
        let mut covered = 0;
        for site in &sites {
            let Some((place, changes, writer)) = fault(facts, &written, site) else { continue };
            if site.origin().tokens.start < covered {
                continue;
            }
            covered = site.origin().tokens.end;
            let (place, route) = (site.body.unit.text(place.tokens), facts.route(site));
            let message = if changes {
                format!(
                    "`{place}`{route} is written without a barrier: an abort does not undo it, and other threads' writes can be lost"
                )
            } else {
                format!(
                    "`{place}`{route} is read without a barrier, though transactions write it: the value can be stale or uncommitted"
                )
            };
            let mut related = facts.trail(site, "touches it here");
            related.extend(writer.map(|writer| writer.place.clone()));
            let own = site.body.step(site.at).access().filter(|_| site.chain.is_empty());
            // A read can have its barrier alone.
            let alone = || add_barriers::propose(facts, transaction, &[own.filter(|_| !changes)?]);
            let fix = fix.clone().filter(|_| own.is_some()).or_else(alone);
            let lacks = |one: Access| {
                dialect::barrier(site.body.unit, transaction.begin(), Intrinsic::Read, &one.place.ty).is_none()
            };
            let message = match own.filter(|&one| fix.is_none() && lacks(one)) {
                Some(_) => with_reason(message, Some("this runtime's barriers are not known to take its type")),
                None => message,
            };
            found.push(RULE.fault(transaction.body.location(site.origin()), message, related, fix));
        }
    }
    found
}

/// Whether an access is part of an `assert`, which deserves no warning.
fn is_asserted(site: &Site) -> bool {
    let fails = |node: Node| node.any_expr(&|call| called(call).starts_with("__assert"));
    let tests = |condition: &Expr| condition.tokens.contains(site.expr.anchor);
    let hidden = |token| site.body.unit.token(token).origin == Origin::MacroBody;
    Node::Stmt(&site.body.function.body).any(&|node| match node {
        Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, tokens }) => {
            tests(condition) && hidden(tokens.start) && fails(node)
        }
        Node::Expr(Expr { kind: ExprKind::Conditional { condition, .. }, .. }) => tests(condition) && fails(node),
        _ => false,
    })
}
