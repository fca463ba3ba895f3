//! Follows calls: into the callee's own text where there is one, and by the library's table if not.

use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::Type;
use parlens_syntax::{Name, TokenRange};

use super::access::{Note, Traffic};
use super::state::Slot;
use super::tracer::{Exits, Frame, Tracer};
use super::value::{Address, Meaning, Object, Value, Variation};
use crate::algebra::Poly;
use crate::dependence::event::{Event, Limit, Unseen};
use crate::facts::alarm;
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::intrinsics::{self, VectorAccess};
use crate::facts::library::{self, Effect, Extent, HiddenState, Touch};

const CALL_DEPTH_LIMIT: usize = 100;

/// A call with its arguments evaluated.
struct Call<'a> {
    expr: &'a Expr,
    name: Name,
    arguments: &'a [Expr],
    values: Vec<Value>,
}

/// Whether a format has a conversion that does more than print an argument.
fn has_other_effects(format: &str) -> bool {
    let conversions = format.split("%%").flat_map(|part| part.split('%').skip(1));
    conversions
        .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || "$#-+ '.*hlLqjzt".contains(c)))
        .any(|rest| rest.starts_with(['n', 'm', '\\']))
}

impl<'a> Tracer<'a, '_> {
    pub(super) fn call(&mut self, expr: &'a Expr, callee: &'a Expr, arguments: &'a [Expr]) -> Value {
        let (target, was_failing) = (self.value(callee), self.failing);
        self.failing |= self.is_last_call(expr);
        let values: Vec<Value> = arguments.iter().map(|argument| self.value(argument)).collect();
        let result = match target {
            _ if self.state.is_none() => Value::Other(Variation::Fixed),
            Value::Function(unit, name) => self.call_named(expr, unit, name, arguments, values),
            pointer => self.call_through(expr, callee, &pointer, arguments, &values),
        };
        self.failing = was_failing;
        result
    }

    pub(super) fn call_named(
        &mut self,
        expr: &'a Expr,
        naming_unit: UnitId,
        name: Name,
        arguments: &'a [Expr],
        values: Vec<Value>,
    ) -> Value {
        let call = Call { expr, name, arguments, values };
        let unseen = match self.program.callee(naming_unit, name) {
            Callee::Defined(id) => {
                return self.enter(id, expr, arguments.iter().map(|argument| &argument.ty).zip(call.values).collect());
            }
            Callee::Library(effect) => return self.library(effect, &call),
            Callee::Unlisted => Unseen::Unlisted,
            Callee::Missing if library::effect(&name).is_some() => Unseen::Undeclared,
            Callee::Missing => Unseen::Missing,
            Callee::Ambiguous => Unseen::Ambiguous,
        };
        self.meet(expr.tokens, Event::UnseenCall(name, unseen));
        self.unknown(&expr.ty, Variation::Data)
    }

    /// For a recursive call: arguments that stand for those of every deeper call, and the objects
    /// that they point into. `None` if a walk with such arguments is under way already.
    fn generalised(&mut self, id: FunctionId, arguments: &mut [(&Type, Value)]) -> Option<Vec<Option<Object>>> {
        let walks: Vec<_> = self
            .callers
            .iter()
            .chain([&self.frame])
            .filter(|frame| frame.function == id)
            .filter_map(|frame| frame.general.clone())
            .collect();
        let known = |value: &Value| match value {
            Value::Pointer(address)
                if address.object == Object::Fresh
                    || self.out.atoms.object_variation(address.object) == Variation::Fixed =>
            {
                Some(address.object)
            }
            _ => None,
        };
        let objects: Vec<_> = arguments.iter().map(|(_, value)| known(value).filter(|_| walks.len() < 4)).collect();
        if walks.contains(&objects) {
            arguments
                .iter()
                .zip(&objects)
                .filter(|(_, object)| object.is_none())
                .for_each(|((_, value), _)| self.lose(value));
            return None;
        }
        for ((_, value), object) in arguments.iter_mut().zip(&objects) {
            *value = match (&*value, object) {
                (Value::Pointer(address), Some(_)) => {
                    Value::Pointer(Address { lexical: false, ..self.anywhere_in(address, Variation::Data) })
                }
                (other, _) => self.unknown_like(other, Variation::Data),
            };
        }
        Some(objects)
    }

    fn enter(&mut self, id: FunctionId, call: &'a Expr, mut arguments: Vec<(&Type, Value)>) -> Value {
        let function = self.program.function(id);
        if self.callers.len() >= CALL_DEPTH_LIMIT {
            self.give_up(Limit::Calls);
        }
        let mut general = None;
        if self.callers.iter().chain([&self.frame]).any(|frame| frame.function == id && frame.id != 0) {
            self.note(call.anchor, Note::Hazard);
            general = self.generalised(id, &mut arguments);
            self.forget_indirect();
            if general.is_none() {
                return self.unknown(&call.ty, Variation::Data);
            }
        }
        let Some(control) = self.state.as_ref().map(|state| state.control) else {
            return Value::Other(Variation::Fixed);
        };
        // The caller's own scalars cannot change, and would be copied at each of the callee's branches.
        let mut waiting = self.state.as_mut().map(|state| state.values.split_off(&Slot::Boundary)).unwrap_or_default();
        self.frames_made += 1;
        let calls = self.frame.calls.iter().copied().chain([self.anchor(call.anchor)]).collect();
        let frame = Frame { id: self.frames_made, function: id, calls, exits: Exits::default(), entry: None, general };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        if let Some(flaw) = function.flaw {
            self.meet(function.tokens, Event::FlawedCallee(flaw));
        }
        self.check_text(function.body.tokens);
        let stack = (self.needs.stack, std::mem::replace(&mut self.needs.frame_start, self.needs.stack));
        let mut arguments = arguments.into_iter();
        for (&parameter, (ty, value)) in function.parameters.iter().zip(&mut arguments) {
            let variable = self.unit().variable(parameter);
            let value = self.convert(value, ty, &variable.ty);
            if variable.is_register() {
                self.set(Slot::Own(self.frame.id, parameter), value)
            } else {
                self.lose(&value)
            }
            self.evaluate_lengths(&variable.ty, function.tokens);
        }
        arguments.for_each(|(_, extra)| self.lose(&extra));
        self.frame.entry.clone_from(&self.state);
        self.statement(&function.body);
        self.leave_function(Value::Other(Variation::Data));
        (self.needs.stack, self.needs.frame_start) = stack;
        let Some(frame) = self.callers.pop().map(|caller| std::mem::replace(&mut self.frame, caller)) else {
            return Value::Other(Variation::Data);
        };
        let Some((mut state, value)) = frame.exits.returned.filter(|_| self.budget > 0) else {
            return Value::Other(Variation::Fixed);
        };
        state.values.split_off(&Slot::Boundary);
        state.values.append(&mut waiting);
        state.control = control;
        self.state = Some(state);
        value
    }

    fn size_argument(&mut self, call: &Call<'a>, index: usize) -> Poly {
        match call.values.get(index).zip(call.arguments.get(index)) {
            Some((value, expr)) => self.subscript(value.clone(), &expr.ty),
            None => self.out.atoms.fresh(Variation::Data).into(),
        }
    }

    /// Lists what a library function does through one pointer, and tells how that memory varies.
    fn touch(&mut self, call: &Call<'a>, Touch { argument, extent, write }: Touch) -> Variation {
        let Some((expr, Value::Pointer(address))) = call.arguments.get(argument).zip(call.values.get(argument)) else {
            return Variation::Fixed;
        };
        let mut variation = self.out.atoms.value_variation(&Value::Pointer(address.clone())).opaque();
        if self.is_written(address, None) {
            variation = variation.max(Variation::Data);
        }
        let size = match extent {
            Extent::Argument(index) => {
                let size = self.size_argument(call, index);
                // The true size of a packed struct is not known here.
                if address.view.is_some() { self.out.atoms.fresh(Variation::Data).into() } else { size }
            }
            Extent::Bytes(bytes) => i128::from(bytes).into(),
            Extent::Pointee => self.size_of(expr.ty.target().unwrap_or(&Type::UNKNOWN)),
            Extent::String => {
                // A string that starts a row of an array ends within that row.
                let row = Some(&expr.ty).filter(|ty| ty.is_array()).and_then(|ty| ty.size(&self.unit().records));
                match row.filter(|_| {
                    expr.variable().is_none() && variation >= Variation::Data && address.offset.constant().is_none()
                }) {
                    Some(row) => i128::from(row).into(),
                    None => self
                        .out
                        .atoms
                        .named(Meaning::StringLength(address.object, address.offset.clone()), Variation::Data, |own| {
                            vec![own.plus(-1)]
                        })
                        .into(),
                }
            }
        };
        let covered = self
            .state
            .as_ref()
            .map(|state| state.covered.clone())
            .filter(|_| extent == Extent::String && size.constant().is_some());
        self.record(&address.clone().into(), size, write, expr, call.expr.anchor);
        if let Some((state, covered)) = self.state.as_mut().zip(covered) {
            state.covered = covered;
        }
        if write {
            self.overwritten(address);
        }
        variation
    }

    /// Lists an access to any part of the block that an argument points into.
    fn touch_anywhere(&mut self, call: &Call<'a>, write: bool) -> Option<Address> {
        let (expr, Value::Pointer(address)) = call.arguments.first().zip(call.values.first())? else { return None };
        let address = self.anywhere_in(address, Variation::Data);
        self.record(&address.clone().into(), 1.into(), write, expr, call.expr.anchor);
        Some(address)
    }

    fn only_prints(&self, format: Option<&Expr>) -> bool {
        let text = format
            .filter(|format| matches!(format.kind, ExprKind::String))
            .map(|format| self.unit().slice(format.tokens));
        text.is_some_and(|parts| {
            !has_other_effects(&parts.iter().map(|part| part.text.trim_matches('"')).collect::<String>())
        })
    }

    /// Lists the memory that a function of the streams may touch. `None` if that is not all known.
    fn stream(&mut self, call: &Call<'a>) -> Option<()> {
        let (stream, is_input) = (library::stream_argument(&call.name)?, library::is_input(&call.name));
        let format = stream.map_or(0, |at| at + 1);
        (!call.name.ends_with("printf") || self.only_prints(call.arguments.get(format))).then_some(())?;
        for (at, (expr, value)) in
            call.arguments.iter().zip(&call.values).enumerate().filter(|one| Some(one.0) != stream)
        {
            match value {
                Value::Pointer(_) if call.name.ends_with("scanf") && at == format => {}
                Value::Pointer(address) if is_input || call.name == "fwrite" => {
                    let anywhere = self.anywhere_in(address, Variation::Data);
                    self.record(&anywhere.into(), 1.into(), is_input, expr, call.expr.anchor);
                    if is_input {
                        self.overwritten(address);
                    }
                }
                _ => _ = self.touch(call, Touch { argument: at, extent: Extent::String, write: false }),
            }
        }
        let is_console = |own: &Expr| {
            own.variable().is_some_and(|id| library::listed("stdout stderr", &self.unit().variable(id).name))
        };
        let traffic = match stream.and_then(|at| call.arguments.get(at)) {
            _ if is_input => Traffic::Input,
            Some(own) if !is_console(own) => Traffic::File,
            _ => Traffic::Console,
        };
        self.note(call.expr.anchor, Note::Stream(self.anchor(call.expr.tokens.start), traffic));
        Some(())
    }

    fn sort(&mut self, call: &Call<'a>) -> Option<()> {
        let [Value::Pointer(start), _, _, Value::Function(unit, compare)] = &call.values[..] else {
            return None;
        };
        let Callee::Defined(compare) = self.program.callee(*unit, *compare) else { return None };
        let (count, size) = (&self.size_argument(call, 1), &self.size_argument(call, 2));
        let (bytes, within) = (count.times(size)?, self.out.atoms.fresh(Variation::Data));
        let element = Poly::from(within).times(size)?;
        self.out.atoms.info_mut(within).facts = vec![within.into(), (count - &within.into()).plus(-1)];
        [false, true].into_iter().for_each(|write| {
            self.record(&start.clone().into(), bytes.clone(), write, &call.arguments[0], call.expr.anchor)
        });
        let (ty, before) = (Type::VOID.pointer(), self.state.clone());
        let element = Value::Pointer(Address { offset: &start.offset + &element, ..start.clone() });
        self.forget_indirect();
        self.enter(compare, call.expr, vec![(&ty, element.clone()), (&ty, element)]);
        self.join(before);
        Some(())
    }

    fn library(&mut self, effect: Effect, call: &Call<'a>) -> Value {
        let (name, expr) = (call.name, call.expr);
        let mut variation =
            call.values.iter().map(|value| self.out.atoms.value_variation(value)).max().unwrap_or(Variation::Fixed);
        let fresh = Value::Pointer(Address::start_of(Object::Fresh));
        self.needs.calls_library = true;
        self.needs.sets_errno = self.needs.sets_errno.or(library::sets_errno(&name, effect).then_some(name));
        if matches!(effect, Effect::Allocate | Effect::AllocateInto | Effect::Reallocate) {
            self.note(expr.anchor, Note::Allocation);
        }
        if !matches!(
            effect,
            Effect::Pure | Effect::Identity | Effect::Memory(_) | Effect::Vector(_) | Effect::Table | Effect::Format
        ) || name.ends_with("div")
        {
            self.note(expr.anchor, Note::Hazard);
        }
        match effect {
            Effect::Pure => self.needs.computes_reals |= intrinsics::effect(&name).is_some(),
            Effect::Vector(VectorAccess { argument, bytes, write }) => {
                self.out.has_vectors = true;
                variation = variation.max(self.touch(call, Touch { argument, extent: Extent::Bytes(bytes), write }));
            }
            Effect::Identity => return call.values.first().cloned().unwrap_or(Value::Other(variation)),
            Effect::Memory(touches) => {
                for &touch in touches {
                    variation = variation.max(self.touch(call, touch));
                }
                if let Some(Value::Pointer(address)) = call.values.first().filter(|_| expr.ty.is_pointer()) {
                    let null = Some(Variation::Data);
                    return Value::Pointer(Address { null, ..self.anywhere_in(address, Variation::Data) });
                }
                // `strtol` and its kin store a pointer into their string.
                call.values.iter().take(usize::from(name.contains("strto"))).for_each(|text| self.lose(text));
            }
            Effect::Format => {
                let format = call.arguments.get(if name.ends_with("snprintf") { 2 } else { 1 });
                if !self.only_prints(format) {
                    self.meet(expr.tokens, Event::Format(name));
                }
                for argument in (0..call.arguments.len()).rev() {
                    self.touch(call, Touch { argument, extent: Extent::String, write: argument == 0 });
                }
                variation = variation.max(Variation::Data);
            }
            Effect::Sort if self.sort(call).is_some() => {}
            Effect::Allocate if name.ends_with("alloca") => {
                if self.frame.id == 0 {
                    self.meet(expr.tokens, Event::Alloca);
                }
                let size = self.size_argument(call, 0);
                self.take_stack(&size, TokenRange { end: expr.anchor, ..expr.tokens }, alarm::of_expression(expr));
                return fresh;
            }
            Effect::Allocate => return fresh,
            Effect::AllocateInto => {
                variation =
                    self.touch(call, Touch { argument: 0, extent: Extent::Pointee, write: true }).max(Variation::Data)
            }
            Effect::Reallocate | Effect::Free => {
                call.values.iter().for_each(|block| self.let_go(block));
                self.touch_anywhere(call, true);
                return fresh;
            }
            Effect::Table => return Value::Pointer(Address::start_of(Object::Constant)),
            Effect::Abort => self.state = None,
            Effect::Hidden(HiddenState::Stream | HiddenState::Other) if self.failing => {
                variation = variation.max(Variation::Data)
            }
            Effect::Hidden(HiddenState::Random) if self.given.has_own_generator && library::is_draw(&name) => {
                self.out.draws.push((self.frame.function, expr));
                variation = variation.max(Variation::Data);
            }
            Effect::Hidden(state) => {
                if !self.is_staged() || self.stream(call).is_none() {
                    call.values.iter().for_each(|value| self.let_go(value));
                }
                let name = if name == "__errno_location" { "errno".into() } else { name };
                self.meet(expr.tokens, Event::Hidden(name, state));
                variation = variation.max(Variation::Data);
            }
            Effect::Leave => self.leave(expr, name, call.values.first()),
            Effect::ThreadQuery => {
                self.meet(expr.tokens, Event::ThreadQuery(name));
                variation = Variation::Thread;
            }
            Effect::Lock | Effect::Unlock => {
                self.meet(expr.tokens, Event::Lock(name));
                if let Some(state) = &mut self.state {
                    state.locks = if effect == Effect::Lock { state.locks + 1 } else { state.locks.saturating_sub(1) };
                }
            }
            Effect::Atomic | Effect::Sort => {
                self.meet(expr.tokens, Event::UnfollowedCall(name));
                variation = variation.max(Variation::Data);
            }
        }
        self.unknown(&expr.ty, variation)
    }
}
