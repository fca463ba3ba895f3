//! How the inner loops of a nest walk through memory, and which of them gain from running outside a strip of its iterations.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Function, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Unit};

use super::header::Header;
use super::pieces::{Start, start};
use super::shape::{items, jumps, mentions, same};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aim {
    /// To turn walks down columns into walks along rows.
    Columns,
    /// To overlap chains of operations that each wait for the last, and to use data again while it is near.
    Overlap,
}

pub(crate) enum Section<'a> {
    /// Statements that run for each iteration of a strip in turn.
    Run(&'a [Stmt]),
    /// A loop that runs once for the whole strip.
    Loop(&'a Loop, VariableId, Vec<Section<'a>>),
}

/// How far an element moves when an index goes up by 1.
#[derive(Clone, Copy, PartialEq)]
enum Pitch {
    None,
    Next,
    Far,
}

fn pitch(element: &Expr, id: VariableId) -> Pitch {
    let scales = |part: &Expr| {
        !matches!(
            part.kind,
            ExprKind::Variable(_) | ExprKind::Cast(_) | ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, ..)
        ) && mentions(Node::Expr(part), id)
    };
    match &element.kind {
        _ if !mentions(Node::Expr(element), id) => Pitch::None,
        ExprKind::Index { base, index } if !mentions(Node::Expr(base), id) && !Node::Expr(index).any_expr(&scales) => {
            Pitch::Next
        }
        _ => Pitch::Far,
    }
}

fn elements(found: &Loop) -> Vec<&Expr> {
    let mut all = Vec::new();
    Node::Stmt(&found.body).each_expr(&mut |expr| {
        all.extend((matches!(expr.kind, ExprKind::Index { .. }) && expr.ty.is_arithmetic()).then_some(expr))
    });
    all
}

/// Whether a loop reads or writes some element a row further in each iteration.
pub(crate) fn goes_down(found: &Loop, index: VariableId) -> bool {
    elements(found).iter().any(|one| pitch(one, index) == Pitch::Far)
}

/// Whether each iteration of a loop waits for a real number from the one before.
fn is_chain(found: &Loop, index: VariableId) -> bool {
    let elements = elements(found);
    Node::Stmt(&found.body).any_expr(&|expr| match expr.assigned().filter(|target| target.ty.is_floating()) {
        Some(target) => match target.variable() {
            Some(id) => start([Node::Stmt(&found.body)], id) == Start::Reads,
            None => {
                !mentions(Node::Expr(target), index)
                    || elements.iter().any(|other| other.root() == target.root() && !same(other, target))
            }
        },
        None => false,
    })
}

struct Nest<'n, 'a> {
    unit: &'a Unit,
    function: &'a Function,
    body: &'a Stmt,
    lanes: &'n [VariableId],
    aim: Aim,
}

impl<'a> Nest<'_, 'a> {
    /// The index of a loop that runs alike in all iterations of a strip, given that those `around` it do.
    fn steady_index(&self, found: &'a Loop, around: &[VariableId]) -> Option<VariableId> {
        let header = Header::of(self.unit, found).ok()?;
        let sets =
            |code: &Stmt, id| Node::Stmt(code).any_expr(&|part| part.assigned().and_then(Expr::container) == Some(id));
        let varies = |part: &Expr| match part.kind {
            ExprKind::Variable(id) => {
                let variable = self.unit.variable(id);
                let is_own = self.body.tokens.contains(variable.token)
                    || sets(self.body, id)
                    || (variable.is_local() && variable.address_taken);
                self.lanes.contains(&id) || (is_own && !around.contains(&id))
            }
            ref kind => matches!(kind, ExprKind::Call { .. } | ExprKind::Statements(_)) || part.assigned().is_some(),
        };
        let is_steady = [Some(header.start), Some(header.bound), header.step.amount]
            .iter()
            .flatten()
            .all(|part| !Node::Expr(part).any_expr(&varies));
        let index = header.index;
        (is_steady
            && self.unit.variable(index).is_register()
            && !sets(&found.body, index)
            && jumps(found, &self.function.body).is_empty())
        .then_some(index)
    }

    fn moved(&self, stmt: &'a Stmt, around: &[VariableId]) -> Option<Section<'a>> {
        let StmtKind::Loop(found) = &stmt.kind else { return None };
        let (index, lane, elements) = (self.steady_index(found, around)?, *self.lanes.last()?, elements(found));
        let inner = self.sections(&found.body, &[around, &[index]].concat());
        let count =
            |own, other| elements.iter().filter(|one| pitch(one, index) == own && pitch(one, lane) == other).count();
        let is_innermost = !Node::Stmt(&found.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Loop(_)));
        let gains = match self.aim {
            Aim::Columns => is_innermost && count(Pitch::Far, Pitch::Next) > count(Pitch::Next, Pitch::Far),
            Aim::Overlap if is_innermost => is_chain(found, index),
            Aim::Overlap => count(Pitch::Far, Pitch::None) > 0,
        };
        (gains || has_loop(&inner)).then_some(Section::Loop(found, index, inner))
    }

    fn sections(&self, body: &'a Stmt, around: &[VariableId]) -> Vec<Section<'a>> {
        let (all, mut sections, mut first) = (items(body), Vec::new(), 0);
        for (at, stmt) in all.iter().enumerate() {
            if let Some(moved) = self.moved(stmt, around) {
                sections.extend((first < at).then(|| Section::Run(&all[first..at])).into_iter().chain([moved]));
                first = at + 1;
            }
        }
        sections.extend((first < all.len()).then(|| Section::Run(&all[first..])));
        sections
    }
}

fn has_loop(sections: &[Section]) -> bool {
    sections.iter().any(|section| matches!(section, Section::Loop(..)))
}

/// A body, cut at the loops that gain from running outside the strips of these indices. `None` if there is none.
pub(crate) fn sections<'a>(
    unit: &'a Unit,
    function: &'a Function,
    body: &'a Stmt,
    lanes: &[VariableId],
    aim: Aim,
) -> Option<Vec<Section<'a>>> {
    Some(Nest { unit, function, body, lanes, aim }.sections(body, &[])).filter(|sections| has_loop(sections))
}
