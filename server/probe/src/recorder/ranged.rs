//! Answers a loop's questions of overlap by the [ranges](crate::ranges) of its sites, and checks only the accesses that its
//! other questions are about.
//!
//! Its first operations are all checked one by one. If the ranges meet there, it stays so. If they meet later, the
//! execution is not checked.

use super::{Frame, Gap, Ranging, Recorder, Watch};
use crate::log::Dependence;
use crate::nest::{NARROWED, Nest};
use crate::ranges::{EMPTY, Range, Ranges, Sides};
use crate::trace::Column;

/// The operations of a loop for which each access is checked as well.
const WARM_UP: u64 = 300_000;
/// A longer first iteration is checked up to here, since its stores may come at its end.
const FIRST_ITERATION: u64 = 100 * WARM_UP;

impl Frame {
    /// Whether none of its accesses is checked.
    pub(super) fn is_ranged(&self) -> bool {
        self.ranging.is_some_and(|own| own.is_alone && !own.has_exact_sites)
    }
}

impl Ranging {
    fn take_over(&mut self, nest: &mut Nest, level: usize, ranges: &mut Ranges, sides: &Sides) {
        self.is_alone = true;
        ranges.count_exact(sides, 1);
        if self.has_exact_sites { nest.narrow(level) } else { nest.stop(level) }
    }

    fn release(&mut self, ranges: &mut Ranges, sides: &Sides) {
        (self.is_used, ranges.users) = (false, ranges.users - 1);
        ranges.count_exact(sides, -i32::from(self.is_alone));
    }
}

impl Recorder {
    /// For the execution that has just been pushed.
    pub(super) fn begin_ranges(&mut self) {
        let Some(frame) = self.frames.last_mut() else { return };
        let state = &mut self.loops[frame.id as usize];
        if frame.level.is_none()
            || frame.watch != Watch::Whole
            || state.plan.sides.pairs.is_empty()
            || state.have_met
            || state.is_near
            || self.watch_all
        {
            return;
        }
        let (sides, has_exact_sites) = (&state.plan.sides, !state.plan.sides.exact.is_empty());
        let own = frame.ranging.insert(Ranging {
            mark: self.ranges.begin(sides),
            is_alone: false,
            has_exact_sites,
            is_used: true,
        });
        self.ranges.users += 1;
        match frame.level.filter(|_| state.checked >= WARM_UP) {
            Some(level) => own.take_over(&mut self.dependences.nest, level, &mut self.ranges, sides),
            None => self.deadline = self.deadline.min(frame.operations_at_entry + WARM_UP - state.checked),
        }
        self.update_watching();
    }

    /// Leaves to the ranges the executions that are warm, and releases those that are no longer watched.
    pub(super) fn review_ranges(&mut self, now: u64) {
        for at in 0..self.frames.len() {
            let frame = &mut self.frames[at];
            let Some((own, level)) = frame.ranging.as_mut().filter(|own| own.is_used).zip(frame.level) else {
                continue;
            };
            let state = &mut self.loops[frame.id as usize];
            let mut warm_at = frame.operations_at_entry + WARM_UP.saturating_sub(state.checked);
            if frame.iterations < 2 {
                warm_at = (now + WARM_UP).min(frame.operations_at_entry + FIRST_ITERATION);
            }
            if frame.watch == Watch::Whole && !own.is_alone && now < warm_at {
                self.deadline = self.deadline.min(warm_at);
            } else if frame.watch == Watch::Whole && !own.is_alone {
                state.have_met |= !self.ranges.are_apart(&state.plan.sides);
                if !state.have_met {
                    own.take_over(&mut self.dependences.nest, level, &mut self.ranges, &state.plan.sides);
                }
            }
            if frame.watch != Watch::Whole || (state.have_met && !own.is_alone) {
                own.release(&mut self.ranges, &state.plan.sides);
            }
        }
    }

    pub(super) fn end_ranges(&mut self, frame: &Frame, operations: u64) {
        let (Some(mut own), state) = (frame.ranging, &mut self.loops[frame.id as usize]) else { return };
        if own.is_used {
            own.release(&mut self.ranges, &state.plan.sides);
            state.have_met |= !self.ranges.are_apart(&state.plan.sides);
            state.gaps |= if own.is_alone && state.have_met { Gap::Ranges as u64 } else { 0 };
        }
        (state.checked, state.was_ranged) = (state.checked + operations, state.was_ranged || own.is_alone);
        self.ranges.end(own.mark);
    }

    /// A dependence as its loop should report it. `None` if unchecked accesses may have made it up.
    pub(super) fn trusted(&self, found: Dependence) -> Option<Dependence> {
        let carrier =
            if (found.carrier as usize) < self.loops.len() { return Some(found) } else { found.carrier & !NARROWED };
        let is_exact = |site: &u32| self.loops[carrier as usize].plan.sides.exact.binary_search(site).is_ok();
        [found.earlier, found.later].iter().all(is_exact).then_some(Dependence { carrier, ..found })
    }

    #[inline(always)]
    pub(super) fn needs_check(&self, site: u32) -> bool {
        let nest = &self.dependences.nest;
        nest.needs_every_site() || (nest.is_watching() && self.ranges.is_exact(site))
    }

    /// Tells whether the ranges are all that an access is needed for.
    #[inline(always)]
    pub fn note_access(&mut self, address: usize, size: usize, site: u32) -> bool {
        if self.ranges.users == 0 {
            return false;
        }
        let range = if size > 0 { Range { low: address, end: address.saturating_add(size) } } else { EMPTY };
        self.ranges.note(site, range.low, range.end);
        let is_enough = !self.needs_check(site);
        if is_enough {
            self.dependences.reach(site);
            self.ranges.let_pass(site, address, size);
        }
        is_enough
    }

    /// The same for rows of a traced loop.
    pub(super) fn note_rows(&mut self, columns: &[Column], rows: std::ops::Range<usize>) {
        let table = &self.table[rows];
        for (at, column) in columns.iter().enumerate().filter(|_| !table.is_empty()) {
            let (mut low, mut high, mut slot) = (usize::MAX, 0, at);
            while let Some(&own) = table.get(slot) {
                (low, high, slot) = (low.min(own), high.max(own), slot + columns.len());
            }
            self.ranges.note(column.site, low, high.saturating_add(column.size as usize));
            self.dependences.reach(column.site);
        }
    }
}
