//! An edit of several loops, or of one that is not safe by itself, which only a measurement can justify.

use parlens_syntax::Name;

use super::scale::Scale;
use crate::place::Location;
use crate::rewrite::proposal::Proposal;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Venture {
    /// It has a [form](Proposal::form).
    pub fix: Proposal,
    /// The text of its loop, or of the loops that follow each other from there.
    pub extent: Location,
    /// The share of the run that it puts on threads or reorders.
    pub share: f64,
    pub scale: Scale,
    /// It adds floating-point numbers in another order.
    pub rounds: bool,
    /// It changes the order of the work, and so may gain more than its threads do.
    pub reorders: bool,
    /// What is only known from the profiled runs, as a clause.
    pub assumption: Option<String>,
    /// The variables with static storage that its threads share.
    pub(crate) globals: Vec<Name>,
    /// The one that it makes `threadprivate`.
    pub(crate) per_thread: Option<Name>,
    /// The token at which its last loop ends.
    pub(crate) end: u32,
    pub(crate) callees: crate::facts::function_set::FunctionSet,
}

impl Venture {
    /// Whether another makes all its edits, and more.
    pub fn is_part_of(&self, other: &Venture) -> bool {
        let (own, all) = (&self.fix.edits, &other.fix.edits);
        own.len() < all.len() && own.iter().all(|edit| all.iter().any(|one| one.is_same(edit)))
    }

    /// Whether it would give each thread its own copy of a variable that the other's threads must share.
    pub fn spoils(&self, other: &Venture) -> bool {
        self.per_thread.is_some_and(|name| other.globals.contains(&name) && other.per_thread != Some(name))
    }
}
