//! Cuts a transaction's loop into batches, or its body into parts.
//!
//! That gives up atomicity. It is proven harmless in one case: the transaction only adds to whole numbers that, while
//! threads run, are only ever added to. Then no thread can tell the order of the additions. Any other split is a
//! separate action, whose title says that it changes atomicity.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! static long a, b;
//! void both(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(a, TM_SHARED_READ(a) + 1);
//!     TM_SHARED_WRITE(b, TM_SHARED_READ(b) + 1);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! static long a, b;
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
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! static long a, b;
//! long sum(void) {
//!     TM_BEGIN();
//!     long both = TM_SHARED_READ(a); /* its parts could see different states */
//!     both += TM_SHARED_READ(b);
//!     TM_END();
//!     return both;
//! }
//! ```

use parlens_profile::TransactionRecord;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::transformation::Transformation;
use crate::facts::ids::Symbol;
use crate::facts::source_text::{editable, written};
use crate::rewrite::boundary::{self, Opening, live, removal};
use crate::rewrite::edit;
use crate::rewrite::moves::{HIDDEN, Move, finished, round_count};
use crate::transactions::body::Body;
use crate::transactions::calls::Site;
use crate::transactions::fitness;
use crate::transactions::frame::{Frame, Mover, Refusal};
use crate::transactions::legality::{Needs, Terms};
use crate::transactions::threads::loops_around;
use crate::transactions::waiting::changes;
use parlens_syntax::control::{Access, Barrier, Step};

pub(super) const IT: Transformation =
    Transformation { id: "split-transaction", source: include_str!("split_transaction.rs"), remedy: None };

/// The iterations that a loop without a profile is taken to have.
const UNKNOWN_TRIPS: f64 = 8.0;

fn barriers_in(node: Node) -> usize {
    let mut count = 0;
    node.each_expr(&mut |expr| {
        count += usize::from(matches!(Intrinsic::of(expr), Some((Intrinsic::Read | Intrinsic::Write, _))))
    });
    count
}

/// The read in `TM_SHARED_WRITE(x, TM_SHARED_READ(x) + e)`, if a write has that form.
fn addition<'a>(body: &Body<'a>, write: Access<'a>) -> Option<&'a Expr> {
    let value = write.value.filter(|value| write.barrier == Barrier::Shared && value.ty.is_integer())?;
    let ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, read, _) = &value.kind else { return None };
    let (Intrinsic::Read, [place]) = Intrinsic::of(read)? else { return None };
    let acts = |expr: &Expr| expr.assigned().is_some() || matches!(expr.kind, ExprKind::Call { .. });
    let wraps = place.ty.is_integer() && place.ty.kind != parlens_syntax::types::TypeKind::Bool;
    let is_same =
        body.unit.text(place.tokens) == body.unit.text(write.place.tokens) && !Node::Expr(place).any_expr(&acts);
    (wraps && is_same && fitness::is_discarded(body, write.whole)).then_some(&**read)
}

fn is_addition<'a>(body: &Body<'a>, access: Access<'a>) -> bool {
    let mut writes = body.steps().filter_map(|step| step.1.access());
    writes.any(|write| {
        addition(body, write)
            .is_some_and(|read| std::ptr::eq(read, access.whole) || std::ptr::eq(write.whole, access.whole))
    })
}

impl<'a> Mover<'_, '_, 'a> {
    /// Whether a barrier's place is in a variable that threads only add to.
    fn is_tally(&self, site: &Site<'a>, access: Access<'a>) -> bool {
        let (facts, body) = (self.facts, &site.body);
        let Some(id) = access.place.container().filter(|&id| !body.unit.variable(id).is_local()) else { return false };
        let symbol = facts.program.symbol(body.id.unit, id);
        let reach = facts.program.reach(symbol);
        let is_closed = matches!(symbol, Symbol::Internal(..)) || facts.program.is_complete(body.id.unit);
        // A library call can read it without any access showing that.
        let is_passed = |function| {
            let unit = facts.body(function).id.unit;
            let names = |value: &Expr| {
                !value.ty.is_arithmetic() && value.root().is_some_and(|own| facts.program.symbol(unit, own) == symbol)
            };
            Node::Stmt(&facts.program.function(function).body)
                .any_expr(&|call| matches!(&call.kind, ExprKind::Call { arguments, .. } if arguments.iter().any(names)))
        };
        is_closed
            && facts.mention_aside(body, id).is_none()
            && !reach.stored
            && reach.parameters_of.is_empty()
            && facts.accesses_to(symbol).into_iter().all(|(function, _, other)| {
                let body = facts.body(function);
                is_addition(&body, other) || facts.is_alone(&body, other.whole.anchor)
            })
            && is_addition(body, access)
            && !facts.program.functions().into_iter().any(is_passed)
    }

    /// The operations of a statement, roughly: its expressions, each as often as the profiled loops around it run.
    fn work(&self, body: &Body<'a>, stmt: &'a Stmt) -> f64 {
        let mut total = 0.0;
        Node::Stmt(stmt).each_expr(&mut |expr| {
            let around =
                loops_around(body, expr.anchor).into_iter().filter(|own| stmt.tokens.contains(own.tokens.start));
            let runs: f64 = around
                .map(|own| self.trips.get(&(body.id, own.tokens.start)).copied().unwrap_or(UNKNOWN_TRIPS))
                .product();
            let callees = self.facts.targets(body.id, expr).into_iter().map(|id| self.facts.body(id).graph.steps.len());
            total += runs * (1 + callees.max().unwrap_or(0)) as f64;
        });
        total
    }

    /// The split, and why it is not proven harmless, if it is not.
    pub(crate) fn split(
        &self,
        frame: Frame<'_, 'a>,
        record: &TransactionRecord,
        wanted: f64,
    ) -> Result<(Move, Option<Refusal>), Refusal> {
        let access = |site: &Site<'a>| site.body.step(site.at).access().filter(|one| one.barrier == Barrier::Shared);
        let sites = self.facts.all_sites(frame.of, &|site| access(site).is_some());
        if !sites.iter().filter_map(access).any(|one| one.write) {
            return Err("it only reads, so its parts could see different states".into());
        }
        if !self.enclose(frame.of.body, frame.tokens(), &[frame], Terms::default())?.barriers.is_empty() {
            return Err("it touches data without a barrier".into());
        }
        let split = self.split_loop(frame, record, wanted).unwrap_or_else(|| self.split_body(frame, wanted))?;
        let doubt = sites.iter().find_map(|site| {
            let place = site.body.unit.text(access(site).filter(|&one| !self.is_tally(site, one))?.place.tokens);
            Some(format!(
                "a split would change atomicity, and another thread may rely on `{place}` changing with the rest"
            ))
        });
        Ok((split, doubt))
    }

    /// `None` unless the transaction is one loop with private work around it.
    fn split_loop(
        &self,
        frame: Frame<'_, 'a>,
        record: &TransactionRecord,
        wanted: f64,
    ) -> Option<Result<Move, Refusal>> {
        let body = frame.of.body;
        let mut shared = frame.inside().iter().filter(|stmt| self.private_work(body, stmt).is_none());
        let (Stmt { kind: StmtKind::Loop(found), .. }, None) = (shared.next()?, shared.next()) else { return None };
        let calls = |node: Node| node.any_expr(&|expr| matches!(expr.kind, ExprKind::Call { .. }));
        (!found.init.iter().any(|init| calls(Node::Stmt(init)))).then_some(())?;
        // The sets count distinct addresses, so they miss the iterations that come back to one.
        let by_sets =
            (record.inputs.read_set + record.inputs.write_set) / barriers_in(Node::Stmt(&found.body)).max(1) as f64;
        let trips = self.trips.get(&(body.id, found.tokens.start)).copied().unwrap_or(by_sets).max(1.0);
        let count = round_count(trips * wanted.min(0.5));
        let moved = || {
            // A `break` would now end only one batch.
            let breaks = |step| matches!(step, Step::Jump(_, lands) if lands == found.tokens.end);
            if body.steps().any(|step| breaks(step.1)) {
                return Err("its loop has a `break`".into());
            }
            let mut changed: Vec<_> = self.enclose(body, frame.tokens(), &[frame], Terms::default())?.changed;
            changed.extend(changes(Node::Stmt(&found.body)).iter().map(|change| change.0));
            changed.extend(found.step.iter().flat_map(|step| changes(Node::Expr(step))).map(|change| change.0));
            changed.retain(|&id| {
                body.unit.variable(id).is_local() && !boundary::iterations(found).contains(body.unit.variable(id).token)
            });
            changed.sort_unstable();
            changed.dedup();
            let edits = vec![
                removal(body, frame.begin())?,
                boundary::batched(
                    self.facts.program,
                    &[frame],
                    found,
                    &Needs { changed, ..Needs::default() },
                    count,
                    Vec::new(),
                )?,
                removal(body, frame.end())?,
            ];
            let title =
                format!("Split the loop into transactions of {count} iteration{}", if count == 1 { "" } else { "s" });
            finished(
                body,
                (IT.id, &[0, count]),
                title,
                (f64::from(count) / trips).min(0.5),
                frame.tokens(),
                Some(edits),
            )
        };
        Some(moved())
    }

    fn split_body(&self, frame: Frame<'_, 'a>, wanted: f64) -> Result<Move, Refusal> {
        let body = frame.of.body;
        let shared: Vec<&Stmt> = frame.inside().iter().filter(|stmt| self.private_work(body, stmt).is_none()).collect();
        let parts = ((1.0 / wanted).round().max(2.0) as usize).min(shared.len());
        if parts < 2 {
            return Err("it has no statements to cut between".into());
        }
        editable(body.unit, frame.tokens()).ok_or(HIDDEN)?;
        // Each cut goes where the pieces come nearest to an even share of the work.
        let before = |stmt: &Stmt| {
            frame
                .inside()
                .iter()
                .take_while(|own| own.tokens.start < stmt.tokens.start)
                .map(|own| self.work(body, own))
                .sum::<f64>()
        };
        let (mut cuts, whole) = (Vec::<&Stmt>::new(), before(frame.end()));
        for share in (1..parts).map(|part| whole * part as f64 / parts as f64) {
            cuts.extend(
                shared[1..].iter().min_by(|a, b| (before(a) - share).abs().total_cmp(&(before(b) - share).abs())),
            );
        }
        cuts.dedup_by_key(|cut| cut.tokens.start);
        cuts.push(frame.end());
        let (parts, ends) = (cuts.len(), Vec::from_iter([0.0].into_iter().chain(cuts.iter().map(|cut| before(cut)))));
        let largest = ends.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
        let (end, mut taken, mut edits) =
            (written(body.unit, frame.end().tokens).ok_or(HIDDEN)?, Vec::new(), Vec::new());
        for pair in cuts.windows(2) {
            let tokens = TokenRange::new(pair[0].tokens.start, pair[1].tokens.start);
            let changed = self.enclose(body, tokens, &[frame], Terms::default())?.changed;
            let opening =
                Opening::new(&[frame], &live(self.facts.program, body, &changed, pair[0]), tokens.start, &mut taken)?;
            edits.push(
                edit::lines_before(body.unit, tokens.start, &[vec![end.clone()], opening.lines()].concat())
                    .ok_or(HIDDEN)?,
            );
        }
        finished(
            body,
            (IT.id, &[1, parts as u32]),
            format!("Split the transaction into {parts} parts"),
            largest / whole,
            frame.tokens(),
            Some(edits),
        )
    }
}
