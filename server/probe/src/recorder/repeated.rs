//! Lets an execution run unwatched if it repeats one of its loop's [precedents](crate::precedents).
//!
//! The loops inside it repeat theirs too. That holds only while no loop around it is watched, which would need its accesses.

use std::sync::atomic::Ordering::Relaxed;

use super::{Frame, Recorder, Watch};
use crate::counters::WATCHING;
use crate::precedents::{Candidate, Role, Standing};
use crate::ranges::{EMPTY, Range};

impl Recorder {
    /// Whether the next execution of an open loop is answered already, and if so counts it as watched.
    #[inline(always)]
    pub(super) fn is_repeat(&mut self, id: u32, inputs: &[usize]) -> bool {
        let state = &mut self.loops[id as usize];
        if state.plan.needs_values {
            return false;
        } else if self.repeats == 0 {
            if WATCHING.load(Relaxed) != 0 || !state.precedents.has(inputs, &self.allocations) {
                return false;
            }
            state.standing = Standing::Repeat;
        }
        (state.watched, state.has_repeats) = (state.watched + 1, true);
        true
    }

    /// For an execution that will be watched. It becomes the candidate, or a part of the one that there is.
    pub(super) fn nominate(&mut self, id: u32, inputs: &[usize]) {
        let state = &mut self.loops[id as usize];
        let needs_every_store = !state.plan.is_strict();
        if state.plan.needs_values {
            self.candidate = None;
        } else if let Some(outer) = &mut self.candidate {
            outer.needs_every_store |= needs_every_store;
        } else if state.plan.is_steady
            && WATCHING.load(Relaxed) == 0
            && state.precedents.wants_one(self.precedent_bytes)
        {
            state.standing = Standing::Candidate;
            self.candidate = Some(Candidate { inputs: inputs.into(), fresh: EMPTY, needs_every_store });
        }
    }

    /// For an execution that is about to be pushed.
    pub(super) fn begin_standing(&mut self, standing: Standing) {
        match standing {
            Standing::Alone => {}
            Standing::Repeat => self.repeats += 1,
            Standing::Candidate => {
                self.ranges.forget();
                self.ranges.users += 1;
            }
        }
    }

    /// For an execution that has been popped.
    pub(super) fn end_standing(&mut self, frame: &Frame, operations: u64) {
        match frame.standing {
            Standing::Alone => {}
            Standing::Repeat => self.repeats -= 1,
            Standing::Candidate => {
                self.ranges.users -= 1;
                let Some(candidate) = self.candidate.take().filter(|_| frame.watch == Watch::Whole) else { return };
                let role = |site: u32| self.roles.get(site as usize).copied().unwrap_or(Role::Strays);
                let touched = self.ranges.touched().map(|(site, range)| (role(site), range));
                let precedents = &mut self.loops[frame.id as usize].precedents;
                precedents.add(candidate, touched, operations, &self.allocations, &mut self.precedent_bytes);
            }
        }
    }

    /// Gives up a candidate whose loop is settled, so that the loops inside it can have their own.
    pub(super) fn review_candidate(&mut self) {
        let is_over = |frame: &&mut Frame| frame.standing == Standing::Candidate && frame.watch != Watch::Whole;
        if let Some(frame) = self.frames.iter_mut().find(is_over) {
            (frame.standing, self.candidate, self.ranges.users) = (Standing::Alone, None, self.ranges.users - 1);
        }
    }

    /// A new object starts its life.
    pub fn begin_life(&mut self, address: usize, size: usize) {
        if let Some(candidate) = &mut self.candidate {
            candidate.fresh = candidate.fresh.with(Range { low: address, end: address.saturating_add(size) });
        }
        if WATCHING.load(Relaxed) == 1 {
            let result = self.dependences.clear(address, size);
            self.check(result);
        }
    }
}
