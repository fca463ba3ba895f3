//! The addresses that instrumented code hands over at the entry of a loop.

use std::collections::BTreeSet;

use parlens_syntax::ir::{Stmt, VariableId};
use parlens_syntax::{Node, Unit};

use super::sharing::{Doubt, Question};
use crate::dependence::trace::{Access, Object, Trace};
use crate::facts::identity::LoopRef;
use crate::facts::program::Program;

/// An address that instrumented code hands over when it enters a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub variable: VariableId,
    /// The variable's value, as opposed to its own address.
    pub by_value: bool,
}

/// The addresses of a loop, in an order that depends on nothing but its text.
pub fn operands(unit: &Unit, stmt: &Stmt) -> Vec<Operand> {
    let mut found = Vec::new();
    Node::Stmt(stmt).each_expr(&mut |expr| {
        let Some(id) = expr.variable().filter(|&id| !stmt.tokens.contains(unit.variable(id).token)) else { return };
        let variable = unit.variable(id);
        let points_to_data = variable.ty.is_pointer()
            && !variable.ty.qualifiers.atomic
            && variable.ty.target().is_some_and(|target| !target.is_function());
        for (by_value, wanted) in
            [(true, points_to_data), (false, !variable.is_register() && !variable.ty.is_unknown())]
        {
            found.extend(Some(Operand { variable: id, by_value }).filter(|operand| wanted && !found.contains(operand)));
        }
    });
    // The header's own declaration would hide a variable of the same name.
    let declared = |id: VariableId| {
        unit.variable_ids().any(|other| {
            other != id
                && stmt.tokens.contains(unit.variable(other).token)
                && unit.variable(other).name == unit.variable(id).name
        })
    };
    found.retain(|operand| !declared(operand.variable));
    found
}

/// The pairs of operands that answer all of the questions by being apart, if there are such.
pub(crate) fn apart_pairs(
    program: &Program,
    of: LoopRef,
    trace: &Trace,
    questions: &[Question],
) -> Option<Vec<[Operand; 2]>> {
    let all = operands(program.unit(of.function.unit), of.stmt);
    let operand = |object: Object, accesses: &[&Access]| {
        // A pointer that is used backwards may point just past its object, at the next one.
        let backwards =
            |access: &&Access| access.offset.terms().all(|term| term.1 < 0) && access.offset.terms().next().is_some();
        let operand = match object {
            Object::Variable(symbol) => Operand {
                variable: trace.variables.get(&symbol).filter(|outer| outer.unit == of.function.unit)?.id,
                by_value: false,
            },
            _ => Operand { variable: *trace.handles.get(&object)?, by_value: true },
        };
        (all.contains(&operand) && !accesses.iter().any(backwards)).then_some(operand)
    };
    let pair = |question: &Question| match question.doubt {
        Doubt::Overlap(first, second) => {
            Some([operand(first, &question.sides[0])?, operand(second, &question.sides[1])?])
        }
        _ => None,
    };
    questions.iter().map(pair).collect()
}

pub(crate) fn pair_names(unit: &Unit, pairs: &[[Operand; 2]]) -> BTreeSet<(String, String)> {
    let name = |operand: Operand| {
        format!("{}{}", if operand.by_value { "" } else { "&" }, unit.variable(operand.variable).name)
    };
    pairs.iter().map(|pair| pair.map(name)).map(|[a, b]| if a <= b { (a, b) } else { (b, a) }).collect()
}
