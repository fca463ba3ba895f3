//! Picks the set of edits that makes a program fastest, within a time budget.
//!
//! Edits of loops are [screened](super::screen) where that works. Otherwise each candidate is measured alone. Those that gain are joined in the caller's order, a rival takes
//! a place only by winning a direct comparison, the rest are tried in groups, and the set that
//! remains is measured afresh.

use std::time::{Duration, Instant};

use anyhow::Result;
use parlens_analysis::Patch;
use parlens_profile::SpeedUp;

use super::bench::{Bench, Bout, Contender, Fault};
use super::candidate::{Candidate, Decision, Selection, Trial};
use super::interval::{gains, loses};
use super::screen::{Site, screen};
use crate::order::Step;

/// The pairs of runs for a candidate, and for the final set.
const LEAST_PAIRS: (usize, usize) = (3, 6);
/// A candidate that is expected to save less of the run is not tried once a rival has gained.
const MINOR_SAVING: f64 = 0.05;
/// The speed-up alone below which a candidate is not tried in a group.
const HARMLESS: f64 = 0.8;
/// The speed-up from which a candidate that did not clear the noise is worth more pairs by itself.
const PROMISING: f64 = 1.1;

struct Search<'s, 'a> {
    bench: &'s mut Bench<'a>,
    candidates: &'s [Candidate<'s>],
    trials: Vec<Trial>,
    deadline: Instant,
    is_screened: bool,
}

impl<'a> Search<'_, 'a> {
    fn build(&self, set: &[usize]) -> Result<Result<Contender<'a>, Fault>> {
        let mut patch = Patch::default();
        if !set.iter().all(|&at| patch.add(self.candidates[at].fix)) {
            return Ok(Err(Fault("overlaps another edit".into())));
        }
        self.bench.build(&patch, set.iter().any(|&at| self.candidates[at].rounds))
    }

    fn bout(&self, least_pairs: usize) -> Bout {
        // One undecided comparison must not use up the time of those after it.
        let (now, left) = (Instant::now(), self.deadline.saturating_duration_since(Instant::now()));
        Bout { threads: self.bench.threads(), least_pairs, is_expected: self.is_screened, deadline: now + left / 4 }
    }

    /// Measures `set` against `incumbent`, which is empty for the original.
    fn measure(&mut self, incumbent: &[usize], set: &[usize], least_pairs: usize) -> Result<Result<SpeedUp, Fault>> {
        let incumbent = (!incumbent.is_empty()).then(|| self.build(incumbent)).transpose()?;
        match (incumbent.transpose(), self.build(set)?) {
            (Ok(incumbent), Ok(built)) => self.bench.compare(incumbent.as_ref(), &built, self.bout(least_pairs)),
            (Err(fault), _) | (_, Err(fault)) => Ok(Err(fault)),
        }
    }

    /// The share of the run that a candidate saved alone, if it gained and is trusted.
    fn saved(&self, at: usize) -> Option<f64> {
        let trial = &self.trials[at];
        trial.alone.filter(|_| matches!(trial.decision, Decision::Kept)).map(|alone| 1.0 - 1.0 / alone.factor)
    }

    fn try_each(&mut self, end: Instant) -> Result<()> {
        let all = self.candidates;
        for (at, candidate) in all.iter().enumerate() {
            let gainer = candidate.rivals.iter().copied().find(|&rival| self.saved(rival).is_some());
            if matches!(self.trials[at].decision, Decision::Failed(_)) || Instant::now() > end {
                continue;
            } else if let Some(rival) = gainer.filter(|_| candidate.saving < MINOR_SAVING) {
                self.trials[at].decision = Decision::GaveWay(rival);
                continue;
            }
            self.bench.tell(Step::Trying { candidate: candidate.name.clone(), number: at + 1, of: all.len() });
            match self.measure(&[], &[at], LEAST_PAIRS.0)? {
                Ok(alone) => {
                    let decision = match (gains(&alone), loses(&alone)) {
                        (true, _) => Decision::Kept,
                        (_, true) => Decision::Slower,
                        _ => Decision::WithinNoise,
                    };
                    self.trials[at] = Trial { alone: Some(alone), decision };
                }
                Err(fault) => {
                    for other in (0..all.len()).filter(|&other| all[other].family == candidate.family) {
                        self.trials[other] = Trial { alone: None, decision: Decision::Failed(fault.clone()) };
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes each candidate that gained, in this order, unless a rival was taken before.
    fn join(&self, order: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut set = Vec::new();
        for at in order.filter(|&at| self.saved(at).is_some()) {
            if !set.contains(&at) && !self.candidates[at].rivals.iter().any(|rival| set.contains(rival)) {
                set.push(at);
            }
        }
        set
    }

    fn settle_rivals(&mut self) -> Result<Vec<usize>> {
        let all = 0..self.candidates.len();
        let mut set = self.join(all.clone());
        for at in all.clone() {
            let rival = self.join([at].into_iter().chain(set.clone()).chain(all.clone()));
            let total = |set: &[usize]| set.iter().filter_map(|&at| self.saved(at)).sum::<f64>();
            let promising = !set.contains(&at) && rival.contains(&at) && total(&rival) > total(&set);
            if promising && Instant::now() < self.deadline {
                self.bench.tell(Step::ComparingRivals { candidate: self.candidates[at].name.clone() });
                if self.measure(&set, &rival, LEAST_PAIRS.0)?.is_ok_and(|speed_up| gains(&speed_up)) {
                    set = rival;
                }
            }
        }
        Ok(set)
    }

    /// `set` and the candidates that are expected to save this much, fit in, and did no great harm alone.
    fn with_allies(&self, set: &[usize], least_saving: f64) -> Vec<usize> {
        let mut group = set.to_vec();
        for (at, (candidate, trial)) in self.candidates.iter().zip(&self.trials).enumerate() {
            let is_free = !group.contains(&at) && !candidate.rivals.iter().any(|rival| group.contains(rival));
            let is_harmless = match trial.decision {
                Decision::OutOfTime => true,
                _ => trial.alone.is_some_and(|alone| alone.factor > HARMLESS),
            };
            if is_free && is_harmless && candidate.saving >= least_saving {
                group.push(at);
            }
        }
        group
    }

    /// Loops over the same data may gain only together, since one alone moves it between caches, and
    /// small gains may show only in sum. So the large candidates that are left get one more try as a
    /// group, and then the small ones.
    fn add_allies(&mut self, mut set: Vec<usize>) -> Result<Vec<usize>> {
        let mut tried = set.len();
        for least_saving in [MINOR_SAVING, 0.0] {
            let group = self.with_allies(&set, least_saving);
            let is_promising = |&at: &usize| self.trials[at].alone.is_none_or(|alone| alone.factor >= PROMISING);
            // The large ones stand for much of the gain, so they get their pairs even when the budget is spent.
            let has_time = least_saving > 0.0 || Instant::now() < self.deadline;
            if group.len() == tried || !has_time || (group.len() == 1 && !group.iter().all(is_promising)) {
                continue;
            }
            tried = group.len();
            self.bench.tell(Step::TryingGroup);
            // A second try is a second chance for noise, and the final measurement would not show an idle edit.
            let mut wins_needed = if set.is_empty() { 1 } else { 2 };
            while wins_needed > 0 && self.measure(&set, &group, LEAST_PAIRS.1)?.is_ok_and(|speed_up| gains(&speed_up)) {
                wins_needed -= 1;
            }
            if wins_needed == 0 {
                group.iter().for_each(|&at| self.trials[at].decision = Decision::Kept);
                set = group;
            }
        }
        Ok(set)
    }

    /// Measures a set on all threads and, while the budget lasts, on fewer. If the set will not do,
    /// gives the decision on its weakest edit.
    fn confirm(&mut self, set: &[usize], end: Instant) -> Result<Result<Vec<SpeedUp>, Decision>> {
        let blame = |fault: Fault| if set.len() == 1 { Decision::Failed(fault) } else { Decision::Dropped(fault.0) };
        self.bench.tell(Step::TimingKept);
        let built = match self.build(set)? {
            Ok(built) => built,
            Err(fault) => return Ok(Err(blame(fault))),
        };
        let mut patch = Patch::default();
        set.iter().for_each(|&at| _ = patch.add(self.candidates[at].fix));
        if let Err(fault) = self.bench.vet(&patch)? {
            return Ok(Err(blame(fault)));
        }
        let least_pairs = if self.is_screened { LEAST_PAIRS.0 } else { LEAST_PAIRS.1 };
        let (mut points, mut bout) = (Vec::new(), Bout { deadline: end, ..self.bout(least_pairs) });
        // Edits that share a cache or a memory bus can do worse together than the best does alone.
        let best = set.iter().filter_map(|&at| self.trials[at].alone).map(|alone| alone.low).fold(0.0, f64::max);
        while bout.threads > 0 && (points.is_empty() || (self.bench.scales() && Instant::now() < end)) {
            let point = if points.is_empty() || !self.bench.is_slow() {
                self.bench.compare(None, &built, bout)
            } else {
                self.bench.glance(&built, bout.threads)
            };
            match point? {
                Err(fault) => return Ok(Err(blame(fault))),
                Ok(point)
                    if points.is_empty()
                        && (!gains(&point) || (set.len() > 1 && !self.is_screened && point.high < best)) =>
                {
                    return Ok(Err(Decision::Dropped(format!("measured only {:.2}x", point.factor))));
                }
                Ok(point) => points.push(point),
            }
            bout = Bout { threads: bout.threads / 2, least_pairs: 2, deadline: Instant::now(), ..bout };
        }
        Ok(Ok(points))
    }
}

/// Tries the candidates in their order, which also breaks ties between rivals.
pub fn search(bench: &mut Bench, candidates: &[Candidate], budget: Duration) -> Result<Selection> {
    search_loops(bench, candidates, &[], budget)
}

/// As [`search`], and quicker if there is a site for each candidate.
pub fn search_loops(
    bench: &mut Bench,
    candidates: &[Candidate],
    sites: &[Site],
    budget: Duration,
) -> Result<Selection> {
    let (end, reserve) = (Instant::now() + budget, (bench.usual * 2 * LEAST_PAIRS.1 as u32).min(budget / 2));
    let trials = vec![Trial { alone: None, decision: Decision::OutOfTime }; candidates.len()];
    let has_choice =
        !candidates.is_empty() && (candidates.len() > 1 || bench.is_slow()) && sites.len() == candidates.len();
    let screened = if has_choice { screen(bench, candidates, sites, end - reserve)? } else { None };
    let mut search = Search { bench, candidates, trials, deadline: end - reserve, is_screened: screened.is_some() };
    let mut together = Vec::new();
    let mut set = if let Some((trials, set)) = screened {
        search.trials = trials;
        set
    } else {
        // Candidates alone must leave time for the groups, which often hold most of the gain.
        search.try_each(search.deadline - (budget - reserve) / 4)?;
        let settled = search.settle_rivals()?;
        search.add_allies(settled)?
    };
    for (at, candidate) in candidates.iter().enumerate() {
        let rival = candidate.rivals.iter().find(|rival| set.contains(rival));
        if let Some(&rival) = rival.filter(|_| search.saved(at).is_some()) {
            search.trials[at].decision = Decision::GaveWay(rival);
        }
    }
    set.sort_by(|&a, &b| search.saved(b).unwrap_or(0.0).total_cmp(&search.saved(a).unwrap_or(0.0)));
    while !set.is_empty() && together.is_empty() {
        match search.confirm(&set, end)? {
            Ok(points) => together = points,
            Err(decision) => {
                // With the budget spent, only the best edit gets another chance.
                let left = match () {
                    () if Instant::now() > end => (set.len() - 1).min(1),
                    () if search.is_screened => set.len() / 2,
                    () => set.len() - 1,
                };
                set.drain(left..).for_each(|at| search.trials[at].decision = decision.clone());
            }
        }
    }
    Ok(Selection { trials: search.trials, together })
}
