//! The values that an integer expression can have anywhere in the program, by interval arithmetic.
//!
//! It ignores control flow: a variable can hold whatever any assignment or caller gives it.

use std::rc::Rc;

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, Storage, UnaryOp, VariableId};
use parlens_syntax::types::{Type, TypeKind};
use rustc_hash::FxHashMap;

use super::Program;
use super::kept::{Question, Store, Stores};
use crate::facts::header::Stride;
use crate::facts::ids::{FunctionId, Symbol, UnitId};
use crate::facts::interval::{Interval, Values, apply, range_of};

impl<'a> Store<'a> {
    fn of(assignment: &'a Expr) -> Store<'a> {
        match (Stride::of(assignment), &assignment.kind) {
            (Some((_, stride)), _) => Store::Step(stride),
            (_, ExprKind::Assign { op: None, value, .. }) => Store::Value(value),
            _ => Store::Other,
        }
    }
}

/// One question, with the variables that it has met. One that is still being worked out has any value.
struct Search<'p, 'a> {
    program: &'p Program<'a>,
    known: FxHashMap<Symbol, Values>,
    /// How often it has used values that depend on where the search began.
    doubts: usize,
}

impl<'a> Program<'a> {
    fn stores(&self, function: FunctionId) -> Rc<Stores<'a>> {
        let find = || {
            let mut stores = Stores::default();
            let mut add = |id, store| stores.entry(self.symbol(function.unit, id)).or_default().push(store);
            Node::Stmt(&self.function(function).body).walk(&mut |node| match node {
                Node::Expr(expr) => {
                    expr.assigned().and_then(Expr::root).into_iter().for_each(|id| add(id, Store::of(expr)))
                }
                Node::Stmt(stmt) => {
                    let StmtKind::Declare(all) = &stmt.kind else { return };
                    for (id, value) in all.iter().filter_map(|one| one.variable.zip(one.initializer.as_ref())) {
                        add(id, Store::Value(value));
                    }
                }
            });
            Rc::new(stores)
        };
        self.stores.borrow_mut().entry(function).or_insert_with(find).clone()
    }

    /// The function within which a variable is declared.
    fn owner(&self, unit: UnitId, id: VariableId) -> Option<FunctionId> {
        let (functions, token) = (&self.unit(unit).functions, self.unit(unit).variable(id).token);
        let index = functions.partition_point(|function| function.tokens.end <= token);
        functions.get(index)?.tokens.contains(token).then_some(FunctionId { unit, index })
    }

    /// The values of a scalar, or the constants that are stored in the parts of any other variable.
    pub(crate) fn values_of_variable(&self, unit: UnitId, id: VariableId) -> Values {
        self.note(Question::Values(Symbol::Internal(unit, id)));
        let search = || Search { program: self, known: FxHashMap::default(), doubts: 0 }.variable(unit, id);
        *self.values.borrow_mut().entry((unit, id)).or_insert_with(search)
    }

    pub(crate) fn values(&self, unit: UnitId, expr: &Expr) -> Values {
        self.evaluate(expr, &mut |id| self.values_of_variable(unit, id))
    }

    fn evaluate(&self, expr: &Expr, variable: &mut dyn FnMut(VariableId) -> Values) -> Values {
        let (any, ty) = (Values::any(&expr.ty), &expr.ty);
        // A signed result that does not fit is undefined, and so does not occur.
        let shifts = matches!(expr.kind, ExprKind::Binary(BinaryOp::ShiftLeft, ..));
        let result = |values: Values| match range_of(ty) {
            _ if ty.is_unsigned() || shifts || self.wraps() => values.converted(ty),
            (least, greatest) => {
                let cut = |ends: Interval| (ends.0.clamp(least, greatest), ends.1.clamp(least, greatest));
                Values { sure: cut(values.sure), shown: cut(values.shown) }
            }
        };
        let mut of = |part: &Expr| self.evaluate(part, variable);
        match &expr.kind {
            _ if !ty.is_integer() => any,
            &ExprKind::Int(value) => Values::only(value),
            ExprKind::Cast(inner) | ExprKind::Unary(UnaryOp::Plus, inner) if inner.ty.is_integer() => {
                of(inner).converted(ty)
            }
            ExprKind::Unary(UnaryOp::Negate, inner) => result(of(inner).negated()),
            ExprKind::Conditional { yes: Some(yes), no, .. } => of(yes).converted(ty).or(of(no).converted(ty)),
            ExprKind::Binary(op, left, right) if left.ty.is_integer() && right.ty.is_integer() => {
                let (a, b) = (of(left).converted(ty), of(right).converted(ty));
                let sure = apply(*op, a.sure, b.sure).unwrap_or(any.sure);
                result(Values { sure, shown: apply(*op, a.shown, b.shown).unwrap_or(any.shown) })
            }
            &ExprKind::Variable(id) => variable(id),
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Deref(_) => match expr.root() {
                Some(id) => {
                    Values { sure: any.sure, shown: Values { sure: any.sure, ..variable(id) }.converted(ty).shown }
                }
                None => any,
            },
            _ => any,
        }
    }
}

impl<'a> Search<'_, 'a> {
    fn expression(&mut self, unit: UnitId, expr: &Expr) -> Values {
        match &expr.kind {
            ExprKind::List(parts) | ExprKind::Literal(parts) => {
                parts.iter().fold(Values::only(0), |all, part| all.or(self.expression(unit, part)))
            }
            _ if !expr.ty.is_arithmetic() => expr.root().map_or(Values::only(0), |id| self.variable(unit, id)),
            _ => self.program.evaluate(expr, &mut |id| self.variable(unit, id)),
        }
    }

    /// What callers pass for a parameter.
    fn arguments(&mut self, function: FunctionId, id: VariableId, ty: &Type) -> Vec<Values> {
        let (program, callee) = (self.program, self.program.function(function));
        let position = callee.parameters.iter().position(|&parameter| parameter == id);
        let is_count = callee.name == "main" && position == Some(0);
        let from_outside = if is_count { Values { sure: (0, range_of(ty).1), shown: (0, 1) } } else { Values::any(ty) };
        let mut passed = Vec::new();
        for (caller, call) in program.calls_of(function) {
            let argument = position.and_then(|position| call.direct_call()?.1.get(position));
            passed.push(argument.map_or(Values::any(ty), |argument| self.expression(caller.unit, argument)));
        }
        for (_, call) in program.calls_through_pointers(function) {
            let ExprKind::Call { arguments, .. } = &call.kind else { continue };
            let argument = position.and_then(|position| arguments.get(position)?.constant());
            passed.extend(argument.filter(|_| arguments.len() == callee.parameters.len()).map(Values::only));
        }
        let all_seen = callee.is_static && !program.calls().taken.contains(&function) && !passed.is_empty();
        passed.extend((!all_seen).then_some(from_outside));
        passed
    }

    fn variable(&mut self, unit: UnitId, id: VariableId) -> Values {
        let (program, symbol) = (self.program, self.program.symbol(unit, id));
        let variable = program.unit(unit).variable(id);
        let (ty, any) = (&variable.ty, Values::any(&variable.ty));
        if let Some(&settled) = program.settled_values.borrow().get(&symbol) {
            return settled;
        }
        let doubts = self.doubts;
        // Each unit has its own view of an external variable's first value.
        self.doubts += usize::from(self.known.contains_key(&symbol) || matches!(symbol, Symbol::External(_)));
        if let Some(&known) = self.known.get(&symbol) {
            return known;
        }
        self.known.insert(symbol, any);
        let owner = program.owner(unit, id).filter(|_| variable.is_local());
        let mut given = match (variable.storage, owner) {
            (Storage::Parameter, Some(owner)) => self.arguments(owner, id, ty),
            (Storage::Automatic | Storage::Parameter, _) => Vec::new(),
            _ => vec![variable.initializer.as_ref().map_or(Values::only(0), |value| self.expression(unit, value))],
        };
        let users = if variable.is_local() {
            owner.as_slice()
        } else {
            program.uses().users.get(&symbol).map_or(&[][..], Vec::as_slice)
        };
        let (mut rises, mut falls) = (false, false);
        for &user in users {
            for &store in program.stores(user).get(&symbol).into_iter().flatten() {
                let change = match store {
                    Store::Value(value) => {
                        given.push(self.expression(user.unit, value));
                        continue;
                    }
                    Store::Step(Stride { amount: Some(amount), .. }) if ty.common(&amount.ty).kind != ty.kind => {
                        (-1, 1)
                    }
                    Store::Step(Stride { amount, up }) => {
                        let amount = amount.map_or(Values::only(1), |amount| self.expression(user.unit, amount));
                        if up { amount } else { amount.negated() }.sure
                    }
                    Store::Other => (-1, 1),
                };
                (falls, rises) = (falls || change.0 < 0, rises || change.1 > 0);
            }
        }
        let all = given.into_iter().map(|one| if ty.is_integer() { one.converted(ty) } else { one }).reduce(Values::or);
        let mut values = all.unwrap_or(any);
        let may_wrap = !matches!(ty.kind, TypeKind::Int { bytes: 4.., signed: true }) || program.wraps();
        let is_hidden = variable.storage != Storage::External && !variable.address_taken && !ty.qualifiers.volatile;
        if !(is_hidden && ty.is_integer()) || program.is_unreadably_used(symbol) || (may_wrap && (rises || falls)) {
            values.sure = any.sure;
        }
        values.sure = (if falls { any.sure.0 } else { values.sure.0 }, if rises { any.sure.1 } else { values.sure.1 });
        self.known.insert(symbol, values);
        program.settled_values.borrow_mut().extend((self.doubts == doubts).then_some((symbol, values)));
        values
    }
}
