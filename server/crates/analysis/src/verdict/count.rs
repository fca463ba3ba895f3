//! Whether OpenMP counts the iterations that C runs.
//!
//! C tests the index again and again, in the wider of two types, and lets it wrap. gcc converts the
//! bound to the index's type and computes `(bound - start + step - 1) / step` there, before the first
//! iteration and even if there is none.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind};
use parlens_syntax::types::{Type, TypeKind};

use super::claim::{Claim, Emptiness};
use super::obstacle::{Miscount, Obstacle};
use super::sharing::{Classifier, Doubt};
use crate::facts::header::Header;
use crate::facts::interval::{Interval, Values, hull, is_within};

/// A step is large if this power of 2 of them spans half of the index's type.
const LARGE_STEP: u32 = 20;

/// A header's values, mirrored if need be so that the index goes up.
struct Course {
    start: Values,
    /// The first value for which the test fails.
    end: Values,
    step: Values,
    /// The values of the index's type.
    range: Interval,
}

fn shifted(values: Values, by: i128) -> Values {
    let shift = |ends: Interval| (ends.0 + by, ends.1 + by);
    Values { sure: shift(values.sure), shown: shift(values.shown) }
}

fn may_trap(expr: &Expr) -> bool {
    Node::Expr(expr).any_expr(&|part| match &part.kind {
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, _, divisor) => divisor.constant().is_none(),
        ExprKind::Member { arrow, .. } => *arrow,
        kind => matches!(kind, ExprKind::Index { .. } | ExprKind::Deref(_) | ExprKind::Call { .. }),
    })
}

impl Classifier<'_, '_> {
    fn values(&self, expr: &Expr) -> Values {
        self.program.values(self.of.function.unit, expr)
    }

    fn step(&self, header: Header) -> Values {
        let step = header.step;
        let amount = step.amount.map_or(Values::only(1), |amount| self.values(amount));
        if step.up == header.ascends() { amount } else { amount.negated() }
    }

    fn course(&self, header: Header, ty: &Type) -> Option<Course> {
        let (least, greatest) = ty.range()?;
        // Input is taken to stay within an eighth of the type's width of 0.
        let margin = (greatest - least + 1) / 8;
        let with_input = |values: Values| {
            let input = (values.sure.0.max(-margin), values.sure.1.min(margin));
            Values { shown: if input.0 <= input.1 { hull(values.shown, input) } else { values.shown }, ..values }
        };
        let start = with_input(self.values(header.start).converted(ty));
        let bound = with_input(self.values(header.bound).converted(&ty.common(&header.bound.ty)));
        let inclusive = matches!(header.comparison, BinaryOp::LessEqual | BinaryOp::GreaterEqual).into();
        Some(match header.ascends() {
            true => Course { start, end: shifted(bound, inclusive), step: self.step(header), range: (least, greatest) },
            false => {
                let end = shifted(bound.negated(), inclusive);
                Course { start: start.negated(), end, step: self.step(header), range: (-greatest, -least) }
            }
        })
    }

    /// The most iterations that the loop can have, if its index is an integer.
    pub(super) fn most_iterations(&self) -> Option<i128> {
        let header = self.header?;
        let course = self.course(header, &self.unit().variable(header.index).ty)?;
        Some((course.end.sure.1 - course.start.sure.0).max(0))
    }

    /// What goes wrong if the loop has no iteration. An error if it can go wrong anyway.
    fn integer_count(&self, header: Header, ty: &Type) -> Result<Option<Emptiness>, Miscount> {
        let compared = ty.common(&header.bound.ty);
        let Some(Course { start, end, step, range }) = self.course(header, ty).filter(|_| compared.range().is_some())
        else {
            return Err(Miscount::WideBound);
        };
        let is_narrow = matches!(ty.kind, TypeKind::Int { bytes: ..4, .. });
        let wraps = is_narrow || ty.is_unsigned() || self.program.wraps();
        // Input is taken to keep a signed or rising index of 32 bits or more away from its type's limits.
        let known = |values: Values| if is_narrow { values.sure } else { values.shown };
        let is_mixed = compared.is_unsigned() && !ty.is_unsigned();
        let may_start_negative = is_mixed && (if header.ascends() { start } else { start.negated() }).sure.0 < 0;
        if header.comparison == BinaryOp::NotEqual {
            let is_ahead = start.sure.1 <= end.sure.0 || self.trace.always_runs;
            if (wraps && !is_ahead)
                || may_start_negative
                || (is_mixed && !header.ascends() && !is_within(end.sure, range))
            {
                return Err(Miscount::WrapsBeforeBound);
            }
        }
        // clang computes `start - step + 1` in this type, and widens it only afterwards.
        let stepped = header.step.amount.map_or(ty.promoted(), |amount| ty.common(&amount.ty));
        if stepped.kind == Type::int(4, false).kind && compared.size(&[]) == Some(8) && step.sure != (1, 1) {
            return Err(Miscount::NarrowerThanBound);
        }
        // A narrow index that wraps to a negative value passes any unsigned bound, and so ends the loop.
        let may_turn_negative = may_start_negative || (is_mixed && !is_within(end.sure, range));
        if ((wraps || is_mixed) && step.sure.0 < 0) || (is_narrow && may_turn_negative) {
            return Err(Miscount::Wraps);
        }
        let near_zero = ty.is_unsigned() && !header.ascends();
        let [last_start, last_end, stride] =
            [start, end, step].map(|values| if near_zero { values.sure } else { known(values) });
        let is_constant = [start, end, step].iter().all(|values| values.sure.0 == values.sure.1) && stride.1 > 0;
        let beyond = match is_constant {
            true => last_end.1 + (last_start.0 - last_end.1).rem_euclid(stride.1),
            false => last_end.1 + stride.1 - 1,
        };
        if wraps && stride.1 > 1 && beyond > range.1 {
            return Err(Miscount::StepsPastEnd);
        }
        let (first, last, most) = (known(start), known(end), ty.range().map_or(0, |own| own.1));
        if last.1.min(range.1) - first.0 + (known(step).1 - 1).max(0) > most {
            return Err(Miscount::TooLong);
        }
        let lowest_end = if wraps { end.sure.0 } else { end.shown.0 };
        Ok(if lowest_end < range.0 || may_start_negative {
            Some(Emptiness::BoundConverted)
        } else if !ty.is_unsigned() && last.0.max(range.0) - first.1 < -most - 1 {
            Some(Emptiness::DistanceOverflows)
        } else {
            None
        })
    }

    /// A large step says that input may span the whole type. Gives the most iterations that OpenMP then counts rightly.
    fn countable_iterations(&self, header: Header, ty: &Type) -> Option<u64> {
        let Course { start, end, step, .. } = self.course(header, ty).filter(|_| !ty.is_unsigned())?;
        let (most, stride) = (ty.range()?.1, step.shown.1);
        let may_overflow = end.sure.1.min(most) - start.sure.0 > most;
        (stride >= most >> LARGE_STEP && may_overflow).then(|| (most / stride.max(1) - 1).max(0) as u64)
    }

    /// Refuses a header that OpenMP may count wrongly, or asks for a run if only an empty loop would be.
    pub(super) fn count(&mut self, header: Header) {
        let variable = self.unit().variable(header.index);
        let (ty, amount) = (&variable.ty, header.step.amount.filter(|amount| amount.constant().is_none()));
        let is_extreme = |(least, greatest): Interval| match header.comparison {
            BinaryOp::Less | BinaryOp::GreaterEqual => header.bound.constant() == Some(least),
            BinaryOp::Greater | BinaryOp::LessEqual => header.bound.constant() == Some(greatest),
            _ => false,
        };
        let outcome = match ty.target().zip(header.bound.ty.target()) {
            _ if header.step.up != header.ascends() && amount.is_some_and(|amount| amount.ty.is_unsigned()) => {
                Err(Miscount::UnsignedStep)
            }
            _ if [ty, &ty.common(&header.bound.ty)].iter().filter_map(|ty| ty.range()).any(is_extreme) => {
                Err(Miscount::AtLimit)
            }
            Some((own, other)) if own.kind != other.kind => Err(Miscount::OtherPointee),
            Some(_) => Ok(None),
            None => self.integer_count(header, ty),
        };
        if let Some(most) = self.countable_iterations(header, ty) {
            let claim = Claim::Countable(variable.name);
            self.ask(Doubt::Iterations(most), claim, Default::default());
        }
        let risky_step = amount.is_some_and(|amount| self.step(header).sure.0 < 1 || may_trap(amount));
        match outcome.map(|risk| risk.or(risky_step.then_some(Emptiness::StepDivides))) {
            Err(miscount) => self.out.obstacles.push(Obstacle::Miscount(variable.name, miscount)),
            Ok(Some(why)) if !self.trace.always_runs => {
                self.ask(Doubt::RunsOnce, Claim::RunsOnce(why), Default::default())
            }
            Ok(_) => {}
        }
    }
}
