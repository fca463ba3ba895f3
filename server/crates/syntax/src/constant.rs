//! The values of literals and of integer constant expressions.

use crate::ir::{BinaryOp, Expr, ExprKind, UnaryOp};
use crate::types::{Type, TypeKind};

/// `value` as the integer type `ty` holds it.
pub(crate) fn wrap(value: i128, ty: &Type) -> i128 {
    match ty.kind {
        TypeKind::Bool => (value != 0).into(),
        TypeKind::Int { bytes: bytes @ ..16, signed } => {
            let spare = 128 - u32::from(bytes) * 8;
            if signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 }
        }
        _ => value,
    }
}

/// The value and type of an integer literal; `None` for a floating one.
pub(crate) fn integer(text: &str) -> Option<(i128, Type)> {
    let lower = text.to_ascii_lowercase();
    let digits = lower.trim_end_matches(['u', 'l']);
    let suffix = &lower[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let (unsigned, long) = (suffix.contains('u'), suffix.contains('l'));
    let ty = [(4, true), (4, false), (8, true)]
        .into_iter()
        .filter(|&(bytes, signed)| (bytes == 8 || !long) && if signed { !unsigned } else { unsigned || radix != 10 })
        .map(|(bytes, signed)| Type::int(bytes, signed))
        .find(|ty| wrap(value, ty) == value);
    Some((value, ty.unwrap_or(Type::SIZE)))
}

/// The code units of a character or string literal, without a terminator.
pub(crate) fn code_units(text: &str) -> Vec<u32> {
    let start = text.find(['"', '\'']).map_or(0, |quote| quote + 1);
    let mut rest = text.as_bytes().get(start..text.len().saturating_sub(1)).unwrap_or_default();
    let mut units = Vec::new();
    let number = |rest: &mut &[u8], radix: u32, most: usize| {
        let length = rest.iter().take(most).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
        let digits = rest.split_off(..length).unwrap_or_default().iter();
        digits
            .filter_map(|&byte| char::from(byte).to_digit(radix))
            .fold(0u32, |n, d| n.wrapping_mul(radix).wrapping_add(d))
    };
    while let Some(&byte) = rest.split_off_first() {
        units.push(match (byte, rest.first()) {
            (b'\\', Some(b'0'..=b'7')) => number(&mut rest, 8, 3),
            (b'\\', Some(&escape)) => {
                rest = &rest[1..];
                match escape {
                    b'x' => number(&mut rest, 16, usize::MAX),
                    b'u' => number(&mut rest, 16, 4),
                    b'U' => number(&mut rest, 16, 8),
                    b'a' => 7,
                    b'b' => 8,
                    b't' => 9,
                    b'n' => 10,
                    b'v' => 11,
                    b'f' => 12,
                    b'r' => 13,
                    b'e' => 27,
                    other => other.into(),
                }
            }
            _ => byte.into(),
        });
    }
    units
}

pub(crate) fn character(text: &str) -> Option<i128> {
    match code_units(text)[..] {
        [unit] if text.starts_with('\'') => Some((unit as i8).into()),
        [unit] => Some(unit.into()),
        ref units if text.starts_with('\'') => Some(units.iter().fold(0i32, |n, &unit| n << 8 | unit as i32).into()),
        _ => None,
    }
}

/// The result of an operator on operands that are already converted; `None` where C defines none.
pub(crate) fn binary(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let shift = || u32::try_from(right).ok().filter(|&bits| bits < 64);
    Some(match op {
        BinaryOp::Add => left.wrapping_add(right),
        BinaryOp::Subtract => left.wrapping_sub(right),
        BinaryOp::Multiply => left.wrapping_mul(right),
        BinaryOp::Divide => left.checked_div(right)?,
        BinaryOp::Remainder => left.checked_rem(right)?,
        BinaryOp::ShiftLeft => left << shift()?,
        BinaryOp::ShiftRight => left >> shift()?,
        BinaryOp::BitAnd => left & right,
        BinaryOp::BitOr => left | right,
        BinaryOp::BitXor => left ^ right,
        BinaryOp::Less => (left < right).into(),
        BinaryOp::LessEqual => (left <= right).into(),
        BinaryOp::Greater => (left > right).into(),
        BinaryOp::GreaterEqual => (left >= right).into(),
        BinaryOp::Equal => (left == right).into(),
        BinaryOp::NotEqual => (left != right).into(),
        BinaryOp::And => (left != 0 && right != 0).into(),
        BinaryOp::Or => (left != 0 || right != 0).into(),
    })
}

/// The value of an integer expression whose operands are folded already.
pub(crate) fn fold(kind: &ExprKind, ty: &Type) -> Option<i128> {
    if !ty.is_integer() {
        return None;
    }
    let value = match kind {
        ExprKind::Cast(operand) => match operand.kind {
            ExprKind::Float(value) if ty.kind != TypeKind::Bool => value as i128,
            _ => operand.constant()?,
        },
        ExprKind::Unary(UnaryOp::Plus, operand) => operand.constant()?,
        ExprKind::Unary(UnaryOp::Negate, operand) => operand.constant()?.wrapping_neg(),
        ExprKind::Unary(UnaryOp::Complement, operand) => !operand.constant()?,
        ExprKind::Unary(UnaryOp::Not, operand) => (operand.constant()? == 0).into(),
        ExprKind::Binary(op, left, right) => {
            let common = if op.is_shift() { Type::int(16, true) } else { left.ty.common(&right.ty) };
            binary(*op, wrap(left.constant()?, &common), wrap(right.constant()?, &common))?
        }
        ExprKind::Conditional { condition, yes: Some(yes), no } => {
            let (yes, no) = (yes.constant()?, no.constant()?);
            if condition.constant()? != 0 { yes } else { no }
        }
        _ => return None,
    };
    Some(wrap(value, ty))
}

impl Expr {
    /// The value, if this is an integer constant expression.
    pub fn constant(&self) -> Option<i128> {
        match self.kind {
            ExprKind::Int(value) => Some(value),
            _ => None,
        }
    }
}

impl BinaryOp {
    /// The result on two integers of type `operands`; `None` where C defines none.
    pub fn apply(self, left: i128, right: i128, operands: &Type) -> Option<i128> {
        let right = if self.is_shift() { right } else { wrap(right, operands) };
        Some(wrap(binary(self, wrap(left, operands), right)?, operands))
    }
}

impl Type {
    /// `value` converted to this integer type.
    pub fn wrap(&self, value: i128) -> i128 {
        wrap(value, self)
    }
}
