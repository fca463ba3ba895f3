//! Whether the recursive calls of a [fork](parlens_syntax::Unit::forks) can run at the same time.
//!
//! Calls that write no shared memory are proven independent. For the others a profile must have checked every fork of the run.

use std::collections::BTreeSet;

use parlens_profile::DependenceKind;
use parlens_syntax::Node;

use super::claim::{Assurance, Claim};
use super::evidence::{Profiled, Witness};
use super::sharing::{Doubt, Question};
use super::watch::Watch;
use crate::dependence::alias::Aliasing;
use crate::dependence::trace::{Access, Depth, Object, Premises, Trace, trace};
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::program::Program;
use crate::facts::shape::{items, mentions};

/// Whether no branch names a local that another sets.
fn keeps_locals_apart(program: &Program, of: LoopRef) -> bool {
    let branches = items(&of.found.body);
    program.unit(of.function.unit).variable_ids().filter(|&id| mentions(Node::Stmt(of.stmt), id)).all(|id| {
        let declared = program.unit(of.function.unit).variable(id).token;
        let sets = |branch: &parlens_syntax::ir::Stmt| {
            branch.tokens.contains(declared)
                || Node::Stmt(branch).any_expr(&|expr| expr.assigned().and_then(|target| target.variable()) == Some(id))
        };
        !branches.iter().any(sets)
            || branches.iter().filter(|branch| sets(branch) || mentions(Node::Stmt(branch), id)).count() == 1
    })
}

/// Hands `then` what only a run can tell. `None` if the source shows that no run would help.
fn with_questions<'a, T>(
    program: &Program<'a>,
    of: LoopRef<'a>,
    then: impl FnOnce(&Trace<'a>, &[Question]) -> Option<T>,
) -> Option<T> {
    (program.function(of.function).flaw.is_none() && keeps_locals_apart(program, of)).then_some(())?;
    let trace =
        trace(program, of.function, of.found, None, Premises { depth: Depth::NoFurther, ..Premises::default() });
    (trace.incidents.is_empty() && trace.thread_state.is_none() && !trace.cut_short && !trace.has_directives)
        .then_some(())?;
    let variable = |access: &Access| {
        if let Object::Variable(symbol) = access.object {
            trace.variables.get(&symbol).map(|own| own.variable)
        } else {
            None
        }
    };
    let in_memory =
        Vec::from_iter(trace.accesses.iter().filter(|one| !variable(one).is_some_and(|own| own.is_register())));
    let writes = Vec::from_iter(in_memory.iter().copied().filter(|one| one.write));
    let ask = |doubt, claim, sides| Question { doubt, claim, sides, strict: false };
    let sizes = trace
        .of_unknown_size
        .iter()
        .map(|(name, alarm)| ask(Doubt::Alarm(*alarm), Claim::ArrayFits(name.clone()), Default::default()));
    let mut questions = Vec::from_iter(sizes);
    if let Some(first) = writes.first() {
        // A profile cannot tell apart the calls of one statement.
        let is_global_scalar = |one: &&Access| variable(one).is_some_and(|own| !own.is_local() && own.ty.is_scalar());
        (items(&of.found.body).len() > 1 && !writes.iter().any(is_global_scalar)).then_some(())?;
        let (written, aliasing) = (
            BTreeSet::from_iter(writes.iter().map(|one| one.object)),
            Aliasing { program, function: of.function, trace: &trace },
        );
        let meets = |one: &&Access| {
            written.iter().any(|&object| object == one.object || aliasing.may_overlap(object, one.object))
        };
        let claim = Claim::Untouched(program.unit(first.anchor.function.unit).text(first.expr.tokens));
        questions.push(ask(Doubt::Subscripts, claim, [in_memory.into_iter().filter(meets).collect(), writes]));
    }
    then(&trace, &questions)
}

/// `None` unless the calls are independent, and else what the profile has vouched for.
pub(crate) fn independence<'a>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
) -> Option<Option<Assurance>> {
    profiled.record().is_none_or(|record| record.dependences.is_empty()).then_some(())?;
    with_questions(naming.program, of, |trace, questions| match questions {
        [] => Some(None),
        _ => Witness { naming, of, trace }.answer(profiled, questions).ok().map(Some),
    })
}

pub(crate) fn watch<'a>(program: &Program<'a>, of: LoopRef<'a>) -> Option<Watch> {
    with_questions(program, of, |_, questions| {
        (!questions.is_empty()).then(|| Watch { settled_by: DependenceKind::ALL.to_vec(), ..Watch::default() })
    })
}
