//! A thread's part in an ordered loop: its ticket, its wait for that ticket's turn, and what it does ahead of it.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use crate::order::{Addition, Order, Speculation};
use crate::platform;
use crate::rehearsal::Rehearsal;
use crate::sandbox::{self, Exposure, Rescue, Sandbox};

/// An attempt with this many entries and blocks waits for its turn, which bounds the memory of one that never ends.
const MOST_ENTRIES: usize = 1 << 20;

/// Transactions are short, so a turn is worth spinning for. After that the thread yields, and then sleeps.
const SPINS: u32 = 512;
const YIELDING: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);
/// A wait this long is reported to the other threads, and again each time that it has doubled.
const PATIENCE: Duration = Duration::from_micros(500);

/// The attempt has read what an earlier transaction has changed since. It is its turn, and it must start again.
pub struct Stale;

pub struct Turn {
    order: &'static Order,
    rescue: Rescue,
    ticket: Option<u64>,
    is_ahead: bool,
    /// The attempt is to fail whatever it has read.
    is_doomed: bool,
    blocks: usize,
    speculation: Speculation,
    pub rehearsal: Option<Rehearsal>,
    _sandbox: Sandbox,
}

impl Turn {
    pub fn join(order: &'static Order, rescue: Rescue, rehearses: bool) -> Self {
        Self {
            order,
            rescue,
            ticket: None,
            is_ahead: false,
            is_doomed: false,
            blocks: 0,
            speculation: Speculation::default(),
            rehearsal: rehearses.then(Rehearsal::default),
            _sandbox: Sandbox::enter(order),
        }
    }

    /// Takes the next ticket, and gives the number that other threads have taken since this one's last.
    pub fn take(&mut self) -> u64 {
        let ticket = self.order.take();
        ticket - self.ticket.replace(ticket).map_or(0, |last| last + 1)
    }

    fn ticket(&self) -> u64 {
        self.ticket.unwrap_or(0)
    }

    /// Whether the transaction of the present ticket has committed.
    pub fn is_spent(&self) -> bool {
        self.order.has_reached(self.ticket() + 1)
    }

    /// Whether the header may read memory without telling the library.
    pub fn is_direct(&self) -> bool {
        !self.is_ahead && self.rehearsal.is_none()
    }

    pub fn begin(&mut self, descriptor: *mut c_void, stack: usize, is_doomed: bool) {
        let (order, ticket, rescue) = (self.order, self.ticket(), self.rescue);
        self.rehearsal.iter_mut().for_each(|rehearsal| rehearsal.begin(ticket));
        (self.is_ahead, self.is_doomed, self.blocks) = (is_doomed || !order.has_reached(ticket), is_doomed, 0);
        sandbox::prepare(Exposure { order, ticket, speculation: &self.speculation, rescue, descriptor, stack });
    }

    /// Runs library code, which no signal may cut short.
    #[inline(always)]
    pub fn sheltered<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        sandbox::expose(false);
        let outcome = work(self);
        sandbox::expose(self.is_ahead);
        outcome
    }

    fn wait_for(&self, ticket: u64) {
        for _ in 0..SPINS {
            if self.order.has_reached(ticket) {
                return;
            }
            platform::spin();
        }
        let (start, mut patience) = (Instant::now(), PATIENCE);
        while !self.order.has_reached(ticket) {
            let waited = start.elapsed();
            if waited >= patience {
                patience = waited * 2;
                sandbox::nudge(self.order);
            }
            if waited < YIELDING { std::thread::yield_now() } else { std::thread::sleep(NAP) }
        }
    }

    /// Waits for the turn. From then on the attempt works on memory itself, and cannot fail.
    pub fn settle(&mut self) -> Result<(), Stale> {
        if !std::mem::take(&mut self.is_ahead) {
            return Ok(());
        }
        self.wait_for(self.ticket());
        // SAFETY: it is the attempt's turn.
        let stands = !self.is_doomed && unsafe { self.speculation.stands() };
        if stands {
            // SAFETY: and it stands.
            unsafe { self.speculation.write_back() };
        }
        self.speculation.clear();
        if stands { Ok(()) } else { Err(Stale) }
    }

    /// Gives the attempt up, and waits for the turn.
    pub fn abandon(&mut self) {
        self.is_doomed = true;
        _ = self.settle();
    }

    /// Settles an attempt that can no longer, or need no longer, run ahead. Only a stale address is misaligned.
    #[inline(always)]
    fn keep_up(&mut self, address: usize, size: usize) -> Result<(), Stale> {
        let is_due = !self.is_doomed && self.order.has_reached(self.ticket());
        let is_full = self.speculation.entries() + self.blocks >= MOST_ENTRIES;
        if self.is_ahead && (is_due || is_full || address & (size - 1) != 0) { self.settle() } else { Ok(()) }
    }

    pub fn note_block(&mut self, size: usize) {
        self.blocks = self.blocks.saturating_add(1 + size / 64).min(MOST_ENTRIES);
    }

    /// # Safety
    /// The address suits [`platform::load`], or the attempt is exposed.
    #[inline(always)]
    pub unsafe fn read(&mut self, address: usize, size: usize, loaded: u64) -> Result<u64, Stale> {
        if self.is_ahead {
            self.keep_up(address, size)?;
        }
        if self.is_ahead {
            return Ok(self.speculation.read(address, size, loaded));
        }
        self.rehearsal.iter_mut().for_each(|rehearsal| rehearsal.read(address));
        // SAFETY: it is the attempt's turn, so the sequential program reads this address too.
        Ok(unsafe { platform::load(address, size) })
    }

    /// # Safety
    /// The address suits [`platform::store`] if the attempt stands.
    pub unsafe fn write(&mut self, address: usize, size: usize, bits: u64) -> Result<(), Stale> {
        self.keep_up(address, size)?;
        if self.is_ahead {
            self.speculation.write(address, size, bits);
            return Ok(());
        }
        // SAFETY: it is the attempt's turn, and it stands.
        unsafe {
            if let Some(rehearsal) = &mut self.rehearsal {
                rehearsal.write(address, platform::load(address, size), bits);
            }
            platform::store(address, bits, size);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn add(&mut self, addition: Addition) -> Result<(), Stale> {
        self.keep_up(addition.address, addition.size)?;
        if self.is_ahead {
            self.speculation.add(addition)
        } else {
            // SAFETY: as in `write`.
            unsafe { addition.apply() }
        }
        Ok(())
    }

    pub fn pass_on(&self) {
        self.order.pass_on(self.ticket());
    }

    /// Stays until the transactions under way have committed, since one that never ends needs a nudge.
    pub fn wait_for_all(&self) {
        self.wait_for(self.order.taken());
    }
}
