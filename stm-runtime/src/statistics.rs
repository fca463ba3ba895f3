//! Counts commits, aborts and set sizes for each `TM_BEGIN` line, and writes them as JSON.
//! A second table beside the locks remembers which line last wrote each stripe, to name the other side of a conflict.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::site::Site;
use crate::stripes::{Stripe, Table};
use crate::transaction::{Conflict, Undo};
use crate::{misuse, platform};

/// Seeding a random hasher would need thread-local state, which is gone when a thread's last counts arrive.
type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;
type Lines = Arc<Mutex<Map<Site, Counts>>>;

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
}

impl Statistics {
    pub fn new(file: PathBuf) -> Self {
        // Better to fail now than after a long run.
        if let Err(error) = std::fs::File::create(&file) {
            misuse::stop(format_args!("cannot create the statistics file {}: {error}", file.display()));
        }
        Self { file, last_writers: platform::stripe_table(), threads: Mutex::default() }
    }

    pub fn recorder(&self, owner: crate::stripes::Owner) -> Recorder {
        let lines = Arc::clone(lock(&self.threads).entry(owner.0).or_default());
        Recorder { last_writers: self.last_writers, lines, scratch: Vec::new() }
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
        let json = format!("{{\"schema\": 1, \"transactions\": [\n{}\n]}}\n", rows.join(",\n"));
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
}

impl Recorder {
    pub fn wrote(&self, begin: Site, address: usize) {
        Stripe::of(address).word(self.last_writers).store(begin.to_bits(), Relaxed);
    }

    pub fn committed(&mut self, begin: Site, reads: &[usize], writes: &[Undo], exclusive: bool) {
        let mut lines = lock(&self.lines);
        let counts = lines.entry(begin).or_default();
        counts.commits += 1;
        counts.exclusive += u64::from(exclusive);
        self.scratch.extend(reads);
        counts.reads.add(&Accesses::of(&mut self.scratch));
        self.scratch.extend(writes.iter().filter(|write| write.shared).map(|write| write.address));
        counts.writes.add(&Accesses::of(&mut self.scratch));
    }

    pub fn aborted(&self, begin: Site, abort: Abort) {
        let mut lines = lock(&self.lines);
        let counts = lines.entry(begin).or_default();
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
    ];
    let fields = fields.map(|(name, value)| format!("\"{name}\": {value}")).join(", ");
    let conflicts: Vec<String> =
        conflicts.iter().map(|(other, count)| format!("{{{}, \"aborts\": {count}}}", location(other))).collect();
    format!("  {{{}, {fields}, \"conflicts\": [{}]}}", location(place), conflicts.join(", "))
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
