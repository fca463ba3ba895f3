//! The typed IR: a tree of statements and expressions with every name resolved.
//!
//! Each node keeps its tokens, and through them its exact place in the source.

use ustr::Ustr;

pub use crate::tree::{
    BinaryOp, Declaration, Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind, Storage, UnaryOp, Variable,
    VariableId,
};

impl Variable {
    pub fn is_local(&self) -> bool {
        matches!(self.storage, Storage::Parameter | Storage::Automatic)
    }

    /// A local scalar that only its name can reach, so the source shows every access to it.
    pub fn is_register(&self) -> bool {
        self.is_local() && self.ty.is_scalar() && !self.address_taken
    }
}

/// Each operator with its spelling and precedence.
const BINARY_OPERATORS: [(BinaryOp, &str, u8); 18] = [
    (BinaryOp::Add, "+", 9),
    (BinaryOp::Subtract, "-", 9),
    (BinaryOp::Multiply, "*", 10),
    (BinaryOp::Divide, "/", 10),
    (BinaryOp::Remainder, "%", 10),
    (BinaryOp::ShiftLeft, "<<", 8),
    (BinaryOp::ShiftRight, ">>", 8),
    (BinaryOp::BitAnd, "&", 5),
    (BinaryOp::BitOr, "|", 3),
    (BinaryOp::BitXor, "^", 4),
    (BinaryOp::Less, "<", 7),
    (BinaryOp::LessEqual, "<=", 7),
    (BinaryOp::Greater, ">", 7),
    (BinaryOp::GreaterEqual, ">=", 7),
    (BinaryOp::Equal, "==", 6),
    (BinaryOp::NotEqual, "!=", 6),
    (BinaryOp::And, "&&", 2),
    (BinaryOp::Or, "||", 1),
];

impl BinaryOp {
    pub fn parse(text: &str) -> Option<BinaryOp> {
        BINARY_OPERATORS.iter().find(|entry| entry.1 == text).map(|entry| entry.0)
    }

    pub(crate) fn precedence(self) -> u8 {
        BINARY_OPERATORS.iter().find(|entry| entry.0 == self).map_or(0, |entry| entry.2)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::ShiftLeft | BinaryOp::ShiftRight)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or)
    }

    pub fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    /// Whether its result is 0 or 1.
    pub fn gives_truth(self) -> bool {
        self.is_comparison() || self.is_logical()
    }

    /// The comparison that holds when this one does not.
    pub fn negated(self) -> Option<BinaryOp> {
        Some(match self {
            BinaryOp::Less => BinaryOp::GreaterEqual,
            BinaryOp::LessEqual => BinaryOp::Greater,
            BinaryOp::Greater => BinaryOp::LessEqual,
            BinaryOp::GreaterEqual => BinaryOp::Less,
            BinaryOp::Equal => BinaryOp::NotEqual,
            BinaryOp::NotEqual => BinaryOp::Equal,
            _ => return None,
        })
    }

    /// The comparison that says the same with its operands exchanged.
    #[must_use]
    pub fn mirrored(self) -> BinaryOp {
        match self {
            BinaryOp::Less => BinaryOp::Greater,
            BinaryOp::LessEqual => BinaryOp::GreaterEqual,
            BinaryOp::Greater => BinaryOp::Less,
            BinaryOp::GreaterEqual => BinaryOp::LessEqual,
            other => other,
        }
    }
}

impl Expr {
    /// The variable, if the expression is just its name.
    pub fn variable(&self) -> Option<VariableId> {
        match self.kind {
            ExprKind::Variable(id) => Some(id),
            _ => None,
        }
    }

    /// The name of the function and the arguments, if this is a direct call.
    pub fn direct_call(&self) -> Option<(Ustr, &[Expr])> {
        let ExprKind::Call { callee, arguments } = &self.kind else { return None };
        let mut callee = &**callee;
        while let ExprKind::Deref(inner) | ExprKind::AddressOf(inner) = &callee.kind {
            callee = inner;
        }
        match callee.kind {
            ExprKind::Function(name) => Some((name, arguments)),
            _ => None,
        }
    }

    /// What this assignment, increment or decrement changes.
    pub fn assigned(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Assign { target, .. } | ExprKind::Step { target, .. } => Some(target),
            _ => None,
        }
    }

    pub fn without_casts(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(inner) => inner.without_casts(),
            _ => self,
        }
    }

    /// The variable whose own storage this lvalue lies in: `a` for `a[i].x`, none for `p->x`.
    pub fn container(&self) -> Option<VariableId> {
        match &self.kind {
            ExprKind::Variable(id) => Some(*id),
            ExprKind::Member { base, arrow: false, .. } => base.container(),
            ExprKind::Index { base, .. } | ExprKind::Deref(base) | ExprKind::Member { base, .. }
                if base.ty.is_array() =>
            {
                base.container()
            }
            _ => None,
        }
    }

    /// The variable through which this lvalue or pointer is reached: `p` for `p->x[i]`.
    pub fn root(&self) -> Option<VariableId> {
        match &self.kind {
            ExprKind::Variable(id) => Some(*id),
            ExprKind::Index { base, .. }
            | ExprKind::Member { base, .. }
            | ExprKind::Deref(base)
            | ExprKind::AddressOf(base)
            | ExprKind::Cast(base)
            | ExprKind::Step { target: base, .. } => base.root(),
            ExprKind::Binary(_, left, right) if self.ty.is_pointer() => {
                if left.ty.target().is_some() { left } else { right }.root()
            }
            _ => None,
        }
    }
}
