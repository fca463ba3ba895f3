//! What a walk leaves behind: each access, with all that decides who can make another at the same time.

use std::rc::Rc;

use parlens_syntax::{Name, Pragma};

use super::fault::{Guard, Touch, UnsafeCall, Within};
use super::value::{Cell, Condition, Object, Taint};
use crate::algebra::{Atom, Poly};
use crate::facts::ids::Anchor;

/// One execution of a construct or a branch: its place, and how often the thread had been there.
pub(super) type Instance = (Anchor, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lock {
    Atomic,
    Critical(Name),
    Ordered(Option<Instance>),
    Reduction,
    /// A lock of a library, or an item of `mutexinoutset`. Without an address it may be any.
    Mutex {
        at: Option<Cell>,
        is_read: bool,
    },
}

impl Lock {
    pub fn excludes(self, other: Lock) -> bool {
        match (self, other) {
            (Lock::Mutex { at: a, is_read: x }, Lock::Mutex { at: b, is_read: y }) => {
                !(x && y) && (a == b || a.is_none() || b.is_none())
            }
            (Lock::Reduction, Lock::Atomic) | (Lock::Atomic, Lock::Reduction) => true,
            _ => self == other,
        }
    }

    pub fn guard(self) -> Guard {
        match self {
            Lock::Atomic => Guard::Atomic,
            Lock::Critical(name) => Guard::Critical(name),
            Lock::Ordered(_) => Guard::Ordered,
            Lock::Reduction => Guard::Reduction,
            Lock::Mutex { is_read: true, .. } => Guard::ReadLock,
            Lock::Mutex { .. } => Guard::Lock,
        }
    }
}

/// The iteration of a loop with a directive.
#[derive(Default)]
pub(super) struct Iteration {
    /// Two iterations that agree in all of these run on one thread.
    pub keys: Vec<Poly>,
    /// The counts and the chunk of a static schedule. Loops that agree in these give a thread the same iterations.
    pub schedule: Option<Vec<Option<i128>>>,
    /// What holds of the iterations that a static schedule gives this thread. `None` if that is not known.
    pub owned: Option<Vec<Poly>>,
    /// The size of the team is fixed, so that `owned` is all that can happen.
    pub is_pinned: bool,
    /// What is still sure of the count if the bound is a guess.
    pub modest: Vec<Poly>,
}

pub(super) enum Part {
    Single,
    Section(usize),
    Iteration(Iteration),
}

/// The part of a work-sharing construct that a thread is in.
pub(super) struct Share<'a> {
    pub instance: Instance,
    pub construct: Within<'a>,
    pub part: Part,
}

/// A loop whose iterations run at once although one thread meets it: `simd` or `taskloop`.
pub(super) struct Lanes {
    pub iteration: Iteration,
    /// The atoms and objects from these on are an iteration's own.
    pub first_atom: Atom,
    pub first_object: Object,
    pub is_simd: bool,
    pub safe_length: Option<i128>,
}

#[derive(Clone, Default)]
pub(super) struct Context<'a> {
    pub conditions: Vec<Condition>,
    pub doubt: Taint,
    /// The arm that was taken of each choice whose outcome is not known.
    pub forks: Vec<(Instance, u32)>,
    pub locks: Vec<Lock>,
    pub share: Option<Rc<Share<'a>>>,
    pub lanes: Vec<Rc<Lanes>>,
    /// The running task within its thread, 0 for the implicit one, with its construct.
    pub strand: usize,
    pub task: Option<Within<'a>>,
    /// For each task, how much of it is known to be over.
    pub clock: Vec<u32>,
    /// Since the last barrier the thread may have waited for another, in a way that is not modelled.
    pub has_waited: bool,
    pub has_locked: bool,
    /// The iteration has passed an `ordered` section.
    pub has_ordered: bool,
    /// Not every thread of the team comes here.
    pub is_divergent: bool,
    /// There is no team, or one of a single thread.
    pub is_alone: bool,
    /// New tasks run at once.
    pub is_final: bool,
}

pub(super) struct Access<'a> {
    pub touch: Touch<'a>,
    pub object: Object,
    pub offset: Poly,
    pub bytes: i128,
    pub is_guessed: bool,
    /// Its thread has read this very cell as a signal.
    pub is_signal: bool,
    pub thread: usize,
    pub phase: u32,
    /// How many of its thread's [`Point`]s lie before it.
    pub step: usize,
    /// The statement before which its task could wait for its children.
    pub item: Option<Within<'a>>,
    pub context: Rc<Context<'a>>,
}

/// A call with hidden state, which is a fault if it has a rival.
pub(super) struct Pending<'a> {
    pub call: UnsafeCall<'a>,
    pub context: Rc<Context<'a>>,
    pub thread: usize,
    pub phase: u32,
}

/// A place that all threads pass, and where they do not wait.
#[derive(Clone, Copy)]
pub(super) enum Point<'a> {
    Nowait(Within<'a>, &'a Pragma),
    /// Before a statement or after it, with its depth among blocks.
    Gap {
        at: Within<'a>,
        is_after: bool,
        depth: usize,
    },
}
