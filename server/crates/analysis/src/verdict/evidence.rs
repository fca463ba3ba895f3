//! Puts a loop's open questions to its profile.
//!
//! A conflict that a run saw always counts. The absence of one counts only if every execution was
//! checked, and the accesses in question ran.

use parlens_profile::{CarriedDependence, DependenceKind, Evidence, LoopRecord, Site};
use rustc_hash::{FxHashMap, FxHashSet};

use super::claim::{Assurance, Gap};
use super::operands::{apart_pairs, pair_names};
use super::overlaps::{Overlaps, RANGES_MET};
use super::sharing::{Doubt, Excuse, Question, Sharing};
use crate::dependence::conflict::{Basis, Conflict};
use crate::dependence::overlap::Distance;
use crate::dependence::trace::{Access, Trace};
use crate::facts::alarm::STACK_ALLOWANCE;
use crate::facts::identity::{LoopRef, Naming};
use crate::place::{At, Spot};

/// Among the reached sites, it says that some executions were answered by earlier ones.
pub fn mark_of_repeats() -> Site {
    Site("(repeats)".into(), 0)
}

/// What the profile holds for a loop.
#[derive(Clone, Copy)]
pub(crate) enum Profiled<'r> {
    Never,
    /// The loop or a callee has changed since.
    Stale,
    Measured(&'r LoopRecord),
}

impl<'r> Profiled<'r> {
    pub fn record(self) -> Option<&'r LoopRecord> {
        match self {
            Profiled::Measured(record) => Some(record),
            Profiled::Never | Profiled::Stale => None,
        }
    }
}

pub(crate) struct Witness<'w, 'a> {
    pub naming: &'w Naming<'w, 'a>,
    pub of: LoopRef<'a>,
    pub trace: &'w Trace<'a>,
}

impl Witness<'_, '_> {
    pub fn site(&self, access: &Access) -> Site {
        self.naming.site(self.of, access.anchor)
    }

    /// A dependence that a run saw, with its ends found in the trace where they can be.
    pub fn conflict_of(&self, seen: &CarriedDependence) -> Conflict {
        let points = [(&seen.earlier, DependenceKind::WriteAfterRead), (&seen.later, DependenceKind::ReadAfterWrite)];
        let accesses = points.map(|(point, reads_in)| {
            self.trace
                .accesses
                .iter()
                .find(|access| access.write == (seen.kind != reads_in) && self.site(access) == point.site)
        });
        let ends = [0, 1].map(|end| match accesses[end] {
            Some(access) => access.spot(self.naming.program),
            None => {
                let at = At::Profiled(points[end].0.file.clone(), points[end].0.line);
                Spot { text: seen.variable.as_str().into(), at, by: None, within: None, calls: Box::default() }
            }
        });
        Conflict {
            kind: seen.kind,
            basis: Basis::Profile,
            variable: seen.variable.as_str().into(),
            object: accesses[0].map(|access| access.object),
            is_scalar: false,
            ends,
            origins: accesses[0].zip(accesses[1]).map(|(earlier, later)| [earlier.origin(), later.origin()]),
            distance: seen.distance,
            vector: vec![Distance::Forward],
        }
    }

    /// The dependences that a run saw and that the clauses do not remove.
    pub fn conflicts<'r>(&self, record: &'r LoopRecord, sharing: &Sharing) -> Vec<&'r CarriedDependence> {
        if record.dependences.is_empty() {
            return Vec::new();
        }
        let excused: FxHashMap<Site, Excuse> =
            sharing.excused.iter().map(|(&anchor, &excuse)| (self.naming.site(self.of, anchor), excuse)).collect();
        let open = sharing
            .questions
            .iter()
            .filter(|question| matches!(question.doubt, Doubt::Overlap(..) | Doubt::Subscripts));
        let open: Vec<_> = open.map(|question| self.sites(question)).collect();
        let counts = |seen: &&CarriedDependence| {
            let (earlier, later) = (&seen.earlier.site, &seen.later.site);
            let needed = Some(if seen.kind == DependenceKind::ReadAfterWrite { &Excuse::All } else { &Excuse::Reuse });
            let asked = open
                .iter()
                .any(|[a, b]| (a.contains(earlier) && b.contains(later)) || (b.contains(earlier) && a.contains(later)));
            asked || excused.get(earlier) < needed || excused.get(later) < needed
        };
        record.dependences.iter().filter(counts).collect()
    }

    /// The most telling of [`Witness::conflicts`] on each variable.
    pub fn telling(&self, record: &LoopRecord, sharing: &Sharing) -> Vec<Conflict> {
        let (mut all, mut named) = (self.conflicts(record, sharing), FxHashSet::default());
        all.sort_by_key(|seen| (seen.kind, &seen.later.site, &seen.earlier.site));
        all.into_iter().filter(|seen| named.insert(&seen.variable)).map(|seen| self.conflict_of(seen)).collect()
    }

    /// An access in question that no run reached, nor any other of the same address.
    fn unreached<'t, 'a>(&self, question: &Question<'t, 'a>, evidence: &Evidence) -> Option<&'t Access<'a>> {
        let ran = |access: &Access| {
            access
                .calls
                .iter()
                .chain([&access.anchor])
                .all(|&anchor| evidence.reached.contains(&self.naming.site(self.of, anchor)))
        };
        let stands_for = |twin: &Access, access: &Access| {
            (twin.object, &twin.offset, &twin.size) == (access.object, &access.offset, &access.size)
                && twin.write >= access.write
        };
        let needed = if matches!(question.doubt, Doubt::Covered) { &question.sides[..1] } else { &question.sides[..] };
        let twins = || question.sides.iter().flatten().filter(|_| !matches!(question.doubt, Doubt::Covered));
        needed
            .iter()
            .flatten()
            .copied()
            .find(|access| !ran(access) && !twins().any(|twin| stands_for(twin, access) && ran(twin)))
    }

    fn sides_met(&self, question: &Question, evidence: &Evidence) -> bool {
        let [mut a, b] = self.sites(question);
        // Each meeting joins two sites that touched an address in turn. Between stages, a third may lie between the sides.
        let joins = |a: &FxHashSet<Site>| {
            evidence
                .meetings
                .iter()
                .flatten()
                .find(|(x, y)| a.contains(x) != a.contains(y) && !b.contains(x) && !b.contains(y))
        };
        while let Some((x, y)) = self.trace.stages.as_ref().and_then(|_| joins(&a)) {
            a.extend([x.clone(), y.clone()]);
        }
        evidence
            .meetings
            .iter()
            .flatten()
            .any(|(x, y)| (a.contains(x) && b.contains(y)) || (b.contains(x) && a.contains(y)))
    }

    fn sites(&self, question: &Question) -> [FxHashSet<Site>; 2] {
        question.sides.each_ref().map(|side| side.iter().map(|access| self.site(access)).collect())
    }

    /// How the runs answered the questions, or why they did not.
    pub fn answer(&self, profiled: Profiled, questions: &[Question]) -> Result<Assurance, Gap> {
        let record = match profiled {
            Profiled::Never => return Err(Gap::Unprofiled),
            Profiled::Stale => return Err(Gap::Stale),
            Profiled::Measured(record) => record,
        };
        let evidence = record.evidence.as_ref().ok_or(Gap::Unchecked)?;
        if let Some(gap) = evidence.gaps.first() {
            return Err(if gap == RANGES_MET { Gap::RangesMet } else { Gap::Unfollowed(gap.to_string()) });
        } else if evidence.executions == 0 {
            return Err(Gap::NotReached);
        } else if record.most_iterations < 2 {
            return Err(Gap::OneIteration);
        }
        let pairs = apart_pairs(self.naming.program, self.of, self.trace, questions);
        let names = pairs.map(|pairs| pair_names(self.naming.program.unit(self.of.function.unit), &pairs));
        let apart = if names.is_some_and(|names| names.is_subset(&evidence.apart_pairs)) { evidence.apart } else { 0 };
        let claims = questions.iter().map(|question| question.claim.clone()).collect();
        let assurance =
            Assurance { claims, iterations: evidence.iterations, by_allocation: apart >= evidence.executions };
        if assurance.by_allocation {
            return Ok(assurance);
        } else if !self.naming.covers_constants(self.of, &record.key)
            || !(self.trace.pointees.is_empty() || Naming::covers_targets(&record.key))
        {
            return Err(Gap::UnknownConstants);
        } else if !Overlaps::are_answered(self.naming, self.of, self.trace, questions, evidence) {
            return Err(Gap::OtherRanges);
        } else if evidence.watched + apart < evidence.executions {
            return Err(Gap::PartlyChecked);
        }
        let is_reached = |anchor| evidence.reached.contains(&self.naming.site(self.of, anchor));
        let has_repeats = evidence.reached.contains(&mark_of_repeats());
        for question in questions {
            let is_refuted = match question.doubt {
                _ if question.strict && evidence.meetings.is_none() => return Err(Gap::Unchecked),
                _ if question.strict => self.sides_met(question, evidence),
                Doubt::RunsOnce => record.empty_executions > 0,
                Doubt::Iterations(most) => record.most_iterations > most,
                Doubt::Alarm(alarm) if !is_reached(alarm.raised) && (has_repeats || !is_reached(alarm.quiet)) => {
                    return Err(Gap::NeverChecked);
                }
                Doubt::Alarm(alarm) => is_reached(alarm.raised),
                Doubt::ArraySize => record.largest_array > STACK_ALLOWANCE,
                Doubt::Overlap(..) | Doubt::Subscripts | Doubt::Covered => false,
            };
            if is_refuted {
                return Err(Gap::Refuted(question.claim.clone()));
            } else if let Some(access) = self.unreached(question, evidence) {
                return Err(Gap::AccessNotReached(access.spot(self.naming.program)));
            }
        }
        Ok(assurance)
    }
}
