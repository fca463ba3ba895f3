//! Keeps the books for a traced loop, which reports whole batches of iterations.

use std::sync::atomic::Ordering::Relaxed;

use super::{Gap, Recorder, Watch};
use crate::counters::{Body, WATCHING};
use crate::own::add;
use crate::shadow::Full;
use crate::trace::{Batch, Column, FIRST_ROW};

impl Recorder {
    /// Enters the loop, and gives the place of its first row.
    pub fn begin_trace(&mut self, body: &Body, watch: Watch) -> *mut usize {
        if let Some((_, depth)) = self.traced {
            self.leave(depth - 1);
        }
        let depth = self.enter(body.id, watch) as usize;
        self.traced = (depth != 0).then_some((body.id, depth));
        self.table.as_mut_ptr().wrapping_add(FIRST_ROW)
    }

    /// Only a signal handler can take the table from a traced loop, or leave it early. Its latest rows are then lost.
    #[cold]
    pub(super) fn abandon_trace(&mut self) {
        (self.traced, self.candidate) = (None, None);
        for frame in self.frames.iter().filter(|frame| frame.watch == Watch::Whole) {
            self.loops[frame.id as usize].gaps |= Gap::Signal as u64;
        }
    }

    pub fn take_rows(&mut self, body: &Body, columns: &[Column], end: *const usize, has_ended: bool) {
        let Some((_, depth)) = self.traced.filter(|traced| traced.0 == body.id) else { return };
        if self.frames.len() > depth {
            self.leave(depth);
        }
        let filled = (end.addr() - self.table.as_ptr().addr()) / size_of::<usize>() - FIRST_ROW;
        let rows = (filled as u32 / body.count.max(1)) as usize;
        if WATCHING.load(Relaxed) != 0 {
            let result = self.check_rows(body, columns, rows);
            self.check(result);
        }
        add(&self.own.operations, rows as u64 * u64::from(body.weight));
        let (frame, now, weight) =
            (&mut self.frames[depth - 1], self.own.operations.load(Relaxed), f64::from(body.weight));
        frame.iterations += rows as u64;
        frame.squares += rows as f64 * weight * weight;
        frame.operations_at_iteration = now;
        if now >= self.deadline || !self.dependences.log.news.is_empty() {
            self.review(now);
        }
        if has_ended {
            self.traced = None;
            self.leave(depth - 1);
        }
    }

    #[inline(always)]
    fn check_rows(&mut self, body: &Body, columns: &[Column], rows: usize) -> Result<(), Full> {
        let Some(frame) = self.frames.last() else { return Ok(()) };
        let (tests, is_first, level) = (
            body.tests as usize,
            frame.iterations == 0,
            frame.level.filter(|_| frame.watch != Watch::No && !frame.is_ranged()),
        );
        if self.ranges.users > 0 {
            if is_first {
                self.note_rows(&columns[columns.len() - tests..], FIRST_ROW - tests..FIRST_ROW);
            }
            self.note_rows(columns, FIRST_ROW..FIRST_ROW + rows * columns.len());
            if level.is_none() && !columns.iter().any(|column| self.needs_check(column.site)) {
                return Ok(());
            }
        }
        if is_first && tests > 0 {
            let addresses = self.table[FIRST_ROW - tests..FIRST_ROW].iter().copied();
            self.dependences.replay(addresses.zip(&columns[columns.len() - tests..]))?;
        }
        let table = &self.table[FIRST_ROW..][..rows * columns.len().max(1)];
        let batch = Batch { columns, table, rows };
        self.loops[body.id as usize].batcher.check(&mut self.dependences, level, batch)
    }
}
