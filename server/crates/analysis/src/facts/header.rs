//! OpenMP's canonical loop form.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Name, Node, Unit};

use super::shape::mentions;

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

/// Why a loop's header lacks the canonical form. The name is that of its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    NotCounted,
    Initialiser,
    IndexType(Name),
    Enumeration(Name),
    Step(Name),
    Condition(Name),
    Ends(Name),
    OutOfRange(Name),
    Unequal,
    Away,
}

impl<'a> Header<'a> {
    pub fn of(unit: &Unit, found: &'a Loop) -> Result<Header<'a>, Form> {
        if found.kind != LoopKind::For {
            return Err(Form::NotCounted);
        }
        let (index, start) = found.init.as_ref().and_then(initialisation).ok_or(Form::Initialiser)?;
        let variable = unit.variable(index);
        let name = variable.name;
        let is_pointer = variable.ty.is_pointer();
        if !is_pointer && !matches!(variable.ty.kind, TypeKind::Int { bytes: ..=8, .. }) {
            return Err(Form::IndexType(name));
        }
        if variable.ty.qualifiers.enumerated {
            return Err(Form::Enumeration(name));
        }
        let step = found.step.as_ref().and_then(Stride::of).filter(|step| step.0 == index);
        let (_, step) = step.ok_or(Form::Step(name))?;
        let test = found.condition.as_ref().filter(|test| !test.parenthesized).and_then(|test| comparison(test, index));
        let (comparison, bound) = test.ok_or(Form::Condition(name))?;
        let fits = |expr: &Expr| if is_pointer { expr.ty.target().is_some() } else { expr.ty.is_integer() };
        if !fits(bound) || !fits(start) || mentions(Node::Expr(start), index) {
            return Err(Form::Ends(name));
        }
        let header = Header { index, start, comparison, bound, step };
        let compared = variable.ty.common(&bound.ty);
        let keeps = |value: i128| variable.ty.wrap(value) == compared.wrap(value);
        let wraps = !is_pointer && [start, bound].iter().any(|end| end.constant().is_some_and(|value| !keeps(value)));
        let never_ends = compared.is_unsigned() && comparison == BinaryOp::GreaterEqual && bound.constant() == Some(0);
        match step.constant() {
            _ if wraps || never_ends => Err(Form::OutOfRange(name)),
            Some(1 | -1) if comparison == BinaryOp::NotEqual => Ok(header),
            _ if comparison == BinaryOp::NotEqual => Err(Form::Unequal),
            Some(amount) if amount == 0 || (amount > 0) != header.ascends() => Err(Form::Away),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::with_loop;

    #[test]
    fn the_first_fault_of_a_header_is_named() {
        let fault = |header: &str| {
            with_loop(&format!("void f(int n, int i) {{ {header}; }}"), |naming, of| {
                Header::of(naming.program.unit(of.function.unit), of.found).err()
            })
        };
        assert_eq!(fault("for (i = n; 0 < i; i = i - 2)"), None);
        assert_eq!(fault("while (i < n) i++"), Some(Form::NotCounted));
        assert_eq!(fault("for (i = 1; i < n; i *= 2)"), Some(Form::Step("i".into())));
        assert_eq!(fault("for (i = 0; i != n; i += 2)"), Some(Form::Unequal));
        assert_eq!(fault("for (i = 0; i < n; i--)"), Some(Form::Away));
    }
}
