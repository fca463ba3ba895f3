//! Turns loop findings into the edits that are worth measuring, and the measurements into stored timings.
//!
//! The best loop of each nest comes first, then the other levels, then other schedules. So a budget
//! that runs out costs only the refinements.

use parlens_analysis::{Findings, LoopFinding, Patch, Variant};
use parlens_profile::{Fate, LoopTiming, ProgramTiming, Timings};
use parlens_runner::measure::{Candidate, Decision, Selection};

use crate::cli::shown;

/// A smaller saving would not show against the noise.
const LEAST_SAVING: f64 = 0.01;
/// The share of the run from which a loop's other schedule is tried too.
const SCHEDULE_SHARE: f64 = 0.15;
/// An outer loop comes before an inner one if it is expected to save this much of what that does. It starts its
/// threads less often, and each keeps to one part of the data, which the estimate does not see.
const NEARLY: f64 = 0.9;

pub(super) struct Entry<'f> {
    pub found: &'f LoopFinding,
    pub variant: &'f Variant,
    pub saving: f64,
    pub rounds: bool,
    /// Its loop's place among the findings.
    pub family: usize,
}

pub(super) struct Shortlist<'f> {
    pub entries: Vec<Entry<'f>>,
    /// The safe loops that ran and are not tried, with the reason.
    pub left: Vec<(&'f LoopFinding, &'static str)>,
}

pub(super) fn place_of(found: &LoopFinding) -> String {
    format!("{}:{}", shown(&found.location.file.path), found.location.start().line)
}

fn nested(a: &LoopFinding, b: &LoopFinding) -> bool {
    std::ptr::eq(a, b) || a.encloses(b) || b.encloses(a)
}

impl Entry<'_> {
    pub fn name(&self) -> String {
        format!("{} {}", place_of(self.found), self.variant.schedule)
    }
}

impl<'f> Shortlist<'f> {
    pub fn of(findings: &'f Findings, threads: u32) -> Shortlist<'f> {
        let (mut planned, mut schedules, mut left) = (Vec::new(), Vec::new(), Vec::new());
        for (family, found) in findings.loops.iter().enumerate() {
            let Some(prospect) = &found.prospect else { continue };
            match prospect.saving(threads).filter(|&saving| saving >= LEAST_SAVING) {
                _ if !found.location.file.path.is_file() => left.push((found, "the build generates its file")),
                _ if found.encloses(found) => left.push((found, "it can run inside itself")),
                None if threads == 1 => left.push((found, "one thread cannot gain")),
                None => left.push((found, "too small to pay")),
                Some(saving) => {
                    let entry = |variant| Entry { found, variant, saving, rounds: prospect.rounds, family };
                    let mut entries = prospect.variants.iter().map(entry);
                    planned.extend(entries.next());
                    schedules.extend(entries.filter(|_| found.share() >= SCHEDULE_SHARE));
                }
            }
        }
        planned.sort_by(|a, b| b.saving.total_cmp(&a.saving));
        for at in 1..planned.len() {
            let outer = &planned[at];
            let gives_way = |inner: &Entry| outer.found.encloses(inner.found) && outer.saving >= NEARLY * inner.saving;
            if let Some(first) = planned[..at].iter().position(gives_way) {
                planned[first..=at].rotate_right(1);
            }
        }
        schedules.sort_by(|a, b| b.saving.total_cmp(&a.saving));
        left.sort_by(|a, b| b.0.share().total_cmp(&a.0.share()));
        let (mut entries, mut levels) = (Vec::<Entry>::new(), Vec::new());
        for entry in planned {
            let is_first = !entries.iter().any(|other| nested(other.found, entry.found));
            if is_first { &mut entries } else { &mut levels }.push(entry);
        }
        entries.extend(levels.into_iter().chain(schedules));
        Shortlist { entries, left }
    }

    pub fn candidates(&self) -> Vec<Candidate<'f>> {
        let candidate = |(at, entry): (usize, &Entry<'f>)| Candidate {
            name: entry.name(),
            fix: &entry.variant.fix,
            rounds: entry.rounds,
            saving: entry.saving,
            family: entry.family,
            rivals: (0..self.entries.len())
                .filter(|&other| other != at && nested(entry.found, self.entries[other].found))
                .collect(),
        };
        self.entries.iter().enumerate().map(candidate).collect()
    }

    pub fn kept<'s>(&'s self, selection: &'s Selection) -> impl Iterator<Item = &'s Entry<'f>> {
        let trials = self.entries.iter().zip(&selection.trials);
        trials.filter(|(_, trial)| matches!(trial.decision, Decision::Kept)).map(|(entry, _)| entry)
    }

    pub fn patch(&self, selection: &Selection) -> Patch<'f> {
        let mut patch = Patch::default();
        self.kept(selection).for_each(|entry| _ = patch.add(&entry.variant.fix));
        patch
    }

    /// Adds one timing for each loop that was tried: that of its most telling schedule.
    pub fn record(&self, selection: &Selection, timings: &mut Timings) {
        let key = |entry: &Entry| Some(entry.found.measured.as_ref()?.key.clone());
        for (entry, trial) in self.entries.iter().zip(&selection.trials) {
            let (fate, fault) = match &trial.decision {
                Decision::Kept => (Fate::Kept, None),
                Decision::GaveWay(_) if trial.alone.is_some() => (Fate::Outdone, None),
                Decision::WithinNoise => (Fate::WithinNoise, None),
                Decision::Slower => (Fate::Slower, None),
                Decision::Failed(fault) => (Fate::Failed, Some(format!("the edited program {}", fault.0))),
                Decision::GaveWay(_) | Decision::Dropped(_) | Decision::OutOfTime => continue,
            };
            let (pragma, speed_up) = (entry.variant.pragma.clone(), selection.figure(trial));
            timings.loops.extend(key(entry).map(|key| LoopTiming {
                key,
                pragma,
                fate,
                speed_up,
                fault,
                runtime: None,
            }));
        }
        // Unless a schedule failed or was kept, the one that is offered counts, and that was tried first.
        timings.loops.sort_by_key(|timing| (timing.key.clone(), timing.fate.min(Fate::Outdone)));
        timings.loops.dedup_by(|a, b| a.key == b.key);
        if !selection.together.is_empty() {
            let kept = self.kept(selection).filter_map(key).collect();
            timings.programs.push(ProgramTiming { kept, points: selection.together.clone() });
        }
    }
}
