//! Values that a profiled run checks beside its accesses: the size of an array on the stack, and
//! whether a minimum or maximum meets a NaN.
//!
//! Each check has two sites, named by two of its tokens. A run reaches the first when all is well, and
//! the second when it is not.

use parlens_syntax::ir::{Expr, ExprKind, Variable};
use parlens_syntax::types::{Length, Type, TypeKind};

use super::ids::{Anchor, FunctionId};
use super::shape::selection;

/// The bytes of the largest array on the stack that raises no alarm.
pub const LARGEST_ARRAY: u64 = STACK_ALLOWANCE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Alarm {
    pub quiet: Anchor,
    pub raised: Anchor,
}

impl Alarm {
    pub fn at(function: FunctionId, tokens: [u32; 2]) -> Alarm {
        let [quiet, raised] = tokens.map(|token| Anchor { function, token });
        Alarm { quiet, raised }
    }
}

fn has_variable_length(ty: &Type) -> bool {
    matches!(&ty.kind, TypeKind::Array(element, length) if matches!(length, Length::Variable(_)) || has_variable_length(element))
}

/// The sites of the check on a variable-length array.
pub fn of_variable(variable: &Variable) -> Option<[u32; 2]> {
    has_variable_length(&variable.ty).then_some([variable.token, variable.token + 1])
}

/// The sites of the check on the argument of `alloca`, or on the result of `a > b ? a : b` for real numbers.
pub fn of_expression(expr: &Expr) -> Option<[u32; 2]> {
    match &expr.kind {
        ExprKind::Conditional { condition, yes: Some(yes), no } => {
            let varies = |side: &Expr| side.ty.is_floating() && !matches!(side.kind, ExprKind::Float(_));
            (varies(yes) && varies(no) && selection(condition, yes, no).is_some())
                .then_some([expr.anchor, condition.anchor])
        }
        ExprKind::Call { callee, .. } => {
            matches!(expr.direct_call()?, (name, [_]) if name == "alloca" || name == "__builtin_alloca")
                .then_some([expr.anchor, callee.anchor])
        }
        _ => None,
    }
}

/// The most that a thread's private copies may take of its stack, which is commonly 2 to 8 MiB.
pub(crate) const STACK_ALLOWANCE: u64 = 1 << 20;
