//! Tells where an access can be given a barrier.

use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Intrinsic, Node, Unit};

use super::body::Body;
use super::data::{owner, pointer_of};
use super::dialect::Spelling;
use super::text;

/// Whether a barrier can take this place: an aligned scalar of at most 8 bytes that has an address.
pub(crate) fn fits(unit: &Unit, place: &Expr) -> bool {
    let word = matches!(place.ty.size(&unit.records), Some(1 | 2 | 4 | 8));
    let scalar = place.ty.is_scalar() && !matches!(place.ty.kind, TypeKind::Complex { .. });
    let packed = Node::Expr(place).any_expr(&|part| owner(unit, part).is_some_and(|record| record.approximate));
    let has_address = match place.container() {
        Some(id) => !text::is_declared_register(unit, id),
        None => pointer_of(place).is_some(),
    };
    word && scalar && !place.ty.qualifiers.atomic && !packed && has_address && !text::has_bare_comma(unit, place.tokens)
}

/// Gives the barrier for a type, if the runtime has one.
pub(crate) type Spell<'s> = &'s dyn Fn(Intrinsic, &Type) -> Option<Spelling>;

fn discards(node: Node, expr: &Expr) -> bool {
    fn ends_in(whole: &Expr, expr: &Expr) -> bool {
        std::ptr::eq(whole, expr) || matches!(&whole.kind, ExprKind::Comma(_, last) if ends_in(last, expr))
    }
    match node {
        Node::Stmt(stmt) => match &stmt.kind {
            StmtKind::Expr(whole) => ends_in(whole, expr),
            StmtKind::Loop(found) => found.step.as_ref().is_some_and(|step| ends_in(step, expr)),
            _ => false,
        },
        Node::Expr(parent) => matches!(&parent.kind, ExprKind::Comma(first, _) if ends_in(first, expr)),
    }
}

/// Whether nothing uses an expression's value.
pub(crate) fn is_discarded(body: &Body, expr: &Expr) -> bool {
    let yields = |block: &Expr| {
        matches!(block.kind, ExprKind::Statements(_)) && block.tokens.contains(expr.anchor) && block.ty.is_scalar()
    };
    let function = Node::Stmt(&body.function.body);
    function.any(&|node| discards(node, expr)) && !function.any_expr(&yields)
}

/// The cast to `void` around an expression, or else the expression.
pub(crate) fn with_void_cast<'a>(body: &Body<'a>, expr: &'a Expr) -> &'a Expr {
    let mut found = expr;
    Node::Stmt(&body.function.body).each_expr(&mut |cast| {
        if cast.ty.kind == TypeKind::Void && matches!(&cast.kind, ExprKind::Cast(inner) if std::ptr::eq(&**inner, expr))
        {
            found = cast;
        }
    });
    found
}
