//! What each directive does: copies of variables, shares of work, barriers and exclusion.

use std::rc::Rc;

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Name, Node};

use super::record::{Iteration, Lanes, Lock, Part, Point, Share};
use super::value::{DOUBT, GUESS, Kind, MARK, Object, THREAD, Value};
use super::walker::{About, Flow, Walker};
use crate::algebra::Poly;
use crate::facts::header::Header;
use crate::facts::openmp::{Directive, atomic_target, visible};
use crate::facts::shape::{items, same, unwrapped};

/// The iterations that a loop with a guessed bound is sure to have.
const MODEST: i128 = 8;

/// The names that a construct has bound anew, each with what it meant before.
pub(super) type Shadowed = Vec<(VariableId, Option<Object>)>;

/// The first place at which a statement names a variable.
pub(super) fn mention(stmt: &Stmt, id: VariableId) -> Option<&Expr> {
    let mut first = None;
    Node::Stmt(stmt).each_expr(&mut |expr| {
        _ = first.is_none().then(|| first = Some(expr).filter(|expr| expr.variable() == Some(id)))
    });
    first
}

impl<'a> Walker<'_, 'a> {
    pub(super) fn listed(&self, directive: &Directive, clauses: &[&str]) -> Vec<VariableId> {
        let find =
            |name: Name| visible(self.unit(), self.program.function(self.function()), name, directive.pragma.before);
        directive.listed(clauses).into_iter().filter_map(find).collect()
    }

    /// Binds a name to a new object, and gives the old one and the new.
    pub(super) fn shadow(&mut self, id: VariableId, shadowed: &mut Shadowed) -> (Object, Object) {
        let original = self.variable(id);
        shadowed.push((id, self.frame().bound.get(&id).copied()));
        (original, self.declare(id))
    }

    pub(super) fn copy_in(&mut self, id: VariableId, shadowed: &mut Shadowed) {
        let (value, ty) = (self.peek(id), &self.unit().variable(id).ty);
        let (original, copy) = self.shadow(id, shadowed);
        if ty.is_scalar() {
            self.put(&Value::address(copy), value, ty.size(&self.unit().records).map(i128::from));
        } else if self.objects[original.0].owner.is_some() {
            let cells = Vec::from_iter(
                self.memory
                    .cells(original)
                    .filter(|own| own.0.1 != MARK)
                    .map(|(cell, own)| ((copy, cell.1), own.clone())),
            );
            self.memory.0.extend(cells);
        }
    }

    pub(super) fn privatise(&mut self, directive: &Directive<'a>, stmt: &'a Stmt) -> Shadowed {
        self.first_copy = Object(self.objects.len());
        let (mut shadowed, first) = (Shadowed::new(), self.listed(directive, &["firstprivate"]));
        first.iter().for_each(|&id| self.copy_in(id, &mut shadowed));
        let mut unset = self.listed(directive, &["private", "lastprivate"]);
        if let Some([kind]) =
            directive.clause("default").filter(|kind| kind.iter().any(|word| word.text.ends_with("private")))
        {
            let named = self.listed(directive, &["shared", "firstprivate", "reduction", "linear"]);
            for id in self.outer_variables(stmt).into_iter().filter(|id| !named.contains(id)) {
                if kind.is("private") { unset.push(id) } else { self.copy_in(id, &mut shadowed) }
            }
        }
        for id in unset.into_iter().filter(|id| !first.contains(id)) {
            let copy = self.shadow(id, &mut shadowed).1;
            self.objects[copy.0].copied_by = Some((self.within(stmt), directive.pragma));
            self.memory.0.insert((copy, MARK), (Value { kind: Kind::Unset(false), taint: 0 }, 0));
        }
        for id in self.listed(directive, &["reduction", "in_reduction", "linear"]) {
            let copy = self.shadow(id, &mut shadowed).1;
            // A section through a pointer is copied, and the pointer leads to the copy.
            if self.unit().variable(id).ty.is_pointer() && !self.listed(directive, &["linear"]).contains(&id) {
                let section = Value::address(self.object(About::default()));
                self.put(&Value::address(copy), section, Some(8));
            }
        }
        shadowed
    }

    /// The variables from outside that a statement names.
    pub(super) fn outer_variables(&self, stmt: &'a Stmt) -> Vec<VariableId> {
        let mut found = Vec::new();
        Node::Stmt(stmt).each_expr(&mut |expr| found.extend(expr.variable()));
        found.sort_unstable();
        found.dedup();
        found.retain(|&id| {
            !stmt.tokens.contains(self.unit().variable(id).token)
                && !self.survey.is_per_thread(self.function().unit, id)
        });
        found
    }

    pub(super) fn unshadow(&mut self, shadowed: Shadowed) {
        for (id, original) in shadowed.into_iter().rev() {
            let bound = &mut self.frame().bound;
            _ = original.map_or(bound.remove(&id), |original| bound.insert(id, original));
        }
    }

    /// Stores the results of the `reduction`, `lastprivate` and `linear` clauses in the originals.
    pub(super) fn copy_out(&mut self, directive: &Directive<'a>, stmt: &'a Stmt) {
        for id in self
            .listed(directive, &["reduction"])
            .into_iter()
            .filter(|_| directive.starts_team() || directive.is("for"))
        {
            let place = Value::address(self.variable(id));
            if let Some(named) = mention(stmt, id).filter(|named| named.ty.is_arithmetic()) {
                // Inner teams do not exclude each other.
                match directive.starts_team() {
                    true => self.store(&place, named, Value::default()),
                    false => self.locked(Lock::Reduction, |this| this.store(&place, named, Value::default())),
                }
            }
        }
        for id in self.listed(directive, &["reduction", "lastprivate", "linear"]) {
            let place = Value::address(self.variable(id));
            let is_section =
                self.unit().variable(id).ty.is_pointer() && self.listed(directive, &["reduction"]).contains(&id);
            let place = if is_section { self.peek(id) } else { place };
            self.put(&place, Value::default(), None);
        }
    }

    pub(super) fn barrier(&mut self) {
        let holds_lock = self.context.locks.iter().any(|lock| matches!(lock, Lock::Mutex { .. }));
        if let Some(team) = self.team.as_mut().filter(|_| !self.context.is_alone) {
            team.thread.phase += 1;
            team.locks_signal |= holds_lock;
            self.await_children();
            let own = self.change();
            (own.has_waited, own.has_locked) = (false, false);
        }
    }

    /// Does what a directive without a statement does, and tells whether it is one.
    pub(super) fn stand_alone(&mut self, directive: &Directive<'a>) -> bool {
        match directive.words.first().copied() {
            Some("barrier") => self.barrier(),
            Some("taskwait") if directive.clause("depend").is_some() => {
                let dependences = self.dependences(directive);
                self.await_dependences(&dependences);
            }
            Some("taskwait") => self.await_children(),
            Some("ordered") if directive.stands_alone() => self.wait(),
            _ => return directive.stands_alone(),
        }
        true
    }

    /// What a static schedule gives the walked thread of a loop with this number and count.
    fn schedule(&mut self, directive: &Directive<'a>, numbers: Vec<Poly>, counts: Vec<Option<i128>>) -> Iteration {
        let (kind, chunk) = directive.schedule();
        let chunk = chunk
            .map(|tokens| self.clause_value(tokens, directive.pragma.before))
            .map(|size| size.constant().filter(|&own| own > 0 && size.taint & GUESS == 0));
        let Some(team) = self.team.as_ref() else { return Iteration::default() };
        let (size, own, is_fixed) = (team.size, team.thread.number as i128, team.is_fixed);
        let is_static = kind.is_none_or(|kind| kind == "static") && directive.is("for");
        let flat = numbers.iter().zip(&counts).try_fold(
            (Poly::default(), 1),
            |(flat, all): (Poly, i128), (number, &count)| {
                Some((&flat.scaled(count?) + number, all.checked_mul(count?).filter(|&all| all < 1 << 60)?))
            },
        );
        let mut iteration =
            Iteration { keys: numbers, is_pinned: is_fixed && kind == Some("static"), ..Iteration::default() };
        match (chunk, flat) {
            (Some(Some(chunk)), Some((flat, _))) if chunk > 1 || is_static => {
                let block = self.atoms.quotient(&flat, chunk);
                let turn = &block - &self.atoms.quotient(&block, size).scaled(size);
                (iteration.keys, iteration.owned) = (vec![block], Some(vec![turn.plus(-own), (-&turn).plus(own)]));
            }
            (Some(Some(1)), _) | (None, None) => {}
            // Chunks of an unknown size may hold any two iterations, but not all.
            (Some(_), _) => iteration.keys.iter_mut().for_each(|key| *key = self.atoms.quotient(key, 1 << 9)),
            (None, Some((flat, count))) => {
                let start = |thread: i128| thread * (count / size) + thread.min(count % size);
                iteration.owned = Some(vec![flat.plus(-start(own)), (-&flat).plus(start(own + 1) - 1)]);
            }
        }
        iteration.schedule = is_static.then(|| counts.into_iter().chain(chunk).collect());
        iteration.is_pinned &= iteration.owned.is_some();
        iteration
    }

    /// Walks one iteration of the loops that a directive binds.
    pub(super) fn iteration(&mut self, directive: &Directive<'a>, stmt: &'a Stmt, shares: bool) {
        let (entry, choices, jumps) = (self.context.clone(), self.choices, self.jumps);
        let (first_atom, first_object) = (self.atoms.next(), self.first_copy);
        let (mut body, mut shadowed, mut numbers, mut counts, mut modest) =
            (stmt, Shadowed::new(), Vec::new(), Vec::new(), Vec::new());
        let ordered = directive.clause("ordered").and_then(crate::facts::openmp::constant).unwrap_or(0) as usize;
        for level in 0..directive.depth().max(ordered).min(parlens_syntax::LOOP_NESTING_LIMIT) {
            let found = if let StmtKind::Loop(found) = &unwrapped(body).kind { Some(found) } else { None };
            let Some((found, header)) = found.and_then(|found| Some((found, Header::of(self.unit(), found).ok()?)))
            else {
                self.change().doubt |= DOUBT | THREAD;
                break;
            };
            let counted = self.count(&header, 2);
            let (index, bytes) = (
                self.shadow(header.index, &mut shadowed).1,
                self.unit().variable(header.index).ty.size(&self.unit().records),
            );
            self.put(&Value::address(index), counted.index.clone(), bytes.map(i128::from));
            modest.extend((counted.taint & GUESS != 0).then(|| (-&counted.number).plus(MODEST - 1)));
            (counted.taint & THREAD != 0 && shares).then(|| self.change().doubt |= DOUBT | THREAD);
            if level < directive.depth() {
                numbers.push(counted.number);
                counts.push(counted.count);
            }
            body = &found.body;
        }
        self.forget_changes(Node::Stmt(body), true);
        let value_of = |this: &mut Self, name| {
            directive.clause(name).map(|tokens| this.clause_value(tokens, directive.pragma.before).constant())
        };
        for is_simd in
            [false, true].into_iter().filter(|&is_simd| directive.is(if is_simd { "simd" } else { "taskloop" }))
        {
            let mut keys = numbers.clone();
            let safe_length = value_of(self, "safelen").map(|length| length.unwrap_or(1));
            // A task has at least `grainsize` iterations, and fewer than twice as many.
            let grain = value_of(self, "grainsize").filter(|_| !is_simd).map(|grain| grain.unwrap_or(1 << 9).max(1));
            keys.iter_mut().zip(grain).for_each(|(key, grain)| *key = self.atoms.quotient(key, grain));
            let is_off = directive.condition(if is_simd { "simd" } else { "taskloop" }).is_some_and(|test| {
                self.clause_value(test, directive.pragma.before).constant().is_none_or(|holds| holds == 0)
            });
            if !is_off && (is_simd || (!self.context.is_alone && value_of(self, "num_tasks") != Some(Some(1)))) {
                let iteration = Iteration { keys, modest: modest.clone(), ..Iteration::default() };
                self.change().lanes.push(Rc::new(Lanes { iteration, first_atom, first_object, is_simd, safe_length }));
            }
        }
        if shares {
            let part = Part::Iteration(Iteration { modest, ..self.schedule(directive, numbers, counts) });
            let is_chunked =
                directive.schedule().1.is_some_and(|chunk| crate::facts::openmp::constant(chunk) != Some(1));
            let is_pinned = matches!(&part, Part::Iteration(own) if own.is_pinned);
            self.change().share =
                Some(Rc::new(Share { instance: self.instance(stmt.tokens.start), construct: self.within(stmt), part }));
            (is_chunked || is_pinned).then(|| self.pace());
        }
        self.change().is_divergent = true;
        // The directive's own loop has no statement of its own to wait before.
        let item = self.item.take();
        if std::ptr::eq(body, stmt) {
            self.plain(stmt)
        } else {
            self.statement(body)
        };
        self.unshadow(shadowed);
        self.forget_changes(Node::Stmt(body), false);
        self.resume(&entry);
        (self.choices, self.jumps, self.item) = (choices, jumps, item);
    }

    /// Walks a part of a construct that some one thread runs.
    fn part(&mut self, share: Share<'a>, walk: &mut dyn FnMut(&mut Self)) {
        let (entry, before, choices) = (self.context.clone(), self.memory.clone(), self.choices);
        let own = self.change();
        (own.share, own.is_divergent) = (Some(Rc::new(share)), true);
        walk(self);
        self.memory.merge(before, THREAD);
        self.resume(&entry);
        self.choices = choices;
    }

    /// Walks the work-sharing or the `simd` part of a directive, or else just its statement.
    pub(super) fn work(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &'a Stmt) {
        let is_league = self.team.as_ref().is_some_and(|team| team.is_league);
        let (shares, construct) = (!self.context.is_alone && self.context.share.is_none(), self.within(stmt));
        if ["for", "loop", "simd", "distribute"].iter().any(|word| directive.is(word)) && !directive.is("taskloop") {
            let is_bound = directive.is("for")
                || (directive.is("distribute") && is_league)
                || (directive.is("loop")
                    && !directive.clause("bind").is_some_and(|to| to.iter().any(|word| word.is("thread"))));
            self.iteration(directive, stmt, shares && is_bound);
        } else if directive.is("taskloop") {
            self.task(directive, rest, stmt);
        } else if directive.is("sections") && shares {
            let (instance, unit) = (self.instance(stmt.tokens.start), self.unit());
            let sections = items(stmt)
                .chunk_by(|_, next| !Directive::before(unit, next.tokens.start).any(|own| own.is("section")));
            for (number, section) in sections.enumerate() {
                self.part(Share { instance, construct, part: Part::Section(number) }, &mut |this| {
                    _ = this.sequence(section)
                });
            }
        } else if directive.is("single") && shares {
            let instance = self.instance(stmt.tokens.start);
            self.part(Share { instance, construct, part: Part::Single }, &mut |this| _ = this.directed(rest, stmt));
            for id in self.listed(directive, &["copyprivate"]) {
                let place = Value::address(self.variable(id));
                self.put(&place, Value::default(), None);
            }
        } else {
            self.directed(rest, stmt);
        }
    }

    /// Walks what only the primary thread runs, if the directive says so.
    pub(super) fn masked(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &'a Stmt) {
        if self.context.is_alone || !(directive.is("master") || directive.is("masked")) {
            return self.work(directive, rest, stmt);
        }
        let chosen = directive
            .clause("filter")
            .map_or(Value::int(0, 0), |tokens| self.clause_value(tokens, directive.pragma.before));
        let own = self.thread_number();
        let test = self.compared(parlens_syntax::ir::BinaryOp::Equal, &own, &chosen);
        self.choose(&test, stmt.tokens.start, &mut |this, holds| {
            holds.then(|| this.work(directive, rest, stmt));
            Flow::On
        });
    }

    fn atomic(&mut self, directive: &Directive<'a>, stmt: &'a Stmt) {
        let first = self.team.as_ref().map_or(0, |team| team.accesses.len());
        self.locked(Lock::Atomic, |this| this.plain(stmt));
        // Only the accesses to its one target are atomic.
        let (Some(target), Some(team)) = (atomic_target(directive, stmt), &mut self.team) else { return };
        let is_plain = |expr: &Expr| {
            !same(expr, target)
                && !matches!(target.kind, ExprKind::Index { .. } if expr.ty == target.ty && expr.root() == target.root())
        };
        for access in team.accesses[first..].iter_mut().filter(|own| {
            stmt.tokens.contains(own.touch.expr.anchor)
                && !std::ptr::eq(own.touch.expr, target)
                && is_plain(own.touch.expr)
        }) {
            let locks = &mut Rc::make_mut(&mut access.context).locks;
            locks.retain(|lock| *lock != Lock::Atomic);
            access.touch.guard = locks.last().map_or(super::fault::Guard::None, |lock| lock.guard());
        }
    }

    pub(super) fn directed(&mut self, directives: &[Directive<'a>], stmt: &'a Stmt) -> Flow {
        let Some((directive, rest)) = directives.split_first() else { return self.plain(stmt) };
        if self.stand_alone(directive) {
            return self.directed(rest, stmt);
        } else if directive.starts_team() || (self.team.is_none() && directive.is("simd")) {
            self.region(directive, rest, stmt);
            return Flow::On;
        }
        match directive.words.first().copied() {
            _ if self.team.is_none() => return self.directed(rest, stmt),
            Some("atomic") => self.atomic(directive, stmt),
            Some("critical") => {
                let name = directive
                    .clause("critical")
                    .and_then(|name| name.first())
                    .map_or(Name::default(), |name| name.text);
                return self.locked(Lock::Critical(name), |this| this.directed(rest, stmt));
            }
            Some("ordered") => {
                let lock = Lock::Ordered(self.context.share.as_ref().map(|share| share.instance));
                self.locked(lock, |this| this.directed(rest, stmt));
                self.change().has_ordered = true;
            }
            Some("task") => self.task(directive, rest, stmt),
            Some("taskgroup") => self.task_group(|this| _ = this.directed(rest, stmt)),
            Some("master" | "masked" | "taskloop") => self.masked(directive, rest, stmt),
            Some("for" | "loop" | "simd" | "distribute" | "sections" | "single" | "scope") => {
                let shadowed = self.privatise(directive, stmt);
                self.work(directive, rest, stmt);
                self.unshadow(shadowed);
                self.copy_out(directive, stmt);
                let nowait = Point::Nowait(self.within(stmt), directive.pragma);
                match &mut self.team {
                    _ if matches!(directive.words[0], "simd" | "distribute") || self.context.share.is_some() => {}
                    Some(team) if directive.clause("nowait").is_some() => {
                        team.thread.points.extend((!self.context.is_divergent).then_some(nowait))
                    }
                    _ => self.barrier(),
                }
            }
            Some("section") => return self.directed(rest, stmt),
            // A device, or a construct that is not known.
            _ => {
                self.forget_changes(Node::Stmt(stmt), false);
                self.wait();
            }
        }
        Flow::On
    }
}
