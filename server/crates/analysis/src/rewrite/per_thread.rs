//! What the transformations that give each thread its own scratch space share.

use parlens_syntax::ir::{Expr, Storage, Variable};
use parlens_syntax::{Node, Origin, TokenRange, Unit};

use super::edit;
use super::fix::Edit;
use crate::dependence::trace::{Access, ITERATION, Object, Outer};
use crate::facts::ids::{Symbol, UnitId};
use crate::facts::library::listed;
use crate::facts::parallel_code::ParallelCode;
use crate::facts::program::Program;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::private::may_follow_write;
use crate::verdict::sharing::Doubt;
use crate::verdict::sharing::Question;

/// The end of the declaration at file scope that first names a variable in a unit, or of its declaration in a function.
fn first_declaration(unit: &Unit, variable: &Variable) -> Option<TokenRange> {
    let is_in_function = |at: u32| unit.functions.iter().any(|function| function.tokens.contains(at));
    let (mut depth, mut start) = (0, variable.token);
    if !is_in_function(start) {
        start = (0..=variable.token).filter(|&at| !unit.token(at).system).find(|&at| {
            let token = unit.token(at);
            depth += i32::from(token.is("{") || token.is("(")) - i32::from(token.is("}") || token.is(")"));
            depth == 0 && token.text == variable.name && !is_in_function(at)
        })?;
    } else if variable.storage == Storage::External {
        return None;
    }
    let mut depth = 0;
    let end = (start..unit.tokens.len() as u32).find(|&at| {
        let token = unit.token(at);
        depth += i32::from(token.is("{") || token.is("(")) - i32::from(token.is("}") || token.is(")"));
        depth < 0 || (depth == 0 && token.is(";"))
    })?;
    // It may have been a parameter's name, or be used before its declaration ends.
    let is_plain = unit.token(end).is(";") && !(start + 1..end).any(|at| unit.token(at).text == variable.name);
    (is_plain && !unit.token(start).system && unit.token(start).origin == Origin::Direct)
        .then_some(TokenRange::new(start, end + 1))
}

/// The edits that make a variable `threadprivate`. `None` if other threads may use it, or files that are not here.
pub(crate) fn declare(program: &Program, outer: Outer) -> Option<Vec<Edit>> {
    let (users, parallel) = (program.users(program.symbol(outer.unit, outer.id)), ParallelCode::of(program));
    declare_in_team(program, outer)
        .filter(|edits| edits.is_empty() || !users.iter().any(|&user| parallel.touches(user)))
}

/// As [`declare`], for a variable that the threads of a team use already.
pub(crate) fn declare_in_team(program: &Program, Outer { unit, id, variable }: Outer) -> Option<Vec<Edit>> {
    (!program.may_name(|name| listed("pthread_create thrd_create", name))).then_some(())?;
    if program.is_per_thread(unit, id) {
        return Some(Vec::new());
    }
    let is_here = variable.storage != Storage::External || program.is_complete(unit);
    let qualifiers = variable.ty.innermost_element().qualifiers;
    (is_here && !qualifiers.volatile && !qualifiers.atomic).then_some(())?;
    let line = format!("#pragma omp threadprivate({})", variable.name);
    let declare = |(unit, own): (UnitId, &Variable)| {
        let (unit, names) = (program.unit(unit), |value: &Expr| {
            value.variable().is_some_and(|id| program.unit(unit).variable(id).name == own.name)
        });
        // Its address would no longer be a constant.
        let is_constant = unit
            .variables
            .iter()
            .filter_map(|other| other.initializer.as_ref())
            .any(|value| Node::Expr(value).any_expr(&names));
        let place = first_declaration(unit, own).filter(|_| !is_constant && own.ty.size(&unit.records).is_some())?;
        let is_sized = unit.slice(place).windows(2).all(|pair| !(pair[0].is("[") && pair[1].is("]")));
        (is_sized && unit.macro_in(&line, place.end).is_none()).then(|| edit::directive_after(unit, place, &line))?
    };
    program.declarations(unit, id).into_iter().map(declare).collect()
}

/// Whether nothing but a loop's own iterations uses a variable.
pub(crate) fn is_only_used_by(case: &Case, symbol: Symbol) -> bool {
    let (program, of) = (case.program(), case.of);
    let is_outside = |expr: &Expr| {
        expr.variable().is_some_and(|id| program.symbol(of.function.unit, id) == symbol)
            && !of.found.body.tokens.contains(expr.anchor)
    };
    program.users(symbol).into_iter().all(|user| match user == of.function {
        true => !Node::Stmt(&program.function(user).body).any_expr(&is_outside),
        false => program.runs_only_within(user, of.function, of.found.body.tokens),
    })
}

/// Whether an obstacle is, or may be, that iterations reuse an object: they write it at places that do not follow the
/// index, and read it back.
pub(crate) fn is_scratch(case: &Case, obstacle: &Obstacle, object: Object) -> bool {
    let is_asked = |question: &Question| {
        matches!(question.doubt, Doubt::Subscripts) && question.sides[0].first().is_some_and(|one| one.object == object)
    };
    let is_meant = match obstacle {
        Obstacle::Conflict(conflict) => conflict.object == Some(object) && case.accumulator(conflict).is_none(),
        Obstacle::Unanswered(..) => case.sharing.questions.iter().any(is_asked),
        _ => false,
    };
    let own = || case.trace.accesses.iter().filter(|access| access.object == object);
    let follows_index = |access: &Access| access.offset.has(ITERATION);
    let all = Vec::from_iter(own());
    let first = own().find(|access| access.write || !may_follow_write(case.trace, access, &all));
    is_meant
        && first.is_some_and(|first| first.write && first.update.is_none())
        && own().any(|access| !access.write)
        && !own().any(follows_index)
}
