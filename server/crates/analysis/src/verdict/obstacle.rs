//! Why a loop gets no pragma.

use parlens_syntax::{Name, TokenRange, Unit};

use super::claim::{Claim, Gap};
use crate::dependence::conflict::{Basis, Conflict};
use crate::dependence::event::{Event, Incident};
use crate::facts::header::Form;
use crate::facts::operator::Operator;
use crate::facts::shape::Jump;
use crate::place::Spot;

/// What keeps a loop from threads, from the easiest to restructure to the hardest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hindrance {
    #[default]
    None,
    /// Iterations reuse storage, but pass no value on.
    Reuse,
    /// Output, a library's state, or code that was not followed.
    Effects,
    /// It does the same work again: its body does not use its index.
    Repetition,
    /// A value flows from one iteration to the next, through a scalar or through memory.
    Scalar,
    Flow,
    /// It has no OpenMP form, or is too large to follow.
    Form,
}

impl Hindrance {
    pub const WORDS: [&str; 7] =
        ["none", "reused storage", "side effects", "repeated work", "a carried scalar", "a carried value", "its form"];
}

/// How OpenMP may count other iterations than C runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Miscount {
    WideBound,
    WrapsBeforeBound,
    NarrowerThanBound,
    Wraps,
    StepsPastEnd,
    TooLong,
    UnsignedStep,
    AtLimit,
    OtherPointee,
}

/// Why the updates of a variable have no exact reduction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Inexact {
    NanReplaces,
    NanAtStart,
    Type(Operator),
}

/// Why a safe loop cannot be given its pragma.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoPlace {
    HasPragma,
    InParallelCode,
    RunsOpenMp,
    OtherPragma,
    InMacro,
    PragmaWithOtherFlags,
    CapturedWord(Name),
    OtherLines,
    /// The edited text did not pass the gate.
    Rejected,
}

#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    /// Its function could not be read.
    Flaw(&'static str),
    /// With the cause, and what kept the unit from being read whole.
    UnreadableHeader(Unreadable, Vec<String>),
    Form(Form),
    Jump {
        word: Name,
        enters: bool,
        spot: Box<Spot>,
    },
    Incident(Box<Incident>),
    /// The body changes the index, or else uses it where a thread's copy would not be seen.
    IndexUsed {
        index: Name,
        write: bool,
        spot: Box<Spot>,
    },
    IndexShared(Name),
    Miscount(Name, Miscount),
    Conflict(Box<Conflict>),
    Inexact(String, Inexact),
    Unanswered(Vec<Claim>, Box<Gap>),
    NoPlace(NoPlace),
    /// Its stages cannot run apart.
    OutOfOrder,
    /// It is in a header, and needs other clauses in each unit.
    Disagreement,
    /// The editor has not had the time for it yet.
    Postponed,
}

/// What was not understood in a loop's header.
#[derive(Clone, Debug)]
pub(crate) enum Unreadable {
    Expression(String),
    TypeOf(String),
    Syntax,
}

impl Obstacle {
    pub fn of_jump(unit: &Unit, jump: &Jump) -> Obstacle {
        let token = jump.stmt.tokens.start;
        Obstacle::Jump {
            word: unit.token(token).text,
            enters: jump.enters,
            spot: Spot::of(unit, TokenRange::single(token)).into(),
        }
    }

    /// Whether the loop is known not to be parallel, rather than not known to be.
    pub fn is_certain(&self) -> bool {
        match self {
            Obstacle::Form(form) => !matches!(form, Form::Enumeration(_)),
            Obstacle::Incident(incident) => incident.event.is_certain(),
            Obstacle::Conflict(conflict) => conflict.basis != Basis::Partial,
            other => matches!(other, Obstacle::Jump { .. } | Obstacle::IndexUsed { .. } | Obstacle::OutOfOrder),
        }
    }

    pub fn event(&self) -> Option<&Event> {
        if let Obstacle::Incident(incident) = self { Some(&incident.event) } else { None }
    }

    pub fn conflict(&self) -> Option<&Conflict> {
        if let Obstacle::Conflict(conflict) = self { Some(conflict) } else { None }
    }

    pub fn spots_mut(&mut self) -> &mut [Spot] {
        match self {
            Obstacle::Jump { spot, .. } | Obstacle::IndexUsed { spot, .. } => std::slice::from_mut(spot),
            Obstacle::Incident(incident) => incident.spot.as_mut_slice(),
            Obstacle::Conflict(conflict) => &mut conflict.ends,
            Obstacle::Unanswered(_, gap) => match &mut **gap {
                Gap::AccessNotReached(spot) => std::slice::from_mut(spot),
                _ => &mut [],
            },
            _ => &mut [],
        }
    }
}

/// Why scratch space cannot simply be private.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unprivate {
    Indirect,
    NamedBy(Name),
    Aliased,
    FlexibleArray,
    ConstMember,
    TooLarge,
}

/// A change that is known to remove an obstacle.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WayOut {
    /// Give each iteration its own scratch space.
    Scratch(Option<Unprivate>),
    /// Record which iteration set a variable last.
    LastIndex,
    /// Accumulate this lvalue through a local variable.
    Local(String),
    /// Evaluate this operand before the accumulator that guards it.
    TestFirst(String),
    PrefixSum,
    Split,
    Copy,
    Counted,
    Index,
    SplitOutput,
    OwnGenerator,
    OwnPosition,
    Flag,
    /// There is none: each iteration needs what an earlier one made.
    Sequential,
}
