//! Hoists a transaction over a short loop, or batches the iterations of a long one.
//!
//! Atomicity stays, since a larger transaction is one of the orders in which the small ones could run.
//! A retry restores the locals, the thread's own blocks, and the state of a generator that each iteration steps.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long count[4];
//! void tally(void) {
//!     for (int i = 0; i < 4; i++) {
//!         TM_BEGIN();
//!         TM_SHARED_WRITE(count[i], TM_SHARED_READ(count[i]) + 1);
//!         TM_END();
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long count[4];
//! void tally(void) {
//!     TM_BEGIN();
//!     for (int i = 0; i < 4; i++) {
//!         TM_SHARED_WRITE(count[i], TM_SHARED_READ(count[i]) + 1);
//!     }
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! long ready;
//! void await(void) {
//!     long seen = 0;
//!     while (!seen) { /* waits for another thread */
//!         TM_BEGIN();
//!         seen = TM_SHARED_READ(ready);
//!         TM_END();
//!     }
//! }
//! ```

use parlens_profile::TransactionRecord;
use parlens_syntax::ir::{Loop, Stmt};

use super::transformation::Transformation;
use crate::facts::shape::loops_in;
use crate::facts::source_text::{editable, written};
use crate::rewrite::boundary::{self, Opening, barriers, live, removal};
use crate::rewrite::edit;
use crate::rewrite::moves::{Move, NEAR, finished, round_count};
use crate::transactions::frame::{Frame, Mover, Refusal, frames_in, place};
use crate::transactions::legality::Terms;

pub(super) const IT: Transformation =
    Transformation { id: "enlarge-transaction", source: include_str!("enlarge_transaction.rs"), remedy: None };

impl<'a> Mover<'_, '_, 'a> {
    /// Hoists it over each loop that is short enough, from the innermost out, and batches the first that is not.
    pub(crate) fn enlarge_over_loops(
        &self,
        frame: Frame<'_, 'a>,
        record: &TransactionRecord,
        wanted: f64,
    ) -> Result<Move, Refusal> {
        let mut loops = loops_in(frame.of.body.function);
        loops.retain(|found| found.1.tokens.contains(frame.tokens().start));
        let (mut outcome, mut each) = (Err("no loop of its function runs it often enough".into()), 1.0);
        for (level, (&(stmt, found), &whole)) in loops.iter().rev().zip(&record.commits_per_loop).enumerate() {
            let count = if whole <= wanted * 1.5 { None } else { Some(round_count(wanted / each)) };
            let count = count.map(|count| if outcome.is_err() { count.max(2) } else { count });
            if count == Some(1) {
                break;
            }
            let factor = count.map_or(whole, |count| each * f64::from(count));
            match self.over_loop(frame, (stmt, found), level, count, factor) {
                Err(why) => return outcome.or(Err(why)),
                moved if count.is_some() => return moved,
                moved if factor > 1.0 + NEAR => outcome = moved,
                _ => {}
            }
            each = whole.max(0.01);
        }
        outcome
    }

    fn over_loop(
        &self,
        frame: Frame<'_, 'a>,
        (stmt, found): (&Stmt, &'a Loop),
        level: usize,
        count: Option<u32>,
        factor: f64,
    ) -> Result<Move, Refusal> {
        let (body, start) = (frame.of.body, found.tokens.start);
        let frames = frames_in(frame, found.tokens).into_iter().collect::<Result<Vec<_>, _>>()?;
        if !body.unit.pragmas_before(start).is_empty() {
            return Err(format!("the loop at {} has a pragma", place(body, start)));
        }
        let tokens = if count.is_some() { boundary::iterations(found) } else { found.tokens };
        let needs = self.enclose(body, tokens, &frames, Terms::of_loop(found, count.is_some()))?;
        let mut inner = barriers(frame, &needs)?;
        for own in &frames {
            inner.extend([removal(body, own.begin())?, removal(body, own.end())?]);
        }
        let which = if level == 0 { "the loop".into() } else { format!("the loop {} levels out", level + 1) };
        if let Some(count) = count {
            let edit = boundary::batched(self.facts.program, &frames, found, &needs, count, inner)?;
            return finished(
                body,
                (IT.id, &[level as u32, count]),
                format!("Batch {count} iterations of {which} in one transaction"),
                factor,
                found.tokens,
                Some(vec![edit]),
            );
        }
        let opening =
            Opening::new(&frames, &live(self.facts.program, body, &needs.changed, stmt), start, &mut Vec::new())?;
        let edits = editable(body.unit, stmt.tokens).and_then(|span| {
            let rest = vec![boundary::edited(body, span, inner)?, written(body.unit, frame.end().tokens)?];
            Some(vec![edit::replacement(
                body.unit,
                span,
                edit::statements(body, stmt, &[opening.lines(), rest].concat()),
            )])
        });
        finished(
            body,
            (IT.id, &[level as u32]),
            format!("Hoist the transaction over {which}"),
            factor,
            found.tokens,
            edits,
        )
    }
}
