//! Objects, loads and stores. Inputs that the source leaves open are guessed, and what other threads write is unknown.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use parlens_syntax::types::{Length, Type, TypeKind};

use super::fault::{Guard, Touch, Unset};
use super::pairs::is_reachable;
use super::record::{Access, Lock};
use super::value::{Cell, GUESS, Kind, MARK, Object, SYNC, THREAD, Value};
use super::walker::{About, Valuation, Walker};
use crate::facts::cost::is_pure_call;

/// A guess at an open integer. Small teams divide it.
const USUAL: i128 = 1008;

impl<'a> Walker<'_, 'a> {
    /// A new object of the running task.
    pub(super) fn object(&mut self, about: About<'a>) -> Object {
        self.objects.push(About { owner: self.team.as_ref().map(|_| self.context.strand), ..about });
        Object(self.objects.len() - 1)
    }

    fn shared_object(&mut self, about: About<'a>) -> Object {
        self.objects.push(about);
        Object(self.objects.len() - 1)
    }

    /// Gives a name a new object.
    pub(super) fn declare(&mut self, id: VariableId) -> Object {
        let (variable, is_register) = (Some((self.function().unit, id)), self.unit().variable(id).is_register());
        let object = self.object(About { variable, is_register, ..About::default() });
        self.frame().bound.insert(id, object);
        object
    }

    pub(super) fn variable(&mut self, id: VariableId) -> Object {
        if let Some(&object) = self.frame().bound.get(&id) {
            return object;
        } else if self.unit().variable(id).is_local() {
            return self.declare(id);
        }
        let unit = self.function().unit;
        let (symbol, is_per_thread) = (self.program.symbol(unit, id), self.survey.is_per_thread(unit, id));
        let (about, next) =
            (About { variable: Some((unit, id)), is_per_thread, ..About::default() }, Object(self.objects.len()));
        match &mut self.team {
            Some(team) if is_per_thread => match *team.thread.copies.entry(symbol).or_insert(next) {
                known if known != next => known,
                _ => self.object(about),
            },
            _ => match *self.statics.entry(symbol).or_insert(next) {
                known if known != next => known,
                _ => self.shared_object(about),
            },
        }
    }

    pub(super) fn size_of(&mut self, ty: &Type) -> Value {
        match (&ty.kind, ty.size(&self.unit().records)) {
            (_, Some(size)) => Value::int(i128::from(size), 0),
            (TypeKind::Array(element, length), _) => {
                let count = match length {
                    Length::Fixed(count) => Value::int(i128::from(*count), 0),
                    Length::Variable(count) => self.length(count),
                    Length::Unspecified => Value::default(),
                };
                let each = self.size_of(element);
                let product = count
                    .constant()
                    .zip(each.constant())
                    .filter(|both| both.0 > 0 && both.0 < 1 << 32 && both.1 < 1 << 48);
                product
                    .map_or(Value::default(), |(count_of, size)| Value::int(count_of * size, count.taint | each.taint))
            }
            _ => Value::default(),
        }
    }

    /// The length of a variable-length array, without its accesses.
    pub(super) fn length(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            &ExprKind::Int(value) => Value::int(value, 0),
            &ExprKind::Variable(id) => self.peek(id),
            ExprKind::Cast(inner) => self.length(inner),
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.length(left), self.length(right));
                self.arithmetic(*op, &left, &right, &expr.ty)
            }
            _ => Value::default(),
        }
    }

    /// The value of a variable, without an access.
    pub(super) fn peek(&mut self, id: VariableId) -> Value {
        let (object, ty) = (self.variable(id), &self.unit().variable(id).ty);
        if ty.is_array() { Value::address(object) } else { self.content(&Value::address(object), ty, true) }
    }

    fn guess(&mut self, cell: Cell, ty: &Type, is_named: bool) -> Value {
        if ty.is_pointer() {
            return Value::address(self.shared_object(About::default()));
        } else if !ty.is_integer() || !is_named {
            return Value::default();
        }
        let variable =
            self.objects[cell.0.0].variable.filter(|&(unit, id)| self.program.unit(unit).variable(id).ty.is_integer());
        if let Some(constant) = variable
            .filter(|&(unit, id)| !self.program.unit(unit).variable(id).is_local())
            .and_then(|(unit, id)| self.program.constant_value(unit, id))
        {
            return Value::int(constant, 0);
        }
        let (least, most) =
            variable.map(|(unit, id)| self.program.values_of_variable(unit, id).sure).or(ty.range()).unwrap_or((0, 1));
        self.guessed += 1;
        let wish = match self.valuation {
            Valuation::Equal => USUAL,
            Valuation::Rising => USUAL + 101 * self.guessed,
            Valuation::Falling => 4 * USUAL - 101 * (self.guessed % 30),
        };
        Value::int(wish.min(most).max(least), if least == most { 0 } else { GUESS })
    }

    /// What memory holds. `is_named` if no subscript leads there: the elements of an array are data, and never guessed.
    pub(super) fn content(&mut self, place: &Value, ty: &Type, is_named: bool) -> Value {
        let Some(object) = place.object() else { return Value::unknown(place.taint & (THREAD | SYNC)) };
        let (about, cell) = (self.objects[object.0], place.cell());
        // An unset copy may hold anything, also what was meant to tell the threads apart.
        let differs = about.is_per_thread || self.memory.0.contains_key(&(object, MARK));
        let taint = place.taint & if cell.is_some() { THREAD | SYNC } else { SYNC } | if differs { THREAD } else { 0 };
        if let Some(team) = self.team.as_mut().filter(|_| about.owner.is_none()) {
            let is_written = team.written.contains(&(object, None))
                || cell.is_none_or(|cell| team.written.contains(&(object, Some(cell.1))));
            if is_written {
                let changes =
                    cell.is_some() || self.context.locks.is_empty() || team.written.iter().any(|own| own.0 == object);
                let is_signal =
                    changes && (!self.context.locks.is_empty() || ty.qualifiers.atomic || ty.qualifiers.volatile);
                team.has_locked_reads |= !changes && !self.context.locks.is_empty();
                team.thread.signals.extend(cell.filter(|_| is_signal));
                return Value::unknown(taint | if is_signal { SYNC } else { 0 });
            }
            team.trusted.extend(cell);
        }
        let (Some(cell), Some(bytes)) = (cell, ty.size(&self.unit().records).filter(|_| ty.is_scalar())) else {
            return Value::unknown(taint);
        };
        let known = self
            .memory
            .0
            .get(&cell)
            .filter(|known| known.1 == i128::from(bytes))
            .map(|known| known.0.clone())
            .unwrap_or_default();
        if known.kind != Kind::Unknown || about.owner.is_some() || about.is_per_thread {
            return known.tainted(taint);
        }
        if let Some(guess) = self.team.as_ref().and_then(|team| team.guesses.get(&cell)) {
            return guess.clone().tainted(taint);
        }
        let guess = self.guess(cell, ty, is_named);
        match &mut self.team {
            Some(team) => drop(team.guesses.insert(cell, guess.clone())),
            None => self.memory.store(cell, guess.clone(), bytes.into()),
        }
        guess.tainted(taint)
    }

    fn is_flag(&self, expr: &Expr) -> bool {
        !self.survey.flags.is_empty()
            && expr.root().is_some_and(|id| self.survey.flags.contains(&self.unit().variable(id).name))
    }

    /// Records an access of so many bytes.
    pub(super) fn touch(&mut self, place: &Value, bytes: i128, expr: &'a Expr, write: bool) {
        let Some(object) = place.object().filter(|_| !self.is_quiet && self.team.is_some()) else { return };
        let (about, function, is_flag) = (self.objects[object.0], self.function(), self.is_flag(expr));
        let guard = self.context.locks.last().map_or(Guard::None, |lock| lock.guard());
        let touch = Touch { function, expr, write, guard, is_replicated: write && self.stores_alike };
        let mark = self.memory.0.get(&(object, MARK)).map(|mark| &mark.0.kind).filter(|_| !write);
        let is_unset = matches!(mark, Some(&Kind::Unset(at_first)) if !at_first || self.choices == 0);
        let Some(team) = &mut self.team else { return };
        if let Some(((construct, pragma), (_, variable))) = about.copied_by.zip(about.variable)
            && is_unset
            && self.context.doubt & THREAD == 0
            && is_reachable(&self.atoms, &self.context.conditions)
        {
            team.faults.unset.push(Unset { read: touch, variable, construct, pragma });
        }
        let is_contended = about.owner.is_none() || !team.thread.tasks.is_empty() || !self.context.lanes.is_empty();
        let Kind::Pointer(_, offset) = &place.kind else { return };
        if is_contended && !about.is_per_thread && !is_flag && !expr.ty.qualifiers.atomic && bytes > 0 && self.fuel > 0
        {
            team.accesses.push(Access {
                touch,
                object,
                offset: offset.clone(),
                bytes,
                is_guessed: place.taint & GUESS != 0,
                is_signal: place.cell().is_some_and(|cell| team.thread.signals.contains(&cell)),
                thread: team.thread.number,
                phase: team.thread.phase,
                step: team.thread.points.len(),
                item: self.item,
                context: self.context.clone(),
            });
        }
    }

    pub(super) fn load(&mut self, place: &Value, expr: &'a Expr) -> Value {
        let bytes = self.size_of(&expr.ty).constant().unwrap_or(0);
        let is_bit_field = matches!(&expr.kind, ExprKind::Member { field, .. } if field.is_bit_field);
        self.touch(place, if is_bit_field { 0 } else { bytes }, expr, false);
        let is_named = matches!(expr.kind, ExprKind::Variable(_) | ExprKind::Member { .. })
            && !Node::Expr(expr).any_expr(&|part| matches!(part.kind, ExprKind::Index { .. }))
            && place.taint & THREAD == 0;
        let value = self.content(place, &expr.ty, is_named);
        match self.is_flag(expr) && place.object().is_none_or(|object| self.objects[object.0].owner.is_none()) {
            true => Value::unknown(SYNC),
            false if is_bit_field => Value::unknown(value.taint),
            false => value,
        }
    }

    /// Changes memory, without an access. Without a size, all of the object may change.
    pub(super) fn put(&mut self, place: &Value, value: Value, bytes: Option<i128>) {
        let Some(object) = place.object() else { return };
        let (owner, cell) = (self.objects[object.0].owner, place.cell().filter(|_| bytes.is_some()));
        match (&mut self.team, cell.zip(bytes)) {
            (Some(team), _) if owner.is_none() => _ = team.written.insert((object, cell.map(|cell| cell.1))),
            // When a task's store comes is not known.
            (Some(_), Some((cell, bytes))) if owner != Some(self.context.strand) => {
                self.memory.store(cell, Value::unknown(value.taint), bytes)
            }
            (_, Some((cell, bytes))) => self.memory.store(cell, value, bytes),
            (_, None) => self.memory.forget(object, false),
        }
    }

    pub(super) fn store(&mut self, place: &Value, target: &'a Expr, value: Value) {
        let is_bit_field = matches!(&target.kind, ExprKind::Member { field, .. } if field.is_bit_field);
        let bytes = self.size_of(&target.ty).constant().filter(|_| !is_bit_field);
        self.touch(place, bytes.unwrap_or(0), target, true);
        self.put(place, value, bytes.filter(|_| target.ty.is_scalar()));
        if place.object().is_none() {
            self.forget_exposed(false);
        }
    }

    /// Records an access under one more lock.
    pub(super) fn locked<T>(&mut self, lock: Lock, act: impl FnOnce(&mut Self) -> T) -> T {
        self.change().locks.push(lock);
        let result = act(self);
        let locks = &mut self.change().locks;
        locks.iter().rposition(|own| *own == lock).map(|at| locks.remove(at));
        result
    }

    /// Forgets what a pointer or a callee can change. In a team that is the thread's own memory: the rest is in `written`.
    pub(super) fn forget_exposed(&mut self, is_at_head: bool) {
        let is_exposed = |object: &Object| {
            let about = &self.objects[object.0];
            !about.is_register && (self.team.is_none() || about.owner.is_some())
        };
        let mut exposed = Vec::from_iter(self.memory.0.keys().map(|cell| cell.0).filter(is_exposed));
        exposed.dedup();
        exposed.into_iter().for_each(|object| self.memory.forget(object, is_at_head));
    }

    /// Forgets all that some code may change.
    pub(super) fn forget_changes(&mut self, node: Node<'a>, is_at_head: bool) {
        let (mut changed, mut is_indirect) = (Vec::new(), false);
        node.walk(&mut |node| match node {
            Node::Expr(expr) => match expr.assigned() {
                Some(target) => match target.container() {
                    Some(id) => changed.push(id),
                    None => is_indirect = true,
                },
                None => is_indirect |= matches!(expr.kind, ExprKind::Call { .. }) && !is_pure_call(expr),
            },
            Node::Stmt(stmt) => {
                if let StmtKind::Unreadable(_, named) = &stmt.kind {
                    changed.extend(named);
                    is_indirect = true;
                }
            }
        });
        for id in changed {
            let object = self.variable(id);
            if self.team.is_none() || self.objects[object.0].owner.is_some() {
                self.memory.forget(object, is_at_head);
            }
        }
        is_indirect.then(|| self.forget_exposed(is_at_head));
    }
}
