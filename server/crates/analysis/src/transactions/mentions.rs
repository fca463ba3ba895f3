//! Accounts for every use of a class of locks, so that a conversion changes all of its users or none.

use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, TokenRange};

use super::body::Body;
use super::calls::called;
use super::data::argument;
use super::frame::{Refusal, place};
use super::locking::{Class, Locking, PREPARES};
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::listed;

impl<'a> Locking<'_, '_, 'a> {
    /// Whether a function only initialises or destroys the lock that it is given.
    fn only_prepares(&self, id: FunctionId, index: usize) -> bool {
        let (function, mut uses) = (self.facts.program.function(id), 0);
        let Some(&parameter) = function.parameters.get(index) else { return false };
        Node::Stmt(&function.body).each_expr(&mut |expr| {
            let is_given = argument(expr, 0).is_some_and(|own| own.variable() == Some(parameter));
            uses += i32::from(expr.variable() == Some(parameter));
            uses -= i32::from(is_given && listed(PREPARES, self.facts.library_name(id, expr)));
        });
        uses == 0
    }

    /// The code of a function in which a class may be named harmlessly.
    fn harmless(&self, body: &Body<'a>, class: &Class) -> Vec<TokenRange> {
        let is_ours = |pointer: &Expr| self.class(body, pointer).as_ref() == Some(class);
        let is_holder = |expr: &Expr| expr.ty.is_pointer() && self.named(body, expr).as_ref() == Some(class);
        let is_new = |value: &Expr| value.without_casts().constant() == Some(0) || self.facts.allocates(body, value);
        let alias = |id| {
            let is_typed = |value: &&Expr| {
                let [own, given] = [&body.unit.variable(id).ty, &value.ty].map(|ty| ty.target().map(|to| &to.kind));
                own == given
            };
            body.only_value(id).filter(is_typed).filter(|value| is_ours(value))
        };
        let mut found = Vec::from_iter(body.definitions.keys().filter_map(|&id| Some(alias(id)?.tokens)));
        found.extend(self.only_result(body).filter(|value| is_ours(value)).map(|value| value.tokens));
        Node::Stmt(&body.function.body).walk(&mut |node| match node {
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Call { arguments, .. } => {
                    let name = self.facts.library_name(body.id, expr);
                    let is_safe = |&(index, value): &(usize, &Expr)| match self.facts.program.target(body.id.unit, expr)
                    {
                        Some(Callee::Defined(id)) => {
                            let callee = self.facts.body(id);
                            let is_followed = |own: &Expr| {
                                own.variable() == callee.function.parameters.get(index).copied()
                                    && self.class(&callee, own).as_ref() == Some(class)
                            };
                            is_ours(value)
                                && (self.only_prepares(id, index)
                                    || Node::Stmt(&callee.function.body).any_expr(&is_followed))
                        }
                        _ => index == 0 && !name.is_empty() && (listed(PREPARES, name) || listed("free memset", name)),
                    };
                    found.extend(arguments.iter().enumerate().filter(is_safe).map(|own| own.1.tokens));
                }
                ExprKind::Assign { op: None, target, value } => {
                    let is_alias = target.variable().and_then(alias).is_some();
                    let is_reset = matches!(value.kind, ExprKind::Literal(_));
                    found.extend((is_alias || is_reset || is_holder(target) && is_new(value)).then_some(target.tokens));
                }
                ExprKind::Binary(op, left, right) if op.is_comparison() => found.extend([left.tokens, right.tokens]),
                ExprKind::Unary(_, operand) if is_holder(operand) => found.push(operand.tokens),
                ExprKind::Cast(operand) if expr.ty.kind == TypeKind::Void && operand.variable().is_some() => {
                    found.push(operand.tokens)
                }
                _ => {}
            },
            Node::Stmt(stmt) => {
                if let StmtKind::If { condition, .. } = &stmt.kind {
                    found.extend(is_holder(condition).then_some(condition.tokens));
                }
            }
        });
        found
    }

    /// Refuses if a function uses a class other than in these crossings, or to make or destroy its locks.
    pub fn check_mentions(&self, id: FunctionId, class: &Class, crossings: &[TokenRange]) -> Result<(), Refusal> {
        let (body, mut mentions) = (self.facts.body(id), Vec::new());
        Node::Stmt(&body.function.body).each_expr(&mut |expr| {
            let is_alias = || {
                expr.ty.is_pointer()
                    && (expr.variable().is_some() || expr.direct_call().is_some())
                    && self.class(&body, expr).as_ref() == Some(class)
            };
            mentions.extend((self.named(&body, expr).as_ref() == Some(class) || is_alias()).then_some(expr));
        });
        mentions.retain(|expr| !crossings.iter().any(|own| own.contains(expr.anchor)));
        let harmless = if mentions.is_empty() { Vec::new() } else { self.harmless(&body, class) };
        for expr in mentions {
            let mut around = None;
            Node::Stmt(&body.function.body).each_expr(&mut |call| {
                around = Some(call)
                    .filter(|call| {
                        argument(call, 0).is_some() && call.tokens.contains(expr.anchor) && !std::ptr::eq(*call, expr)
                    })
                    .or(around);
            });
            // A call within a comparison is a use of its own.
            let covers = |own: &TokenRange| {
                own.contains(expr.anchor) && around.is_none_or(|call: &Expr| !own.contains(call.anchor))
            };
            let how = match around.map(called).unwrap_or_default() {
                _ if harmless.iter().any(covers) => continue,
                name if name.starts_with("pthread_cond_") || name.starts_with("cnd_") => {
                    "a condition wait uses it".into()
                }
                name if name.contains("try") || name.contains("timed") => format!("`{name}` tests it"),
                _ => "it is used other than in a statement that only locks or unlocks it".into(),
            };
            return Err(format!("{how} at {}", place(&body, expr.anchor)));
        }
        Ok(())
    }

    /// Whether an initialiser holds the address of one of these locks. With `size`, that of any object of that size
    /// counts, since the class is a pointer that could be given it there.
    pub fn is_listed(&self, class: &Class, size: Option<u64>) -> bool {
        let program = self.facts.program;
        program.units().any(|unit| {
            let source = program.unit(unit);
            let names = |expr: &Expr| match (&expr.kind, class) {
                (&ExprKind::Variable(id), Class::Variable(symbol)) => program.symbol(unit, id) == *symbol,
                (ExprKind::Member { field, .. }, Class::Member(_, name)) => field.name == *name,
                _ => false,
            };
            let points = |value: &Expr| {
                let target = value.without_casts().ty.target().filter(|_| !matches!(value.kind, ExprKind::String));
                size.is_some() && target.is_some_and(|to| to.size(&source.records) == size)
            };
            let lists = |expr: &Expr| matches!(&expr.kind, ExprKind::List(all) | ExprKind::Literal(all) if all.iter().any(points));
            let mut values = source.variables.iter().filter_map(|variable| variable.initializer.as_ref());
            values.any(|value| points(value) || Node::Expr(value).any_expr(&|expr| names(expr) || lists(expr)))
                || source.functions.iter().any(|function| Node::Stmt(&function.body).any_expr(&lists))
        })
    }
}
