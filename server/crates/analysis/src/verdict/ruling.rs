//! What is decided of a loop, in a form that outlives its trace.

use std::sync::Arc;

use parlens_syntax::Name;

use super::claim::Assurance;
use super::clause::Parallelisation;
use super::obstacle::{Hindrance, Obstacle, WayOut};
use crate::facts::ids::FunctionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Independent for every input, from the source alone.
    Proven,
    /// The source leaves something open, and no iteration of the profiled runs conflicted.
    Observed,
    /// Not decided.
    Unknown,
    /// A conflict was seen or is evident, or the loop has no OpenMP form.
    Blocked,
}

impl Verdict {
    pub const ALL: [Verdict; 4] = [Verdict::Proven, Verdict::Observed, Verdict::Unknown, Verdict::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Verdict::Proven => "proven",
            Verdict::Observed => "observed",
            Verdict::Unknown => "unknown",
            Verdict::Blocked => "blocked",
        }
    }
}

/// An obstacle, with what is known to remove it.
#[derive(Clone, Debug)]
pub(crate) struct Hurdle {
    pub obstacle: Obstacle,
    pub way_out: Option<WayOut>,
    /// The id of the transformation that removes it.
    pub removed_by: Option<&'static str>,
}

#[derive(Clone)]
pub(crate) struct Ruling {
    pub verdict: Verdict,
    /// Empty exactly when the verdict is safe. The first decides between `blocked` and `unknown`.
    pub hurdles: Arc<[Hurdle]>,
    /// Present exactly when the verdict is `observed`.
    pub assurance: Option<Assurance>,
    /// Present exactly when the verdict is safe.
    pub parallel: Option<Parallelisation>,
    /// Known only for a profiled loop.
    pub hindrance: Hindrance,
    pub trip_count: Option<u64>,
    pub triangular: bool,
    /// It holds or calls OpenMP code.
    pub has_directives: bool,
    /// The functions that it calls through pointers.
    pub pointees: Box<[FunctionId]>,
    /// The variables with static storage that a loop names, if it can run on threads.
    pub globals: Arc<[Name]>,
}

impl From<Obstacle> for Ruling {
    fn from(obstacle: Obstacle) -> Ruling {
        Ruling {
            verdict: if obstacle.is_certain() { Verdict::Blocked } else { Verdict::Unknown },
            hurdles: Arc::new([Hurdle { obstacle, way_out: None, removed_by: None }]),
            assurance: None,
            parallel: None,
            hindrance: Hindrance::Form,
            trip_count: None,
            triangular: false,
            has_directives: false,
            pointees: Box::default(),
            globals: Arc::default(),
        }
    }
}
