//! Remembers what steered the watched executions of a loop, so that one that would touch the same addresses in the same
//! order need not be watched. `analysis/src/facts/steering.rs` says for which loops that can be told.

use rustc_hash::FxHashMap;

use crate::allocations::Allocations;
use crate::ranges::Range;

/// The bytes that all precedents may take, and the number that one loop may have.
const MOST_BYTES: usize = 256 << 20;
const MOST_OF_A_LOOP: usize = 1 << 16;
/// What a precedent takes besides its contents.
const OVERHEAD: usize = 128;
/// No more is compared for each operation that it saves.
const BYTES_PER_OPERATION: u64 = 64;
const PAGE: usize = 4096;
/// After so many executions in a row that left no precedent, only one in `RETRY` tries to.
const PATIENCE: u32 = 8;
const RETRY: u32 = 64;

/// What reaching a site means, as the plan numbers it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Data,
    Steers,
    Stores,
    Strays,
    MayOmit,
}

/// How an execution stands to its loop's precedents.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Alone,
    Candidate,
    Repeat,
}

/// The memory that steered an execution, in the order in which it was first read.
struct Precedent {
    ranges: Box<[Range]>,
    contents: Box<[u8]>,
}

/// The bytes of a range, if that is in one page or one object.
///
/// # Safety
/// Some byte of the range can be read.
unsafe fn bytes<'m>(range: Range, allocations: &Allocations) -> Option<&'m [u8]> {
    let is_whole = range.low / PAGE == (range.end - 1) / PAGE || allocations.holds(range.low, range.end);
    // SAFETY: the caller's promise extends to the page, and a listed object can be read.
    is_whole.then(|| unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(range.low), range.end - range.low)
    })
}

/// Those of one loop, by its inputs.
#[derive(Default)]
pub struct Precedents {
    known: FxHashMap<Box<[usize]>, Precedent>,
    refusals: u32,
}

/// An execution that is being watched in order to become a precedent.
pub struct Candidate {
    pub inputs: Vec<usize>,
    /// Around the variables whose life began in it.
    pub fresh: Range,
    /// One of its loops tolerates some dependences, which may become others if a store is left out.
    pub needs_every_store: bool,
}

impl Precedents {
    /// Whether an execution that starts now repeats one that was watched.
    #[inline(always)]
    pub fn has(&self, inputs: &[usize], allocations: &Allocations) -> bool {
        let Some(precedent) = self.known.get(inputs) else { return false };
        let mut rest = &precedent.contents[..];
        precedent.ranges.iter().all(|&range| {
            // SAFETY: all that came before is the same, so the execution is about to read from this range itself.
            let (now, then) = (unsafe { bytes(range, allocations) }, rest.split_off(..range.end - range.low));
            match (now, then) {
                (Some(now), Some(then)) if now.len() == 4 => now[..4] == then[..4],
                (Some(now), Some(then)) if now.len() == 8 => now[..8] == then[..8],
                (now, then) => now == then,
            }
        })
    }

    /// Whether to make a precedent of an execution that has none.
    pub fn wants_one(&mut self, used: usize) -> bool {
        self.refusals = self.refusals.wrapping_add(1);
        used < MOST_BYTES
            && self.known.len() < MOST_OF_A_LOOP
            && (self.refusals <= PATIENCE || self.refusals.is_multiple_of(RETRY))
    }

    /// Keeps an execution that has just ended, unless it strayed or changed what steered it. `touched` has its sites in order.
    pub fn add(
        &mut self,
        candidate: Candidate,
        touched: impl Iterator<Item = (Role, Range)> + Clone,
        operations: u64,
        allocations: &Allocations,
        used: &mut usize,
    ) -> Option<()> {
        let spoils = |role| role == Role::Strays || (role == Role::MayOmit && candidate.needs_every_store);
        touched.clone().all(|own| !spoils(own.0)).then_some(())?;
        let of = |role| touched.clone().filter(move |own| own.0 == role && !own.1.is_empty()).map(|own| own.1);
        let mut ranges = Vec::<Range>::new();
        for range in of(Role::Steers) {
            if !ranges.iter().any(|known| known.low <= range.low && range.end <= known.end) {
                ranges.push(range);
            }
        }
        let size = ranges.iter().try_fold(0usize, |all, own| all.checked_add(own.end - own.low))?;
        let is_kept = |changed: Range| ranges.iter().all(|own| own.is_apart_from(changed));
        let is_small = size as u64 <= operations.max(1) * BYTES_PER_OPERATION && *used + size <= MOST_BYTES;
        (is_small && of(Role::Stores).chain([candidate.fresh]).all(is_kept)).then_some(())?;
        let mut contents = Vec::with_capacity(size);
        for &range in &ranges {
            // SAFETY: the execution has read from it, and has freed nothing.
            contents.extend_from_slice(unsafe { bytes(range, allocations) }?);
        }
        let precedent = Precedent { ranges: ranges.into(), contents: contents.into() };
        let cost = |own: &Precedent| OVERHEAD + own.contents.len() + size_of_val(&*own.ranges);
        *used += cost(&precedent);
        *used -= self.known.insert(candidate.inputs.into(), precedent).map_or(0, |old| cost(&old));
        self.refusals = 0;
        Some(())
    }
}
