//! Joins a transaction with those that follow it in its block.
//!
//! Atomicity stays, since a larger transaction is one of the orders in which the small ones could run.
//! A branch between them that leaves the block commits first, and a statement that only frees moves after the end.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long a, b;
//! void both(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(a, TM_SHARED_READ(a) + 1);
//!     TM_END();
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(b, TM_SHARED_READ(b) + 1);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long a, b;
//! void both(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(a, TM_SHARED_READ(a) + 1);
//!     TM_SHARED_WRITE(b, TM_SHARED_READ(b) + 1);
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long a, b;
//! void both(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(a, 1);
//!     TM_END();
//!     puts("half"); /* an abort would repeat it */
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(b, 1);
//!     TM_END();
//! }
//! ```

use parlens_profile::TransactionRecord;
use parlens_syntax::TokenRange;

use super::transformation::Transformation;
use crate::facts::shape::items;
use crate::facts::source_text::{editable, written};
use crate::rewrite::boundary::{Opening, barriers, live, removal};
use crate::rewrite::edit;
use crate::rewrite::moves::{HIDDEN, Move, finished};
use crate::transactions::frame::{Frame, Mover, Refusal, frames_in};
use crate::transactions::legality::Terms;

pub(super) const IT: Transformation =
    Transformation { id: "merge-transactions", source: include_str!("merge_transactions.rs"), remedy: None };
impl<'a> Mover<'_, '_, 'a> {
    /// Joins as many of the following transactions of its block as bring it nearest to `wanted`.
    pub(crate) fn merge(&self, frame: Frame<'_, 'a>, record: &TransactionRecord, wanted: f64) -> Result<Move, Refusal> {
        let rest = TokenRange::new(frame.begin().tokens.start, frame.items[frame.items.len() - 1].tokens.end);
        let mut frames: Vec<Frame> = frames_in(frame, rest).into_iter().flatten().collect();
        frames.retain(|other| std::ptr::eq(other.items, frame.items));
        let each = (record.inputs.next_size / record.inputs.size).max(0.01);
        frames.truncate(((wanted - 1.0) / each).round().clamp(1.0, 64.0) as usize + 1);
        let mut outcome = Err("no transaction follows it in its block".into());
        for count in 2..=frames.len() {
            match self.merged(&frames[..count], 1.0 + each * (count - 1) as f64) {
                Err(why) => return outcome.or(Err(why)),
                merged => outcome = merged,
            }
        }
        outcome
    }

    fn merged(&self, frames: &[Frame<'_, 'a>], factor: f64) -> Result<Move, Refusal> {
        let (first, body) = (frames[0], frames[0].of.body);
        let tokens = TokenRange::new(first.tokens().start, frames[frames.len() - 1].tokens().end);
        let between = self.facts.between(frames);
        let needs = self.enclose(body, tokens, frames, Terms::of_merge(&between))?;
        editable(body.unit, tokens).ok_or(HIDDEN)?;
        let opening = Opening::new(
            frames,
            &live(self.facts.program, body, &needs.changed, first.begin()),
            tokens.start,
            &mut Vec::new(),
        )?;
        let mut edits = barriers(first, &needs)?;
        let opening = edit::statements(body, first.begin(), &opening.lines());
        edits.push(edit::replace(body.unit, first.begin().tokens, opening).ok_or(HIDDEN)?);
        for pair in frames.windows(2) {
            edits.extend([removal(body, pair[0].end())?, removal(body, pair[1].begin())?]);
        }
        let (last, unit) = (frames[frames.len() - 1].end(), body.unit);
        let end = written(unit, last.tokens).ok_or(HIDDEN)?;
        for exit in &between.exits {
            let first = &items(exit)[0];
            let both = || Some(edit::statements(body, exit, &[end.clone(), written(unit, exit.tokens)?]));
            edits.push(
                match std::ptr::eq(first, *exit) {
                    true => both().and_then(|text| edit::replace(unit, exit.tokens, text)),
                    false => edit::lines_before(unit, first.tokens.start, &[&end]),
                }
                .ok_or(HIDDEN)?,
            );
        }
        let frees =
            between.frees.iter().map(|own| written(unit, own.tokens)).collect::<Option<Vec<_>>>().ok_or(HIDDEN)?;
        if !frees.is_empty() {
            edits.push(edit::lines_after(unit, last.tokens, &frees).ok_or(HIDDEN)?);
            between.frees.iter().try_for_each(|own| removal(body, own).map(|edit| edits.push(edit)))?;
        }
        let title = match frames.len() {
            2 => "Merge with the next transaction".into(),
            count => format!("Merge with the next {} transactions", count - 1),
        };
        finished(body, (IT.id, &[frames.len() as u32]), title, factor, tokens, Some(edits))
    }
}
