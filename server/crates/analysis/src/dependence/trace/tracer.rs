//! The state of one pass over an iteration, and its record of the events that it meets.

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::{Loop, VariableId};
use parlens_syntax::types::Type;
use parlens_syntax::{Name, TokenRange, Unit};
use rustc_hash::FxHashMap;

use super::access::{Protection, Step, Trace, UpdateSite};
use super::state::State;
use super::value::{Object, Value};
use crate::algebra::{Atom, Poly};
use crate::dependence::event::{Event, Incident, Limit, unread};
use crate::dependence::given::Given;
use crate::dependence::spelling::Speller;
use crate::facts::header::Header;
use crate::facts::ids::{Anchor, FunctionId, Symbol};
use crate::facts::interval::Interval;
use crate::facts::program::Program;
use crate::facts::rotation::Rotation;
use crate::place::{Location, Spot};

/// The expressions that a pass may evaluate once the loop cannot be safe, in search of further reasons.
pub(super) const AFTERTHOUGHT: usize = 3_000;

/// How far a walk goes once the loop cannot be safe as it is written.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Depth {
    #[default]
    NoFurther,
    Further,
    Whole,
}

/// What a trace starts from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Premises<'p> {
    pub depth: Depth,
    pub given: Option<&'p Given>,
    /// The loop is known beforehand not to be safe as it is written.
    pub is_moot: bool,
    /// For the audit of an existing pragma: the variables whose value differs between threads.
    pub per_thread: Option<&'p dyn Fn(VariableId) -> bool>,
}

/// What earlier passes found to be written in an object.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Written {
    /// Byte ranges; everything where offsets are not known.
    pub ranges: Vec<(i128, i128)>,
    /// By a callee or through a pointer, which the text of an inner loop does not show.
    pub indirectly: bool,
    /// The type, if the object is a scalar variable.
    pub scalar: Option<Type>,
}

/// The places that control can jump to, each with the state of the jumps so far.
#[derive(Default)]
pub(super) struct Exits {
    pub breaks: Vec<Option<State>>,
    pub continues: Vec<Option<State>>,
    pub switches: Vec<(Option<State>, bool)>,
    pub labels: FxHashMap<Name, Option<State>>,
    pub returned: Option<(State, Value)>,
    pub pending: Pending,
}

/// How many jumps of each sort are waiting for their target.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Pending {
    pub breaks: usize,
    pub continues: usize,
    pub others: usize,
}

pub(super) struct Frame {
    pub id: u32,
    pub function: FunctionId,
    pub calls: Rc<[Anchor]>,
    pub exits: Exits,
    pub entry: Option<State>,
    /// For a recursive call walked with general arguments: the objects that those point into.
    pub general: Option<Vec<Option<Object>>>,
}

pub(super) struct Tracer<'a, 'p> {
    pub program: &'p Program<'a>,
    pub function: FunctionId,
    pub traced: &'a Loop,
    pub header: Option<Header<'a>>,
    pub is_moot: bool,
    pub depth: Depth,
    pub given: &'p Given,
    /// Whether each object that was met is among the given buffers.
    pub own_buffers: FxHashMap<Object, bool>,
    /// The program can only end with a failure from here.
    pub failing: bool,
    pub in_header: bool,
    /// What is being evaluated is so in every iteration, although it is within an inner loop.
    pub is_sure: bool,
    /// The counters of the inner loops that are being walked.
    pub loops: Rc<[Atom]>,
    /// For the audit of an existing pragma: the variables whose value differs between threads.
    pub per_thread: Option<&'p dyn Fn(VariableId) -> bool>,
    pub known_written: &'p FxHashMap<Object, Written>,
    pub known_linear: &'p BTreeMap<Symbol, Step>,
    pub written: FxHashMap<Object, Written>,
    pub out: Trace<'a>,
    /// `None` where control cannot reach.
    pub state: Option<State>,
    pub frame: Frame,
    pub callers: Vec<Frame>,
    pub frames_made: u32,
    pub entry_values: FxHashMap<Symbol, Value>,
    /// The atoms that stand for an inner loop's trip count, each with that count where it is not negative.
    pub trip_counts: Vec<(Atom, Poly)>,
    pub update: Option<(Rc<UpdateSite<'a>>, u32)>,
    pub protection: Protection,
    pub in_start: bool,
    /// The indices of inner loops that stay within a range.
    pub unwrapped: Vec<(Poly, Interval)>,
    /// How many stores to the iteration's own memory there have been.
    pub own_writes: usize,
    /// The loop's body has an `extern` declaration.
    pub redeclares: bool,
    pub rotations: &'p [Rotation],
    pub needs: Needs,
    pub budget: usize,
}

/// What an iteration does that each thread keeps state for.
#[derive(Default)]
pub(super) struct Needs {
    pub sets_errno: Option<Name>,
    pub computes_reals: bool,
    pub calls_library: bool,
    /// The bytes on the stack at this point, and at the start of the current function.
    pub stack: u64,
    pub frame_start: u64,
}

impl<'a> Tracer<'a, '_> {
    pub fn unit(&self) -> &'a Unit {
        self.program.unit(self.frame.function.unit)
    }

    pub fn anchor(&self, token: u32) -> Anchor {
        Anchor { function: self.frame.function, token }
    }

    /// Records an event at these tokens of the current function.
    pub fn meet(&mut self, tokens: TokenRange, event: Event) {
        let (unit, anchor, is_certain) = (self.unit(), self.anchor(tokens.start), event.is_certain());
        self.out.incomplete |= !is_certain;
        match self.depth {
            _ if matches!(event, Event::Fails(_)) => {}
            Depth::NoFurther if is_certain => (self.budget, self.state) = (0, None),
            Depth::Whole if is_certain => {}
            _ => self.budget = self.budget.min(AFTERTHOUGHT),
        }
        self.out.switched.extend(self.state.as_ref().map(|state| (anchor, state.switches.clone())));
        if self.out.incidents.iter().any(|known| known.anchor == anchor && known.event == event) {
            return;
        }
        let name = |call: &Anchor| {
            Location::of(self.program.unit(call.function.unit), TokenRange::single(call.token.saturating_sub(1)))
        };
        let spot = Spot {
            within: self.frame.calls.first().map(|_| self.program.function(self.frame.function).name),
            calls: self.frame.calls.iter().map(name).collect(),
            ..Spot::of(unit, tokens)
        };
        let unread = if event.may_lack_header() { unread(unit) } else { Vec::new() };
        let origin = self.frame.calls.first().unwrap_or(&anchor).token;
        self.out.incidents.push(Incident { event, spot: Some(spot), anchor, origin, unread });
    }

    pub fn speller(&self) -> Speller<'_, 'a> {
        Speller::new(self.program, self.function, self.traced, &self.out)
    }

    pub fn give_up(&mut self, limit: Limit) {
        if self.budget > 0 {
            let event = Event::Abandoned(if self.out.incidents.is_empty() && !self.is_moot {
                limit
            } else {
                Limit::Afterthought
            });
            let anchor = Anchor { function: self.function, token: self.traced.tokens.start };
            self.out.incidents.push(Incident { event, spot: None, anchor, origin: anchor.token, unread: Vec::new() });
        }
        (self.budget, self.state, self.out.incomplete) = (0, None, true);
    }
}
