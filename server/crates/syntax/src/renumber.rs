//! Moves the IR that follows an edit to its new tokens, variables and records.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::ir::{Expr, ExprKind, Function, Stmt, StmtKind, Variable};
use crate::span::TokenRange;
use crate::step::Step;
use crate::types::{Length, Type, TypeKind};

#[derive(Default)]
pub(crate) struct Renumbering {
    pub tokens: Step,
    pub variables: Step,
    pub records: Step,
    /// The new value of each `__LINE__` token, by its new index.
    pub lines: HashMap<u32, u32>,
    /// Those of them that were found as a plain number, and not folded into another.
    pub lines_found: HashSet<u32>,
    /// Those that are only printed by `assert`.
    pub lines_asserted: HashSet<u32>,
    /// Each variable length, old and new. Types compare these by address, so each is copied once.
    lengths: HashMap<*const Expr, (Arc<Expr>, Arc<Expr>)>,
}

impl Renumbering {
    pub fn new(tokens: Step, variables: Step, records: Step, lines: HashMap<u32, u32>) -> Renumbering {
        Renumbering { tokens, variables, records, lines, ..Renumbering::default() }
    }

    fn range(&self, range: &mut TokenRange) {
        *range = self.tokens.tokens(*range);
    }

    fn length(&mut self, length: &Arc<Expr>) -> Arc<Expr> {
        if length.tokens.start < self.tokens.from {
            return length.clone();
        }
        if let Some((_, moved)) = self.lengths.get(&Arc::as_ptr(length)) {
            return moved.clone();
        }
        let mut copy = Expr::clone(length);
        self.expression(&mut copy);
        let moved = Arc::new(copy);
        self.lengths.insert(Arc::as_ptr(length), (length.clone(), moved.clone()));
        moved
    }

    fn moves(&self, ty: &Type) -> bool {
        match &ty.kind {
            TypeKind::Array(_, Length::Variable(length)) if length.tokens.start >= self.tokens.from => true,
            TypeKind::Pointer(inner) | TypeKind::Function(inner) | TypeKind::Array(inner, _) => self.moves(inner),
            TypeKind::Record(id) => self.records.moved(id.0) != id.0,
            _ => false,
        }
    }

    pub fn ty(&mut self, ty: &mut Type) {
        if !self.moves(ty) {
            return;
        }
        if let TypeKind::Array(_, Length::Variable(length)) = &mut ty.kind {
            *length = self.length(length);
        }
        match &mut ty.kind {
            TypeKind::Pointer(inner) | TypeKind::Function(inner) | TypeKind::Array(inner, _) => {
                self.ty(Arc::make_mut(inner))
            }
            TypeKind::Record(id) => self.records.apply(&mut id.0),
            _ => {}
        }
    }

    pub fn variable(&mut self, variable: &mut Variable) {
        self.tokens.apply(&mut variable.token);
        self.ty(&mut variable.ty);
        variable.initializer.iter_mut().for_each(|value| self.expression(value));
    }

    pub fn function(&mut self, function: &mut Function) {
        self.range(&mut function.tokens);
        self.ty(&mut function.result);
        function.parameters.iter_mut().for_each(|id| self.variables.apply(&mut id.0));
        self.statement(&mut function.body);
    }

    fn statement(&mut self, stmt: &mut Stmt) {
        self.range(&mut stmt.tokens);
        match &mut stmt.kind {
            StmtKind::Expr(expr) | StmtKind::ComputedGoto(expr) | StmtKind::Return(Some(expr)) => self.expression(expr),
            StmtKind::Declare(declarations) => {
                for declaration in declarations {
                    declaration.variable.iter_mut().for_each(|id| self.variables.apply(&mut id.0));
                    declaration.lengths.iter_mut().for_each(|length| *length = self.length(length));
                    declaration.initializer.iter_mut().for_each(|value| self.expression(value));
                }
            }
            StmtKind::Block(items) => items.iter_mut().for_each(|item| self.statement(item)),
            StmtKind::If { condition, yes, no } => {
                self.expression(condition);
                std::iter::once(yes).chain(no).for_each(|side| self.statement(side));
            }
            StmtKind::Loop(found) => {
                self.range(&mut found.tokens);
                found.init.iter_mut().chain([&mut found.body]).for_each(|part| self.statement(part));
                found.condition.iter_mut().chain(&mut found.step).for_each(|part| self.expression(part));
            }
            StmtKind::Switch { value, body } => {
                self.expression(value);
                self.statement(body);
            }
            StmtKind::Case { body, .. } | StmtKind::Label(_, body) => self.statement(body),
            StmtKind::Unreadable(_, named) => named.iter_mut().for_each(|id| self.variables.apply(&mut id.0)),
            StmtKind::Empty | StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) => {}
        }
    }

    fn expression(&mut self, expr: &mut Expr) {
        self.range(&mut expr.tokens);
        self.tokens.apply(&mut expr.anchor);
        self.ty(&mut expr.ty);
        match &mut expr.kind {
            ExprKind::Variable(id) => self.variables.apply(&mut id.0),
            ExprKind::Int(value) if expr.tokens.end == expr.tokens.start + 1 => {
                if let Some(&line) = self.lines.get(&expr.tokens.start) {
                    *value = line.into();
                    self.lines_found.insert(expr.tokens.start);
                }
            }
            ExprKind::Member { base, field, .. } => {
                self.ty(&mut field.ty);
                self.expression(base);
            }
            ExprKind::Unary(_, only)
            | ExprKind::Step { target: only, .. }
            | ExprKind::Deref(only)
            | ExprKind::AddressOf(only)
            | ExprKind::Cast(only)
            | ExprKind::NextArgument(only) => self.expression(only),
            ExprKind::Binary(_, first, second)
            | ExprKind::Assign { target: first, value: second, .. }
            | ExprKind::Comma(first, second)
            | ExprKind::Index { base: first, index: second } => {
                self.expression(first);
                self.expression(second);
            }
            ExprKind::Conditional { condition, yes, no } => {
                [condition, no].into_iter().chain(yes).for_each(|part| self.expression(part));
            }
            ExprKind::Call { callee, arguments } => {
                self.expression(callee);
                arguments.iter_mut().for_each(|argument| self.expression(argument));
                if matches!(callee.kind, ExprKind::Function(name) if name == "__assert_fail") {
                    self.lines_asserted.extend(arguments.iter().map(|argument| argument.anchor));
                }
            }
            ExprKind::List(values) | ExprKind::Literal(values) | ExprKind::Unknown(_, values) => {
                values.iter_mut().for_each(|value| self.expression(value));
            }
            ExprKind::Statements(block) => self.statement(block),
            ExprKind::SizeOf(ty) => self.ty(ty),
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::String | ExprKind::Function(_) | ExprKind::Opaque => {}
        }
    }
}
