//! Executes one iteration of a loop symbolically, callees included, and lists what it touches.
//!
//! The iteration's number is an atom, so each access has an object and a polynomial offset that
//! hold for every iteration. Memory counts as unchanging until a pass finds a write to it; the walk
//! is repeated until the written set stands still.

mod access;
mod ahead;
mod arithmetic;
mod call;
mod changes;
mod ending;
mod entry;
mod environment;
mod expression;
mod induction;
mod inner_loop;
mod iteration;
mod machine;
mod memory;
mod merge;
mod pointer_call;
mod sizes;
mod state;
mod statement;
mod tables;
mod tracer;
mod update;
mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::Loop;
use rustc_hash::FxHashMap;

use super::event::{Incident, Limit};
use super::given::Given;
use crate::facts::header::Header;
use crate::facts::ids::FunctionId;
use crate::facts::program::Program;
use crate::facts::rotation::rotations;
use parlens_syntax::Node;
use state::State;
use tracer::{AFTERTHOUGHT, Exits, Frame, Tracer};

pub(crate) use access::{Access, Note, Outer, Protection, Step, Trace, Traffic, View};
pub(crate) use tracer::{Depth, Premises};
pub(crate) use value::{AT_LEAST_ZERO, AtomInfo, Atoms, ITERATION, Meaning, Object, Switch, Switches, Variation};

/// The expressions that one pass may evaluate.
const BUDGET: usize = 150_000;
/// Traces a loop. Without a header in canonical form, its index is a variable like any other.
pub(crate) fn trace<'a>(
    program: &Program<'a>,
    function: FunctionId,
    traced: &'a Loop,
    header: Option<Header<'a>>,
    premises: Premises,
) -> Trace<'a> {
    let (mut written, mut linear) = (FxHashMap::default(), BTreeMap::new());
    let (mut atoms, mut first_certain) = (Atoms::default(), None::<Incident>);
    atoms.counter(Variation::Iteration);
    let nothing = Given::default();
    let redeclares = program.unit(function.unit).slice(traced.tokens).iter().any(|token| token.is("extern"));
    let parts = traced.condition.iter().chain(&traced.step).map(Node::Expr).chain([Node::Stmt(&traced.body)]);
    let rotations = rotations(program.unit(function.unit), &Vec::from_iter(parts));
    for pass in 0.. {
        let mut tracer = Tracer {
            program,
            function,
            traced,
            header,
            per_thread: premises.per_thread,
            depth: premises.depth,
            given: premises.given.unwrap_or(&nothing),
            failing: false,
            in_header: false,
            is_sure: false,
            own_buffers: FxHashMap::default(),
            loops: Rc::new([]),
            known_written: &written,
            known_linear: &linear,
            written: written.clone(),
            out: Trace { atoms, ..Trace::default() },
            state: Some(State::default()),
            frame: Frame { id: 0, function, calls: Rc::new([]), exits: Exits::default(), entry: None, general: None },
            callers: Vec::new(),
            frames_made: 0,
            entry_values: FxHashMap::default(),
            trip_counts: Vec::new(),
            update: None,
            protection: Protection::None,
            in_start: false,
            unwrapped: Vec::new(),
            own_writes: 0,
            redeclares,
            rotations: &rotations,
            needs: Default::default(),
            is_moot: premises.is_moot,
            budget: if premises.is_moot { AFTERTHOUGHT } else { BUDGET },
        };
        tracer.iteration();
        if pass == 12 {
            tracer.give_up(Limit::Passes);
        }
        let found = tracer.inductions();
        let is_last = tracer.budget == 0 || (tracer.written == written && (found.is_empty() || !linear.is_empty()));
        if is_last && tracer.budget > 0 && premises.per_thread.is_none() {
            tracer.check_thread_state();
        }
        let Tracer { written: now_written, mut out, budget, .. } = tracer;
        first_certain = first_certain.or_else(|| out.incidents.iter().find(|one| one.event.is_certain()).cloned());
        if is_last {
            if let Some(first) = first_certain {
                out.incidents.retain(|other| (&other.event, other.anchor) != (&first.event, first.anchor));
                out.incidents.insert(0, first);
            }
            (out.linear, out.cut_short) = (linear, budget == 0);
            out.stages = premises.given.and_then(|given| given.stages.clone());
            out.guessed = premises.given.and_then(|given| given.guessed);
            return out;
        }
        linear = if now_written == written { found } else { BTreeMap::new() };
        (written, atoms) = (now_written, out.atoms);
    }
    Trace::default()
}
