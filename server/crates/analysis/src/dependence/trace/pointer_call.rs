//! Follows a call through a pointer, where it is given what the pointer can hold.

use parlens_syntax::Name;
use parlens_syntax::ir::Expr;

use super::access::Control;
use super::state::State;
use super::tracer::Tracer;
use super::value::{Address, Object, Value, Variation};
use crate::algebra::Atom;
use crate::dependence::event::Event;
use crate::facts::ids::{Callee, UnitId};

/// A call with more targets than this is not followed.
const MOST_TARGETS: usize = 12;

impl<'a> Tracer<'a, '_> {
    fn targets(&self, call: &Expr, pointer: Option<Atom>) -> Option<Vec<(UnitId, Name)>> {
        let spelled = pointer.filter(|_| !self.given.targets.is_empty()).and_then(|atom| self.speller().atom(atom));
        match spelled.and_then(|own| self.given.targets.iter().find(|given| given.0 == own.text)) {
            Some((_, names)) => Some(names.iter().map(|&name| (self.function.unit, name)).collect()),
            None if self.given.closed_calls => Some(self.program.pointer_targets(self.frame.function.unit, call))
                .filter(|all| (1..=MOST_TARGETS).contains(&all.len())),
            None => None,
        }
    }

    /// Walks each function that a pointer is given to hold, as one side of a branch.
    pub(super) fn call_through(
        &mut self,
        call: &'a Expr,
        callee: &Expr,
        pointer: &Value,
        arguments: &'a [Expr],
        values: &[Value],
    ) -> Value {
        let atom = if let Value::Pointer(Address { object: Object::Pointee(atom), .. }) = pointer {
            Some(*atom)
        } else {
            None
        };
        let (Some(targets), Some(before)) = (self.targets(call, atom), self.state.clone()) else {
            self.out.pointer_calls.push((self.anchor(call.tokens.start), atom, call));
            values.iter().for_each(|value| self.let_go(value));
            self.meet(call.tokens, Event::PointerCall(self.unit().text(callee.tokens)));
            return self.unknown(&call.ty, Variation::Data);
        };
        let choice =
            Control { variation: self.out.atoms.value_variation(pointer).opaque(), branched: targets.len() > 1 };
        let (mut after, mut result) = (None, None);
        for (unit, name) in targets {
            if let Callee::Defined(id) = self.program.callee(unit, name) {
                self.out.pointees.push(id);
            }
            self.state = Some(State { control: before.control.and(choice), ..before.clone() });
            let own = self.call_named(call, unit, name, arguments, values.to_vec());
            result = Some(match result {
                Some(other) => self.either(own, &other, choice.variation),
                None => own,
            });
            let state = self.state.take();
            after = self.merged(after, state);
        }
        self.state = after.filter(|_| self.budget > 0).map(|state| State { control: before.control, ..state });
        result.unwrap_or(Value::Other(Variation::Data))
    }
}
