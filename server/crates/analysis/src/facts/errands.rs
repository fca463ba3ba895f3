//! Whether code means the same when the first thread of a team runs it while the others wait.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Node, TokenRange};

use super::ids::{Callee, UnitId};
use super::library::{Effect, HiddenState};
use super::program::Program;

/// Whether all threads get the same value from it, and change nothing.
pub(crate) fn is_pure(expr: &Expr) -> bool {
    !Node::Expr(expr).any_expr(&|part| {
        part.assigned().is_some()
            || part.ty.qualifiers.volatile
            || part.ty.qualifiers.atomic
            || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Statements(_) | ExprKind::Unknown(..))
    })
}

fn is_plain(program: &Program, unit: UnitId, code: &Stmt) -> bool {
    let is_odd_call = |expr: &Expr| match program.target(unit, expr) {
        Some(Callee::Defined(_)) => false,
        Some(Callee::Library(effect)) => !match effect {
            Effect::Hidden(state) => {
                matches!(state, HiddenState::Random | HiddenState::Stream | HiddenState::Tokenizer | HiddenState::Other)
            }
            Effect::Leave => expr.direct_call().is_some_and(|call| call.0 == "exit"),
            Effect::Sort | Effect::ThreadQuery | Effect::Lock | Effect::Unlock | Effect::Atomic => false,
            _ => expr.direct_call().is_some_and(|call| !call.0.contains("alloca")),
        },
        _ => matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Unknown(..)),
    };
    program
        .unit(unit)
        .pragmas_within(TokenRange { start: code.tokens.start + 1, ..code.tokens })
        .iter()
        .all(|one| !one.is_openmp())
        && !Node::Stmt(code).any_expr(&is_odd_call)
        && !Node::Stmt(code).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Unreadable(..)))
}

/// Whether a statement and all that it calls is known, has no OpenMP, and does not ask which thread runs it.
pub(crate) fn is_errand<'a>(program: &Program<'a>, unit: UnitId, stmt: &'a Stmt) -> bool {
    is_plain(program, unit, stmt)
        && program
            .reachable(unit, Node::Stmt(stmt))
            .iter()
            .all(|id| program.function(id).flaw.is_none() && is_plain(program, id.unit, &program.function(id).body))
}
