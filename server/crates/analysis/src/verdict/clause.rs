//! What a safe loop needs in order to run on threads.

use parlens_syntax::{Name, TokenRange};

use super::claim::Claim;
use crate::dependence::given::Given;
use crate::dependence::trace::Object;
use crate::facts::operator::Operator;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Clause {
    Private,
    /// Private, starting from the value before the loop, leaving the last iteration's, or both.
    Copied {
        first: bool,
        last: bool,
    },
    /// With the array section that follows the name, and the declaration that stands in for the operator.
    Reduction(Operator, String, Option<Declared>),
    Linear(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Share {
    pub object: Object,
    pub name: Name,
    pub clause: Clause,
    /// The size of each thread's copy, if it is an array or a struct.
    pub bytes: u64,
    pub rounds: bool,
    /// The token that declares it, by which clauses are ordered.
    pub token: u32,
}

/// A reduction of the program's own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Declared {
    pub name: String,
    pub pragma: String,
}

/// All that a loop needs to run on threads. Only a safe verdict holds one.
#[derive(Clone, Default)]
pub(crate) struct Parallelisation {
    pub shares: Vec<Share>,
    pub atomics: Vec<(TokenRange, bool)>,
    /// The statics that need `_Atomic`, each with the token before which it goes.
    pub lazy: Vec<(Name, u32)>,
    /// The rest of its edit adds real numbers in another order.
    pub rounds: bool,
    /// How many loops of the nest share the pragma, beyond the first.
    pub collapsed: u32,
    /// The chunk of a dynamic schedule.
    pub dynamic: Option<u64>,
    /// Only the default schedule will do.
    pub keeps_static: bool,
    /// Its iterations are bands of tiles that wait for each other.
    pub is_pipeline: bool,
    /// What the profiled runs have vouched for.
    pub assumed: Vec<Claim>,
    /// What it was traced under.
    pub given: Box<Given>,
    /// The tests of its `if` clause.
    pub conditions: Vec<String>,
    /// Those that test all that it assumes, and those that ask for enough work.
    pub tests_overlap: Vec<String>,
    pub tests_size: Option<String>,
}

impl Share {
    pub fn declared(&self) -> Option<&Declared> {
        if let Clause::Reduction(_, _, declared) = &self.clause { declared.as_ref() } else { None }
    }
}

impl Parallelisation {
    /// Whether it needs the default schedule, as when a thread's copies must see its iterations in order.
    pub fn needs_order(&self) -> bool {
        self.keeps_static || self.shares.iter().any(|share| matches!(share.clause, Clause::Copied { first: true, .. }))
    }
}
