//! Knows which threads are inside an attempt, and lets one of them run alone.
//! That one record serves the progress guarantee, privatisation and the reclamation of memory.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::platform::{AtomicU64, MAX_THREADS, fence, wait_until};
use crate::stripes::Owner;

/// `Gate::state` counts the threads that have entered, and above them the requests to run alone.
const REQUEST: u64 = 1 << 32;

/// A thread that has waited through this many exclusive turns queues for one of its own.
const PATIENCE: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Admission {
    Concurrent,
    /// No other thread has entered. One that does waits for this attempt to end.
    OnlyThread,
    /// The other threads are held at the gate.
    Exclusive,
}

pub struct Gate {
    state: CachePadded<AtomicU64>,
    next_ticket: AtomicU64,
    serving: AtomicU64,
    seats_used: AtomicU64,
    seats: Box<[CachePadded<Seat>]>,
}

struct Seat {
    taken: AtomicU64,
    /// Odd while the thread is inside an attempt.
    activity: AtomicU64,
}

/// An attempt that was under way when it was looked at.
pub struct Running<'gate> {
    activity: &'gate AtomicU64,
    seen: u64,
}

impl Running<'_> {
    pub fn has_ended(&self) -> bool {
        self.activity.load(Acquire) != self.seen
    }

    pub fn wait(self) {
        wait_until(|| self.has_ended());
    }
}

impl Seat {
    fn running(&self) -> Option<Running<'_>> {
        let seen = self.activity.load(Acquire);
        (seen % 2 == 1).then_some(Running { activity: &self.activity, seen })
    }

    #[inline(always)]
    fn toggle(&self) {
        self.activity.store(self.activity.load(Relaxed) + 1, Release);
    }
}

impl Gate {
    pub fn new() -> Self {
        let seat = |_| CachePadded::new(Seat { taken: AtomicU64::new(0), activity: AtomicU64::new(0) });
        Self {
            state: CachePadded::new(AtomicU64::new(0)),
            next_ticket: AtomicU64::new(0),
            serving: AtomicU64::new(0),
            seats_used: AtomicU64::new(0),
            seats: (0..MAX_THREADS).map(seat).collect(),
        }
    }

    /// Registers the calling thread, unless every seat is taken.
    pub fn join(&'static self) -> Option<Pass> {
        let index = self.seats.iter().position(|seat| seat.taken.compare_exchange(0, 1, Acquire, Relaxed).is_ok())?;
        let owner = Owner(index as u64 + 1);
        self.seats_used.fetch_max(owner.0, AcqRel);
        self.state.fetch_add(1, AcqRel);
        // A thread that was the only one may be running without locks.
        self.quiesce();
        Some(Pass { gate: self, seat: &self.seats[index], owner, admission: Admission::Concurrent })
    }

    /// Every attempt that may not have seen what the caller wrote before this call.
    pub fn running(&self) -> impl Iterator<Item = Running<'_>> {
        // Pairs with the fence in `Pass::knock`: either we see the attempt, or it sees our writes.
        fence(SeqCst);
        self.seats[..self.seats_used.load(Acquire) as usize].iter().filter_map(|seat| seat.running())
    }

    /// Waits for the attempts that are under way. The caller must not be in one.
    pub fn quiesce(&self) {
        self.running().for_each(Running::wait);
    }

    pub fn attempt_of(&self, owner: Owner) -> Option<Running<'_>> {
        self.seats.get((owner.0 as usize).checked_sub(1)?)?.running()
    }
}

/// One thread's right to start attempts.
pub struct Pass {
    gate: &'static Gate,
    seat: &'static Seat,
    owner: Owner,
    admission: Admission,
}

impl Pass {
    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// How the present attempt, or else the last one, was let in.
    pub fn admission(&self) -> Admission {
        self.admission
    }

    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.admission != Admission::Concurrent
    }

    #[inline(always)]
    pub fn enter(&mut self) {
        if !self.knock() {
            self.wait_outside();
        }
    }

    #[inline(always)]
    fn knock(&mut self) -> bool {
        self.seat.toggle();
        fence(SeqCst);
        let state = self.gate.state.load(Acquire);
        self.admission = if state == 1 { Admission::OnlyThread } else { Admission::Concurrent };
        state < REQUEST
    }

    #[cold]
    fn wait_outside(&mut self) {
        let gate = self.gate;
        let arrival = gate.serving.load(Relaxed);
        let starved = || gate.serving.load(Relaxed) - arrival >= PATIENCE;
        loop {
            self.seat.toggle();
            wait_until(|| gate.state.load(Relaxed) < REQUEST || starved());
            if starved() {
                return self.enter_exclusively();
            }
            if self.knock() {
                return;
            }
        }
    }

    /// Closes the gate, waits for its turn in order of arrival, and then for the attempts under way.
    #[cold]
    pub fn enter_exclusively(&mut self) {
        let gate = self.gate;
        gate.state.fetch_add(REQUEST, AcqRel);
        let ticket = gate.next_ticket.fetch_add(1, Relaxed);
        wait_until(|| gate.serving.load(Acquire) == ticket);
        gate.quiesce();
        self.seat.toggle();
        self.admission = Admission::Exclusive;
    }

    #[inline(always)]
    pub fn leave(&mut self) {
        self.seat.toggle();
        if self.admission == Admission::Exclusive {
            self.gate.serving.fetch_add(1, Release);
            self.gate.state.fetch_sub(REQUEST, Release);
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.gate.state.fetch_sub(1, Release);
        self.seat.taken.store(0, Release);
    }
}
