//! A static that is set on first use, as in `if (scale == 0) scale = 1.0 / width;`.
//!
//! If the value is the same in every iteration, it does not matter which thread comes first. Only
//! the race remains, and `_Atomic` on the declaration removes that.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, Storage, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Origin, Unit};

use super::sharing::{Classifier, Excuse};
use crate::dependence::trace::{Access, Object};
use crate::facts::ids::{Callee, UnitId};
use crate::facts::library::Effect;
use crate::facts::shape::{mentions, unwrapped};

/// The token before which `_Atomic` qualifies this variable and no other.
fn qualifier_place(unit: &Unit, id: VariableId) -> Option<u32> {
    let name = unit.variable(id).token;
    let first = (0..name).rev().take_while(|&at| ![";", "{", "}"].iter().any(|end| unit.token(at).is(end))).last()?;
    let end = (name..unit.tokens.len() as u32).find(|&at| unit.token(at).is(";"))?;
    let is_alone = !(first..end).any(|at| unit.token(at).is(",") || (at < name && unit.token(at).is("(")));
    let is_plain = |at: u32| unit.token(at).origin == Origin::Direct;
    // One outside a function may be declared again, and the types must agree.
    let is_once = unit.functions.iter().any(|function| function.body.tokens.contains(name));
    (is_alone && is_once && unit.token(first).is("static") && is_plain(first) && is_plain(first + 1))
        .then_some(first + 1)
}

impl Classifier<'_, '_> {
    /// Whether `expr` has no effect, and reads only `own` and globals that the loop leaves alone.
    fn is_steady(&self, unit: UnitId, expr: &Expr, own: Option<VariableId>) -> bool {
        !Node::Expr(expr).any_expr(&|part| match &part.kind {
            &ExprKind::Variable(id) if Some(id) == own => false,
            &ExprKind::Variable(id) => {
                let variable = self.program.unit(unit).variable(id);
                let accesses = self.objects.get(&Object::Variable(self.program.symbol(unit, id)));
                let changes = accesses.is_some_and(|all| all.iter().any(|access| access.write));
                variable.is_local() || variable.ty.qualifiers.volatile || variable.ty.qualifiers.atomic || changes
            }
            ExprKind::Call { .. } => self.program.target(unit, part) != Some(Callee::Library(Effect::Pure)),
            ExprKind::Member { arrow, .. } => *arrow,
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Function(_) | ExprKind::Cast(_) => false,
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Conditional { .. } => false,
            _ => true,
        })
    }

    /// Whether `stmt` sets the variable to a steady value under a steady test, and does nothing else.
    fn sets_lazily(&self, unit: UnitId, id: VariableId, stmt: &Stmt, write: &Access) -> bool {
        let StmtKind::If { condition, yes, no: None } = &stmt.kind else { return false };
        let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) = &unwrapped(yes).kind
        else {
            return false;
        };
        // A test that reads it twice could see two values.
        let mut reads = 0;
        Node::Expr(condition).each_expr(&mut |part| reads += u32::from(part.variable() == Some(id)));
        std::ptr::eq(&**target, write.expr)
            && reads == 1
            && self.is_steady(unit, condition, Some(id))
            && self.is_steady(unit, value, None)
    }

    /// Lets threads share such a variable, if every use of it follows the statement that sets it.
    pub(super) fn lazy_static(&mut self, object: Object, accesses: &[&Access]) -> Option<()> {
        let (outer, write) = (self.outer(object)?.1, accesses.iter().find(|access| access.write)?);
        let (variable, function) = (outer.variable, write.anchor.function);
        let is_small = matches!(variable.ty.kind, TypeKind::Int { .. } | TypeKind::Bool) || variable.ty.is_floating();
        let is_small = is_small && variable.ty.size(&[]).is_some_and(|size| size <= 8);
        let is_own = variable.storage == Storage::Static && !variable.address_taken && !variable.thread_local;
        (is_small && is_own && outer.unit == self.of.function.unit && function.unit == outer.unit).then_some(())?;
        let body = Node::Stmt(&self.program.function(function).body);
        let guards = |block: &Stmt| {
            let StmtKind::Block(items) = &block.kind else { return false };
            let Some(first) = items.iter().find(|item| mentions(Node::Stmt(item), outer.id)) else { return false };
            let follows = |access: &&Access| {
                let within = access.anchor.function == function && block.tokens.contains(access.anchor.token);
                within && (!access.write || access.anchor == write.anchor)
            };
            let is_entered = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Case { .. });
            self.sets_lazily(outer.unit, outer.id, first, write)
                && accesses.iter().all(follows)
                && !Node::Stmt(block).any_stmt(&is_entered)
        };
        body.any_stmt(&guards).then_some(())?;
        if !variable.ty.qualifiers.atomic {
            let place = qualifier_place(self.unit(), outer.id).filter(|_| !self.unit().dialect.is_c89)?;
            let is_here = self.unit().file(self.unit().token(place).span.file).path == self.home().path;
            self.out.lazy.push((variable.name, Some(place).filter(|_| is_here)?));
        }
        self.excuse(accesses, Excuse::All);
        Some(())
    }
}
