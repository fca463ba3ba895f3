//! The questions of a loop that the ranges of its addresses can answer, and the accesses that the others need.

use std::collections::BTreeSet;
use std::hash::Hasher;

use fnv::FnvHasher;
use parlens_profile::{Evidence, Site};
use rustc_hash::FxHashSet;

use super::sharing::{Doubt, Question, by_object};
use crate::dependence::trace::Trace;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::ids::Anchor;

/// The name of no function.
const MARK: &str = "(ranges)";
/// Ranges pay only if at most one site in so many must be checked all the same.
const SITES_PER_EXACT: usize = 3;

/// The gap of a loop whose ranges did not answer, as profiles store it.
pub const RANGES_MET: &str =
    "its pointers came to share a range of addresses late in the run, where only `--full` checks each access";

/// What a run checks in place of each access, once a loop is warm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overlaps {
    /// Pairs of groups of accesses, whose ranges must be apart in each execution.
    pub sides: Vec<[Vec<Anchor>; 2]>,
    /// The accesses that are still checked one by one.
    pub exact: Vec<Anchor>,
    /// A digest of them. Among the reached sites, it says that the evidence answers only these questions.
    pub mark: Site,
}

/// The sites that questions of subscripts are about. With any site come all those of each written object that it touches, so
/// that no store to what it reads goes unseen.
fn exact_sites(trace: &Trace, questions: &[Question]) -> FxHashSet<Anchor> {
    let needs_each = |question: &&Question| match question.doubt {
        Doubt::Subscripts | Doubt::Covered => true,
        Doubt::Overlap(..) | Doubt::RunsOnce | Doubt::Iterations(_) | Doubt::ArraySize | Doubt::Alarm(_) => false,
    };
    let asked = questions.iter().filter(needs_each).flat_map(|question| question.sides.iter().flatten());
    let mut sites = FxHashSet::from_iter(asked.map(|one| one.anchor));
    let mut rest = Vec::from_iter(by_object(trace).into_values().filter(|all| all.iter().any(|one| one.write)));
    while let Some(at) = rest.iter().position(|all| all.iter().any(|one| sites.contains(&one.anchor))) {
        sites.extend(rest.swap_remove(at).iter().map(|one| one.anchor));
    }
    sites
}

impl Overlaps {
    /// `None` if the questions need too many of the accesses.
    pub(crate) fn of(naming: &Naming, of: LoopRef, trace: &Trace, questions: &[Question]) -> Option<Overlaps> {
        let exact = exact_sites(trace, questions);
        let in_memory = trace.accesses.iter().filter(|one| one.expr.variable().is_none()).map(|one| &one.anchor);
        (SITES_PER_EXACT * exact.len() <= FxHashSet::from_iter(in_memory.chain(&trace.fresh_sites)).len())
            .then_some(())?;
        let (mut sides, mut named) = (Vec::new(), BTreeSet::new());
        for question in questions.iter().filter(|question| matches!(question.doubt, Doubt::Overlap(..))) {
            let pair = question.sides.each_ref().map(|side| Vec::from_iter(side.iter().map(|one| one.anchor)));
            named.insert(BTreeSet::from(
                pair.each_ref().map(|side| BTreeSet::from_iter(side.iter().map(|&one| naming.site(of, one)))),
            ));
            sides.push(pair);
        }
        // Any loop can be watched by its ranges, and one without pairs needs no more than its counts.
        sides.extend(sides.is_empty().then(Default::default));
        let mut hasher = FnvHasher::default();
        // No pair has an empty side, so this one cannot be taken for a question of overlap.
        let checked = BTreeSet::from_iter(exact.iter().map(|&one| naming.site(of, one)));
        named.extend((!exact.is_empty()).then(|| BTreeSet::from([BTreeSet::new(), checked])));
        for side in named.iter().flatten() {
            side.iter().for_each(|site| hasher.write(&[site.0.as_bytes(), &site.1.to_le_bytes()].concat()));
            hasher.write_u8(0);
        }
        Some(Overlaps {
            sides,
            exact: exact.into_iter().collect(),
            mark: Site(format!("{MARK}{:x}", hasher.finish()), 0),
        })
    }

    /// Whether each run either checked every access, or the ranges of just these questions.
    pub(crate) fn are_answered(
        naming: &Naming,
        of: LoopRef,
        trace: &Trace,
        questions: &[Question],
        evidence: &Evidence,
    ) -> bool {
        let mut marks = evidence.reached.iter().filter(|site| site.0.starts_with(MARK));
        marks.all(|mark| Overlaps::of(naming, of, trace, questions).is_some_and(|own| own.mark == *mark))
    }
}
