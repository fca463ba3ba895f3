//! When each thread can have its own copy of a variable.
//!
//! No value may flow from one iteration to the next, every access must go through the name in the
//! loop's own text, and whatever is read afterwards must be what the last iteration leaves.

use parlens_syntax::ir::VariableId;
use parlens_syntax::types::{Length, TypeKind};

use super::dependence::{Dependence, Overlap};
use super::sharing::{Classifier, Clause, Doubt, Excuse, STACK_ALLOWANCE};
use super::trace::{Access, ITERATION, Object, Variation};
use crate::program::Symbol;

/// Why a variable cannot be private, with the way out if it nearly can.
type Refusal = Option<String>;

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

impl<'t, 'a> Classifier<'t, 'a> {
    /// Whether one of the loop's pointers may lead to the variable.
    pub(super) fn is_aliased(&self, symbol: Symbol) -> bool {
        let reaches =
            |&object: &Object| matches!(object, Object::Pointee(_)) && self.aliasing().may_reach(object, symbol, true);
        self.trace.published.contains(&symbol) || self.objects.keys().any(reaches)
    }

    pub(super) fn is_live(&self, id: VariableId, self_contained: bool) -> bool {
        self.program.is_live_after(self.of.function, self.of.found, id, self_contained)
            || self.program.may_resume(self.of.function)
    }

    /// The room that is left on a thread's stack.
    pub(super) fn stack_left(&self) -> u64 {
        STACK_ALLOWANCE.saturating_sub(self.out.shares.iter().map(|share| share.bytes).sum())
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
            if doubtful.iter().any(|known| known.offset == read.offset && known.control == read.control)
                || accesses[..at].iter().rev().any(|write| is_sure(write) && feeds(write))
            {
                doubtful.push(read);
            } else if accesses.iter().any(|write| feeds(write)) {
                return None;
            }
        }
        Some(doubtful)
    }

    pub(super) fn privatise(&mut self, object: Object, accesses: &[&'t Access<'a>]) -> Result<(), Refusal> {
        let (symbol, outer) = self.outer(object).ok_or(None)?;
        let (variable, atoms) = (outer.variable, &self.trace.atoms);
        let (name, scalar) = (variable.name, variable.ty.is_scalar());
        let writes = || accesses.iter().filter(|access| access.write);
        let exposed = accesses.iter().any(|access| !access.write && !access.covered);
        if writes().any(|write| write.offset.has(ITERATION))
            || (scalar && exposed && !is_set_alike(accesses))
            || (!accesses[0].write && accesses[0].update.is_some())
        {
            return Err(None);
        }
        let move_inside = |why: &str| {
            accesses[0].write.then_some(())?;
            Some(format!("`{name}` cannot be private, because {why}: if it is scratch space, move it inside the loop"))
        };
        if let Some(access) = accesses.iter().find(|access| !access.lexical) {
            return Err(match access.calls.is_empty() || access.expr.container().is_none() {
                true => move_inside("it is reached through a pointer, or is static"),
                false => move_inside(&format!("`{}` names it", self.program.function(access.anchor.function).name))
                    .map(|advice| advice + " and pass it as an argument"),
            });
        }
        if self.is_aliased(symbol) {
            return Err(move_inside("a pointer may lead to it"));
        }
        let size = variable.ty.size(&self.unit().records);
        let is_variable_length = std::iter::successors(Some(&variable.ty), |ty| ty.target())
            .any(|ty| matches!(ty.kind, TypeKind::Array(_, Length::Variable(_))));
        let bytes = if scalar { 0 } else { size.or(is_variable_length.then_some(0)).ok_or(None)? };
        if bytes > self.stack_left() {
            return Err(Some(format!(
                "`{name}` is too large for each thread's stack: if it is scratch space, allocate it inside the loop"
            )));
        }
        let doubtful = if scalar { Vec::new() } else { self.doubtful_reads(accesses).ok_or(None)? };
        let live = self.is_live(outer.id, !exposed);
        let always = self.trace.always_written.contains(&symbol);
        let same_each_time = writes().all(|write| {
            write.control.variation.max(atoms.variation(&write.offset)).max(atoms.variation(&write.size))
                <= Variation::Inner
        });
        // The last value of a pointer could be the address of a thread's private array.
        let may_dangle = variable.ty.is_pointer()
            && self.trace.variables.values().any(|other| !other.variable.ty.is_scalar() && other.variable.is_local());
        if live && (may_dangle || !(always || same_each_time)) {
            let advice = format!(
                "`{name}` is read afterwards and not every iteration sets it: record the index of the last one that does with a `max` reduction"
            );
            return Err(Some(advice).filter(|_| scalar && !may_dangle));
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
            let claim = format!("each iteration writes the parts of `{name}` that it reads");
            self.ask(Doubt::Covered, claim, [doubtful, writes().copied().collect()]);
        }
        if !scalar && size.is_none() {
            self.ask(Doubt::ArraySize, format!("a copy of `{name}` fits each thread's stack"), Default::default());
        }
        Ok(())
    }
}
