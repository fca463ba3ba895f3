//! `TM_MALLOC` and `TM_FREE`, on the C library's heap so that a block may later go to plain `free`.
//! A doomed attempt can still hold a pointer to a freed block, so blocks wait in batches until every attempt that
//! was under way has ended. A thread with too much waiting stops for those attempts, which bounds the memory.

use std::ffi::c_void;
use std::mem;

use crate::gate::{Gate, Running};

/// A batch is closed at this many bytes, so that the other threads' cache lines are seldom read.
const BATCH_BYTES: usize = 4 << 10;

/// With this many bytes behind a closed batch, the thread waits.
const MAX_BYTES: usize = 1 << 20;

/// Small blocks that no attempt can reach any more, kept for the next allocations. A whole batch overflows the C
/// library's own cache, and takes its slow path.
#[derive(Default)]
struct Spares {
    /// By their usable size in words.
    lists: [Vec<*mut c_void>; 32],
}

impl Spares {
    const MOST_OF_A_SIZE: usize = 256;

    /// glibc's blocks have an odd number of words, and at least three.
    fn take(&mut self, size: usize) -> Option<*mut c_void> {
        self.lists.get_mut(size.div_ceil(size_of::<usize>()).max(2) | 1)?.pop()
    }

    /// Keeps or frees each block of a list that may be [released](release).
    fn keep(&mut self, blocks: &mut Vec<*mut c_void>) {
        blocks.retain(|&block| {
            // SAFETY: each block is null or live and from `malloc`.
            let words = unsafe { libc::malloc_usable_size(block) } / size_of::<usize>();
            let list = self.lists.get_mut(words).filter(|list| words % 2 == 1 && list.len() < Self::MOST_OF_A_SIZE);
            list.map(|list| list.push(block)).is_none()
        });
        release(blocks);
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.lists.iter_mut().for_each(release);
    }
}

#[derive(Default)]
pub struct Heap {
    /// What the attempt under way has allocated, and what it has freed.
    allocated: Vec<*mut c_void>,
    freed: Vec<*mut c_void>,
    /// Freed by committed transactions since the last batch was closed.
    retired: Vec<*mut c_void>,
    retired_bytes: usize,
    /// The closed batch, and the attempts that may still see it.
    closed: Vec<*mut c_void>,
    witnesses: Vec<Running<'static>>,
    spares: Spares,
}

impl Heap {
    pub fn allocate(&mut self, size: usize) -> *mut c_void {
        // SAFETY: `malloc` takes any size.
        let block = self.spares.take(size).unwrap_or_else(|| unsafe { libc::malloc(size) });
        self.allocated.push(block);
        block
    }

    /// # Safety
    /// The block is null or from `malloc`, and is freed by no one else if this attempt commits.
    pub unsafe fn free(&mut self, block: *mut c_void) {
        self.freed.push(block);
    }

    /// No other attempt ever accepted a pointer to the blocks that this one allocated.
    pub fn roll_back(&mut self) {
        self.freed.clear();
        self.spares.keep(&mut self.allocated);
    }

    /// To be called outside the gate. `alone` says that no other attempt overlapped the committed one.
    #[inline(always)]
    pub fn commit(&mut self, alone: bool, gate: &'static Gate) {
        self.allocated.clear();
        if !self.freed.is_empty() {
            self.retire(alone, gate);
        }
    }

    #[inline(never)]
    fn retire(&mut self, alone: bool, gate: &'static Gate) {
        if alone {
            return release(&mut self.freed);
        }
        // SAFETY: each block is null or live and from `malloc`, as `free` demands.
        self.retired_bytes += self.freed.iter().map(|&block| unsafe { footprint(block) }).sum::<usize>();
        self.retired.append(&mut self.freed);
        if self.retired_bytes >= MAX_BYTES {
            self.drain(gate);
        } else if self.retired_bytes >= BATCH_BYTES && self.witnesses.iter().all(Running::has_ended) {
            self.spares.keep(&mut self.closed);
            mem::swap(&mut self.closed, &mut self.retired);
            self.retired_bytes = 0;
            self.witnesses.clear();
            self.witnesses.extend(gate.running());
        }
    }

    /// Frees everything that is waiting. To be called outside the gate.
    pub fn drain(&mut self, gate: &Gate) {
        if !(self.closed.is_empty() && self.retired.is_empty()) {
            gate.quiesce();
            release(&mut self.closed);
            release(&mut self.retired);
        }
        self.retired_bytes = 0;
        self.witnesses.clear();
    }
}

/// The bytes that a block ties up while it waits, with its header and its place in our list.
///
/// # Safety
/// The block is null or live and from `malloc`.
unsafe fn footprint(block: *mut c_void) -> usize {
    // SAFETY: the caller's promise.
    unsafe { libc::malloc_usable_size(block) + 2 * size_of::<usize>() }
}

fn release(blocks: &mut Vec<*mut c_void>) {
    for block in blocks.drain(..) {
        // SAFETY: a list holds distinct blocks from `malloc`, and is released only when no attempt can reach them.
        unsafe { libc::free(block) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_used_again_only_for_a_size_that_it_holds() {
        let mut heap = Heap::default();
        let first = heap.allocate(40);
        for size in (0..300).chain([usize::MAX]) {
            heap.roll_back();
            let block = heap.allocate(size);
            // SAFETY: the block is null or live and from `malloc`.
            assert!(block.is_null() || unsafe { libc::malloc_usable_size(block) } >= size);
            assert!(size != 40 || block == first);
        }
        heap.roll_back();
    }
}
