//! Turns recursive calls that follow each other into tasks, down to a cut-off below which a sequential copy runs.
//!
//! That suits sorting by halves, walks over trees and searches. The calls must be statements in a row, or parts of one
//! expression. If they write shared memory, they must be statements, and a profile must show that they never touch the same
//! place. `parlens tune` chooses the cut-off. It adds no memory, but the deeper calls use their thread's stack.
//!
//! ## Before
//!
//! ```c
//! long ways(int n) {
//!     if (n < 2) return 1;
//!     return ways(n - 1) + ways(n - 2);
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! /* The deeper calls of ways, which start no tasks. */
//! static long ways_sequential(int n) {
//!     if (n < 2) return 1;
//!     return ways_sequential(n - 1) + ways_sequential(n - 2);
//! }
//!
//! /* The first levels of ways, whose calls are tasks. */
//! static long ways_tasks(int n, int levels) {
//!     if (levels == 0) return ways_sequential(n);
//!     if (n < 2) return 1;
//!     long ways_1, ways_2;
//!     #pragma omp task default(shared)
//!     ways_1 = ways_tasks(n - 1, levels - 1);
//!     ways_2 = ways_tasks(n - 2, levels - 1);
//!     #pragma omp taskwait
//!     return ways_1 + ways_2;
//! }
//!
//! long ways(int n) {
//!     long result;
//!     #pragma omp parallel
//!     #pragma omp single
//!     result = ways_tasks(n, 8);
//!     return result;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! long known[99];
//! long ways(int n) {
//!     if (n < 2 || known[n]) return n < 2 ? 1 : known[n];
//!     long sum = ways(n - 1) + ways(n - 2); /* both fill the table */
//!     return known[n] = sum;
//! }
//! ```

use parlens_syntax::ir::{Expr, Function, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Origin, Span, TokenRange, Unit};

use super::transformation::Transformation;
use crate::facts::identity::LoopRef;
use crate::facts::pieces::{Piece, leading_calls};
use crate::facts::program::Program;
use crate::facts::shape::{is_item, items};
use crate::rewrite::copy;
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::{
    above, directive_after, line_after_brace, line_break, lines_after, lines_before, replacement,
};
use crate::rewrite::fix::Edit;
use crate::rewrite::layout::Layout;
use crate::verdict::gain::Pace;

pub(super) const IT: Transformation =
    Transformation { id: "spawn-tasks", source: include_str!("spawn_tasks.rs"), remedy: None };

/// The levels of two calls each that make tasks: the usual number, and those that a measurement may prefer.
pub(super) const CUT_OFFS: [u32; 3] = [8, 4, 12];
const TASK: &str = "#pragma omp task default(shared)";
const WAIT: &str = "#pragma omp taskwait";

fn before_token(unit: &Unit, token: u32, text: String) -> Option<Edit> {
    let own = Some(unit.token(token)).filter(|own| own.origin == Origin::Direct)?;
    Some(replacement(unit, Span { end: own.span.start, ..own.span }, text))
}

/// Makes tasks of all statements but the last, and gives their number.
fn of_statements(unit: &Unit, function: &Function, branches: &[Stmt], edits: &mut Vec<Edit>) -> Option<usize> {
    let (last, others) = branches.split_last()?;
    for branch in others {
        let StmtKind::Declare(all) = &branch.kind else {
            edits.push(lines_before(unit, branch.tokens.start, &[TASK])?);
            continue;
        };
        let (id, next) = (all[0].variable?, line_break(unit, branch.tokens.start));
        let (name, head) =
            (unit.variable(id).name, TokenRange::new(branch.tokens.start, all[0].initializer.as_ref()?.tokens.start));
        let declared = Declarator::of(unit, function, id).filter(|_| !unit.dialect.is_c89)?.declaring(&name);
        edits.push(replacement(unit, unit.exact_span(head)?, format!("{declared};{next}{TASK}{next}{name} =")));
    }
    edits.push(directive_after(unit, last.tokens, WAIT)?);
    Some(branches.len())
}

/// Computes the calls of one statement ahead of it, and gives their number.
fn of_expression(
    unit: &Unit,
    of: LoopRef,
    function: &Function,
    edits: &mut Vec<Edit>,
    draft: &mut Draft,
) -> Option<usize> {
    let (stmt, declarator) =
        (items(&of.found.body).first()?, Declarator::of_result(unit, function).filter(|_| !unit.dialect.is_c89)?);
    let whole = match &stmt.kind {
        StmtKind::Return(value) => value.as_ref()?,
        _ => *Piece::all(of.found, false).first()?.expressions().first()?,
    };
    let is_own = |call: &Expr| {
        call.direct_call().is_some_and(|own| own.0 == function.name)
            && !Node::Expr(call).any_expr(&|part| part.assigned().is_some())
    };
    let calls = Some(leading_calls(whole, &is_own)).filter(|calls| calls.len() > 1)?;
    let names =
        Vec::from_iter((1..=calls.len()).map(|number| draft.name(unit, &format!("{}_{number}", function.name))));
    let mut lines = match function.result.is_pointer() {
        true => Vec::from_iter(names.iter().map(|name| declarator.declaring(name) + ";")),
        false => vec![declarator.declaring(&names.join(", ")) + ";"],
    };
    for (at, (call, name)) in calls.iter().zip(&names).enumerate() {
        let span = unit.exact_span(call.tokens)?;
        let inner = Vec::from_iter(edits.extract_if(.., |edit| span.bytes().contains(&edit.location.bytes.start)));
        lines.extend((at + 1 < calls.len()).then(|| TASK.into()));
        lines.push(format!("{name} = {};", copy::edited(unit, span, inner)?));
        edits.push(replacement(unit, span, name.as_str()));
    }
    lines.push(WAIT.into());
    if !is_item(&function.body, stmt.tokens) {
        lines.insert(0, "{".into());
        edits.push(lines_after(unit, stmt.tokens, &["}"])?);
    }
    edits.insert(0, lines_before(unit, stmt.tokens.start, &lines)?);
    Some(calls.len())
}

/// The whole edit for a fork whose calls are independent.
pub(super) fn write(program: &Program, of: LoopRef, cut_off: u32) -> Option<Draft> {
    let (unit, function, mut draft) = (program.unit(of.function.unit), program.function(of.function), Draft::default());
    let (spans, body) = (copy::own_names(program, of.function)?, function.body.tokens);
    let head = unit.slice(TokenRange::new(function.tokens.start, body.start));
    let starts_with_declaration = matches!(items(&function.body).first()?.kind, StmtKind::Declare(_));
    let is_prototype =
        head.last()?.is(")") && !head.iter().any(|token| token.is("...")) && !function.parameters.is_empty();
    (is_prototype
        && !(unit.dialect.is_c89 && starts_with_declaration)
        && unit.macro_in("omp task default(shared) taskwait parallel single", body.start).is_none())
    .then_some(())?;
    let [sequential, tasks] =
        ["sequential", "tasks"].map(|kind| draft.name(unit, &format!("{}_{kind}", function.name)));
    let [levels, result] = ["levels", "result"].map(|wish| draft.name(unit, wish));
    let arguments = Vec::from_iter(function.parameters.iter().map(|&id| unit.variable(id).name.as_str())).join(", ");

    let (mut edits, mut ends) =
        (copy::renamed(unit, &spans, &tasks), vec![before_token(unit, body.start - 1, format!(", int {levels}"))]);
    Node::Stmt(&function.body).each_expr(&mut |call| {
        let is_own = call.direct_call().is_some_and(|own| own.0 == function.name);
        ends.extend(is_own.then(|| before_token(unit, call.tokens.end - 1, format!(", {levels} - 1"))));
    });
    edits.extend(ends.into_iter().collect::<Option<Vec<_>>>()?);
    let calls = match items(&of.found.body) {
        [_] => of_expression(unit, of, function, &mut edits, &mut draft)?,
        branches => of_statements(unit, function, branches, &mut edits)?,
    };
    let depth = (f64::from(cut_off) / (calls as f64).log2()).ceil();
    let (first, rest) = (format!("{tasks}({arguments}, {depth});"), format!("{sequential}({arguments});"));
    let [team, single] = ["parallel", "single"].map(|word| format!("#pragma omp {word}"));
    let (handover, lines) = match function.result.kind {
        TypeKind::Void => (format!("{{ {rest} return; }}"), vec![team, single, first]),
        _ => {
            let declared = Declarator::of_result(unit, function)?.declaring(&result) + ";";
            (
                format!("return {rest}"),
                vec![declared, team, single, format!("{result} = {first}"), format!("return {result};")],
            )
        }
    };
    edits.insert(0, line_after_brace(unit, body.start, &format!("if ({levels} == 0) {handover}")));
    let copies = [
        copy::of_function(
            unit,
            function,
            &format!("The deeper calls of {}, which start no tasks.", function.name),
            copy::renamed(unit, &spans, &sequential),
        )?,
        copy::of_function(
            unit,
            function,
            &format!("The first levels of {}, whose calls are tasks.", function.name),
            edits,
        )?,
    ];
    let (next, step) = (line_break(unit, function.tokens.start), Layout::at(unit, body.start).step);
    let inside = String::from_iter(lines.iter().map(|line| format!("{next}{step}{line}")));
    draft.edits = vec![
        above(unit, function, &copies.join("\n\n"))?,
        replacement(unit, unit.exact_span(body)?, format!("{{{inside}{next}}}")),
    ];
    draft.steps.push(format!("make tasks of the calls of `{}` in its first {depth} levels", function.name));
    draft.parallel.keeps_static = true;
    Some(Draft { ids: vec![IT.id], pace: Some(Pace::Tasks), form: Some(format!("tasks in {depth} levels")), ..draft })
}
