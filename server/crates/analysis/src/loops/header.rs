//! OpenMP's canonical loop form, and the jumps that rule it out.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Name, Node, Unit};

use super::obstacle::Obstacle;
use crate::program::mentions;

/// `for (index = start; index comparison bound; index += step)`.
#[derive(Clone, Copy)]
pub(crate) struct Header<'a> {
    pub index: VariableId,
    pub start: &'a Expr,
    pub comparison: BinaryOp,
    pub bound: &'a Expr,
    pub step: Stride<'a>,
}

/// The change that one step makes: `amount`, or 1 without one, negated unless `up`.
#[derive(Clone, Copy)]
pub(crate) struct Stride<'a> {
    pub amount: Option<&'a Expr>,
    pub up: bool,
}

impl<'a> Stride<'a> {
    /// The variable that `expr` steps, and by how much.
    pub fn of(expr: &'a Expr) -> Option<(VariableId, Stride<'a>)> {
        let id = expr.assigned()?.variable()?;
        let (op, amount) = match &expr.kind {
            ExprKind::Step { up, .. } => return Some((id, Stride { amount: None, up: *up })),
            ExprKind::Assign { op: Some(op), value, .. } => (*op, value),
            ExprKind::Assign { value, .. } => match &value.kind {
                ExprKind::Binary(op, left, right) if left.variable() == Some(id) => (*op, right),
                ExprKind::Binary(BinaryOp::Add, left, right) if right.variable() == Some(id) => (BinaryOp::Add, left),
                _ => return None,
            },
            _ => return None,
        };
        let steps = matches!(op, BinaryOp::Add | BinaryOp::Subtract)
            && amount.ty.is_integer()
            && !mentions(Node::Expr(amount), id);
        steps.then_some((id, Stride { amount: Some(amount), up: op == BinaryOp::Add }))
    }

    pub fn constant(self) -> Option<i128> {
        Some(self.amount.map_or(Some(1), Expr::constant)? * if self.up { 1 } else { -1 })
    }
}

/// The variable that a `for` initialiser sets, and its value.
pub(crate) fn initialisation(init: &Stmt) -> Option<(VariableId, &Expr)> {
    match &init.kind {
        StmtKind::Declare(declarations) => match &declarations[..] {
            [only] => Some((only.variable?, only.initializer.as_ref()?)),
            _ => None,
        },
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, parenthesized: false, .. }) => {
            Some((target.variable().filter(|_| !target.parenthesized)?, value))
        }
        _ => None,
    }
}

/// The comparison in `condition`, with the variable on the left, and its other side.
pub(crate) fn comparison(condition: &Expr, id: VariableId) -> Option<(BinaryOp, &Expr)> {
    let (op, bound) = match &condition.kind {
        ExprKind::Binary(op, left, right) if left.variable() == Some(id) => (*op, right),
        ExprKind::Binary(op, left, right) if right.variable() == Some(id) => (op.mirrored(), left),
        _ => return None,
    };
    (op.is_comparison() && op != BinaryOp::Equal && !mentions(Node::Expr(bound), id)).then_some((op, bound))
}

impl<'a> Header<'a> {
    pub fn of(unit: &Unit, found: &'a Loop) -> Result<Header<'a>, Obstacle> {
        let no_form = |why: &str| Obstacle::blocked(format!("it has no OpenMP form: {why}"));
        if found.kind != LoopKind::For {
            let why = "only a `for` loop whose iterations can be counted beforehand has one";
            return Err(
                no_form(why).way_out("if the count is known at the start, write it as a `for` loop over an index")
            );
        }
        let (index, start) = found
            .init
            .as_ref()
            .and_then(initialisation)
            .ok_or_else(|| no_form("its initialiser must set one index and nothing else"))?;
        let variable = unit.variable(index);
        let name = variable.name;
        let is_pointer = variable.ty.is_pointer();
        if !is_pointer && !matches!(variable.ty.kind, TypeKind::Int { bytes: ..=8, .. }) {
            let obstacle = no_form(&format!("its index `{name}` is not an integer or a pointer"));
            return Err(obstacle.way_out("count with an integer, and compute the value from it"));
        }
        if variable.ty.qualifiers.enumerated {
            let why = format!("its index `{name}` is an enumeration, on which gcc 12 crashes in an OpenMP loop");
            return Err(Obstacle::undecided(why).way_out("declare the index as `int`"));
        }
        let step = found.step.as_ref().and_then(Stride::of).filter(|step| step.0 == index);
        let (_, step) =
            step.ok_or_else(|| no_form(&format!("its step must add a fixed amount to `{name}` and do nothing else")))?;
        let test = found.condition.as_ref().filter(|test| !test.parenthesized).and_then(|test| comparison(test, index));
        let (comparison, bound) = test
            .ok_or_else(|| no_form(&format!("its condition must compare `{name}` with a bound and do nothing else")))?;
        let fits = |expr: &Expr| if is_pointer { expr.ty.target().is_some() } else { expr.ty.is_integer() };
        if !fits(bound) || !fits(start) || mentions(Node::Expr(start), index) {
            return Err(no_form(&format!(
                "its start and bound must be of the same kind as `{name}`, and not depend on it"
            )));
        }
        let header = Header { index, start, comparison, bound, step };
        let compared = variable.ty.common(&bound.ty);
        let keeps = |value: i128| variable.ty.wrap(value) == compared.wrap(value);
        let wraps = !is_pointer && [start, bound].iter().any(|end| end.constant().is_some_and(|value| !keeps(value)));
        let never_ends = compared.is_unsigned() && comparison == BinaryOp::GreaterEqual && bound.constant() == Some(0);
        match step.constant() {
            _ if wraps || never_ends => Err(no_form(&format!("its start or bound is outside the range of `{name}`"))),
            Some(1 | -1) if comparison == BinaryOp::NotEqual => Ok(header),
            _ if comparison == BinaryOp::NotEqual => Err(no_form("`!=` needs a step of 1")),
            Some(amount) if amount == 0 || (amount > 0) != header.ascends() => {
                Err(no_form("its step leads away from its bound"))
            }
            _ => Ok(header),
        }
    }

    pub fn ascends(&self) -> bool {
        match self.comparison {
            BinaryOp::NotEqual => self.step.constant() == Some(1),
            op => matches!(op, BinaryOp::Less | BinaryOp::LessEqual),
        }
    }
}

/// A jump that leaves or enters a loop's body.
pub struct Jump<'a> {
    pub stmt: &'a Stmt,
    pub enters: bool,
}

fn crossing<'a>(node: Node<'a>, labels: &[Name], (in_loop, in_switch): (bool, bool), found: &mut Vec<Jump<'a>>) {
    let mut within = (in_loop, in_switch);
    if let Node::Stmt(stmt) = node {
        match &stmt.kind {
            StmtKind::Break if !in_loop && !in_switch => found.push(Jump { stmt, enters: false }),
            StmtKind::Goto(label) if !labels.contains(label) => found.push(Jump { stmt, enters: false }),
            StmtKind::Return(_) | StmtKind::ComputedGoto(_) => found.push(Jump { stmt, enters: false }),
            StmtKind::Case { .. } if !in_switch => found.push(Jump { stmt, enters: true }),
            StmtKind::Loop(_) => within.0 = true,
            StmtKind::Switch { .. } => within.1 = true,
            _ => {}
        }
    }
    node.children(&mut |child| crossing(child, labels, within, found));
}

/// The jumps out of and into the body of `found`, which lies in `function_body`.
pub fn jumps<'a>(found: &'a Loop, function_body: &'a Stmt) -> Vec<Jump<'a>> {
    let (mut labels, mut jumps) = (Vec::new(), Vec::new());
    Node::Stmt(&found.body).each_stmt(&mut |stmt| {
        if let StmtKind::Label(name, _) = stmt.kind {
            labels.push(name);
        }
    });
    crossing(Node::Stmt(&found.body), &labels, (false, false), &mut jumps);
    if !labels.is_empty() {
        Node::Stmt(function_body).each_stmt(&mut |stmt| {
            let reaches = match &stmt.kind {
                StmtKind::Goto(label) => labels.contains(label),
                kind => matches!(kind, StmtKind::ComputedGoto(_) | StmtKind::Unreadable("inline assembly", _)),
            };
            jumps.extend((reaches && !found.tokens.contains(stmt.tokens.start)).then_some(Jump { stmt, enters: true }));
        });
    }
    jumps
}

/// Whether a `continue` in `body` belongs to the loop around it.
pub(crate) fn continues(node: Node) -> bool {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Continue, .. }) => true,
        Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }) => false,
        _ => {
            let mut found = false;
            node.children(&mut |child| found = found || continues(child));
            found
        }
    }
}

/// The operands of a comma expression, or the expression itself.
pub(crate) fn comma_parts(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Comma(first, second) => [comma_parts(first), comma_parts(second)].concat(),
        _ => vec![expr],
    }
}

/// The statements of a block, or the statement itself.
pub(crate) fn items(stmt: &Stmt) -> &[Stmt] {
    match &stmt.kind {
        StmtKind::Block(items) => items,
        _ => std::slice::from_ref(stmt),
    }
}

/// The one statement inside any number of braces, or the statement itself.
pub(crate) fn unwrapped(stmt: &Stmt) -> &Stmt {
    match &stmt.kind {
        StmtKind::Block(items) if items.len() == 1 => unwrapped(&items[0]),
        _ => stmt,
    }
}
