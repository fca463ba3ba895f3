//! Puts a loop's open questions to its profile.
//!
//! A conflict that a run saw always counts. The absence of one counts only if every execution was
//! checked, and the accesses in question ran.

use parlens_profile::{CarriedDependence, DependenceKind, Evidence, LoopRecord, Site};
use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::{self, End};
use super::obstacle::Obstacle;
use super::sharing::{Doubt, Excuse, Question, STACK_ALLOWANCE, Sharing};
use super::trace::{Access, Trace};
use crate::diagnostic::describe_line;
use crate::identity::{LoopRef, Naming};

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

/// "a, b and c", or the first few and how many more.
pub(crate) fn listing(mut items: Vec<String>) -> String {
    let mut seen = FxHashSet::default();
    items.retain(|item| seen.insert(item.clone()));
    if items.len() > 5 {
        let more = items.drain(4..).count();
        items.push(format!("{more} more such things"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub(crate) fn claims(questions: &[Question]) -> String {
    listing(questions.iter().map(|question| question.claim.clone()).collect())
}

impl Witness<'_, '_> {
    pub fn site(&self, access: &Access) -> Site {
        self.naming.site(self.of, access.anchor)
    }

    fn home(&self) -> &parlens_syntax::SourceFile {
        let unit = self.naming.program.unit(self.of.function.unit);
        unit.file(unit.token(self.of.found.tokens.start).span.file)
    }

    pub fn describe(&self, seen: &CarriedDependence) -> Obstacle {
        let end = |point: &parlens_profile::AccessPoint, write: bool| match self
            .trace
            .accesses
            .iter()
            .find(|access| access.write == write && self.site(access) == point.site)
        {
            Some(access) => End::of(self.naming.program, access, self.home()),
            None => End {
                text: seen.variable.clone(),
                place: describe_line(&point.file, point.line, self.home()),
                related: None,
            },
        };
        let earlier = end(&seen.earlier, seen.kind != DependenceKind::WriteAfterRead);
        let later = end(&seen.later, seen.kind != DependenceKind::ReadAfterWrite);
        let obstacle = conflict::describe(seen.kind, &seen.variable, earlier, later, seen.distance);
        Obstacle { why: format!("in the profiled run {}", obstacle.why), ..obstacle }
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

    /// The most telling of [`Witness::conflicts`].
    pub fn conflict(&self, record: &LoopRecord, sharing: &Sharing) -> Option<Obstacle> {
        let all = self.conflicts(record, sharing);
        let seen = all.iter().min_by_key(|seen| (seen.kind, &seen.later.site, &seen.earlier.site))?;
        let flows = all.iter().any(|seen| seen.kind == DependenceKind::ReadAfterWrite);
        let reread = all.iter().any(|seen| seen.kind == DependenceKind::WriteAfterWrite)
            && seen.kind == DependenceKind::WriteAfterRead;
        let advice = format!(
            "if `{}` is a scratch buffer, move it inside the loop, so that each iteration has its own",
            seen.variable
        );
        Some(Obstacle { way_out: (!flows && reread).then_some(advice), ..self.describe(seen) })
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
        let [a, b] = self.sites(question);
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
    pub fn answer(&self, profiled: Profiled, questions: &[Question]) -> Result<String, Obstacle> {
        let open = |why: &str, advice: &str| {
            Obstacle::undecided(format!("it is parallel only if {}, {why}", claims(questions))).way_out(advice)
        };
        let all_overlaps = questions.iter().all(|question| matches!(question.doubt, Doubt::Overlap(..)));
        let record = match profiled {
            Profiled::Never if all_overlaps => {
                return Err(open(
                    "which the source does not show",
                    "run `parlens profile`, or declare the pointers `restrict`",
                ));
            }
            Profiled::Never => return Err(open("which the source does not show", "run `parlens profile`")),
            Profiled::Stale => {
                return Err(open("and it has changed since it was profiled", "run `parlens profile` again"));
            }
            Profiled::Measured(record) => record,
        };
        let better_input = "profile with an input that reaches it";
        let evidence = record
            .evidence
            .as_ref()
            .ok_or_else(|| open("which the profile did not check", "run `parlens profile` again"))?;
        if let Some(gap) = evidence.gaps.first() {
            return Err(open(&format!("and {gap}"), "remove `.parlens/profile.json`, and profile a run without that"));
        }
        if evidence.executions == 0 {
            return Err(open("and no profiled run reached it", better_input));
        }
        if record.most_iterations < 2 {
            return Err(open("and no profiled run took it past one iteration", "profile with a larger input"));
        }
        let pairs = super::watch::apart_pairs(self.naming.program, self.of, self.trace, questions);
        let names =
            pairs.map(|pairs| super::watch::pair_names(self.naming.program.unit(self.of.function.unit), &pairs));
        let apart = if names.is_some_and(|names| names.is_subset(&evidence.apart_pairs)) { evidence.apart } else { 0 };
        let (executions, iterations) = (evidence.executions, evidence.iterations);
        if apart >= executions {
            return Ok(format!(
                "they were in separate allocations at every entry, for all {iterations} profiled iterations"
            ));
        }
        if !self.naming.covers_constants(self.of, &record.key) {
            return Err(open(
                "and the profile does not say which constants it ran with",
                "run `parlens profile` again",
            ));
        }
        if evidence.watched + apart < executions {
            return Err(open(
                "which the profile did not check throughout",
                "remove `.parlens/profile.json`, and run `parlens profile` again",
            ));
        }
        let is_reached = |anchor| evidence.reached.contains(&self.naming.site(self.of, anchor));
        for question in questions {
            match (&question.doubt, self.unreached(question, evidence)) {
                _ if question.strict && evidence.meetings.is_none() => {
                    return Err(open("which the profile did not check", "run `parlens profile` again"));
                }
                _ if question.strict && self.sides_met(question, evidence) => {
                    return Err(open("and in the profiled run they did overlap", "give each its own memory"));
                }
                (Doubt::RunsOnce(advice), _) if record.empty_executions > 0 => {
                    return Err(open("and in the profiled run it did not", advice));
                }
                (&Doubt::Iterations(most), _) if record.most_iterations > most => {
                    return Err(open("and in the profiled run it did not", "declare the index with a wider type"));
                }
                (Doubt::Alarm(alarm, advice), _) if is_reached(alarm.raised) => {
                    return Err(open("and in the profiled run that did not hold", advice));
                }
                (Doubt::Alarm(alarm, _), _) if !is_reached(alarm.quiet) => {
                    return Err(open("and no profiled run checked that", better_input));
                }
                (Doubt::ArraySize, _) if record.largest_array > STACK_ALLOWANCE => {
                    return Err(open("and in the profiled run it was too large", "allocate it inside the loop"));
                }
                (_, Some(access)) => {
                    let end = End::of(self.naming.program, access, self.home());
                    let obstacle =
                        open(&format!("and no profiled run reached `{}` ({})", end.text, end.place), better_input);
                    return Err(Obstacle { related: end.related.into_iter().collect(), ..obstacle });
                }
                _ => {}
            }
        }
        Ok(format!("all {iterations} profiled iterations were checked, and none conflicted"))
    }
}
