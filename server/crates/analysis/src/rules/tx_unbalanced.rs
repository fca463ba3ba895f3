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

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::Rule;
use crate::diagnostic::{Diagnostic, Fix, Location, Related, Severity};
use crate::edit;
use crate::findings::Survey;
use crate::transactions::calls::{Site, called};
use crate::transactions::region::{Boundary, Leak};
use crate::transactions::steps::{Barrier, EXIT, Step, is_place, spread};
use crate::transactions::{Transaction, Transactions, text, variants};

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
            let fix = end_before(of, leak, stmt).filter(|_| surely_lacks_end(facts, of, leak, stmt));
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

/// Whether nothing else ends the transaction on this path, in any build, and nothing after the jump needs it.
fn surely_lacks_end<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, leak: Leak, jump: &Stmt) -> bool {
    let (body, graph) = (of.body, &of.body.graph);
    let begins = |at: usize| matches!(body.step(at).intrinsic(), Some(Intrinsic::Begin | Intrinsic::BeginReadOnly));
    let later = spread(&graph.next, [leak.step], |at| !begins(at));
    let uses_transaction = |from, call| {
        let has_barrier = |id| {
            let callee = facts.body(id);
            callee
                .steps()
                .any(|(at, step)| callee.layout.closed[at] && is_transactional(step) && !callee.layout.open[at])
        };
        facts.targets(from, call).into_iter().any(|id| facts.program.closure(id).iter().any(has_barrier))
    };
    let needs = |(at, step): (usize, Step<'a>)| {
        later[at] && (is_transactional(step) || step.call().is_some_and(|call| uses_transaction(body.id, call)))
    };
    let ends_elsewhere = |site: &Site<'a>| {
        !site.chain.is_empty()
            && site.body.layout.closed[site.at]
            && site.body.step(site.at).intrinsic() == Some(Intrinsic::End)
    };
    // A function out of sight that is called last on this path may be the one that commits.
    let last = spread(&graph.previous, [leak.step], |at| matches!(body.step(at), Step::Join | Step::Jump(..)));
    let may_commit = |(at, step): (usize, Step)| {
        last[at] && step.call().is_some_and(|call| facts.is_unseen(body.id, call) && !jump.tokens.contains(call.anchor))
    };
    let is_handed_on = of.region.ends.is_empty() && matches!(jump.kind, StmtKind::Return(_));
    !is_handed_on
        && !body.steps().any(|step| needs(step) || may_commit(step))
        && facts.sites(of, &ends_elsewhere).is_empty()
        && !facts.aside(body, body.function.tokens).has_boundary()
        && of.begin().is_some_and(|begin| variants::governs(body.unit, begin.anchor, jump.tokens.start))
}

/// Whether a step can only run in a transaction.
fn is_transactional(step: Step) -> bool {
    step.access().is_some_and(|access| access.barrier != Barrier::Plain)
        || matches!(step.intrinsic(), Some(Intrinsic::Restart | Intrinsic::Malloc | Intrinsic::Free))
}

fn end_before(of: Transaction, leak: Leak, jump: &Stmt) -> Option<Fix> {
    let (body, unit) = (of.body, of.body.unit);
    let once = of.region.leaks.iter().filter(|other| other.step == leak.step).count() == 1;
    (once && leak.depth == 1 && !body.layout.closed[leak.step] && !body.is_partial()).then_some(())?;
    let name = text::spelling(of, Intrinsic::End)?;
    // A project's own end may take arguments.
    let own = of.region.ends.first().and_then(|&at| text::written(unit, body.step(at).call()?.tokens));
    let end = format!("{};", own.filter(|own| own.starts_with(&name)).unwrap_or(format!("{name}()")));
    let needs_transaction = |expr: &Expr| {
        matches!(expr.kind, ExprKind::Call { .. })
            || (is_place(expr) && !expr.variable().is_some_and(|id| unit.variable(id).is_local()))
    };
    let lines = match &jump.kind {
        StmtKind::Return(Some(value)) if Node::Expr(value).any_expr(&needs_transaction) => {
            let tokens = TokenRange::new(jump.tokens.start + 1, jump.tokens.end - 1);
            let (result, written) = (edit::unused_name(unit, "result", &[]), text::written(unit, tokens)?);
            let name = (body.function.tokens.start..body.function.body.tokens.start)
                .find(|&at| unit.token(at).text == body.function.name);
            let plain =
                name.and_then(|name| text::plain_type(unit, name)).filter(|_| body.function.result.is_arithmetic());
            let (ty, written) = match plain {
                _ if matches!(value.kind, ExprKind::Comma(..)) || body.function.result.kind == TypeKind::Void => {
                    return None;
                }
                Some(ty) => (ty, written),
                // The value keeps its own type, and `return` converts it as before. A bit-field has none to keep.
                None if value.ty.is_integer() => ("__auto_type".into(), format!("+({written})")),
                None if value.ty.is_unknown() => return None,
                None => ("__auto_type".into(), written),
            };
            // A compound literal would not outlive the new block.
            (!Node::Expr(value).any_expr(&|part| matches!(part.kind, ExprKind::Literal(_)))).then_some(())?;
            vec![format!("{{ {ty} {result} = {written}; {end} return {result}; }}")]
        }
        _ => vec![end, text::written(unit, jump.tokens)?],
    };
    text::fix(
        format!("Add the missing {name}"),
        vec![text::replace(unit, jump.tokens, text::statements(body, jump, &lines))?],
    )
}
