//! What a trace lists: the accesses of an iteration, and what else it has found.

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::{Expr, Variable, VariableId};
use parlens_syntax::types::RecordId;
use parlens_syntax::{Name, TokenRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Atoms, Facts, Object, Slab, Switches, Variation};
use crate::algebra::{Atom, Poly};
use crate::dependence::event::Incident;
use crate::dependence::stages::Stages;
use crate::facts::alarm::Alarm;
use crate::facts::ids::{Anchor, FunctionId, Symbol, UnitId};
use crate::facts::program::Program;
use crate::facts::update::Update;
use crate::place::Spot;

/// What decides whether a point is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Control {
    pub variation: Variation,
    /// A branch decides, and not only the bounds of inner loops.
    pub branched: bool,
}

impl Control {
    /// Whether every iteration comes by here.
    pub fn is_sure(self) -> bool {
        !self.branched && self.variation == Variation::Fixed
    }

    pub fn and(self, other: Control) -> Control {
        Control { variation: self.variation.max(other.variation), branched: self.branched || other.branched }
    }
}

/// What keeps other threads out while an access runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protection {
    None,
    Critical(Name),
    /// `atomic`, and nothing else.
    Atomic,
    /// `ordered`, a lock, or `atomic` within another.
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
    pub slab: Option<Slab>,
    /// The struct of uncertain layout that it goes through.
    pub view: Option<RecordId>,
    pub in_union: bool,
    /// The lvalue, or the pointer that a library function was given.
    pub expr: &'a Expr,
    pub anchor: Anchor,
    /// The calls that lead here, outermost first.
    pub calls: Rc<[Anchor]>,
    /// The counters of the inner loops around it, outermost first.
    pub loops: Rc<[Atom]>,
    pub switches: Switches,
    /// It is part of the header.
    pub in_header: bool,
    pub lexical: bool,
    /// It goes through a pointer that may lead to another object instead.
    pub is_perhaps: bool,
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
#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    /// Any other amount, with its text.
    Spelled(Poly, String),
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

#[derive(Clone, Copy)]
pub(crate) struct View {
    pub variable: VariableId,
    pub object: Object,
    pub is_at_start: bool,
}

/// What matters only if some of an iteration runs ahead of its turn. It is listed with a token of the loop's own text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Note {
    /// It may crash or never end, in an iteration that the loop would not have reached.
    Hazard,
    Allocation,
    /// A call whose whole effect is on its stream, and on the memory that is listed.
    Stream(Anchor, Traffic),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    Input,
    Console,
    File,
}

#[derive(Default)]
pub(crate) struct Trace<'a> {
    pub accesses: Vec<Access<'a>>,
    pub atoms: Atoms,
    /// It has met a size that has a name.
    pub has_sizes: bool,
    /// The first certain one leads.
    pub incidents: Vec<Incident>,
    /// What the rest of the program would notice on threads, even if the iterations are independent.
    pub thread_state: Option<Incident>,
    pub variables: BTreeMap<Symbol, Outer<'a>>,
    /// The variable of the loop's function whose value at entry an atom is.
    pub entries: FxHashMap<Atom, VariableId>,
    /// The variable through which each object was first reached.
    pub handles: FxHashMap<Object, VariableId>,
    /// The size of each `Object::Heap`, where it is known.
    pub heap_sizes: FxHashMap<u32, Poly>,
    /// The pointer variables of the loop's function, with what they lead to when the loop is entered.
    pub views: Vec<View>,
    /// The objects that every iteration touches, each with whether the header does.
    pub sure: FxHashMap<Object, bool>,
    /// The objects whose address is stored, compared or freed, or given to a function that is not followed.
    pub let_go: FxHashSet<Object>,
    /// For each buffer that is given to be a thread's own, how many of its first bytes every iteration writes.
    pub filled: FxHashMap<Object, Poly>,
    /// The switches behind which each incident lies.
    pub switched: Vec<(Anchor, Switches)>,
    /// The calls through a pointer that were not followed, each with the pointer's value if it stays the same.
    pub pointer_calls: Vec<(Anchor, Option<Atom>, &'a Expr)>,
    /// The functions that were entered through a pointer.
    pub pointees: Vec<FunctionId>,
    /// It calls a vector intrinsic that touches memory.
    pub has_vectors: bool,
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
    /// The pointers that trade their values within the loop, and keep them from one iteration to the next.
    pub rotated: FxHashSet<Symbol>,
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
    /// The division of its iterations that it was given, and what was noted only for that.
    pub stages: Option<Stages>,
    pub notes: Vec<(u32, Note)>,
    /// The scalar that it was given to guess.
    pub guessed: Option<Symbol>,
    /// The last stage may leave the loop.
    pub leaves_behind: bool,
    /// In a nest that is given a skew: the index of the inner loop, negated if it falls, and so shifted.
    pub column: Option<Poly>,
    /// The calls that are given to draw from the iteration's own generator.
    pub draws: Vec<(FunctionId, &'a Expr)>,
    /// It was followed only in search of further reasons why the loop is not safe.
    pub is_afterthought: bool,
    /// Some path leads to the end of an iteration.
    pub completes: bool,
    /// The walk ended early, so the accesses are not all there.
    pub cut_short: bool,
}

impl Access<'_> {
    /// The token of the loop's own text that makes it, or that makes the first call on the way to it.
    pub fn origin(&self) -> u32 {
        self.calls.first().unwrap_or(&self.anchor).token
    }

    pub fn spot(&self, program: &Program) -> Spot {
        let unit = program.unit(self.anchor.function.unit);
        Spot {
            text: unit.text(self.expr.tokens).into(),
            by: (self.anchor.token != self.expr.anchor)
                .then(|| unit.text(TokenRange::single(self.anchor.token - 1)).into()),
            within: self.calls.first().map(|_| program.function(self.anchor.function).name),
            ..Spot::of(unit, self.expr.tokens)
        }
    }
}
