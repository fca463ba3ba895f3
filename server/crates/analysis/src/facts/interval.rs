//! The ranges of integer values.

use parlens_syntax::ir::BinaryOp;
use parlens_syntax::types::Type;

pub(crate) type Interval = (i128, i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Values {
    /// No value lies outside, for any input.
    pub sure: Interval,
    /// What the constants in the source lead to. A value from input counts as 0 or 1.
    pub shown: Interval,
}

pub(crate) fn hull(a: Interval, b: Interval) -> Interval {
    (a.0.min(b.0), a.1.max(b.1))
}

pub(crate) fn is_within(inner: Interval, outer: Interval) -> bool {
    outer.0 <= inner.0 && inner.1 <= outer.1
}

pub(crate) fn range_of(ty: &Type) -> Interval {
    ty.range().unwrap_or((-1 << 65, 1 << 65))
}

/// The results of an operator, where those at the corners bound them.
pub(crate) fn apply(op: BinaryOp, a: Interval, b: Interval) -> Option<Interval> {
    let corner = |x: i128, y: i128| match op {
        BinaryOp::Add => x.checked_add(y),
        BinaryOp::Subtract => x.checked_sub(y),
        BinaryOp::Multiply => x.checked_mul(y),
        BinaryOp::Divide if b.0 > 0 || b.1 < 0 => x.checked_div(y),
        BinaryOp::ShiftLeft if is_within(b, (0, 62)) => x.checked_mul(1 << y),
        BinaryOp::ShiftRight if is_within(b, (0, 63)) => Some(x >> y),
        _ => None,
    };
    match op {
        _ if op.gives_truth() => Some((0, 1)),
        BinaryOp::Remainder if b.0 > 0 => Some((a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1))),
        BinaryOp::BitAnd if b.0 >= 0 => Some((0, if a.0 >= 0 { a.1.min(b.1) } else { b.1 })),
        _ => {
            let corners = [corner(a.0, b.0)?, corner(a.0, b.1)?, corner(a.1, b.0)?, corner(a.1, b.1)?];
            Some((*corners.iter().min()?, *corners.iter().max()?))
        }
    }
}

impl Values {
    pub fn only(value: i128) -> Values {
        Values { sure: (value, value), shown: (value, value) }
    }

    pub fn any(ty: &Type) -> Values {
        Values { sure: range_of(ty), shown: (0, 1) }
    }

    pub fn or(self, other: Values) -> Values {
        Values { sure: hull(self.sure, other.sure), shown: hull(self.shown, other.shown) }
    }

    pub fn negated(self) -> Values {
        Values { sure: (-self.sure.1, -self.sure.0), shown: (-self.shown.1, -self.shown.0) }
    }

    pub fn converted(self, to: &Type) -> Values {
        let (range, ends) = (range_of(to), [to.wrap(self.shown.0), to.wrap(self.shown.1)]);
        // `n - 1` for an `n` from input is not shown to wrap.
        let shown = if to.is_unsigned() && is_within(self.shown, (-0xFFFF, range.1)) && self.sure.0 < self.sure.1 {
            (self.shown.0.max(0), self.shown.1.max(0))
        } else {
            (ends[0].min(ends[1]), ends[0].max(ends[1]))
        };
        let sure = if self.sure.0 == self.sure.1 { (to.wrap(self.sure.0), to.wrap(self.sure.0)) } else { range };
        Values { sure: if is_within(self.sure, range) { self.sure } else { sure }, shown }
    }
}
