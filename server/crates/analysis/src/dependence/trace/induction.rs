//! Finds how an inner loop changes its variables: by even steps, or at least alike in every iteration.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Type, TypeKind};

use super::changes::Changes;
use super::tracer::Tracer;
use super::value::{Value, Variation};
use crate::algebra::Poly;
use crate::facts::header::{Header, Stride};
use crate::facts::shape::{continues, jumps};

/// A variable that steps evenly: its value before the loop, and its step.
pub(super) type Induction = (VariableId, Value, Poly);

/// The steps that run whenever `expr` does.
fn sure_steps<'a>(expr: &'a Expr, found: &mut Vec<(VariableId, Stride<'a>)>) {
    found.extend(Stride::of(expr));
    match &expr.kind {
        ExprKind::Conditional { condition, .. } => sure_steps(condition, found),
        ExprKind::Binary(op, left, _) if op.is_logical() => sure_steps(left, found),
        _ => Node::Expr(expr).children(&mut |child| {
            if let Node::Expr(child) = child {
                sure_steps(child, found);
            }
        }),
    }
}

fn assignments(node: Node, id: VariableId) -> usize {
    let mut count = 0;
    node.each_expr(&mut |expr| count += usize::from(expr.assigned().and_then(Expr::variable) == Some(id)));
    count
}

/// An inner loop, and what its text assigns.
type Around<'w> = (&'w Loop, &'w Changes);

impl<'a> Tracer<'a, '_> {
    /// The value of an expression that is the same throughout a loop. It is evaluated again, and its reads are
    /// listed, when the walk reaches it.
    fn steady(&mut self, expr: &'a Expr, (found, changes): Around) -> Option<Value> {
        let (mut steady, mut loads) = (true, false);
        Node::Expr(expr).each_expr(&mut |part| {
            steady &= match part.kind {
                ExprKind::Variable(id) if self.is_followed(id) => {
                    let slot = self.slot(id);
                    !found.body.tokens.contains(self.unit().variable(id).token)
                        && !changes.assigned.contains_key(&id)
                        && !self.changes_indirectly(slot)
                }
                ExprKind::Variable(_) | ExprKind::Member { .. } => {
                    loads = true;
                    true
                }
                ExprKind::Int(_) | ExprKind::Binary(..) | ExprKind::Unary(..) | ExprKind::Cast(_) => true,
                _ => false,
            };
        });
        steady.then_some(())?;
        let (listed, sure) = (self.out.accesses.len(), std::mem::take(&mut self.out.sure));
        let value = self.value(expr);
        self.out.accesses.truncate(listed);
        self.out.sure = sure;
        Some(value).filter(|value| !loads || self.out.atoms.value_variation(value) == Variation::Fixed)
    }

    fn step_by(&mut self, expr: &'a Expr, id: VariableId, around: Around) -> Option<Poly> {
        let mut steps = Vec::new();
        sure_steps(expr, &mut steps);
        steps.retain(|step| step.0 == id);
        (steps.len() == assignments(Node::Expr(expr), id)).then_some(())?;
        steps.into_iter().try_fold(Poly::default(), |sum, (_, stride)| {
            let amount = stride.amount.map_or(Some(Value::Int(1.into())), |amount| self.steady(amount, around))?;
            let amount = self.step_of(
                amount,
                stride.amount.map_or(&Type::INT, |amount| &amount.ty),
                &self.unit().variable(id).ty,
            )?;
            Some(if stride.up { &sum + &amount } else { &sum - &amount })
        })
    }

    /// How often a loop within `around` runs, if that is the same each time.
    fn trips(&mut self, inner: &'a Loop, around: Around) -> Option<Poly> {
        let Header { index, start, comparison, bound, step } = Header::of(self.unit(), inner).ok()?;
        let is_signed = |ty: &Type| matches!(ty.kind, TypeKind::Int { bytes: 4 | 8, signed: true });
        let ty = &self.unit().variable(index).ty;
        (is_signed(ty)
            && self.unit().variable(index).is_register()
            && [start, bound].iter().all(|end| ty.common(&end.ty).kind == ty.kind))
        .then_some(())?;
        (step.constant() == Some(1)
            && comparison != BinaryOp::NotEqual
            && assignments(Node::Stmt(&inner.body), index) == 0)
            .then_some(())?;
        jumps(inner, &self.program.function(self.frame.function).body).is_empty().then_some(())?;
        let (Value::Int(first), Value::Int(end)) = (self.steady(start, around)?, self.steady(bound, around)?) else {
            return None;
        };
        let count = (&end - &first).plus((comparison == BinaryOp::LessEqual).into());
        match self.proves(&count) {
            true => Some(count),
            false => (self.out.atoms.variation(&count) == Variation::Fixed).then(|| self.trip_count(count)),
        }
    }

    /// What one pass over a loop's body adds to a variable, if that is the same on every path.
    fn step_of_body(&mut self, body: &'a Stmt, id: VariableId, around: Around) -> Option<Poly> {
        let skips = || {
            continues(Node::Stmt(body)) || Node::Stmt(body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..)))
        };
        (assignments(Node::Stmt(body), id) == 0 || !skips()).then(|| self.step_in(body, id, around))?
    }

    fn step_in(&mut self, stmt: &'a Stmt, id: VariableId, around: Around) -> Option<Poly> {
        let total = assignments(Node::Stmt(stmt), id);
        match &stmt.kind {
            _ if total == 0 => Some(Poly::default()),
            StmtKind::Expr(expr) => self.step_by(expr, id, around),
            StmtKind::Declare(all) => {
                let mut values = all.iter().filter_map(|one| one.initializer.as_ref());
                values.try_fold(Poly::default(), |sum, value| Some(&sum + &self.step_by(value, id, around)?))
            }
            StmtKind::Block(items) => {
                items.iter().try_fold(Poly::default(), |sum, item| Some(&sum + &self.step_in(item, id, around)?))
            }
            StmtKind::If { condition, yes, no } => {
                let other = no.as_ref().map_or(Some(Poly::default()), |no| self.step_in(no, id, around))?;
                Some(
                    &self.step_in(yes, id, around).filter(|own| *own == other)?
                        + &self.step_by(condition, id, around)?,
                )
            }
            StmtKind::Loop(inner) if assignments(Node::Stmt(&inner.body), id) == total => {
                self.step_of_body(&inner.body, id, around)?.times(&self.trips(inner, around)?)
            }
            _ => None,
        }
    }

    /// The variables that each iteration of an inner loop steps by the same amount.
    pub(super) fn inductions_of(&mut self, found: &'a Loop, changes: &Changes) -> Vec<Induction> {
        let induction = |id: VariableId| {
            let (variable, around) = (self.unit().variable(id), (found, changes));
            let counts = matches!(variable.ty.kind, TypeKind::Int { bytes: 4.., .. } | TypeKind::Pointer(_));
            (counts && self.is_followed(id) && !found.body.tokens.contains(variable.token)).then_some(())?;
            let slot = self.slot(id);
            (!self.changes_indirectly(slot)).then_some(())?;
            let in_body = self.step_of_body(&found.body, id, around)?;
            let step = found
                .condition
                .iter()
                .chain(&found.step)
                .try_fold(in_body, |sum, expr| Some(&sum + &self.step_by(expr, id, around)?))?;
            Some((id, self.held(slot)?, step))
        };
        changes.assigned.iter().filter(|one| one.1.1).map(|one| *one.0).filter_map(induction).collect()
    }

    /// The integers that an inner loop changes in the same way in every iteration of the traced one, as an FFT does its
    /// strides. They and all the loop's conditions are computed from nothing but such integers.
    pub(super) fn alike(&mut self, found: &'a Loop, changes: &Changes, leaves_early: bool) -> Vec<VariableId> {
        let (mut values, mut conditions, mut is_plain) = (Vec::new(), Vec::from_iter(&found.condition), !leaves_early);
        for part in found.condition.iter().chain(&found.step).map(Node::Expr).chain([Node::Stmt(&found.body)]) {
            part.walk(&mut |node| match node {
                Node::Expr(expr) => match &expr.kind {
                    ExprKind::Assign { target, value, .. } => values.extend(target.variable().map(|id| (id, &**value))),
                    ExprKind::Conditional { .. }
                    | ExprKind::Statements(_)
                    | ExprKind::Unknown(..)
                    | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                        is_plain &= !node.any_expr(&|part| part.assigned().is_some())
                    }
                    _ => {}
                },
                Node::Stmt(stmt) => match &stmt.kind {
                    StmtKind::If { condition, .. } => conditions.push(condition),
                    StmtKind::Loop(inner) => conditions.extend(&inner.condition),
                    StmtKind::Declare(all) => {
                        values.extend(all.iter().filter_map(|one| one.variable.zip(one.initializer.as_ref())))
                    }
                    kind => is_plain &= matches!(kind, StmtKind::Empty | StmtKind::Expr(_) | StmtKind::Block(_)),
                },
            });
        }
        let is_mere_counting = changes.assigned.values().all(|one| one.1) && changes.assigned.len() < 2;
        if !is_plain || is_mere_counting || self.given.variables.is_empty() && self.given.buffers.is_empty() {
            return Vec::new();
        }
        let mut named = Vec::from_iter(changes.assigned.keys().copied());
        conditions
            .iter()
            .copied()
            .chain(values.iter().map(|one| one.1))
            .for_each(|expr| Node::Expr(expr).each_expr(&mut |part| named.extend(part.variable())));
        named.retain(|&id| {
            let slot = (self.unit().variable(id).ty.is_integer() && self.is_followed(id)).then(|| self.slot(id));
            slot.is_some_and(|slot| {
                !self.changes_indirectly(slot)
                    && self.held(slot).is_none_or(|old| self.out.atoms.value_variation(&old) <= Variation::Inner)
            })
        });
        let is_alike = |expr: &Expr, named: &[VariableId]| {
            !Node::Expr(expr).any_expr(&|part| match part.kind {
                ExprKind::Variable(id) => !named.contains(&id),
                ref kind => !matches!(
                    kind,
                    ExprKind::Int(_)
                        | ExprKind::Binary(..)
                        | ExprKind::Unary(..)
                        | ExprKind::Cast(_)
                        | ExprKind::Conditional { .. }
                ),
            })
        };
        while let Some(&(id, _)) = values.iter().find(|(id, value)| named.contains(id) && !is_alike(value, &named)) {
            named.retain(|&other| other != id);
        }
        if conditions.iter().all(|condition| is_alike(condition, &named)) { named } else { Vec::new() }
    }
}
