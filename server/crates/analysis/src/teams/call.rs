//! Follows calls into the program's functions, and models those of the libraries.

use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::{Name, Node};

use super::fault::UnsafeCall;
use super::record::{Lock, Part, Pending};
use super::value::{DOUBT, Kind, MARK, SYNC, THREAD, Value};
use super::walker::{About, Flow, Frame, Walker};
use crate::facts::ids::{Anchor, Callee, FunctionId};
use crate::facts::library::{Effect, Extent, HiddenState, listed};
use crate::facts::synchronisation::Synchronisation;

/// How deep calls are followed, and how often one function may be among them.
const DEPTH: usize = 16;
const RECURSION: usize = 3;

/// The functions that keep their result in one buffer, or their place in one list.
const STATIC_BUFFERS: &str =
    "localtime gmtime ctime asctime tmpnam getopt getopt_long hsearch setenv putenv unsetenv setlocale";

impl<'a> Walker<'_, 'a> {
    /// Walks a function's body in a new frame.
    pub(super) fn enter(&mut self, function: FunctionId, call: Option<Anchor>, arguments: &[Value]) -> Value {
        let (own, entry, first) = (self.program.function(function), self.context.clone(), self.objects.len());
        let kept = (self.jumps, self.choices, self.item);
        self.frames.push(Frame { function, call, bound: Default::default(), exits: Vec::new() });
        for (at, &id) in own.parameters.iter().enumerate() {
            let (object, ty) = (self.declare(id), &self.unit().variable(id).ty);
            if let Some(value) =
                arguments.get(at).filter(|value| ty.is_pointer() == value.object().is_some() || ty.is_pointer())
            {
                let value = if ty.is_floating() { Value::unknown(value.taint) } else { value.clone() };
                self.put(&Value::address(object), value, ty.size(&self.unit().records).map(i128::from));
            }
        }
        if self.team.is_some()
            && (own.flaw.is_some() || Node::Stmt(&own.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..))))
        {
            self.change().doubt |= DOUBT | THREAD;
        }
        let flow = self.statement(&own.body);
        let mut exits = self.frames.pop().map(|frame| frame.exits).unwrap_or_default();
        exits.extend((flow == Flow::On).then(|| (std::mem::take(&mut self.memory), Value::default(), 0)));
        let choice = exits.iter().fold(0, |all, exit| all | exit.2);
        let merged = exits.into_iter().reduce(|mut all, (memory, value, _)| {
            all.0.merge(memory, choice);
            (all.0, all.1.or(&value, choice), 0)
        });
        let mut result = Value::default();
        if let Some((memory, value, _)) = merged {
            (self.memory, result) = (memory, value);
        }
        self.memory.0.retain(|cell, _| cell.0.0 < first || !self.objects[cell.0.0].is_register);
        self.resume(&entry);
        (self.jumps, self.choices, self.item) = kept;
        if own.result.is_floating() { Value::unknown(result.taint) } else { result }
    }

    /// A call that is not followed may change what it can reach.
    fn let_go(&mut self, arguments: &[Value]) {
        arguments.iter().for_each(|argument| self.put(argument, Value::default(), None));
    }

    fn synchronise(&mut self, kind: Synchronisation, arguments: &[Value]) {
        let at = arguments.first().and_then(Value::cell);
        match kind {
            Synchronisation::Lock { is_read, .. } => {
                let own = self.change();
                own.locks.push(Lock::Mutex { at, is_read });
                own.has_locked = true;
            }
            Synchronisation::Unlock => {
                let locks = &mut self.change().locks;
                let held = locks.iter().rposition(|lock| matches!(lock, Lock::Mutex { at: own, .. } if *own == at));
                if held.map(|held| locks.remove(held)).is_none() {
                    self.team.iter_mut().for_each(|team| team.locks_signal = true);
                    self.pace();
                }
            }
            Synchronisation::Opaque => {
                self.let_go(arguments);
                self.wait();
            }
            Synchronisation::Identity => {}
        }
    }

    pub(super) fn thread_number(&mut self) -> Value {
        let Some(team) = &mut self.team else { return Value::unknown(THREAD) };
        team.tells_threads_apart = true;
        match self.context.is_alone || self.context.strand != 0 {
            true => Value::unknown(THREAD),
            false => Value::int(team.thread.number as i128, THREAD),
        }
    }

    fn hidden(&mut self, expr: &'a Expr, name: Name, state: HiddenState) {
        let (context, function) = (&self.context, self.function());
        let Some(team) = self.team.as_mut().filter(|team| team.size > 1 && !self.is_quiet) else { return };
        let part = context.share.as_ref().map(|share| &share.part);
        // What only one thread runs is safe, unless it is a task.
        let is_rivalled = context.strand != 0 || !matches!(part, Some(Part::Single));
        let matters = matches!(state, HiddenState::Random | HiddenState::Tokenizer | HiddenState::Stream)
            || listed(STATIC_BUFFERS, &name);
        if matters
            && is_rivalled
            && context.locks.is_empty()
            && context.doubt & (THREAD | SYNC) == 0
            && !context.has_waited
        {
            let chain = self.frames.iter().skip(team.frames).filter_map(|frame| frame.call).collect();
            let shared_loop = context
                .share
                .as_ref()
                .filter(|share| matches!(share.part, Part::Iteration(_)))
                .map(|share| share.construct);
            team.pending.push(Pending {
                call: UnsafeCall { function, call: expr, name, state, chain, shared_loop },
                context: self.context.clone(),
                thread: team.thread.number,
                phase: team.thread.phase,
            });
        }
    }

    fn library(&mut self, expr: &'a Expr, name: Name, effect: Option<Effect>, values: &[Value]) -> Value {
        let taint = values.iter().filter(|value| value.object().is_none()).fold(0, |all, value| all | value.taint);
        let size = self.team.as_ref().filter(|_| !self.context.is_alone).map(|team| (team.size, team.is_league));
        match (name.as_str(), size) {
            ("omp_get_thread_num", Some((_, false))) | ("omp_get_team_num", Some((_, true))) => {
                return self.thread_number();
            }
            ("omp_get_num_threads", Some((size, false))) | ("omp_get_num_teams", Some((size, true))) => {
                return Value::int(size, 0);
            }
            ("omp_get_max_threads" | "omp_get_num_procs", _) => {
                return Value::int(self.survey.team_size.unwrap_or(super::walker::TEAM), 0);
            }
            ("omp_get_num_threads" | "omp_in_parallel", _) => return Value::unknown(THREAD),
            _ => {}
        }
        if let Some(kind) = Synchronisation::of(&name) {
            self.synchronise(kind, values);
            (self.team.is_none() && kind == Synchronisation::Opaque).then(|| self.forget_exposed(false));
            return Value::unknown(if matches!(kind, Synchronisation::Lock { .. }) { 0 } else { THREAD });
        }
        match effect {
            Some(Effect::Pure | Effect::Table | Effect::Free | Effect::Abort | Effect::Leave) => {}
            Some(Effect::Identity) => return values.first().cloned().unwrap_or_default(),
            Some(Effect::Allocate | Effect::Reallocate) => return Value::address(self.object(About::default())),
            Some(Effect::Memory(touches)) => {
                for (touch, place) in touches.iter().filter_map(|touch| Some((touch, values.get(touch.argument)?))) {
                    let (bytes, taint) = match touch.extent {
                        Extent::Argument(at) => {
                            values.get(at).map_or((0, 0), |size| (size.constant().unwrap_or(0), size.taint))
                        }
                        Extent::Bytes(bytes) => (bytes.into(), 0),
                        Extent::String | Extent::Pointee => (1, 0),
                    };
                    // It may copy a block of which only a part is set.
                    place.object().map(|object| self.memory.0.remove(&(object, MARK)));
                    self.touch(&place.clone().tainted(taint), bytes, expr, touch.write);
                    touch.write.then(|| self.put(place, Value::default(), None));
                }
            }
            Some(Effect::Format) => {
                values.iter().take(1).for_each(|place| self.touch(place, 1, expr, true));
                self.let_go(&values[..values.len().min(1)]);
            }
            Some(Effect::Hidden(state)) => {
                self.hidden(expr, name, state);
                (!name.contains("print") && !name.contains("put")).then(|| self.let_go(values));
            }
            _ => self.let_go(values),
        }
        Value::unknown(taint)
    }

    pub(super) fn call(&mut self, expr: &'a Expr, callee: &'a Expr, arguments: &'a [Expr]) -> Value {
        let named = match expr.direct_call() {
            Some((name, _)) => Some((self.function().unit, name)),
            None => match self.value(callee).kind {
                Kind::Function(unit, name) => Some((unit, name)),
                _ => None,
            },
        };
        // Some built-ins do not evaluate their arguments.
        if named.is_some_and(|(_, name)| listed("__builtin_constant_p __builtin_object_size __builtin_va_start", &name))
        {
            return Value::default();
        }
        let values = Vec::from_iter(arguments.iter().map(|argument| self.value(argument)));
        let (from, is_followed) = (self.function(), self.team.is_some() && self.frames.len() < DEPTH && self.fuel > 0);
        match named.map(|(unit, name)| (name, self.program.callee(unit, name))) {
            Some((_, Callee::Defined(id)))
                if is_followed
                    && self.frames.iter().skip(1).filter(|frame| frame.function == id).count() < RECURSION =>
            {
                self.enter(id, Some(Anchor { function: from, token: expr.anchor }), &values)
            }
            Some((name, Callee::Library(effect))) => self.library(expr, name, Some(effect), &values),
            Some((name, Callee::Unlisted)) => self.library(expr, name, None, &values),
            Some((name, Callee::Missing)) if name.starts_with("omp_") => self.library(expr, name, None, &values),
            _ => {
                let is_literal = |argument: &Expr| matches!(argument.kind, ExprKind::String);
                (!arguments.iter().all(is_literal)).then(|| self.let_go(&values));
                self.forget_exposed(false);
                self.await_children();
                self.wait();
                Value::unknown(THREAD)
            }
        }
    }
}
