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

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Related, Severity};
use crate::findings::Survey;
use crate::library::Effect;
use crate::program::{Callee, FunctionId};
use crate::transactions::calls::{Site, called};
use crate::transactions::data::{Datum, argument};
use crate::transactions::steps::{Access, Barrier, Step};
use crate::transactions::{Transaction, Transactions, barrier, dialect, text, variants};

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
        let fix = sites.first().and_then(|_| add_all(facts, transaction, &sites));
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
            let alone = || add(facts, transaction, &[own.filter(|_| !changes)?]);
            let fix = fix.clone().filter(|_| own.is_some()).or_else(alone);
            let lacks = |one: Access| {
                dialect::barrier(site.body.unit, transaction.begin(), Intrinsic::Read, &one.place.ty).is_none()
            };
            let message = match own.filter(|&one| fix.is_none() && lacks(one)) {
                Some(_) => text::with_reason(message, &Err("this runtime's barriers are not known to take its type")),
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

/// Adds all the barriers of a transaction's own text. A runtime may hold a write back until the commit,
/// so a write gets its barrier only together with every other access to its data.
fn add_all<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, faults: &[Site<'a>]) -> Option<Fix> {
    let access = |site: &Site<'a>| site.body.step(site.at).access().filter(|one| one.barrier == Barrier::Plain);
    let mut accesses: Vec<_> = faults.iter().filter(|site| site.chain.is_empty()).filter_map(access).collect();
    let changed: Vec<Datum> =
        accesses.iter().filter(|one| one.write).flat_map(|one| facts.data(of.body, one.place)).collect();
    let others = facts.sites(of, &|site| {
        access(site).is_some_and(|one| {
            let data = || facts.data(&site.body, one.place);
            !changed.is_empty()
                && !facts.seems_own(site, one.place)
                && data().iter().any(|a| changed.iter().any(|b| facts.overlap(a, b)))
        })
    });
    others.iter().all(|site| site.chain.is_empty()).then_some(())?;
    accesses.extend(others.iter().filter_map(access));
    let is_named_aside = |one: &Access| {
        let root = one.place.root().filter(|_| one.write).zip(of.extent());
        root.is_some_and(|(id, extent)| facts.aside(of.body, extent).names(&of.body.unit.variable(id).name))
    };
    let is_cut = changed.iter().any(|datum| *datum.origin() == Datum::Cut);
    // `x += f()` may read `x` before or after `f` writes it, and the barriers would fix the order.
    let is_reordered = |site: &Site<'a>| {
        let is_around =
            |one: &Access| one.write && one.value.is_none() && one.whole.tokens.contains(site.origin().anchor);
        let writes = |one: Access| {
            one.write && facts.data(&site.body, one.place).iter().any(|a| changed.iter().any(|b| facts.overlap(a, b)))
        };
        !site.chain.is_empty() && accesses.iter().any(is_around) && site.body.step(site.at).access().is_some_and(writes)
    };
    (!is_cut && !accesses.iter().any(is_named_aside) && facts.sites(of, &is_reordered).is_empty()).then_some(())?;
    add(facts, of, &accesses)
}

fn add<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, accesses: &[Access<'a>]) -> Option<Fix> {
    let chosen =
        |step: Step| step.access().is_some_and(|one| accesses.iter().any(|other| std::ptr::eq(one.whole, other.whole)));
    (!accesses.is_empty() && !of.steps().any(|(at, step)| chosen(step) && of.body.layout.closed[at])).then_some(())?;
    let (unit, begin) = (of.body.unit, of.begin()?);
    let is_same = |one: &Access| {
        !facts.aside(of.body, one.place.tokens).acts()
            && variants::governs(unit, begin.anchor, one.whole.anchor)
            && one.place.root().is_none_or(|id| variants::governs(unit, unit.variable(id).token, one.whole.anchor))
    };
    accesses.iter().all(is_same).then_some(())?;
    let accesses: Vec<_> = accesses.iter().map(|&access| (access, Barrier::Shared)).collect();
    let edits =
        barrier::add(of.body, &accesses, &|intrinsic, ty| dialect::barrier(unit, Some(begin), intrinsic, ty)).ok()?;
    text::fix(if edits.len() == 1 { "Add the barrier" } else { "Add the barriers that this transaction lacks" }, edits)
}
