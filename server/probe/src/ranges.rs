//! Keeps the ranges of addresses that each site has touched, on the stack and off it, which is all that a question of overlap needs.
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

/// What has been touched off the stack, and on it. One range for both would hold nearly all memory.
#[derive(Clone, Copy)]
struct Reach([Range; 2]);

const NOWHERE: Reach = Reach([EMPTY; 2]);

impl Reach {
    /// Which of the two an address belongs to. Any answer is safe, since each is compared with both.
    #[inline(always)]
    fn side(address: usize) -> usize {
        let marker = 0_u8;
        usize::from(address >= std::ptr::from_ref(&marker).addr())
    }

    fn with(self, other: Reach) -> Reach {
        Reach([0, 1].map(|side| self.0[side].with(other.0[side])))
    }

    fn is_apart_from(self, other: Reach) -> bool {
        self.0.iter().all(|own| other.0.iter().all(|&other| own.is_apart_from(other)))
    }
}

/// Groups of sites, and the pairs of groups that must stay apart in each execution of a loop.
#[derive(Clone, Default)]
pub struct Sides {
    pub groups: Vec<Vec<u32>>,
    pub pairs: Vec<(usize, usize)>,
    /// The sites whose every access must be checked all the same, in order.
    pub exact: Vec<u32>,
}

pub struct Ranges {
    of_sites: Vec<Reach>,
    /// What the running loops found in their sites when they began.
    saved: Vec<(u32, Reach)>,
    of_groups: Vec<Reach>,
    /// For each site, how many running loops need its every access.
    exact_for: Vec<u32>,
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
            of_sites: vec![NOWHERE; sites],
            exact_for: vec![0; sites],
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
            let own = &mut own.0[Reach::side(low)];
            *own = own.with(Range { low, end });
            if !std::mem::replace(&mut self.is_touched[site as usize], true) {
                self.touched.push(site);
            }
        }
    }

    /// Empties all ranges, while they have no user.
    pub fn forget(&mut self) {
        for site in self.touched.drain(..) {
            (self.of_sites[site as usize], self.is_touched[site as usize]) = (NOWHERE, false);
        }
    }

    pub fn touched(&self) -> impl Iterator<Item = (u32, Range)> + Clone {
        self.touched.iter().flat_map(|&site| self.of_sites[site as usize].0.map(|range| (site, range)))
    }

    /// Tells that a running loop has come to need each access of its exact sites, or no longer does.
    pub fn count_exact(&mut self, sides: &Sides, change: i32) {
        for &site in &sides.exact {
            self.exact_for[site as usize] = self.exact_for[site as usize].wrapping_add_signed(change);
        }
    }

    #[inline(always)]
    pub fn is_exact(&self, site: u32) -> bool {
        self.exact_for.get(site as usize).is_none_or(|&loops| loops > 0)
    }

    /// Lets a site pass within the range that holds an address, for accesses of this size. A site without a range passes always.
    #[inline(always)]
    pub fn let_pass(&mut self, site: u32, address: usize, size: usize) {
        if let Some((pass, own)) = PASSES.get(site as usize).zip(self.of_sites.get(site as usize)) {
            let own = own.0[Reach::side(address)];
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
            self.saved.push((site, std::mem::replace(&mut self.of_sites[site as usize], NOWHERE)));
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
        let of_group =
            |sites: &Vec<u32>| sites.iter().fold(NOWHERE, |all, &site| all.with(self.of_sites[site as usize]));
        self.of_groups.clear();
        self.of_groups.extend(sides.groups.iter().map(of_group));
        // A group's sites may lie on both sides of the other group.
        let of_sites = |group: usize| sides.groups[group].iter().map(|&site| self.of_sites[site as usize]);
        let one_by_one = |a, b| of_sites(a).all(|own| of_sites(b).all(|other| own.is_apart_from(other)));
        sides.pairs.iter().all(|&(a, b)| self.of_groups[a].is_apart_from(self.of_groups[b]) || one_by_one(a, b))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outer_execution_sees_all_that_its_inner_ones_touched() {
        let (mut ranges, sides) =
            (Ranges::new(2), Sides { groups: vec![vec![0], vec![1]], pairs: vec![(0, 1)], exact: Vec::new() });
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
