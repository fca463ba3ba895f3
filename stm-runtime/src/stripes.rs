//! The versioned locks that cover memory, and the global clock that their versions come from.
//! A lock word names its last or present owner, so a thread knows its own writes without asking the clock.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crossbeam_utils::CachePadded;

use crate::platform::{self, AtomicU64, OWNER_BITS, STRIPE_BITS};

/// A stripe is `1 << STRIPE_SHIFT` adjacent bytes.
pub const STRIPE_SHIFT: u32 = 5;
const OWNER_MASK: u64 = (1 << OWNER_BITS) - 1;
const HELD: u64 = 1 << 63;

pub type Table = [AtomicU64; 1 << STRIPE_BITS];

/// The index of the lock that covers an address.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Stripe(usize);

impl Stripe {
    #[inline(always)]
    pub fn of(address: usize) -> Self {
        Self(address >> STRIPE_SHIFT & ((1 << STRIPE_BITS) - 1))
    }

    #[inline(always)]
    pub fn word(self, table: &Table) -> &AtomicU64 {
        &table[self.0]
    }
}

/// A thread's number among those that have entered, from 1.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Owner(pub u64);

/// From the top: the held bit, 51 bits of version, the owner. A held word is thus newer than any snapshot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(transparent)]
pub struct LockWord(pub u64);

impl LockWord {
    pub fn held_by(owner: Owner) -> Self {
        Self(HELD | owner.0)
    }

    pub fn released(version: u64, owner: Owner) -> Self {
        Self(version << OWNER_BITS | owner.0)
    }

    /// The largest word that a snapshot taken at `time` accepts.
    pub fn newest_at(time: u64) -> Self {
        Self(time << OWNER_BITS | OWNER_MASK)
    }

    /// A word with the reader's name counts as oldest: it is held by the reader, or was released before the
    /// reader's present attempt and not taken since.
    #[inline(always)]
    pub fn as_seen_by(self, reader: Owner) -> Self {
        std::hint::select_unpredictable(self.owner() == reader, Self(0), self)
    }

    pub fn is_held(self) -> bool {
        self.0 & HELD != 0
    }

    pub fn owner(self) -> Owner {
        Owner(self.0 & OWNER_MASK)
    }

    pub fn version(self) -> u64 {
        self.0 >> OWNER_BITS
    }
}

/// The clock is deferred, as in TL2's GV5 (Dice, Shalev and Shavit, 2006): a writer stamps its stripes with the
/// next tick and leaves the clock alone. Only a thread that meets another's stamp advances it, so threads that
/// share no data write no common cache line.
pub struct Stripes {
    pub locks: &'static Table,
    clock: CachePadded<AtomicU64>,
}

impl Stripes {
    pub fn new() -> Self {
        Self { locks: platform::stripe_table(), clock: CachePadded::new(AtomicU64::new(0)) }
    }

    #[inline(always)]
    pub fn now(&self) -> u64 {
        self.clock.load(Acquire)
    }

    /// Makes the clock at least `version`, and returns it.
    pub fn advance_to(&self, version: u64) -> u64 {
        let now = self.now();
        if now >= version {
            return now;
        }
        self.clock.compare_exchange(now, version, AcqRel, Acquire).map_or_else(|later| later, |_| version)
    }
}
