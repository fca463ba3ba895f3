//! Shadow memory for the time between two barriers: a few accesses to each word, and who last wrote to each cache line.

use rustc_hash::FxHashMap;

use super::order::{Order, Strand};

/// A lock, by its address or a small number, and whether it is held only for reading.
pub type Held = (usize, bool);
pub const ATOMIC: usize = 1;
pub const ORDERED: usize = 2;
/// Set in the number of a `critical` section, above every address.
pub const CRITICAL: usize = 1 << 62;

const LINE: usize = 64;
const SLOTS: usize = 4;
/// Set in a part whose thread a static schedule has chosen.
pub const PINNED: u32 = 1 << 31;

#[derive(Clone, Copy, Default, PartialEq)]
struct Slot {
    site: u32,
    time: u32,
    /// The iteration, section or `single` of its thread that made it, or 0.
    part: u32,
    strand: Strand,
    locks: u8,
    /// The bytes of the word. 0 for an empty slot.
    bytes: u8,
    write: bool,
}

#[derive(Default)]
struct Line {
    words: [[Slot; SLOTS]; LINE / 8],
    /// The first two threads that wrote to it, each with the bytes that it wrote.
    writers: [(u16, u64); 2],
}

#[derive(Clone, Copy)]
pub struct Access {
    pub address: usize,
    pub size: usize,
    pub site: u32,
    pub write: bool,
    pub part: u32,
    /// The first part of the construct that it is in. `None` if it must not be compared with its own thread's other parts.
    pub first_part: Option<u32>,
}

/// A site, whether it writes, and the kind of its innermost lock.
pub type Side = (u32, bool, u8);

#[derive(Default)]
pub struct Detector {
    pub order: Order,
    lines: FxHashMap<usize, Box<Line>>,
    pub most_lines: usize,
    /// The sets of locks that accesses have held. The first is empty.
    sets: Vec<Vec<Held>>,
    /// The races, each with whether a task made one side.
    pub races: FxHashMap<[Side; 2], bool>,
    /// For each site, its stores to a line of which another thread writes other bytes.
    pub crowded: FxHashMap<u32, u64>,
    pub threads: usize,
    pub phase: u64,
    /// Something that orders accesses was lost, so none is checked until the next barrier.
    pub is_paused: bool,
    turn: usize,
}

fn guard(locks: &[Held]) -> u8 {
    match locks.last() {
        None => 0,
        Some((ATOMIC, _)) => 1,
        Some((ORDERED, _)) => 5,
        Some((lock, _)) if lock & CRITICAL != 0 => 2,
        Some((_, is_read)) => 3 + u8::from(*is_read),
    }
}

impl Detector {
    pub const LINE_BYTES: usize = size_of::<Line>() + 32;

    pub fn restart(&mut self, threads: usize) {
        self.order.restart(threads);
        if self.lines.capacity() > 4 * self.lines.len().max(64) {
            self.lines = FxHashMap::default()
        } else {
            self.lines.clear()
        }
        self.sets = vec![Vec::new()];
        (self.threads, self.is_paused) = (threads, self.order.tasks.len() < threads);
    }

    /// The number of a set of locks. With too many sets, the accesses of the rest go unchecked.
    pub fn set_of(&mut self, locks: &[Held]) -> Option<u8> {
        let known = self.sets.iter().position(|set| set == locks);
        let at = u8::try_from(known.unwrap_or(self.sets.len())).ok()?;
        self.sets.extend(known.is_none().then(|| locks.to_vec()));
        Some(at)
    }

    /// Forgets memory that begins a new life.
    pub fn clear(&mut self, address: usize, size: usize) {
        let end = address.saturating_add(size);
        let clear = |at: usize, line: &mut Line| {
            for (word, slots) in
                (at * LINE..).step_by(8).zip(&mut line.words).filter(|own| own.0 < end && address < own.0 + 8)
            {
                let bytes = mask(address.max(word) - word, end.min(word + 8) - word) as u8;
                slots.iter_mut().for_each(|slot| slot.bytes &= !bytes);
            }
            line.writers = Default::default();
        };
        let lines = address / LINE..end.div_ceil(LINE);
        if lines.len() > self.lines.len() {
            self.lines.iter_mut().filter(|own| lines.contains(own.0)).for_each(|(&at, line)| clear(at, line));
        } else {
            lines.for_each(|at| self.lines.get_mut(&at).into_iter().for_each(|line| clear(at, line)));
        }
    }

    pub fn check(&mut self, access: &Access, (thread, strand): (u16, Strand), locks: u8) {
        let (end, clock) = (access.address.saturating_add(access.size), &self.order.tasks[usize::from(strand)].clock);
        let own = Slot {
            site: access.site,
            time: clock.of(strand),
            part: access.part,
            strand,
            locks,
            bytes: 0,
            write: access.write,
        };
        for at in access.address / LINE..end.div_ceil(LINE) {
            if self.lines.len() >= self.most_lines && !self.lines.contains_key(&at) {
                return;
            }
            let line = self.lines.entry(at).or_default();
            let bytes = mask(access.address.max(at * LINE) - at * LINE, end.min((at + 1) * LINE) - at * LINE);
            if access.write {
                line.writers
                    .iter_mut()
                    .filter(|writer| writer.0 == thread || writer.1 == 0)
                    .take(1)
                    .for_each(|writer| *writer = (thread, writer.1 | bytes));
                if line.writers.iter().any(|writer| writer.0 != thread && writer.1 != 0 && writer.1 & bytes == 0) {
                    *self.crowded.entry(access.site).or_default() += 1;
                }
            }
            for (slots, bytes) in line.words.iter_mut().zip(bytes.to_le_bytes()).filter(|own| own.1 != 0) {
                for other in slots.iter().filter(|other| other.bytes & bytes != 0 && (other.write || own.write)) {
                    // Another run could give two parts to two threads, unless static schedules tie them to one.
                    let is_apart = |first: u32| {
                        other.part != 0
                            && other.part != own.part
                            && (other.part & own.part & PINNED == 0 || other.part & !PINNED >= first)
                    };
                    let is_unordered = if other.strand == strand {
                        access.first_part.is_some_and(is_apart)
                    } else {
                        other.time > clock.of(other.strand)
                    };
                    let (mine, theirs) = (&self.sets[usize::from(locks)], &self.sets[usize::from(other.locks)]);
                    if is_unordered && !mine.iter().any(|a| theirs.iter().any(|b| a.0 == b.0 && !(a.1 && b.1))) {
                        let sides = [(other.site, other.write, guard(theirs)), (own.site, own.write, guard(mine))];
                        self.races.entry(sides).or_insert(usize::from(strand.max(other.strand)) >= self.threads);
                    }
                }
                let is_alike = |slot: &Slot| {
                    (slot.strand, slot.write, slot.locks) == (strand, own.write, locks) && slot.bytes != 0
                };
                match slots.iter().position(|slot| {
                    is_alike(slot)
                        && (slot.bytes == bytes || (slot.site, slot.time, slot.part) == (own.site, own.time, own.part))
                }) {
                    // The older part stays, since a later one can still race with it.
                    Some(at) if slots[at].time == own.time && (slots[at].part != 0 || own.part == 0) => {
                        slots[at].bytes |= bytes
                    }
                    Some(at) => slots[at] = Slot { bytes, ..own },
                    None => {
                        self.turn += 1;
                        let turns = || (0..SLOTS).map(|at| (at + self.turn) % SLOTS);
                        let free =
                            slots.iter().position(|slot| slot.bytes == 0).or(turns().find(|&at| !slots[at].write));
                        slots[free.unwrap_or(self.turn % SLOTS)] = Slot { bytes, ..own };
                    }
                }
            }
        }
    }
}

/// The bits from `start` up to `end`.
fn mask(start: usize, end: usize) -> u64 {
    u64::MAX.checked_shr((64 - (end - start)) as u32).unwrap_or(0) << start.min(63)
}
