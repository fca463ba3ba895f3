//! Questions about the shape of statements and expressions.

use parlens_syntax::TokenRange;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind, UnaryOp, VariableId};
use parlens_syntax::types::{Record, Type, TypeKind};
use parlens_syntax::{Name, Node, Unit};

use super::operator::Operator;

/// Whether `node` names the variable.
pub(crate) fn mentions(node: Node, id: VariableId) -> bool {
    node.any(&|node| match node {
        Node::Expr(expr) => expr.variable() == Some(id),
        Node::Stmt(stmt) => matches!(&stmt.kind, StmtKind::Unreadable(_, named) if named.contains(&id)),
    })
}

/// A jump that leaves or enters a loop's body.
pub struct Jump<'a> {
    pub stmt: &'a Stmt,
    pub enters: bool,
}

fn crossing<'a>(node: Node<'a>, labels: &[Name], (in_loop, in_switch): (bool, bool), found: &mut Vec<Jump<'a>>) {
    let mut within = (in_loop, in_switch);
    if let Node::Stmt(stmt) = node {
        match &stmt.kind {
            StmtKind::Break if !in_loop && !in_switch => found.push(Jump { stmt, enters: false }),
            StmtKind::Goto(label) if !labels.contains(label) => found.push(Jump { stmt, enters: false }),
            StmtKind::Return(_) | StmtKind::ComputedGoto(_) => found.push(Jump { stmt, enters: false }),
            StmtKind::Case { .. } if !in_switch => found.push(Jump { stmt, enters: true }),
            StmtKind::Loop(_) => within.0 = true,
            StmtKind::Switch { .. } => within.1 = true,
            _ => {}
        }
    }
    node.children(&mut |child| crossing(child, labels, within, found));
}

/// The jumps out of and into the body of `found`, which lies in `function_body`.
pub fn jumps<'a>(found: &'a Loop, function_body: &'a Stmt) -> Vec<Jump<'a>> {
    let (mut labels, mut jumps) = (Vec::new(), Vec::new());
    Node::Stmt(&found.body).each_stmt(&mut |stmt| {
        if let StmtKind::Label(name, _) = stmt.kind {
            labels.push(name);
        }
    });
    crossing(Node::Stmt(&found.body), &labels, (false, false), &mut jumps);
    if !labels.is_empty() {
        Node::Stmt(function_body).each_stmt(&mut |stmt| {
            let reaches = match &stmt.kind {
                StmtKind::Goto(label) => labels.contains(label),
                kind => matches!(kind, StmtKind::ComputedGoto(_) | StmtKind::Unreadable("inline assembly", _)),
            };
            jumps.extend((reaches && !found.tokens.contains(stmt.tokens.start)).then_some(Jump { stmt, enters: true }));
        });
    }
    jumps
}

/// Whether a `continue` in `body` belongs to the loop around it.
pub(crate) fn continues(node: Node) -> bool {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Continue, .. }) => true,
        Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }) => false,
        _ => {
            let mut found = false;
            node.children(&mut |child| found = found || continues(child));
            found
        }
    }
}

/// Whether a loop stores into the elements of an array that it does not otherwise name.
pub(crate) fn fills(found: &Loop) -> bool {
    Node::Stmt(&found.body).any_expr(&|expr| {
        let ExprKind::Assign { op: None, target, .. } = &expr.kind else { return false };
        let is_elsewhere = |id, part: &Expr| part.variable() == Some(id) && !target.tokens.contains(part.anchor);
        target.variable().is_none()
            && target.root().is_some_and(|id| !Node::Stmt(&found.body).any_expr(&|part| is_elsewhere(id, part)))
    })
}

/// The operands of a comma expression, or the expression itself.
pub(crate) fn comma_parts(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Comma(first, second) => [comma_parts(first), comma_parts(second)].concat(),
        _ => vec![expr],
    }
}

/// The statements of a block, or the statement itself.
pub(crate) fn items(stmt: &Stmt) -> &[Stmt] {
    match &stmt.kind {
        StmtKind::Block(items) => items,
        _ => std::slice::from_ref(stmt),
    }
}

/// The one statement inside any number of braces, or the statement itself.
pub(crate) fn unwrapped(stmt: &Stmt) -> &Stmt {
    match &stmt.kind {
        StmtKind::Block(items) if items.len() == 1 => unwrapped(&items[0]),
        _ => stmt,
    }
}

/// A function's loops, outer ones first. `do ... while (0)` is a block, not a loop.
pub fn loops_in(function: &Function) -> Vec<(&Stmt, &Loop)> {
    let mut loops = Vec::new();
    Node::Stmt(&function.body).each_stmt(&mut |stmt| {
        if let StmtKind::Loop(found) = &stmt.kind {
            loops.push((stmt, &**found));
        }
    });
    let once = |found: &Loop| {
        found.kind == LoopKind::Do && found.condition.as_ref().and_then(|test| test.constant()) == Some(0)
    };
    loops.retain(|(_, found)| !once(found));
    loops
}

/// Whether two expressions are written alike and change nothing by themselves.
pub(crate) fn same(a: &Expr, b: &Expr) -> bool {
    use ExprKind as K;
    match (&a.kind, &b.kind) {
        (K::Int(x), K::Int(y)) => x == y,
        (K::Float(x), K::Float(y)) => x == y,
        (K::Variable(x), K::Variable(y)) => x == y,
        (K::Function(x), K::Function(y)) => x == y,
        (K::Unary(p, x), K::Unary(q, y)) => p == q && same(x, y),
        (K::Binary(p, w, x), K::Binary(q, y, z)) => p == q && same(w, y) && same(x, z),
        (K::Index { base: w, index: x }, K::Index { base: y, index: z }) => same(w, y) && same(x, z),
        (K::Member { base: x, field: f, .. }, K::Member { base: y, field: g, .. }) => f.name == g.name && same(x, y),
        (K::Deref(x), K::Deref(y)) | (K::AddressOf(x), K::AddressOf(y)) => same(x, y),
        (K::Cast(x), K::Cast(y)) => a.ty == b.ty && same(x, y),
        (
            K::Conditional { condition: u, yes: Some(v), no: w },
            K::Conditional { condition: x, yes: Some(y), no: z },
        ) => same(u, x) && same(v, y) && same(w, z),
        (K::Call { callee: f, arguments: x }, K::Call { callee: g, arguments: y }) => {
            same(f, g) && x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same(x, y))
        }
        _ => false,
    }
}

/// The operator that picks `chosen` over `other` when `condition` holds, and the two as the
/// condition spells them.
pub(crate) fn selection<'a>(
    condition: &'a Expr,
    chosen: &Expr,
    other: &Expr,
) -> Option<(Operator, &'a Expr, &'a Expr)> {
    let (op, first, second) = match &condition.kind {
        ExprKind::Binary(op, left, right) if same(left, chosen) && same(right, other) => (*op, left, right),
        ExprKind::Binary(op, left, right) if same(right, chosen) && same(left, other) => (op.mirrored(), right, left),
        ExprKind::Unary(UnaryOp::Not, inner) if chosen.ty.is_integer() => {
            return selection(inner, other, chosen).map(|(operator, other, chosen)| (operator, chosen, other));
        }
        _ => return None,
    };
    match op {
        BinaryOp::Greater | BinaryOp::GreaterEqual => Some((Operator::Max, first, second)),
        BinaryOp::Less | BinaryOp::LessEqual => Some((Operator::Min, first, second)),
        _ => None,
    }
}

pub(crate) fn record<'a>(unit: &'a Unit, ty: &Type) -> Option<&'a Record> {
    if let TypeKind::Record(id) = ty.kind { Some(unit.record(id)) } else { None }
}

/// Whether the statement with these tokens stands directly in a block.
pub(crate) fn is_item(body: &Stmt, tokens: TokenRange) -> bool {
    Node::Stmt(body)
        .any_stmt(&|stmt| matches!(&stmt.kind, StmtKind::Block(all) if all.iter().any(|item| item.tokens == tokens)))
}
