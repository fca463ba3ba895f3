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
//! The access gets its barrier. There is no fix in a callee, in a macro's argument, or for data that is
//! not an aligned scalar of at most 8 bytes.

use parlens_syntax::ir::Expr;

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Related, Severity};
use crate::findings::Survey;
use crate::library::Effect;
use crate::program::{Callee, FunctionId};
use crate::transactions::calls::Site;
use crate::transactions::data::{Datum, argument};
use crate::transactions::steps::{Barrier, Step};
use crate::transactions::{Transaction, Transactions, barrier, text};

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
            let indexed = parlens_syntax::Node::Expr(access.place).any_expr(&|part| part.ty.is_array());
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

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let written = written(facts);
    for transaction in facts.all() {
        let mut sites = facts.sites(transaction, &|site| fault(facts, &written, site).is_some());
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
            found.push(RULE.fault(
                transaction.body.location(site.origin()),
                message,
                related,
                add(transaction, site, &sites),
            ));
        }
    }
    found
}

/// Adds the barriers of one access and of those within it.
fn add<'a>(of: Transaction<'_, 'a>, site: &Site<'a>, all: &[Site<'a>]) -> Option<Fix> {
    let access =
        site.body.step(site.at).access().filter(|_| site.chain.is_empty() && !of.body.layout.closed[site.at])?;
    let within = all.iter().filter(|other| other.chain.is_empty() && site.expr.tokens.contains(other.expr.anchor));
    let mut accesses: Vec<_> =
        within.filter_map(|other| Some((of.body.step(other.at).access()?, Barrier::Shared))).collect();
    // A write that gets a barrier makes its data transactional, so reads of it in the value need theirs.
    let same = |other: &Expr| of.body.unit.text(other.tokens) == of.body.unit.text(access.place.tokens);
    let reads = of.steps().filter_map(|step| step.1.access()).filter(|other| other.barrier == Barrier::Plain);
    accesses.extend(
        reads
            .filter(|other| site.expr.tokens.contains(other.whole.anchor) && same(other.place))
            .map(|other| (other, Barrier::Shared)),
    );
    let edits = barrier::add(of.body, &accesses, &|intrinsic, suffix| text::spelling(of, intrinsic, suffix)).ok()?;
    text::fix("Add the barrier", edits)
}
