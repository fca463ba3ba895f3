//! What a [`Program`](super::Program) keeps of its answers. Each is worked out in the file of its question.

use std::cell::OnceCell;

use parlens_syntax::flow::NodeId;
use parlens_syntax::ir::{Expr, VariableId};
use parlens_syntax::{Name, TokenRange};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::function_set::FunctionSet;
use crate::facts::header::Stride;
use crate::facts::ids::{FunctionId, Symbol, UnitId};

/// A call, and the function that holds it.
pub(super) type CallSite<'a> = (FunctionId, &'a Expr);

#[derive(Default)]
pub(super) struct Calls<'a> {
    pub by_name: FxHashMap<FunctionId, Vec<CallSite<'a>>>,
    /// The functions whose address is taken.
    pub taken: FunctionSet,
    /// The other functions whose address is taken, each with a unit that does so.
    pub foreign: Vec<(UnitId, Name)>,
    /// The calls that may run code which they do not name.
    pub open: Vec<(CallSite<'a>, Opening)>,
    /// The library calls that use state which each thread has for itself.
    pub stateful: Vec<(Role, CallSite<'a>)>,
}

/// What a call may run without naming it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Opening {
    Nothing,
    /// Any function whose address is taken.
    Pointers,
    /// Those, and any that another file can name.
    Externals,
}

/// The code during which some functions may run.
#[derive(Default)]
pub(super) struct Ancestry {
    pub functions: FunctionSet,
    /// The least opening through which one of them can be called.
    pub opening: Option<Opening>,
}

/// The address of a variable, or the value of a pointer parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Address(Symbol),
    Parameter(Symbol),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Consumed,
    Stored,
    Passed(FunctionId, Symbol),
    /// Given to a local pointer, which is followed as a parameter is.
    Copied(Symbol),
}

#[derive(Default)]
pub(super) struct Uses {
    pub fates: FxHashMap<Source, Vec<Fate>>,
    /// How often each variable is assigned by name, its initialiser aside.
    pub assignments: FxHashMap<Symbol, u32>,
    /// The variables that code which could not be read names.
    pub unreadable: FxHashSet<Symbol>,
    /// The functions that name each variable with static storage.
    pub users: FxHashMap<Symbol, Vec<FunctionId>>,
}

/// The assignments and initialisers in one function, by the variable that they set or set a part of.
pub(super) type Stores<'a> = FxHashMap<Symbol, Vec<Store<'a>>>;

#[derive(Clone, Copy)]
pub(super) enum Store<'a> {
    Value(&'a Expr),
    Step(Stride<'a>),
    Other,
}

/// What the searches in one function have found, so that a function with many loops is not searched for each.
#[derive(Default)]
pub(super) struct Searched<'a> {
    pub function: Option<FunctionId>,
    /// The nodes that name each variable.
    pub naming: OnceCell<FxHashMap<VariableId, Vec<NodeId>>>,
    /// The nodes from which a read of each variable can be reached.
    pub live: FxHashMap<VariableId, FxHashSet<NodeId>>,
    pub definitions: FxHashMap<(VariableId, NodeId), Option<&'a Expr>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Reach(Symbol),
    Assignments(Symbol),
    /// With the variable as its unit names it, whatever its linkage.
    Values(Symbol),
    IsComplete(UnitId),
    /// Which functions have their address taken.
    Taken,
    Constant(UnitId, VariableId),
    Rows(UnitId, Cell),
    /// One that any edit may answer otherwise.
    Everything,
    Dependant(Role, FunctionId),
    /// With the function that writes it, and the tokens there whose reads do not count.
    IsReadElsewhere(Symbol, FunctionId, TokenRange),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Errno,
    /// A use of `errno` in a function that sets it first. Starting threads may set it, whatever the loop does.
    ClearedErrno,
    /// Sets the rounding mode or the traps, or reads the exception flags.
    FloatingPoint,
    /// Reads the exception flags. The end of a region may clear them, whatever the loop does.
    ExceptionFlags,
    Locale,
    Fork,
}

/// The size of the numbers in the rows of a table, and whether they are real.
pub(crate) type Cell = (u8, bool);
