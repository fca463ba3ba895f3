//! Counts commits, aborts and set sizes for each `TM_BEGIN` line, and writes them as JSON.
//! A second table beside the locks remembers which line last wrote each stripe, to name the other side of a conflict.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::map::Map;
use crate::owners::{self, Touch, Touches};
use crate::site::Site;
use crate::stripes::{Stripe, Table};
use crate::transaction::{Conflict, Undo};
use crate::{misuse, platform};

type Lines = Arc<Mutex<Map<Site, Counts>>>;

thread_local! {
    /// The basic blocks that this thread has run, in a build that counts them.
    static BLOCKS: Cell<u64> = const { Cell::new(0) };
}

#[inline(always)]
pub fn count_block() {
    BLOCKS.set(BLOCKS.get() + 1);
}

#[derive(Clone, Copy)]
pub enum Abort {
    Conflict(Conflict),
    /// The program called `TM_RESTART`.
    Restart,
    /// The abort-once switch is on.
    Forced,
}

#[derive(Default)]
struct Counts {
    commits: u64,
    exclusive: u64,
    restarts: u64,
    forced: u64,
    reads: Accesses,
    writes: Accesses,
    conflicts: Map<Site, u64>,
    threads: u64,
    /// Basic blocks in committed attempts, in the others, and from a commit to the next begin.
    blocks: [u64; 3],
    /// The begins that came next on the same thread.
    next: Map<Site, u64>,
}

/// Sums over committed attempts, and the largest set among them.
#[derive(Default)]
struct Accesses {
    count: u64,
    distinct: u64,
    most_distinct: u64,
}

impl Accesses {
    fn of(addresses: &mut Vec<usize>) -> Self {
        let count = addresses.len() as u64;
        addresses.sort_unstable();
        addresses.dedup();
        let distinct = addresses.drain(..).len() as u64;
        Self { count, distinct, most_distinct: distinct }
    }

    fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.distinct += other.distinct;
        self.most_distinct = self.most_distinct.max(other.most_distinct);
    }
}

impl Counts {
    fn add(&mut self, other: &Self) {
        self.commits += other.commits;
        self.exclusive += other.exclusive;
        self.restarts += other.restarts;
        self.forced += other.forced;
        self.threads += 1;
        self.blocks = std::array::from_fn(|at| self.blocks[at] + other.blocks[at]);
        for (&site, count) in &other.next {
            *self.next.entry(site).or_default() += count;
        }
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
        for (&site, count) in &other.conflicts {
            *self.conflicts.entry(site).or_default() += count;
        }
    }
}

pub struct Statistics {
    file: PathBuf,
    last_writers: &'static Table,
    /// By owner, so that a thread that never exits is still counted, and threads that come and go share an entry.
    threads: Mutex<Map<u64, Lines>>,
    /// One for each descriptor that there has been, if addresses are watched.
    touches: Option<Mutex<Vec<Arc<Mutex<Touches>>>>>,
}

impl Statistics {
    pub fn new(file: PathBuf, owners: bool) -> Self {
        // Better to fail now than after a long run.
        if let Err(error) = std::fs::File::create(&file) {
            misuse::stop(format_args!("cannot create the statistics file {}: {error}", file.display()));
        }
        Self {
            file,
            last_writers: platform::stripe_table(),
            threads: Mutex::default(),
            touches: owners.then(Mutex::default),
        }
    }

    pub fn recorder(&self, owner: crate::stripes::Owner) -> Recorder {
        let lines = Arc::clone(lock(&self.threads).entry(owner.0).or_default());
        let touches = self.touches.as_ref().map(|all| {
            let own = Arc::default();
            lock(all).push(Arc::clone(&own));
            own
        });
        Recorder {
            last_writers: self.last_writers,
            lines,
            scratch: Vec::new(),
            touches,
            mark: 0,
            previous: None,
            gap: None,
        }
    }

    /// The `barriers` field, with its comma, if addresses are watched.
    fn barriers(&self) -> String {
        let Some(all) = self.touches.as_ref().map(lock) else { return String::new() };
        let guards: Vec<_> = all.iter().map(|own| lock(own)).collect();
        let lines = owners::compare(&guards.iter().map(|own| &**own).collect::<Vec<_>>());
        let rows = lines.iter().map(|((place, write), owners::Ownership { threads, shared })| {
            format!("  {{{}, \"write\": {write}, \"threads\": {threads}, \"shared\": {shared}}}", location(place))
        });
        format!(", \"barriers\": [\n{}\n]", rows.collect::<Vec<_>>().join(",\n"))
    }

    /// Replaces the file with the totals so far.
    pub fn save(&self) {
        let threads = lock(&self.threads);
        let mut totals = BTreeMap::<_, Counts>::new();
        for lines in threads.values() {
            for (site, counts) in lock(lines).iter() {
                totals.entry(site.file_and_line()).or_default().add(counts);
            }
        }
        let rows: Vec<String> = totals.iter().map(|(place, counts)| row(place, counts)).collect();
        let json = format!("{{\"schema\": 1, \"transactions\": [\n{}\n]{}}}\n", rows.join(",\n"), self.barriers());
        if let Err(error) = std::fs::write(&self.file, json) {
            misuse::warn(format_args!("cannot write the statistics file {}: {error}", self.file.display()));
        }
    }
}

/// One thread's side of the statistics.
pub struct Recorder {
    last_writers: &'static Table,
    lines: Lines,
    scratch: Vec<usize>,
    touches: Option<Arc<Mutex<Touches>>>,
    /// The count of blocks at the last begin, abort or commit.
    mark: u64,
    previous: Option<Site>,
    /// The blocks before this transaction's begin. They are booked at its commit, which takes the lock anyway.
    gap: Option<u64>,
}

impl Recorder {
    /// The blocks since the last call.
    fn lap(&mut self) -> u64 {
        BLOCKS.get() - std::mem::replace(&mut self.mark, BLOCKS.get())
    }

    pub fn began(&mut self) {
        self.gap = Some(self.lap());
    }

    pub fn touched(&self, touch: Touch) {
        if let Some(touches) = &self.touches {
            lock(touches).add(touch);
        }
    }

    pub fn wrote(&self, begin: Site, address: usize) {
        Stripe::of(address).word(self.last_writers).store(begin.to_bits(), Relaxed);
    }

    pub fn committed(&mut self, begin: Site, reads: &[usize], writes: &[Undo], exclusive: bool) {
        let blocks = self.lap();
        let mut lines = lock(&self.lines);
        if let Some((previous, gap)) = self.previous.replace(begin).zip(self.gap.take()) {
            let before = lines.entry(previous).or_default();
            before.blocks[2] += gap;
            *before.next.entry(begin).or_default() += 1;
        }
        let counts = lines.entry(begin).or_default();
        counts.blocks[0] += blocks;
        counts.commits += 1;
        counts.exclusive += u64::from(exclusive);
        self.scratch.extend(reads);
        counts.reads.add(&Accesses::of(&mut self.scratch));
        self.scratch.extend(writes.iter().filter(|write| write.shared).map(|write| write.address));
        counts.writes.add(&Accesses::of(&mut self.scratch));
    }

    pub fn aborted(&mut self, begin: Site, abort: Abort) {
        let blocks = self.lap();
        let mut lines = lock(&self.lines);
        let counts = lines.entry(begin).or_default();
        counts.blocks[1] += blocks;
        match abort {
            Abort::Restart => counts.restarts += 1,
            Abort::Forced => counts.forced += 1,
            Abort::Conflict(conflict) => {
                // SAFETY: the table starts as zeros, and only `wrote` stores to it.
                let other = unsafe { Site::from_bits(conflict.stripe.word(self.last_writers).load(Relaxed)) };
                *counts.conflicts.entry(other).or_default() += 1;
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn row(place: &(String, u32), counts: &Counts) -> String {
    let mut conflicts = BTreeMap::<_, u64>::new();
    for (site, count) in &counts.conflicts {
        *conflicts.entry(site.file_and_line()).or_default() += count;
    }
    let Counts { commits, exclusive, restarts, forced, reads, writes, .. } = counts;
    let fields = [
        ("commits", *commits),
        ("aborts", conflicts.values().sum()),
        ("restarts", *restarts),
        ("forced_aborts", *forced),
        ("exclusive_commits", *exclusive),
        ("reads", reads.count),
        ("writes", writes.count),
        ("read_set", reads.distinct),
        ("write_set", writes.distinct),
        ("max_read_set", reads.most_distinct),
        ("max_write_set", writes.most_distinct),
        ("threads", counts.threads),
        ("blocks", counts.blocks[0]),
        ("wasted_blocks", counts.blocks[1]),
        ("gap_blocks", counts.blocks[2]),
    ];
    let fields = fields.map(|(name, value)| format!("\"{name}\": {value}")).join(", ");
    let conflicts: Vec<String> =
        conflicts.iter().map(|(other, count)| format!("{{{}, \"aborts\": {count}}}", location(other))).collect();
    let mut next = BTreeMap::<_, u64>::new();
    for (site, count) in &counts.next {
        *next.entry(site.file_and_line()).or_default() += count;
    }
    let next: Vec<String> =
        next.iter().map(|(other, count)| format!("{{{}, \"count\": {count}}}", location(other))).collect();
    format!(
        "  {{{}, {fields}, \"conflicts\": [{}], \"next\": [{}]}}",
        location(place),
        conflicts.join(", "),
        next.join(", ")
    )
}

/// Written by hand, since a JSON library would be linked into every user's program.
fn location((file, line): &(String, u32)) -> String {
    let mut escaped = String::new();
    for character in file.chars() {
        if character < ' ' || character == '"' || character == '\\' {
            let _ = write!(escaped, "\\u{:04x}", character as u32);
        } else {
            escaped.push(character);
        }
    }
    format!("\"file\": \"{escaped}\", \"line\": {line}")
}
