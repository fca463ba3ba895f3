//! Moves a transaction's boundaries towards a size, as far as the code allows.
//!
//! `grow` merges, hoists and batches, and `shrink` and `split` go the other way. Each asks `legality`
//! about the code that changes sides, and gives the reason where it may not.

mod grow;
mod legality;
mod rewrite;
mod shrink;
mod split;
mod waiting;

use std::cell::OnceCell;

use parlens_profile::TransactionRecord;
use parlens_syntax::ir::{Stmt, StmtKind};
use parlens_syntax::{Intrinsic, TokenRange};

use super::{Body, Transaction, Transactions, aliases, text};
use crate::diagnostic::{Edit, Fix, Location};

/// A transaction this near its target is left alone, as in Xiao's thesis.
pub(crate) const NEAR: f64 = 0.1;
/// How far the neighbours of the target lie from it. The time changes little over smaller steps.
const NEIGHBOUR: f64 = 4.0;
/// A far target is a bet that threads do best taking turns. Growth by this much, which saves most begins, is offered too.
const MODEST: f64 = 16.0;

/// An edit to a transaction's boundaries that keeps the program's meaning.
#[derive(Clone, Debug)]
pub struct Move {
    pub fix: Fix,
    /// The size that it should give, over the present one.
    pub factor: f64,
    /// The code that it rearranges. Moves that share any cannot be combined.
    pub extent: Location,
}

/// Why a move is not offered, as a clause.
type Refusal = String;

const HIDDEN: &str = "a macro or a directive hides a place that would have to change";

#[derive(Default)]
pub(crate) struct Plan {
    /// The one nearest to the target comes first.
    pub moves: Vec<Move>,
    /// Why no move leads towards the target.
    pub obstacle: Option<String>,
    /// A split that is not proven harmless.
    pub risky: Option<Fix>,
}

pub(crate) struct Mover<'m, 'p, 'a> {
    facts: &'m Transactions<'p, 'a>,
    written: OnceCell<aliases::Written>,
}

/// A transaction whose begin and only end are statements of one block.
#[derive(Clone, Copy)]
struct Frame<'t, 'a> {
    of: Transaction<'t, 'a>,
    items: &'a [Stmt],
    first: usize,
    last: usize,
}

impl<'t, 'a> Frame<'t, 'a> {
    fn of(of: Transaction<'t, 'a>) -> Result<Self, Refusal> {
        let (body, line) = (of.body, of.begin().map_or(0, |call| of.body.location(call).start().line));
        let (&[end], []) = (&of.region.ends[..], &of.region.leaks[..]) else {
            return Err(format!("the transaction at line {line} does not have exactly one end"));
        };
        let item = |at: usize| text::item_of(body, body.step(at).call().filter(|call| Intrinsic::of(call).is_some())?);
        let found = item(of.region.begin).zip(item(end)).and_then(|(begin, end)| {
            let StmtKind::Block(items) = &text::block_of(body, begin)?.kind else { return None };
            let [first, last] = [begin, end].map(|stmt| items.iter().position(|item| std::ptr::eq(item, stmt)));
            Some(Frame { of, items, first: first?, last: last? }).filter(|frame| frame.first < frame.last)
        });
        found.ok_or_else(|| format!("the begin at line {line} and its end are not plain statements of one block"))
    }

    fn begin(&self) -> &'a Stmt {
        &self.items[self.first]
    }

    fn end(&self) -> &'a Stmt {
        &self.items[self.last]
    }

    fn inside(&self) -> &'a [Stmt] {
        &self.items[self.first + 1..self.last]
    }

    fn tokens(&self) -> TokenRange {
        TokenRange::new(self.begin().tokens.start, self.end().tokens.end)
    }
}

fn line(body: &Body, token: u32) -> u32 {
    Location::of(body.unit, TokenRange::single(token)).start().line
}

fn finished(
    body: &Body,
    title: String,
    factor: f64,
    tokens: TokenRange,
    edits: Option<Vec<Edit>>,
) -> Result<Move, Refusal> {
    let fix = edits.and_then(|edits| text::fix(title, edits)).ok_or(HIDDEN)?;
    Ok(Move { fix, factor, extent: Location::of(body.unit, tokens) })
}

/// The nearest power of two, so that a new profile seldom changes an edit.
fn round_count(count: f64) -> u32 {
    count.clamp(1.0, 4096.0).log2().round().exp2() as u32
}

impl<'m, 'p, 'a> Mover<'m, 'p, 'a> {
    pub fn new(facts: &'m Transactions<'p, 'a>) -> Self {
        Mover { facts, written: OnceCell::new() }
    }

    /// The moves towards `wanted` times the present size, and towards its neighbours.
    pub fn plan(&self, of: Transaction<'_, 'a>, record: &TransactionRecord, wanted: f64) -> Plan {
        let frame = match Frame::of(of) {
            _ if of.body.is_partial() => Err("some of its function was not understood".into()),
            _ if self.facts.is_enclosed(of.body.id) => Err("it can run inside another transaction".into()),
            frame => frame,
        };
        let frame = match frame {
            Ok(frame) => frame,
            Err(why) => return Plan { obstacle: Some(why), ..Plan::default() },
        };
        let (mut plan, shrunk) = (Plan::default(), self.shrink(frame));
        let modest = (wanted > MODEST * NEIGHBOUR * 2.0).then_some(MODEST);
        for (rank, factor) in
            [wanted].into_iter().chain(modest).chain([wanted * NEIGHBOUR, wanted / NEIGHBOUR]).enumerate()
        {
            let outcomes = match factor {
                _ if (1.0 / factor - 1.0).abs() <= NEAR => continue,
                1.0.. => vec![self.enlarge_over_loops(frame, record, factor), self.merge(frame, record, factor)],
                _ => vec![
                    shrunk.clone(),
                    self.split(frame, record, factor).and_then(|(split, doubt)| {
                        let Some(doubt) = doubt else { return Ok(split) };
                        let title =
                            format!("{} (changes atomicity: other threads can see the parts apart)", split.fix.title);
                        plan.risky = plan.risky.take().or((rank == 0).then_some(Fix { title, ..split.fix }));
                        Err(doubt)
                    }),
                ],
            };
            if rank == 0 && outcomes.iter().all(Result::is_err) {
                let mut reasons: Vec<Refusal> = outcomes.iter().filter_map(|one| one.clone().err()).collect();
                reasons.dedup();
                plan.obstacle = Some(reasons.join("; "));
            }
            let mut moves: Vec<Move> = outcomes.into_iter().flatten().collect();
            let distance = |one: &Move| (one.factor / factor).ln().abs();
            moves.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            plan.moves.extend(moves);
        }
        // Private work inside a transaction never helps, whatever the target.
        plan.moves.extend(shrunk);
        let mut seen = rustc_hash::FxHashSet::default();
        plan.moves.retain(|one| seen.insert(one.fix.title.clone()));
        plan
    }
}
