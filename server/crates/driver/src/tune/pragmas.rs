//! The pragmas that are worth measuring, and the hot loops that have none.
//!
//! The best loop of each nest comes first, then the edits that reorder work, then the other levels, then other schedules. So a budget
//! that runs out costs only the refinements.

use parlens_analysis::proposed::{Findings, LoopFinding, Prospect, Variant, Venture};
use parlens_analysis::{Admitted, Proposal, Verdict};
use parlens_runner::measure::Site;

use super::report::{Loop, PragmaFacts, Unfit};
use super::round::{Entry, LEAST_SAVING};

use crate::paths::Place;

/// The share of the run from which a loop's other schedule is tried too.
const SCHEDULE_SHARE: f64 = 0.15;
/// The same for its edits that change the order of the work, and the part of its time that one without threads is expected to save.
const REORDER_SHARE: f64 = 0.03;
const SERIAL_SAVING: f64 = 0.3;
/// An outer loop comes before an inner one if it is expected to save this much of what that does. It starts its
/// threads less often, and each keeps to one part of the data, which the estimate does not see.
const NEARLY: f64 = 0.9;
/// An edit that the estimate rejects is not tried either if its threads would meet more often than this.
const MOST_MEETINGS: f64 = 2_000.0;
/// The share of the run from which a blocked loop is explained.
const HOT: f64 = 0.1;

/// The least share of the run that a loop must be expected to save. Such loops matter only together, and cost no run of their own.
pub(super) const SMALL_SAVING: f64 = 0.002;
/// The share of the run from which a venture is tried.
pub(super) const LEAST_VENTURE: f64 = 0.02;

/// A loop, with its venture if the edit is one.
#[derive(Clone, Copy)]
pub(super) struct Aim<'f>(&'f LoopFinding, Option<&'f Venture>);

type Pragma<'f> = Entry<'f, Aim<'f>>;

impl Aim<'_> {
    fn covers(self, other: &LoopFinding) -> bool {
        self.0.encloses(other) || self.1.is_some_and(|venture| self.0.rules_out(venture, other))
    }

    fn share(self) -> f64 {
        self.1.map_or(self.0.share(), |venture| venture.share)
    }
}

pub(super) fn nested(a: Aim, b: Aim) -> bool {
    std::ptr::eq(a.0, b.0)
        || a.covers(b.0)
        || b.covers(a.0)
        || a.0.clashes_with(b.0)
        || a.1.zip(b.1).is_some_and(|(a, b)| a.spoils(b) || b.spoils(a))
}

pub(super) fn facts(aim: Aim) -> PragmaFacts {
    PragmaFacts { share: aim.share(), assumption: aim.1.map_or(aim.0.assumption(), |own| own.assumption.clone()) }
}

/// The ventures that are worth measuring, the largest first. Those with one extent are the forms of one edit.
fn ventures<'f>(findings: &'f Findings, admitted: &'f Admitted, threads: u32) -> Vec<Pragma<'f>> {
    let (mut all, count) = (Vec::<Pragma>::new(), findings.loops.len());
    for (number, found) in findings.loops.iter().enumerate() {
        let is_fit = |own: &&Venture| {
            own.share >= LEAST_VENTURE
                && (threads > 1 || own.fix.is_serial())
                && found.location.file.path.is_file()
                && !found.encloses(found)
        };
        let entry = |venture: &'f Venture| {
            let (place, form, extent) = (Place::of(&found.location), venture.fix.form()?, &venture.extent);
            let is_own = found.statement().is_some_and(|own| own.bytes == extent.bytes);
            let first = found.ventures.iter().position(|own| own.extent.bytes == extent.bytes)?;
            let saving = if venture.fix.is_serial() {
                SERIAL_SAVING
            } else {
                1.0 - 1.0 / venture.scale.pieces.min(threads.into())
            };
            Some(Entry {
                subject: Aim(found, Some(venture)),
                key: found.measured.as_ref().map(|record| &record.key),
                fix: admitted.get(&venture.fix)?,
                form: form.into(),
                name: format!("{place} {form}"),
                place,
                stored_as: form,
                saving: venture.share * saving,
                rounds: venture.rounds,
                family: if is_own { number } else { number + count * (first + 1) },
                site: Some(Site::new(extent.clone(), true, venture.fix.is_serial()).scaling(venture.scale, false)),
            })
        };
        all.extend(found.ventures.iter().filter(is_fit).filter_map(entry));
    }
    // A clock around such a part would not show what it costs the loops beside it.
    let wholes = Vec::from_iter(all.iter().filter_map(|entry| entry.subject.1));
    all.retain(|entry| !wholes.iter().any(|whole| entry.subject.1.is_some_and(|own| own.is_part_of(whole))));
    all.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    all
}

/// Whether the program has OpenMP code of its own, which the flag that a pragma needs would switch on too.
pub(super) fn uses_openmp(findings: &Findings) -> bool {
    let mut files: Vec<_> = findings.loops.iter().map(|found| &found.location.file).collect();
    files.dedup_by(|a, b| a.path == b.path);
    findings.loops.iter().any(|found| found.already_parallel)
        || files.iter().any(|file| file.tokens().iter().any(|token| token.is("omp") || token.is("_OPENMP")))
}

/// The pragmas to try, and the safe loops that ran and get none. Exact results are not given up for a rival of an exact edit,
/// unless the user's command judges them or another edit rounds anyway.
pub(super) fn shortlist<'f>(
    findings: &'f Findings,
    admitted: &'f Admitted,
    threads: u32,
    is_verified: bool,
) -> (Vec<Pragma<'f>>, Vec<(Loop, Unfit)>) {
    let (mut planned, mut schedules, mut left) = (Vec::new(), Vec::new(), Vec::new());
    let rounds = |own: &Prospect| own.rounds && own.saving(threads) >= Some(SMALL_SAVING);
    let may_round = is_verified || findings.loops.iter().flat_map(|found| &found.prospect).any(rounds);
    for (family, found) in findings.loops.iter().enumerate() {
        let Some(prospect) = &found.prospect else { continue };
        // An edit of another form may pay where the pragma would not.
        let is_other = |fix: &Proposal| {
            fix.is_serial() || (threads > 1 && fix.form().is_some() && found.scale(fix).meetings < MOST_MEETINGS)
        };
        let of_serial =
            prospect.variants.iter().any(|variant| is_other(&variant.fix)).then(|| found.share() * SERIAL_SAVING);
        let of_threads = prospect.saving(threads).filter(|&saving| saving >= SMALL_SAVING);
        match of_threads.or(of_serial.filter(|&saving| saving >= LEAST_SAVING)) {
            _ if !found.location.file.path.is_file() => left.push((Loop::of(found), Unfit::Generated)),
            _ if found.encloses(found) => left.push((Loop::of(found), Unfit::Recursive)),
            None if threads == 1 => left.push((Loop::of(found), Unfit::OneThread)),
            None => left.push((Loop::of(found), Unfit::TooSmall)),
            Some(saving) => {
                let place = Place::of(&found.location);
                let entry = |variant: &'f Variant| {
                    Some(Entry {
                        subject: Aim(found, None),
                        place: place.clone(),
                        key: found.measured.as_ref().map(|record| &record.key),
                        fix: admitted.get(&variant.fix)?,
                        form: variant.schedule.to_string(),
                        name: format!("{place} {}", variant.schedule),
                        stored_as: &variant.pragma,
                        saving,
                        site: found.statement().map(|own| {
                            Site::new(own, variant.fix.form().is_some(), variant.fix.is_serial())
                                .scaling(found.scale(&variant.fix), found.fills)
                        }),
                        rounds: prospect.rounds || variant.fix.rounds() || variant.fix.changes().is_some(),
                        family,
                    })
                };
                let mut entries = prospect
                    .variants
                    .iter()
                    .filter(|variant| of_threads.is_some() || is_other(&variant.fix))
                    .filter(|variant| may_round || prospect.rounds || !variant.fix.rounds())
                    .filter_map(entry);
                planned.extend(entries.next());
                schedules.extend(entries.filter(|entry| {
                    found.share()
                        >= if entry.site.as_ref().is_some_and(|site| site.reorders) {
                            REORDER_SHARE
                        } else {
                            SCHEDULE_SHARE
                        }
                }));
            }
        }
    }
    planned.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    for at in 1..planned.len() {
        let outer = &planned[at];
        let gives_way = |inner: &Pragma| outer.subject.covers(inner.subject.0) && outer.saving >= NEARLY * inner.saving;
        if let Some(first) = planned[..at].iter().position(gives_way) {
            planned[first..=at].rotate_right(1);
        }
    }
    schedules.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    left.sort_by(|a, b| b.0.share.total_cmp(&a.0.share));
    let (mut entries, mut levels) = (Vec::<Pragma>::new(), Vec::new());
    for entry in planned {
        let is_first = !entries.iter().any(|other| nested(other.subject, entry.subject));
        if is_first { &mut entries } else { &mut levels }.push(entry);
    }
    let (reordering, schedules): (Vec<_>, Vec<_>) =
        schedules.into_iter().partition(|entry| entry.site.as_ref().is_some_and(|site| site.reorders));
    let (moving, teams): (Vec<_>, Vec<_>) = ventures(findings, admitted, threads)
        .into_iter()
        .partition(|own| own.subject.1.is_some_and(|own| own.reorders));
    entries.extend(reordering.into_iter().chain(moving).chain(teams).chain(levels).chain(schedules));
    (entries, left)
}

/// The hot loops that are not parallel and that neither `kept` nor a directive within them speeds up, hottest first.
pub(super) fn blocked(findings: &Findings, kept: &[Aim]) -> Vec<Loop> {
    let earlier = findings.loops.iter().filter(|own| own.own_directive().is_some()).map(|own| Aim(own, None));
    let on_threads = Vec::from_iter(kept.iter().copied().chain(earlier));
    let matters = |found: &&LoopFinding| {
        let served: f64 = on_threads
            .iter()
            .filter(|inner| found.encloses(inner.0) || std::ptr::eq(*found, inner.0))
            .map(|inner| inner.share())
            .sum();
        found.verdict >= Verdict::Unknown
            && found.prospect.is_none()
            && !found.already_parallel
            && found.share() >= HOT
            && served < found.share() / 2.0
            && !kept.iter().any(|outer| outer.covers(found))
    };
    let mut hot: Vec<&LoopFinding> = findings.loops.iter().filter(matters).collect();
    hot.sort_by(|a, b| b.share().total_cmp(&a.share()));
    hot.dedup_by(|inner, outer| inner.reason == outer.reason);
    hot.into_iter().map(Loop::of).collect()
}
