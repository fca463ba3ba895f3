//! A thread's descriptor, which turns attempts into transactions: nesting, retry, allocation and the tools' switches.
//! A method that returns [`Retry`] has rolled back and begun the next attempt; the header then jumps to the begin.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::contention::Contention;
use crate::deferred::Deferred;
use crate::gate::{Admission, Gate, Pass};
use crate::heap::Heap;
use crate::order::{Addition, Order};
use crate::owners::Touch;
use crate::sandbox::Rescue;
use crate::site::Site;
use crate::statistics::{Abort, Recorder, Statistics};
use crate::stripes::Stripes;
use crate::switches::Switches;
use crate::transaction::Transaction;
use crate::turn::{Stale, Turn};
use crate::{misuse, platform};

/// What all threads share. It is made on first use, so a program that never calls the STM pays nothing.
pub struct Runtime {
    stripes: Stripes,
    gate: Gate,
    statistics: Option<Statistics>,
    abort_once: bool,
    rehearsal: Option<PathBuf>,
}

impl Runtime {
    pub fn get() -> &'static Self {
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        extern "C" fn at_exit() {
            Runtime::get().save_statistics();
        }
        RUNTIME.get_or_init(|| {
            let Switches { statistics, abort_once, owners, rehearsal } = Switches::from_environment();
            let statistics = statistics.map(|file| Statistics::new(file, owners));
            if statistics.is_some() {
                // SAFETY: the handler is a plain function that needs only this static.
                unsafe { libc::atexit(at_exit) };
            }
            Self { stripes: Stripes::new(), gate: Gate::new(), statistics, abort_once, rehearsal }
        })
    }

    pub fn save_statistics(&self) {
        if let Some(statistics) = &self.statistics {
            statistics.save();
        }
    }
}

pub struct Retry;

/// The first two fields are `parlens_stm_thread` in `stm.h`.
#[repr(C, align(128))]
pub struct Thread {
    checkpoint: [u64; 64],
    transaction: Transaction,
    depth: usize,
    /// A transaction is open and no switch is on, so the short paths apply.
    plain: bool,
    observed: bool,
    aborted_once: bool,
    /// The open transaction has done what no abort can undo.
    is_irrevocable: bool,
    /// A function that is called both in and outside transactions has run, so a barrier outside one is no misuse.
    is_lenient: bool,
    begin: Site,
    /// The stack pointer at the outermost begin.
    stack: usize,
    pass: Pass,
    contention: Contention,
    heap: Heap,
    runtime: &'static Runtime,
    recorder: Option<Recorder>,
    deferred: Deferred,
    /// Its part in an ordered loop. Its transactions there use no lock, and do not pass the gate.
    turn: Option<Box<Turn>>,
}

impl Thread {
    pub fn new(site: Site) -> Self {
        let runtime = Runtime::get();
        let Some(pass) = runtime.gate.join() else {
            misuse::stop(format_args!("{site}: more than {} threads have entered at once", platform::MAX_THREADS));
        };
        let recorder = runtime.statistics.as_ref().map(|statistics| statistics.recorder(pass.owner()));
        Self {
            checkpoint: [0; 64],
            transaction: Transaction::new(&runtime.stripes, pass.owner()),
            depth: 0,
            plain: false,
            observed: recorder.is_some() || runtime.abort_once,
            aborted_once: false,
            is_irrevocable: false,
            is_lenient: false,
            begin: Site::UNKNOWN,
            stack: 0,
            contention: Contention::new(pass.owner()),
            pass,
            heap: Heap::default(),
            runtime,
            recorder,
            deferred: Deferred::default(),
            turn: None,
        }
    }

    /// Where the open transaction began, if there is one.
    pub fn open_since(&self) -> Option<Site> {
        (self.depth > 0).then_some(self.begin)
    }

    /// Whether the program may end now. An irrevocable transaction has made its writes for good.
    pub fn may_end(&self) -> bool {
        self.depth == 0 || self.is_irrevocable
    }

    pub fn expect_closed(&self, call: &str, site: Site) {
        if let Some(begin) = self.open_since() {
            misuse::stop(format_args!("{site}: {call} inside the transaction begun at {begin}; call TM_END first"));
        }
    }

    #[inline(always)]
    fn expect_open(&self, call: &str, site: Site) {
        #[cold]
        fn fail(call: &str, site: Site) -> ! {
            misuse::stop(format_args!("{site}: {call} outside a transaction; call TM_BEGIN first"))
        }
        if self.depth == 0 {
            fail(call, site);
        }
    }

    /// Says whether this begin is the outermost, which is the one a retry returns to.
    #[inline(always)]
    pub fn begin(&mut self, stack: usize, site: Site) -> bool {
        self.depth += 1;
        if self.depth > 1 {
            return false;
        }
        (self.stack, self.begin, self.plain) = (stack, site, !self.observed);
        if !self.plain && self.begin_slowly() {
            return true;
        }
        self.contention.reset();
        self.start_attempt(Pass::enter);
        true
    }

    /// Says whether it has begun the attempt too.
    #[inline(never)]
    fn begin_slowly(&mut self) -> bool {
        let descriptor = std::ptr::from_mut(self).cast();
        if let Some(turn) = &mut self.turn {
            if turn.is_spent() {
                misuse::stop(format_args!(
                    "{}: in an ordered loop each transaction needs its TM_ORDER_NEXT",
                    self.begin
                ));
            }
            turn.sheltered(|turn| turn.begin(descriptor, self.stack, self.runtime.abort_once));
            self.transaction.read_directly(turn.is_direct());
        } else if let Some(recorder) = &mut self.recorder {
            recorder.began();
        }
        self.turn.is_some()
    }

    /// Takes the ticket for the next transaction, and gives the number that other threads have taken meanwhile.
    pub fn next_in(&mut self, order: &'static Order, rescue: Rescue, site: Site) -> u64 {
        self.expect_closed("TM_ORDER_NEXT", site);
        self.expect_spent(site);
        if self.turn.iter().flat_map(|turn| &turn.rehearsal).any(|own| own.has_seen_enough()) {
            self.leave_order(site);
            // SAFETY: it only ends the process, whose one purpose was the rehearsal.
            unsafe { libc::_exit(0) };
        }
        self.observed = true;
        self.turn.get_or_insert_with(|| Turn::join(order, rescue, self.runtime.rehearsal.is_some()).into()).take()
    }

    fn expect_spent(&self, site: Site) {
        if self.turn.as_ref().is_some_and(|turn| !turn.is_spent()) {
            misuse::stop(format_args!("{site}: no transaction has followed the last TM_ORDER_NEXT"));
        }
    }

    pub fn leave_order(&mut self, site: Site) {
        self.expect_closed("TM_ORDER_LEAVE", site);
        self.expect_spent(site);
        let Some(turn) = self.turn.take() else { return };
        self.observed = self.recorder.is_some() || self.runtime.abort_once;
        turn.wait_for_all();
        if let Some((rehearsal, file)) = turn.rehearsal.as_ref().zip(self.runtime.rehearsal.as_ref()) {
            rehearsal.save(file);
        }
    }

    /// Does a step of an ordered transaction, if one is open. After a stale one, the next attempt has its turn.
    #[inline(always)]
    fn in_turn<T>(&mut self, step: impl FnOnce(&mut Turn) -> Result<T, Stale>) -> Option<Result<T, Retry>> {
        let turn = self.turn.as_mut().filter(|_| self.depth > 0)?;
        let outcome = turn.sheltered(step);
        self.transaction.read_directly(turn.is_direct());
        Some(outcome.map_err(|Stale| {
            self.heap.roll_back();
            self.deferred.settle(false);
            self.depth = 1;
            Retry
        }))
    }

    /// Ends an ordered attempt that has faulted, or that is stale and does not end by itself.
    pub fn abandon(&mut self) {
        self.in_turn::<()>(|turn| {
            turn.abandon();
            Err(Stale)
        });
    }

    /// Sees to it that the open transaction, if there is one, cannot abort from here on.
    pub fn become_irrevocable(&mut self) -> Result<(), Retry> {
        if let Some(outcome) = self.in_turn(Turn::settle) {
            outcome?;
            self.turn.iter_mut().flat_map(|turn| &mut turn.rehearsal).for_each(|own| own.note_conflict(None));
        } else if self.depth == 0 {
            return Ok(());
        } else if !self.pass.is_alone() || self.runtime.abort_once && !self.aborted_once {
            self.aborted_once = self.runtime.abort_once;
            self.contention.demand_exclusive();
            return Err(self.retry(Abort::Forced));
        }
        (self.is_irrevocable, self.plain) = (true, false);
        self.deferred.settle(true);
        Ok(())
    }

    /// Makes the barriers of the calling function plain accesses, unless a transaction is open.
    #[inline(always)]
    pub fn enter_callee(&mut self) {
        if self.depth == 0 {
            self.is_lenient = true;
            self.transaction.read_directly(true);
        }
    }

    /// Adds to the output that waits for the commit. Outside a transaction, the caller makes its output itself.
    pub fn defer<T>(&mut self, add: impl FnOnce(&mut Deferred) -> T) -> Option<T> {
        if self.depth == 0 || self.is_irrevocable {
            return None;
        }
        self.plain = false;
        Some(match &mut self.turn {
            Some(turn) => turn.sheltered(|_| add(&mut self.deferred)),
            None => add(&mut self.deferred),
        })
    }

    #[inline(always)]
    fn start_attempt(&mut self, enter: impl FnOnce(&mut Pass)) {
        self.transaction.start(|| {
            enter(&mut self.pass);
            // The statistics need the read set, which a direct attempt does not keep.
            self.pass.is_alone() && self.recorder.is_none()
        });
    }

    #[inline(always)]
    pub fn end(&mut self, site: Site) -> Result<(), Retry> {
        if self.plain && self.depth == 1 { self.commit(false) } else { self.end_slowly(site) }
    }

    #[inline(never)]
    fn end_slowly(&mut self, site: Site) -> Result<(), Retry> {
        self.expect_open("TM_END", site);
        if self.depth > 1 {
            self.depth -= 1;
            return Ok(());
        }
        if let Some(outcome) = self.in_turn(Turn::settle) {
            outcome?;
            self.deferred.settle(true);
            self.turn.iter().for_each(|turn| turn.pass_on());
            self.transaction.read_directly(false);
            (self.depth, self.is_irrevocable) = (0, false);
            // An attempt that reads a freed block is stale, and contained.
            self.heap.commit(true, &self.runtime.gate);
            return Ok(());
        }
        if self.runtime.abort_once && !self.aborted_once {
            self.aborted_once = true;
            return Err(self.retry(Abort::Forced));
        }
        self.commit(true)?;
        (self.aborted_once, self.is_irrevocable) = (false, false);
        Ok(())
    }

    #[inline(always)]
    fn commit(&mut self, observed: bool) -> Result<(), Retry> {
        // SAFETY: both callers have seen that a transaction is open.
        if let Err(conflict) = unsafe { self.transaction.commit() } {
            return Err(self.retry(Abort::Conflict(conflict)));
        }
        if observed && let Some(recorder) = &mut self.recorder {
            // SAFETY: the attempt lasts until `finish`.
            let reads = unsafe { self.transaction.read_addresses() };
            let exclusive = self.pass.admission() == Admission::Exclusive;
            recorder.committed(self.begin, reads, self.transaction.writes(), exclusive);
        }
        // Before it leaves, so that TM_QUIESCE keeps a stream open for it.
        if observed {
            self.deferred.settle(true);
        }
        self.transaction.finish();
        (self.depth, self.plain) = (0, false);
        self.pass.leave();
        self.heap.commit(self.pass.is_alone(), &self.runtime.gate);
        Ok(())
    }

    pub fn restart(&mut self, site: Site) {
        self.expect_open("TM_RESTART", site);
        if self.turn.is_some() || self.is_irrevocable {
            misuse::stop(format_args!("{site}: TM_RESTART in a transaction that is ordered or irrevocable"));
        }
        self.retry(Abort::Restart);
    }

    #[cold]
    fn retry(&mut self, abort: Abort) -> Retry {
        // SAFETY: dead stack frames were never logged, and freed blocks outlast every attempt that could see them.
        unsafe { self.transaction.roll_back() };
        self.transaction.finish();
        self.pass.leave();
        self.heap.roll_back();
        self.deferred.settle(false);
        if let Some(recorder) = &mut self.recorder {
            recorder.aborted(self.begin, abort);
        }
        match abort {
            Abort::Conflict(conflict) => self.contention.after_conflict(conflict, &self.runtime.gate),
            Abort::Restart => self.contention.after_restart(),
            Abort::Forced => {}
        }
        self.depth = 1;
        self.start_attempt(if self.contention.needs_exclusive() { Pass::enter_exclusively } else { Pass::enter });
        Retry
    }

    /// # Safety
    /// The address suits [`platform::load`].
    pub unsafe fn read(&mut self, address: usize, size: usize, site: Site) -> Result<u64, Retry> {
        if self.turn.is_some() || self.depth == 0 && self.is_lenient {
            // SAFETY: the caller's promise. A stale address faults here, where the attempt is still exposed.
            unsafe {
                let loaded = platform::load(address, size);
                if let Some(outcome) = self.in_turn(|turn| turn.read(address, size, loaded)) {
                    return outcome;
                } else if self.is_lenient {
                    return Ok(loaded);
                }
            }
        }
        self.expect_open("TM_SHARED_READ", site);
        if let Some(recorder) = &self.recorder {
            recorder.touched(Touch { address, size: size as u8, write: false, site });
        }
        // SAFETY: a transaction is open; the address is the caller's promise.
        unsafe { self.transaction.read(address, size) }.map_err(|conflict| self.retry(Abort::Conflict(conflict)))
    }

    /// The common case of [`Self::write`]. Does nothing, and says so, in any other.
    ///
    /// # Safety
    /// The address suits [`platform::store`].
    #[inline(always)]
    pub unsafe fn try_write(&mut self, address: usize, bits: u64, size: usize) -> bool {
        // SAFETY: a transaction is open, and the address outlives it since it is in no newer frame.
        self.plain && !self.is_in_newer_frame(address) && unsafe { self.transaction.try_write(address, bits, size) }
    }

    /// # Safety
    /// The address suits [`platform::store`].
    pub unsafe fn write(&mut self, address: usize, bits: u64, size: usize, site: Site) -> Result<(), Retry> {
        // SAFETY: the caller's promise.
        if let Some(outcome) = self.in_turn(|turn| unsafe { turn.write(address, size, bits) }) {
            return outcome;
        } else if !self.is_lenient {
            self.expect_open("TM_SHARED_WRITE", site);
        }
        if self.depth == 0 || self.is_in_newer_frame(address) {
            // SAFETY: the caller's promise. No other thread can have learnt of that frame before we commit.
            unsafe { platform::store(address, bits, size) };
            return Ok(());
        }
        // A write that loses its conflict has touched the address too.
        if let Some(recorder) = &self.recorder {
            recorder.touched(Touch { address, size: size as u8, write: true, site });
        }
        self.make_room();
        // SAFETY: a transaction is open, and the address outlives it.
        if let Err(conflict) = unsafe { self.transaction.write(address, bits, size) } {
            return Err(self.retry(Abort::Conflict(conflict)));
        }
        if let Some(recorder) = &self.recorder {
            recorder.wrote(self.begin, address);
        }
        Ok(())
    }

    /// # Safety
    /// The address suits [`platform::store`].
    pub unsafe fn add(&mut self, addition: Addition, site: Site) -> Result<(), Retry> {
        let Addition { address, size, .. } = addition;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(outcome) = self.in_turn(|turn| turn.add(addition)) {
                return outcome;
            }
            let old = self.read(address, size, site)?;
            self.write(address, addition.to(old), size, site)
        }
    }

    /// # Safety
    /// The address suits [`platform::store`].
    #[inline(always)]
    pub unsafe fn write_local(&mut self, address: usize, bits: u64, size: usize) {
        if self.turn.is_some() && self.depth > 0 {
            misuse::stop(format_args!("{}: TM_LOCAL_WRITE in an ordered transaction; use TM_SHARED_WRITE", self.begin));
        }
        // SAFETY: the caller's promise; the write is logged only if it is in a transaction that the address outlives.
        unsafe {
            if self.depth == 0 || self.is_in_newer_frame(address) {
                platform::store(address, bits, size);
            } else {
                self.make_room();
                self.transaction.write_local(address, bits, size);
            }
        }
    }

    /// The statistics count the log's entries, so it stays whole for them.
    #[inline(always)]
    fn make_room(&mut self) {
        if self.recorder.is_none() {
            self.transaction.make_room();
        }
    }

    /// A frame entered since the begin is dead after a retry, and undoing a write to it could hit the roll-back's own.
    #[inline(always)]
    fn is_in_newer_frame(&self, address: usize) -> bool {
        (platform::stack_pointer()..self.stack).contains(&address)
    }

    pub fn allocate(&mut self, size: usize) -> *mut libc::c_void {
        let block = match &mut self.turn {
            Some(turn) => turn.sheltered(|turn| {
                turn.note_block(size);
                self.heap.allocate(size)
            }),
            None => self.heap.allocate(size),
        };
        self.settle_if_closed();
        block
    }

    /// # Safety
    /// As for [`Heap::free`].
    pub unsafe fn free(&mut self, block: *mut libc::c_void) {
        // SAFETY: the caller's promise.
        let mut free = || unsafe { self.heap.free(block) };
        match &mut self.turn {
            Some(turn) => turn.sheltered(|_| free()),
            None => free(),
        }
        self.settle_if_closed();
    }

    /// Outside a transaction, allocation takes effect at once; a freed block still waits for doomed attempts.
    #[inline(always)]
    fn settle_if_closed(&mut self) {
        if self.depth == 0 {
            self.heap.commit(false, &self.runtime.gate);
        }
    }

    pub fn quiesce_if_closed(&mut self) {
        if self.depth == 0 {
            self.runtime.gate.quiesce();
        }
    }

    pub fn quiesce(&mut self, site: Site) {
        self.expect_closed("TM_QUIESCE", site);
        self.runtime.gate.quiesce();
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.heap.drain(&self.runtime.gate);
    }
}
