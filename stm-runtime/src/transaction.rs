//! The read, write and commit protocol of one attempt. Writes lock their stripe when they happen and go straight
//! to memory, with an undo log, so a read after a write needs no look-up. Reads are invisible and are checked
//! against a snapshot that is extended on demand (Felber, Fetzer and Riegel's lazy snapshots, 2008).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::platform::{self, AtomicU64, LOCK_SPINS, fence};
use crate::read_set::{Cursor, ReadSet};
use crate::stripes::{LockWord, Owner, Stripe, Stripes, Table};

/// The entries from which an undo log is searched for repeats before it grows.
const LONG_LOG: usize = 1 << 16;

/// Why an attempt cannot go on: another thread holds, or has changed, a stripe that it needs.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub stripe: Stripe,
    pub lock: LockWord,
}

/// What a write replaced.
pub struct Undo {
    pub address: usize,
    bits: u64,
    size: u8,
    pub shared: bool,
}

/// The fields up to `direct` are those of `parlens_stm_thread` in `stm.h`.
#[repr(C)]
pub struct Transaction {
    cursor: Cursor,
    locks: &'static Table,
    newest: LockWord,
    owner: Owner,
    direct: bool,
    stripes: &'static Stripes,
    reads: ReadSet,
    held: Vec<&'static AtomicU64>,
    undo: Vec<Undo>,
}

impl Transaction {
    pub fn new(stripes: &'static Stripes, owner: Owner) -> Self {
        let (reads, cursor) = ReadSet::new();
        let (locks, newest) = (stripes.locks, LockWord(0));
        Self { cursor, locks, newest, owner, direct: false, stripes, reads, held: Vec::new(), undo: Vec::new() }
    }

    /// Starts an attempt. `admit` makes a sequentially consistent fence, which does for the first snapshot what the
    /// one in `catch_up` does for later ones. It returns true if it keeps all other attempts out: no lock is used then.
    #[inline(always)]
    pub fn start(&mut self, admit: impl FnOnce() -> bool) {
        self.newest = LockWord::newest_at(self.stripes.now());
        self.direct = admit();
        self.reads.open(&mut self.cursor);
    }

    /// Lets the header read memory without a look at the locks, while no attempt of this protocol is under way.
    #[inline(always)]
    pub fn read_directly(&mut self, direct: bool) {
        self.direct = direct;
    }

    #[inline(always)]
    fn accepts(&self, lock: LockWord) -> bool {
        lock.as_seen_by(self.owner) <= self.newest
    }

    /// One look at the lock, after the load, is enough. A writer reads the clock only when all its stores are
    /// visible, and stamps the tick after. So a stamp within our snapshot is on stores made before the snapshot,
    /// and any later store shows as a held or newer word.
    ///
    /// # Safety
    /// An attempt is under way, and the address suits [`platform::load`].
    pub unsafe fn read(&mut self, address: usize, size: usize) -> Result<u64, Conflict> {
        let stripe = Stripe::of(address);
        loop {
            // SAFETY: the caller's promise.
            let bits = unsafe { platform::load(address, size) };
            let lock = LockWord(stripe.word(self.locks).load(Acquire));
            if self.direct || self.accepts(lock) {
                // SAFETY: the attempt opened the set.
                unsafe { self.reads.push(&mut self.cursor, address) };
                return Ok(bits);
            }
            // SAFETY: the caller's promise.
            unsafe { self.catch_up(stripe, lock)? };
        }
    }

    /// # Safety
    /// An attempt is under way, and the address suits [`platform::store`] until it ends.
    pub unsafe fn write(&mut self, address: usize, bits: u64, size: usize) -> Result<(), Conflict> {
        self.held.reserve(1);
        self.undo.reserve(1);
        let stripe = Stripe::of(address);
        // SAFETY: the caller's promise.
        unsafe {
            while !self.try_write(address, bits, size) {
                let lock = LockWord(stripe.word(self.locks).load(Acquire));
                if !self.accepts(lock) {
                    self.catch_up(stripe, lock)?;
                }
            }
        }
        Ok(())
    }

    /// The part of [`Self::write`] that makes no call. Does nothing, and says so, when more is needed.
    ///
    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub unsafe fn try_write(&mut self, address: usize, bits: u64, size: usize) -> bool {
        // Otherwise the miss on the data would start only after the one on the lock.
        platform::prefetch_for_write(address);
        let logged = self.undo.len();
        if logged == self.undo.capacity() || !(self.direct || self.try_lock(Stripe::of(address))) {
            return false;
        }
        // SAFETY: the log has room, as checked above; the address is the caller's promise.
        unsafe {
            let replaced = Undo { address, bits: platform::load(address, size), size: size as u8, shared: true };
            self.undo.as_mut_ptr().add(logged).write(replaced);
            self.undo.set_len(logged + 1);
            platform::store(address, bits, size);
        }
        true
    }

    #[inline(always)]
    fn try_lock(&mut self, stripe: Stripe) -> bool {
        let (word, ours, count) = (stripe.word(self.locks), LockWord::held_by(self.owner), self.held.len());
        let lock = LockWord(word.load(Relaxed));
        if lock == ours {
            return true;
        }
        let taken = self.accepts(lock)
            && count < self.held.capacity()
            && word.compare_exchange(lock.0, ours.0, Acquire, Relaxed).is_ok();
        if taken {
            // SAFETY: the list has room, as checked above.
            unsafe {
                self.held.as_mut_ptr().add(count).write(word);
                self.held.set_len(count + 1);
            }
        }
        taken
    }

    /// Writes memory that no other thread uses, so that an abort restores it.
    ///
    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub unsafe fn write_local(&mut self, address: usize, bits: u64, size: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.undo.push(Undo { address, bits: platform::load(address, size), size: size as u8, shared: false });
            platform::store(address, bits, size);
        }
    }

    /// Drops from a long, full log most entries that repeat an earlier one, which is undone after them anyway.
    #[inline(always)]
    pub fn make_room(&mut self) {
        if self.undo.len() == self.undo.capacity() && self.undo.len() >= LONG_LOG {
            self.drop_repeats();
        }
    }

    #[cold]
    fn drop_repeats(&mut self) {
        let bits = self.undo.len().ilog2();
        let mut seen = vec![0; 1 << bits];
        self.undo.retain(|undo| {
            let place = undo.address << 4 | usize::from(undo.size);
            std::mem::replace(&mut seen[place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - bits)], place)
                != place
        });
        // At least as many writes again pay for the next pass.
        self.undo.reserve(self.undo.len());
    }

    /// Gives a holder a moment to finish, then moves the snapshot past its stamp if all our reads still stand.
    ///
    /// # Safety
    /// An attempt is under way.
    #[cold]
    unsafe fn catch_up(&mut self, stripe: Stripe, mut lock: LockWord) -> Result<(), Conflict> {
        for _ in 0..LOCK_SPINS {
            if !lock.is_held() {
                break;
            }
            platform::spin();
            lock = LockWord(stripe.word(self.locks).load(Acquire));
        }
        if lock.is_held() {
            return Err(Conflict { stripe, lock });
        }
        let now = self.stripes.advance_to(lock.version());
        // Pairs with the fence in `publish`: a writer that read an earlier time has its locks and stores in view.
        fence(SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.validate()? };
        self.newest = LockWord::newest_at(now);
        Ok(())
    }

    /// # Safety
    /// An attempt is under way.
    #[inline(always)]
    unsafe fn validate(&self) -> Result<(), Conflict> {
        // Copied, or each atomic load would make the compiler load them again.
        let (locks, newest, owner) = (self.locks, self.newest, self.owner);
        // SAFETY: the caller's promise.
        for &address in unsafe { self.read_addresses() } {
            let stripe = Stripe::of(address);
            let lock = LockWord(stripe.word(locks).load(Acquire));
            if lock.as_seen_by(owner) > newest {
                return Err(Conflict { stripe, lock });
            }
        }
        Ok(())
    }

    /// Makes the attempt's writes final. After an error it must be rolled back; either way [`Self::finish`] follows.
    /// An attempt that holds no lock is already consistent at its snapshot, and touches nothing shared.
    ///
    /// # Safety
    /// An attempt is under way.
    #[inline(always)]
    pub unsafe fn commit(&mut self) -> Result<(), Conflict> {
        if !self.held.is_empty() {
            let stamp = self.publish();
            // SAFETY: the caller's promise.
            unsafe { self.validate()? };
            self.release(stamp);
        }
        Ok(())
    }

    /// Restores what the attempt wrote. The stripes get a new stamp, since a reader may have loaded the undone values.
    ///
    /// # Safety
    /// The addresses written are still valid.
    pub unsafe fn roll_back(&mut self) {
        for undo in self.undo.iter().rev() {
            // SAFETY: the caller's promise.
            unsafe { platform::store(undo.address, undo.bits, undo.size.into()) };
        }
        if !self.held.is_empty() {
            let stamp = self.publish();
            self.release(stamp);
        }
    }

    /// Orders our locks and stores before the reading of the clock, and before the validation that may follow.
    #[inline(always)]
    fn publish(&self) -> LockWord {
        fence(SeqCst);
        LockWord::released(self.stripes.now() + 1, self.owner)
    }

    #[inline(always)]
    fn release(&mut self, stamp: LockWord) {
        for word in &self.held {
            word.store(stamp.0, Release);
        }
        self.held.clear();
    }

    /// Forgets an attempt that has been committed or rolled back.
    #[inline(always)]
    pub fn finish(&mut self) {
        self.direct = false;
        self.undo.clear();
        self.reads.close(&mut self.cursor);
    }

    /// # Safety
    /// An attempt is under way.
    #[inline(always)]
    pub unsafe fn read_addresses(&self) -> &[usize] {
        // SAFETY: the attempt opened the set.
        unsafe { self.reads.addresses(&self.cursor) }
    }

    pub fn writes(&self) -> &[Undo] {
        &self.undo
    }
}
