//! The counts of all workers and regions, and their lines in the part.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::races::{Detector, Side};
use crate::exchange::{Part, Plan};

/// The memory that the detector may take, unless everything is watched.
const USUAL_MEMORY: usize = 512 << 20;

pub struct Settings {
    pub loops: usize,
    pub sites: usize,
    pub checks_all: bool,
    pub most_lines: usize,
    /// Every directive and lock of the program has its hooks.
    pub knows_order: bool,
}

pub static SETTINGS: OnceLock<Settings> = OnceLock::new();
pub static DETECTOR: Mutex<Option<Detector>> = Mutex::new(None);
/// The team of the first thread is being checked.
pub static IS_CHECKING: AtomicBool = AtomicBool::new(false);

/// The places of a loop's counts.
pub const EXECUTIONS: usize = 0;
pub const ITERATIONS: usize = 1;
pub const OPERATIONS: usize = 2;
pub const MOST_ITERATIONS: usize = 3;
pub const EMPTY: usize = 4;
pub const SPREAD: usize = 5;
/// Its last caller, and its operations when that became the caller.
pub const CALLER: usize = 6;
pub const CREDITED: usize = 7;

/// What one worker has counted. Only it writes, and the last thread reads.
pub struct Ledger {
    pub loops: Box<[[AtomicU64; 8]]>,
    /// The operations of each loop under each of its earlier callers.
    pub callers: Mutex<FxHashMap<(u32, u32), u64>>,
    /// Its operations outside any team.
    pub operations: AtomicU64,
}

#[derive(Default)]
pub struct Region {
    pub executions: u64,
    pub threads: u64,
    pub operations: u64,
    /// Nanoseconds: in all, at start-up, in barriers and in locks.
    pub times: [u64; 4],
    /// The operations and the span of each work-sharing loop.
    pub loops: FxHashMap<u32, (u64, u64)>,
    pub exclusions: FxHashMap<u32, u64>,
    pub races: FxHashMap<[Side; 2], bool>,
    pub crowded: FxHashMap<u32, u64>,
    pub checked: u64,
    /// Its last checked execution checked nothing new.
    pub is_exhausted: bool,
}

#[derive(Default)]
pub struct Books {
    pub ledgers: Vec<&'static Ledger>,
    pub regions: FxHashMap<u32, Region>,
    /// The region that is being checked.
    pub checked: Option<u32>,
}

static BOOKS: Mutex<Option<Books>> = Mutex::new(None);

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn with_books<T>(act: impl FnOnce(&mut Books) -> T) -> T {
    act(locked(&BOOKS).get_or_insert_default())
}

pub fn start(plan: &Plan) {
    let memory = if plan.watch_all { plan.memory_cap } else { plan.memory_cap.min(USUAL_MEMORY) };
    let (loops, sites, checks_all, knows_order) = (plan.loops.len(), plan.sites, plan.watch_all, !plan.lacks_order);
    _ = SETTINGS.set(Settings { loops, sites, checks_all, most_lines: memory / Detector::LINE_BYTES, knows_order });
}

impl Ledger {
    pub fn new(loops: usize) -> &'static Ledger {
        // Zeroed pages cost nothing until a loop is counted in them.
        const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
        let zeros = Box::into_raw(vec![[0u64; 8]; loops].into_boxed_slice());
        // SAFETY: an atomic integer has the size and the values of a plain one, and here its alignment too.
        let loops = unsafe { Box::from_raw(zeros as *mut [[AtomicU64; 8]]) };
        let ledger = Box::leak(Box::new(Ledger { loops, callers: Mutex::default(), operations: AtomicU64::new(0) }));
        with_books(|books| books.ledgers.push(ledger));
        ledger
    }
}

impl Books {
    /// Moves what the detector has found to the region that it checked.
    pub fn collect(&mut self, detector: &mut Detector) {
        if let Some(region) = self.checked.and_then(|site| self.regions.get_mut(&site)) {
            region.races.extend(detector.races.drain());
            detector.crowded.drain().for_each(|(site, count)| *region.crowded.entry(site).or_default() += count);
        }
    }
}

/// In the child of a fork, forgets what the parent will report.
pub fn restart() {
    if let Ok(Some(books)) = BOOKS.try_lock().as_deref_mut() {
        books.regions.clear();
        for ledger in &books.ledgers {
            ledger
                .loops
                .iter()
                .flatten()
                .chain([&ledger.operations])
                .filter(|count| count.load(Relaxed) != 0)
                .for_each(|count| count.store(0, Relaxed));
            ledger.callers.try_lock().into_iter().for_each(|mut callers| callers.clear());
        }
    }
}

/// A lock that a thread which will never go on may hold.
fn tried<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..200)
        .find_map(|_| mutex.try_lock().inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(1))).ok())
}

/// Writes the lines of the workers and the regions. Gives the operations that the first thread's count lacks.
pub fn report(part: &mut Part) -> u64 {
    let mut guard = tried(&BOOKS);
    let Some(books) = guard.as_deref_mut().and_then(Option::as_mut) else { return 0 };
    tried(&DETECTOR).as_deref_mut().into_iter().flatten().for_each(|detector| books.collect(detector));
    let (mut totals, mut callers) = (FxHashMap::<usize, [u64; 6]>::default(), FxHashMap::<(u32, u32), u64>::default());
    for ledger in &books.ledgers {
        tried(&ledger.callers)
            .iter()
            .flat_map(|own| own.iter())
            .for_each(|(&pair, count)| *callers.entry(pair).or_default() += count);
        for (id, counts) in ledger
            .loops
            .iter()
            .enumerate()
            .filter(|own| own.1[..OPERATIONS + 1].iter().any(|count| count.load(Relaxed) != 0))
        {
            let counts = counts.each_ref().map(|count| count.load(Relaxed));
            for (at, total) in totals.entry(id).or_default().iter_mut().enumerate() {
                *total = if at == MOST_ITERATIONS { counts[at].max(*total) } else { counts[at].saturating_add(*total) };
            }
            *callers.entry((id as u32, counts[CALLER] as u32)).or_default() +=
                counts[OPERATIONS].saturating_sub(counts[CREDITED]);
        }
    }
    totals.iter().for_each(|(&id, counts)| part.line("loop", &[&[id as u64], &counts[..], &[0; 4]].concat()));
    for (&(id, caller), &operations) in callers.iter().filter(|own| own.0.1 != 0 && *own.1 != 0) {
        part.line("caller", &[id.into(), u64::from(caller) - 1, operations]);
    }
    for (&site, region) in &books.regions {
        let site = u64::from(site);
        part.line(
            "region",
            &[&[site, region.executions, region.threads, region.operations, region.checked], &region.times[..]]
                .concat(),
        );
        region
            .loops
            .iter()
            .for_each(|(&own, &(operations, span))| part.line("balance", &[site, own.into(), operations, span]));
        region.exclusions.iter().for_each(|(&own, &count)| part.line("exclusion", &[site, own.into(), count]));
        region.crowded.iter().for_each(|(&own, &count)| part.line("crowded", &[site, own.into(), count]));
        for (sides, &in_task) in &region.races {
            let sides = sides.map(|(site, write, guard)| [site.into(), write.into(), guard.into()]);
            part.line("race", &[&[site, in_task.into()], sides.as_flattened()].concat());
        }
    }
    books.ledgers.iter().map(|ledger| ledger.operations.load(Relaxed)).sum()
}
