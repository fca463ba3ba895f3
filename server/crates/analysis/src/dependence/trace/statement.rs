//! Walks statements, carrying the state across branches and jumps.

use parlens_syntax::ir::{Declaration, Expr, Stmt, StmtKind};
use parlens_syntax::types::{Length, Type, TypeKind};
use parlens_syntax::{Name, Node, TokenRange};

use super::access::{Control, Note, Protection};
use super::changes::Changes;
use super::state::{Slot, State};
use super::tracer::Tracer;
use super::value::{Value, Variation};
use crate::dependence::event::Event;
use crate::facts::alarm;
use crate::facts::header::initialisation;
use crate::facts::ids::Callee;
use crate::facts::library::Effect;
use crate::facts::openmp::{self, Directive};
use crate::facts::shape::items;

impl<'a> Tracer<'a, '_> {
    /// Evaluates the variable lengths of a type that are written within `tokens`.
    pub(super) fn evaluate_lengths(&mut self, ty: &'a Type, tokens: TokenRange) {
        for ty in std::iter::successors(Some(ty), |ty| ty.target()) {
            if let TypeKind::Array(_, Length::Variable(length)) = &ty.kind
                && tokens.contains(length.anchor)
            {
                self.evaluate_length(length);
            }
        }
    }

    fn evaluate_length(&mut self, length: &'a Expr) {
        let value = self.value(length);
        let value = Value::Int(self.subscript(value, &length.ty));
        self.set(Slot::Length(self.frame.id, length.anchor), value);
    }

    pub(super) fn statement(&mut self, stmt: &'a Stmt) {
        if self.budget == 0 {
            return;
        }
        let outer = self.protection;
        for directive in Directive::before(self.unit(), stmt.tokens.start) {
            self.out.has_directives |= directive.words != ["simd"] && !openmp::is_exit_guard(directive.pragma);
            if directive.is("critical") {
                let name = directive.clause("critical").and_then(<[_]>::first);
                self.protection = Protection::Critical(name.map(|name| name.text).unwrap_or_default());
            } else if directive.is("atomic") && outer == Protection::None {
                self.protection = Protection::Atomic;
            } else if directive.is("atomic") || (directive.is("ordered") && directive.clause("depend").is_none()) {
                self.protection = Protection::Other;
            } else if directive.is_parallel() && !directive.is("task") && !directive.is("taskloop") {
                self.out.nested_privates.extend(directive.privatised());
                Node::Stmt(stmt).each_stmt(&mut |inner| {
                    let index = if let StmtKind::Loop(found) = &inner.kind {
                        found.init.as_ref().and_then(initialisation)
                    } else {
                        None
                    };
                    self.out
                        .nested_privates
                        .extend(index.map(|(id, _)| self.program.unit(self.frame.function.unit).variable(id).name));
                });
            } else if !directive.is("flush") {
                self.out.incomplete = true;
            }
        }
        self.run(stmt);
        self.protection = outer;
    }

    fn run(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Empty => {}
            StmtKind::Expr(expr) => self.effect(expr, Some(stmt.tokens)),
            StmtKind::Declare(declarations) => {
                declarations.iter().for_each(|declaration| self.declare(declaration, stmt))
            }
            StmtKind::Block(items) => self.block(items),
            StmtKind::If { condition, yes, no } => {
                let update = self.matcher().statement(stmt);
                self.updating(update, None, Node::Stmt(stmt), |this| this.branch(condition, yes, no.as_deref()));
            }
            StmtKind::Loop(found) => self.inner_loop(found),
            StmtKind::Switch { value, body } => self.switch(value, body),
            StmtKind::Case { is_default, body } => {
                let entry = self.frame.exits.switches.last_mut().and_then(|(entry, has_default)| {
                    *has_default |= is_default;
                    entry.clone()
                });
                self.join(entry);
                self.statement(body);
            }
            StmtKind::Label(name, body) => {
                self.label(*name, stmt);
                self.statement(body);
            }
            StmtKind::Goto(name) => {
                let (state, waiting) = (self.state.take(), self.frame.exits.labels.remove(name).flatten());
                let merged = self.merged(waiting, state);
                self.frame.exits.labels.insert(*name, merged);
                self.frame.exits.pending.others += 1;
            }
            StmtKind::Break => {
                let (state, waiting) = (self.state.take(), self.frame.exits.breaks.pop());
                let merged = waiting.map(|waiting| self.merged(waiting, state));
                self.frame.exits.breaks.extend(merged);
                self.frame.exits.pending.breaks += 1;
            }
            StmtKind::Continue => {
                let (state, waiting) = (self.state.take(), self.frame.exits.continues.pop());
                let merged = waiting.map(|waiting| self.merged(waiting, state));
                self.frame.exits.continues.extend(merged);
                self.frame.exits.pending.continues += 1;
            }
            StmtKind::Return(value) => {
                let result = &self.program.function(self.frame.function).result;
                let value = value.as_ref().map_or(Value::Other(Variation::Data), |value| self.converted(value, result));
                self.leave_function(value);
            }
            StmtKind::ComputedGoto(_) => self.meet(stmt.tokens, Event::ComputedGoto),
            StmtKind::Unreadable(what, _) => self.meet(stmt.tokens, Event::UnreadableStatement(what)),
        }
    }

    fn block(&mut self, mut rest: &'a [Stmt]) {
        while !rest.is_empty() {
            if let Some(count) = (!self.failing).then(|| self.last_words(rest)).flatten() {
                self.failing = true;
                rest.split_off(..count).into_iter().flatten().for_each(|stmt| self.statement(stmt));
                self.failing = false;
                continue;
            }
            let update = self.matcher().through_temporary(rest).filter(|update| !update.operator.branches());
            let own;
            (own, rest) = rest.split_at(if update.is_some() { 2 } else { 1 });
            self.updating(update, None, Node::Stmt(&own[0]), |this| own.iter().for_each(|stmt| this.statement(stmt)));
        }
    }

    pub(super) fn leave_function(&mut self, value: Value) {
        let Some(state) = self.state.take() else { return };
        self.frame.exits.pending.others += 1;
        self.frame.exits.returned = match self.frame.exits.returned.take() {
            None => Some((state, value)),
            Some((earlier, other)) => self.merged(Some(earlier), Some(state)).map(|state| {
                let value = self.either(value, &other, state.control.variation);
                (state, value)
            }),
        };
    }

    fn declare(&mut self, declaration: &'a Declaration, stmt: &Stmt) {
        declaration.lengths.iter().for_each(|length| self.evaluate_length(length));
        let Some(id) = declaration.variable else { return };
        let variable = self.unit().variable(id);
        let sites = alarm::of_variable(variable);
        if sites.is_some() || (!variable.ty.is_scalar() && variable.ty.size(&self.unit().records).is_some()) {
            let size = self.size_of(&variable.ty);
            if sites.is_some() {
                self.note(variable.token, Note::Hazard);
            }
            self.take_stack(&size, TokenRange::single(variable.token), sites);
        }
        if variable.has_cleanup {
            let name = variable.name;
            self.meet(stmt.tokens, Event::Cleanup(name));
        }
        let value = declaration.initializer.as_ref().map(|value| self.converted(value, &variable.ty));
        match (value, self.slot(id), &mut self.state) {
            (Some(value), slot, _) if variable.is_register() => self.set(slot, value),
            (Some(value), ..) => self.lose(&value),
            (None, slot, Some(state)) => drop(state.values.remove(&slot)),
            (None, _, None) => {}
        }
    }

    fn branch(&mut self, condition: &'a Expr, yes: &'a Stmt, no: Option<&'a Stmt>) {
        let control = self.state.as_ref().map(|state| state.control);
        let mut test = self.test(condition, None);
        // Giving up when memory runs out is not part of what the loop computes.
        let last_call = match items(yes).last() {
            Some(Stmt { kind: StmtKind::Expr(call), .. }) => self.program.target(self.frame.function.unit, call),
            _ => None,
        };
        let is_out_of_memory = test.checks_allocation && is_null_test(condition);
        if is_out_of_memory && no.is_none() && matches!(last_call, Some(Callee::Library(Effect::Leave | Effect::Abort)))
        {
            test.yes = None;
        }
        test.yes.take_if(|_| self.given.not_taken.contains(&self.anchor(condition.anchor)));
        let on_yes = &mut |this: &mut Self| {
            let was_failing = this.failing;
            this.failing |= is_out_of_memory;
            this.statement(yes);
            this.failing = was_failing;
        };
        self.both(test, control, on_yes, &mut |this| no.into_iter().for_each(|no| this.statement(no)));
    }

    fn switch(&mut self, value: &'a Expr, body: &'a Stmt) {
        let value = self.value(value);
        let (control, pending) = (self.state.as_ref().map(|state| state.control), self.frame.exits.pending);
        let chosen = Control { variation: self.out.atoms.value_variation(&value), branched: true };
        let entry = self.state.take().map(|state| State { control: state.control.and(chosen), ..state });
        self.frame.exits.switches.push((entry, false));
        self.frame.exits.breaks.push(None);
        self.statement(body);
        let (broken, unmatched) = (self.frame.exits.breaks.pop().flatten(), self.frame.exits.switches.pop());
        self.join(broken);
        self.join(unmatched.filter(|(_, has_default)| !has_default).and_then(|(entry, _)| entry));
        self.frame.exits.pending.breaks = pending.breaks;
        if let (Some(state), Some(control)) = (&mut self.state, control.filter(|_| pending == self.frame.exits.pending))
        {
            state.control = control;
        }
    }

    fn label(&mut self, name: Name, label: &Stmt) {
        let waiting = self.frame.exits.labels.remove(&name).flatten();
        self.join(waiting);
        let body =
            if self.frame.id == 0 { &self.traced.body } else { &self.program.function(self.frame.function).body };
        let jumps_back = |stmt: &Stmt| {
            matches!(stmt.kind, StmtKind::Goto(target) if target == name) && stmt.tokens.start >= label.tokens.start
        };
        if let Some(entry) =
            self.frame.entry.clone().filter(|_| self.budget > 0 && Node::Stmt(body).any_stmt(&jumps_back))
        {
            self.note(label.tokens.start, Note::Hazard);
            let values = self.state.take().map_or_else(|| entry.values.clone(), |state| state.values);
            self.state = Some(State {
                values,
                control: entry.control.and(Control { variation: Variation::Data, branched: true }),
                ..entry
            });
            self.forget_changed(&Changes::of(&[Node::Stmt(body)]));
        }
    }
}

/// Whether a test of pointers against null holds when one of them is null.
fn is_null_test(condition: &Expr) -> bool {
    use parlens_syntax::ir::{BinaryOp, ExprKind, UnaryOp};
    match &condition.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => inner.ty.is_pointer(),
        ExprKind::Binary(op, left, right) if op.is_logical() => is_null_test(left) && is_null_test(right),
        kind => matches!(kind, ExprKind::Binary(BinaryOp::Equal, ..)),
    }
}
