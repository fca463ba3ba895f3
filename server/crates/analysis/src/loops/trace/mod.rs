//! Executes one iteration of a loop symbolically, callees included, and lists what it touches.
//!
//! The iteration's number is an atom, so each access has an object and a polynomial offset that
//! hold for every iteration. Memory counts as unchanging until a pass finds a write to it; the walk
//! is repeated until the written set stands still.

mod arithmetic;
mod call;
mod entry;
mod environment;
mod expression;
mod inner_loop;
mod machine;
mod memory;
mod state;
mod statement;
mod update;
mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::{BinaryOp, Expr, Loop, Variable, VariableId};
use parlens_syntax::types::{RecordId, Type};
use parlens_syntax::{Name, TokenRange, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::alarm::Alarm;
use super::header::Header;
use super::obstacle::Obstacle;
use super::update::Update;
use crate::algebra::{Atom, Poly};
use crate::diagnostic::Related;
use crate::program::values::Interval;
use crate::program::{FunctionId, Program, Symbol, UnitId};
pub(crate) use state::Control;
use state::{Slot, State};
pub(crate) use value::{AtomInfo, Atoms, Facts, Object, Variation};
use value::{Meaning, Value};

/// The expressions that one pass may evaluate.
const BUDGET: usize = 150_000;
/// Those that it may evaluate once the loop cannot be safe, in search of a better reason.
const AFTERTHOUGHT: usize = 3_000;

/// A token in a function: the name of an access or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Anchor {
    pub function: FunctionId,
    pub token: u32,
}

/// What keeps other threads out while an access runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protection {
    None,
    Critical(Name),
    /// `atomic`, `ordered` or a lock.
    Other,
}

/// A statement that could be part of a reduction.
pub(crate) struct UpdateSite<'a> {
    pub update: Update<'a>,
    /// The whole statement, if the update is one and stands in the loop's own text.
    pub statement: Option<TokenRange>,
}

#[derive(Clone)]
pub(crate) struct Access<'a> {
    pub object: Object,
    pub offset: Poly,
    pub size: Poly,
    pub write: bool,
    pub facts: Facts,
    /// The subscripts' bounds, which C promises.
    pub bounds: Vec<Poly>,
    /// A subscript evidently leaves its row.
    pub overflows: bool,
    pub slab: Option<value::Slab>,
    /// The struct of uncertain layout that it goes through.
    pub view: Option<RecordId>,
    pub in_union: bool,
    /// The lvalue, or the pointer that a library function was given.
    pub expr: &'a Expr,
    pub anchor: Anchor,
    /// The calls that lead here, outermost first.
    pub calls: Rc<[Anchor]>,
    pub lexical: bool,
    /// A read of bytes that this iteration has surely written.
    pub covered: bool,
    pub control: Control,
    pub update: Option<Rc<UpdateSite<'a>>>,
    pub protection: Protection,
    /// It is part of the loop's start value, which is evaluated before any iteration.
    pub in_start: bool,
}

/// A variable from outside the loop, as the first unit to name it declares it.
#[derive(Clone, Copy)]
pub(crate) struct Outer<'a> {
    pub unit: UnitId,
    pub id: VariableId,
    pub variable: &'a Variable,
}

/// The change that each iteration makes to an induction variable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// In elements, for a pointer.
    Constant(i128),
    Variable(VariableId),
    /// `factor` times the trip count of an inner loop: the variable and `plus`, or 0 if that is less.
    Trips {
        id: VariableId,
        plus: i128,
        factor: i128,
    },
}

#[derive(Default)]
pub(crate) struct Trace<'a> {
    pub accesses: Vec<Access<'a>>,
    pub atoms: Atoms,
    pub obstacles: Vec<Obstacle>,
    /// What the rest of the program would notice on threads, even if the iterations are independent.
    pub thread_state: Option<Obstacle>,
    pub variables: BTreeMap<Symbol, Outer<'a>>,
    /// The variable of the loop's function whose value at entry an atom is.
    pub entries: FxHashMap<Atom, VariableId>,
    /// The variable through which each object was first reached.
    pub handles: FxHashMap<Object, VariableId>,
    /// The size of each `Object::Heap`, where it is a constant.
    pub heap_sizes: FxHashMap<u32, i128>,
    /// Variables whose address got into a pointer that the trace lost track of.
    pub lost: FxHashSet<Symbol>,
    /// Pointer variables that outlive the iteration, each with a variable whose address it is given.
    pub holders: FxHashSet<(Symbol, Symbol)>,
    /// The most bytes that the iteration's own arrays and structs take at once, and the arrays of unknown size.
    pub stack: u64,
    pub of_unknown_size: Vec<(String, Alarm)>,
    /// Accumulators that would be reductions, but for an operand that they guard.
    pub guarded: Vec<(&'a Expr, String)>,
    pub linear: BTreeMap<Symbol, Step>,
    /// The variables that every iteration overwrites whole.
    pub always_written: FxHashSet<Symbol>,
    /// The sites that touch objects of the iteration's own.
    pub fresh_sites: FxHashSet<Anchor>,
    /// The number of iterations, if it is a constant.
    pub trip_count: Option<i128>,
    pub always_runs: bool,
    /// Inner loops whose length follows the index.
    pub triangular: bool,
    /// It holds OpenMP directives other than `simd`.
    pub has_directives: bool,
    /// The variables that directives within it make private.
    pub nested_privates: Vec<Name>,
    /// Some of its code could not be followed, and may synchronise.
    pub incomplete: bool,
    /// The walk ended early, so the accesses are not all there.
    pub cut_short: bool,
}

/// The iteration's number, from 0.
pub(crate) const ITERATION: Atom = Atom(1);

/// What earlier passes found to be written in an object.
#[derive(Clone, Default, PartialEq)]
struct Written {
    /// Byte ranges; everything where offsets are not known.
    ranges: Vec<(i128, i128)>,
    /// By a callee or through a pointer, which the text of an inner loop does not show.
    indirectly: bool,
    /// The type, if the object is a scalar variable.
    scalar: Option<Type>,
}

/// The places that control can jump to, each with the state of the jumps so far.
#[derive(Default)]
struct Exits {
    breaks: Vec<Option<State>>,
    continues: Vec<Option<State>>,
    switches: Vec<(Option<State>, bool)>,
    labels: FxHashMap<Name, Option<State>>,
    returned: Option<(State, Value)>,
    pending: Pending,
}

/// How many jumps of each sort are waiting for their target.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pending {
    breaks: usize,
    continues: usize,
    others: usize,
}

struct Frame {
    id: u32,
    function: FunctionId,
    calls: Rc<[Anchor]>,
    exits: Exits,
    entry: Option<State>,
    /// For a recursive call walked with general arguments: the objects that those point into.
    general: Option<Vec<Option<Object>>>,
}

struct Tracer<'a, 'p> {
    program: &'p Program<'a>,
    function: FunctionId,
    traced: &'a Loop,
    header: Header<'a>,
    /// For the audit of an existing pragma: the variables whose value differs between threads.
    per_thread: Option<&'p dyn Fn(VariableId) -> bool>,
    known_written: &'p FxHashMap<Object, Written>,
    known_linear: &'p BTreeMap<Symbol, Step>,
    written: FxHashMap<Object, Written>,
    out: Trace<'a>,
    /// `None` where control cannot reach.
    state: Option<State>,
    frame: Frame,
    callers: Vec<Frame>,
    frames_made: u32,
    entry_values: FxHashMap<Symbol, Value>,
    /// The atoms that stand for an inner loop's trip count, each with that count where it is not negative.
    trip_counts: Vec<(Atom, Poly)>,
    update: Option<(Rc<UpdateSite<'a>>, u32)>,
    protection: Protection,
    in_start: bool,
    /// The indices of inner loops that stay within a range.
    unwrapped: Vec<(Poly, Interval)>,
    /// How many stores to the iteration's own memory there have been.
    own_writes: usize,
    /// The loop's body has an `extern` declaration.
    redeclares: bool,
    needs: environment::Needs,
    budget: usize,
}

/// Traces a loop in canonical form. Without `per_thread`, the first certain obstacle ends the walk.
pub(crate) fn trace<'a>(
    program: &Program<'a>,
    function: FunctionId,
    traced: &'a Loop,
    header: Header<'a>,
    per_thread: Option<&dyn Fn(VariableId) -> bool>,
) -> Trace<'a> {
    let (mut written, mut linear) = (FxHashMap::default(), BTreeMap::new());
    let mut atoms = Atoms::default();
    atoms.counter(Variation::Iteration);
    let redeclares = program.unit(function.unit).slice(traced.tokens).iter().any(|token| token.is("extern"));
    for pass in 0.. {
        let mut tracer = Tracer {
            program,
            function,
            traced,
            header,
            per_thread,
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
            needs: Default::default(),
            budget: BUDGET,
        };
        tracer.iteration();
        if pass == 12 {
            tracer.give_up("what it writes could not be pinned down");
        }
        let found = tracer.inductions();
        let is_last = tracer.budget == 0 || (tracer.written == written && (found.is_empty() || !linear.is_empty()));
        if is_last && tracer.budget > 0 && per_thread.is_none() {
            tracer.check_thread_state();
        }
        let Tracer { written: now_written, mut out, budget, .. } = tracer;
        if is_last {
            (out.linear, out.cut_short) = (linear, budget == 0);
            return out;
        }
        linear = if now_written == written { found } else { BTreeMap::new() };
        (written, atoms) = (now_written, out.atoms);
    }
    Trace::default()
}

impl<'a> Tracer<'a, '_> {
    fn unit(&self) -> &'a Unit {
        self.program.unit(self.frame.function.unit)
    }

    fn anchor(&self, token: u32) -> Anchor {
        Anchor { function: self.frame.function, token }
    }

    /// Records why the loop is not parallel; `why` is given the place, such as "line 12".
    fn obstacle(&mut self, tokens: TokenRange, make: impl FnOnce(&str) -> Obstacle) {
        let unit = self.unit();
        let here = Related::new(unit, tokens, "here");
        let home = self.program.unit(self.function.unit);
        let mut place = here.location.describe(home.file(home.token(self.traced.tokens.start).span.file));
        if !self.frame.calls.is_empty() {
            place = format!("{place}, in `{}`", self.program.function(self.frame.function).name);
        }
        let mut obstacle = make(&place).at(here);
        for call in self.frame.calls.iter() {
            let name = TokenRange::single(call.token.saturating_sub(1));
            obstacle.related.push(Related::new(
                self.program.unit(call.function.unit),
                name,
                "reached through this call",
            ));
        }
        self.out.incomplete |= !obstacle.certain;
        if obstacle.certain && self.per_thread.is_none() {
            (self.budget, self.state) = (0, None);
        } else if !obstacle.certain {
            self.budget = self.budget.min(AFTERTHOUGHT);
        }
        if obstacle.certain || self.out.obstacles.len() < 4 {
            self.out.obstacles.push(obstacle);
        }
    }

    fn give_up(&mut self, why: &str) {
        if self.budget > 0 {
            self.out.obstacles.push(Obstacle::undecided(why));
        }
        (self.budget, self.state, self.out.incomplete) = (0, None, true);
    }

    /// Evaluates a part of the header, which must be the same in every iteration.
    fn header_part(&mut self, expr: &'a Expr, what: &str) -> Value {
        let (first, obstacles) = (self.out.accesses.len(), self.out.obstacles.len());
        let value = self.value(expr);
        let index = Object::Variable(self.program.symbol(self.function.unit, self.header.index));
        let changes = self.out.accesses[first..].iter().any(|access| access.write || access.object == index);
        let varies = self.out.atoms.value_variation(&value) != Variation::Fixed;
        if (changes || varies)
            && self.per_thread.is_none()
            && self.out.obstacles.len() == obstacles
            && self.state.is_some()
        {
            let text = self.unit().text(expr.tokens);
            let changed = |access: &Access| access.write || self.known_written.contains_key(&access.object);
            if changes || self.out.accesses[first..].iter().any(changed) {
                self.obstacle(expr.tokens, |_| {
                    Obstacle::blocked(format!(
                        "its {what} `{text}` may change while it runs, and OpenMP evaluates that once"
                    ))
                });
            } else {
                let advice = "compute it into a variable before the loop";
                self.obstacle(expr.tokens, |_| {
                    Obstacle::undecided(format!("its {what} `{text}` is not known to stay the same")).way_out(advice)
                });
            }
        }
        value
    }

    fn iteration(&mut self) {
        let Header { index, start, comparison, bound, step } = self.header;
        let ty = &self.unit().variable(index).ty;
        let counter = ITERATION;
        self.in_start = true;
        let first = self.header_part(start, "start");
        let first = self.convert(first, &start.ty, ty);
        let first = self.exact_value(first, ty);
        self.in_start = false;
        let limit = self.header_part(bound, "bound");
        let amount = step.amount.map_or(Value::Int(1.into()), |amount| self.header_part(amount, "step"));
        let amount = self.subscript(amount, step.amount.map_or(&Type::INT, |amount| &amount.ty));
        let stride = if step.up { amount } else { -&amount };
        let ascends = self.header.ascends();
        let advance = stride.times(&counter.into()).unwrap_or_else(|| self.out.atoms.fresh(Variation::Data).into());
        let current = self.advanced(first.clone(), &advance, ty);
        let comparison = match comparison {
            BinaryOp::NotEqual if ascends => BinaryOp::Less,
            BinaryOp::NotEqual => BinaryOp::Greater,
            other => other,
        };
        // Whether the index can wrap on its way is for `count` to say.
        let (at_start, limit) = self.compared(comparison, (first, ty), (limit, &bound.ty), None);
        let (runs, in_range) =
            (self.comparison_facts(comparison, &at_start, &limit), self.comparison_facts(comparison, &current, &limit));
        if let (Value::Int(poly), Some(range)) = (&current, ty.range()) {
            self.unwrapped.push((poly.clone(), range));
        }
        self.out.always_runs = matches!(&runs[..], [fact] if self.proves(fact));
        let (slot, Some(mut state)) = (self.slot(index), self.state.take()) else { return };
        state.values.insert(slot, current);
        state.facts.add(if ascends { stride.plus(-1) } else { (-&stride).plus(-1) });
        if let [fact] = &in_range[..] {
            self.out.atoms.info_mut(counter).last = inner_loop::last_value(fact, counter);
            self.out.trip_count =
                self.out.atoms.info(counter).last.as_ref().and_then(Poly::constant).map(|last| (last + 1).max(0));
            state.facts.add(fact.clone());
        }
        self.out.atoms.info(counter).last.clone().iter().for_each(|last| self.note_length(last));
        self.frame.entry = Some(state.clone());
        self.state = Some(state);
        self.frame.exits.continues.push(None);
        self.check_text(self.traced.tokens);
        self.statement(&self.traced.body);
        let continued = self.frame.exits.continues.pop().flatten();
        self.join(continued);
        let Some(state) = &self.state else { return };
        for (&symbol, outer) in &self.out.variables {
            let size = outer.variable.ty.size(&self.program.unit(outer.unit).records);
            if size
                .is_some_and(|size| state.covers(symbol, &Poly::default(), &i128::from(size).into(), &self.out.atoms))
            {
                self.out.always_written.insert(symbol);
            }
        }
    }

    /// The variables that each iteration changes by the same amount.
    fn inductions(&mut self) -> BTreeMap<Symbol, Step> {
        let mut found = BTreeMap::new();
        for (slot, value) in self.state.iter().flat_map(|state| &state.values) {
            let &Slot::Outer(symbol) = slot else { continue };
            let Some(outer) = self.out.variables.get(&symbol) else { continue };
            let carried = self.out.atoms.named(Meaning::Carried(symbol), Variation::Data, |_| Vec::new());
            let records = &self.program.unit(outer.unit).records;
            let change = match value {
                Value::Int(poly) => Some(poly - &carried.into()),
                Value::Pointer(address) if address.object == Object::Pointee(carried) => outer
                    .variable
                    .ty
                    .target()
                    .and_then(|target| target.size(records))
                    .and_then(|size| address.offset.divided(size.into())),
                _ => None,
            };
            let Some(change) = change.map(|change| machine::reduced(&change, &outer.variable.ty)) else { continue };
            let signed = Type::int(outer.variable.ty.size(records).unwrap_or(8).min(8) as u8, true);
            let variable = |value: &Poly| {
                let (_, &id) = self.out.entries.iter().find(|(atom, _)| *value == (**atom).into())?;
                let object = Object::Variable(self.program.symbol(self.function.unit, id));
                let named_here = self.out.accesses.iter().any(|access| access.object == object && access.lexical);
                (named_here && !self.written.contains_key(&object)).then_some(id)
            };
            let trips = |(atom, count): &(Atom, Poly)| {
                let (factor, rest) = change.split(*atom);
                let plus = count.terms().find(|term| term.0.degree() == 0).map_or(0, |term| term.1);
                let id = variable(&count.plus(-plus)).filter(|&id| !self.unit().variable(id).ty.is_unsigned())?;
                (rest == Poly::default()).then_some(Step::Trips {
                    id,
                    plus,
                    factor: factor.constant().filter(|&factor| factor != 0)?,
                })
            };
            let step = (change.constant().map(|step| signed.wrap(step)).filter(|&step| step != 0).map(Step::Constant))
                .or_else(|| variable(&change).map(Step::Variable))
                .or_else(|| self.trip_counts.iter().find_map(trips));
            found.extend(step.map(|step| (symbol, step)));
        }
        found
    }
}
