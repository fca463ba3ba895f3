//! The nest of watched loops that is running, and the clock by which accesses are placed in it.
//!
//! The clock ticks at each entry to a watched loop and at each of its iterations. Those moments cut
//! the past into zones, two for each loop: its earlier iterations, and its current one. An access in
//! a loop's first zone is carried by that loop.

use rustc_hash::FxHashMap;

use crate::history::History;
use crate::touch::{SITE_BITS, TICK, Touch};

pub const LOOP_BITS: u32 = 17;
/// Set in the number of a loop that carries a zone, once only some of its sites are [always checked](Nest::narrow).
pub const NARROWED: u32 = 1 << (LOOP_BITS - 1);
/// How many watched loops may run inside one another.
pub const DEPTH_LIMIT: usize = 40;

/// Tags leave room below them for a kind and two sites.
const TAG_SHIFT: u32 = 2 * SITE_BITS + 2;
const NEVER: u64 = 1 << TAG_SHIFT;
const NOT_CARRIED: u64 = 2 << TAG_SHIFT;
/// Set in the tag of a zone that a loop carries, above the number of that loop.
pub const CARRIED: u64 = 1 << (TAG_SHIFT + LOOP_BITS);

/// A span of time that ends where the next zone starts.
#[derive(Clone, Copy)]
pub struct Zone {
    pub start: Touch,
    /// Equal for zones in which an access means the same. Never 0.
    pub tag: u64,
    /// Which bits of a cell's earlier reads still count if its last read lies here: a site, and the
    /// levels that had begun.
    pub keep: u64,
    /// The bit of its level there, if it holds the earlier iterations of a level that is watched.
    pub crossed: u64,
}

#[derive(Clone, Default)]
struct Level {
    id: u32,
    outer_context: u32,
    history: History,
}

pub struct Nest {
    pub now: Touch,
    /// One for untouched cells, one for the time before the nest, and two for each level. Those of
    /// levels that are not running start at the end of time.
    pub zones: [Zone; 257],
    depth: usize,
    /// Masks of the levels that are still watched, and of those among them that need every site, and that record meetings.
    live: u64,
    whole: u64,
    pub meetings: u64,
    levels: [Level; DEPTH_LIMIT],
    /// The loops of the nest whose verdicts are open, as an index into `contexts`.
    pub context: u32,
    /// Each context's outer context and innermost loop.
    pub contexts: Vec<(u32, u32)>,
    context_ids: FxHashMap<(u32, u32), u32>,
    last_entered: Vec<(u32, u32)>,
}

/// The zone of a level's earlier iterations. That of its current one follows.
fn first_zone(level: usize) -> usize {
    (2 * level + 2) % 256
}

impl Nest {
    pub fn new(loops: usize) -> Nest {
        let mut zones = [Zone { start: Touch::MAX, tag: NOT_CARRIED, keep: 0, crossed: 0 }; 257];
        (zones[0].start, zones[0].tag, zones[1].start) = (0, NEVER, TICK);
        for level in 0..DEPTH_LIMIT {
            let (at, bit) = (first_zone(level), 1 << (SITE_BITS as usize + level));
            (zones[at].keep, zones[at + 1].keep) = (2 * bit - 1, 2 * bit - 1);
        }
        Nest {
            now: TICK,
            zones,
            depth: 0,
            live: 0,
            whole: 0,
            meetings: 0,
            levels: std::array::from_fn(|_| Level::default()),
            context: 0,
            contexts: vec![(0, 0)],
            context_ids: FxHashMap::default(),
            last_entered: vec![(u32::MAX, 0); loops],
        }
    }

    pub fn is_watching(&self) -> bool {
        self.live != 0
    }

    pub fn needs_every_site(&self) -> bool {
        self.whole != 0
    }

    /// Goes on watching a loop whose sites are no longer all checked. What it carries from now on is kept apart, since a
    /// read may seem to find an earlier iteration's write where its own went unchecked.
    pub fn narrow(&mut self, level: usize) {
        self.levels[level].id |= NARROWED;
        self.zones[first_zone(level)].tag |= u64::from(NARROWED) << TAG_SHIFT;
        self.whole &= !(1 << level);
    }

    /// Starts to watch a loop, and returns its level. `None` if the nest is too deep.
    #[inline(always)]
    pub fn enter(&mut self, id: u32, is_open: bool, meetings: bool) -> Option<usize> {
        let level = self.depth;
        let own = self.levels.get_mut(level)?;
        self.now += TICK;
        (own.id, own.outer_context) = (id, self.context);
        own.history.clear();
        let at = first_zone(level);
        (self.zones[at].start, self.zones[at + 1].start) = (self.now, self.now);
        self.zones[at].tag = CARRIED | u64::from(id) << TAG_SHIFT;
        self.zones[at].crossed = 1 << (SITE_BITS as usize + level);
        self.depth += 1;
        self.live |= 1 << level;
        self.whole |= 1 << level;
        self.meetings |= u64::from(meetings) << level;
        if is_open {
            if self.last_entered[id as usize].0 != self.context {
                self.last_entered[id as usize] = (self.context, self.context_within(id));
            }
            self.context = self.last_entered[id as usize].1;
        }
        Some(level)
    }

    #[inline(never)]
    fn context_within(&mut self, id: u32) -> u32 {
        let mut outer = std::iter::successors(Some(self.context), |&at| Some(self.contexts[at as usize].0));
        if outer.find(|&at| at == 0 || self.contexts[at as usize].1 == id) != Some(0) {
            return self.context;
        }
        *self.context_ids.entry((self.context, id)).or_insert_with(|| {
            self.contexts.push((self.context, id));
            self.contexts.len() as u32 - 1
        })
    }

    /// Starts a level's next moment, and gives its start. The first one includes the test that came before it.
    #[inline(always)]
    fn advance(&mut self, level: usize) -> Touch {
        let current = &mut self.zones[first_zone(level) + 1].start;
        if !self.levels[level].history.is_empty() {
            self.now += TICK;
            *current = self.now;
        }
        *current
    }

    /// Starts an iteration.
    #[inline(always)]
    pub fn next(&mut self, level: usize) {
        let start = self.advance(level);
        self.levels[level].history.push(start);
    }

    /// Starts one moment that stands for a run of iterations, of which `skipped` were not started by [`Nest::next`].
    pub fn blur(&mut self, level: usize, skipped: usize) {
        let start = self.advance(level);
        self.levels[level].history.blur(start, skipped);
    }

    /// Stops watching a loop that runs on.
    pub fn stop(&mut self, level: usize) {
        let zone = &mut self.zones[first_zone(level)];
        (zone.tag, zone.crossed) = (NOT_CARRIED, 0);
        self.live &= !(1 << level);
        self.whole &= self.live;
        self.meetings &= self.live;
    }

    /// Leaves the innermost level.
    #[inline(always)]
    pub fn leave(&mut self, level: usize) {
        self.depth = level;
        self.live &= (1 << level) - 1;
        self.whole &= self.live;
        self.meetings &= self.live;
        self.context = self.levels[level].outer_context;
        let at = first_zone(level);
        (self.zones[at].start, self.zones[at + 1].start) = (Touch::MAX, Touch::MAX);
    }

    /// The zone of a touch. The search starts at `hint`, which is left there: a site mostly finds the
    /// zone that it found before. Without `SEARCH` no other is tried.
    #[inline(always)]
    pub fn zone<const SEARCH: bool>(&self, then: Touch, hint: &mut u8) -> Option<u8> {
        let mut at = *hint;
        if then < self.zones[usize::from(at)].start || then >= self.end(at) {
            SEARCH.then_some(())?;
            while then < self.zones[usize::from(at)].start {
                at = at.wrapping_sub(1);
            }
            while then >= self.end(at) {
                at = at.wrapping_add(1);
            }
            *hint = at;
        }
        Some(at)
    }

    #[inline(always)]
    pub fn end(&self, zone: u8) -> Touch {
        self.zones[usize::from(zone) + 1].start
    }

    /// The zone of the earlier iterations of the lowest level in a mask.
    #[inline(always)]
    pub fn zone_of_lowest(levels: u64) -> u8 {
        first_zone(levels.trailing_zeros() as usize) as u8
    }

    /// The loop that carries a zone, if that is still watched, and its iterations.
    pub fn carrier(&self, zone: u8) -> Option<(u32, &History)> {
        let level = || &self.levels[usize::from(zone) / 2 - 1];
        (self.zones[usize::from(zone)].tag & CARRIED != 0).then(|| (level().id, &level().history))
    }
}
