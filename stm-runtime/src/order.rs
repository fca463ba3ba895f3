//! The protocol of transactions that commit in the order of a loop. Each takes a ticket. The one whose ticket is being
//! served works on memory itself. A later one logs the values that it reads and keeps its writes to itself, and at its
//! turn commits if memory still has those values (value-based validation, as in NOrec: Dalessandro, Spear and Scott,
//! 2010). It has then done exactly what it would have done at its turn.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::map::Map;
use crate::platform::{self, AtomicU64};

/// `parlens_stm_order` in `stm.h`. The counters have a cache line each.
#[repr(C)]
pub struct Order {
    next: AtomicU64,
    apart: [u64; 15],
    serving: AtomicU64,
}

impl Order {
    /// The header makes one of zeros.
    #[cfg(test)]
    #[allow(dead_code)]
    pub fn new() -> Self {
        Self { next: AtomicU64::new(0), apart: [0; 15], serving: AtomicU64::new(0) }
    }

    pub fn take(&self) -> u64 {
        self.next.fetch_add(1, Relaxed)
    }

    /// How many tickets have been taken.
    pub fn taken(&self) -> u64 {
        self.next.load(Relaxed)
    }

    /// Whether every earlier ticket has committed. If so, their writes are in view.
    #[inline(always)]
    pub fn has_reached(&self, ticket: u64) -> bool {
        self.serving.load(Acquire) >= ticket
    }

    pub fn pass_on(&self, ticket: u64) {
        self.serving.store(ticket + 1, Release);
    }
}

struct Seen {
    address: usize,
    bits: u64,
    size: usize,
}

/// The bytes of an aligned word that an attempt has written.
struct Word {
    address: usize,
    bits: u64,
    mask: u64,
}

/// An addition that needs no read before the commit.
#[derive(Clone, Copy)]
pub struct Addition {
    pub address: usize,
    pub bits: u64,
    pub size: usize,
    pub is_real: bool,
}

impl Addition {
    /// # Safety
    /// The address suits [`platform::store`].
    pub unsafe fn apply(self) {
        // SAFETY: the caller's promise.
        unsafe { platform::store(self.address, self.to(platform::load(self.address, self.size)), self.size) }
    }

    pub fn to(self, old: u64) -> u64 {
        match (self.is_real, self.size) {
            (false, _) => old.wrapping_add(self.bits),
            (true, 4) => (f32::from_bits(old as u32) + f32::from_bits(self.bits as u32)).to_bits().into(),
            (true, _) => (f64::from_bits(old) + f64::from_bits(self.bits)).to_bits(),
        }
    }
}

/// What an attempt has done ahead of its turn.
#[derive(Default)]
pub struct Speculation {
    seen: Vec<Seen>,
    words: Vec<Word>,
    places: Map<usize, usize>,
    /// A bit for each written word, by its hash, which spares most reads the look-up.
    filter: u64,
    additions: Vec<Addition>,
}

/// The word around an aligned place, the place's first bit in it, and the mask of its bits.
#[inline(always)]
fn within_word(address: usize, size: usize) -> (usize, usize, u64) {
    let shift = address % 8 * 8;
    (address & !7, shift, u64::MAX >> (64 - 8 * size) << shift)
}

#[inline(always)]
fn filter_bit(word: usize) -> u64 {
    1 << (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

impl Speculation {
    pub fn entries(&self) -> usize {
        self.seen.len() + self.words.len() + self.additions.len()
    }

    /// The attempt's value of an aligned place, for which memory has just given `loaded`.
    #[inline(always)]
    pub fn read(&mut self, address: usize, size: usize, loaded: u64) -> u64 {
        let (word, shift, mask) = within_word(address, size);
        let own = (self.filter & filter_bit(word) != 0).then(|| self.places.get(&word)).flatten();
        let (bits, covered) = own.map_or((0, 0), |&at| (self.words[at].bits, self.words[at].mask & mask));
        if covered != mask {
            self.seen.push(Seen { address, bits: loaded, size });
        }
        (loaded << shift & !covered | bits & covered) >> shift
    }

    pub fn write(&mut self, address: usize, size: usize, bits: u64) {
        let (word, shift, mask) = within_word(address, size);
        self.filter |= filter_bit(word);
        let at = *self.places.entry(word).or_insert_with(|| {
            self.words.push(Word { address: word, bits: 0, mask: 0 });
            self.words.len() - 1
        });
        let own = &mut self.words[at];
        (own.bits, own.mask) = (own.bits & !mask | bits << shift & mask, own.mask | mask);
    }

    pub fn add(&mut self, addition: Addition) {
        self.additions.push(addition);
    }

    /// Whether memory has every value that the attempt read. The search stops at the first that it has not, so it
    /// touches only addresses that the attempt would also have read at its turn.
    ///
    /// # Safety
    /// It is the attempt's turn.
    pub unsafe fn stands(&self) -> bool {
        // SAFETY: see above.
        self.seen.iter().all(|seen| unsafe { platform::load(seen.address, seen.size) } == seen.bits)
    }

    /// Makes the attempt's writes, and touches no other byte.
    ///
    /// # Safety
    /// It is the attempt's turn, and it [stands](Self::stands).
    pub unsafe fn write_back(&self) {
        for word in &self.words {
            let mut at = 0;
            while at < 8 {
                let is_whole = |&size: &usize| at % size == 0 && !word.mask & within_word(at, size).2 == 0;
                let size = [8, 4, 2, 1].into_iter().find(is_whole);
                if let Some(size) = size {
                    // SAFETY: the program writes these bytes at this point of its sequential run.
                    unsafe { platform::store(word.address + at, word.bits >> (8 * at), size) };
                }
                at += size.unwrap_or(1);
            }
        }
        // SAFETY: as above.
        self.additions.iter().for_each(|addition| unsafe { addition.apply() });
    }

    pub fn clear(&mut self) {
        self.seen.clear();
        self.words.clear();
        self.places.clear();
        self.additions.clear();
        self.filter = 0;
    }
}
