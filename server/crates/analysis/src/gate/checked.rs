//! What comes out of the gate.

use std::ops::Deref;

use parlens_syntax::Name;

use crate::rewrite::fix::Fix;
use crate::rewrite::patch::Patch;
use crate::rewrite::proposal::Proposal;

/// An edit that has passed the [`Gate`](crate::Gate). Nothing else makes one:
///
/// ```compile_fail
/// let fix = parlens_analysis::Fix { title: String::new(), edits: Vec::new() };
/// let forged = parlens_analysis::Checked { fix, key: String::new() };
/// ```
#[derive(Clone, Debug)]
pub struct Checked {
    pub(super) fix: Fix,
    pub(super) key: String,
    pub(super) changes: Option<&'static str>,
}

impl Checked {
    pub(super) fn of(proposal: &Proposal) -> Checked {
        Checked {
            fix: Fix { title: proposal.title.clone(), edits: proposal.edits.clone() },
            key: proposal.key(),
            changes: proposal.changes(),
        }
    }

    /// As [`Proposal::changes`].
    pub fn changes(&self) -> Option<&'static str> {
        self.changes
    }

    /// As [`Proposal::key`].
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl Deref for Checked {
    type Target = Fix;

    fn deref(&self) -> &Fix {
        &self.fix
    }
}

/// Checked edits, joined into the new text of each file. A proposal cannot be among them:
///
/// ```compile_fail
/// fn skip(proposal: &parlens_analysis::Proposal) {
///     parlens_analysis::Changes::default().add(proposal);
/// }
/// ```
#[derive(Default)]
pub struct Changes<'c>(Patch<'c>);

impl<'c> Changes<'c> {
    /// Adds an edit unless it collides with an earlier one, and tells whether it did.
    pub fn add(&mut self, checked: &'c Checked) -> bool {
        self.0.add(checked)
    }
}

impl<'c> Deref for Changes<'c> {
    type Target = Patch<'c>;

    fn deref(&self) -> &Patch<'c> {
        &self.0
    }
}

/// Why the gate holds an edit back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rejection {
    /// The edited text cannot be read as well as the original.
    Unreadable,
    /// This name would come to mean another variable.
    Captured(Name),
    /// The edited loop is not safe, for this reason.
    Unsafe(String),
    /// It has a fault with this code that the original has not.
    NewFault(&'static str),
    /// The fault that it should mend is still there.
    Unmended,
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Rejection::Unreadable => write!(f, "the edited text could not be read"),
            Rejection::Captured(name) => write!(f, "`{name}` would come to mean another variable"),
            Rejection::Unsafe(why) => write!(f, "after the edit {why}"),
            Rejection::NewFault(code) => write!(f, "the edit would bring in a `{code}` fault"),
            Rejection::Unmended => write!(f, "the fault would remain after the edit"),
        }
    }
}

impl std::error::Error for Rejection {}

impl<'c> FromIterator<&'c Checked> for Changes<'c> {
    fn from_iter<I: IntoIterator<Item = &'c Checked>>(all: I) -> Self {
        let mut changes = Changes::default();
        all.into_iter().for_each(|one| _ = changes.add(one));
        changes
    }
}

/// Some proposals that have passed the gate, each with its edit.
#[derive(Clone, Default)]
pub struct Admitted(pub(super) Vec<(Proposal, Checked)>);

impl Admitted {
    pub fn get(&self, proposal: &Proposal) -> Option<&Checked> {
        self.0.iter().find(|known| known.0.is_same(proposal)).map(|known| &known.1)
    }

    pub fn add(&mut self, more: Admitted) {
        self.0.extend(more.0);
    }
}
