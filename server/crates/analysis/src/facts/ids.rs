//! The names of a program's units, functions, variables and tokens.

use parlens_syntax::Name;
use parlens_syntax::ir::VariableId;

use super::library::Effect;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId {
    pub unit: UnitId,
    pub index: usize,
}

/// A variable of the program. The same external variable is equal in every unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Symbol {
    Internal(UnitId, VariableId),
    External(Name),
}

/// What a name that is called stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    Defined(FunctionId),
    Library(Effect),
    /// A system header declares it, but its effect is not listed.
    Unlisted,
    Missing,
    Ambiguous,
}

/// A token in a function: the name of an access or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Anchor {
    pub function: FunctionId,
    pub token: u32,
}
