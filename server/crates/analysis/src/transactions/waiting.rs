//! Tells loops that get on by themselves from those that may wait for another thread.
//!
//! Inside one transaction such a wait never ends, since the other thread cannot see what came before it.

use parlens_syntax::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, TokenRange};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::retry::lent;

type Variables = FxHashSet<VariableId>;

/// A change to a local: the variable, the expression that gives its value, and where that stands.
pub(crate) type Change<'a> = (VariableId, &'a Expr, u32);

pub(crate) fn changes<'a>(node: Node<'a>) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    node.walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Declare(all), tokens }) => {
            found.extend(all.iter().filter_map(|one| Some((one.variable?, one.initializer.as_ref()?, tokens.start))));
        }
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Assign { op: None, target, value } => {
                found.extend(target.container().map(|id| (id, &**value, expr.anchor)))
            }
            ExprKind::Call { arguments, .. } => {
                found.extend(
                    arguments.iter().filter_map(|argument| Some((lent(argument)?.container()?, expr, expr.anchor))),
                );
            }
            _ => found.extend(expr.assigned().and_then(Expr::container).map(|id| (id, expr, expr.anchor))),
        },
        Node::Stmt(_) => {}
    });
    found
}

fn mentions(expr: &Expr, variables: &Variables) -> bool {
    Node::Expr(expr).any_expr(&|part| part.variable().is_some_and(|id| variables.contains(&id)))
}

fn repeated_changes<'a>(body: &Body, found: &'a Loop) -> Vec<Change<'a>> {
    let parts = found.condition.iter().chain(&found.step).map(Node::Expr).chain([Node::Stmt(&found.body)]);
    parts.flat_map(changes).filter(|change| body.unit.variable(change.0).is_local()).collect()
}

/// Whether some way out of a loop tests a local that builds on its own earlier values, as a counter or a cursor does.
pub(crate) fn advances(body: &Body, found: &Loop) -> bool {
    let changes = repeated_changes(body, found);
    let mut moving: Variables = changes.iter().map(|change| change.0).collect();
    loop {
        let fed: Variables =
            changes.iter().filter(|change| mentions(change.1, &moving)).map(|change| change.0).collect();
        if std::mem::replace(&mut moving, fed).len() == moving.len() {
            break;
        }
    }
    let leaves = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Break | StmtKind::Return(_) | StmtKind::Goto(_));
    found.condition.as_ref().is_some_and(|condition| mentions(condition, &moving))
        || Node::Stmt(&found.body).any_stmt(&|stmt| {
            matches!(&stmt.kind, StmtKind::If { condition, .. } if mentions(condition, &moving) && Node::Stmt(stmt).any_stmt(&leaves))
        })
}

/// Whether the end of a loop can depend on what the transactions in it read.
pub(crate) fn heeds(body: &Body, found: &Loop, transactions: &[TokenRange]) -> bool {
    let (changes, mut branches) = (repeated_changes(body, found), Vec::new());
    Node::Stmt(&found.body).each_stmt(&mut |stmt| {
        let condition = match &stmt.kind {
            StmtKind::If { condition, .. } | StmtKind::Switch { value: condition, .. } => Some(condition),
            StmtKind::Loop(inner) => inner.condition.as_ref(),
            _ => None,
        };
        let skips = Node::Stmt(stmt).any_stmt(&|inner| matches!(inner.kind, StmtKind::Continue | StmtKind::Break));
        branches.extend(condition.map(|condition| (condition, if skips { found.body.tokens } else { stmt.tokens })));
    });
    let mut informed = Variables::default();
    loop {
        let is_informed = |&&(_, value, at): &&Change| {
            transactions.iter().any(|tokens| tokens.contains(at))
                || mentions(value, &informed)
                || branches.iter().any(|(condition, tokens)| tokens.contains(at) && mentions(condition, &informed))
        };
        let more: Variables = changes.iter().filter(is_informed).map(|change| change.0).collect();
        if std::mem::replace(&mut informed, more).len() == informed.len() {
            return found.condition.as_ref().is_none_or(|condition| mentions(condition, &informed));
        }
    }
}

/// Whether each call that a function makes of itself passes something other than what it was given.
pub(crate) fn descends(body: &Body) -> bool {
    let own = body.steps().filter_map(|step| step.1.call()?.direct_call()).filter(|call| call.0 == body.function.name);
    let differs = |arguments: &[Expr]| {
        let builds_on = |value: &Expr, id| Node::Expr(value).any_expr(&|part| part.variable() == Some(id));
        let source = |value: &'_ Expr, id| {
            builds_on(value, id)
                || value.variable().and_then(|own| body.only_value(own)).is_some_and(|own| builds_on(own, id))
        };
        arguments
            .iter()
            .zip(&body.function.parameters)
            .any(|(value, &id)| value.variable() != Some(id) && source(value, id))
    };
    let mut own = own.peekable();
    own.peek().is_some() && own.all(|call| differs(call.1))
}
