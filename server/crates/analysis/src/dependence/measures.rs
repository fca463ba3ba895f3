//! Measures a loop in the program's dependence graph, as Fried et al. (2013) define its features.
//!
//! The graph's vertices are accesses. Its edges through memory are those that a run saw, and its
//! edges through plain scalars come from the source.

use parlens_profile::{DependenceKind, GraphMeasures, LoopRecord};
use parlens_syntax::ir::{ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::path::{Chain, Link};
use crate::facts::cost;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::ids::{Anchor, FunctionId};
use crate::facts::program::Program;
use crate::facts::scalars::{self, Use};

/// Beyond this many tokens a function's scalars are left out, since their search is quadratic.
const LARGEST_FUNCTION: u32 = 40_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edge {
    pub kind: DependenceKind,
    pub earlier: Anchor,
    pub later: Anchor,
}

pub struct DependenceGraph<'p, 'a> {
    program: &'p Program<'a>,
    /// The edges through memory that have an end in each function.
    memory: FxHashMap<FunctionId, Vec<Edge>>,
    scalars: FxHashMap<FunctionId, FxHashSet<(DependenceKind, u32, u32)>>,
}

/// What a run measured of one loop.
pub struct Observation<'r> {
    pub record: &'r LoopRecord,
    /// The reads after writes that it carried, with their distances.
    pub carried: Vec<(Edge, u64)>,
    /// The operations of the loop whose keyword is at this token of the same function.
    pub operations_of: &'r dyn Fn(u32) -> u64,
}

/// Adds the scalars that `stmt` can read before it or `assigned` has surely set them.
fn exposed(unit: &Unit, stmt: &Stmt, assigned: &mut FxHashSet<VariableId>, found: &mut FxHashSet<VariableId>) {
    Node::Stmt(stmt).children(&mut |child| match (child, &stmt.kind) {
        (Node::Expr(_), _) => {
            let mut steps = Vec::new();
            scalars::uses(unit, child, &mut steps);
            for Use { variable, write, .. } in steps {
                if write {
                    assigned.insert(variable);
                } else if !assigned.contains(&variable) {
                    found.insert(variable);
                }
            }
        }
        (Node::Stmt(side), StmtKind::If { no: None, .. } | StmtKind::Switch { .. }) => {
            exposed(unit, side, &mut assigned.clone(), found)
        }
        (Node::Stmt(inner), _) => exposed(unit, inner, assigned, found),
    });
}

impl<'p, 'a> DependenceGraph<'p, 'a> {
    pub fn new(program: &'p Program<'a>, seen: impl Iterator<Item = Edge>) -> Self {
        let mut memory: FxHashMap<FunctionId, Vec<Edge>> = FxHashMap::default();
        for edge in seen.collect::<FxHashSet<_>>() {
            memory.entry(edge.later.function).or_default().push(edge);
            if edge.earlier.function != edge.later.function {
                memory.entry(edge.earlier.function).or_default().push(edge);
            }
        }
        DependenceGraph { program, memory, scalars: FxHashMap::default() }
    }

    /// The edges that have an end in one of these functions.
    fn edges(&mut self, functions: &FxHashSet<FunctionId>) -> Vec<Edge> {
        let mut edges = Vec::new();
        for &id in functions {
            let once = |edge: &&Edge| edge.later.function == id || !functions.contains(&edge.later.function);
            edges.extend(self.memory.get(&id).into_iter().flatten().filter(once));
            let (unit, function) = (self.program.unit(id.unit), self.program.function(id));
            let own = self.scalars.entry(id).or_insert_with(|| match function.tokens.end - function.tokens.start {
                ..LARGEST_FUNCTION => scalars::dependences(unit, function),
                _ => FxHashSet::default(),
            });
            let anchor = |token| Anchor { function: id, token };
            edges.extend(own.iter().map(|&(kind, from, to)| Edge { kind, earlier: anchor(from), later: anchor(to) }));
        }
        edges
    }

    pub fn measure(&mut self, of: LoopRef<'a>, seen: &Observation) -> GraphMeasures {
        let callees = self.program.reachable(of.function.unit, Node::Stmt(of.stmt));
        let edges = self.edges(&callees.iter().chain([of.function]).collect());
        let inside = |anchor: Anchor| {
            (anchor.function == of.function && of.found.tokens.contains(anchor.token))
                || callees.contains(&anchor.function)
        };
        let mut measures = GraphMeasures::default();
        for edge in &edges {
            match (inside(edge.earlier), inside(edge.later)) {
                (true, true) => measures.internal[edge.kind as usize] += 1,
                (true, false) => measures.incoming[edge.kind as usize] += 1,
                (false, true) => measures.outgoing[edge.kind as usize] += 1,
                (false, false) => {}
            }
        }
        let record = seen.record;
        let trips = record.iterations / record.executions.saturating_sub(record.empty_executions).max(1);
        let (serial, breadth) = self.chain(of, seen, &edges).unrolled(trips);
        measures.critical_path = (record.operations as f64 * serial).round() as u64;
        GraphMeasures { breadth, ..measures }
    }

    /// The statements of the body, each with its operations, linked by their reads after writes.
    fn chain(&self, of: LoopRef<'a>, seen: &Observation, edges: &[Edge]) -> Chain {
        let unit = self.program.unit(of.function.unit);
        let mut statements: Vec<&Stmt> = match &of.found.body.kind {
            StmtKind::Block(items) => items.iter().collect(),
            _ => vec![&of.found.body],
        };
        statements.retain(|stmt| Node::Stmt(stmt).any_expr(&|_| true));
        let mut callers: FxHashMap<FunctionId, Vec<usize>> = FxHashMap::default();
        for (at, stmt) in statements.iter().enumerate() {
            for callee in self.program.reachable(of.function.unit, Node::Stmt(stmt)) {
                callers.entry(callee).or_default().push(at);
            }
        }
        let holders = |anchor: Anchor| -> Vec<usize> {
            let at = statements.partition_point(|stmt| stmt.tokens.end <= anchor.token);
            match statements.get(at) {
                Some(stmt) if anchor.function == of.function && stmt.tokens.contains(anchor.token) => vec![at],
                _ => callers.get(&anchor.function).cloned().unwrap_or_default(),
            }
        };
        let mut links = FxHashSet::default();
        let within = edges.iter().filter(|edge| edge.kind == DependenceKind::ReadAfterWrite).map(|edge| (edge, 0));
        for (edge, distance) in within.chain(seen.carried.iter().map(|(edge, distance)| (edge, *distance.max(&1)))) {
            // A callee's scalars do not outlive the call.
            let in_callee = edge.earlier.function != of.function && edge.earlier.function == edge.later.function;
            let own = (edge.kind, edge.earlier.token, edge.later.token);
            if in_callee && self.scalars.get(&edge.later.function).is_some_and(|scalars| scalars.contains(&own)) {
                continue;
            }
            let later = holders(edge.later);
            for from in holders(edge.earlier) {
                let ordered = later.iter().filter(|&&to| distance > 0 || from < to);
                links.extend(ordered.map(|&to| Link { from, to, distance }));
            }
        }
        let index = Header::of(unit, of.found).ok().map(|header| header.index);
        let (mut assigned, mut readers, mut writers) = (FxHashSet::default(), Vec::new(), FxHashMap::default());
        for (at, stmt) in statements.iter().enumerate() {
            let (mut early, mut steps) = (FxHashSet::default(), Vec::new());
            exposed(unit, stmt, &mut assigned, &mut early);
            let outlives =
                |id: &VariableId| Some(*id) != index && !of.found.body.tokens.contains(unit.variable(*id).token);
            readers.extend(early.into_iter().filter(outlives).map(|variable| (variable, at)));
            scalars::uses(unit, Node::Stmt(stmt), &mut steps);
            writers.extend(steps.iter().filter(|step| step.write).map(|step| (step.variable, at)));
        }
        let carried =
            |&(variable, to): &(VariableId, usize)| Some(Link { from: *writers.get(&variable)?, to, distance: 1 });
        links.extend(readers.iter().filter_map(carried));
        Chain { weights: weights(of, &statements, seen), links: links.into_iter().collect() }
    }
}

/// The operations of each statement in an average iteration. What the branches and callees add is
/// known only in sum, and is shared among the statements that have any.
fn weights(of: LoopRef, statements: &[&Stmt], seen: &Observation) -> Vec<f64> {
    fn in_loops(node: Node, seen: &Observation) -> u64 {
        let mut sum = 0;
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Loop(inner), .. }) => sum = (seen.operations_of)(inner.tokens.start),
            _ => node.children(&mut |child| sum += in_loops(child, seen)),
        }
        sum
    }
    let each = |operations: u64| operations as f64 / seen.record.iterations.max(1) as f64;
    let nested: Vec<f64> = statements.iter().map(|stmt| each(in_loops(Node::Stmt(stmt), seen))).collect();
    let varies = |stmt: &Stmt| {
        !matches!(stmt.kind, StmtKind::Loop(_))
            && Node::Stmt(stmt).any(&|node| match node {
                Node::Stmt(inner) => matches!(inner.kind, StmtKind::If { .. }),
                Node::Expr(expr) => matches!(expr.kind, ExprKind::Call { .. }),
            })
    };
    let rest = each(seen.record.operations) - cost::iteration_operations(of.found) as f64 - nested.iter().sum::<f64>();
    let part = rest.max(0.0) / statements.iter().filter(|stmt| varies(stmt)).count().max(1) as f64;
    let weight = |(stmt, nested): (&&Stmt, f64)| {
        cost::straight_operations(Node::Stmt(stmt)) as f64 + nested + if varies(stmt) { part } else { 0.0 }
    };
    statements.iter().zip(nested).map(weight).collect()
}
