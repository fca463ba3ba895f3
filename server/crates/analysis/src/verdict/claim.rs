//! What a loop assumes beyond its source, and how far the profile bears that out.

use parlens_syntax::Name;

use crate::place::Spot;

/// Why a loop must have an iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Emptiness {
    IndexRead(Name),
    BoundConverted,
    DistanceOverflows,
    StepDivides,
}

/// Something that must hold and that the source does not show. The texts name variables.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Claim {
    /// What is written does not overlap the other.
    Apart(String, String),
    /// No other iteration touches what this access writes.
    Untouched(String),
    /// The same for a struct whose layout is not modelled.
    UntouchedRecord(String),
    /// Each iteration writes the parts that it reads.
    Covered(Name),
    RunsOnce(Emptiness),
    /// The type of this index can count the iterations.
    Countable(Name),
    ArrayFits(String),
    CopyFits(Name),
    NoNan(String),
}

/// Why the profile does not vouch for a loop's claims.
#[derive(Clone, Debug)]
pub(crate) enum Gap {
    Unprofiled,
    Stale,
    Unchecked,
    /// The run did something that the profiler cannot follow.
    Unfollowed(String),
    /// Its ranges of addresses met after they had taken over, or were kept for other questions.
    RangesMet,
    OtherRanges,
    NotReached,
    OneIteration,
    UnknownConstants,
    PartlyChecked,
    Refuted(Claim),
    NeverChecked,
    AccessNotReached(Spot),
    /// A loop that is blocked anyway is not checked.
    Moot,
}

/// How the profiled runs vouched for the claims of an `observed` loop.
#[derive(Clone, Debug)]
pub(crate) struct Assurance {
    pub claims: Vec<Claim>,
    pub iterations: u64,
    /// Its pointers were in separate allocations, so no access had to be watched.
    pub by_allocation: bool,
}
