//! Tasks. Each is walked where it is made, with a vector clock that tells what it is known to follow.

use parlens_syntax::ir::Stmt;

use super::construct::mention;
use super::record::Lock;
use super::value::Value;
use super::walker::{Dependence, Task, Walker};
use crate::facts::openmp::{Directive, split_list};

/// A thread's walk ends at this many tasks.
const MOST_TASKS: usize = 400;

impl<'a> Walker<'_, 'a> {
    /// Makes the running task follow the tasks that are `wanted`, which are given with their numbers from 0.
    fn join(&mut self, wanted: impl Fn(usize, &Task) -> bool) {
        let Some(team) = &self.team else { return };
        let mut clock = self.context.clock.clone();
        for (_, task) in team.thread.tasks.iter().enumerate().filter(|(at, task)| wanted(*at, task)) {
            clock.resize(clock.len().max(task.end.len()), 0);
            clock.iter_mut().zip(&task.end).for_each(|(own, other)| *own = (*own).max(*other));
        }
        (clock != self.context.clock).then(|| self.change().clock = clock);
    }

    pub(super) fn await_children(&mut self) {
        let own = self.context.strand;
        self.join(|_, task| task.parent == own);
    }

    pub(super) fn dependences(&mut self, directive: &Directive<'a>) -> Vec<(Dependence, Value)> {
        let mut all = Vec::new();
        for tokens in directive.all("depend") {
            let (kind, list) = match tokens {
                [kind, colon, list @ ..] if colon.is(":") => (kind.text.as_str(), list),
                _ => ("", tokens),
            };
            for item in split_list(list) {
                let place = self.clause_place(item, directive.pragma.before).map(|place| place.0).unwrap_or_default();
                all.push(match kind {
                    "in" => (Dependence::In, place),
                    "out" | "inout" => (Dependence::Out, place),
                    "inoutset" => (Dependence::Set, place),
                    "mutexinoutset" => (Dependence::Mutex, place),
                    _ => (Dependence::Out, Value::default()),
                });
            }
        }
        all
    }

    fn await_siblings(&mut self, parent: usize, own: &[(Dependence, Value)]) {
        let may_meet = |a: &Value, b: &Value| match (a.cell(), b.cell()) {
            (Some(a), Some(b)) => a == b,
            _ => a.object().zip(b.object()).is_none_or(|(a, b)| a == b),
        };
        let follows = |(kind, place): &(Dependence, Value)| {
            own.iter().any(|(own, other)| (own != kind || *kind == Dependence::Out) && may_meet(place, other))
        };
        self.join(|_, task| task.parent == parent && task.dependences.iter().any(follows));
    }

    pub(super) fn await_dependences(&mut self, own: &[(Dependence, Value)]) {
        self.await_siblings(self.context.strand, own);
    }

    pub(super) fn task_group(&mut self, walk: impl FnOnce(&mut Self)) {
        let first = self.team.as_ref().map_or(0, |team| team.thread.tasks.len());
        walk(self);
        self.join(|at, _| at >= first);
    }

    /// Stands for the iterations of a loop that are not walked. `before` has the phase and the count of tasks at its start.
    pub(super) fn skip_iterations(&mut self, stmt: &'a Stmt, (phase, first): (u32, usize)) {
        let has =
            |word| self.unit().pragmas_within(stmt.tokens).iter().filter_map(Directive::parse).any(|own| own.is(word));
        let (has_barrier, has_taskwait) = (has("barrier"), has("taskwait"));
        let is_chained =
            self.team.iter().flat_map(|team| &team.thread.tasks[first..]).any(|task| !task.dependences.is_empty());
        // A skipped task may be the link between any two that have dependences.
        self.join(|_, task| is_chained && !task.dependences.is_empty());
        has_taskwait.then(|| self.await_children());
        if has_barrier || self.team.as_ref().is_some_and(|team| team.thread.phase != phase) {
            self.barrier();
        }
    }

    fn spawn(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &'a Stmt) {
        let at = directive.pragma.before;
        let is_deferred = !self.context.is_alone
            && !self.context.is_final
            && directive
                .condition("task")
                .is_none_or(|test| self.clause_value(test, at).constant().is_some_and(|holds| holds != 0));
        let is_final = directive.clause("final").is_some_and(|test| self.clause_value(test, at).constant() != Some(0));
        let dependences = self.dependences(directive);
        let named =
            self.listed(directive, &["shared", "private", "firstprivate", "lastprivate", "reduction", "in_reduction"]);
        let mut copied = self.outer_variables(stmt);
        // A name that `default(none)` lacks is reported as that.
        let is_usual = directive.clause("default").is_none_or(|kind| kind.iter().any(|word| word.is("none")));
        copied.retain(|id| !named.contains(id) && is_usual);
        copied.retain(|&id| {
            let object = self.variable(id);
            self.objects[object.0].owner.is_some()
        });
        for &id in self.listed(directive, &["firstprivate"]).iter().filter(|_| directive.is("task")) {
            let place = Value::address(self.variable(id));
            mention(stmt, id).filter(|named| named.ty.is_scalar()).map(|named| self.load(&place, named));
        }
        let (entry, task, kept) = (self.context.clone(), self.within(stmt), (self.choices, self.item.take()));
        let Some(team) = &mut self.team else { return };
        team.thread.tasks.push(Task { parent: entry.strand, end: Vec::new(), dependences: Vec::new() });
        let number = team.thread.tasks.len();
        (number > MOST_TASKS).then(|| self.fuel = 0);
        let own = self.change();
        own.clock.resize(number + 1, 0);
        (own.strand, own.task, own.clock[number], own.is_divergent, own.is_final) =
            (number, Some(task), 1, true, own.is_final || is_final);
        own.locks.retain(|_| !is_deferred);
        let exclusive = dependences.iter().filter(|own| own.0 == Dependence::Mutex);
        own.locks.extend(exclusive.map(|own| Lock::Mutex { at: own.1.cell(), is_read: false }));
        self.await_siblings(entry.strand, &dependences);

        let mut shadowed = self.privatise(directive, stmt);
        copied.into_iter().for_each(|id| self.copy_in(id, &mut shadowed));
        if directive.is("taskloop") {
            self.iteration(directive, stmt, false);
        } else {
            self.directed(rest, stmt);
        }
        self.unshadow(shadowed);
        let end = std::mem::replace(&mut self.context, entry).clock.clone();
        self.team.iter_mut().for_each(|team| {
            team.thread.tasks[number - 1] =
                Task { parent: self.context.strand, end: end.clone(), dependences: dependences.clone() }
        });
        let own = self.change();
        own.clock[own.strand] += 1;
        (!is_deferred).then(|| self.join(|at, _| at + 1 == number));
        (self.choices, self.item) = kept;
    }

    pub(super) fn task(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &'a Stmt) {
        if directive.is("taskloop") && directive.clause("nogroup").is_none() {
            self.task_group(|this| this.spawn(directive, rest, stmt));
        } else {
            self.spawn(directive, rest, stmt);
        }
        self.copy_out(directive, stmt);
    }
}
