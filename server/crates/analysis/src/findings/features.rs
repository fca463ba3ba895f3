//! The numbers that describe a profiled loop to a model: the sixteen of Fried et al. (2013), and
//! those of its structure, its verdict and the loops around it at run time.
//!
//! None depends on a name, on the layout, or on the program's own OpenMP directives.

use std::collections::BTreeMap;
use std::path::Path;

use parlens_profile::{DependenceKind, LoopKey, LoopRecord};
use parlens_syntax::Node;
use parlens_syntax::ir::{ExprKind, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::scorer::{Features, PAPER_FEATURES};
use super::subject::Subject;
use crate::facts::cost;
use crate::facts::ids::Callee;
use crate::facts::program::Program;
use crate::verdict::clause::Clause;
use crate::verdict::obstacle::Hindrance;
use crate::verdict::ruling::Verdict;

/// What surrounds a loop at run time, averaged over its operations.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    depth: f64,
    safe: f64,
    paying: f64,
    unknown: f64,
    mendable: f64,
    trips: f64,
    widest: f64,
    part: f64,
}

struct Nesting<'s, 'a, 'r> {
    subjects: &'s [Subject<'a, 'r>],
    places: FxHashMap<&'r LoopKey, usize>,
    known: Vec<Option<Surroundings>>,
}

fn trips(record: &LoopRecord) -> f64 {
    record.iterations as f64 / record.executions.max(1) as f64
}

fn is_safe(subject: &Subject) -> bool {
    subject.outlook().0 <= Verdict::Observed
}

impl<'r> Nesting<'_, '_, 'r> {
    fn callers(&self, record: &'r LoopRecord) -> Vec<(usize, &'r LoopRecord, f64)> {
        let found = |(key, operations): &(LoopKey, u64)| {
            let at = *self.places.get(key)?;
            Some((at, self.subjects[at].profiled.record()?, *operations as f64))
        };
        record.callers.iter().filter_map(found).collect()
    }

    fn around(&mut self, at: usize) -> Surroundings {
        let Some(record) = self.subjects[at].profiled.record().filter(|_| self.known[at].is_none()) else {
            return self.known[at].unwrap_or_default();
        };
        // Recursion may lead back here.
        let mut sum = *self.known[at].insert(Surroundings::default());
        for (caller, outer, operations) in self.callers(record) {
            let (further, subject) = (self.around(caller), &self.subjects[caller]);
            let weight = (operations / record.operations.max(1) as f64).min(1.0);
            let part = |own: bool, further: f64| weight * if own { 1.0 } else { further };
            sum.depth += weight * (1.0 + further.depth);
            // A loop of one iteration is safe, and has nothing to share out.
            let repeats = trips(outer) > 1.0;
            sum.safe += part(repeats && is_safe(subject), further.safe);
            sum.mendable += part(repeats && subject.outlook().1 <= Hindrance::Effects, further.mendable);
            sum.paying += part(subject.pays, further.paying);
            sum.unknown += part(subject.outlook().0 == Verdict::Unknown, further.unknown);
            sum.trips += weight * trips(outer);
            sum.widest += weight * further.widest.max(if is_safe(subject) { trips(outer) } else { 0.0 });
            sum.part += weight * (operations / outer.operations.max(1) as f64).min(1.0);
        }
        *self.known[at].insert(sum)
    }
}

fn height(node: Node) -> u32 {
    let mut most = 0;
    node.children(&mut |child| most = most.max(height(child)));
    most + u32::from(matches!(node, Node::Stmt(stmt) if matches!(stmt.kind, StmtKind::Loop(_))))
}

/// From `height` to `real_numbers`.
fn structure(program: &Program, subject: &Subject) -> [f64; 6] {
    let (body, unit) = (Node::Stmt(&subject.of.found.body), subject.of.function.unit);
    let (mut size, mut calls, mut stores, mut real) = (0, 0, 0, false);
    body.each_expr(&mut |expr| {
        size += cost::own_operations(expr);
        let is_call = matches!(expr.kind, ExprKind::Call { .. });
        calls += u64::from(is_call && matches!(program.target(unit, expr), Some(Callee::Defined(_))));
        stores += u64::from(expr.assigned().is_some_and(|target| target.variable().is_none()));
        real |= expr.ty.is_floating();
    });
    let shares = subject.parallel().into_iter().flat_map(|parallel| &parallel.shares);
    let reductions = shares.filter(|share| matches!(share.clause, Clause::Reduction(..))).count() as u64;
    [height(body).into(), size, calls, stores, reductions, real.into()].map(|count: u64| count as f64)
}

/// From `critical_path` to `outgoing_waw`.
fn of_graph(record: &LoopRecord, hindrance: Hindrance) -> Vec<f64> {
    let Some(graph) = &record.graph else { return vec![f64::NAN; PAPER_FEATURES - 2] };
    // A sample may end before the flow that the source shows comes round.
    let flows = record.dependences.iter().any(|seen| seen.kind == DependenceKind::ReadAfterWrite);
    let critical_path = if hindrance == Hindrance::Flow && !flows { record.operations } else { graph.critical_path };
    let serial = critical_path.max(1) as f64 / record.operations.max(1) as f64;
    let counts = [graph.incoming, graph.internal, graph.outgoing]
        .into_iter()
        .flat_map(|[raw, war, waw]| [raw + war + waw, raw, war, waw].map(f64::from));
    let amdahl = 1.0 / (serial + (1.0 - serial) / graph.breadth.max(1) as f64);
    [critical_path as f64, amdahl].into_iter().chain(counts).collect()
}

/// The loops that run around those of the wanted files, or directly within them.
pub(crate) fn company<'r, K>(
    records: &BTreeMap<K, Vec<&'r LoopRecord>>,
    wanted: &dyn Fn(&Path) -> bool,
) -> FxHashSet<&'r LoopKey> {
    let all: FxHashMap<&LoopKey, &LoopRecord> =
        records.values().flatten().map(|&record| (&record.key, record)).collect();
    let mut pending: Vec<&LoopRecord> = all.values().copied().filter(|record| wanted(&record.key.file)).collect();
    let mut found = FxHashSet::default();
    while let Some(record) = pending.pop() {
        if found.insert(&record.key) {
            pending.extend(record.callers.iter().filter_map(|caller| all.get(&caller.0)));
        }
    }
    let inner = all.values().filter(|record| record.callers.iter().any(|caller| wanted(&caller.0.file)));
    found.extend(inner.map(|record| &record.key));
    found
}

/// The features of each subject that a run reached.
pub(crate) fn measure(program: &Program, subjects: &[Subject]) -> Vec<Option<Features>> {
    let records = || subjects.iter().enumerate().filter_map(|(at, subject)| Some((at, subject.profiled.record()?)));
    let places = records().map(|(at, record)| (&record.key, at)).collect();
    let mut nesting = Nesting { subjects, places, known: vec![None; subjects.len()] };
    // For each loop, the operations of its safe inner loops, and those of all times their trip counts.
    let mut within = vec![[0.0; 2]; subjects.len()];
    for (at, record) in records() {
        for (caller, _, operations) in nesting.callers(record) {
            within[caller][0] += if is_safe(&subjects[at]) { operations } else { 0.0 };
            within[caller][1] += operations * trips(record);
        }
    }
    let mut open: Vec<&Subject> = Vec::new();
    let features = |(at, subject)| {
        let subject: &Subject = subject;
        open.retain(|outer| {
            outer.of.function == subject.of.function && outer.of.found.tokens.contains(subject.of.found.tokens.start)
        });
        open.push(subject);
        let record = subject.profiled.record().filter(|record| record.executions > 0)?;
        let (around, operations, entries) = (nesting.around(at), record.operations as f64, record.executions as f64);
        let values = [
            &[operations, entries][..],
            &of_graph(record, subject.outlook().1),
            &[subject.outlook().0 as u8, subject.outlook().1 as u8].map(f64::from),
            &[record.share(), record.iterations as f64, trips(record)],
            &[operations / entries, operations / record.iterations.max(1) as f64, record.unevenness()],
            &[(open.len() - 1) as f64],
            &structure(program, subject),
            &[around.depth, around.safe, around.paying, around.unknown, around.mendable],
            &[around.trips, around.widest, around.part],
            &within[at].map(|sum: f64| sum / operations.max(1.0)),
            &[record.share() / entries],
        ];
        Some(Features(values.concat().try_into().ok()?))
    };
    subjects.iter().enumerate().map(features).collect()
}
