//! An edit on its way from a transformation to the gate.

use std::sync::Arc;

use parlens_syntax::{Name, Unit};

use super::edit;
use super::fix::{Edit, Titled};
use crate::dependence::given::Given;
use crate::place::Location;
use crate::verdict::claim::Claim;

/// The one change of results that a user can allow.
pub const NEW_RANDOM_NUMBERS: &str = "new-random-numbers";

/// What must hold of the edited program, besides that nothing in it is worse.
#[derive(Clone, Debug)]
pub(crate) enum Goal {
    Harmless,
    /// The loop with this keyword has a directive with which it is safe, if these claims hold. Its text must make true what is given.
    Parallel(Location, Vec<Claim>, Box<Given>),
    /// It has the canonical form, and can be planned anew.
    Canonical(Location),
    /// Its threads no longer race on this variable.
    Unraced(Location, Name),
    /// The diagnostic with this code is gone from this place.
    Mends(&'static str, Location),
}

/// An edit that a transformation has written. Only the [`Gate`](crate::Gate) gives out its text.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub(crate) title: String,
    pub(crate) edits: Vec<Edit>,
    pub(crate) transformations: Vec<&'static str>,
    /// What tells it from the same transformation's other edits at this place.
    pub(crate) parameters: Vec<u32>,
    pub(crate) goal: Goal,
    /// The names that it declares anew on purpose, for code that it leaves as it is.
    pub(crate) shadows: Vec<Name>,
    pub(crate) changes: Option<&'static str>,
    pub(crate) form: Option<String>,
    pub(crate) is_serial: bool,
    /// The iterations of its loop that stay together on one thread.
    pub(crate) grain: u64,
    /// Only the outermost of its loop's recursive executions starts threads.
    pub(crate) starts_at_root: bool,
    /// Real numbers may be added in another order, beyond what its loop's clauses do.
    pub(crate) rounds: bool,
}

impl Proposal {
    /// `None` if two edits overlap, or if they are not all in one file.
    pub(crate) fn new(id: &'static str, title: impl Into<String>, edits: Vec<Edit>) -> Option<Proposal> {
        let is_in_one_file = edits.windows(2).all(|pair| Arc::ptr_eq(&pair[0].location.file, &pair[1].location.file));
        Proposal::across_files(vec![id], title.into(), edits).filter(|_| is_in_one_file)
    }

    pub(crate) fn across_files(
        transformations: Vec<&'static str>,
        title: String,
        edits: Vec<Edit>,
    ) -> Option<Proposal> {
        let edits = edit::ordered(edits)?;
        Some(Proposal {
            title,
            edits,
            transformations,
            parameters: Vec::new(),
            goal: Goal::Harmless,
            shadows: Vec::new(),
            changes: None,
            form: None,
            is_serial: false,
            grain: 1,
            starts_at_root: false,
            rounds: false,
        })
    }

    pub(crate) fn with(self, goal: Goal) -> Proposal {
        Proposal { goal, ..self }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// The name of the change that it makes to the program's results on purpose, which the user must allow.
    pub fn changes(&self) -> Option<&'static str> {
        self.changes
    }

    /// What tells it from the other edits of its loop, where their pragmas do not.
    pub fn form(&self) -> Option<&str> {
        self.form.as_deref()
    }

    /// Whether it speeds a loop up without threads.
    pub fn is_serial(&self) -> bool {
        self.is_serial
    }

    /// Whether it changes the rounding of real numbers where its loop's own edit would not.
    pub fn rounds(&self) -> bool {
        self.rounds
    }

    /// Where its first edit is.
    pub fn location(&self) -> Option<&Location> {
        self.edits.first().map(|edit| &edit.location)
    }

    /// The ids of the transformations that wrote it.
    pub fn transformations(&self) -> &[&'static str] {
        &self.transformations
    }

    /// A name for it among the edits at its place, which lasts from one release to the next.
    pub fn key(&self) -> String {
        self.parameters.iter().fold(self.transformations.join("+"), |key, parameter| format!("{key}:{parameter}"))
    }

    /// Whether the two make the same change.
    pub fn is_same(&self, other: &Proposal) -> bool {
        self.edits.len() == other.edits.len() && self.edits.iter().zip(&other.edits).all(|(a, b)| a.is_same(b))
    }
}

/// Where the keyword at a token is written.
pub(crate) fn keyword(unit: &Unit, token: u32) -> Location {
    Location::of_span(unit, unit.token(token).expansion)
}

impl Titled for Proposal {
    fn title(&self) -> &str {
        &self.title
    }
}
