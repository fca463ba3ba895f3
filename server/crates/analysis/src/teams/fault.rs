//! What the audit finds, from the source or from a profiled run.

use parlens_syntax::ir::{Expr, Stmt, VariableId};
use parlens_syntax::{Name, Pragma};

use crate::facts::ids::{Anchor, FunctionId};
use crate::facts::library::HiddenState;
use crate::facts::program::Program;

/// A statement, in the function that holds it.
#[derive(Clone, Copy)]
pub(crate) struct Within<'a> {
    pub function: FunctionId,
    pub stmt: &'a Stmt,
}

impl Within<'_> {
    pub fn is(self, other: Within) -> bool {
        std::ptr::eq(self.stmt, other.stmt)
    }
}

/// The innermost protection of an access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Guard {
    None,
    Atomic,
    /// With its name, which may be empty.
    Critical(Name),
    Lock,
    ReadLock,
    Ordered,
    /// The access is the one by which a `reduction` clause adds a thread's part.
    Reduction,
}

/// One side of a race.
#[derive(Clone, Copy)]
pub(crate) struct Touch<'a> {
    pub function: FunctionId,
    /// The lvalue, or the library call that reaches the memory.
    pub expr: &'a Expr,
    pub write: bool,
    pub guard: Guard,
    /// It is a statement that every thread runs, and it stores the same value in each.
    pub is_replicated: bool,
}

impl Touch<'_> {
    pub fn anchor(&self) -> Anchor {
        Anchor { function: self.function, token: self.expr.anchor }
    }
}

/// Who makes the two accesses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rivals {
    Threads,
    /// The iterations of the loop whose keyword is there.
    Iterations(Anchor),
    Sections,
    Tasks,
    Lanes,
    /// A `mergeable` task and its parent.
    Merged,
}

/// What would put the two accesses in the order of the sequential program.
#[derive(Clone, Copy)]
pub(crate) enum Cure<'a> {
    /// This directive without its `nowait`.
    Wait(FunctionId, &'a Pragma),
    /// A barrier before a statement, or after it.
    Barrier(Within<'a>, bool),
    Taskwait(Within<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    /// In the order of the sequential program.
    pub touches: [Touch<'a>; 2],
    pub rivals: Rivals,
    pub cure: Option<Cure<'a>>,
}

impl Pair<'_> {
    pub fn anchors(&self) -> [(Anchor, bool); 2] {
        let mut both = self.touches.map(|touch| (touch.anchor(), touch.write));
        both.sort_unstable();
        both
    }
}

/// The races of one region on one object.
pub(crate) struct Race<'a> {
    pub region: Within<'a>,
    pub variable: String,
    /// The object is that variable itself, and not what it points to.
    pub is_named: bool,
    /// Never empty.
    pub pairs: Vec<Pair<'a>>,
    /// It is a scalar that is always set before it is read, within this construct.
    pub scratch: Option<(VariableId, Within<'a>)>,
    /// Only a profiled run shows it.
    pub is_seen: bool,
}

/// A read of a private copy that nothing has set.
pub(crate) struct Unset<'a> {
    pub read: Touch<'a>,
    pub variable: VariableId,
    pub construct: Within<'a>,
    pub pragma: &'a Pragma,
}

/// A call with hidden state that several threads can make at once.
#[derive(Clone)]
pub(crate) struct UnsafeCall<'a> {
    pub function: FunctionId,
    pub call: &'a Expr,
    pub name: Name,
    pub state: HiddenState,
    /// The calls that lead to it from the region.
    pub chain: Vec<Anchor>,
    /// The loop whose iterations make it.
    pub shared_loop: Option<Within<'a>>,
}

#[derive(Default)]
pub(crate) struct Faults<'a> {
    pub races: Vec<Race<'a>>,
    pub unset: Vec<Unset<'a>>,
    pub calls: Vec<UnsafeCall<'a>>,
    /// The work-sharing loops whose iterations wait for one another by hand, or that a schedule keeps in chunks. The
    /// dependences of their iterations need be no races.
    pub paced: Vec<Anchor>,
}

impl<'a> Faults<'a> {
    /// Adds the faults that are not known already, since regions may share a callee.
    pub fn absorb(&mut self, other: Faults<'a>) {
        for race in other.races {
            if !self.races.iter().flat_map(|known| &known.pairs).any(|known| known.anchors() == race.pairs[0].anchors())
            {
                self.races.push(race);
            }
        }
        for unset in other.unset {
            if !self.unset.iter().any(|known| known.construct.is(unset.construct) && known.variable == unset.variable) {
                self.unset.push(unset);
            }
        }
        for call in other.calls {
            if !self.calls.iter().any(|known| std::ptr::eq(known.call, call.call)) {
                self.calls.push(call);
            }
        }
        self.paced.extend(other.paced);
    }
}

/// The variable through which an access reaches memory.
pub(crate) fn variable_name(program: &Program, touch: &Touch) -> String {
    let unit = program.unit(touch.function.unit);
    let lvalue = touch.expr.direct_call().and_then(|call| call.1.first()).unwrap_or(touch.expr);
    lvalue.root().map_or_else(|| unit.text(lvalue.tokens), |id| unit.variable(id).name.to_string())
}
