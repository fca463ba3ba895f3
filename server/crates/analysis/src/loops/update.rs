//! Recognises statements that fold a value into an accumulator, however they are written.
//!
//! A match says only that the statement could be part of a reduction. Whether anything else touches
//! the accumulator is a question for the trace.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, VariableId};
use parlens_syntax::types::{Type, TypeKind};

use super::header::{items, unwrapped};
use crate::program::{Callee, Program, UnitId, mentions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Operator {
    Sum,
    Product,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Min,
    Max,
    /// Stores this constant, as in `found = 1`.
    Set(i128),
}

impl Operator {
    fn of(op: BinaryOp) -> Option<Operator> {
        Some(match op {
            BinaryOp::Add | BinaryOp::Subtract => Operator::Sum,
            BinaryOp::Multiply => Operator::Product,
            BinaryOp::BitAnd => Operator::BitAnd,
            BinaryOp::BitOr => Operator::BitOr,
            BinaryOp::BitXor => Operator::BitXor,
            BinaryOp::And => Operator::And,
            BinaryOp::Or => Operator::Or,
            _ => return None,
        })
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Operator::Sum => "+",
            Operator::Product => "*",
            Operator::BitAnd => "&",
            Operator::BitOr => "|",
            Operator::BitXor => "^",
            Operator::And => "&&",
            Operator::Or => "||",
            Operator::Min => "min",
            Operator::Max => "max",
            Operator::Set(_) => "=",
        }
    }

    /// Whether the accumulator's value decides what else the statement evaluates.
    pub fn branches(self) -> bool {
        matches!(self, Operator::And | Operator::Or | Operator::Min | Operator::Max)
    }

    pub fn rounds(self, ty: &Type) -> bool {
        ty.is_floating() && matches!(self, Operator::Sum | Operator::Product)
    }
}

pub(crate) struct Update<'a> {
    pub operator: Operator,
    pub target: &'a Expr,
    /// Each place in the statement that names the accumulator, `target` included.
    pub occurrences: Vec<&'a Expr>,
    /// It has a form that `#pragma omp atomic` accepts.
    pub atomic_form: bool,
}

/// Whether two expressions are written alike and change nothing by themselves.
pub(crate) fn same(a: &Expr, b: &Expr) -> bool {
    use ExprKind as K;
    match (&a.kind, &b.kind) {
        (K::Int(x), K::Int(y)) => x == y,
        (K::Float(x), K::Float(y)) => x == y,
        (K::Variable(x), K::Variable(y)) => x == y,
        (K::Function(x), K::Function(y)) => x == y,
        (K::Unary(p, x), K::Unary(q, y)) => p == q && same(x, y),
        (K::Binary(p, w, x), K::Binary(q, y, z)) => p == q && same(w, y) && same(x, z),
        (K::Index { base: w, index: x }, K::Index { base: y, index: z }) => same(w, y) && same(x, z),
        (K::Member { base: x, field: f, .. }, K::Member { base: y, field: g, .. }) => f.name == g.name && same(x, y),
        (K::Deref(x), K::Deref(y)) | (K::AddressOf(x), K::AddressOf(y)) => same(x, y),
        (K::Cast(x), K::Cast(y)) => a.ty == b.ty && same(x, y),
        (
            K::Conditional { condition: u, yes: Some(v), no: w },
            K::Conditional { condition: x, yes: Some(y), no: z },
        ) => same(u, x) && same(v, y) && same(w, z),
        (K::Call { callee: f, arguments: x }, K::Call { callee: g, arguments: y }) => {
            same(f, g) && x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same(x, y))
        }
        _ => false,
    }
}

/// Whether comparing a `value` with an `accumulator` and storing it there order things alike.
fn orders_alike(accumulator: &Type, value: &Expr) -> bool {
    match (accumulator.range(), value.constant().map(|value| (value, value)).or(value.ty.range())) {
        (Some(own), Some(other)) => {
            (own.0 <= other.0 && other.1 <= own.1) || accumulator.common(&value.ty).kind == accumulator.kind
        }
        _ => {
            matches!(accumulator.kind, TypeKind::Float { .. })
                && matches!(value.ty.kind, TypeKind::Float { .. } | TypeKind::Int { .. })
        }
    }
}

/// The operator that picks `chosen` over `other` when `condition` holds, and the two as the
/// condition spells them.
fn selection<'a>(condition: &'a Expr, chosen: &Expr, other: &Expr) -> Option<(Operator, &'a Expr, &'a Expr)> {
    let (op, first, second) = match &condition.kind {
        ExprKind::Binary(op, left, right) if same(left, chosen) && same(right, other) => (*op, left, right),
        ExprKind::Binary(op, left, right) if same(right, chosen) && same(left, other) => (op.mirrored(), right, left),
        ExprKind::Unary(UnaryOp::Not, inner) if chosen.ty.is_integer() => {
            return selection(inner, other, chosen).map(|(operator, other, chosen)| (operator, chosen, other));
        }
        _ => return None,
    };
    match op {
        BinaryOp::Greater | BinaryOp::GreaterEqual => Some((Operator::Max, first, second)),
        BinaryOp::Less | BinaryOp::LessEqual => Some((Operator::Min, first, second)),
        _ => None,
    }
}

/// The operator that these statements apply to two variables, if all that they do is give one.
fn picks_between(body: &[Stmt], pair: [VariableId; 2]) -> Option<Operator> {
    fn result(stmt: &Stmt) -> Option<&Expr> {
        match &unwrapped(stmt).kind {
            StmtKind::Return(value) => value.as_ref(),
            _ => None,
        }
    }
    let (condition, yes, no) = match (&body.first()?.kind, &body[1..]) {
        (StmtKind::Return(Some(value)) | StmtKind::Expr(value), []) => match &value.kind {
            ExprKind::Conditional { condition, yes: Some(yes), no } => (&**condition, &**yes, &**no),
            _ => return None,
        },
        (StmtKind::If { condition, yes, no: Some(no) }, []) => (condition, result(yes)?, result(no)?),
        (StmtKind::If { condition, yes, no: None }, [no]) => (condition, result(yes)?, result(no)?),
        _ => return None,
    };
    let named = [yes.variable()?, no.variable()?];
    selection(condition, yes, no).map(|found| found.0).filter(|_| named == pair || named == [pair[1], pair[0]])
}

pub(crate) struct Matcher<'a, 'p> {
    pub program: &'p Program<'a>,
    pub unit: UnitId,
}

impl<'a> Matcher<'a, '_> {
    /// The minimum or maximum that `expr` takes, with every spelling of each of its two operands.
    fn extremum(&self, expr: &'a Expr, ty: &Type) -> Option<(Operator, [Vec<&'a Expr>; 2])> {
        let holds_target = |held: &Type| held.kind == ty.kind;
        match &expr.kind {
            ExprKind::Conditional { condition, yes: Some(yes), no } => {
                let (operator, first, second) = selection(condition, yes, no)?;
                Some((operator, [vec![first, yes], vec![second, no]]))
            }
            ExprKind::Statements(block) => {
                let (last, declarations) = items(block).split_last()?;
                let mut declared = Vec::new();
                for stmt in declarations {
                    let StmtKind::Declare(declarations) = &stmt.kind else { return None };
                    declared.extend(declarations.iter().map(|one| one.variable.zip(one.initializer.as_ref())));
                }
                let [Some((a, first)), Some((b, second))] = declared[..] else { return None };
                let unit = self.program.unit(self.unit);
                let unconverted =
                    unit.variable(a).ty.kind == first.ty.kind && unit.variable(b).ty.kind == second.ty.kind;
                Some((
                    picks_between(std::slice::from_ref(last), [a, b]).filter(|_| unconverted)?,
                    [vec![first], vec![second]],
                ))
            }
            _ => {
                let (name, [first, second]) = expr.direct_call()? else { return None };
                let operator = match self.program.callee(self.unit, name) {
                    Callee::Defined(id) => {
                        let (function, unit) = (self.program.function(id), self.program.unit(id.unit));
                        let pair: [VariableId; 2] = function.parameters[..].try_into().ok()?;
                        let exact = holds_target(&function.result)
                            && pair.iter().all(|&id| holds_target(&unit.variable(id).ty));
                        picks_between(items(&function.body), pair).filter(|_| exact)?
                    }
                    Callee::Library(_) if ty.is_floating() && ty.common(&expr.ty).kind == expr.ty.kind => {
                        match name.trim_start_matches("__builtin_") {
                            "fmax" | "fmaxf" | "fmaxl" => Operator::Max,
                            "fmin" | "fminf" | "fminl" => Operator::Min,
                            _ => return None,
                        }
                    }
                    _ => return None,
                };
                Some((operator, [vec![first], vec![second]]))
            }
        }
    }

    /// If `expr` combines `target` with other values by one operator: that operator, unless `expr`
    /// is `target` itself, and where it names `target`.
    fn fold(&self, expr: &'a Expr, target: &Expr) -> Option<(Option<Operator>, Vec<&'a Expr>)> {
        let within = |operand: &'a Expr, operator: Operator| {
            let (inner, found) = self.fold(operand, target)?;
            inner.is_none_or(|inner| inner == operator).then_some(found)
        };
        if same(expr, target) {
            return Some((None, vec![expr]));
        }
        match &expr.kind {
            ExprKind::Cast(inner) if expr.ty.kind == target.ty.kind => self.fold(inner, target),
            ExprKind::Binary(op, left, right) => {
                let operator = Operator::of(*op).filter(|&operator| combines(operator, &target.ty, &expr.ty))?;
                let found =
                    within(left, operator).or_else(|| within(right, operator).filter(|_| *op != BinaryOp::Subtract));
                Some((Some(operator), found?))
            }
            ExprKind::Conditional { yes: Some(yes), no, .. } if self.extremum(expr, &target.ty).is_none() => {
                let ((first, yes), (second, no)) = (self.fold(yes, target)?, self.fold(no, target)?);
                let agree = first.zip(second).is_none_or(|(first, second)| first == second);
                (agree && expr.ty.is_floating() == target.ty.is_floating())
                    .then(|| (first.or(second), [yes, no].concat()))
            }
            _ => {
                let (operator, [first, second]) = self.extremum(expr, &target.ty)?;
                let found = [(&first, &second), (&second, &first)].into_iter().find_map(|(own, other)| {
                    let found: Option<Vec<_>> = own.iter().map(|spelling| within(spelling, operator)).collect();
                    found.filter(|_| orders_alike(&target.ty, other[0]))
                });
                Some((Some(operator), found?.concat()))
            }
        }
    }

    /// Matches an expression whose value is not used.
    pub fn expression(&self, expr: &'a Expr) -> Option<Update<'a>> {
        let target = expr.assigned().filter(|target| target.ty.is_arithmetic())?;
        let simple = |operator, ty: &Type| {
            combines(operator, &target.ty, ty).then(|| Update {
                operator,
                target,
                occurrences: vec![target],
                atomic_form: true,
            })
        };
        match &expr.kind {
            ExprKind::Assign { op: Some(op), value, .. } => simple(Operator::of(*op)?, &target.ty.common(&value.ty)),
            ExprKind::Assign { value, .. } => {
                if let Some(constant) = value.constant().filter(|_| target.ty.is_integer()) {
                    let operator = Operator::Set(target.ty.wrap(constant));
                    return Some(Update { operator, target, occurrences: vec![target], atomic_form: false });
                }
                let (operator, mut occurrences) = self.fold(value, target)?;
                occurrences.push(target);
                let atomic_form = !operator?.branches()
                    && matches!(&value.kind, ExprKind::Binary(_, left, right) if same(left, target) || same(right, target))
                    && !Node::Expr(target).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
                Some(Update { operator: operator?, target, occurrences, atomic_form })
            }
            _ => simple(Operator::Sum, &target.ty),
        }
    }

    /// Matches `T next = sum + value; sum = next;` at the start of a block's remaining statements.
    pub fn through_temporary(&self, rest: &'a [Stmt]) -> Option<Update<'a>> {
        let [Stmt { kind: StmtKind::Declare(declared), .. }, Stmt { kind: StmtKind::Expr(stored), .. }, later @ ..] =
            rest
        else {
            return None;
        };
        let ([declaration], ExprKind::Assign { op: None, target, value }) = (&declared[..], &stored.kind) else {
            return None;
        };
        let temporary =
            declaration.variable.filter(|&id| value.variable() == Some(id) && value.ty.kind == target.ty.kind)?;
        let (operator, mut occurrences) =
            self.fold(declaration.initializer.as_ref()?, target).filter(|_| target.variable().is_some())?;
        occurrences.push(target);
        let update = Update { operator: operator?, target, occurrences, atomic_form: false };
        later.iter().all(|stmt| !mentions(Node::Stmt(stmt), temporary)).then_some(update)
    }

    /// Matches `if (value > best) best = value;`, also with further conditions joined by `&&`.
    pub fn statement(&self, stmt: &'a Stmt) -> Option<Update<'a>> {
        let StmtKind::If { condition, yes, no: None } = &stmt.kind else { return None };
        let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) = &unwrapped(yes).kind
        else {
            return None;
        };
        let mut conjuncts = vec![condition];
        while let Some(conjunct) = conjuncts.pop() {
            if let ExprKind::Binary(BinaryOp::And, left, right) = &conjunct.kind {
                conjuncts.extend([&**left, right]);
            } else if let Some((operator, _, compared)) = selection(conjunct, value, target) {
                let update = Update { operator, target, occurrences: vec![compared, target], atomic_form: false };
                return orders_alike(&target.ty, value).then_some(update);
            }
        }
        None
    }
}

/// Whether partial results can be combined later, given the type that each step computes in.
fn combines(operator: Operator, accumulator: &Type, computed: &Type) -> bool {
    match accumulator.kind {
        TypeKind::Bool => matches!(operator, Operator::And | Operator::Or | Operator::BitAnd | Operator::BitOr),
        // Each step of `int_sum += 0.5` rounds, so the order would matter.
        TypeKind::Int { .. } => computed.is_integer(),
        TypeKind::Float { .. } => matches!(computed.kind, TypeKind::Float { .. }),
        _ => computed.is_floating(),
    }
}
