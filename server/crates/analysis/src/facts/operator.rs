//! The operators by which updates can be combined in any order.

use parlens_syntax::ir::BinaryOp;
use parlens_syntax::types::Type;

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
    pub fn of(op: BinaryOp) -> Option<Operator> {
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
