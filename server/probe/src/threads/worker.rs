//! One thread's loops, and its place in a team: its task, its locks, and the accesses that it has yet to check.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::books::{
    self, CALLER, CREDITED, DETECTOR, EMPTY, EXECUTIONS, IS_CHECKING, ITERATIONS, Ledger, MOST_ITERATIONS, OPERATIONS,
    SETTINGS, SPREAD, Settings, locked,
};
use super::order::{Order, Strand};
use super::races::{Access, Detector, Held, PINNED};
use crate::counters::{Body, WATCHING};
use crate::own::{Own, add, own};
use crate::trace::{Column, FIRST_ROW, SLOTS};

/// Set in the depth of a loop that a worker keeps.
pub const ON_WORKER: u32 = 1 << 31;
/// The accesses that a thread checks at once.
const BATCH: usize = 512;
/// A thread checks so many accesses of each site, in the first intervals between barriers that reach it. Of each later
/// execution whose number is a power of two it checks a few more.
const SITE_BUDGET: u32 = 250_000;
const INTERVALS: u32 = 16;
const RENEWAL: u32 = 4_000;
/// An execution goes unchecked from when a thread has passed over so many accesses in a row, or has taken so many locks.
const PATIENCE: u64 = 40_000_000;
const MOST_LOCKINGS: u64 = 1_000_000;

/// The threads' totals of one execution of a work-sharing loop.
#[derive(Clone, Copy, Default)]
pub struct Shared {
    arrived: u32,
    iterations: u64,
    operations: u64,
    most: u64,
    squares: f64,
}

/// One execution of a region.
pub struct Team {
    pub site: u32,
    pub start: Instant,
    pub current: u32,
    pub is_checked: bool,
    pub is_milestone: bool,
    /// What the other threads have done, and how many new accesses all have checked.
    pub operations: AtomicU64,
    pub checked: AtomicU64,
    pub has_suspended: bool,
    pub shared: Mutex<FxHashMap<u64, Shared>>,
}

#[derive(Default)]
struct Frame {
    id: u32,
    caller: u32,
    iterations: u64,
    operations_at_entry: u64,
    operations_at_iteration: u64,
    squares: f64,
    /// For a work-sharing loop: its site, what its parts are marked with, and their iterations. With 0, it has no parts.
    share: Option<(u32, u32, u64)>,
}

/// A thread's part in one execution of a region.
pub struct Member {
    pub team: &'static Team,
    pub number: u16,
    pub size: u32,
    pub phase: u64,
    pub shares: u64,
    pub operations_at_entry: u64,
    pub current_at_entry: u32,
    pub began: Instant,
    /// Nanoseconds in barriers and in locks.
    pub waits: [u64; 2],
    pub loops: Vec<(u32, u64, u64)>,
    /// Memory from here down to the stack pointer is its own.
    pub stack_top: usize,
}

#[derive(Clone, Copy, Default)]
struct Budget {
    interval: u32,
    intervals: u32,
    total: u32,
    recent: u32,
}

enum Entry {
    Access(Access),
    Fresh(usize, usize),
}

pub struct Worker {
    pub own: &'static Own,
    settings: &'static Settings,
    ledger: &'static Ledger,
    frames: Vec<Frame>,
    pub members: Vec<Member>,
    /// Its operations in teams, which their first threads count.
    pub lent: u64,
    pub is_first: bool,
    pub strand: Strand,
    pub locks: Vec<Held>,
    /// The words that it has written under its locks.
    pub written: Vec<usize>,
    pub part: u32,
    pub parts: u32,
    pub first_part: u32,
    pub lowest: usize,
    pub waits_since: Option<Instant>,
    pub exclusions: FxHashMap<u32, u64>,
    pub interval: u32,
    pub checked: u64,
    pub passed: u64,
    pub lockings: u64,
    budgets: Vec<Budget>,
    batch: Vec<Entry>,
    table: Vec<usize>,
}

/// `None` without a plan, and in a signal handler that has interrupted a hook.
#[inline(always)]
pub fn with_worker<T>(act: impl FnOnce(&mut Worker) -> T) -> Option<T> {
    let own = own().filter(|own| own.is_busy.load(Relaxed) == 0)?;
    own.is_busy.store(1, Relaxed);
    compiler_fence(SeqCst);
    let worker = Some(own.worker.load(Relaxed)).filter(|known| !known.is_null()).or_else(|| Worker::adopt(own));
    // SAFETY: the worker was leaked by this thread, and `is_busy` keeps a second reference from being made.
    let result = worker.map(|worker| act(unsafe { &mut *worker.cast::<Worker>() }));
    compiler_fence(SeqCst);
    own.is_busy.store(0, Relaxed);
    result
}

impl Worker {
    #[cold]
    fn adopt(own: &'static Own) -> Option<*mut ()> {
        let settings = SETTINGS.get()?;
        let worker = Worker {
            own,
            settings,
            ledger: Ledger::new(settings.loops),
            frames: Vec::new(),
            members: Vec::new(),
            lent: 0,
            is_first: own.is_recorded.load(Relaxed) != 0,
            strand: 0,
            locks: Vec::new(),
            written: Vec::new(),
            part: 0,
            parts: 0,
            first_part: 0,
            lowest: usize::MAX,
            waits_since: None,
            exclusions: FxHashMap::default(),
            interval: 0,
            checked: 0,
            passed: 0,
            lockings: 0,
            budgets: Vec::new(),
            batch: Vec::new(),
            table: Vec::new(),
        };
        own.worker.store(Box::into_raw(Box::new(worker)).cast(), Relaxed);
        Some(own.worker.load(Relaxed))
    }

    /// Adds executions of a loop to the books.
    pub fn count(&mut self, id: u32, [executions, iterations, operations]: [u64; 3], caller: u32) {
        let Some(counts) = self.ledger.loops.get(id as usize) else { return };
        let earlier = counts[CALLER].load(Relaxed) as u32;
        if earlier != caller {
            let latest = counts[OPERATIONS].load(Relaxed) - counts[CREDITED].load(Relaxed);
            *locked(&self.ledger.callers).entry((id, earlier)).or_default() += latest;
            add(&counts[CREDITED], latest);
            counts[CALLER].store(caller.into(), Relaxed);
        }
        add(&counts[EXECUTIONS], executions);
        add(&counts[ITERATIONS], iterations);
        add(&counts[OPERATIONS], operations);
        add(&counts[EMPTY], u64::from(executions == 1 && iterations == 0));
        if executions > 0 && iterations > counts[MOST_ITERATIONS].load(Relaxed) {
            counts[MOST_ITERATIONS]
                .store(counts[MOST_ITERATIONS].load(Relaxed).max(iterations.div_ceil(executions)), Relaxed);
        }
        if !self.is_first && self.members.is_empty() {
            self.ledger.operations.store(self.own.operations.load(Relaxed).saturating_sub(self.lent), Relaxed);
        }
    }

    pub fn enter(&mut self, id: u32) -> u32 {
        let (now, caller) = (self.own.operations.load(Relaxed), self.own.current.load(Relaxed));
        self.own.current.store(id + 1, Relaxed);
        self.frames.push(Frame {
            id,
            caller,
            operations_at_entry: now,
            operations_at_iteration: now,
            ..Frame::default()
        });
        self.frames.len() as u32 | ON_WORKER
    }

    /// The loop that was entered last shares out its iterations.
    pub fn share(&mut self, site: u32, mark: u32, chunk: u64) {
        self.first_part = self.parts + 1;
        self.frames
            .last_mut()
            .filter(|_| !self.members.is_empty())
            .into_iter()
            .for_each(|frame| frame.share = Some((site, mark, chunk)));
    }

    pub fn next_part(&mut self, mark: u32) {
        self.parts = (self.parts + 1) & !PINNED;
        self.part = self.parts | mark;
    }

    #[inline(always)]
    pub fn next(&mut self, depth: usize) {
        if self.frames.len() > depth {
            self.leave(depth);
        }
        let (Some(frame), now) = (self.frames.get_mut(depth - 1), self.own.operations.load(Relaxed)) else { return };
        let cost = now.wrapping_sub(std::mem::replace(&mut frame.operations_at_iteration, now)) as i64 as f64;
        frame.squares += cost * cost;
        frame.iterations += 1;
        if let Some((_, mark, chunk @ 1..)) = frame.share
            && (chunk == 1 || frame.iterations % chunk == 1)
        {
            self.next_part(mark);
        }
    }

    /// Adds a thread's share of a loop to its team's. Gives the whole to the last that comes.
    fn arrive(&mut self, site: u32, own: Shared) -> Option<Shared> {
        let member = self.members.last_mut()?;
        member.shares += 1;
        let mut all = locked(&member.team.shared);
        let whole = all.entry(member.shares).or_default();
        (whole.arrived, whole.iterations, whole.operations) =
            (whole.arrived + 1, whole.iterations + own.iterations, whole.operations + own.operations);
        (whole.most, whole.squares) = (whole.most.max(own.operations), whole.squares + own.squares);
        let whole = (whole.arrived == member.size).then(|| all.remove(&member.shares))??;
        let span = whole.most * u64::from(member.size);
        match member.loops.iter_mut().find(|known| known.0 == site) {
            Some(known) => *known = (site, known.1 + whole.operations, known.2 + span),
            None => member.loops.push((site, whole.operations, span)),
        }
        Some(whole)
    }

    pub fn leave(&mut self, depth: usize) {
        let now = self.own.operations.load(Relaxed);
        while self.frames.len() > depth
            && let Some(frame) = self.frames.pop()
        {
            self.own.current.store(frame.caller, Relaxed);
            let last = now.saturating_sub(frame.operations_at_iteration) as f64;
            let is_inner = self.frames.iter().rev().take(64).any(|outer| outer.id == frame.id);
            let operations = if is_inner { 0 } else { now.saturating_sub(frame.operations_at_entry) };
            let own = Shared {
                iterations: frame.iterations,
                operations,
                squares: frame.squares + last * last,
                ..Shared::default()
            };
            frame.share.is_some().then(|| self.part = 0);
            let Some(whole) = frame.share.map_or(Some(own), |(site, ..)| self.arrive(site, own)) else { continue };
            self.count(frame.id, [1, whole.iterations, whole.operations], frame.caller);
            let spread =
                whole.iterations as f64 * whole.squares / whole.operations.max(1) as f64 - whole.operations as f64;
            self.ledger
                .loops
                .get(frame.id as usize)
                .filter(|_| whole.operations > 0)
                .inspect(|counts| add(&counts[SPREAD], spread.max(0.0) as u64));
        }
    }

    #[inline(always)]
    pub fn is_checking(&self) -> bool {
        IS_CHECKING.load(Relaxed) && self.members.last().is_some_and(|member| member.team.is_checked)
    }

    /// Leaves the rest of this execution of the region unchecked.
    pub fn stop_checking(&mut self) {
        if self.members.iter().any(|member| member.team.is_checked) {
            self.flush();
            IS_CHECKING.store(false, Relaxed);
            WATCHING.store(0, Relaxed);
        }
    }

    /// Checks the accesses so far, and then lets `act` change the order.
    pub fn with_detector<T>(&mut self, act: impl FnOnce(&mut Detector, Strand) -> T) -> Option<T> {
        let Some(member) = self.members.last().filter(|_| self.is_checking()) else {
            self.batch.clear();
            return None;
        };
        let mut guard = locked(&DETECTOR);
        let detector = guard.get_or_insert_default();
        if detector.phase < member.phase {
            detector.phase = member.phase;
            detector.restart(member.size as usize);
        }
        let (entries, who) = (self.batch.drain(..), (member.number, self.strand));
        (!detector.is_paused && usize::from(self.strand) < detector.order.tasks.len() && IS_CHECKING.load(Relaxed))
            .then_some(())?;
        let locks = detector.set_of(&self.locks);
        for entry in entries {
            match entry {
                Entry::Access(access) => locks.into_iter().for_each(|locks| detector.check(&access, who, locks)),
                Entry::Fresh(address, size) => detector.clear(address, size),
            }
        }
        Some(act(detector, self.strand))
    }

    pub fn with_order<T>(&mut self, act: impl FnOnce(&mut Order, Strand) -> T) -> Option<T> {
        self.lockings += 1;
        if self.lockings == MOST_LOCKINGS && !self.settings.checks_all {
            self.stop_checking();
        }
        self.with_detector(|detector, strand| act(&mut detector.order, strand))
    }

    pub fn flush(&mut self) {
        (!self.batch.is_empty()).then(|| self.with_detector(|_, _| ()));
    }

    fn push(&mut self, entry: Entry) {
        self.batch.push(entry);
        (self.batch.len() >= BATCH).then(|| self.flush());
    }

    pub fn fresh(&mut self, address: usize, size: usize) {
        self.is_checking().then(|| self.push(Entry::Fresh(address, size)));
    }

    /// Forgets the stack below a task's frame, which the next task will use for something else.
    pub fn forget_stack(&mut self, top: usize) {
        let lowest = std::mem::replace(&mut self.lowest, top);
        (lowest < top).then(|| self.fresh(lowest, top - lowest));
    }

    #[inline(always)]
    fn is_in_budget(&mut self, site: u32) -> bool {
        if self.budgets.is_empty() {
            self.budgets = vec![Budget::default(); self.settings.sites];
        }
        let Some(budget) = self.budgets.get_mut(site as usize) else { return false };
        if budget.interval != self.interval {
            *budget =
                Budget { interval: self.interval, intervals: budget.intervals.saturating_add(1), recent: 0, ..*budget };
        }
        let is_new = budget.total < SITE_BUDGET && budget.intervals <= INTERVALS;
        let is_renewed = || {
            budget.recent < RENEWAL
                && self.members.last().is_some_and(|member| member.team.is_milestone && member.phase < 64)
        };
        let is_wanted = is_new || is_renewed() || self.settings.checks_all;
        if is_wanted {
            (budget.total, budget.recent) = (budget.total.saturating_add(1), budget.recent.saturating_add(1));
            (self.checked, self.passed) = (self.checked + 1, 0);
        }
        is_wanted
    }

    /// `is_used` if the program goes on with the value that it reads, which may then be a signal.
    #[inline(always)]
    pub fn access(&mut self, address: usize, size: usize, site: u32, write: bool, is_used: bool) {
        if !self.is_checking() {
            return;
        } else if !self.locks.is_empty() {
            self.under_locks(address, size, write, is_used);
        }
        if !self.is_in_budget(site) {
            self.passed += 1;
            (self.passed == PATIENCE).then(|| self.stop_checking());
            return;
        }
        let top = self.members.last().map_or(0, |member| member.stack_top);
        let is_own = (std::ptr::from_ref(&top).addr()..top).contains(&address);
        self.lowest = if is_own { self.lowest.min(address) } else { self.lowest };
        let may_move = self.part != 0 && !is_own && self.own.is_marked.load(Relaxed) == 0;
        self.push(Entry::Access(Access {
            address,
            size,
            site,
            write,
            part: self.part,
            first_part: may_move.then_some(self.first_part),
        }));
    }

    #[inline(never)]
    fn under_locks(&mut self, address: usize, size: usize, write: bool, is_used: bool) {
        let words = address / 8..address.saturating_add(size).div_ceil(8);
        if is_used && self.locks.iter().any(|lock| lock.0 != super::races::ATOMIC) {
            let locks = self.locks.clone();
            let reads = |order: &mut Order, strand| {
                locks.iter().any(|lock| words.clone().take(64).any(|word| order.read(strand, lock.0, word)))
            };
            self.with_order(reads).is_some_and(|is_signal| is_signal).then(|| self.mark());
        }
        if write && self.written.len() <= 4096 && self.written.last() != Some(&words.start) {
            self.written.extend(words.take(4097));
        }
    }

    /// From here on the thread may tell itself from the others.
    pub fn mark(&self) {
        self.own.is_marked.store(1, Relaxed);
    }

    /// Enters a traced loop, and gives the place of its first row. Null if the thread's accesses are not checked.
    pub fn begin_trace(&mut self, body: &Body) -> *mut usize {
        if !self.is_checking() {
            return std::ptr::null_mut();
        }
        self.table.resize(SLOTS, 0);
        self.enter(body.id);
        self.table.as_mut_ptr().wrapping_add(FIRST_ROW)
    }

    pub fn take_rows(&mut self, body: &Body, columns: &[Column], end: *const usize, has_ended: bool) {
        let filled = (end.addr().wrapping_sub(self.table.as_ptr().addr()) / size_of::<usize>()).wrapping_sub(FIRST_ROW);
        if filled > SLOTS - FIRST_ROW || self.frames.last().is_none_or(|frame| frame.id != body.id) {
            return;
        }
        let rows = filled / columns.len().max(1);

        if self.locks.is_empty() && columns.iter().all(|column| !self.is_in_budget(column.site)) {
            let before = self.passed;
            self.passed += filled as u64 / 8;
            (before < PATIENCE && self.passed >= PATIENCE).then(|| self.stop_checking());
        } else {
            for (at, column) in (FIRST_ROW..FIRST_ROW + rows * columns.len()).zip(columns.iter().cycle()) {
                self.access(self.table[at], column.size as usize, column.site, column.mode & 2 != 0, column.mode == 1);
            }
        }
        add(&self.own.operations, rows as u64 * u64::from(body.weight));
        if let Some(frame) = self.frames.last_mut() {
            frame.iterations += rows as u64;
            frame.squares += rows as f64 * f64::from(body.weight).powi(2);
            frame.operations_at_iteration = self.own.operations.load(Relaxed);
        }
        has_ended.then(|| self.leave(self.frames.len() - 1));
    }

    /// Whether the races of a new execution of a region are looked for, and whether its number is a power of two.
    pub fn wants_check(&self, site: u32, is_outermost: bool) -> (bool, bool) {
        books::with_books(|books| {
            let region = books.regions.entry(site).or_default();
            region.executions += 1;
            let is_milestone = region.executions.is_power_of_two();
            let is_checked = is_outermost
                && self.settings.knows_order
                && (!region.is_exhausted || is_milestone || self.settings.checks_all);
            if is_checked {
                books.checked = Some(site);
                let mut detector = locked(&DETECTOR);
                let detector = detector.get_or_insert_default();
                (detector.phase, detector.most_lines) = (0, self.settings.most_lines);
            }
            (is_checked, is_milestone)
        })
    }
}
