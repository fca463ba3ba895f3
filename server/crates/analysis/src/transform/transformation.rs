//! What every transformation has.

use crate::dependence::given::Given;
use crate::rewrite::draft::Draft;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;
use crate::wording::phrase::page;

/// How a transformation takes part in the plan for a loop.
#[derive(Clone, Copy)]
pub(crate) struct Remedy {
    /// Whether it removes this obstacle. It must be cheap.
    pub removes: fn(&Case, &Obstacle) -> bool,
    /// For one whose effect shows only in a new trace: adds what it would make true, so as to remove this obstacle.
    /// It then writes for all that the last trace is given.
    pub suppose: Option<fn(&Case, &Obstacle, &mut Given)>,
    /// For one that restructures the whole loop: the ways in which it could, best first. They are tried if the others leave
    /// an obstacle.
    pub recast: Option<fn(&Case) -> Vec<Given>>,
    /// Whether it improves any plan for this loop, even one that has no obstacle.
    pub improves: fn(&Case) -> bool,
    /// For one that only a measurement can prefer to a safe loop's own plan: the name of its edit, if it applies.
    pub rivals: fn(&Case) -> Option<&'static str>,
    /// Adds its part, for all the obstacles that it removes. `None` if the text does not allow that.
    pub write: fn(&Case, &mut Draft) -> Option<()>,
}

impl Remedy {
    /// One that nothing calls for yet.
    pub const fn new(write: fn(&Case, &mut Draft) -> Option<()>) -> Remedy {
        Remedy { removes: |_, _| false, suppose: None, recast: None, improves: |_| false, rivals: |_| None, write }
    }
}

#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Transformation {
    /// It never changes.
    pub id: &'static str,
    pub(crate) source: &'static str,
    /// `None` for one that a rule asks for by name.
    pub(crate) remedy: Option<Remedy>,
}

impl Transformation {
    /// Its page, in Markdown.
    pub fn page(&self) -> String {
        page(self.id, self.source)
    }
}
