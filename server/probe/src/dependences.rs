//! Finds the dependences that the watched loops carry.
//!
//! A clock ticks at each entry to a watched loop and at each of its iterations. An earlier access
//! is carried by the loop that had begun by then but whose current iteration had not.

use std::collections::{HashMap, HashSet};

use crate::graph::{self, Graph};
use crate::shadow::{self, Full, Shadow};

pub const SITE_BITS: u32 = 22;
pub const LOOP_BITS: u32 = 17;
/// How many watched loops may run inside one another.
pub const DEPTH_LIMIT: usize = 40;
pub const SITE_MASK: u64 = (1 << SITE_BITS) - 1;
/// Set in a cell's last read when `Shadow::earlier` holds reads before it.
const HAS_EARLIER: u64 = 1 << SITE_BITS;
const CLOCK_SHIFT: u32 = SITE_BITS + 1;
/// How many iterations back a distance can be measured.
const HISTORY: usize = 1 << 18;

/// A time in the high 41 bits, and a site in the low ones. Later touches compare greater.
pub type Touch = u64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// Two sites touched one address, in any iterations and in any way.
    Meeting,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dependence {
    pub carrier: u32,
    pub kind: Kind,
    pub earlier: u32,
    pub later: u32,
}

#[derive(Clone, Copy, Default)]
struct Level {
    entry: Touch,
    iteration: Touch,
    id: u32,
    /// False once the watch has ended, although the loop runs on.
    live: bool,
    outer_context: u32,
}

pub struct Dependences {
    shadow: Shadow,
    pub graph: Graph,
    now: Touch,
    /// The entry of the outermost live level; what happened before is of no interest.
    floor: Touch,
    depth: usize,
    /// A mask of the levels that record meetings.
    meetings: u64,
    levels: [Level; 64],
    /// When each level's latest iterations began, as a ring, and how many there were.
    history: Vec<(Vec<Touch>, usize)>,
    recent: Box<[u64; 4096]>,
    /// Each dependence with its first distance, or 0 where that is not known.
    pub found: HashMap<Dependence, u64>,
    /// Those found since the recorder last looked.
    pub news: Vec<Dependence>,
    /// The nest of watched loops that is running, as an index into `contexts`.
    context: u32,
    /// Each context's outer context and innermost loop.
    pub contexts: Vec<(u32, u32)>,
    context_ids: HashMap<(u32, u32), u32>,
    last_entered: Vec<(u32, u32)>,
    last_context: Vec<u32>,
    /// The pairs of context and site that ran.
    pub reached: HashSet<(u32, u32)>,
}

impl Dependences {
    pub fn new(shadow: Shadow, loops: usize, sites: usize) -> Dependences {
        Dependences {
            shadow,
            graph: Graph::new(sites),
            now: 1 << CLOCK_SHIFT,
            floor: Touch::MAX,
            depth: 0,
            meetings: 0,
            levels: [Level::default(); 64],
            history: vec![(Vec::new(), 0); DEPTH_LIMIT],
            recent: Box::new([u64::MAX; 4096]),
            found: HashMap::new(),
            news: Vec::new(),
            context: 0,
            contexts: vec![(0, 0)],
            context_ids: HashMap::new(),
            last_entered: vec![(u32::MAX, 0); loops],
            last_context: vec![0; sites],
            reached: HashSet::new(),
        }
    }

    pub fn is_watching(&self) -> bool {
        self.floor != Touch::MAX
    }

    /// Starts to watch a loop, and returns its level. `None` if the nest is too deep.
    pub fn enter(&mut self, id: u32, meetings: bool) -> Option<usize> {
        let level = Some(self.depth).filter(|&depth| depth < DEPTH_LIMIT)?;
        self.now += 1 << CLOCK_SHIFT;
        self.levels[level] =
            Level { entry: self.now, iteration: self.now, id, live: true, outer_context: self.context };
        self.history[level].0.clear();
        self.history[level].1 = 0;
        self.depth += 1;
        self.meetings |= u64::from(meetings) << level;
        self.floor = self.floor.min(self.now);
        if self.last_entered[id as usize].0 != self.context {
            self.last_entered[id as usize] = (self.context, self.context_within(id));
        }
        self.context = self.last_entered[id as usize].1;
        Some(level)
    }

    fn context_within(&mut self, id: u32) -> u32 {
        if self.levels[..self.depth - 1].iter().any(|level| level.id == id) {
            return self.context;
        }
        *self.context_ids.entry((self.context, id)).or_insert_with(|| {
            self.contexts.push((self.context, id));
            self.contexts.len() as u32 - 1
        })
    }

    /// Starts an iteration. The first one includes the test that came before it.
    #[inline(always)]
    pub fn next(&mut self, level: usize) {
        let (starts, count) = &mut self.history[level];
        if *count > 0 {
            self.now += 1 << CLOCK_SHIFT;
            self.levels[level].iteration = self.now;
        }
        match starts.get_mut(*count % HISTORY) {
            Some(start) => *start = self.levels[level].iteration,
            None => starts.push(self.levels[level].iteration),
        }
        *count += 1;
    }

    /// Stops watching a loop that runs on.
    pub fn stop(&mut self, level: usize) {
        self.levels[level].live = false;
        self.floor = self.levels[..self.depth].iter().find(|level| level.live).map_or(Touch::MAX, |level| level.entry);
    }

    pub fn leave(&mut self, level: usize) {
        self.depth = level;
        self.meetings &= (1 << level) - 1;
        self.context = self.levels[level].outer_context;
        if self.floor >= self.levels[level].entry {
            self.floor = Touch::MAX;
        }
    }

    /// The innermost level that had begun at `then`, and whether it has iterated since.
    #[inline(always)]
    fn level_of(&self, then: Touch) -> (usize, bool) {
        let mut level = self.depth - 1;
        while then < self.levels[level % 64].entry {
            level -= 1;
        }
        (level, then < self.levels[level % 64].iteration)
    }

    #[inline(always)]
    fn note(&mut self, level: usize, kind: Kind, earlier: Touch, later: u32) {
        let carrier = self.levels[level % 64].id;
        let key = ((u64::from(carrier) << 2 | kind as u64) << SITE_BITS | earlier & SITE_MASK) << SITE_BITS
            | u64::from(later);
        let slot = graph::slot(key);
        if self.recent[slot] != key && self.levels[level % 64].live {
            self.recent[slot] = key;
            self.record(level, Dependence { carrier, kind, earlier: (earlier & SITE_MASK) as u32, later }, earlier);
        }
    }

    #[cold]
    fn record(&mut self, level: usize, dependence: Dependence, then: Touch) {
        if let std::collections::hash_map::Entry::Vacant(entry) = self.found.entry(dependence) {
            let starts = &self.history[level].0;
            let since = starts.iter().filter(|&&start| start > then).count();
            entry.insert(if since < starts.len() { since as u64 } else { 0 });
            self.news.push(dependence);
        }
    }

    #[inline(always)]
    fn read_cell(&mut self, index: usize, site: u32) {
        let cell = self.shadow.cells[index];
        self.graph.link(Kind::ReadAfterWrite, cell.write, site);
        if (self.floor..self.now).contains(&cell.write)
            && let (level, true) = self.level_of(cell.write)
        {
            self.note(level, Kind::ReadAfterWrite, cell.write, site);
        }
        if cell.read >= self.now {
            return;
        }
        let mut read = self.now | u64::from(site);
        // Keeping only the last read would miss a write that follows a read in its own iteration
        // and another in an earlier one. So the levels that earlier reads crossed are kept too.
        if cell.read >= self.floor {
            let (level, carried) = self.level_of(cell.read);
            let mut earlier = self.earlier_reads(index, cell.read, level);
            if carried {
                earlier = (earlier & !SITE_MASK) | 1 << (SITE_BITS as usize + level) | cell.read & SITE_MASK;
            }
            if earlier > SITE_MASK {
                self.shadow.earlier[index] = earlier;
                read |= HAS_EARLIER;
            }
        }
        self.shadow.cells[index].read = read;
    }

    /// A mask of the levels up to `level` that reads before `last` crossed, above one's site.
    #[inline(always)]
    fn earlier_reads(&self, index: usize, last: Touch, level: usize) -> u64 {
        if last & HAS_EARLIER == 0 { 0 } else { self.shadow.earlier[index] & ((2 << (SITE_BITS as usize + level)) - 1) }
    }

    #[inline(always)]
    fn write_cell(&mut self, index: usize, site: u32) {
        let cell = std::mem::replace(
            &mut self.shadow.cells[index],
            shadow::Cell { write: self.now | u64::from(site), read: 0 },
        );
        self.graph.link(Kind::WriteAfterWrite, cell.write, site);
        self.graph.link(Kind::WriteAfterRead, cell.read, site);
        if (self.floor..self.now).contains(&cell.write)
            && let (level, true) = self.level_of(cell.write)
        {
            self.note(level, Kind::WriteAfterWrite, cell.write, site);
        }
        if cell.read >= self.floor {
            let (level, carried) = self.level_of(cell.read);
            if carried {
                self.note(level, Kind::WriteAfterRead, cell.read, site);
            }
            let earlier = self.earlier_reads(index, cell.read, level);
            let mut levels = earlier >> SITE_BITS;
            while levels != 0 {
                self.note(levels.trailing_zeros() as usize, Kind::WriteAfterRead, earlier & SITE_MASK, site);
                levels &= levels - 1;
            }
        }
    }

    /// Links a site to the last one that touched the cell, so all that touch it end up connected.
    #[inline(never)]
    fn meet(&mut self, index: usize, site: u32) {
        let cell = self.shadow.cells[index];
        let last = if cell.read >= self.floor { cell.read } else { cell.write };
        if last >= self.floor && last & SITE_MASK != u64::from(site) {
            let mut levels = self.meetings & ((2 << self.level_of(last).0) - 1);
            while levels != 0 {
                self.note(levels.trailing_zeros() as usize, Kind::Meeting, last, site);
                levels &= levels - 1;
            }
        }
    }

    #[inline(always)]
    fn touch_cell<const READ: bool, const WRITE: bool>(&mut self, index: usize, site: u32) {
        if self.meetings != 0 {
            self.meet(index, site);
        }
        if READ {
            self.read_cell(index, site);
        }
        if WRITE {
            self.write_cell(index, site);
        }
    }

    #[inline(always)]
    pub fn access<const READ: bool, const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        site: u32,
    ) -> Result<(), Full> {
        let is_known = self.last_context.get(site as usize) == Some(&self.context);
        match self.shadow.exact_cells(address, size).filter(|_| is_known) {
            Some((index, 1)) => self.touch_cell::<READ, WRITE>(index, site),
            Some((first, count)) => self.touch_cells::<READ, WRITE>(first..first + count, site),
            // An empty read only marks a call as reached.
            None if is_known && size == 0 => {}
            None => return self.access_range::<READ, WRITE>(address, size, site),
        }
        Ok(())
    }

    /// Neighbours mostly have one history, as the parts of a struct do, and then share the outcome.
    #[inline(never)]
    fn touch_cells<const READ: bool, const WRITE: bool>(&mut self, cells: std::ops::Range<usize>, site: u32) {
        let mut index = cells.start;
        while index < cells.end {
            let before = self.shadow.cells[index];
            self.touch_cell::<READ, WRITE>(index, site);
            let after = self.shadow.cells[index];
            index += 1;
            if (before.read | after.read) & HAS_EARLIER == 0 {
                for cell in self.shadow.cells[index..cells.end].iter_mut().take_while(|cell| **cell == before) {
                    *cell = after;
                    index += 1;
                }
            }
        }
    }

    #[inline(never)]
    fn access_range<const READ: bool, const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        site: u32,
    ) -> Result<(), Full> {
        if let Some(last) = self.last_context.get_mut(site as usize).filter(|last| **last != self.context) {
            *last = self.context;
            let key = 1 << 63 | u64::from(self.context) << SITE_BITS | u64::from(site);
            if std::mem::replace(&mut self.recent[graph::slot(key)], key) != key {
                self.reached.insert((self.context, site));
            }
        }
        for (address, size) in shadow::by_page(address, size) {
            let cells = self.shadow.cells_of(address, size)?;
            self.touch_cells::<READ, WRITE>(cells, site);
        }
        Ok(())
    }

    pub fn clear(&mut self, address: usize, size: usize) -> Result<(), Full> {
        self.shadow.clear(address, size)
    }
}
