//! The questions of a loop that the ranges of its addresses can answer.

use std::collections::BTreeSet;
use std::hash::Hasher;

use fnv::FnvHasher;
use parlens_profile::{Evidence, Site};

use super::sharing::{Doubt, Question};
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::ids::Anchor;

/// The name of no function.
const MARK: &str = "(ranges)";

/// What a run checks in place of each access, once a loop is warm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overlaps {
    /// Pairs of groups of accesses, whose ranges must be apart in each execution.
    pub sides: Vec<[Vec<Anchor>; 2]>,
    /// A digest of them. Among the reached sites, it says that the evidence answers only these questions.
    pub mark: Site,
}

impl Overlaps {
    /// `None` if some question needs each access.
    pub(crate) fn of(naming: &Naming, of: LoopRef, questions: &[Question]) -> Option<Overlaps> {
        let (mut sides, mut named) = (Vec::new(), BTreeSet::new());
        for question in questions {
            match question.doubt {
                Doubt::Overlap(..) => {}
                Doubt::Subscripts | Doubt::Covered => return None,
                Doubt::RunsOnce | Doubt::Iterations(_) | Doubt::ArraySize | Doubt::Alarm(_) => continue,
            }
            let pair = question.sides.each_ref().map(|side| Vec::from_iter(side.iter().map(|one| one.anchor)));
            named.insert(BTreeSet::from(
                pair.each_ref().map(|side| BTreeSet::from_iter(side.iter().map(|&one| naming.site(of, one)))),
            ));
            sides.push(pair);
        }
        // Any loop can be watched by its ranges, and one without pairs needs no more than its counts.
        sides.extend(sides.is_empty().then(Default::default));
        let mut hasher = FnvHasher::default();
        for side in named.iter().flatten() {
            side.iter().for_each(|site| hasher.write(&[site.0.as_bytes(), &site.1.to_le_bytes()].concat()));
            hasher.write_u8(0);
        }
        Some(Overlaps { sides, mark: Site(format!("{MARK}{:x}", hasher.finish()), 0) })
    }

    /// Whether each run either checked every access, or the ranges of just these questions.
    pub(crate) fn are_answered(naming: &Naming, of: LoopRef, questions: &[Question], evidence: &Evidence) -> bool {
        let mut marks = evidence.reached.iter().filter(|site| site.0.starts_with(MARK));
        marks.all(|mark| Overlaps::of(naming, of, questions).is_some_and(|own| own.mark == *mark))
    }
}
