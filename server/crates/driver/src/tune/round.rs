//! The one policy for every kind of edit: how a shortlist is tried, what is kept, and which timings are stored.
//!
//! A kind of edit supplies its entries, best first, and says which two cannot be combined.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use parlens_analysis::Checked;
use parlens_profile::{Fate, LoopKey, LoopTiming, SpeedUp};
use parlens_runner::measure::{Bench, Candidate, Decision, Selection, Site, Trial, search_loops};

use super::report::{Prediction, Trials, Tried};
use crate::paths::Place;

/// A smaller share of the run would not show against the noise.
pub(super) const LEAST_SAVING: f64 = 0.01;

/// An edit that is worth measuring. `S` is what its kind knows of the code that it edits.
pub(super) struct Entry<'f, S> {
    pub subject: S,
    pub place: Place,
    pub key: Option<&'f LoopKey>,
    pub fix: &'f Checked,
    /// What tells it from the other edits at its place.
    pub form: String,
    /// What stands for it while it is being tried.
    pub name: String,
    /// What stands for it in a stored timing.
    pub stored_as: &'f str,
    pub saving: f64,
    pub rounds: bool,
    /// Equal for the forms of one edit. If one of them fails, none is trusted.
    pub family: usize,
    /// For an edit that a clock around its loop can judge.
    pub site: Option<Site>,
}

pub(super) struct Round<'f, S> {
    entries: Vec<Entry<'f, S>>,
    selection: Selection,
}

/// What is stored of a trial, with how it failed. One that was not measured leaves nothing.
fn fate(trial: &Trial) -> Option<(Fate, Option<String>)> {
    Some(match &trial.decision {
        Decision::Kept => (Fate::Kept, None),
        Decision::GaveWay(_) if trial.alone.is_some() => (Fate::Outdone, None),
        Decision::WithinNoise => (Fate::WithinNoise, None),
        Decision::Slower => (Fate::Slower, None),
        Decision::Failed(fault) => (Fate::Failed, Some(format!("the edited program {}", fault.0))),
        Decision::GaveWay(_) | Decision::Dropped(_) | Decision::OutOfTime => return None,
    })
}

impl<'f, S: Copy> Round<'f, S> {
    pub fn run(
        bench: &mut Bench,
        entries: Vec<Entry<'f, S>>,
        are_rivals: &dyn Fn(S, S) -> bool,
        budget: Duration,
    ) -> Result<Self> {
        let candidate = |(at, entry): (usize, &Entry<'f, S>)| Candidate {
            name: entry.name.clone(),
            fix: entry.fix,
            rounds: entry.rounds,
            saving: entry.saving,
            family: entry.family,
            rivals: (0..entries.len())
                .filter(|&other| other != at && are_rivals(entry.subject, entries[other].subject))
                .collect(),
        };
        let sites = Vec::from_iter(entries.iter().filter_map(|entry| entry.site.clone()));
        let selection =
            search_loops(bench, &Vec::from_iter(entries.iter().enumerate().map(candidate)), &sites, budget)?;
        Ok(Round { entries, selection })
    }

    fn outcomes(&self) -> impl Iterator<Item = (&Entry<'f, S>, &Trial)> {
        self.entries.iter().zip(&self.selection.trials)
    }

    pub fn kept(&self) -> impl Iterator<Item = &Entry<'f, S>> {
        self.outcomes().filter(|(_, trial)| matches!(trial.decision, Decision::Kept)).map(|(entry, _)| entry)
    }

    /// The kept edits together, on all threads first and then on fewer.
    pub fn together(&self) -> &[SpeedUp] {
        &self.selection.together
    }

    /// Each kept loop is taken from its clock to other numbers of threads by its profile, and the rest of the run stays as it is.
    pub fn curve(&self, bench: &Bench) -> Vec<Prediction> {
        let Some(whole) = self.together().first().filter(|own| own.threads > 1) else { return Vec::new() };
        let kept = self.outcomes().enumerate().filter(|own| matches!(own.1.1.decision, Decision::Kept));
        let clocked = kept.map(|(at, (entry, _))| Some((entry.site.as_ref()?.scale, bench.clocked(at)?)));
        let Some(loops) = clocked.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let now = bench.usual.as_secs_f64() / whole.factor;
        let inside: f64 = loops.iter().map(|own| own.1).sum();
        let rest = (now - inside).max(0.0);
        let point = |threads: u32| {
            let then: f64 = loops.iter().map(|(scale, seconds)| scale.seconds(*seconds, whole.threads, threads)).sum();
            let measured = self.together().iter().find(|own| own.threads == threads).map(|own| own.factor);
            Prediction { threads, factor: whole.factor * (rest + inside) / (rest + then), measured }
        };
        let counts =
            BTreeSet::from_iter((0..8).map(|power| 1 << power).chain(self.together().iter().map(|own| own.threads)));
        counts.into_iter().filter(|&threads| threads != whole.threads).map(point).collect()
    }

    /// One timing for each loop or transaction that was tried: that of the edit that was kept, or else of one that
    /// failed, or else of the first, which is the one on offer.
    pub fn timings(&self, runtime: Option<&str>) -> Vec<LoopTiming> {
        let timing = |(entry, trial): (&Entry<S>, &Trial)| {
            let ((fate, fault), speed_up) = (fate(trial)?, self.selection.figure(trial));
            let (key, pragma) = (entry.key?.clone(), entry.stored_as.into());
            Some(LoopTiming { key, pragma, fate, speed_up, fault, runtime: runtime.map(Into::into) })
        };
        let mut timings = Vec::from_iter(self.outcomes().filter_map(timing));
        timings.sort_by_key(|timing| (timing.key.clone(), timing.fate != Fate::Kept, timing.fate != Fate::Failed));
        timings.dedup_by(|a, b| a.key == b.key);
        timings
    }

    pub fn trials<F>(&self, facts: impl Fn(S) -> F) -> Trials<F> {
        let tried = |(entry, trial): (&Entry<S>, &Trial)| Tried {
            place: entry.place.clone(),
            form: entry.form.clone(),
            saving: entry.saving,
            rounds: entry.rounds,
            family: entry.family,
            trial: trial.clone(),
            facts: facts(entry.subject),
            key: entry.key.cloned(),
        };
        Trials { tried: self.outcomes().map(tried).collect(), together: self.together().first().copied() }
    }
}

#[cfg(test)]
mod tests {
    use parlens_runner::measure::Fault;

    use super::*;
    use crate::job::{Job, NO_RUNTIMES};

    /// Which of the measured edits of one loop is stored, by its rank, and as what.
    fn stored(decisions: &[Decision]) -> Vec<(String, Fate)> {
        let job = Job::new(NO_RUNTIMES, Box::leak(Box::default()), &drop);
        let text = "double a[99999];\nvoid f(void) { for (int i = 0; i < 99999; i++) a[i] = i; }\n";
        let (key, fix) = (
            LoopKey::default(),
            crate::check::of_files(&[("a.c", text)], job).1.unwrap().diagnostics.remove(0).fixes.remove(0),
        );
        let entry = |stored_as| Entry {
            subject: (),
            place: Place::new("a.c".into(), 1),
            key: Some(&key),
            fix: &fix,
            form: String::new(),
            name: String::new(),
            stored_as,
            saving: 0.5,
            rounds: false,
            family: 0,
            site: None,
        };
        let alone = Some(SpeedUp { threads: 2, factor: 1.5, low: 1.4, high: 1.6 });
        let trials = decisions.iter().map(|decision| Trial { alone, decision: decision.clone() }).collect();
        let round = Round {
            entries: ["first", "second"].map(entry).into(),
            selection: Selection { trials, together: Vec::new() },
        };
        round.timings(None).into_iter().map(|timing| (timing.pragma, timing.fate)).collect()
    }

    #[test]
    fn the_most_telling_timing_is_stored() {
        let failed = || Decision::Failed(Fault("crashes".into()));
        for (decisions, rank, fate) in [
            ([Decision::GaveWay(1), Decision::Kept], "second", Fate::Kept),
            ([failed(), Decision::Kept], "second", Fate::Kept),
            ([Decision::WithinNoise, failed()], "second", Fate::Failed),
            ([Decision::Slower, Decision::WithinNoise], "first", Fate::Slower),
            ([Decision::OutOfTime, Decision::GaveWay(0)], "second", Fate::Outdone),
        ] {
            assert_eq!(stored(&decisions), [(rank.into(), fate)], "{decisions:?}");
        }
        assert_eq!(stored(&[Decision::OutOfTime, Decision::Dropped("hangs".into())]), []);
    }
}
