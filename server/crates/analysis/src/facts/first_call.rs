//! Finds the blocks that only the first call of a function runs, as in `if (!ready) { ...; ready = 1; }`.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Storage, UnaryOp, VariableId};

use super::function_set::FunctionSet;
use super::ids::{Anchor, FunctionId};
use super::program::Program;
use super::shape::items;

/// The variable that a condition tests, and whether it holds when that is 0 or else when it is not.
fn tested(condition: &Expr) -> Option<(VariableId, bool)> {
    match &condition.kind {
        &ExprKind::Variable(id) => Some((id, false)),
        ExprKind::Unary(UnaryOp::Not, flag) => Some((flag.variable()?, true)),
        ExprKind::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), flag, zero) if zero.constant() == Some(0) => {
            Some((flag.variable()?, *op == BinaryOp::Equal))
        }
        _ => None,
    }
}

/// Whether the block always turns its own condition off, and nothing in the program turns it on again.
pub(crate) fn runs_once(program: &Program, function: FunctionId, condition: &Expr, block: &Stmt) -> bool {
    let Some((id, while_zero)) = tested(condition) else { return false };
    let flag = program.unit(function.unit).variable(id);
    let turns_off = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. })
            if target.variable() == Some(id) && value.constant() == Some(while_zero.into()))
    };
    let jumps = |stmt: &Stmt| {
        use StmtKind::{Block, Declare, Empty, If, Loop};
        !matches!(stmt.kind, Block(_) | Declare(_) | Empty | StmtKind::Expr(_) | If { .. } | Loop(_))
    };
    flag.storage == Storage::Static
        && flag.ty.is_integer()
        && !(flag.address_taken || flag.thread_local || flag.ty.qualifiers.volatile)
        && !program.is_per_thread(function.unit, id)
        && items(block).iter().any(turns_off)
        && !Node::Stmt(block).any_stmt(&jumps)
        && program.assignments(program.symbol(function.unit, id)) == 1
}

/// The conditions of those blocks in a function.
pub(crate) fn conditions<'a>(program: &Program<'a>, function: FunctionId) -> Vec<(Anchor, &'a Expr)> {
    let mut found = Vec::new();
    Node::Stmt(&program.function(function).body).each_stmt(&mut |stmt| {
        if let StmtKind::If { condition, yes, no: None } = &stmt.kind
            && runs_once(program, function, condition, yes)
        {
            found.push((Anchor { function, token: condition.anchor }, condition));
        }
    });
    found
}

/// The functions whose first call may be over when a function comes to a token.
pub(crate) fn called_before(program: &Program, function: FunctionId, token: u32) -> FunctionSet {
    let mut called = FunctionSet::default();
    Node::Stmt(&program.function(function).body).each_expr(&mut |expr| {
        if matches!(expr.kind, ExprKind::Call { .. }) && expr.tokens.end <= token {
            called.add_all(&program.reachable(function.unit, Node::Expr(expr)));
        }
    });
    called
}
