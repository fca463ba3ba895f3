//! Keeps the range of addresses that each site has touched, which is all that a question of overlap needs.
//!
//! While no loop needs more, instrumented code calls the probe only for an address outside its site's range.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The sites from this number on always call the probe.
pub const PASSED_SITES: u32 = 1 << 16;

/// `struct __parlens_pass`: the addresses at which an access tells nothing new.
#[repr(C)]
struct Pass {
    low: AtomicUsize,
    span: AtomicUsize,
}

#[unsafe(export_name = "__parlens_passes")]
// SAFETY: atomic integers are valid when zero.
static PASSES: [Pass; PASSED_SITES as usize] = unsafe { std::mem::zeroed() };

#[derive(Clone, Copy)]
pub struct Range {
    pub low: usize,
    pub end: usize,
}

pub const EMPTY: Range = Range { low: usize::MAX, end: 0 };

impl Range {
    pub fn is_empty(self) -> bool {
        self.end <= self.low
    }

    pub fn is_apart_from(self, other: Range) -> bool {
        self.end <= other.low || other.end <= self.low
    }

    pub fn with(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), end: self.end.max(other.end) }
    }
}

/// Groups of sites, and the pairs of groups that must stay apart in each execution of a loop.
#[derive(Clone, Default)]
pub struct Sides {
    pub groups: Vec<Vec<u32>>,
    pub pairs: Vec<(usize, usize)>,
}

pub struct Ranges {
    of_sites: Vec<Range>,
    /// What the running loops found in their sites when they began.
    saved: Vec<(u32, Range)>,
    of_groups: Vec<Range>,
    passed: Vec<u32>,
    /// The sites that have run since [`Ranges::forget`], in order and as flags.
    touched: Vec<u32>,
    is_touched: Vec<bool>,
    /// How many running loops rely on them.
    pub users: u32,
}

impl Ranges {
    pub fn new(sites: usize) -> Ranges {
        Ranges {
            of_sites: vec![EMPTY; sites],
            saved: Vec::new(),
            of_groups: Vec::new(),
            passed: Vec::new(),
            touched: Vec::new(),
            is_touched: vec![false; sites],
            users: 0,
        }
    }

    #[inline(always)]
    pub fn note(&mut self, site: u32, low: usize, end: usize) {
        if let Some(own) = self.of_sites.get_mut(site as usize) {
            *own = own.with(Range { low, end });
            if !std::mem::replace(&mut self.is_touched[site as usize], true) {
                self.touched.push(site);
            }
        }
    }

    /// Empties all ranges, while they have no user.
    pub fn forget(&mut self) {
        for site in self.touched.drain(..) {
            (self.of_sites[site as usize], self.is_touched[site as usize]) = (EMPTY, false);
        }
    }

    pub fn touched(&self) -> impl Iterator<Item = (u32, Range)> + Clone {
        self.touched.iter().map(|&site| (site, self.of_sites[site as usize]))
    }

    /// Lets a site pass within its range, for accesses of this size. A site without a range passes always.
    #[inline(always)]
    pub fn let_pass(&mut self, site: u32, size: usize) {
        if let Some((pass, own)) = PASSES.get(site as usize).zip(self.of_sites.get(site as usize)) {
            if pass.span.load(Relaxed) == 0 {
                self.passed.push(site);
            }
            pass.low.store(own.low, Relaxed);
            pass.span.store(own.end.saturating_sub(own.low).saturating_sub(size) + 1, Relaxed);
        }
    }

    /// Makes every site call the probe again.
    pub fn stop_passing(&mut self) {
        self.passed.drain(..).for_each(|site| PASSES[site as usize].span.store(0, Relaxed));
    }

    /// Starts an execution with empty ranges, and gives what [`Ranges::end`] needs.
    pub fn begin(&mut self, sides: &Sides) -> usize {
        let mark = self.saved.len();
        for &site in sides.groups.iter().flatten() {
            self.saved.push((site, std::mem::replace(&mut self.of_sites[site as usize], EMPTY)));
        }
        mark
    }

    /// Gives the loops around an execution their ranges back, with what it has added.
    pub fn end(&mut self, mark: usize) {
        for (site, before) in self.saved.drain(mark..) {
            self.of_sites[site as usize] = self.of_sites[site as usize].with(before);
        }
    }

    /// Whether each pair has been apart since the innermost execution that keeps these sites began.
    pub fn are_apart(&mut self, sides: &Sides) -> bool {
        let of_group = |sites: &Vec<u32>| sites.iter().fold(EMPTY, |all, &site| all.with(self.of_sites[site as usize]));
        self.of_groups.clear();
        self.of_groups.extend(sides.groups.iter().map(of_group));
        sides.pairs.iter().all(|&(a, b)| self.of_groups[a].is_apart_from(self.of_groups[b]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outer_execution_sees_all_that_its_inner_ones_touched() {
        let (mut ranges, sides) = (Ranges::new(2), Sides { groups: vec![vec![0], vec![1]], pairs: vec![(0, 1)] });
        let outer = ranges.begin(&sides);
        for (first, second) in [(0, 8), (8, 16)] {
            let inner = ranges.begin(&sides);
            ranges.note(0, first, first + 8);
            ranges.note(1, second, second + 8);
            assert!(ranges.are_apart(&sides));
            ranges.end(inner);
        }
        assert!(!ranges.are_apart(&sides));
        ranges.end(outer);
    }
}
