//! Makes a transaction larger: merged with its neighbours, hoisted over a loop, or batched.
//!
//! Atomicity stays, since a larger transaction is one of the orders in which the small ones could run.

use parlens_profile::TransactionRecord;
use parlens_syntax::TokenRange;
use parlens_syntax::ir::{Loop, Stmt};

use super::rewrite::{self, Opening, barriers, live, removal};
use super::{Frame, HIDDEN, Move, Mover, Refusal, finished, line, round_count};
use crate::edit;
use crate::identity::loops_in;
use crate::transactions::{Transaction, text};

/// The transactions that begin in these tokens, in the order of their places.
fn frames_in<'t, 'a>(beside: Frame<'t, 'a>, tokens: TokenRange) -> Vec<Result<Frame<'t, 'a>, Refusal>> {
    let body = beside.of.body;
    let mut all: Vec<_> = body.layout.regions.iter().map(|region| Transaction { body, region }).collect();
    all.retain(|of| of.begin().is_some_and(|call| tokens.contains(call.anchor)));
    all.sort_by_key(|of| of.begin().map(|call| call.anchor));
    all.into_iter().map(Frame::of).collect()
}

impl<'a> Mover<'_, '_, 'a> {
    /// Joins as many of the following transactions of its block as bring it nearest to `wanted`.
    pub(super) fn merge(&self, frame: Frame<'_, 'a>, record: &TransactionRecord, wanted: f64) -> Result<Move, Refusal> {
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
        let needs = self.enclose(body, tokens, frames, None)?;
        text::editable(body.unit, tokens).ok_or(HIDDEN)?;
        let opening = Opening::new(frames, &live(body, &needs.changed, first.begin()), tokens.start, &mut Vec::new())?;
        let mut edits = barriers(first, &needs)?;
        let opening = text::statements(body, first.begin(), &opening.lines());
        edits.push(text::replace(body.unit, first.begin().tokens, opening).ok_or(HIDDEN)?);
        for pair in frames.windows(2) {
            edits.extend([removal(body, pair[0].end())?, removal(body, pair[1].begin())?]);
        }
        let title = match frames.len() {
            2 => "Merge with the next transaction".into(),
            count => format!("Merge with the next {} transactions", count - 1),
        };
        finished(body, title, factor, tokens, Some(edits))
    }

    /// Hoists it over each loop that is short enough, from the innermost out, and batches the first that is not.
    pub(super) fn enlarge_over_loops(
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
                moved if factor > 1.0 + super::NEAR => outcome = moved,
                _ => {}
            }
            each = whole.max(0.01);
        }
        outcome
    }

    fn over_loop(
        &self,
        frame: Frame<'_, 'a>,
        (stmt, found): (&Stmt, &Loop),
        level: usize,
        count: Option<u32>,
        factor: f64,
    ) -> Result<Move, Refusal> {
        let (body, start) = (frame.of.body, found.tokens.start);
        let frames = frames_in(frame, found.tokens).into_iter().collect::<Result<Vec<_>, _>>()?;
        if !body.unit.pragmas_before(start).is_empty() {
            return Err(format!("the loop at line {} has a pragma", line(body, start)));
        }
        let tokens = if count.is_some() { rewrite::iterations(found) } else { found.tokens };
        let needs = self.enclose(body, tokens, &frames, Some(start))?;
        let mut inner = barriers(frame, &needs)?;
        for own in &frames {
            inner.extend([removal(body, own.begin())?, removal(body, own.end())?]);
        }
        let which = if level == 0 { "the loop".into() } else { format!("the loop {} levels out", level + 1) };
        if let Some(count) = count {
            let edit = rewrite::batched(&frames, found, &needs.changed, count, inner)?;
            return finished(
                body,
                format!("Batch {count} iterations of {which} in one transaction"),
                factor,
                found.tokens,
                Some(vec![edit]),
            );
        }
        let opening = Opening::new(&frames, &live(body, &needs.changed, stmt), start, &mut Vec::new())?;
        let edits = text::editable(body.unit, stmt.tokens).and_then(|span| {
            let rest = vec![rewrite::edited(body, span, inner)?, text::written(body.unit, frame.end().tokens)?];
            Some(vec![edit::replacement(
                body.unit,
                span,
                text::statements(body, stmt, &[opening.lines(), rest].concat()),
            )])
        });
        finished(body, format!("Hoist the transaction over {which}"), factor, found.tokens, edits)
    }
}
