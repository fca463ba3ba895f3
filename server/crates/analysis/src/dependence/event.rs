//! What a trace meets, other than accesses, that bears on running iterations side by side.

use parlens_syntax::{Name, Unit, Variance};

use crate::facts::ids::Anchor;
use crate::facts::library::HiddenState;
use crate::facts::program::Role;
use crate::place::Spot;

/// A part of a loop's header.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HeaderPart {
    Start,
    Bound,
    Step,
}

/// Why the effect of a called function is not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unseen {
    Unlisted,
    Undeclared,
    Missing,
    Ambiguous,
}

/// What another build reads otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Varying {
    CodeAt,
    CodeBefore,
    Declaration(Name),
}

/// Why a walk ended early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Code,
    Calls,
    Passes,
    /// It had met an obstacle, and looked only a little further.
    Afterthought,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Event {
    /// A call that uses a library's own state.
    Hidden(Name, HiddenState),
    /// A call of `exit`, `longjmp` or their like.
    Leaves(Name),
    /// A call that ends the program with a failure, which two threads must not make together.
    Fails(Name),
    ThreadQuery(Name),
    Lock(Name),
    ThreadLocal(Name),
    /// An access to a `volatile` or atomic object.
    Ordered {
        text: String,
        atomic: bool,
    },
    HeaderChanges(HeaderPart, String),
    HeaderUnsteady(HeaderPart, String),
    PointerCall(String),
    UnseenCall(Name, Unseen),
    UnfollowedCall(Name),
    FlawedCallee(&'static str),
    /// A format that may do more than print.
    Format(Name),
    Alloca,
    LargeFrame(String),
    Cleanup(Name),
    ComputedGoto,
    JumpIntoLoop,
    UnreadableStatement(&'static str),
    UnreadableExpression(String),
    UnknownType(String),
    UnmodelledFlag(String),
    Varies(Varying, Variance),
    /// The program makes `call`, and so depends on a thread's state. `setter` is the loop's call that sets `errno`.
    ThreadState {
        role: Role,
        call: Name,
        setter: Option<Name>,
    },
    Abandoned(Limit),
}

impl Event {
    /// Whether the loop is known not to be parallel as it is written, rather than not known to be.
    pub fn is_certain(&self) -> bool {
        use Event::{Fails, HeaderChanges, Hidden, Leaves, Lock, Ordered, ThreadLocal, ThreadQuery};
        matches!(
            self,
            Hidden(..)
                | Fails(_)
                | Leaves(_)
                | ThreadQuery(_)
                | Lock(_)
                | ThreadLocal(_)
                | Ordered { .. }
                | HeaderChanges(..)
        )
    }

    /// Whether a header that was not found may be the cause.
    pub fn may_lack_header(&self) -> bool {
        match self {
            Event::Varies(_, variance) => !matches!(variance, Variance::OpenMp | Variance::Compiler),
            other => matches!(other, Event::UnreadableExpression(_) | Event::UnknownType(_)),
        }
    }
}

/// An event at its place.
#[derive(Clone, Debug)]
pub(crate) struct Incident {
    pub event: Event,
    pub spot: Option<Spot>,
    /// Its token, and that of the loop's own text which leads there.
    pub anchor: Anchor,
    pub origin: u32,
    /// What kept its unit from being read whole, if that may be the cause.
    pub unread: Vec<String>,
}

/// What kept a unit from being read whole: its missing headers, or else its first problem.
pub(crate) fn unread(unit: &Unit) -> Vec<String> {
    let in_main =
        unit.problems.iter().filter(|problem| !unit.absent.is_empty() && problem.span.file == Default::default());
    unit.problems.first().into_iter().chain(in_main).map(|problem| problem.message.clone()).collect()
}
