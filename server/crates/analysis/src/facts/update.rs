//! Recognises statements that fold a value into an accumulator, however they are written.
//!
//! A match says only that the statement could be part of a reduction. Whether anything else touches
//! the accumulator is a question for the trace.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Type, TypeKind};

use super::alarm::{self, Alarm};
use super::ids::{Callee, FunctionId};
use super::operator::Operator;
use super::program::Program;
use super::shape::{items, mentions, same, selection, unwrapped};

/// What a minimum or maximum of real numbers does with a NaN.
#[derive(Clone, Copy)]
pub(crate) enum Nan {
    /// It ignores one among the values, and never replaces one in the accumulator.
    Kept,
    /// It prefers any number to one, as `fmax` does.
    Skipped,
    /// It takes one among the values, which the next value replaces. A run can check that there is none.
    Taken(Option<Alarm>),
}

/// A minimum or maximum, with every spelling of each of its two operands.
struct Extremum<'a> {
    operator: Operator,
    operands: [Vec<&'a Expr>; 2],
    /// The operand that it gives if the two are unordered, and the check on that. `None` for `fmax`.
    fallback: Option<(usize, Option<Alarm>)>,
}

/// An expression that combines an accumulator with other values.
#[derive(Default)]
struct Fold<'a> {
    /// `None` for the accumulator itself.
    operator: Option<Operator>,
    occurrences: Vec<&'a Expr>,
    guarded: Vec<&'a Expr>,
    nans: Vec<Nan>,
}

impl<'a> Fold<'a> {
    /// Both together, unless their operators differ.
    fn and(mut self, other: Fold<'a>) -> Option<Fold<'a>> {
        self.operator.zip(other.operator).is_none_or(|(own, other)| own == other).then_some(())?;
        self.occurrences.extend(other.occurrences);
        self.guarded.extend(other.guarded);
        self.nans.extend(other.nans);
        Some(Fold { operator: self.operator.or(other.operator), ..self })
    }

    fn by(operator: Operator) -> Fold<'a> {
        Fold { operator: Some(operator), ..Fold::default() }
    }

    fn stored_in(self, target: &'a Expr, atomic_form: bool) -> Option<Update<'a>> {
        let Fold { operator, mut occurrences, guarded, nans } = self;
        occurrences.push(target);
        Some(Update { operator: operator?, target, occurrences, guarded, nans, atomic_form })
    }
}

pub(crate) struct Update<'a> {
    pub operator: Operator,
    pub target: &'a Expr,
    /// Each place in the statement that names the accumulator, `target` included.
    pub occurrences: Vec<&'a Expr>,
    /// The operands that are evaluated only for some values of the accumulator.
    pub guarded: Vec<&'a Expr>,
    pub nans: Vec<Nan>,
    /// It has a form that `#pragma omp atomic` accepts.
    pub atomic_form: bool,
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

/// What these statements of a function make of two variables, if all that they do is give one.
fn picks_between<'a>(function: FunctionId, body: &[Stmt], pair: [(VariableId, &'a Expr); 2]) -> Option<Extremum<'a>> {
    fn result(stmt: &Stmt) -> Option<&Expr> {
        match &unwrapped(stmt).kind {
            StmtKind::Return(value) => value.as_ref(),
            _ => None,
        }
    }
    let mut alarm = None;
    let (condition, yes, no) = match (&body.first()?.kind, &body[1..]) {
        (StmtKind::Return(Some(value)) | StmtKind::Expr(value), []) => match &value.kind {
            ExprKind::Conditional { condition, yes: Some(yes), no } => {
                alarm = alarm::of_expression(value).map(|sites| Alarm::at(function, sites));
                (&**condition, &**yes, &**no)
            }
            _ => return None,
        },
        (StmtKind::If { condition, yes, no: Some(no) }, []) => (condition, result(yes)?, result(no)?),
        (StmtKind::If { condition, yes, no: None }, [no]) => (condition, result(yes)?, result(no)?),
        _ => return None,
    };
    let [first, second] = [yes, no].map(|side| pair.iter().position(|one| side.variable() == Some(one.0)));
    let (operator, operands) = (selection(condition, yes, no)?.0, pair.map(|one| vec![one.1]));
    (first? != second?).then_some(Extremum { operator, operands, fallback: Some((second?, alarm)) })
}

pub(crate) struct Matcher<'a, 'p> {
    pub program: &'p Program<'a>,
    pub function: FunctionId,
}

impl<'a> Matcher<'a, '_> {
    fn extremum(&self, expr: &'a Expr, ty: &Type) -> Option<Extremum<'a>> {
        let holds_target = |held: &Type| held.kind == ty.kind;
        match &expr.kind {
            ExprKind::Conditional { condition, yes: Some(yes), no } => {
                let (operator, first, second) = selection(condition, yes, no)?;
                let alarm = alarm::of_expression(expr).map(|sites| Alarm::at(self.function, sites));
                Some(Extremum { operator, operands: [vec![first, yes], vec![second, no]], fallback: Some((1, alarm)) })
            }
            ExprKind::Statements(block) => {
                let (last, declarations) = items(block).split_last()?;
                let mut declared = Vec::new();
                for stmt in declarations {
                    let StmtKind::Declare(declarations) = &stmt.kind else { return None };
                    declared.extend(declarations.iter().map(|one| one.variable.zip(one.initializer.as_ref())));
                }
                let [Some((a, first)), Some((b, second))] = declared[..] else { return None };
                let unit = self.program.unit(self.function.unit);
                let unconverted =
                    unit.variable(a).ty.kind == first.ty.kind && unit.variable(b).ty.kind == second.ty.kind;
                picks_between(self.function, std::slice::from_ref(last), [(a, first), (b, second)])
                    .filter(|_| unconverted)
            }
            _ => {
                let (name, [first, second]) = expr.direct_call()? else { return None };
                match self.program.callee(self.function.unit, name) {
                    Callee::Defined(id) => {
                        let (function, unit) = (self.program.function(id), self.program.unit(id.unit));
                        let pair: [VariableId; 2] = function.parameters[..].try_into().ok()?;
                        let exact = holds_target(&function.result)
                            && pair.iter().all(|&id| holds_target(&unit.variable(id).ty));
                        picks_between(id, items(&function.body), [(pair[0], first), (pair[1], second)])
                            .filter(|_| exact)
                    }
                    Callee::Library(_) if ty.is_floating() && ty.common(&expr.ty).kind == expr.ty.kind => {
                        let operator = match name.trim_start_matches("__builtin_") {
                            "fmax" | "fmaxf" | "fmaxl" => Operator::Max,
                            "fmin" | "fminf" | "fminl" => Operator::Min,
                            _ => return None,
                        };
                        Some(Extremum { operator, operands: [vec![first], vec![second]], fallback: None })
                    }
                    _ => None,
                }
            }
        }
    }

    /// Matches an expression that combines `target` with other values by one operator.
    fn fold(&self, expr: &'a Expr, target: &Expr) -> Option<Fold<'a>> {
        if same(expr, target) {
            return Some(Fold { occurrences: vec![expr], ..Fold::default() });
        }
        match &expr.kind {
            ExprKind::Cast(inner) if expr.ty.kind == target.ty.kind => self.fold(inner, target),
            ExprKind::Binary(op, left, right) => {
                let operator = Operator::of(*op).filter(|&operator| combines(operator, &target.ty, &expr.ty))?;
                let guarded = Vec::from_iter(op.is_logical().then_some(&**right));
                let on_left =
                    self.fold(left, target).and_then(|inner| Fold { guarded, ..Fold::by(operator) }.and(inner));
                on_left
                    .or_else(|| Fold::by(operator).and(self.fold(right, target).filter(|_| *op != BinaryOp::Subtract)?))
            }
            ExprKind::Conditional { yes: Some(yes), no, .. } if self.extremum(expr, &target.ty).is_none() => self
                .fold(yes, target)?
                .and(self.fold(no, target)?)
                .filter(|_| expr.ty.is_floating() == target.ty.is_floating()),
            _ => {
                let Extremum { operator, operands, fallback } = self.extremum(expr, &target.ty)?;
                [0, 1].into_iter().find_map(|own| {
                    let other = Some(operands[1 - own][0]).filter(|other| orders_alike(&target.ty, other))?;
                    let is_number = !other.ty.is_floating() || matches!(other.kind, ExprKind::Float(_));
                    let nan = match fallback {
                        Some((side, _)) if side == own => Nan::Kept,
                        Some((_, alarm)) if !is_number => Nan::Taken(alarm),
                        _ => Nan::Skipped,
                    };
                    let start = Fold { nans: vec![nan], ..Fold::by(operator) };
                    operands[own].iter().try_fold(start, |all, spelling| all.and(self.fold(spelling, target)?))
                })
            }
        }
    }

    /// Whether two expressions have the same tokens, as clang demands of the sides of an `atomic`.
    fn is_spelled_alike(&self, a: &Expr, b: &Expr) -> bool {
        same(a, b) && self.program.unit(self.function.unit).is_spelled_alike(a.tokens, b.tokens)
    }

    /// Matches an expression whose value is not used.
    pub fn expression(&self, expr: &'a Expr) -> Option<Update<'a>> {
        let target = expr.assigned().filter(|target| target.ty.is_arithmetic())?;
        let simple = |operator, ty: &Type| {
            Fold::by(operator).stored_in(target, true).filter(|_| combines(operator, &target.ty, ty))
        };
        match &expr.kind {
            ExprKind::Assign { op: Some(op), value, .. } => simple(Operator::of(*op)?, &target.ty.common(&value.ty)),
            ExprKind::Assign { value, .. } => {
                if let Some(constant) = value.constant().filter(|_| target.ty.is_integer()) {
                    return Fold::by(Operator::Set(target.ty.wrap(constant))).stored_in(target, false);
                }
                let fold = self.fold(value, target)?;
                let atomic_form = !fold.operator?.branches()
                    && matches!(&value.kind, ExprKind::Binary(_, left, right)
                        if self.is_spelled_alike(left, target) || self.is_spelled_alike(right, target))
                    && !Node::Expr(target).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
                fold.stored_in(target, atomic_form)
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
        let fold = self.fold(declaration.initializer.as_ref()?, target).filter(|_| target.variable().is_some())?;
        let update = fold.stored_in(target, false)?;
        later.iter().all(|stmt| !mentions(Node::Stmt(stmt), temporary)).then_some(update)
    }

    /// Matches `if (value > best) best = value;`, also with further conditions joined by `&&`.
    pub fn statement(&self, stmt: &'a Stmt) -> Option<Update<'a>> {
        let StmtKind::If { condition, yes, no: None } = &stmt.kind else { return None };
        let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) = &unwrapped(yes).kind
        else {
            return None;
        };
        // They are taken from the last to the first.
        let (mut conjuncts, mut guarded) = (vec![condition], Vec::new());
        while let Some(conjunct) = conjuncts.pop() {
            if let ExprKind::Binary(BinaryOp::And, left, right) = &conjunct.kind {
                conjuncts.extend([&**left, right]);
            } else if let Some((operator, _, compared)) = selection(conjunct, value, target) {
                let fold =
                    Fold { occurrences: vec![compared], guarded, nans: vec![Nan::Kept], operator: Some(operator) };
                return fold.stored_in(target, false).filter(|_| orders_alike(&target.ty, value));
            } else {
                guarded.push(conjunct);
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
