//! A path leaves a transaction without `TM_END`, or reaches a `TM_END` with no transaction open.
//!
//! A transaction that is left open never commits, so its writes are lost, and a later abort jumps into a
//! function that has returned.
//!
//! ```c
//! TM_BEGIN();
//! if (TM_SHARED_READ(stock) == 0) return 0;
//! TM_SHARED_WRITE(stock, TM_SHARED_READ(stock) - 1);
//! TM_END();
//! ```
//!
//! It is reported at the `return`, `break`, `continue`, `goto` or `longjmp` that leaves, or else at the
//! function's closing brace. A begin and an end under the same unchanged condition are balanced.
//!
//! ## Fix
//!
//! The missing `TM_END` goes before the jump, which commits what the path has written. A returned value
//! that reads shared data is computed first. There is no fix if the jump is also reached outside the
//! transaction, if barriers follow it, or if a callee, a caller or code under an `#if` may supply the end.

use parlens_syntax::{Intrinsic, TokenRange};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::place::{Location, Related};
use crate::transactions::body::Transaction;
use crate::transactions::calls::called;
use crate::transactions::catalogue::Transactions;
use crate::transactions::region::{Boundary, Leak};
use crate::transform::add_missing_end;
use parlens_syntax::control::{EXIT, Step};

pub(super) const RULE: Rule =
    Rule { code: "tx-unbalanced", severity: Severity::Error, source: include_str!("tx_unbalanced.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all().filter(|one| one.body.function.flaw.is_none()) {
        found.extend(transaction.region.leaks.iter().filter_map(|&leak| left_open(facts, transaction, leak)));
    }
    for body in facts.users.iter().filter(|body| body.function.flaw.is_none()) {
        // A function with no begin may end its caller's transaction.
        if body.layout.regions.is_empty() && !facts.callers(body.id).is_empty() && facts.is_enclosed(body.id) {
            continue;
        }
        for (at, call) in body.steps().filter_map(|(at, step)| Some((at, step.call()?))) {
            if body.layout.closed[at] && facts.boundary(body.id, call) == Some(Boundary::End) {
                let when = if body.layout.open[at] { "on some paths" } else { "here" };
                let message = format!(
                    "no transaction is open {when}, so this end stops the program or commits a caller's transaction early"
                );
                found.push(RULE.fault(body.location(call), message, Vec::new(), None));
            }
        }
    }
    found
}

fn left_open<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, leak: Leak) -> Option<Diagnostic> {
    let (body, unit, begin) = (of.body, of.body.unit, of.begin()?);
    let nested =
        of.steps().filter(|step| matches!(step.1.intrinsic(), Some(Intrinsic::Begin | Intrinsic::BeginReadOnly)));
    let second = nested.filter_map(|step| step.1.call()).next().filter(|_| of.region.ends.is_empty());
    let (tokens, what, fix) = match (body.step(leak.step), second) {
        // The function that holds the begin is reported instead.
        _ if Intrinsic::of(begin).is_none() && of.region.ends.is_empty() => return None,
        (_, Some(second)) => (second.tokens, "this begin comes".to_string(), None),
        (Step::Jump(stmt, _), _) => {
            let fix = add_missing_end::propose(facts, of, leak, stmt);
            (stmt.tokens, format!("this `{}` leaves", unit.token(stmt.tokens.start).text), fix)
        }
        _ if leak.step == EXIT => {
            (TokenRange::single(body.function.tokens.end - 1), "the function returns".into(), None)
        }
        _ if leak.step == of.region.begin => (begin.tokens, "the loop comes back to this begin".into(), None),
        (step, _) => (step.call()?.tokens, format!("`{}` leaves", called(step.call()?)), None),
    };
    let message = format!(
        "{what} with the transaction still open: its writes are never committed, and an abort jumps back to a begin that is past"
    );
    let related = vec![Related::new(unit, begin.tokens, "the transaction begins here")];
    Some(RULE.fault(Location::of(unit, tokens), message, related, fix))
}
