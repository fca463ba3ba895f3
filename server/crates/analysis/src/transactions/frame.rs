//! A transaction whose boundaries can move.

use std::cell::OnceCell;

use parlens_syntax::control::Step;
use parlens_syntax::ir::{Stmt, StmtKind};
use parlens_syntax::{Intrinsic, TokenRange};

use rustc_hash::FxHashMap;

use super::aliases::Written;
use super::body::{Body, Transaction};
use super::catalogue::Transactions;
use super::text;
use crate::facts::ids::FunctionId;
use crate::place::Location;

/// Why a move is not offered, as a clause.
pub(crate) type Refusal = String;

pub(crate) struct Mover<'m, 'p, 'a> {
    pub facts: &'m Transactions<'p, 'a>,
    pub written: OnceCell<Written>,
    /// The mean iterations of the profiled loops in functions with transactions, by their first tokens.
    pub trips: FxHashMap<(FunctionId, u32), f64>,
}

/// A transaction whose begin and only end are statements of one block.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'t, 'a> {
    pub of: Transaction<'t, 'a>,
    pub items: &'a [Stmt],
    pub first: usize,
    pub last: usize,
}

impl<'t, 'a> Frame<'t, 'a> {
    pub fn of(of: Transaction<'t, 'a>) -> Result<Self, Refusal> {
        let (body, line) = (of.body, place(of.body, of.begin().map_or(0, |call| call.anchor)));
        let (&[end], []) = (&of.region.ends[..], &of.region.leaks[..]) else {
            return Err(format!("the transaction at {line} does not have exactly one end"));
        };
        let item = |at: usize| text::item_of(body, body.step(at).call().filter(|call| Intrinsic::of(call).is_some())?);
        let found = item(of.region.begin).zip(item(end)).and_then(|(begin, end)| {
            let StmtKind::Block(items) = &text::block_of(body, begin)?.kind else { return None };
            let [first, last] = [begin, end].map(|stmt| items.iter().position(|item| std::ptr::eq(item, stmt)));
            Some(Frame { of, items, first: first?, last: last? }).filter(|frame| frame.first < frame.last)
        });
        found.ok_or_else(|| format!("the begin at {line} and its end are not plain statements of one block"))
    }

    pub fn begin(&self) -> &'a Stmt {
        &self.items[self.first]
    }

    pub fn end(&self) -> &'a Stmt {
        &self.items[self.last]
    }

    pub fn inside(&self) -> &'a [Stmt] {
        &self.items[self.first + 1..self.last]
    }

    pub fn tokens(&self) -> TokenRange {
        TokenRange::new(self.begin().tokens.start, self.end().tokens.end)
    }
}

impl<'m, 'p, 'a> Mover<'m, 'p, 'a> {
    pub fn new(facts: &'m Transactions<'p, 'a>) -> Self {
        Mover { facts, written: OnceCell::new(), trips: FxHashMap::default() }
    }
}

/// The transactions that begin in these tokens, in the order of their places.
pub(crate) fn frames_in<'t, 'a>(beside: Frame<'t, 'a>, tokens: TokenRange) -> Vec<Result<Frame<'t, 'a>, Refusal>> {
    let body = beside.of.body;
    let mut all: Vec<_> = body.layout.regions.iter().map(|region| Transaction { body, region }).collect();
    all.retain(|of| of.begin().is_some_and(|call| tokens.contains(call.anchor)));
    all.sort_by_key(|of| of.begin().map(|call| call.anchor));
    all.into_iter().map(Frame::of).collect()
}

/// "file.c:12", for a refusal.
pub(crate) fn place(body: &Body, token: u32) -> String {
    let location = Location::of(body.unit, TokenRange::single(token));
    format!("{}:{}", location.file.path.file_name().unwrap_or_default().display(), location.start().line)
}

/// Where a step stands.
pub(crate) fn token(body: &Body, step: Step) -> Option<u32> {
    match step {
        Step::Declare(id, _) => Some(body.unit.variable(id).token),
        Step::Jump(stmt, _) => Some(stmt.tokens.start),
        _ => step.expr().map(|expr| expr.anchor),
    }
}
