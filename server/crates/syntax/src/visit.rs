//! Walks the IR in source order, for questions that need no control flow.

use crate::ir::{Expr, ExprKind, Stmt, StmtKind};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Stmt(&'a Stmt),
    Expr(&'a Expr),
}

impl<'a> Node<'a> {
    /// Calls `each` on the nodes directly inside this one.
    pub fn children(self, each: &mut dyn FnMut(Node<'a>)) {
        match self {
            Node::Stmt(stmt) => statement_children(stmt, each),
            Node::Expr(expr) => expression_children(expr, each),
        }
    }

    /// Calls `each` on this node and all inside it, parents first.
    pub fn walk(self, each: &mut dyn FnMut(Node<'a>)) {
        each(self);
        self.children(&mut |child| child.walk(each));
    }

    pub fn each_expr(self, each: &mut dyn FnMut(&'a Expr)) {
        self.walk(&mut |node| {
            if let Node::Expr(expr) = node {
                each(expr);
            }
        });
    }

    pub fn each_stmt(self, each: &mut dyn FnMut(&'a Stmt)) {
        self.walk(&mut |node| {
            if let Node::Stmt(stmt) = node {
                each(stmt);
            }
        });
    }

    /// Whether `wanted` holds for this node or one inside it.
    pub fn any(self, wanted: &dyn Fn(Node<'a>) -> bool) -> bool {
        let mut found = wanted(self);
        if !found {
            self.children(&mut |child| found = found || child.any(wanted));
        }
        found
    }

    pub fn any_expr(self, wanted: &dyn Fn(&'a Expr) -> bool) -> bool {
        self.any(&|node| matches!(node, Node::Expr(expr) if wanted(expr)))
    }

    pub fn any_stmt(self, wanted: &dyn Fn(&'a Stmt) -> bool) -> bool {
        self.any(&|node| matches!(node, Node::Stmt(stmt) if wanted(stmt)))
    }
}

fn statement_children<'a>(stmt: &'a Stmt, each: &mut dyn FnMut(Node<'a>)) {
    match &stmt.kind {
        StmtKind::Expr(expr) | StmtKind::ComputedGoto(expr) | StmtKind::Return(Some(expr)) => each(Node::Expr(expr)),
        StmtKind::Declare(declarations) => {
            for declaration in declarations {
                declaration.lengths.iter().for_each(|length| each(Node::Expr(length)));
                declaration.initializer.iter().for_each(|value| each(Node::Expr(value)));
            }
        }
        StmtKind::Block(items) => items.iter().for_each(|item| each(Node::Stmt(item))),
        StmtKind::If { condition, yes, no } => {
            each(Node::Expr(condition));
            each(Node::Stmt(yes));
            no.iter().for_each(|no| each(Node::Stmt(no)));
        }
        StmtKind::Loop(found) => {
            found.init.iter().for_each(|init| each(Node::Stmt(init)));
            found.condition.iter().chain(&found.step).for_each(|expr| each(Node::Expr(expr)));
            each(Node::Stmt(&found.body));
        }
        StmtKind::Switch { value, body } => {
            each(Node::Expr(value));
            each(Node::Stmt(body));
        }
        StmtKind::Case { body, .. } | StmtKind::Label(_, body) => each(Node::Stmt(body)),
        StmtKind::Empty
        | StmtKind::Goto(_)
        | StmtKind::Break
        | StmtKind::Continue
        | StmtKind::Return(None)
        | StmtKind::Unreadable(..) => {}
    }
}

fn expression_children<'a>(expr: &'a Expr, each: &mut dyn FnMut(Node<'a>)) {
    match &expr.kind {
        ExprKind::Unary(_, only)
        | ExprKind::Step { target: only, .. }
        | ExprKind::Member { base: only, .. }
        | ExprKind::Deref(only)
        | ExprKind::AddressOf(only)
        | ExprKind::Cast(only)
        | ExprKind::NextArgument(only) => each(Node::Expr(only)),
        ExprKind::Binary(_, first, second)
        | ExprKind::Assign { target: first, value: second, .. }
        | ExprKind::Comma(first, second)
        | ExprKind::Index { base: first, index: second } => {
            each(Node::Expr(first));
            each(Node::Expr(second));
        }
        ExprKind::Conditional { condition, yes, no } => {
            [Some(condition), yes.as_ref(), Some(no)].into_iter().flatten().for_each(|part| each(Node::Expr(part)));
        }
        ExprKind::Call { callee, arguments } => {
            each(Node::Expr(callee));
            arguments.iter().for_each(|argument| each(Node::Expr(argument)));
        }
        ExprKind::List(values) | ExprKind::Literal(values) | ExprKind::Unknown(_, values) => {
            values.iter().for_each(|value| each(Node::Expr(value)));
        }
        ExprKind::Statements(block) => each(Node::Stmt(block)),
        ExprKind::Int(_)
        | ExprKind::Float(_)
        | ExprKind::String
        | ExprKind::Variable(_)
        | ExprKind::Function(_)
        | ExprKind::SizeOf(_)
        | ExprKind::Opaque => {}
    }
}
