//! A function's [control-flow graph](crate::control) at the grain of full expressions, as nodes with their links.

use std::collections::HashMap;

pub use crate::control::Action;
use crate::control::{ENTRY, EXIT, Grain, Graph, Step};
use crate::ir::{Function, Loop, Stmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub usize);

pub struct FlowNode<'a> {
    pub action: Action<'a>,
    pub successors: Vec<NodeId>,
    pub predecessors: Vec<NodeId>,
}

/// The nodes just before a loop's initialiser and just after its end.
#[derive(Clone, Copy)]
pub struct LoopEnds {
    pub before: NodeId,
    pub after: NodeId,
}

pub struct FlowGraph<'a> {
    pub nodes: Vec<FlowNode<'a>>,
    statements: HashMap<u32, (usize, usize)>,
}

impl<'a> FlowGraph<'a> {
    pub const ENTRY: NodeId = NodeId(ENTRY);
    pub const EXIT: NodeId = NodeId(EXIT);

    pub fn new(function: &'a Function) -> FlowGraph<'a> {
        let Graph { steps, next, previous, statements, .. } = Graph::new(function, Grain::Expression);
        let ids = |steps: Vec<usize>| steps.into_iter().map(NodeId).collect();
        let node = |((step, next), previous)| {
            let action = if let Step::Whole(action) = step { action } else { Action::Join };
            FlowNode { action, successors: ids(next), predecessors: ids(previous) }
        };
        FlowGraph { nodes: steps.into_iter().zip(next).zip(previous).map(node).collect(), statements }
    }

    pub fn node(&self, id: NodeId) -> &FlowNode<'a> {
        &self.nodes[id.0]
    }

    pub fn ends(&self, of: &Loop) -> Option<LoopEnds> {
        self.statements
            .get(&of.tokens.start)
            .map(|&(before, after)| LoopEnds { before: NodeId(before), after: NodeId(after) })
    }

    /// The node just before a statement.
    pub fn start(&self, of: &Stmt) -> Option<NodeId> {
        self.statements.get(&of.tokens.start).map(|ends| NodeId(ends.0))
    }
}
