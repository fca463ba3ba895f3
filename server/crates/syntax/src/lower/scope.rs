//! What names mean in a scope, and all that the lowering of a unit gives and leaves behind.

use std::ops::Range;

use ustr::{UstrMap, UstrSet};

use crate::dated::Dated;
use crate::ir::{Function, Variable, VariableId};
use crate::types::{Record, RecordId, Type};

#[derive(Default)]
pub(crate) struct Lowered {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub records: Vec<Record>,
    pub system_functions: UstrSet,
    pub named_functions: UstrSet,
    pub history: History,
}

#[derive(Clone)]
pub(super) enum Meaning {
    Variable(VariableId),
    Function(Type),
    Typedef(Type),
    /// An enumerator, with its value if that could be worked out.
    Constant(Option<i128>),
    /// An enumerator that another build may give another value.
    Varying,
}

#[derive(Default)]
pub(super) struct Scope {
    pub names: Dated<Meaning>,
    pub records: Dated<RecordId>,
    pub enumerations: Dated<Type>,
}

/// What one function added to the unit.
#[derive(Clone)]
pub(super) struct Extent {
    /// The number of its item.
    pub date: u32,
    pub first_token: u32,
    pub variables: Range<u32>,
    pub records: Range<u32>,
}

/// What the lowering of a unit leaves behind, each entry with the number of its item.
#[derive(Default)]
pub(crate) struct History {
    pub(super) scope: Scope,
    /// The variables with linkage, which every declaration of the same name denotes.
    pub(super) linked: UstrMap<VariableId>,
    pub(super) extents: Vec<Extent>,
    /// The types and records that a later declaration replaced.
    pub(super) retyped: Vec<(u32, VariableId, Type)>,
    pub(super) completed: Vec<(u32, RecordId, Record)>,
    /// The variables with static storage whose address is taken.
    pub(super) addressed: Vec<(u32, VariableId)>,
    /// The names in system headers whose declarations were not read, since nothing used them.
    pub(super) skipped: UstrSet,
}
