//! Watches a loop whose only questions are of overlap by the [ranges](crate::ranges) of its sites.
//!
//! Its first operations are also checked one by one. If the ranges meet there, it stays so. If they meet later, the
//! execution is not checked.

use super::{Frame, Gap, Ranging, Recorder, Watch};
use crate::ranges::{EMPTY, Range};
use crate::trace::Column;

/// The operations of a loop for which each access is checked as well.
const WARM_UP: u64 = 300_000;
/// A longer first iteration is checked up to here, since its stores may come at its end.
const FIRST_ITERATION: u64 = 100 * WARM_UP;

impl Frame {
    pub(super) fn is_ranged(&self) -> bool {
        self.ranging.is_some_and(|own| own.is_alone)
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
        let is_alone = state.checked >= WARM_UP;
        frame.ranging = Some(Ranging { mark: self.ranges.begin(&state.plan.sides), is_alone, is_used: true });
        self.ranges.users += 1;
        match frame.level.filter(|_| is_alone) {
            Some(level) => self.dependences.nest.stop(level),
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
                own.is_alone = !state.have_met;
                own.is_alone.then(|| self.dependences.nest.stop(level));
            }
            if frame.watch != Watch::Whole || (state.have_met && !own.is_alone) {
                (own.is_used, self.ranges.users) = (false, self.ranges.users - 1);
            }
        }
    }

    pub(super) fn end_ranges(&mut self, frame: &Frame, operations: u64) {
        let (Some(own), state) = (frame.ranging, &mut self.loops[frame.id as usize]) else { return };
        if own.is_used {
            self.ranges.users -= 1;
            state.have_met |= !self.ranges.are_apart(&state.plan.sides);
            state.gaps |= if own.is_alone && state.have_met { Gap::Ranges as u64 } else { 0 };
        }
        (state.checked, state.was_ranged) = (state.checked + operations, state.was_ranged || own.is_alone);
        self.ranges.end(own.mark);
    }

    /// Tells whether the ranges are all that an access is needed for.
    #[inline(always)]
    pub fn note_access(&mut self, address: usize, size: usize, site: u32) -> bool {
        if self.ranges.users == 0 {
            return false;
        }
        let range = if size > 0 { Range { low: address, end: address.saturating_add(size) } } else { EMPTY };
        self.ranges.note(site, range.low, range.end);
        let is_enough = !self.dependences.nest.is_watching();
        if is_enough {
            self.dependences.reach(site);
            self.ranges.let_pass(site, size);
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
