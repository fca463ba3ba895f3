//! When the updates of an object can be done apart and combined: as a reduction of a variable or an
//! array section, through a local variable, or with `atomic`.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::types::{Length, Type, TypeKind};

use super::clause::Clause;
use super::declared::is_finite;
use super::sharing::{Accumulator, Classifier, Excuse, Touch};
use crate::algebra::Poly;
use crate::dependence::conflict::Conflicts;
use crate::dependence::trace::{Access, Object, Outer, Variation};
use crate::facts::lengths::{allocated_length, has_plain_lengths, length_name};
use crate::facts::operator::Operator;
use crate::facts::shape::{items, mentions, same};
use crate::facts::source_text::admits_line_before;

/// Each thread's copy of an array up to this many bytes costs next to nothing.
const CHEAP_COPY: u64 = 8 << 10;

/// The operator, if all of the accesses belong to updates with the same one.
fn common_operator(accesses: &[&Access]) -> Option<Operator> {
    let operator = |access: &&Access| access.update.as_ref().map(|site| site.update.operator);
    let first = operator(accesses.first()?)?;
    accesses
        .iter()
        .all(|access| operator(access) == Some(first) && access.expr.ty.kind == accesses[0].expr.ty.kind)
        .then_some(first)
}

impl<'t, 'a> Classifier<'t, 'a> {
    /// A costly remedy is needless if the updates never meet, which a profile can show.
    fn leaves_to_profile(&mut self, conflicts: &Conflicts) -> bool {
        self.out.remedy_in_doubt |= conflicts.evident.is_empty();
        self.hopeful && conflicts.evident.is_empty()
    }

    fn definition(&self, outer: Outer) -> Option<&'a Expr> {
        let is_steady = |value: &&Expr| self.unit().slice(value.tokens).iter().all(|token| token.variance().is_none());
        let is_own = outer.variable.is_register() && !self.program.may_resume(self.of.function);
        is_own.then(|| self.program.definition_before(self.of.function, self.of.found, outer.id))?.filter(is_steady)
    }

    fn value_before(&self, outer: Outer) -> Option<i128> {
        Some(outer.variable.ty.wrap(self.definition(outer)?.constant()?))
    }

    fn reduce(&mut self, object: Object, outer: Outer, clause: Clause, bytes: u64, accesses: &[&Access]) -> bool {
        self.share(object, outer, clause, bytes);
        self.excuse(accesses, Excuse::All);
        true
    }

    pub(super) fn total(&mut self, object: Object, accesses: &[&Access]) -> bool {
        let is_total = is_total(accesses) && self.outer(object).is_some_and(|own| own.1.variable.ty.is_arithmetic());
        if is_total {
            self.excuse(accesses, Excuse::All);
            self.out.totals.push(object);
        }
        is_total
    }

    pub(super) fn scalar_reduction(&mut self, object: Object, accesses: &[&Access]) -> bool {
        let Some(((symbol, outer), operator)) = self.outer(object).zip(common_operator(accesses)) else { return false };
        let ty = &outer.variable.ty;
        // Combining turns any true value into 1, even if no iteration has.
        let keeps_value = !matches!(operator, Operator::And | Operator::Or)
            || ty.kind == TypeKind::Bool
            || matches!(self.value_before(outer), Some(0 | 1))
            || (self.trace.always_runs && accesses.iter().any(|access| access.write && access.control.is_sure()));
        let direct =
            accesses.iter().all(|access| access.lexical && access.expr.ty.kind == ty.kind) && !self.escapes(symbol);
        if !(direct && keeps_value) || matches!(operator, Operator::Set(_)) {
            return false;
        }
        let starts_finite = ty.is_floating() && self.definition(outer).is_some_and(|value| is_finite(value, ty));
        let declared = self.declared(operator, accesses, starts_finite);
        self.reduce(object, outer, Clause::Reduction(operator, String::new(), declared), 0, accesses)
    }

    /// `if (...) found = 1;` is a reduction, given the value that `found` has before the loop.
    pub(super) fn flag(&mut self, object: Object, accesses: &[&Access]) -> bool {
        let Some(((symbol, outer), Operator::Set(new))) = self.outer(object).zip(common_operator(accesses)) else {
            return false;
        };
        let old = if outer.variable.ty.kind == TypeKind::Bool { Some(1 - new) } else { self.value_before(outer) };
        let operator = match (old, new) {
            (Some(0), 1) => Operator::Or,
            (Some(1), 0) => Operator::And,
            (Some(old), _) if old <= new => Operator::Max,
            (Some(_), _) => Operator::Min,
            (None, _) => return false,
        };
        let direct = accesses.iter().all(|access| access.lexical && access.expr.variable().is_some())
            && !self.is_aliased(symbol)
            && outer.variable.ty.range().is_some();
        direct && self.reduce(object, outer, Clause::Reduction(operator, String::new(), None), 0, accesses)
    }

    /// Tries the ways to combine conflicting updates of anything but a named scalar.
    pub(super) fn memory_reduction(
        &mut self,
        object: Object,
        accesses: &[&'t Access<'a>],
        conflicts: &Conflicts<'t, 'a>,
    ) -> bool {
        if conflicts.all().any(|pair| {
            common_operator(&[pair.earlier, pair.later]).is_none_or(|operator| matches!(operator, Operator::Set(_)))
        }) {
            return false;
        }
        let offsets: rustc_hash::FxHashSet<&Poly> =
            conflicts.all().flat_map(|pair| [&pair.earlier.offset, &pair.later.offset]).collect();
        let updates: Vec<_> = accesses
            .iter()
            .copied()
            .filter(|access| access.update.is_some() && offsets.contains(&access.offset))
            .collect();
        let fixed = |offset: &&Poly| {
            self.trace.atoms.variation(offset).max(self.trace.atoms.object_variation(object)) == Variation::Fixed
        };
        let all_fixed = offsets.iter().all(fixed);
        self.section(object, accesses, conflicts).is_some()
            || if all_fixed { self.accumulators(&updates, conflicts) } else { self.atomics(&updates, conflicts) }
    }

    fn section(&mut self, object: Object, accesses: &[&Access], conflicts: &Conflicts) -> Option<()> {
        let operator =
            common_operator(accesses).filter(|operator| !matches!(operator, Operator::And | Operator::Or))?;
        let (element, records) = (&accesses[0].expr.ty, &self.unit().records);
        let (outer, length) = match self.outer(object) {
            Some((symbol, outer)) => {
                let TypeKind::Array(_, Length::Fixed(length)) = outer.variable.ty.kind else { return None };
                (accesses.iter().all(|access| access.lexical) && !self.escapes(symbol)).then_some((outer, length))?
            }
            None => self.pointer_section(object, accesses)?,
        };
        let row = outer.variable.ty.target()?;
        let bytes = row
            .size(records)?
            .checked_mul(length)
            .filter(|&bytes| bytes > 0 && bytes <= self.stack_left().max(CHEAP_COPY))?;
        // clang 19 crashes on an array of `_Bool`.
        (row.innermost_element().kind == element.kind && element.kind != TypeKind::Bool).then_some(())?;
        if bytes > CHEAP_COPY && self.leaves_to_profile(conflicts) {
            return None;
        }
        let (declared, keyword) = (outer.variable.token, self.of.found.tokens.start);
        let first = match object {
            Object::Heap(_) => {
                let call = self.program.definition_before(self.of.function, self.of.found, outer.id)?;
                Some(allocated_length(self.program, outer.unit, outer.id, call, keyword)?)
            }
            _ if !outer.variable.is_local() => None,
            _ if has_plain_lengths(self.unit(), declared) => Some(length.to_string()),
            _ => length_name(self.unit(), declared, keyword).filter(|_| !row.is_array()).map(Into::into),
        };
        (first.is_some() || outer.variable.ty.is_array()).then_some(())?;
        let inner = std::iter::successors(Some(row), |ty: &&Type| ty.target()).filter_map(|ty| match ty.kind {
            TypeKind::Array(_, Length::Fixed(length)) => Some(format!("[:{length}]")),
            _ => None,
        });
        // Given a section of a global array, clang lets the loop's body write to the array itself.
        // Its bare name means the same, and is compiled correctly. It also serves a length that has no one name.
        let section =
            first.map_or(String::new(), |first| std::iter::once(format!("[:{first}]")).chain(inner).collect());
        let declared = self.declared(operator, accesses, false);
        self.reduce(object, outer, Clause::Reduction(operator, section, declared), bytes, accesses).then_some(())
    }

    /// The pointer variable that all the accesses subscript, and how many elements it surely has.
    fn pointer_section(&self, object: Object, accesses: &[&Access]) -> Option<(Outer<'a>, u64)> {
        let subscripted = |access: &&Access| match &access.expr.kind {
            ExprKind::Index { base, .. } if access.calls.is_empty() => base.variable(),
            _ => None,
        };
        let id =
            subscripted(&accesses[0]).filter(|&id| accesses.iter().all(|access| subscripted(access) == Some(id)))?;
        let (unit, variable) = (self.of.function.unit, self.unit().variable(id));
        let own = self.objects.get(&Object::Variable(self.program.symbol(unit, id)))?;
        let only_subscripted = own
            .iter()
            .all(|read| !read.write && accesses.iter().any(|access| access.expr.tokens.contains(read.anchor.token)));
        let size = i128::from(variable.ty.target()?.size(&self.unit().records)?);
        let length = match object {
            Object::Heap(site) => {
                let definition = self.program.definition_before(self.of.function, self.of.found, id)?;
                self.trace
                    .heap_sizes
                    .get(&site)
                    .filter(|_| definition.without_casts().anchor == site)?
                    .constant()?
                    .checked_div(size)?
            }
            // A parameter's declared length is no promise, so every element must be seen to be used.
            _ => {
                let length = i128::from(variable.declared_length?);
                let reaches = |access: &&Access, greatest| {
                    self.trace.atoms.extreme(&access.offset, greatest).and_then(|end| end.constant())
                };
                let exact = |access: &&Access| {
                    reaches(access, false) == Some(0)
                        && reaches(access, true) == Some((length - 1) * size)
                        && !access.control.branched
                        && access.control.variation <= Variation::Inner
                };
                (accesses.iter().all(exact) && self.trace.always_runs && self.trace.handles.get(&object) == Some(&id))
                    .then_some(length)?
            }
        };
        (only_subscripted && variable.is_register()).then_some((Outer { unit, id, variable }, length.try_into().ok()?))
    }

    fn accumulators(&mut self, updates: &[&'t Access<'a>], conflicts: &Conflicts<'t, 'a>) -> bool {
        let mut found: Vec<Accumulator> = Vec::new();
        for pair in conflicts.all().filter(|pair| !pair.later.write || pair.earlier.offset != pair.later.offset) {
            let own: Vec<_> = updates.iter().copied().filter(|access| access.offset == pair.earlier.offset).collect();
            let Some(operator) =
                common_operator(&own).filter(|operator| !matches!(operator, Operator::And | Operator::Or))
            else {
                return false;
            };
            if pair.earlier.offset != pair.later.offset
                || !own.iter().all(|access| access.calls.is_empty() && self.can_hoist(access.expr))
            {
                return false;
            }
            if !found.iter().any(|known| known.conflict.earlier.offset == pair.earlier.offset) {
                let is_named = |part: &Expr| match &part.kind {
                    ExprKind::Index { base, index } => base.ty.is_array() && index.constant().is_some(),
                    kind => {
                        matches!(kind, ExprKind::Variable(_) | ExprKind::Int(_) | ExprKind::Member { arrow: false, .. })
                    }
                };
                let touch = match own.iter().any(|access| access.control.is_sure()) {
                    _ if !Node::Expr(own[0].expr).any_expr(&|part| !is_named(part)) => Touch::Always,
                    _ if self.is_set_just_before(own[0].expr) => Touch::Always,
                    true if self.trace.always_runs => Touch::Always,
                    true => Touch::InEachIteration,
                    false => Touch::Perhaps,
                };
                found.push(Accumulator {
                    touch,
                    declared: self.declared(operator, &own, false),
                    operator,
                    occurrences: own.iter().map(|access| access.expr).collect(),
                    conflict: pair,
                });
            }
        }
        self.excuse(updates, Excuse::All);
        let any = !found.is_empty();
        self.out.accumulators.extend(found);
        any
    }

    /// Whether an lvalue is assigned before the loop, with nothing between but stores of numbers that it does not name.
    fn is_set_just_before(&self, lvalue: &Expr) -> bool {
        fn stored(stmt: &Stmt) -> Option<&Expr> {
            let StmtKind::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) = &stmt.kind else {
                return None;
            };
            let has_effect = |part: &Expr| part.assigned().is_some() || matches!(part.kind, ExprKind::Call { .. });
            (!Node::Expr(value).any_expr(&has_effect)).then_some(target)
        }
        let is_apart = |target: &&Expr| {
            target
                .variable()
                .is_some_and(|id| self.unit().variable(id).is_register() && !mentions(Node::Expr(lvalue), id))
        };
        Node::Stmt(&self.program.function(self.of.function).body).any_stmt(&|block| {
            let Some(at) = items(block).iter().position(|stmt| std::ptr::eq(stmt, self.of.stmt)) else { return false };
            items(block)[..at]
                .iter()
                .rev()
                .map_while(stored)
                .find(|target| !is_apart(target))
                .is_some_and(|target| same(target, lvalue))
        })
    }

    /// Whether an lvalue means the same before the loop.
    fn can_hoist(&self, lvalue: &Expr) -> bool {
        let unit = self.unit();
        let unsuitable = |part: &Expr| match part.kind {
            ExprKind::Variable(id) => {
                let object = Object::Variable(self.program.symbol(self.of.function.unit, id));
                let changes = unit.variable(id).ty.is_scalar()
                    && self.objects.get(&object).is_some_and(|all| all.iter().any(|access| access.write));
                self.of.found.tokens.contains(unit.variable(id).token)
                    || self.header.is_some_and(|header| id == header.index)
                    || changes
            }
            ExprKind::Member { ref field, .. } => field.is_bit_field,
            _ => part.assigned().is_some() || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Statements(_)),
        };
        lvalue.variable().is_none() && !Node::Expr(lvalue).any_expr(&unsuitable)
    }

    fn atomics(&mut self, updates: &[&Access], conflicts: &Conflicts) -> bool {
        let statement = |access: &&Access| {
            let site = access.update.as_ref().filter(|site| site.update.atomic_form)?;
            // A packed member may not be aligned.
            let plain = access.view.is_none()
                && !matches!(&access.expr.kind, ExprKind::Member { field, .. } if field.is_bit_field)
                && matches!(access.expr.ty.kind, TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
            let tokens = site.statement.filter(|tokens| plain && admits_line_before(self.unit(), tokens.start))?;
            (access.expr.root() == updates[0].expr.root())
                .then(|| (tokens, site.update.operator.rounds(&access.expr.ty)))
        };
        let Some(statements) = updates.iter().map(statement).collect::<Option<Vec<_>>>() else { return false };
        if self.leaves_to_profile(conflicts) {
            return false;
        }
        self.out.atomics.extend(statements);
        self.out.atomics.sort_by_key(|atomic| atomic.0.start);
        self.out.atomics.dedup();
        self.excuse(updates, Excuse::All);
        true
    }
}

/// Whether accesses only add to a variable that they name.
pub(crate) fn is_total(accesses: &[&Access]) -> bool {
    common_operator(accesses) == Some(Operator::Sum) && accesses.iter().all(|one| one.expr.variable().is_some())
}
