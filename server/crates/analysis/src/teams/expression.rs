//! Evaluates expressions, and follows both ways of a choice that is not known.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp};
use parlens_syntax::types::{Length, Type, TypeKind};

use super::value::{Condition, DOUBT, GUESS, Kind, SYNC, THREAD, Taint, Value};
use super::walker::{Flow, Walker};
use crate::algebra::Poly;

/// Conditions under which a branch is taken. There may be other ways into it.
#[derive(Clone, Default)]
pub(super) struct Side {
    pub conditions: Vec<Condition>,
    pub doubt: Taint,
}

/// The ways in which a test can fail and hold. `None` if it cannot.
#[derive(Clone)]
pub(super) struct Test {
    pub sides: [Option<Side>; 2],
    pub taint: Taint,
}

impl Test {
    pub fn known(holds: bool, taint: Taint) -> Test {
        Test { sides: [!holds, holds].map(|is_taken| is_taken.then(Side::default)), taint }
    }

    pub fn unknown(taint: Taint) -> Test {
        Test { sides: [(); 2].map(|()| Some(Side { conditions: Vec::new(), doubt: DOUBT | taint })), taint }
    }

    pub fn outcome(&self) -> Option<bool> {
        (self.sides[0].is_none() || self.sides[1].is_none()).then_some(self.sides[0].is_none())
    }

    pub fn negated(mut self) -> Test {
        self.sides.reverse();
        self
    }

    pub fn and(self, other: Test) -> Test {
        let ([own_no, own_yes], [other_no, other_yes]) = (self.sides, other.sides);
        let after = |second: Option<Side>| {
            let (first, second) = own_yes.clone().zip(second)?;
            Some(Side { conditions: [first.conditions, second.conditions].concat(), doubt: first.doubt | second.doubt })
        };
        Test { sides: [own_no.or(after(other_no)), after(other_yes)], taint: self.taint | other.taint }
    }
}

impl<'a> Walker<'_, 'a> {
    pub(super) fn converted(&mut self, value: Value, ty: &Type) -> Value {
        let fits = |poly: &Poly| {
            let (own, all) = (self.atoms.range(poly), ty.range());
            matches!(ty.kind, TypeKind::Int { bytes: 4.., signed: true })
                || all.is_some_and(|all| all.0 <= own.0 && own.1 <= all.1)
        };
        match (&value.kind, value.constant()) {
            (_, Some(constant)) if ty.is_integer() => Value::int(ty.wrap(constant), value.taint),
            (Kind::Int(poly), _) if fits(poly) => value,
            (Kind::Int(poly), _) if matches!(ty.kind, TypeKind::Int { bytes: 4 | 8, signed: false }) => {
                let modulus = ty.wrap(-1) + 1;
                Value::int(poly - &self.atoms.quotient(poly, modulus).scaled(modulus), value.taint)
            }
            (Kind::Pointer(..) | Kind::Inside(_) | Kind::Function(..), _) if ty.is_pointer() => value,
            _ => Value::unknown(value.taint),
        }
    }

    fn symbolic(&mut self, op: BinaryOp, a: &Poly, b: &Poly) -> Option<Poly> {
        let divisor = match (op, b.constant()) {
            (BinaryOp::Add, _) => return Some(a + b),
            (BinaryOp::Subtract, _) => return Some(a - b),
            (BinaryOp::Multiply, _) => return a.times(b).filter(Poly::is_linear),
            (BinaryOp::ShiftLeft, Some(bits @ 0..32)) => return Some(a.scaled(1 << bits)),
            (BinaryOp::Divide | BinaryOp::Remainder, Some(divisor @ 1..)) => divisor,
            (BinaryOp::ShiftRight, Some(bits @ 0..32)) => 1 << bits,
            (BinaryOp::BitAnd, Some(mask @ 1..)) if mask & (mask + 1) == 0 => mask + 1,
            _ => return None,
        };
        let quotient = (self.atoms.range(a).0 >= 0).then(|| self.atoms.quotient(a, divisor))?;
        Some(if matches!(op, BinaryOp::Divide | BinaryOp::ShiftRight) {
            quotient
        } else {
            a - &quotient.scaled(divisor)
        })
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: &Value, right: &Value, ty: &Type) -> Value {
        let result = match (&left.kind, &right.kind) {
            (Kind::Int(a), Kind::Int(b)) if ty.is_integer() => match a.constant().zip(b.constant()) {
                Some((a, b)) => op.apply(a, b, ty).map(Poly::from),
                None => self.symbolic(op, a, b).filter(Poly::is_tame),
            },
            _ => None,
        };
        self.converted(Value { kind: result.map_or(Kind::Unknown, Kind::Int), taint: left.taint | right.taint }, ty)
    }

    /// A pointer to `element`, moved by so many of those.
    pub(super) fn indexed(&mut self, base: &Value, index: &Value, element: &Type, sign: i128) -> Value {
        let size = self.size_of(element);
        let bytes = match (&index.kind, size.constant()) {
            (Kind::Int(index), Some(size)) => Kind::Int(index.scaled(size * sign)),
            _ => Kind::Unknown,
        };
        base.moved(&Value { kind: bytes, taint: index.taint | size.taint })
    }

    fn combined(&mut self, op: BinaryOp, (left, own): (&Value, &Type), (right, other): (&Value, &Type)) -> Value {
        match (own.target(), other.target()) {
            (Some(element), None) => self.indexed(left, right, element, if op == BinaryOp::Add { 1 } else { -1 }),
            (None, Some(element)) => self.indexed(right, left, element, 1),
            _ => self.arithmetic(op, left, right, &if op.is_shift() { own.promoted() } else { own.common(other) }),
        }
    }

    /// The address of an lvalue.
    pub(super) fn place(&mut self, expr: &'a Expr) -> Value {
        match &expr.kind {
            &ExprKind::Variable(id) => Value::address(self.variable(id)),
            ExprKind::Deref(pointer) => self.value(pointer),
            ExprKind::Index { base, index } => {
                let (start, mut index) = (self.value(base), self.value(index));
                // A guess must not lead out of its row.
                if let (TypeKind::Array(_, length), Kind::Int(poly)) = (&base.ty.kind, index.kind.clone())
                    && index.taint & GUESS != 0
                {
                    let length = match length {
                        Length::Fixed(length) => Some(i128::from(*length)),
                        Length::Variable(length) => self.length(length).constant(),
                        Length::Unspecified => None,
                    };
                    let (least, most) = self.atoms.range(&poly);
                    if let Some(length) = length.filter(|&length| least < 0 || most >= length) {
                        let own = Poly::from(self.atoms.next());
                        let same = vec![&own - &poly, &poly - &own, own.clone(), (-&own).plus(length - 1)];
                        index.kind = Kind::Int(self.atoms.add((0, length - 1), same));
                    }
                }
                self.indexed(&start, &index, &expr.ty, 1)
            }
            ExprKind::Member { base, field, arrow } => {
                let start = if *arrow { self.value(base) } else { self.place(base) };
                start.moved(&Value::int(i128::from(field.offset), 0))
            }
            &ExprKind::Function(name) => Value { kind: Kind::Function(self.function().unit, name), taint: 0 },
            ExprKind::String => Value::default(),
            _ => Value::unknown(self.operands(expr)),
        }
    }

    fn operands(&mut self, expr: &'a Expr) -> Taint {
        let mut taint = 0;
        match expr.kind {
            ExprKind::Call { .. } | ExprKind::Conditional { .. } | ExprKind::Assign { .. } => {
                return self.value(expr).taint;
            }
            _ => Node::Expr(expr).children(&mut |child| match child {
                Node::Expr(part) => taint |= self.value(part).taint,
                Node::Stmt(block) => {
                    self.statement(block);
                    taint |= THREAD;
                }
            }),
        }
        taint
    }

    pub(super) fn compared(&self, op: BinaryOp, left: &Value, right: &Value) -> Test {
        let (taint, is_equality) = (left.taint | right.taint, matches!(op, BinaryOp::Equal | BinaryOp::NotEqual));
        let difference = match (&left.kind, &right.kind) {
            (Kind::Int(a), Kind::Int(b)) => a - b,
            (Kind::Pointer(own, a), Kind::Pointer(other, b)) if own == other => a - b,
            (Kind::Int(poly), _) | (_, Kind::Int(poly)) if poly.constant().is_none() && is_equality => {
                return Test::unknown(taint | THREAD);
            }
            _ => return Test::unknown(taint),
        };
        let (least, most) = self.atoms.range(&difference);
        let side = |op: BinaryOp| {
            let (is_possible, conditions) = match op {
                BinaryOp::Less => (least < 0, vec![Condition::NotNegative((-&difference).plus(-1))]),
                BinaryOp::LessEqual => (least <= 0, vec![Condition::NotNegative(-&difference)]),
                BinaryOp::Greater => (most > 0, vec![Condition::NotNegative(difference.plus(-1))]),
                BinaryOp::GreaterEqual => (most >= 0, vec![Condition::NotNegative(difference.clone())]),
                BinaryOp::Equal => {
                    (least <= 0 && most >= 0, [-&difference, difference.clone()].map(Condition::NotNegative).into())
                }
                _ => ((least, most) != (0, 0), vec![Condition::NotZero(difference.clone())]),
            };
            is_possible.then_some(Side { conditions, doubt: 0 })
        };
        let test = Test { sides: [side(op.negated().unwrap_or(op)), side(op)], taint: taint | THREAD };
        match test.outcome() {
            // Before a region, a guess must not hide the code that other inputs reach.
            Some(_) if self.team.is_none() && taint & GUESS != 0 => Test::unknown(taint),
            Some(holds) => Test::known(holds, taint),
            None => test,
        }
    }

    pub(super) fn test(&mut self, expr: &'a Expr) -> Test {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.test(inner).negated(),
            ExprKind::Binary(op, left, right) if op.is_logical() => {
                let turn = |test: Test| if *op == BinaryOp::Or { test.negated() } else { test };
                let (first, mut second) = (turn(self.test(left)), Test::known(true, 0));
                self.choose(&first, expr.anchor, &mut |this, holds| {
                    holds.then(|| second = turn(this.test(right)));
                    Flow::On
                });
                turn(first.and(second))
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let ty = left.ty.common(&right.ty);
                let mut both = [self.value(left), self.value(right)];
                if ty.is_integer() {
                    both = both.map(|value| self.converted(value, &ty));
                }
                self.compared(*op, &both[0], &both[1])
            }
            _ => {
                let value = self.value(expr);
                self.compared(BinaryOp::NotEqual, &value, &Value::int(0, 0))
            }
        }
    }

    /// Walks the arms of a choice that can be taken, and joins them.
    pub(super) fn choose(&mut self, test: &Test, token: u32, arm: &mut dyn FnMut(&mut Self, bool) -> Flow) -> Flow {
        let (entry, is_divergent) =
            (self.context.clone(), test.taint & (THREAD | SYNC) != 0 || test.outcome().is_none());
        if let Some(holds) = test.outcome() {
            is_divergent.then(|| self.change().is_divergent = true);
            let flow = arm(self, holds);
            is_divergent.then(|| self.change().is_divergent = entry.is_divergent);
            return flow;
        }
        let (instance, before, mut ends, mut has_jumped) =
            (self.instance(token), self.memory.clone(), Vec::new(), false);
        self.choices += 1;
        for (holds, side) in
            [true, false].into_iter().filter_map(|holds| Some((holds, test.sides[usize::from(holds)].as_ref()?)))
        {
            self.resume(&entry);
            self.memory.clone_from(&before);
            let own = self.change();
            own.conditions.extend(side.conditions.iter().cloned());
            own.forks.extend((side.doubt != 0).then_some((instance, holds.into())));
            (own.doubt, own.is_divergent, own.locks) = (own.doubt | side.doubt, true, entry.locks.clone());
            let (count, doubt) = (own.conditions.len(), own.doubt);
            match arm(self, holds) {
                Flow::On => {
                    let narrowed = if self.context.conditions.len() > count { DOUBT | THREAD } else { 0 };
                    let narrowed = narrowed | if self.context.doubt == doubt { 0 } else { self.context.doubt };
                    ends.push((std::mem::take(&mut self.memory), self.context.clone(), narrowed));
                }
                flow => has_jumped |= flow == Flow::Jump,
            }
        }
        self.choices -= 1;
        let Some((memory, last, mut narrowed)) = ends.pop() else {
            return if has_jumped { Flow::Jump } else { Flow::Stop };
        };
        let mut locks = last.locks.clone();
        self.memory = memory;
        if let Some((memory, other, more)) = ends.pop() {
            self.memory.merge(memory, test.taint);
            narrowed |= more;
            locks.extend(other.locks.iter().filter(|lock| !last.locks.contains(lock)));
        }
        self.resume(if has_jumped { &last } else { &entry });
        let own = self.change();
        (own.locks, own.doubt) = (locks, own.doubt | narrowed);
        // What follows a jump is not sure to run in the first iteration.
        self.choices += u32::from(has_jumped || narrowed != 0);
        Flow::On
    }

    fn assignment(
        &mut self,
        expr: &'a Expr,
        target: &'a Expr,
        op: Option<BinaryOp>,
        (given, ty): (Value, &Type),
    ) -> (Value, Value) {
        let place = self.place(target);
        let old = if op.is_some() { self.load(&place, target) } else { Value::default() };
        let new = op.map_or(given.clone(), |op| self.combined(op, (&old, &target.ty), (&given, ty)));
        let is_whole = self.item.is_some_and(|item| {
            item.stmt.tokens.start == expr.tokens.start && item.stmt.tokens.end == expr.tokens.end + 1
        });
        let is_constant =
            matches!(&expr.kind, ExprKind::Assign { value, .. } if matches!(value.kind, ExprKind::Float(_)));
        let is_alike =
            op.is_none() && (is_constant || (given.constant().is_some() && given.taint & (THREAD | SYNC) == 0));
        self.stores_alike =
            is_whole && is_alike && place.taint & THREAD == 0 && !self.context.is_divergent && !self.context.is_alone;
        let new = self.converted(new, &target.ty);
        self.store(&place, target, new.clone());
        self.stores_alike = false;
        (old, new)
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Value {
        self.fuel = self.fuel.saturating_sub(1);
        match &expr.kind {
            &ExprKind::Int(value) => Value::int(value, 0),
            ExprKind::Variable(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Deref(_)
            | ExprKind::Function(_) => {
                let place = self.place(expr);
                if expr.ty.is_array() || expr.ty.is_function() { place } else { self.load(&place, expr) }
            }
            ExprKind::AddressOf(inner) => self.place(inner),
            ExprKind::Cast(inner) if matches!(expr.ty.kind, TypeKind::Void) && inner.variable().is_some() => {
                Value::default()
            }
            ExprKind::Cast(inner) | ExprKind::Unary(UnaryOp::Plus, inner) => {
                let value = self.value(inner);
                self.converted(value, &expr.ty)
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => {
                let value = self.value(inner);
                self.arithmetic(BinaryOp::Subtract, &Value::int(0, 0), &value, &expr.ty)
            }
            ExprKind::Binary(op, left, right) if !op.gives_truth() => {
                let (a, b) = (self.value(left), self.value(right));
                self.combined(*op, (&a, &left.ty), (&b, &right.ty))
            }
            ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(..) => {
                let test = self.test(expr);
                test.outcome().map_or(Value::unknown(test.taint), |holds| Value::int(i128::from(holds), test.taint))
            }
            ExprKind::Assign { op, target, value } => {
                let given = self.value(value);
                self.assignment(expr, target, *op, (given, &value.ty)).1
            }
            ExprKind::Step { target, up, prefix } => {
                let op = if *up { BinaryOp::Add } else { BinaryOp::Subtract };
                let (old, new) = self.assignment(expr, target, Some(op), (Value::int(1, 0), &Type::INT));
                if *prefix { new } else { old }
            }
            ExprKind::Conditional { condition, yes, no } => {
                let (test, mut result) = (self.test(condition), None::<Value>);
                self.choose(&test, expr.anchor, &mut |this, holds| {
                    let value =
                        if holds { yes.as_ref() } else { Some(no) }.map_or(Value::default(), |arm| this.value(arm));
                    result = Some(result.as_ref().map_or(value.clone(), |other| other.or(&value, 0)));
                    Flow::On
                });
                self.converted(result.unwrap_or_default().tainted(test.taint), &expr.ty.decayed())
            }
            ExprKind::Comma(first, second) => {
                self.value(first);
                self.value(second)
            }
            ExprKind::Call { callee, arguments } => self.call(expr, callee, arguments),
            ExprKind::SizeOf(ty) => self.size_of(ty),
            ExprKind::Unknown(..) => {
                self.forget_exposed(false);
                self.wait();
                Value::unknown(THREAD)
            }
            _ => Value::unknown(self.operands(expr)),
        }
    }
}
