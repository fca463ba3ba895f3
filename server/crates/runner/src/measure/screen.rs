//! Judges many edits of loops in a few runs, by a clock around each loop.
//!
//! Edits that can be combined share a build. Each loop then takes its fastest form, and an outer loop takes the place of
//! those within it if it saves more than they do together. Of edits that time alike, the one that should scale better is taken.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;
use parlens_analysis::{Location, Patch, Scale};
use parlens_profile::SpeedUp;

use super::bench::{Bench, Contender, Fault};
use super::candidate::{Candidate, Decision, Trial};
use super::clocks::with_clocks;
use crate::order::Step;

/// In a run that mostly waits, the clocks must account for this share.
const LEAST_COVER: f64 = 0.2;
/// How often a build that may hold a winner is run.
const RUNS: usize = 3;
/// Another run may take this much of the time of the first. A doubt about less than this share of the run gets none.
const CLOSE: f64 = 0.85;
const SLIGHT: f64 = 0.005;
/// An edit gains if its loop takes at most this much of its old time, and loses from the inverse on.
const GAIN: f64 = 0.95;
/// Two edits time alike within this factor. The one that should be faster on so many threads is then taken.
const ALIKE: f64 = 1.06;
const MANY_THREADS: u32 = 32;
/// How much faster an edit without threads must be than one with them.
const SERIAL_MARGIN: f64 = 1.2;
/// An edit must save this share of the run to be worth its lines.
const LEAST_SAVING: f64 = 0.001;
/// A build is not made for edits that could at best save this share of the run beyond what their rivals do.
const WORTH_A_BUILD: f64 = 0.02;
/// A loop whose threads are this efficient leaves nothing to gain for plain pragmas within it.
const EFFICIENT: f64 = 0.88;

/// Where an edit's loop is, and what kind of edit it is.
#[derive(Clone)]
#[non_exhaustive]
pub struct Site {
    pub statement: Location,
    /// It changes the order of the work, and so may gain more than its threads do.
    pub reorders: bool,
    /// It starts no threads, and so would gain no more on a larger machine.
    pub is_serial: bool,
    pub scale: Scale,
    /// Its loop is the first to touch some memory.
    pub touches_first: bool,
}

impl Site {
    pub fn new(statement: Location, reorders: bool, is_serial: bool) -> Site {
        Site { statement, reorders, is_serial, scale: Scale::SERIAL, touches_first: false }
    }

    #[must_use]
    pub fn scaling(self, scale: Scale, touches_first: bool) -> Site {
        Site { scale, touches_first, ..self }
    }
}

struct Screen<'s, 'a> {
    bench: &'s mut Bench<'a>,
    candidates: &'s [Candidate<'s>],
    sites: &'s [Site],
    /// The seconds of each family's loop as it is, and of each candidate's, in each run.
    before: BTreeMap<usize, Vec<f64>>,
    after: Vec<Vec<f64>>,
    decisions: Vec<Decision>,
    builds: Vec<(Vec<usize>, Contender<'a>)>,
}

fn least(times: &[f64]) -> Option<f64> {
    times.iter().copied().min_by(f64::total_cmp)
}

impl<'a> Screen<'_, 'a> {
    fn build(&self, edited: &[usize], clocked: &[usize]) -> Result<Result<Contender<'a>, Fault>> {
        let mut patch = Patch::default();
        if !edited.iter().all(|&at| patch.add(self.candidates[at].fix)) {
            return Ok(Err(Fault("overlaps another edit".into())));
        }
        let fix = with_clocks(
            &patch,
            &clocked.iter().map(|&at| (self.candidates[at].family, &self.sites[at].statement)).collect(),
        );
        let mut whole = Patch::default();
        whole.add(&fix);
        self.bench.build(&whole, edited.iter().any(|&at| self.candidates[at].rounds))
    }

    fn old(&self, at: usize) -> f64 {
        self.before.get(&self.candidates[at].family).and_then(|times| least(times)).unwrap_or(0.0)
    }

    fn saved(&self, at: usize) -> Option<f64> {
        least(&self.after[at]).map(|new| self.old(at) - new).filter(|&saved| {
            saved > (1.0 - GAIN) * self.old(at) && saved > LEAST_SAVING * self.bench.usual.as_secs_f64()
        })
    }

    /// The seconds that some edits save, here and as expected on many threads.
    fn worth(&self, set: &[usize]) -> [f64; 2] {
        let own = |at: usize| {
            let (new, site) = (least(&self.after[at]).unwrap_or(0.0), &self.sites[at]);
            let far = site.scale.seconds(new, self.bench.threads(), MANY_THREADS.max(self.bench.threads()));
            [new * if site.is_serial && self.bench.threads() > 1 { SERIAL_MARGIN } else { 1.0 }, far]
                .map(|new| self.old(at) - new)
        };
        [0, 1].map(|side| set.iter().map(|&at| own(at)[side]).sum())
    }

    /// Whether an edit is better than some rivals together. Where they time alike, it is if it should scale better by this factor.
    fn beats(&self, at: usize, rivals: &[usize], lead: f64) -> bool {
        let old = self.old(at).max(rivals.iter().map(|&rival| self.old(rival)).sum());
        let [own, other] = [&[at], rivals].map(|set| self.worth(set).map(|saved| old - saved));
        own[0] * ALIKE < other[0] || (own[0] < other[0] * ALIKE && own[1] / own[0] * lead < other[1] / other[0])
    }

    fn run(&mut self, set: &[usize], built: &Contender) -> Result<Result<(), Fault>> {
        Ok(self.bench.read_clocks(built)?.map(|readings| {
            set.iter().for_each(|&at| self.after[at].extend(readings.get(&self.candidates[at].family)));
        }))
    }

    fn fail(&mut self, at: usize, fault: &Fault) {
        // The schedules of a pragma stand and fall together.
        let is_akin = |other: usize| {
            self.candidates[other].family == self.candidates[at].family
                && self.sites[other].reorders == self.sites[at].reorders
        };
        for other in Vec::from_iter(
            (0..self.candidates.len()).filter(|&other| other == at || (is_akin(other) && !self.sites[at].reorders)),
        ) {
            self.after[other].clear();
            self.decisions[other] = Decision::Failed(fault.clone());
        }
    }

    /// Builds and runs a set once. One that fails is halved until the edit at fault is alone.
    fn attempt(&mut self, set: &[usize]) -> Result<()> {
        let fault = match self.build(set, set)? {
            Ok(built) => match self.run(set, &built)? {
                Ok(()) => {
                    self.builds.push((set.into(), built));
                    return Ok(());
                }
                Err(fault) => fault,
            },
            Err(fault) => fault,
        };
        match set {
            &[only] => self.fail(only, &fault),
            _ => set.chunks(set.len().div_ceil(2)).try_for_each(|half| self.attempt(half))?,
        }
        Ok(())
    }

    /// A rival that has gained all that this edit could.
    fn superior(&self, at: usize) -> Option<usize> {
        let threads = f64::from(self.bench.threads());
        let is_enough = |&rival: &usize| {
            let is_efficient =
                least(&self.after[rival]).is_some_and(|new| self.old(rival) >= EFFICIENT * threads * new);
            is_efficient && self.old(rival) >= GAIN * self.old(at) && !self.sites[rival].is_serial
        };
        self.candidates[at].rivals.iter().copied().find(is_enough).filter(|_| !self.sites[at].reorders)
    }

    /// The rival that has saved the largest part of its loop's time, and the seconds that this leaves of the edit's own loop.
    fn left_by_rival(&self, at: usize) -> Option<(usize, f64)> {
        let left = |&rival: &usize| {
            let part = self.saved(rival)? / self.old(rival).max(self.old(at));
            Some((rival, self.old(at) * (1.0 - part)))
        };
        self.candidates[at].rivals.iter().filter_map(left).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn try_all(&mut self, deadline: Instant) -> Result<()> {
        let mut waiting = Vec::from_iter(0..self.candidates.len());
        while Instant::now() < deadline || waiting.len() == self.candidates.len() {
            for &at in &waiting {
                if let Some(rival) = self.superior(at).filter(|_| matches!(self.decisions[at], Decision::OutOfTime)) {
                    self.decisions[at] = Decision::GaveWay(rival);
                }
            }
            waiting.retain(|&at| matches!(self.decisions[at], Decision::OutOfTime));
            let mut set = Vec::new();
            waiting.retain(|&at| {
                let fits = !self.candidates[at].rivals.iter().any(|rival| set.contains(rival));
                set.extend(fits.then_some(at));
                !fits
            });
            let Some(&first) = set.first() else { break };
            let left: Option<Vec<_>> = set.iter().map(|&at| self.left_by_rival(at)).collect();
            let least = WORTH_A_BUILD * self.bench.usual.as_secs_f64();
            if let Some(left) = left.filter(|left| left.iter().map(|own| own.1).sum::<f64>() < least) {
                set.iter().zip(left).for_each(|(&at, (rival, _))| self.decisions[at] = Decision::GaveWay(rival));
                continue;
            }
            let others = if set.len() > 1 { format!(" and {} more", set.len() - 1) } else { String::new() };
            let (number, of) = (self.candidates.len() - waiting.len(), self.candidates.len());
            self.bench.tell(Step::Trying { candidate: self.candidates[first].name.clone() + &others, number, of });
            self.attempt(&set)?;
        }
        Ok(())
    }

    fn best_set(&self) -> Vec<usize> {
        let mut forms = BTreeMap::<usize, usize>::new();
        for at in (0..self.candidates.len()).filter(|&at| self.saved(at).is_some()) {
            let best = forms.entry(self.candidates[at].family).or_insert(at);
            if self.beats(at, &[*best], ALIKE) {
                *best = at;
            }
        }

        let (mut inner_first, mut set) = (Vec::from_iter(forms.into_values()), Vec::<usize>::new());
        let around = |at: usize| {
            self.candidates[at]
                .rivals
                .iter()
                .filter(|&&other| self.is_around(other, at))
                .map(|&other| self.candidates[other].family)
                .collect::<BTreeSet<_>>()
                .len()
        };
        inner_first.sort_by_key(|&at| std::cmp::Reverse(around(at)));
        for at in inner_first {
            let (rivals, others): (Vec<usize>, Vec<usize>) =
                set.iter().partition(|other| self.candidates[at].rivals.contains(other));
            if rivals.is_empty() || self.beats(at, &rivals, 1.0 / ALIKE) {
                set = [others, vec![at]].concat();
            }
        }
        // Memory lies near the thread that first touches it, which only a larger machine would show.
        let has_threads = set.iter().any(|&at| !self.sites[at].is_serial);
        for at in (0..self.candidates.len())
            .filter(|&at| has_threads && self.sites[at].touches_first && !self.sites[at].reorders)
        {
            let is_harmless = least(&self.after[at]).is_some_and(|new| new <= self.old(at))
                && self.old(at) > LEAST_SAVING * self.bench.usual.as_secs_f64();
            if is_harmless && !set.contains(&at) && !self.candidates[at].rivals.iter().any(|rival| set.contains(rival))
            {
                set.push(at);
            }
        }
        set
    }

    /// Of two rivals, whether the first is the loop around the second: by their text, or else by their times.
    fn is_around(&self, outer: usize, inner: usize) -> bool {
        let holds = |a: usize, b: usize| {
            let [a, b] = [a, b].map(|at| &self.sites[at].statement);
            a.file.path == b.file.path && a.bytes.contains(&b.bytes.start) && b.bytes.end <= a.bytes.end
        };
        !holds(inner, outer) && (holds(outer, inner) || self.old(outer) > self.old(inner))
    }

    /// Whether noise may have kept an edit from being chosen.
    fn is_close(&self, at: usize, chosen: &[usize]) -> bool {
        let rivals = chosen.iter().filter(|other| self.candidates[at].rivals.contains(other));
        let to_beat: f64 = rivals.filter_map(|&other| self.saved(other)).sum();
        let matters = |new: f64| {
            self.old(at) - new * CLOSE > to_beat && new * (1.0 - CLOSE) > SLIGHT * self.bench.usual.as_secs_f64()
        };
        !chosen.contains(&at) && least(&self.after[at]).is_some_and(matters)
    }

    /// Runs again the builds with an edit whose place is in doubt.
    fn repeat(&mut self, deadline: Instant) -> Result<()> {
        for (set, built) in std::mem::take(&mut self.builds) {
            for _ in 1..RUNS {
                let chosen = self.best_set();
                let is_in_doubt = |&at: &usize| match chosen.contains(&at) {
                    true => self.candidates[at].rivals.iter().any(|&rival| self.is_close(rival, &chosen)),
                    false => self.is_close(at, &chosen),
                };
                if Instant::now() > deadline || !set.iter().any(is_in_doubt) || self.run(&set, &built)?.is_err() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// With what the whole run would gain from this edit alone.
    fn trial(&self, at: usize, set: &[usize]) -> Trial {
        let Some(new) = least(&self.after[at]) else {
            return Trial { alone: None, decision: self.decisions[at].clone() };
        };
        let most = |times: &[f64]| times.iter().copied().fold(0.0, f64::max);
        let (old, oldest) =
            (self.old(at), self.before.get(&self.candidates[at].family).map_or(0.0, |times| most(times)));
        let rest = (self.bench.usual.as_secs_f64() - old).max(0.0);
        let [factor, low, high] = [(old, new), (old, most(&self.after[at])), (oldest, new)]
            .map(|(old, new)| (rest + old) / (rest + new).max(1e-9));
        let decision = match self.candidates[at].rivals.iter().find(|rival| set.contains(rival)) {
            _ if set.contains(&at) => Decision::Kept,
            Some(&rival) if self.saved(at).is_some() => Decision::GaveWay(rival),
            _ if new * GAIN > oldest => Decision::Slower,
            _ => Decision::WithinNoise,
        };
        Trial { alone: Some(SpeedUp { threads: self.bench.threads(), factor, low, high }), decision }
    }
}

/// A trial for each candidate, and the best set. `None` if clocks cannot be put into this program, or would miss most of its run.
pub(super) fn screen(
    bench: &mut Bench,
    candidates: &[Candidate],
    sites: &[Site],
    deadline: Instant,
) -> Result<Option<(Vec<Trial>, Vec<usize>)>> {
    let (all, decisions) = (Vec::from_iter(0..candidates.len()), vec![Decision::OutOfTime; candidates.len()]);
    let mut screen = Screen {
        bench,
        candidates,
        sites,
        before: BTreeMap::new(),
        after: vec![Vec::new(); all.len()],
        decisions,
        builds: Vec::new(),
    };
    screen.bench.tell(Step::TimingLoops);
    let Ok(plain) = screen.build(&[], &all)? else { return Ok(None) };
    let measure = |screen: &mut Screen| -> Result<bool> {
        let readings = screen.bench.read_clocks(&plain)?;
        Ok(readings
            .map(|readings| {
                readings.into_iter().for_each(|(family, time)| screen.before.entry(family).or_default().push(time))
            })
            .is_ok())
    };
    if !measure(&mut screen)? {
        return Ok(None);
    }
    let is_outermost = |&at: &usize| !candidates[at].rivals.iter().any(|&other| screen.is_around(other, at));
    let outermost = BTreeMap::from_iter(
        all.iter().filter(|at| is_outermost(at)).map(|&at| (candidates[at].family, screen.old(at))),
    );
    if !screen.bench.computes && outermost.values().sum::<f64>() < LEAST_COVER * screen.bench.usual.as_secs_f64() {
        return Ok(None);
    }
    screen.try_all(deadline)?;
    measure(&mut screen)?;
    screen.repeat(deadline)?;
    let set = screen.best_set();
    screen.bench.clocked = screen.after.iter().map(|times| least(times)).collect();
    Ok(Some((all.iter().map(|&at| screen.trial(at, &set)).collect(), set)))
}
