//! The body of a loop as a list of pieces, between any two of which it could be cut.

use parlens_syntax::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, TokenRange};

use super::shape::{comma_parts, continues, items, mentions};

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Statement(&'a Stmt),
    /// The condition of an `if` that holds all later pieces.
    Guard(&'a Expr),
}

impl<'a> Piece<'a> {
    /// The pieces of a body. With `opens`, those within its last `if` too, unless that has an `else`.
    pub fn all(found: &'a Loop, opens: bool) -> Vec<Piece<'a>> {
        let (mut pieces, mut rest) = (Vec::new(), items(&found.body));
        while let Some(stmt) = rest.split_off_first() {
            match &stmt.kind {
                StmtKind::If { condition, yes, no: None } if opens && rest.is_empty() => {
                    pieces.push(Piece::Guard(condition));
                    rest = items(yes);
                }
                _ => pieces.push(Piece::Statement(stmt)),
            }
        }
        pieces
    }

    pub fn node(self) -> Node<'a> {
        match self {
            Piece::Statement(stmt) => Node::Stmt(stmt),
            Piece::Guard(condition) => Node::Expr(condition),
        }
    }

    pub fn tokens(self) -> TokenRange {
        match self {
            Piece::Statement(stmt) => stmt.tokens,
            Piece::Guard(condition) => condition.tokens,
        }
    }

    pub fn kind(self) -> Option<&'a StmtKind> {
        if let Piece::Statement(stmt) = self { Some(&stmt.kind) } else { None }
    }

    /// Whether it may end the iteration.
    pub fn skips(self) -> bool {
        matches!(self, Piece::Guard(_)) || continues(self.node())
    }

    /// The full expressions that it starts with, in order.
    pub fn expressions(self) -> Vec<&'a Expr> {
        match (self, self.kind()) {
            (Piece::Guard(only), _) | (_, Some(StmtKind::Expr(only) | StmtKind::If { condition: only, .. })) => {
                vec![only]
            }
            (_, Some(StmtKind::Declare(all))) => all.iter().filter_map(|one| one.initializer.as_ref()).collect(),
            _ => Vec::new(),
        }
    }
}

/// The outermost calls that are `wanted`, that run whenever `expr` does, and that nothing in it must run before.
pub(crate) fn leading_calls<'a>(expr: &'a Expr, wanted: &dyn Fn(&Expr) -> bool) -> Vec<&'a Expr> {
    match &expr.kind {
        ExprKind::Call { .. } if wanted(expr) => vec![expr],
        ExprKind::Conditional { condition: first, .. } | ExprKind::Comma(first, _) => leading_calls(first, wanted),
        ExprKind::Binary(op, first, _) if op.is_logical() => leading_calls(first, wanted),
        ExprKind::Statements(_) | ExprKind::Unknown(..) => Vec::new(),
        _ => {
            let mut calls = Vec::new();
            Node::Expr(expr).children(&mut |child| {
                if let Node::Expr(child) = child {
                    calls.extend(leading_calls(child, wanted));
                }
            });
            calls
        }
    }
}

/// What some code first does with a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// It may read the value from before.
    Reads,
    /// It surely assigns it first.
    Sets,
    Neither,
}

pub(crate) fn start<'a>(nodes: impl IntoIterator<Item = Node<'a>>, id: VariableId) -> Start {
    let perhaps = |found: Start| if found == Start::Sets { Start::Neither } else { found };
    let of = |node: Node<'a>| match node {
        _ if !mentions(node, id) => Start::Neither,
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Comma(..) => start(comma_parts(expr).into_iter().map(Node::Expr), id),
            ExprKind::Assign { op: None, target, value }
                if target.variable() == Some(id) && !mentions(Node::Expr(value), id) =>
            {
                Start::Sets
            }
            _ => Start::Reads,
        },
        Node::Stmt(stmt) => match &stmt.kind {
            _ if node.any_stmt(&|inner| matches!(inner.kind, StmtKind::Label(..) | StmtKind::Case { .. })) => {
                Start::Reads
            }
            StmtKind::Expr(expr) => start([Node::Expr(expr)], id),
            StmtKind::Block(items) => start(items.iter().map(Node::Stmt), id),
            StmtKind::If { condition, yes, no } if !mentions(Node::Expr(condition), id) => {
                match (start([Node::Stmt(yes)], id), start(no.as_deref().map(Node::Stmt), id)) {
                    (Start::Reads, _) | (_, Start::Reads) => Start::Reads,
                    (own, other) => {
                        if own == other {
                            own
                        } else {
                            Start::Neither
                        }
                    }
                }
            }
            StmtKind::Loop(inner) => match start(inner.init.iter().map(Node::Stmt), id) {
                Start::Neither
                    if inner.condition.iter().chain(&inner.step).any(|part| mentions(Node::Expr(part), id)) =>
                {
                    Start::Reads
                }
                Start::Neither => perhaps(start([Node::Stmt(&inner.body)], id)),
                first => first,
            },
            _ => Start::Reads,
        },
    };
    nodes.into_iter().map(of).find(|found| *found != Start::Neither).unwrap_or(Start::Neither)
}
