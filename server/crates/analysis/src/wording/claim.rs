//! Words what a loop assumes, and what the profile says to that.

use parlens_syntax::SourceFile;

use super::phrase::{listing, place};
use crate::verdict::claim::{Assurance, Claim, Emptiness, Gap};
use crate::verdict::clause::{Parallelisation, Share};
use crate::verdict::overlaps::RANGES_MET;

fn claim(claim: &Claim) -> String {
    match claim {
        Claim::Apart(written, other) if written == other => format!("the parts of `{written}` do not overlap"),
        Claim::Apart(written, other) => format!("`{written}` does not overlap `{other}`"),
        Claim::Untouched(text) => format!("no other iteration touches what `{text}` writes"),
        Claim::UntouchedRecord(name) => {
            format!("no other iteration touches what one writes of `{name}`, whose layout is not modelled")
        }
        Claim::Covered(name) => format!("each iteration writes the parts of `{name}` that it reads"),
        Claim::RunsOnce(why) => {
            let why = match why {
                Emptiness::IndexRead(name) => &format!("`{name}` is read after it"),
                Emptiness::BoundConverted => "OpenMP compares its bound in the type of its index",
                Emptiness::DistanceOverflows => "the distance from its start to its bound can overflow otherwise",
                Emptiness::StepDivides => "OpenMP divides by its step even if it does not",
            };
            format!("the loop runs at least once, since {why}")
        }
        Claim::Countable(name) => format!("the distance from its start to its bound fits the type of `{name}`"),
        Claim::ArrayFits(name) => format!("`{name}` fits each thread's stack"),
        Claim::CopyFits(name) => format!("a copy of `{name}` fits each thread's stack"),
        Claim::NoNan(name) => format!("no value that is compared with `{name}` is a NaN"),
    }
}

fn claims(all: &[Claim]) -> String {
    listing(all.iter().map(claim).collect())
}

pub(super) fn ignoring_nan(name: &str) -> String {
    format!("write `if (x > {name}) {name} = x` or its like, which ignores a NaN")
}

fn refuted(claim: &Claim) -> String {
    match claim {
        Claim::RunsOnce(Emptiness::IndexRead(_)) => "it did not; set the index after the loop".into(),
        Claim::RunsOnce(_) => "it did not; put the loop under an `if` that skips it when it is empty".into(),
        Claim::Countable(_) => "it did not; declare the index with a wider type".into(),
        Claim::ArrayFits(_) => "that did not hold; allocate it with `malloc`".into(),
        Claim::NoNan(name) => format!("that did not hold; {}", ignoring_nan(name)),
        Claim::CopyFits(_) => "it was too large; allocate it inside the loop".into(),
        _ => "they did overlap; give each its own memory".into(),
    }
}

pub(super) fn unanswered(all: &[Claim], gap: &Gap, home: &SourceFile) -> String {
    const AGAIN: &str = "run `parlens profile` again";
    const REACHING: &str = "profile with an input that reaches it";
    let why = match gap {
        Gap::Moot => return format!("the source does not show that {}", claims(all)),
        Gap::Unprofiled if all.iter().all(|claim| matches!(claim, Claim::Apart(..))) => {
            "which the source does not show; run `parlens profile`, or declare the pointers `restrict`".into()
        }
        Gap::Unprofiled => "which the source does not show; run `parlens profile`".into(),
        Gap::Stale => format!("and it has changed since it was profiled; {AGAIN}"),
        Gap::Unchecked => format!("which the profile did not check; {AGAIN}"),
        Gap::RangesMet => format!("and {RANGES_MET}; {AGAIN} with `--fresh --full`"),
        Gap::OtherRanges => format!(
            "and only the ranges of its addresses were checked, for another form of it; {AGAIN} with `--fresh --full`"
        ),
        Gap::Unfollowed(what) => format!("and {what}; remove `.parlens/profile.json`, and profile a run without that"),
        Gap::NotReached => format!("and no profiled run reached it; {REACHING}"),
        Gap::OneIteration => "and no profiled run took it past one iteration; profile with a larger input".into(),
        Gap::UnknownConstants => {
            format!("and the profile does not say which constants it ran with, or which functions; {AGAIN}")
        }
        Gap::PartlyChecked => {
            format!("which the profile did not check throughout; remove `.parlens/profile.json`, and {AGAIN}")
        }
        Gap::Refuted(claim) => format!("and in the profiled run {}", refuted(claim)),
        Gap::NeverChecked => format!("and no profiled run checked that; {REACHING}"),
        Gap::AccessNotReached(spot) => {
            format!("and no profiled run reached `{}` ({}); {REACHING}", spot.text, place(spot, home))
        }
    };
    format!("it is parallel only if {}, {why}", claims(all))
}

pub(crate) fn assumption(assurance: &Assurance) -> String {
    format!("assumes that {}", claims(&assurance.claims))
}

/// How a loop is known to be safe.
pub(crate) fn safety(assurance: Option<&Assurance>) -> String {
    let Some(assurance @ Assurance { iterations, by_allocation, .. }) = assurance else {
        return "its iterations are independent for every input".into();
    };
    let how = match by_allocation {
        true => format!("they were in separate allocations at every entry, for all {iterations} profiled iterations"),
        false => format!("all {iterations} profiled iterations were checked, and none conflicted"),
    };
    format!("{}: {how}", assumption(assurance))
}

/// What the user should know beyond the verdict.
pub(crate) fn caveats(parallel: &Parallelisation) -> String {
    let rounded: Vec<String> =
        parallel.shares.iter().filter(|share| share.rounds).map(|share| format!("`{}`", share.name)).collect();
    let mut caveats = String::new();
    if !rounded.is_empty() {
        caveats += &format!("; the floating-point reduction of {} changes rounding", listing(rounded));
    }
    if parallel.rounds {
        caveats += "; adding up the copies changes floating-point rounding";
    }
    if !parallel.atomics.is_empty() {
        let rounds = if parallel.atomics.iter().any(|atomic| atomic.1) {
            ", whose order changes floating-point rounding"
        } else {
            ""
        };
        caveats += &format!("; its updates also need `#pragma omp atomic`{rounds}");
    }
    for Share { name, .. } in parallel.shares.iter().filter(|share| share.declared().is_some()) {
        caveats += &format!("; `{name}` also needs a `declare reduction`");
    }
    if !parallel.tests_overlap.is_empty() {
        caveats +=
            "; its `if` clause tests at run time that the pointers do not overlap, so it is safe for every input";
    }
    if parallel.tests_size.is_some() {
        caveats += "; its `if` clause keeps short calls on one thread";
    }
    for (name, _) in &parallel.lazy {
        caveats += &format!("; `{name}` is set on first use, so it also needs C11's `_Atomic`");
    }
    caveats
}
