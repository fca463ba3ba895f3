//! Counts how often the transactions of an ordered loop would conflict, while one thread runs them all.
//!
//! A transaction conflicts if it reads a value that the one before it changed. The same is counted for groups of
//! [`GROUP`], so the result does not depend on the machine or on how threads are scheduled.

use std::io::Write;
use std::path::Path;

use crate::map::Map;

const GROUP: u64 = 16;
const MOST_ACCESSES: u64 = 50_000_000;

#[derive(Default)]
pub struct Rehearsal {
    /// For the present group and the one before: the last ticket that wrote each address, and whether that changed it.
    writers: [Map<usize, (u64, bool)>; 2],
    /// The values that the present transaction found at the addresses which it has written.
    found: Map<usize, u64>,
    ticket: u64,
    reads: u64,
    writes: u64,
    /// The transactions and the groups that conflict, and the last of each that was counted.
    conflicts: [(u64, Option<u64>); 2],
}

impl Rehearsal {
    pub fn begin(&mut self, ticket: u64) {
        self.ticket = ticket;
        self.found.clear();
        if ticket.is_multiple_of(GROUP) {
            self.writers.swap(0, 1);
            self.writers[0].clear();
        }
    }

    pub fn read(&mut self, address: usize) {
        self.reads += 1;
        let last = self.writers.iter().find_map(|writers| writers.get(&address));
        if let Some(&(writer, true)) = last {
            self.note_conflict(Some(writer));
        }
    }

    /// Without a writer, it is a wait for the turn, which costs as much.
    pub fn note_conflict(&mut self, writer: Option<u64>) {
        for ((count, counted), width) in self.conflicts.iter_mut().zip([1, GROUP]) {
            let own = self.ticket / width;
            if writer.is_none_or(|writer| writer / width + 1 == own) && counted.replace(own) != Some(own) {
                *count += 1;
            }
        }
    }

    pub fn write(&mut self, address: usize, old: u64, new: u64) {
        self.writes += 1;
        let changes = *self.found.entry(address).or_insert(old) != new;
        self.writers[0].insert(address, (self.ticket, changes));
    }

    /// Whether more iterations would only take time.
    pub fn has_seen_enough(&self) -> bool {
        self.reads + self.writes > MOST_ACCESSES || self.ticket >= 4096 && self.conflicts[0].0 * 2 > self.ticket
    }

    /// Appends one line: transactions, reads, writes, conflicts, groups, and conflicts of groups.
    pub fn save(&self, file: &Path) {
        let (count, [single, grouped]) = (self.ticket + 1, self.conflicts.map(|own| own.0));
        let line = format!("{count} {} {} {single} {} {grouped}\n", self.reads, self.writes, count.div_ceil(GROUP));
        let opened = std::fs::OpenOptions::new().append(true).create(true).open(file);
        if let Err(error) = opened.and_then(|mut opened| opened.write_all(line.as_bytes())) {
            crate::misuse::warn(format_args!("cannot write {}: {error}", file.display()));
        }
    }
}
