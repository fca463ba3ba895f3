//! Ends a transaction before a jump that leaves it open.
//!
//! That commits what the path has written. A returned value that reads shared data is computed first.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long stock;
//! int take(void) {
//!     TM_BEGIN();
//!     if (TM_SHARED_READ(stock) == 0) return 0;
//!     TM_SHARED_WRITE(stock, TM_SHARED_READ(stock) - 1);
//!     TM_END();
//!     return 1;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long stock;
//! int take(void) {
//!     TM_BEGIN();
//!     if (TM_SHARED_READ(stock) == 0) { TM_END(); return 0; }
//!     TM_SHARED_WRITE(stock, TM_SHARED_READ(stock) - 1);
//!     TM_END();
//!     return 1;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! long stock;
//! void take(void) {
//!     TM_BEGIN();
//!     if (TM_SHARED_READ(stock) == 0) goto late;
//!     TM_END();
//!     return;
//! late:
//!     TM_SHARED_WRITE(stock, 9); /* still needs the transaction */
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::transformation::Transformation;
use crate::facts::source_text::{unused_name, written};
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::region::Leak;
use crate::transactions::{text, variants};
use parlens_syntax::control::{Barrier, Step, is_place, spread};

pub(super) const IT: Transformation =
    Transformation { id: "add-missing-end", source: include_str!("add_missing_end.rs"), remedy: None };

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

fn end_before(of: Transaction, leak: Leak, jump: &Stmt) -> Option<Proposal> {
    let (body, unit) = (of.body, of.body.unit);
    let once = of.region.leaks.iter().filter(|other| other.step == leak.step).count() == 1;
    (once && leak.depth == 1 && !body.layout.closed[leak.step] && !body.is_partial()).then_some(())?;
    let name = text::spelling(of, Intrinsic::End)?;
    // A project's own end may take arguments.
    let own = of.region.ends.first().and_then(|&at| written(unit, body.step(at).call()?.tokens));
    let end = format!("{};", own.filter(|own| own.starts_with(&name)).unwrap_or(format!("{name}()")));
    let needs_transaction = |expr: &Expr| {
        matches!(expr.kind, ExprKind::Call { .. })
            || (is_place(expr) && !expr.variable().is_some_and(|id| unit.variable(id).is_local()))
    };
    let lines = match &jump.kind {
        StmtKind::Return(Some(value)) if Node::Expr(value).any_expr(&needs_transaction) => {
            let tokens = TokenRange::new(jump.tokens.start + 1, jump.tokens.end - 1);
            let (result, written) = (unused_name(unit, "result", &[]), written(unit, tokens)?);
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
        _ => vec![end, written(unit, jump.tokens)?],
    };
    Proposal::new(
        IT.id,
        format!("Add the missing {name}"),
        vec![edit::replace(unit, jump.tokens, edit::statements(body, jump, &lines))?],
    )
}

pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    leak: Leak,
    jump: &Stmt,
) -> Option<Proposal> {
    end_before(of, leak, jump).filter(|_| surely_lacks_end(facts, of, leak, jump))
}
