//! Keeps the stack of running loops, counts their work, and decides which of them to watch.
//!
//! A loop whose verdict is open is watched in every execution until a conflict settles it. Any
//! other loop is watched only for a short sample, which gives examples of its dependences.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::allocations::Allocations;
use crate::counters::{LOOPS, WATCHING};
use crate::dependences::Dependences;
use crate::exchange::{LoopPlan, Part, Plan};
use crate::nest::LOOP_BITS;
use crate::own::{Own, add};
use crate::precedents::{Candidate, Precedents, Role, Standing};
use crate::ranges::Ranges;
use crate::shadow::{Full, Shadow};

mod ranged;
mod repeated;
mod traced;

/// The operations for which a loop is watched only to sample it.
const SAMPLE: u64 = 4_000;
/// The bytes within which two pointers are near.
const NEAR: usize = 64;

/// The wanted loops that ran on a thread that is not recorded.
pub static RAN_ELSEWHERE: [AtomicBool; 1 << LOOP_BITS] = [const { AtomicBool::new(false) }; 1 << LOOP_BITS];
/// Such a thread allocated or freed memory, so the list of allocations cannot be trusted.
pub static ALLOCATED_ELSEWHERE: AtomicBool = AtomicBool::new(false);

/// Why an execution went unchecked; a bit each in the part's `loop` line.
#[derive(Clone, Copy)]
enum Gap {
    Thread = 1,
    Depth = 2,
    Memory = 4,
    Settled = 8,
    Signal = 16,
    Ranges = 32,
}

/// How an execution is watched; the answer of `__parlens_wants`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    No = 0,
    Sample = 1,
    Whole = 2,
}

#[derive(Default)]
struct LoopState {
    plan: LoopPlan,
    /// How many of its executions are on the stack.
    running: u32,
    sampled: bool,
    announced: bool,
    watched: u64,
    apart: u64,
    gaps: u64,
    spread: f64,
    largest_array: u64,
    /// The last addresses that were apart, and the version of the allocations then.
    apart_at: (Vec<usize>, u64),
    /// Its operations under each loop that ran it directly, as [`Own::current`] names those.
    callers: Vec<(u64, u64)>,
    batcher: crate::trace::Batcher,
    /// Its operations so far in executions that kept ranges, and whether those have met, and have stood alone.
    checked: u64,
    have_met: bool,
    was_ranged: bool,
    /// Two of the pointers of its next execution are so near that their ranges are likely to meet.
    is_near: bool,
    precedents: Precedents,
    /// That of its next execution.
    standing: Standing,
    has_repeats: bool,
}

struct Frame {
    id: u32,
    watch: Watch,
    level: Option<usize>,
    iterations: u64,
    operations_at_entry: u64,
    operations_at_iteration: u64,
    squares: f64,
    ranging: Option<Ranging>,
    standing: Standing,
}

/// How an execution uses the ranges.
#[derive(Clone, Copy)]
struct Ranging {
    mark: usize,
    /// They have taken the place of the check of each access.
    is_alone: bool,
    /// That holds for all its sites but some.
    has_exact_sites: bool,
    is_used: bool,
}

pub struct Recorder {
    /// That of the recorded thread.
    own: &'static Own,
    pub dependences: Dependences,
    pub allocations: Allocations,
    pub ranges: Ranges,
    frames: Vec<Frame>,
    loops: Vec<LoopState>,
    watch_all: bool,
    full: bool,
    /// The count of operations at which the next sample ends.
    deadline: u64,
    /// The table of addresses, and the traced loop that is filling it, with its depth.
    table: Box<[usize]>,
    traced: Option<(u32, usize)>,
    roles: Vec<Role>,
    candidate: Option<Candidate>,
    /// How many of the running executions are repeats.
    repeats: u32,
    precedent_bytes: usize,
    folder: PathBuf,
    part: Part,
}

impl Recorder {
    pub fn start(folder: PathBuf, plan: Plan, own: &'static Own) -> Option<Recorder> {
        let dependences = Dependences::new(Shadow::new(plan.memory_cap)?, plan.loops.len(), plan.sites)?;
        LOOPS.iter().take(plan.loops.len()).for_each(|counters| counters.wanted.store(1, Relaxed));
        WATCHING.store(plan.watch_all.into(), Relaxed);
        own.is_recorded.store(1, Relaxed);
        Some(Recorder {
            own,
            dependences,
            allocations: Allocations::default(),
            ranges: Ranges::new(plan.sites),
            frames: Vec::new(),
            loops: plan.loops.into_iter().map(|plan| LoopState { plan, ..LoopState::default() }).collect(),
            watch_all: plan.watch_all,
            full: false,
            deadline: u64::MAX,
            table: vec![0; crate::trace::SLOTS].into(),
            traced: None,
            roles: plan.roles,
            candidate: None,
            repeats: 0,
            precedent_bytes: 0,
            part: Part::new(&folder),
            folder,
        })
    }

    /// In the child of a fork, forgets what the parent will report.
    pub fn restart(&mut self) {
        self.candidate = None;
        self.leave(0);
        for (state, counters) in self.loops.iter_mut().zip(&LOOPS) {
            *state =
                LoopState { plan: std::mem::take(&mut state.plan), sampled: state.sampled, ..LoopState::default() };
            for counter in counters.counts() {
                counter.store(0, Relaxed);
            }
        }
        self.own.operations.store(0, Relaxed);
        self.part = Part::new(&self.folder);
    }

    /// Its thread joins a team, so the loops that are being watched miss some accesses.
    pub fn rest(&mut self) {
        self.candidate = None;
        self.ranges.stop_passing();
        for frame in self.frames.iter().rev().take(if self.dependences.nest.is_watching() || self.ranges.users > 0 {
            usize::MAX
        } else {
            0
        }) {
            self.loops[frame.id as usize].gaps |= if frame.watch == Watch::Whole { Gap::Thread as u64 } else { 0 };
        }
        self.own.is_recorded.store(0, Relaxed);
    }

    pub fn wake(&mut self) {
        self.own.is_recorded.store(1, Relaxed);
        self.update_watching();
    }

    pub fn wants(&mut self, id: u32, inputs: &[usize], addresses: usize, array_size: u64) -> Watch {
        let Some((state, addresses)) = self.loops.get_mut(id as usize).zip(inputs.get(..addresses)) else {
            return Watch::No;
        };
        state.standing = Standing::Alone;
        state.largest_array = state.largest_array.max(array_size);
        if state.plan.decides && !std::mem::replace(&mut state.announced, true) {
            self.part.announce(id);
        }
        if ALLOCATED_ELSEWHERE.load(Relaxed) {
            ALLOCATED_ELSEWHERE.store(false, Relaxed);
            self.allocations.forget_all();
        }
        // The search for the allocations costs more, and a loop whose pointers were never apart needs none.
        let tries_first = state.plan.decides && state.apart == 0 && !self.full;
        if tries_first && self.is_repeat(id, inputs) {
            return Watch::No;
        }
        let state = &mut self.loops[id as usize];
        let apart = |&(a, b): &(usize, usize)| match (addresses.get(a), addresses.get(b)) {
            (Some(&a), Some(&b)) => self.allocations.apart(a, b),
            _ => false,
        };
        let mut open = state.plan.decides;
        if open && !state.plan.pairs.is_empty() {
            if state.apart_at.1 == self.allocations.version && state.apart_at.0.iter().eq(addresses) {
                open = false;
            } else if state.plan.pairs.iter().all(apart) {
                state.apart_at.0.clear();
                state.apart_at.0.extend(addresses);
                state.apart_at.1 = self.allocations.version;
                open = false;
            }
            state.apart += u64::from(!open);
            let near = |&(a, b): &(usize, usize)| {
                addresses.get(a).zip(addresses.get(b)).is_some_and(|(a, b)| a.abs_diff(*b) <= NEAR)
            };
            state.is_near = open && state.plan.pairs.iter().any(near);
        }
        if self.full {
            state.gaps |= if open { Gap::Memory as u64 } else { 0 };
            Watch::No
        } else if self.watch_all {
            Watch::Whole
        } else if open && !tries_first && self.is_repeat(id, inputs) {
            Watch::No
        } else if open {
            self.nominate(id, inputs);
            Watch::Whole
        } else if !std::mem::replace(&mut self.loops[id as usize].sampled, true) {
            Watch::Sample
        } else {
            LOOPS[id as usize].wanted.store(self.loops[id as usize].plan.decides.into(), Relaxed);
            Watch::No
        }
    }

    /// Pushes a loop, and returns its depth from 1.
    pub fn enter(&mut self, id: u32, watch: Watch) -> u32 {
        let Some(state) = self.loops.get_mut(id as usize) else { return 0 };
        let now = self.own.operations.load(Relaxed);
        let level = if watch == Watch::No {
            None
        } else {
            self.dependences.nest.enter(id, state.plan.decides, state.plan.meetings)
        };
        if level.is_some() {
            self.ranges.stop_passing();
            WATCHING.store(1, Relaxed);
        } else if watch == Watch::Whole {
            state.gaps |= Gap::Depth as u64;
        }
        if watch == Watch::Sample {
            self.deadline = self.deadline.min(now + SAMPLE);
        }
        state.running += 1;
        let standing = std::mem::take(&mut state.standing);
        self.begin_standing(standing);
        self.own.current.store(id + 1, Relaxed);
        let (operations_at_entry, operations_at_iteration) = (now, now);
        self.frames.push(Frame {
            id,
            watch,
            level,
            iterations: 0,
            operations_at_entry,
            operations_at_iteration,
            squares: 0.0,
            ranging: None,
            standing,
        });
        if level.is_some() {
            self.begin_ranges();
        }
        self.frames.len() as u32
    }

    #[inline(always)]
    pub fn next(&mut self, depth: usize) {
        if self.frames.len() > depth {
            // A `longjmp` left the loops above.
            self.leave(depth);
        }
        let Some(frame) = self.frames.get_mut(depth - 1) else { return };
        let now = self.own.operations.load(Relaxed);
        let cost = now.wrapping_sub(std::mem::replace(&mut frame.operations_at_iteration, now)) as i64 as f64;
        frame.squares += cost * cost;
        frame.iterations += 1;
        if let Some(level) = frame.level.filter(|_| frame.watch != Watch::No && !frame.is_ranged()) {
            self.dependences.nest.next(level);
        }
        if now >= self.deadline || !self.dependences.log.news.is_empty() {
            self.review(now);
        }
    }

    /// Ends the watch on loops that are settled or have given their sample.
    #[cold]
    fn review(&mut self, now: u64) {
        for found in std::mem::take(&mut self.dependences.log.news) {
            let Some(dependence) = self.trusted(found).filter(|_| !self.watch_all) else { continue };
            let state = &mut self.loops[dependence.carrier as usize];
            if state.plan.settled_by >> dependence.kind as u32 & 1 != 0 {
                (state.plan.decides, state.sampled) = (false, true);
                state.gaps |= Gap::Settled as u64;
            }
        }
        self.deadline = u64::MAX;
        for frame in self.frames.iter_mut().filter(|frame| frame.watch != Watch::No) {
            let state = &mut self.loops[frame.id as usize];
            let needed = frame.watch == Watch::Whole && (state.plan.decides || self.watch_all);
            if self.full || (!needed && now >= frame.operations_at_entry + SAMPLE) {
                state.gaps |= if needed { Gap::Memory as u64 } else { 0 };
                frame.watch = Watch::No;
                frame.level.inspect(|&level| self.dependences.nest.stop(level));
            } else if !needed {
                self.deadline = self.deadline.min(frame.operations_at_entry + SAMPLE);
            }
        }
        self.review_ranges(now);
        self.review_candidate();
        self.update_watching();
    }

    /// To watch everything is to watch the code between the loops too, for the dependence graph.
    fn update_watching(&self) {
        let is_exact = self.dependences.nest.is_watching() || (self.watch_all && !self.full);
        let ranged = if self.candidate.is_some() { 3 } else { 2 };
        WATCHING.store(if is_exact { 1 } else { ranged * self.ranges.users.min(1) }, Relaxed);
    }

    /// Credits a loop's latest operations to the loop that ran it, and makes the running loop its caller.
    pub fn moved(&mut self, id: usize) {
        let (Some(LoopState { callers, .. }), counters) = (self.loops.get_mut(id), &LOOPS[id]) else { return };
        let caller = counters.caller.load(Relaxed);
        counters.caller.store(self.own.current.load(Relaxed).into(), Relaxed);
        let latest = counters.operations.load(Relaxed).saturating_sub(callers.iter().map(|known| known.1).sum());
        match callers.iter_mut().find(|known| known.0 == caller) {
            Some(known) => known.1 += latest,
            None => callers.push((caller, latest)),
        }
    }

    /// Pops loops until `depth` remain.
    pub fn leave(&mut self, depth: usize) {
        if self.traced.is_some_and(|traced| traced.1 > depth) {
            self.abandon_trace();
        }
        let now = self.own.operations.load(Relaxed);
        while self.frames.len() > depth
            && let Some(frame) = self.frames.pop()
        {
            let (counters, caller) = (&LOOPS[frame.id as usize], self.frames.last().map_or(0, |outer| outer.id + 1));
            self.own.current.store(caller, Relaxed);
            if counters.caller.load(Relaxed) != u64::from(caller) {
                self.moved(frame.id as usize);
            }
            let state = &mut self.loops[frame.id as usize];
            add(&counters.executions, 1);
            add(&counters.iterations, frame.iterations);
            add(&counters.empty_executions, (frame.iterations == 0).into());
            counters.most_iterations.store(counters.most_iterations.load(Relaxed).max(frame.iterations), Relaxed);
            state.running -= 1;
            let total = now.saturating_sub(frame.operations_at_entry);
            if state.running == 0 && total > 0 {
                add(&counters.operations, total);
                let last = now.saturating_sub(frame.operations_at_iteration) as f64;
                let spread = frame.iterations as f64 * (frame.squares + last * last) / total as f64 - total as f64;
                state.spread += spread.max(0.0);
            }
            if let Some(level) = frame.level {
                state.watched += u64::from(frame.watch == Watch::Whole);
                self.end_ranges(&frame, total);
                self.dependences.nest.leave(level);
            }
            self.end_standing(&frame, total);
            if frame.level.is_some() {
                self.update_watching();
            }
        }
    }

    /// Gives up all watching if the shadow memory has reached its cap.
    #[inline(always)]
    pub fn check(&mut self, result: Result<(), Full>) {
        if result.is_err() {
            self.full = true;
            self.review(0);
        }
    }

    /// `others` adds what other threads did to the part, and gives their operations.
    pub fn finish(&mut self, others: impl FnOnce(&mut Part) -> u64) {
        self.leave(0);
        (0..self.loops.len()).for_each(|id| self.moved(id));
        let operations = self.own.operations.load(Relaxed) + others(&mut self.part);
        self.part.line("run", &[operations, self.full.into()]);
        for (id, (state, counters)) in self.loops.iter().zip(&LOOPS).enumerate() {
            let counts = counters.counts().map(|count| count.load(Relaxed));
            let gaps = state.gaps | if RAN_ELSEWHERE[id].load(Relaxed) { Gap::Thread as u64 } else { 0 };
            let checks = [state.spread as u64, state.largest_array, state.watched, state.apart, gaps];
            if counts[0] > 0 || gaps != 0 {
                self.part.line("loop", &[&[id as u64], &counts[..], &checks].concat());
            }
            if state.was_ranged {
                self.part.line("ranged", &[id as u64]);
            }
            if state.has_repeats {
                self.part.line("repeated", &[id as u64]);
            }
            for &(caller, operations) in state.callers.iter().filter(|known| known.0 != 0 && known.1 != 0) {
                self.part.line("caller", &[id as u64, caller - 1, operations]);
            }
        }
        for &(kind, earlier, later) in &self.dependences.log.edges {
            self.part.line("edge", &[kind as u64, earlier.into(), later.into()]);
        }
        for (&found, &distance) in &self.dependences.log.found {
            let Some(found) = self.trusted(found) else { continue };
            self.part.line(
                "dependence",
                &[found.carrier.into(), found.kind as u64, found.earlier.into(), found.later.into(), distance],
            );
        }
        let mut reached = std::collections::HashSet::new();
        for &(mut context, site) in &self.dependences.log.reached {
            while context != 0 {
                let (outer, id) = self.dependences.nest.contexts[context as usize];
                if self.loops[id as usize].announced && reached.insert((id, site)) {
                    self.part.line("reached", &[id.into(), site.into()]);
                }
                context = outer;
            }
        }
        self.part.complete();
    }
}
