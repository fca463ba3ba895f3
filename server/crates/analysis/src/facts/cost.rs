//! Abstract operations: the unit in which the profiler and the estimates count work.
//!
//! An operator, an access or a call is one operation. They are not machine instructions.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind};

use super::library::{self, Effect};

pub(crate) fn own_operations(expr: &Expr) -> u64 {
    match &expr.kind {
        ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::String | ExprKind::Function(_) | ExprKind::Comma(..) => 0,
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..) => 4,
        ExprKind::Call { .. } => match expr.direct_call().and_then(|(name, _)| Some((name, library::effect(&name)?))) {
            Some((name, Effect::Pure))
                if expr.ty.is_floating() && !["fabs", "fmin", "fmax"].iter().any(|cheap| name.contains(cheap)) =>
            {
                30
            }
            Some((_, Effect::Pure | Effect::Identity)) | None => 2,
            Some(_) => 50,
        },
        _ => 1,
    }
}

/// Whether it calls a function of the library's name that only computes a value from its arguments.
pub fn is_pure_call(expr: &Expr) -> bool {
    let effect = expr.direct_call().and_then(|(name, _)| library::effect(&name));
    matches!(effect, Some(Effect::Pure | Effect::Identity))
}

/// The operations that run whenever `node` does: not those of its branches, loops or callees.
pub fn straight_operations(node: Node) -> u64 {
    match node {
        Node::Stmt(stmt) => match &stmt.kind {
            StmtKind::If { condition, .. } => straight_operations(Node::Expr(condition)),
            StmtKind::Loop(found) => found.init.as_ref().map_or(0, |init| straight_operations(Node::Stmt(init))),
            _ => children_operations(node),
        },
        Node::Expr(expr) => own_operations(expr) + children_operations(node),
    }
}

fn children_operations(node: Node) -> u64 {
    let mut sum = 0;
    node.children(&mut |child| sum += straight_operations(child));
    sum
}

/// The operations of one iteration, counted as in [`straight_operations`].
pub fn iteration_operations(found: &parlens_syntax::ir::Loop) -> u64 {
    let header: u64 = found.condition.iter().chain(&found.step).map(|expr| straight_operations(Node::Expr(expr))).sum();
    1 + header + straight_operations(Node::Stmt(&found.body))
}
