//! Is a safe loop worth running on threads, and with which schedule?
//!
//! The gain is the work that other threads take over, less the cost of starting them and of their
//! private copies. Loops are chosen by gain, at most one on any path through a nest or its callees.

use parlens_profile::LoopRecord;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, StmtKind};
use parlens_syntax::{Node, TokenRange};

use super::clause::{Clause, Parallelisation, Share};
use super::ruling::Ruling;
use crate::facts::cost;
use crate::facts::estimate::nested_operations;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::program::Program;
use crate::facts::shape::{mentions, unwrapped};

/// The threads that estimates assume. The choice hardly depends on it.
pub(crate) const THREADS: f64 = 4.0;
/// The operations that starting and joining a parallel loop costs: a few microseconds.
pub(crate) const START_COST: f64 = 5_000.0;
/// The operations that a contended atomic update costs.
pub(crate) const ATOMIC_COST: f64 = 60.0;
/// The least share of the run that a pragma must save.
const LEAST_SAVING: f64 = 0.002;
/// A loop with fewer iterations leaves threads idle, and is collapsed if it can be.
const FEW_ITERATIONS: f64 = 16.0;
/// The trip counts that are assumed without a profile: for a candidate that computes with real
/// numbers, and for any other, which is more often housekeeping.
const NUMERIC_TRIPS: f64 = 10_000.0;
const OTHER_TRIPS: f64 = 500.0;

/// How a restructured loop hands its work to threads.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// They start once for so many iterations, and do this share of the work.
    Blocks(u64, f64),
    /// They start once for each diagonal of tiles with this side.
    Waves(u64),
    /// They start only in the outermost of its recursive executions.
    Root,
    /// The same, with tasks in the first levels.
    Tasks,
    /// They go through the iterations twice, which only a measurement can justify.
    Twice,
}

/// How much work a loop does, measured or guessed.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    executions: f64,
    pub trips: f64,
    operations: f64,
    /// The operations of the whole run; 0 for a guess.
    run: f64,
    uneven: bool,
    /// The iterations of its longest execution.
    longest: f64,
}

impl Work {
    pub fn of(program: &Program, of: LoopRef, ruling: &Ruling, record: Option<&LoopRecord>) -> Work {
        if let Some(record) = record {
            let (executions, operations) = (record.executions as f64, record.operations as f64);
            let trips = record.iterations as f64 / executions.max(1.0);
            return Work {
                executions,
                trips,
                operations,
                run: record.run_operations.max(1) as f64,
                uneven: record.unevenness() > 0.35,
                longest: record.most_iterations as f64,
            };
        }
        let numeric = Node::Stmt(of.stmt).any_expr(&|expr| expr.ty.is_floating());
        let trips = ruling.trip_count.map_or(if numeric { NUMERIC_TRIPS } else { OTHER_TRIPS }, |count| count as f64);
        let each = cost::iteration_operations(of.found) as f64
            + nested_operations(program, of.function.unit, Node::Stmt(&of.found.body), 0);
        Work { executions: 1.0, trips, operations: trips * each, run: 0.0, uneven: ruling.triangular, longest: trips }
    }

    /// The operations that threads would save, if that is worth an edit.
    pub fn gain(&self, parallel: &Parallelisation, trips: f64) -> Option<f64> {
        let busiest = (trips / THREADS).ceil() / trips.max(1.0);
        let copied = parallel
            .shares
            .iter()
            .filter(|share| share.clause != Clause::Private)
            .map(|share| share.bytes as f64 / 4.0 * THREADS)
            .sum::<f64>();
        // An update in an inner loop runs more often, but no more often than its own work allows.
        let updates = parallel.atomics.len() as f64 * self.executions * self.trips;
        let cost = self.executions * (START_COST + copied) + updates * ATOMIC_COST;
        let gain = self.operations * (1.0 - busiest) - cost;
        (gain > cost && gain > self.run * LEAST_SAVING).then_some(gain)
    }

    /// For a loop that is called with both small and large sizes: the iterations up to which threads do not pay, and
    /// the least work that lies in longer calls.
    pub fn long_calls(&self) -> Option<(u64, Work)> {
        let (iterations, spread) = (self.executions * self.trips, 4.0);
        let each = self.operations / iterations.max(1.0);
        let least = (spread * START_COST / each.max(1.0)).max(1.0).log2().ceil().exp2();
        let is_mixed = self.longest >= spread * self.trips.max(least) && self.trips < spread * least;
        let long = (iterations - self.executions * least).max(self.longest);
        let executions = (long / self.longest).ceil();
        is_mixed
            .then_some((least as u64, Work { executions, trips: long / executions, operations: long * each, ..*self }))
    }

    /// The work on threads, once the loop is restructured.
    pub fn paced(self, pace: Pace) -> Work {
        let (starts, trips, share) = match pace {
            Pace::Blocks(block, share) => {
                let blocks = (self.trips / block as f64).ceil().max(1.0);
                (self.executions * blocks, self.trips / blocks, share)
            }
            Pace::Waves(tile) => {
                (self.executions * (2.0 * self.trips / tile as f64).ceil(), self.trips / tile as f64 / 2.0, 1.0)
            }
            Pace::Root => (1.0, self.longest, 1.0),
            Pace::Tasks => (1.0, 256.0, 1.0),
            Pace::Twice => (2.0 * self.executions, self.trips, 0.5),
        };
        Work { executions: starts, trips, operations: self.operations * share, longest: trips, ..self }
    }

    /// The share of the run that a gain saves.
    pub fn saving(&self, gain: f64) -> f64 {
        (gain / self.run.max(1.0)).min(1.0)
    }

    /// The chunk for a dynamic schedule, if iterations differ enough to need one.
    pub fn dynamic_chunk(&self, trips: f64) -> Option<u64> {
        let each = self.operations / (self.executions * trips).max(1.0);
        let chunk = (START_COST / each.max(1.0)).min(trips / (8.0 * THREADS)).max(1.0) as u64;
        (self.uneven && trips > THREADS).then(|| 1 << chunk.ilog2())
    }

    pub fn has_few_iterations(trips: f64) -> bool {
        trips < FEW_ITERATIONS
    }
}

/// The loop that is the whole body of `outer`, if `collapse` could join it to `nest`.
pub(crate) fn collapsible<'a>(program: &Program<'a>, nest: &[LoopRef<'a>]) -> Option<&'a Loop> {
    let outer = nest.last()?;
    let unit = program.unit(outer.function.unit);
    let StmtKind::Loop(inner) = &unwrapped(&outer.found.body).kind else { return None };
    let header = Header::of(unit, inner).ok()?;
    let between = TokenRange::new(outer.found.tokens.start + 1, inner.tokens.start + 1);
    let mut indices = nest.iter().filter_map(|level| Some(Header::of(unit, level.found).ok()?.index));
    // The inner header is evaluated once for the whole nest, even if the outer loop is empty.
    let unsteady = |part: &Expr| match part.kind {
        ExprKind::Variable(id) => Node::Stmt(nest[0].stmt)
            .any_expr(&|other| other.assigned().and_then(|target| target.variable()) == Some(id)),
        ExprKind::Binary(op, ..) => matches!(op, BinaryOp::Divide | BinaryOp::Remainder),
        ref kind => !matches!(kind, ExprKind::Int(_) | ExprKind::Cast(_)),
    };
    let parts = [Some(header.start), Some(header.bound), header.step.amount];
    let rectangular = indices
        .all(|index| index != header.index && parts.iter().flatten().all(|part| !mentions(Node::Expr(part), index)));
    let steady = parts.iter().flatten().all(|part| !Node::Expr(part).any_expr(&unsteady));
    (rectangular && steady && unit.pragmas_within(between).is_empty()).then_some(inner)
}

/// Whether a dynamic schedule is counted rightly. gcc 12 runs nothing of a falling unsigned index narrower than a `long`.
/// It counts a wider one as signed if the upper end is constant, and so runs an empty loop whose lower end is huge.
pub(crate) fn allows_dynamic(program: &Program, of: LoopRef) -> bool {
    let unit = program.unit(of.function.unit);
    Header::of(unit, of.found).is_ok_and(|header| {
        let ty = &unit.variable(header.index).ty;
        let (lower, upper) = if header.ascends() { (header.start, header.bound) } else { (header.bound, header.start) };
        let varies = Node::Expr(upper).any_expr(&|part| {
            part.variable().is_some_and(|id| {
                !unit.variable(id).ty.qualifiers.constant
                    || unit.variable(id).initializer.as_ref().is_none_or(|own| own.constant().is_none())
            })
        });
        let (least, most) = program.values(of.function.unit, lower).sure;
        match ty.size(&[]) {
            _ if !ty.is_unsigned() => true,
            Some(8) => varies || (least >= 0 && most <= i64::MAX.into()),
            _ => header.ascends(),
        }
    })
}

/// Whether the outer loop's clauses also serve the inner loop's iterations.
pub(crate) fn clauses_agree(outer: &Parallelisation, inner: &Parallelisation) -> bool {
    let simple = |clause: &Clause| matches!(clause, Clause::Private | Clause::Reduction(..));
    let served =
        |share: &Share| outer.shares.iter().any(|own| own.object == share.object && own.clause == share.clause);
    outer.shares.iter().all(|share| simple(&share.clause))
        && inner.shares.iter().all(served)
        && inner.atomics.iter().all(|atomic| outer.atomics.contains(atomic))
        && outer.shares.iter().all(|own| own.bytes == 0 || inner.shares.iter().any(|share| share.object == own.object))
}
