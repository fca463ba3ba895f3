//! A thread's descriptor, which turns attempts into transactions: nesting, retry, allocation and the tools' switches.
//! A method that returns [`Retry`] has rolled back and begun the next attempt; the header then jumps to the begin.

use std::sync::OnceLock;

use crate::contention::Contention;
use crate::gate::{Admission, Gate, Pass};
use crate::heap::Heap;
use crate::owners::Touch;
use crate::site::Site;
use crate::statistics::{Abort, Recorder, Statistics};
use crate::stripes::Stripes;
use crate::switches::Switches;
use crate::transaction::Transaction;
use crate::{misuse, platform};

/// What all threads share. It is made on first use, so a program that never calls the STM pays nothing.
pub struct Runtime {
    stripes: Stripes,
    gate: Gate,
    statistics: Option<Statistics>,
    abort_once: bool,
}

impl Runtime {
    pub fn get() -> &'static Self {
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        extern "C" fn at_exit() {
            Runtime::get().save_statistics();
        }
        RUNTIME.get_or_init(|| {
            let Switches { statistics, abort_once, owners } = Switches::from_environment();
            let statistics = statistics.map(|file| Statistics::new(file, owners));
            if statistics.is_some() {
                // SAFETY: the handler is a plain function that needs only this static.
                unsafe { libc::atexit(at_exit) };
            }
            Self { stripes: Stripes::new(), gate: Gate::new(), statistics, abort_once }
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
    begin: Site,
    /// The stack pointer at the outermost begin.
    stack: usize,
    pass: Pass,
    contention: Contention,
    heap: Heap,
    runtime: &'static Runtime,
    recorder: Option<Recorder>,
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
            begin: Site::UNKNOWN,
            stack: 0,
            contention: Contention::new(pass.owner()),
            pass,
            heap: Heap::default(),
            runtime,
            recorder,
        }
    }

    /// Where the open transaction began, if there is one.
    pub fn open_since(&self) -> Option<Site> {
        (self.depth > 0).then_some(self.begin)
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
        if !self.plain {
            self.note_begin();
        }
        self.contention.reset();
        self.start_attempt(Pass::enter);
        true
    }

    #[cold]
    fn note_begin(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.began();
        }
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
        if self.runtime.abort_once && !self.aborted_once {
            self.aborted_once = true;
            return Err(self.retry(Abort::Forced));
        }
        self.commit(true)?;
        self.aborted_once = false;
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
        self.transaction.finish();
        (self.depth, self.plain) = (0, false);
        self.pass.leave();
        self.heap.commit(self.pass.is_alone(), &self.runtime.gate);
        Ok(())
    }

    pub fn restart(&mut self, site: Site) {
        self.expect_open("TM_RESTART", site);
        self.retry(Abort::Restart);
    }

    #[cold]
    fn retry(&mut self, abort: Abort) -> Retry {
        // SAFETY: dead stack frames were never logged, and freed blocks outlast every attempt that could see them.
        unsafe { self.transaction.roll_back() };
        self.transaction.finish();
        self.pass.leave();
        self.heap.roll_back();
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
        self.expect_open("TM_SHARED_WRITE", site);
        if self.is_in_newer_frame(address) {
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
    #[inline(always)]
    pub unsafe fn write_local(&mut self, address: usize, bits: u64, size: usize) {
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
        let block = self.heap.allocate(size);
        self.settle_if_closed();
        block
    }

    /// # Safety
    /// As for [`Heap::free`].
    pub unsafe fn free(&mut self, block: *mut libc::c_void) {
        // SAFETY: the caller's promise.
        unsafe { self.heap.free(block) };
        self.settle_if_closed();
    }

    /// Outside a transaction, allocation takes effect at once; a freed block still waits for doomed attempts.
    #[inline(always)]
    fn settle_if_closed(&mut self) {
        if self.depth == 0 {
            self.heap.commit(false, &self.runtime.gate);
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
