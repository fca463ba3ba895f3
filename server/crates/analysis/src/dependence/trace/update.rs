//! Marks the accesses of a statement that folds a value into an accumulator.
//!
//! A thread's own accumulator holds other values than the shared one would. So nothing that those
//! values decide may have an effect, or be able to crash.

use std::rc::Rc;

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind};
use parlens_syntax::{Node, TokenRange};

use super::access::{Access, UpdateSite};
use super::tracer::Tracer;
use super::value::Object;
use crate::algebra::Poly;
use crate::facts::ids::Callee;
use crate::facts::library::Effect;
use crate::facts::update::Update;

impl<'a> Tracer<'a, '_> {
    /// Whether an access stays within its object, whatever the branches around it decide.
    fn is_in_bounds(&self, access: &Access) -> bool {
        let size = match access.object {
            Object::Variable(symbol) => self
                .out
                .variables
                .get(&symbol)
                .and_then(|outer| outer.variable.ty.size(&self.program.unit(outer.unit).records).map(i128::from)),
            Object::Heap(site) => self.out.heap_sizes.get(&site).and_then(Poly::constant),
            _ => None,
        };
        let end = &access.offset + &access.size;
        size.is_some_and(|size| {
            [&access.offset, &(-&end).plus(size)].iter().all(|margin| self.out.atoms.proves(margin, &access.facts))
        })
    }

    /// Whether an operand may be evaluated in iterations that would have skipped it. `first` numbers the
    /// statement's first access.
    fn is_harmless(&self, operand: &Expr, first: usize) -> bool {
        let may_trap = |part: &Expr| match &part.kind {
            ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, _, divisor) => {
                part.ty.is_integer() && divisor.constant().is_none_or(|divisor| divisor <= 0)
            }
            ExprKind::Call { .. } => !matches!(
                self.program.target(self.frame.function.unit, part),
                Some(Callee::Library(Effect::Pure | Effect::Identity))
            ),
            // The iteration's own objects have no listed accesses.
            ExprKind::Index { .. } | ExprKind::Deref(_) | ExprKind::Member { arrow: true, .. } => {
                self.out.fresh_sites.contains(&self.anchor(part.anchor))
            }
            kind => matches!(kind, ExprKind::Statements(_) | ExprKind::NextArgument(_)),
        };
        let is_inside = |access: &&Access| {
            access.anchor.function == self.frame.function && operand.tokens.contains(access.anchor.token)
        };
        let is_made_anyway = |access: &Access| {
            let is_same = |other: &&Access| {
                (other.object, &other.offset, &other.size) == (access.object, &access.offset, &access.size)
            };
            let is_sure =
                |other: &Access| !other.control.branched && other.control.variation == super::Variation::Fixed;
            self.out.accesses.iter().rev().take(1_000).filter(is_same).any(|other| is_sure(other) && !is_inside(&other))
        };
        !Node::Expr(operand).any_expr(&may_trap)
            && self.out.accesses[first..]
                .iter()
                .filter(is_inside)
                .all(|access| self.is_in_bounds(access) || is_made_anyway(access))
    }

    /// Runs `walk`, and marks the accesses that it makes to the update's accumulator.
    pub(super) fn updating(
        &mut self,
        update: Option<Update<'a>>,
        statement: Option<TokenRange>,
        node: Node<'a>,
        walk: impl FnOnce(&mut Self),
    ) {
        let Some(update) = update else { return walk(self) };
        let (first, own_writes, target) = (self.out.accesses.len(), self.own_writes, update.target);
        let site = Rc::new(UpdateSite { update, statement: statement.filter(|_| self.frame.id == 0) });
        let outer = self.update.replace((site.clone(), self.frame.id));
        walk(self);
        self.update = outer;
        let own = |access: &Access| access.update.as_ref().is_some_and(|own| Rc::ptr_eq(own, &site));
        let passes_pointer = |expr: &Expr| matches!(&expr.kind, ExprKind::Call { arguments, .. } if arguments.iter().any(|one| !one.ty.is_arithmetic()));
        let has_effects = || {
            self.out.accesses[first..].iter().any(|access| access.write && !own(access))
                || node.any_expr(&|expr| expr.assigned().is_some_and(|other| !std::ptr::eq(other, target)))
                || (self.own_writes != own_writes && node.any_expr(&passes_pointer))
        };
        // Two spellings of the accumulator are one place only if their calls change nothing.
        let repeats_call = site.update.occurrences.len() > 1
            && Node::Expr(target).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
        let is_sound = !((site.update.operator.branches() || repeats_call) && has_effects());
        let risky = site.update.guarded.iter().find(|operand| !self.is_harmless(operand, first)).copied();
        if !is_sound || risky.is_some() {
            self.out.accesses[first..].iter_mut().filter(|access| own(access)).for_each(|access| access.update = None);
        }
        self.out.guarded.extend(risky.filter(|_| is_sound).map(|operand| (target, self.unit().text(operand.tokens))));
    }
}
