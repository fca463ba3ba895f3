//! Decides what a thread does between an abort and the next attempt.
//! It holds no lock at that point, so no wait here can be part of a cycle.

use std::time::Duration;

use crate::gate::Gate;
use crate::platform;
use crate::stripes::Owner;
use crate::transaction::Conflict;

/// After this many conflicts a transaction runs alone, where it cannot meet another.
const CONFLICTS_BEFORE_EXCLUSIVE: u32 = 12;

/// A program that restarts this often in a row is waiting for another thread.
const RESTARTS_BEFORE_YIELD: u32 = 4;
/// From this many on it sleeps, since a yield on an idle machine returns at once.
const RESTARTS_BEFORE_SLEEP: u32 = 1000;
const NAP: Duration = Duration::from_micros(200);

/// The first back-off is up to this many pauses; it doubles with each conflict, up to the maximum.
const FIRST_BACK_OFF: u64 = 16;
const MAX_BACK_OFF: u64 = 1024;

/// The history of the transaction under way.
pub struct Contention {
    conflicts: u32,
    restarts: u32,
    random: u64,
}

impl Contention {
    pub fn new(owner: Owner) -> Self {
        Self { conflicts: 0, restarts: 0, random: owner.0 }
    }

    #[inline(always)]
    pub fn reset(&mut self) {
        (self.conflicts, self.restarts) = (0, 0);
    }

    pub fn needs_exclusive(&self) -> bool {
        self.conflicts >= CONFLICTS_BEFORE_EXCLUSIVE
    }

    pub fn demand_exclusive(&mut self) {
        self.conflicts = CONFLICTS_BEFORE_EXCLUSIVE;
    }

    pub fn after_conflict(&mut self, conflict: Conflict, gate: &Gate) {
        self.conflicts += 1;
        // A holder that outlasted our spinning is long or descheduled; an earlier retry would meet it again.
        if conflict.lock.is_held()
            && let Some(holder) = gate.attempt_of(conflict.lock.owner())
        {
            holder.wait();
        }
        let limit = (FIRST_BACK_OFF << (self.conflicts - 1)).min(MAX_BACK_OFF);
        for _ in 0..self.next_random() % limit {
            platform::spin();
        }
    }

    /// A restart waits for another thread's write, which running alone would keep out.
    pub fn after_restart(&mut self) {
        self.conflicts = 0;
        self.restarts = self.restarts.saturating_add(1);
        if self.restarts >= RESTARTS_BEFORE_SLEEP {
            std::thread::sleep(NAP);
        } else if self.restarts >= RESTARTS_BEFORE_YIELD {
            std::thread::yield_now();
        }
    }

    /// Knuth's MMIX linear congruential generator.
    fn next_random(&mut self) -> u64 {
        self.random = self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.random >> 33
    }
}
