//! The dependences of a loop, as a graph over the statements of its body.

use std::collections::BTreeMap;

use parlens_profile::DependenceKind;
use parlens_syntax::ir::{Stmt, VariableId};
use parlens_syntax::{Node, Unit};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::conflict::Conflict;
use super::trace::{Object, Trace};
use crate::facts::shape::items;

/// Why one statement must run before another.
pub(crate) enum Link<'c> {
    /// Within an iteration, they use one object and one of them writes it.
    Within,
    /// From one iteration to a later one, with its kind, its vector and how it is known.
    Carried(&'c Conflict),
    /// It keeps its order over the iterations in a way that no two accesses show, as output does.
    Ordered,
}

pub(crate) struct StatementGraph<'c, 'a> {
    graph: DiGraph<&'a Stmt, Link<'c>>,
}

impl<'c, 'a> StatementGraph<'c, 'a> {
    /// `carried` are the conflicts that no clause removes, one for each object.
    pub fn new(unit: &Unit, body: &'a Stmt, trace: &Trace, carried: &[&'c Conflict]) -> Self {
        let (statements, mut graph) = (items(body), DiGraph::new());
        statements.iter().for_each(|stmt| _ = graph.add_node(stmt));
        let holder = |token: u32| statements.iter().position(|stmt| stmt.tokens.contains(token)).map(NodeIndex::new);
        let mut users: BTreeMap<Object, BTreeMap<NodeIndex, bool>> = BTreeMap::new();
        for (access, at) in trace.accesses.iter().filter_map(|access| Some((access, holder(access.origin())?))) {
            *users.entry(access.object).or_default().entry(at).or_default() |= access.write;
        }
        let mut locals: BTreeMap<VariableId, BTreeMap<NodeIndex, bool>> = BTreeMap::new();
        Node::Stmt(body).each_expr(&mut |expr| {
            let own = expr.variable().filter(|&id| body.tokens.contains(unit.variable(id).token));
            for (id, token) in own.into_iter().flat_map(|id| [(id, unit.variable(id).token), (id, expr.anchor)]) {
                locals.entry(id).or_default().extend(holder(token).map(|at| (at, true)));
            }
        });
        for users in users.values().chain(locals.values()).filter(|users| users.values().any(|writes| *writes)) {
            users.keys().zip(users.keys().skip(1)).for_each(|(&a, &b)| _ = graph.add_edge(a, b, Link::Within));
        }
        for &conflict in carried {
            if let Some([Some(from), Some(to)]) = conflict.origins.map(|ends| ends.map(holder)) {
                graph.add_edge(from, to, Link::Carried(conflict));
            }
            // The search for conflicts ends at an object's first flow, so any two of its uses may have another.
            let users = conflict.object.and_then(|object| users.get(&object)).into_iter().flat_map(BTreeMap::keys);
            let ends = users.clone().last().zip(users.clone().next());
            ends.into_iter().for_each(|(&last, &first)| _ = graph.add_edge(last, first, Link::Ordered));
        }
        let ordered = Vec::from_iter(trace.incidents.iter().filter_map(|incident| holder(incident.origin)));
        ordered.iter().zip(ordered.iter().cycle().skip(1)).for_each(|(&a, &b)| _ = graph.add_edge(a, b, Link::Ordered));
        StatementGraph { graph }
    }

    /// The statements that lie on no cycle, and so could run in parallel in a loop of their own (Allen and
    /// Kennedy, 1987).
    pub fn off_cycles(&self) -> Vec<&'a Stmt> {
        let is_free = |at: NodeIndex| self.graph.find_edge(at, at).is_none();
        let alone = tarjan_scc(&self.graph).into_iter().filter(|group| matches!(group[..], [only] if is_free(only)));
        alone.map(|group| self.graph[group[0]]).collect()
    }

    /// Whether a value flows from one iteration to a later one.
    pub fn has_flow(&self) -> bool {
        self.graph
            .edge_weights()
            .any(|link| matches!(link, Link::Carried(one) if one.kind == DependenceKind::ReadAfterWrite))
    }
}
