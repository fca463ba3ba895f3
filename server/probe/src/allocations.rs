//! The program's larger objects, so that two pointers can be shown not to overlap without watching
//! a single access: a pointer may only reach the object that it points into.

use std::collections::BTreeMap;
use std::ops::Range;

/// Smaller objects are not listed. A pointer this close before an object may belong to it, as the
/// pointers of code that counts from 1 do.
const MARGIN: usize = 64;

#[derive(Default)]
pub struct Allocations {
    /// The end of each heap block and static object, by its start.
    blocks: BTreeMap<usize, usize>,
    stack: Vec<Range<usize>>,
    /// Changes whenever an answer might.
    pub version: u64,
}

impl Allocations {
    pub fn add(&mut self, start: usize, size: usize) {
        if size < MARGIN {
            return;
        }
        // What it overlaps was freed by code without hooks.
        while let Some((&old, _)) = self.blocks.range(..start + size).next_back().filter(|(_, end)| **end > start) {
            self.blocks.remove(&old);
        }
        self.blocks.insert(start, start + size);
        self.version += 1;
    }

    pub fn remove(&mut self, start: usize) {
        self.version += u64::from(self.blocks.remove(&start).is_some());
    }

    /// Lists a local object. Those below `stack_top` have ended.
    pub fn add_local(&mut self, start: usize, size: usize, stack_top: usize) {
        let new = start..start + size;
        if size >= MARGIN && !self.stack.iter().rev().take(16).any(|old| *old == new) {
            self.stack.retain(|old| old.start >= stack_top && (old.end <= new.start || new.end <= old.start));
            self.stack.drain(..self.stack.len().saturating_sub(255));
            self.stack.push(new);
            self.version += 1;
        }
    }

    pub fn forget_all(&mut self) {
        *self = Allocations { version: self.version + 1, ..Allocations::default() };
    }

    fn around(&self, address: usize) -> Option<Range<usize>> {
        let block = self.blocks.range(..=address).next_back().map(|(&start, &end)| start..end);
        let mut candidates = block.into_iter().chain(self.stack.iter().cloned());
        candidates.find(|object| object.start <= address && address + MARGIN <= object.end)
    }

    /// Whether one object has all of these bytes.
    pub fn holds(&self, low: usize, end: usize) -> bool {
        self.blocks.range(..=low).next_back().is_some_and(|block| end <= *block.1)
            || self.stack.iter().any(|object| object.start <= low && end <= object.end)
    }

    /// Whether the two addresses are surely in different objects.
    pub fn apart(&self, first: usize, second: usize) -> bool {
        let outside =
            |object: Range<usize>, other: usize| other.saturating_add(MARGIN) <= object.start || other >= object.end;
        match (self.around(first), self.around(second)) {
            (Some(a), Some(b)) => a != b,
            (Some(object), None) => outside(object, second),
            (None, Some(object)) => outside(object, first),
            (None, None) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pointers_into_different_objects_are_apart() {
        let mut known = Allocations::default();
        known.add(1000, 1000);
        known.add(2000, 1000);
        assert!(known.apart(1000, 2000));
        assert!(known.apart(1500, 9000));
        assert!(!known.apart(1000, 1900));
        assert!(!known.apart(1992, 2000), "one element before an array may belong to it");
        assert!(!known.apart(8000, 9000));
        known.add(1000, 2000);
        assert!(!known.apart(1000, 2000), "a new block replaces those that it overlaps");
    }
}
