//! Whether two objects of a trace may be the same memory.

use parlens_syntax::ir::{ExprKind, Storage, Variable};
use parlens_syntax::types::TypeKind;

use super::trace::{Access, Object, Trace, Variation};
use crate::facts::ids::{FunctionId, Symbol};
use crate::facts::program::Program;

pub(crate) struct Aliasing<'t, 'a> {
    pub program: &'t Program<'a>,
    pub function: FunctionId,
    pub trace: &'t Trace<'a>,
}

impl<'a> Aliasing<'_, 'a> {
    /// The pointer variable whose value at the loop's entry reaches this object.
    fn pointer(&self, object: Object) -> Option<(&'a Variable, bool)> {
        let Object::Pointee(atom) = object else { return None };
        let (unit, &id) = (self.function.unit, self.trace.entries.get(&atom)?);
        let variable = self.program.unit(unit).variable(id);
        let as_passed = variable.storage == Storage::Parameter
            && variable.is_register()
            && self.program.assignments(self.program.symbol(unit, id)) == 0;
        Some((variable, as_passed))
    }

    /// Whether the object is reached through a parameter that still holds what the caller passed.
    fn is_passed(&self, object: Object) -> bool {
        self.pointer(object).is_some_and(|(_, as_passed)| as_passed)
    }

    fn is_restricted(&self, object: Object) -> bool {
        self.pointer(object).is_some_and(|(variable, _)| variable.ty.qualifiers.restrict && variable.is_local())
    }

    /// Whether a pointer may lead to the variable. With `in_known_code`, files that were not
    /// given are assumed not to take its address.
    pub fn may_reach(&self, pointee: Object, symbol: Symbol, in_known_code: bool) -> bool {
        let Some(outer) = self.trace.variables.get(&symbol) else { return true };
        if outer.variable.is_register()
            || self.is_restricted(pointee)
            || (outer.variable.is_local() && self.is_passed(pointee))
        {
            return false;
        }
        let reach = self.program.reach(symbol);
        let unseen_files = outer.variable.storage == Storage::External
            && !in_known_code
            && !self.program.is_complete(self.function.unit);
        let passed_here = !outer.variable.is_local() && reach.parameters_of.contains(&self.function);
        unseen_files
            || reach.stored
            || passed_here
            || (self.trace.lost.contains(&symbol) && self.pointer(pointee).is_none())
    }

    pub fn may_overlap(&self, first: Object, second: Object) -> bool {
        // Each row is an allocation that no variable has held from the start.
        let is_apart = |rows, other| {
            self.trace.atoms.table_of(rows).is_some_and(|table| table == other || !matches!(other, Object::Pointee(_)))
        };
        match (first.min(second), first.max(second)) {
            _ if is_apart(first, second) || is_apart(second, first) => false,
            (Object::Variable(symbol), pointee @ Object::Pointee(_)) => self.may_reach(pointee, symbol, false),
            (Object::Heap(_), pointee @ Object::Pointee(_)) => !self.is_passed(pointee),
            (Object::Pointee(_), Object::Pointee(_)) => {
                // Another pointer may have been computed from a restricted one, unless both came so.
                let excludes = |own, other| {
                    self.is_restricted(own)
                        && (self.is_restricted(other) || (self.is_passed(own) && self.is_passed(other)))
                };
                !excludes(first, second) && !excludes(second, first)
            }
            _ => false,
        }
    }

    /// Whether C's rules on effective types keep two accesses apart. Only the surest case is used: a
    /// real number against an integer or pointer that has a name and a place of its own, outside any union.
    pub fn types_differ(&self, first: &Access, second: &Access) -> bool {
        let is_direct = |access: &Access| {
            let is_strict = !self.program.unit(access.anchor.function.unit).dialect.loose_aliasing;
            is_strict && access.anchor.token == access.expr.anchor && !access.in_union
        };
        let is_real = |access: &Access| matches!(access.expr.ty.kind, TypeKind::Float { .. });
        // Allocated memory takes the type of each store, so a member that moves through it may be overwritten.
        let stays = |access: &Access| {
            let atoms = &self.trace.atoms;
            matches!(access.object, Object::Variable(_))
                || atoms.variation(&access.offset).max(atoms.object_variation(access.object)) == Variation::Fixed
        };
        let is_named = |access: &Access| {
            matches!(access.expr.kind, ExprKind::Variable(_) | ExprKind::Member { .. })
                && matches!(access.expr.ty.kind, TypeKind::Int { bytes: 2.., .. } | TypeKind::Pointer(_))
                && stays(access)
        };
        is_direct(first)
            && is_direct(second)
            && ((is_real(first) && is_named(second)) || (is_named(first) && is_real(second)))
    }
}
