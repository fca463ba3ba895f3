//! Evaluates expressions, and splits the state at conditions.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, TokenRange};

use super::access::Control;
use super::inner_loop::Looping;
use super::state::State;
use super::tracer::Tracer;
use super::value::{Address, Atoms, Object, Switch, Value, Variation};
use crate::algebra::Poly;
use crate::dependence::event::{Event, Limit};
use crate::dependence::given::compares;
use crate::facts::shape::{items, same};
use crate::facts::update::Matcher;

/// The states in which a condition holds and fails.
pub(super) struct Test {
    pub yes: Option<State>,
    pub no: Option<State>,
    /// It only asks whether blocks that were just allocated are null.
    pub checks_allocation: bool,
}

const MOST_SWITCHES: usize = 16;

/// A comparison as a switch, given its left side less its right.
fn switch(op: BinaryOp, excess: &Poly) -> Option<Switch> {
    let atom = excess.atoms().next()?;
    let (slope, rest) = excess.split(atom);
    match (slope.constant()?, rest.constant()?) {
        (1, rest) => Some(Switch { atom, mask: None, op, value: -rest }),
        (-1, value) => Some(Switch { atom, mask: None, op: op.mirrored(), value }),
        _ => None,
    }
}

/// What an index that steps by a power of 2 says of an unchanging value, by being equal to it.
fn low_bits(atoms: &Atoms, excess: &Poly) -> Option<Switch> {
    let (slope, rest) = excess.split(excess.atoms().find(|&atom| atoms.info(atom).is_counter)?);
    let step = Some(slope.constant()?.abs()).filter(|step| *step > 1 && step.count_ones() == 1)?;
    let own = switch(BinaryOp::Equal, &rest).filter(|_| atoms.variation(&rest) == Variation::Fixed)?;
    Some(Switch { mask: Some(step - 1), value: own.value & (step - 1), ..own })
}

impl<'a> Tracer<'a, '_> {
    pub(super) fn matcher(&self) -> Matcher<'a, '_> {
        Matcher { program: self.program, function: self.frame.function }
    }

    /// Evaluates an expression whose value is not used. `statement` holds nothing else.
    pub(super) fn effect(&mut self, expr: &'a Expr, statement: Option<TokenRange>) {
        match &expr.kind {
            ExprKind::Comma(first, second) => {
                self.effect(first, None);
                self.effect(second, None);
            }
            ExprKind::Cast(inner) if expr.ty.kind == TypeKind::Void => self.effect(inner, None),
            ExprKind::Statements(block) => self.statement(block),
            ExprKind::Conditional { condition, yes: Some(yes), no } => {
                self.choose(condition, &mut |this| this.effect(yes, None), &mut |this| this.effect(no, None));
            }
            _ => {
                let update = self.matcher().expression(expr);
                let statement = statement.filter(|_| !expr.parenthesized);
                self.updating(update, statement, Node::Expr(expr), |this| drop(this.value(expr)));
            }
        }
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Value {
        match self.budget {
            _ if self.state.is_none() => return Value::Other(Variation::Fixed),
            ..=1 => {
                self.give_up(Limit::Code);
                return Value::Other(Variation::Data);
            }
            _ => self.budget -= 1,
        }
        self.needs.computes_reals |= expr.ty.is_floating();
        match &expr.kind {
            ExprKind::Function(name) => Value::Function(self.frame.function.unit, *name),
            ExprKind::Deref(inner) if expr.ty.is_function() => self.value(inner),
            ExprKind::Variable(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Deref(_)
            | ExprKind::String => {
                if expr.ty.is_array() {
                    return Value::Pointer(self.decayed(expr));
                }
                let place = self.place(expr);
                self.load(&place, expr)
            }
            _ => self.open_size(expr).unwrap_or_else(|| self.computed(expr)),
        }
    }

    /// Evaluates an expression that is not an lvalue.
    pub(super) fn computed(&mut self, expr: &'a Expr) -> Value {
        // The array lengths in a type name are evaluated where it stands.
        match &expr.kind {
            ExprKind::SizeOf(ty) => self.evaluate_lengths(ty, expr.tokens),
            ExprKind::Cast(_) => self.evaluate_lengths(&expr.ty, expr.tokens),
            _ => {}
        }
        match &expr.kind {
            &ExprKind::Int(value) => Value::Int(value.into()),
            ExprKind::SizeOf(ty) if ty.size(&self.unit().records).is_none() => Value::Int(self.size_of(ty)),
            ExprKind::Float(_) | ExprKind::Opaque | ExprKind::SizeOf(_) => self.unknown(&expr.ty, Variation::Fixed),
            ExprKind::Unary(op, operand) => {
                let value = self.value(operand);
                let int = Type::INT;
                let constant = |value: i128| (Value::Int(value.into()), &int);
                match op {
                    UnaryOp::Plus => value,
                    UnaryOp::Negate => self.binary(BinaryOp::Subtract, constant(0), (value, &operand.ty)),
                    UnaryOp::Complement => self.binary(BinaryOp::BitXor, constant(-1), (value, &operand.ty)),
                    UnaryOp::Not => self.unknown(&TypeKind::Bool.into(), self.out.atoms.value_variation(&value)),
                }
            }
            ExprKind::Binary(op, ..) if op.is_logical() => {
                let variation = self.choose(expr, &mut |_| {}, &mut |_| {});
                self.unknown(&TypeKind::Bool.into(), variation)
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.value(left), self.value(right));
                self.note_division(*op, &b, expr);
                self.binary(*op, (a, &left.ty), (b, &right.ty))
            }
            ExprKind::Assign { op: None, target, value } => {
                let place = self.place(target);
                let new = self.converted(value, &target.ty);
                self.store(&place, target, new)
            }
            ExprKind::Assign { op: Some(op), target, value } => {
                self.modify(target, *op, &|this| this.value(value), &value.ty).1
            }
            ExprKind::Step { target, up, prefix } => {
                let op = if *up { BinaryOp::Add } else { BinaryOp::Subtract };
                let (old, new) = self.modify(target, op, &|_| Value::Int(1.into()), &Type::INT);
                if *prefix { new } else { old }
            }
            ExprKind::Conditional { condition, yes, no } => self.conditional(condition, yes.as_deref(), no, &expr.ty),
            ExprKind::Comma(first, second) => {
                self.effect(first, None);
                self.value(second)
            }
            ExprKind::Call { callee, arguments } => self.call(expr, callee, arguments),
            ExprKind::AddressOf(operand) if operand.ty.is_function() => self.value(operand),
            ExprKind::AddressOf(operand) => Value::Pointer(self.address_of(operand)),
            ExprKind::Cast(operand) => self.converted(operand, &expr.ty),
            ExprKind::List(values) | ExprKind::Literal(values) => {
                let mut variation = Variation::Fixed;
                for value in values {
                    let value = self.value(value);
                    self.lose(&value);
                    variation = variation.max(self.out.atoms.value_variation(&value));
                }
                if expr.ty.is_array() {
                    Value::Pointer(Address::start_of(Object::Fresh))
                } else {
                    self.unknown(&expr.ty, variation)
                }
            }
            ExprKind::Statements(block) => match items(block).split_last() {
                Some((Stmt { kind: StmtKind::Expr(last), .. }, rest)) => {
                    rest.iter().for_each(|stmt| self.statement(stmt));
                    self.value(last)
                }
                _ => {
                    self.statement(block);
                    Value::Other(Variation::Fixed)
                }
            },
            ExprKind::NextArgument(list) => {
                let value = self.value(list);
                let region = self.pointer(value).into();
                [false, true].into_iter().for_each(|write| self.record(&region, 1.into(), write, list, expr.anchor));
                self.unknown(&expr.ty, Variation::Data)
            }
            ExprKind::Unknown(why, _) => {
                self.meet(expr.tokens, Event::UnreadableExpression(why.to_string()));
                self.unknown(&expr.ty, Variation::Data)
            }
            ExprKind::Variable(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Deref(_)
            | ExprKind::String
            | ExprKind::Function(_) => self.value(expr),
        }
    }

    pub(super) fn converted(&mut self, expr: &'a Expr, to: &Type) -> Value {
        let value = self.value(expr);
        self.convert(value, &expr.ty, to)
    }

    /// `target op= operand`; gives the old value and the new.
    fn modify(
        &mut self,
        target: &'a Expr,
        op: BinaryOp,
        operand: &dyn Fn(&mut Self) -> Value,
        ty: &Type,
    ) -> (Value, Value) {
        let place = self.place(target);
        let operand = operand(self);
        self.note_division(op, &operand, target);
        let old = self.load(&place, target);
        let result = self.binary(op, (old.clone(), &target.ty), (operand, ty));
        let new =
            self.convert(result, &if op.is_shift() { target.ty.promoted() } else { target.ty.common(ty) }, &target.ty);
        (old, self.store(&place, target, new))
    }

    fn conditional(&mut self, condition: &'a Expr, yes: Option<&'a Expr>, no: &'a Expr, ty: &Type) -> Value {
        let (mut first, mut second) = (None, None);
        let choice = self.choose(
            condition,
            &mut |this| {
                let value = match yes {
                    Some(yes) => this.converted(yes, ty),
                    None => this.unknown(ty, Variation::Data),
                };
                first = this.state.is_some().then_some(value);
            },
            &mut |this| second = Some(this.converted(no, ty)).filter(|_| this.state.is_some()),
        );
        let (first, second) = match (first, second) {
            (Some(first), Some(second)) => (first, second),
            (only, None) | (None, only) => return only.unwrap_or(Value::Other(Variation::Fixed)),
        };
        let picked = self.either(first.clone(), &second, choice);
        // The lesser or greater of two integers, as in the bounds of a tiled loop.
        if let (ExprKind::Binary(op, left, right), Some(yes), Value::Int(a), Value::Int(b), Value::Int(own)) =
            (&condition.kind, yes, &first, &second, &picked)
            && a != b
            && (!self.is_modular(ty) || ty.range().is_some_and(|range| self.fits(a, range) && self.fits(b, range)))
            && !Node::Expr(condition).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }))
            && let Some(op) = (same(left, yes) && same(right, no))
                .then_some(*op)
                .or((same(right, yes) && same(left, no)).then_some(op.mirrored()))
            && let Some(atom) = own.atoms().next()
        {
            self.out.atoms.info_mut(atom).range = ty.range();
            self.out.atoms.info_mut(atom).facts = match op {
                BinaryOp::Less | BinaryOp::LessEqual => vec![a - own, b - own],
                BinaryOp::Greater | BinaryOp::GreaterEqual => vec![own - a, own - b],
                _ => Vec::new(),
            };
        }
        picked
    }

    /// Walks both sides of a branch, and tells how the choice between them varies.
    pub(super) fn choose(
        &mut self,
        condition: &'a Expr,
        yes: &mut dyn FnMut(&mut Self),
        no: &mut dyn FnMut(&mut Self),
    ) -> Variation {
        let control = self.state.as_ref().map(|state| state.control);
        let test = self.test(condition, None);
        self.both(test, control, yes, no)
    }

    pub(super) fn both(
        &mut self,
        test: Test,
        control: Option<Control>,
        yes: &mut dyn FnMut(&mut Self),
        no: &mut dyn FnMut(&mut Self),
    ) -> Variation {
        let pending = self.frame.exits.pending;
        let sides = [&test.yes, &test.no].into_iter().flatten();
        let variation = sides.map(|state| state.control.variation).max().unwrap_or(Variation::Fixed);
        self.state = test.yes;
        yes(self);
        let after_yes = std::mem::replace(&mut self.state, test.no.filter(|_| self.budget > 0));
        no(self);
        self.join(after_yes);
        if let (Some(state), Some(control)) = (&mut self.state, control.filter(|_| pending == self.frame.exits.pending))
        {
            state.control = control;
        }
        variation
    }

    /// Evaluates a condition. The state is taken, and given back in the two sides.
    pub(super) fn test(&mut self, condition: &'a Expr, of_loop: Option<Looping>) -> Test {
        match &condition.kind {
            &ExprKind::Int(value) => {
                let state = self.state.take();
                let (yes, no) = if value != 0 { (state, None) } else { (None, state) };
                Test { yes, no, checks_allocation: false }
            }
            ExprKind::Unary(UnaryOp::Not, inner) => {
                let test = self.test(inner, of_loop.map(Looping::partly));
                Test { yes: test.no, no: test.yes, ..test }
            }
            ExprKind::Binary(op, left, right) if op.is_logical() => {
                let of_loop = if *op == BinaryOp::And { of_loop } else { of_loop.map(Looping::partly) };
                let first = self.test(left, of_loop);
                let (goes_on, decided) =
                    if *op == BinaryOp::And { (first.yes, first.no) } else { (first.no, first.yes) };
                self.state = goes_on;
                let second = self.test(right, of_loop);
                let checks_allocation = first.checks_allocation && second.checks_allocation;
                match op {
                    BinaryOp::And => Test { yes: second.yes, no: self.merged(decided, second.no), checks_allocation },
                    _ => Test { yes: self.merged(decided, second.yes), no: second.no, checks_allocation },
                }
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (a, b) = (self.value(left), self.value(right));
                let (a, b) = self.compared(*op, (a, &left.ty), (b, &right.ty), of_loop);
                self.split(*op, &a, &b, of_loop.is_some())
            }
            _ => match condition.direct_call() {
                Some((name, [inner, _])) if name == "__builtin_expect" => self.test(inner, of_loop),
                _ => {
                    let value = self.value(condition);
                    // A caller that passes null for an optional result switches the stores to it off.
                    if condition.ty.is_pointer() && value == Value::Int(Poly::default()) {
                        return Test { yes: None, no: self.state.take(), checks_allocation: false };
                    }
                    let (zero, ty) = (Value::Int(Poly::default()), &condition.ty);
                    let (value, zero) = self.compared(BinaryOp::NotEqual, (value, ty), (zero, &Type::INT), of_loop);
                    self.split(BinaryOp::NotEqual, &value, &zero, of_loop.is_some())
                }
            },
        }
    }

    /// The operands of a comparison, as the machine compares them.
    pub(super) fn compared(
        &mut self,
        op: BinaryOp,
        left: (Value, &Type),
        right: (Value, &Type),
        of_loop: Option<Looping>,
    ) -> (Value, Value) {
        let ty = left.1.common(right.1);
        self.compare_addresses(&left.0, &right.0);
        if !ty.is_integer() {
            return (left.0, right.0);
        }
        if let Some(operands) = of_loop.and_then(|looping| self.heading_for_bound(op, &left, &right, looping)) {
            return operands;
        }
        let [left, right] = [left, right].map(|(value, from)| {
            let converted = self.convert(value, from, &ty);
            self.exact_value(converted, &ty)
        });
        (left, right)
    }

    fn split(&mut self, op: BinaryOp, left: &Value, right: &Value, of_loop: bool) -> Test {
        let mut variation = self.out.atoms.value_variation(left).max(self.out.atoms.value_variation(right));
        if of_loop {
            variation = variation.min(Variation::Data);
        }
        let excess = match (left, right) {
            (Value::Int(left), Value::Int(right)) => Some(left - right),
            (Value::Pointer(Address { object: Object::Pointee(atom), offset, null: None, .. }), Value::Int(null))
                if [offset, null] == [&Poly::default(); 2] && matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) =>
            {
                Some((*atom).into())
            }
            _ => None,
        };
        let side = |op: Option<BinaryOp>| {
            let switch = op.zip(excess.as_ref()).filter(|_| !of_loop).and_then(|(op, excess)| match variation {
                Variation::Fixed => switch(op, excess),
                _ => low_bits(&self.out.atoms, excess).filter(|_| op == BinaryOp::Equal),
            });
            let is_decided = excess
                .as_ref()
                .and_then(Poly::constant)
                .zip(op)
                .filter(|_| !of_loop)
                .map(|(excess, op)| compares(op, excess));
            let is_ruled_out = |switch: Switch| {
                let own = self.speller().condition(switch);
                own.is_some_and(|own| self.given.conditions.iter().any(|given| given.excludes(&own)))
            };
            if is_decided == Some(false) || (!self.given.conditions.is_empty() && switch.is_some_and(is_ruled_out)) {
                return None;
            }
            let mut state = self.state.clone()?;
            if is_decided == Some(true) {
                return Some(state);
            } else if switch.is_some() && state.switches.len() < MOST_SWITCHES {
                state.switches = state.switches.iter().copied().chain(switch).collect();
            }
            for fact in op.map(|op| self.comparison_facts(op, left, right)).unwrap_or_default() {
                state.facts.add(fact);
            }
            state.control = state.control.and(Control { variation, branched: !of_loop });
            Some(state)
        };
        let is_block =
            |value: &Value| matches!(value, Value::Pointer(Address { object: Object::Fresh, null: None, .. }));
        let is_null = |value: &Value| *value == Value::Int(Poly::default());
        let checks_allocation = (is_block(left) && is_null(right)) || (is_null(left) && is_block(right));
        let test = Test { yes: side(Some(op)), no: side(op.negated()), checks_allocation };
        self.state = None;
        test
    }
}
