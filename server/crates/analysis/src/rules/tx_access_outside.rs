//! `TM_SHARED_READ` or `TM_SHARED_WRITE` stands where no transaction can be open.
//!
//! Outside a transaction a barrier protects nothing. The bundled runtime stops the program there.
//!
//! ```c
//! TM_END();
//! return TM_SHARED_READ(total);
//! ```
//!
//! A function that only holds barriers is taken to be called from transactions, unless its callers show
//! otherwise. If some call it inside a transaction and some outside, the calls outside are reported.
//!
//! ## Fix
//!
//! None is offered, because only the author knows which accesses must be atomic together. Move the access
//! into a transaction, or make it plain if no other thread is running.

use parlens_syntax::ir::Expr;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::ids::FunctionId;
use crate::place::Related;
use crate::transactions::body::Body;
use crate::transactions::calls::called;
use crate::transactions::catalogue::Transactions;
use parlens_syntax::control::{Barrier, ENTRY, EXIT, Step, spread};

pub(super) const RULE: Rule =
    Rule { code: "tx-access-outside", severity: Severity::Error, source: include_str!("tx_access_outside.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    let mut functions: Vec<FunctionId> = facts.users.iter().map(|body| body.id).collect();
    let mut at = 0;
    while let Some(&id) = functions.get(at) {
        for caller in facts.callers(id) {
            functions.extend(Some(caller.0).filter(|caller| !functions.contains(caller)));
        }
        at += 1;
    }
    for body in functions.into_iter().map(|id| facts.body(id)).filter(|body| starts_outside(facts, body, 0)) {
        for (_, step) in body.steps().filter(|step| !body.layout.open[step.0]) {
            if let Some(access) = step.access().filter(|access| access.barrier == Barrier::Shared) {
                let place = body.unit.text(access.place.tokens);
                let message = format!("no transaction can be open here, so this barrier does not protect `{place}`");
                found.push(RULE.fault(body.location(access.whole), message, Vec::new(), None));
            } else if let Some(call) = step.call()
                && let Some(related) = needs_transaction(facts, body.id, call, 0)
            {
                let message = format!(
                    "`{}` uses barriers, but no transaction can be open here, so they protect nothing",
                    called(call)
                );
                found.push(RULE.fault(body.location(call), message, related, None));
            }
        }
    }
    found
}

/// Whether a function says, with `TM_CALLEE`, that its barriers are meant to run outside transactions too.
fn is_lenient(body: &Body) -> bool {
    body.steps().filter_map(|step| step.1.call()).any(|call| called(call) == "parlens_stm_callee")
}

/// Whether a function is known to be entered with no transaction open.
fn starts_outside<'a>(facts: &Transactions<'_, 'a>, body: &Body<'a>, depth: u32) -> bool {
    let enters_thread = body.steps().filter_map(|step| step.1.call()).any(|call| called(call) == "parlens_stm_enter");
    let outside = |caller: &(FunctionId, &Expr)| depth < 4 && starts_outside(facts, &facts.body(caller.0), depth + 1);
    body.function.flaw.is_none()
        && !facts.is_enclosed(body.id)
        && !is_lenient(body)
        && (!body.layout.regions.is_empty()
            || body.function.name == "main"
            || enters_thread
            || facts.callers(body.id).iter().any(outside))
}

/// The way to a barrier, if every path through a callee that transactions also call meets one.
fn needs_transaction<'a>(
    facts: &Transactions<'_, 'a>,
    from: FunctionId,
    call: &Expr,
    depth: u32,
) -> Option<Vec<Related>> {
    let [id] = facts.targets(from, call)[..] else { return None };
    let body = (depth < 4 && facts.is_enclosed(id) && !called(call).is_empty()).then(|| facts.body(id))?;
    (!is_lenient(&body)).then_some(())?;
    let name = body.function.name;
    let way = |at: usize| match body.step(at) {
        _ if body.layout.open[at] => None,
        Step::Access(access) if access.barrier == Barrier::Shared => {
            Some(vec![Related::new(body.unit, access.whole.tokens, format!("`{name}` has a barrier here"))])
        }
        Step::Call(inner) => {
            let own = Related::new(body.unit, inner.tokens, format!("`{name}` calls `{}`", called(inner)));
            Some([vec![own], needs_transaction(facts, id, inner, depth + 1)?].concat())
        }
        _ => None,
    };
    let ways: Vec<_> = (0..body.graph.steps.len()).map(way).collect();
    let avoidable = spread(&body.graph.next, [ENTRY], |at| ways[at].is_none())[EXIT];
    ways.into_iter().flatten().next().filter(|_| !avoidable)
}
