//! When each thread can have its own copy of a variable.
//!
//! No value may flow from one iteration to the next, every access must go through the name in the
//! loop's own text, and whatever is read afterwards must be what the last iteration leaves.

use parlens_syntax::Unit;
use parlens_syntax::ir::VariableId;
use parlens_syntax::types::{Length, Type, TypeKind};

use super::claim::Claim;
use super::clause::Clause;
use super::obstacle::{Unprivate, WayOut};
use super::sharing::{Classifier, Doubt, Excuse, Scratch};
use crate::dependence::overlap::{Dependence, Overlap};
use crate::dependence::trace::{Access, ITERATION, Object, Outer, Trace, Variation};
use crate::facts::alarm::STACK_ALLOWANCE;
use crate::facts::ids::Symbol;

/// Why a variable cannot be private, with the way out if it nearly can.
type Refusal = Option<WayOut>;

/// Whether every iteration sets a scalar before it reads it, or else none ever sets it: the same
/// writes run each time, and all of them before any read that they may miss.
fn is_set_alike(accesses: &[&Access]) -> bool {
    let is_exposed = |access: &&Access| !access.write && !access.covered;
    let (before, after) = accesses.split_at(accesses.iter().position(is_exposed).unwrap_or(accesses.len()));
    before.iter().all(|access| {
        !access.write || (access.control.variation <= Variation::Inner && access.expr.variable().is_some())
    }) && after.iter().all(|access| !access.write)
        && after.iter().all(|access| !is_exposed(access) || access.control.variation == Variation::Fixed)
}

/// Whether only a run can tell that a read has a write before it: data choose its subscripts, or an earlier pass of
/// its inner loop may have made the write, as in an insertion sort.
pub(crate) fn may_follow_write(trace: &Trace, read: &Access, all: &[&Access]) -> bool {
    let is_beside = |write: &&Access| {
        write.write
            && write.offset != read.offset
            && write.loops.first().is_some_and(|around| read.loops.first() == Some(around))
    };
    read.update.is_none()
        && (read.is_perhaps
            || trace.atoms.variation(&read.offset) >= Variation::Data
            || (read.loops.len() > 1 && all.iter().any(is_beside)))
}

/// Whether `wanted` holds for a type, or for that of an element or member of it.
fn has_part(unit: &Unit, ty: &Type, wanted: &dyn Fn(&Type) -> bool) -> bool {
    wanted(ty)
        || match &ty.kind {
            TypeKind::Array(element, _) => has_part(unit, element, wanted),
            TypeKind::Record(id) if unit.record(*id).size.is_some() => {
                unit.record(*id).fields.iter().any(|field| has_part(unit, &field.ty, wanted))
            }
            _ => false,
        }
}

impl<'t, 'a> Classifier<'t, 'a> {
    /// Whether one of the loop's pointers may lead to the variable.
    pub(super) fn is_aliased(&self, symbol: Symbol) -> bool {
        let reaches =
            |&object: &Object| matches!(object, Object::Pointee(_)) && self.aliasing().may_reach(object, symbol, true);
        self.escapes(symbol) || self.objects.keys().any(reaches)
    }

    /// Whether the variable's address may be kept or compared, which would tell a thread's copy from the original.
    pub(super) fn escapes(&self, symbol: Symbol) -> bool {
        let outlives = |holder: &Symbol| {
            let outer = self.trace.variables.get(holder).filter(|outer| outer.unit == self.of.function.unit);
            outer.is_none_or(|outer| self.is_live(outer.id, false))
        };
        self.trace.lost.contains(&symbol) || self.trace.holders.iter().any(|one| one.1 == symbol && outlives(&one.0))
    }

    pub(super) fn is_live(&self, id: VariableId, self_contained: bool) -> bool {
        self.program.is_live_after(self.of.function, self.of.found, id, self_contained)
            || self.program.may_resume(self.of.function)
            || self.program.unseen_names(self.of.function).contains(&self.unit().variable(id).name)
    }

    /// The room that is left on a thread's stack.
    pub(super) fn stack_left(&self) -> u64 {
        STACK_ALLOWANCE
            .saturating_sub(self.out.shares.iter().map(|share| share.bytes).sum())
            .saturating_sub(self.trace.stack)
    }

    /// The reads that may see what an earlier iteration wrote. `None` if one evidently can.
    pub(super) fn doubtful_reads(&self, accesses: &[&'t Access<'a>]) -> Option<Vec<&'t Access<'a>>> {
        let atoms = &self.trace.atoms;
        let mut doubtful: Vec<&Access> = Vec::new();
        for (at, &read) in accesses.iter().enumerate().filter(|(_, access)| !access.write && !access.covered) {
            let feeds = |write: &Access| write.write && Overlap::new(atoms, write, read).test() != Dependence::None;
            // A run can vouch for subscripts, but not for a write that some input may skip.
            let data_driven = atoms.variation(&read.offset).max(read.control.variation) >= Variation::Data;
            let is_sure = |write: &Access| !write.control.branched || read.control.branched || data_driven;
            if read.is_perhaps
                || doubtful.iter().any(|known| known.offset == read.offset && known.control == read.control)
                || accesses[..at].iter().rev().any(|write| is_sure(write) && feeds(write))
            {
                doubtful.push(read);
            } else if accesses.iter().any(|write| feeds(write)) {
                return None;
            }
        }
        Some(doubtful)
    }

    pub(super) fn is_written_alike(&self, accesses: &[&Access]) -> bool {
        let varies = |write: &Access| {
            write
                .control
                .variation
                .max(self.trace.atoms.variation(&write.offset))
                .max(self.trace.atoms.variation(&write.size))
        };
        accesses.iter().all(|access| !access.write || varies(access) <= Variation::Inner)
    }

    /// Takes an object for each thread's own, unless a value evidently passes through it from one iteration to the next.
    pub(super) fn scratch(&mut self, object: Object, accesses: &[&'t Access<'a>]) -> bool {
        let is_scalar = self.outer(object).is_some_and(|(_, outer)| outer.variable.ty.is_scalar());
        let writes = Vec::from_iter(accesses.iter().copied().filter(|access| access.write));
        let exposed = Vec::from_iter(accesses.iter().copied().filter(|access| !access.write && !access.covered));
        let is_by_data = |read: &&Access| may_follow_write(self.trace, read, accesses);
        let rest = Vec::from_iter(accesses.iter().copied().filter(|access| access.write || !is_by_data(access)));
        let Some(mut doubtful) = self.doubtful_reads(&rest).filter(|_| !is_scalar || exposed.is_empty()) else {
            return false;
        };
        if writes.iter().any(|write| write.offset.has(ITERATION)) {
            return false;
        }
        doubtful.extend(exposed.iter().copied().filter(is_by_data));
        self.excuse(accesses, Excuse::Reuse);
        self.out.scratch.push(Scratch {
            object,
            is_exposed: !exposed.is_empty(),
            is_written_alike: self.is_written_alike(accesses),
        });
        if !doubtful.is_empty() {
            self.ask(Doubt::Covered, Claim::Covered(self.name(accesses[0]).into()), [doubtful, writes]);
        }
        true
    }

    /// Takes the scalar whose value is given to be guessed for each thread's own. A global needs no clause, but a directive.
    pub(super) fn guessed(&mut self, object: Object, accesses: &[&Access]) -> bool {
        let is_own = |&(symbol, outer): &(Symbol, Outer)| {
            let is_named = match outer.variable.is_local() {
                true => accesses.iter().all(|access| access.lexical),
                false => {
                    !self.program.reach(symbol).stored && !self.trace.views.iter().any(|view| view.object == object)
                }
            };
            self.trace.guessed == Some(symbol)
                && is_named
                && !self.is_aliased(symbol)
                && !self.trace.let_go.contains(&object)
        };
        let Some((_, outer)) = self.outer(object).filter(|_| self.trace.guessed.is_some()).filter(is_own) else {
            return false;
        };
        if outer.variable.is_local() {
            self.share(object, outer, Clause::Private, 0);
        }
        self.excuse(accesses, Excuse::All);
        true
    }

    pub(super) fn privatise(&mut self, object: Object, accesses: &[&'t Access<'a>]) -> Result<(), Refusal> {
        let (symbol, outer) = self.outer(object).ok_or(None)?;
        let variable = outer.variable;
        let (name, scalar) = (variable.name, variable.ty.is_scalar());
        let writes = || accesses.iter().filter(|access| access.write);
        let exposed = accesses.iter().any(|access| !access.write && !access.covered);
        if writes().any(|write| write.offset.has(ITERATION))
            || (scalar && exposed && !is_set_alike(accesses))
            || (!accesses[0].write && accesses[0].update.is_some())
        {
            return Err(None);
        }
        let move_inside = |why: Unprivate| accesses[0].write.then_some(WayOut::Scratch(Some(why)));
        if let Some(access) = accesses.iter().find(|access| !access.lexical) {
            return Err(match access.calls.is_empty() || access.expr.container().is_none() {
                true => move_inside(Unprivate::Indirect),
                false => move_inside(Unprivate::NamedBy(self.program.function(access.anchor.function).name)),
            });
        }
        if self.is_aliased(symbol) {
            return Err(move_inside(Unprivate::Aliased));
        }
        let unit = self.unit();
        if has_part(unit, &variable.ty, &|ty| {
            matches!(ty.kind, TypeKind::Array(_, Length::Unspecified | Length::Fixed(0)))
        }) {
            return Err(move_inside(Unprivate::FlexibleArray));
        }
        let size = variable.ty.size(&unit.records);
        let is_variable_length = std::iter::successors(Some(&variable.ty), |ty| ty.target())
            .any(|ty| matches!(ty.kind, TypeKind::Array(_, Length::Variable(_))));
        let bytes = if scalar { 0 } else { size.or(is_variable_length.then_some(0)).ok_or(None)? };
        if bytes > self.stack_left() {
            return Err(Some(WayOut::Scratch(Some(Unprivate::TooLarge))));
        }
        let doubtful = if scalar { Vec::new() } else { self.doubtful_reads(accesses).ok_or(None)? };
        let live = self.is_live(outer.id, !exposed);
        let always = self.trace.always_written.contains(&symbol);
        let same_each_time = self.is_written_alike(accesses);
        if live && has_part(unit, &variable.ty, &|ty| ty.qualifiers.constant) {
            return Err(Some(WayOut::Scratch(Some(Unprivate::ConstMember))));
        }
        if live && !(always || same_each_time) {
            return Err(Some(WayOut::LastIndex).filter(|_| scalar));
        }
        // After no iteration at all, gcc's `lastprivate` copies back a value that was never set.
        let first = exposed || (live && !(always && self.trace.always_runs));
        self.share(
            object,
            outer,
            if first || live { Clause::Copied { first, last: live } } else { Clause::Private },
            bytes,
        );
        self.excuse(accesses, Excuse::Reuse);
        if !doubtful.is_empty() {
            self.ask(Doubt::Covered, Claim::Covered(name), [doubtful, writes().copied().collect()]);
        }
        if !scalar && size.is_none() {
            self.ask(Doubt::ArraySize, Claim::CopyFits(name), Default::default());
        }
        Ok(())
    }
}
