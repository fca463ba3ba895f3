//! The values that variables bring into the loop, and into each iteration.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Storage, VariableId};

use super::access::{Outer, Step, View};
use super::arithmetic::range_facts;
use super::state::Slot;
use super::tracer::Tracer;
use super::value::{Address, ITERATION, Meaning, Object, Value, Variation};
use crate::algebra::Poly;
use crate::facts::ids::{Callee, Symbol};
use crate::facts::library::Effect;

impl<'a> Tracer<'a, '_> {
    pub(super) fn differs_by_thread(&self, object: Object) -> bool {
        let (Object::Variable(symbol), Some(per_thread)) = (object, self.per_thread) else { return false };
        self.out.variables.get(&symbol).is_some_and(|outer| outer.unit == self.function.unit && per_thread(outer.id))
    }

    /// A scalar's value at the start of the iteration.
    pub(super) fn initial_value(&mut self, symbol: Symbol) -> Value {
        let Some(&outer) = self.out.variables.get(&symbol) else { return Value::Other(Variation::Data) };
        let ty = &outer.variable.ty;
        let step = match self.known_linear.get(&symbol) {
            Some(Step::Spelled(step, _)) => Some(step.clone()),
            Some(&Step::Constant(step)) => Some(step.into()),
            Some(&Step::Variable(id)) => {
                let step = self.entry_value(self.program.symbol(self.function.unit, id), id);
                Some(self.integer(step))
            }
            Some(&Step::Trips { id, plus, factor }) => {
                let count = self.entry_value(self.program.symbol(self.function.unit, id), id);
                let count = self.integer(count).plus(plus);
                self.trip_count(count).times(&factor.into())
            }
            None => None,
        };
        match step.and_then(|step: Poly| step.times(&ITERATION.into())) {
            _ if self.differs_by_thread(Object::Variable(symbol)) => self.unknown(ty, Variation::Thread),
            Some(advance) if outer.unit == self.frame.function.unit || ty.is_integer() => {
                let entry = self.entry_of(symbol, outer);
                self.advanced(entry, &advance, ty)
            }
            _ if self.known_written.contains_key(&Object::Variable(symbol)) => {
                let atom = self.out.atoms.named(Meaning::Carried(symbol), Variation::Data, |own| range_facts(own, ty));
                self.rotated_value(symbol, atom).unwrap_or_else(|| self.value_of(atom, ty))
            }
            _ => self.entry_of(symbol, outer),
        }
    }

    pub(super) fn entry_value(&mut self, symbol: Symbol, id: VariableId) -> Value {
        let unit = self.function.unit;
        self.entry_of(symbol, Outer { unit, id, variable: self.program.unit(unit).variable(id) })
    }

    /// Whether the initialiser of a loop that is traced without a header may change a variable.
    fn is_set_at_start(&self, id: VariableId) -> bool {
        self.header.is_none()
            && self.traced.init.as_ref().is_some_and(|init| {
                Node::Stmt(init).any_expr(&|part| part.assigned().and_then(Expr::variable) == Some(id))
            })
    }

    /// A scalar's value when the loop is entered.
    fn entry_of(&mut self, symbol: Symbol, outer: Outer<'a>) -> Value {
        if let Some(value) = self.entry_values.get(&symbol) {
            return value.clone();
        }
        let Outer { unit, id, variable } = outer;
        let atom = self.out.atoms.named(Meaning::Entry(symbol), Variation::Fixed, |own| range_facts(own, &variable.ty));
        let mut value = self.value_of(atom, &variable.ty);
        self.entry_values.insert(symbol, value.clone());
        let never_changes = variable.ty.qualifiers.constant
            || (variable.storage == Storage::Static
                && !variable.address_taken
                && self.program.assignments(symbol) == 0);
        let definition = match variable.storage {
            _ if variable.ty.qualifiers.volatile || variable.ty.is_floating() => None,
            Storage::Static | Storage::External => {
                variable.initializer.as_ref().filter(|value| never_changes && value.constant().is_some())
            }
            _ if self.is_set_at_start(id) => None,
            _ if variable.is_register() => self.program.definition_before(self.function, self.traced, id),
            _ => None,
        };
        if let Some((definition, known)) =
            definition.and_then(|definition| Some((definition, self.before_loop(definition)?)))
        {
            value = self.out_of_context(|this| this.convert(known, &definition.ty, &variable.ty));
        }
        if matches!(variable.storage, Storage::Static | Storage::External)
            && let Some(constant) =
                self.program.constant_value(unit, id).filter(|_| !self.program.is_per_thread(unit, id))
        {
            value = Value::Int(constant.into());
        }
        if self.is_open_size(symbol, &value) {
            value = self.value_of(atom, &variable.ty);
        }
        if unit == self.function.unit {
            self.out.entries.insert(atom, id);
            if let Value::Pointer(address) = &value {
                self.out.handles.insert(address.object, id);
                self.out.views.push(View {
                    variable: id,
                    object: address.object,
                    is_at_start: address.offset == Poly::default(),
                });
            }
        }
        self.entry_values.insert(symbol, value.clone());
        value
    }

    /// Runs `evaluate` in the loop's own function, knowing nothing of the current point.
    fn out_of_context<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let state = self.state.replace(super::state::State::default());
        let frame = (std::mem::replace(&mut self.frame.function, self.function), std::mem::take(&mut self.frame.id));
        let result = evaluate(self);
        (self.state, (self.frame.function, self.frame.id)) = (state, frame);
        result
    }

    /// The value that an expression had when it ran before the loop, if that can still be told.
    fn before_loop(&mut self, expr: &Expr) -> Option<Value> {
        self.out_of_context(|this| this.settled_value(expr))
    }

    fn settled_value(&mut self, expr: &Expr) -> Option<Value> {
        match &expr.kind {
            // Another build may have another value here.
            _ if self.unit().slice(expr.tokens).iter().any(|token| token.variance().is_some()) => None,
            _ => self.open_size(expr).or_else(|| self.settled_parts(expr)),
        }
    }

    fn settled_parts(&mut self, expr: &Expr) -> Option<Value> {
        match &expr.kind {
            &ExprKind::Int(value) => Some(Value::Int(value.into())),
            &ExprKind::Variable(id) if expr.ty.is_array() => {
                let per_thread = self.program.is_per_thread(self.function.unit, id);
                (!per_thread).then(|| Value::Pointer(Address::start_of(Object::Variable(self.outer(id)))))
            }
            &ExprKind::Variable(id) => {
                let (variable, symbol) = (self.unit().variable(id), self.program.symbol(self.function.unit, id));
                let hidden = variable.is_register()
                    || variable.ty.qualifiers.constant
                    || (variable.storage == Storage::Static && !variable.address_taken);
                let settled = hidden && variable.ty.is_scalar() && self.program.assignments(symbol) == 0;
                let unchanged = || {
                    let scalar = variable.is_register() && !variable.ty.qualifiers.volatile;
                    scalar
                        && !self.is_set_at_start(id)
                        && !self.program.changes_between(self.function, expr, self.traced, id)
                };
                let threaded = self.per_thread.is_some_and(|per_thread| per_thread(id));
                ((settled || unchanged()) && !threaded).then(|| self.entry_value(symbol, id))
            }
            ExprKind::AddressOf(operand) => match &operand.kind {
                &ExprKind::Variable(id) if !self.program.is_per_thread(self.function.unit, id) => {
                    Some(Value::Pointer(Address::start_of(Object::Variable(self.outer(id)))))
                }
                ExprKind::Index { base, index } => {
                    let (start, amount) = (self.settled_value(base)?, self.settled_value(index)?);
                    let amount = self.subscript(amount, &index.ty);
                    Some(self.advanced(start, &amount, &base.ty))
                }
                _ => None,
            },
            ExprKind::Index { base, index } if expr.ty.is_array() => {
                let (start, amount) = (self.settled_value(base)?, self.settled_value(index)?);
                let amount = self.subscript(amount, &index.ty);
                Some(self.advanced(start, &amount, &base.ty))
            }
            ExprKind::Cast(inner) => {
                let value = self.settled_value(inner)?;
                Some(self.convert(value, &inner.ty, &expr.ty))
            }
            ExprKind::Binary(op, left, right) if !op.is_logical() => {
                let (a, b) = (self.settled_value(left)?, self.settled_value(right)?);
                Some(self.binary(*op, (a, &left.ty), (b, &right.ty)))
            }
            ExprKind::Call { arguments, .. }
                if self.program.target(self.function.unit, expr) == Some(Callee::Library(Effect::Allocate)) =>
            {
                let sized = arguments.iter().skip(usize::from(expr.direct_call()?.0 == "aligned_alloc"));
                let mut size = Some(Poly::from(1));
                for argument in sized {
                    let factor = self.settled_value(argument).map(|value| self.subscript(value, &argument.ty));
                    size = size.zip(factor).and_then(|(size, factor)| size.times(&factor));
                }
                self.out.heap_sizes.extend(size.map(|size| (expr.anchor, size)));
                Some(Value::Pointer(Address::start_of(Object::Heap(expr.anchor))))
            }
            _ => None,
        }
    }

    /// The length that a variable-length array was declared with.
    pub(super) fn declared_length(&mut self, expr: &Expr) -> Poly {
        if let Some(Value::Int(length)) = self.held(Slot::Length(self.frame.id, expr.anchor)) {
            return length;
        }
        if self.frame.id != 0 || self.traced.body.tokens.contains(expr.anchor) {
            return self.out.atoms.fresh(Variation::Data).into();
        }
        match self.before_loop(expr) {
            Some(length @ Value::Int(_)) => self.out_of_context(|this| this.subscript(length, &expr.ty)),
            _ => self
                .out
                .atoms
                .named(Meaning::Length(self.function.unit.0, expr.anchor), Variation::Fixed, |own| vec![own.clone()])
                .into(),
        }
    }
}
