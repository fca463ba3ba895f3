//! The control-flow graph of one function.
//!
//! A node is a full expression or a declaration. Control within an expression (`&&`, `?:`, and the
//! statements of GNU's `({ ... })`) stays inside its node, except for jumps that leave it.

use std::collections::HashMap;

use ustr::UstrMap;

use crate::ir::{Declaration, Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind};
use crate::visit::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub usize);

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// Paths only meet or part here.
    Join,
    Evaluate(&'a Expr),
    Declare(&'a Declaration),
    Unreadable(&'a Stmt),
}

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
    loops: HashMap<u32, LoopEnds>,
}

impl<'a> FlowGraph<'a> {
    pub const ENTRY: NodeId = NodeId(0);
    pub const EXIT: NodeId = NodeId(1);

    pub fn new(function: &'a Function) -> FlowGraph<'a> {
        let graph = FlowGraph { nodes: Vec::new(), loops: HashMap::new() };
        let mut builder =
            Builder { graph, labels: UstrMap::default(), computed: Vec::new(), targets: Targets::default() };
        builder.add(Action::Join, None);
        builder.add(Action::Join, None);
        let end = builder.statement(&function.body, FlowGraph::ENTRY);
        builder.link(end, FlowGraph::EXIT);
        for from in std::mem::take(&mut builder.computed) {
            for label in builder.labels.values().copied().collect::<Vec<_>>() {
                builder.link(from, label);
            }
        }
        builder.graph
    }

    pub fn node(&self, id: NodeId) -> &FlowNode<'a> {
        &self.nodes[id.0]
    }

    pub fn ends(&self, of: &Loop) -> Option<LoopEnds> {
        self.loops.get(&of.tokens.start).copied()
    }
}

#[derive(Clone, Copy, Default)]
struct Targets {
    on_break: Option<NodeId>,
    on_continue: Option<NodeId>,
    switch: Option<NodeId>,
    has_default: bool,
}

struct Builder<'a> {
    graph: FlowGraph<'a>,
    labels: UstrMap<NodeId>,
    computed: Vec<NodeId>,
    targets: Targets,
}

impl<'a> Builder<'a> {
    fn add(&mut self, action: Action<'a>, after: Option<NodeId>) -> NodeId {
        let id = NodeId(self.graph.nodes.len());
        self.graph.nodes.push(FlowNode { action, successors: Vec::new(), predecessors: Vec::new() });
        if let Some(after) = after {
            self.link(after, id);
        }
        id
    }

    fn link(&mut self, from: NodeId, to: NodeId) {
        self.graph.nodes[from.0].successors.push(to);
        self.graph.nodes[to.0].predecessors.push(from);
    }

    /// Jumps, and returns the unreachable node that follows.
    fn jump(&mut self, from: NodeId, to: Option<NodeId>) -> NodeId {
        self.link(from, to.unwrap_or(FlowGraph::EXIT));
        self.add(Action::Join, None)
    }

    fn label(&mut self, name: ustr::Ustr) -> NodeId {
        if let Some(&node) = self.labels.get(&name) {
            return node;
        }
        let node = self.add(Action::Join, None);
        self.labels.insert(name, node);
        node
    }

    /// Adds the statements of each `({ ... })` in `expr` as an optional detour before its node, so
    /// that their jumps and loops are in the graph.
    fn detours(&mut self, expr: &'a Expr, mut from: NodeId) -> NodeId {
        if let ExprKind::Statements(block) = &expr.kind {
            let end = self.statement(block, from);
            let join = self.add(Action::Join, Some(from));
            self.link(end, join);
            return join;
        }
        Node::Expr(expr).children(&mut |child| {
            if let Node::Expr(child) = child {
                from = self.detours(child, from);
            }
        });
        from
    }

    fn evaluate(&mut self, expr: &'a Expr, from: NodeId) -> NodeId {
        let from = self.detours(expr, from);
        self.add(Action::Evaluate(expr), Some(from))
    }

    /// Adds a statement that follows `from`, and returns the node at its end.
    fn statement(&mut self, stmt: &'a Stmt, from: NodeId) -> NodeId {
        match &stmt.kind {
            StmtKind::Empty => from,
            StmtKind::Expr(expr) => self.evaluate(expr, from),
            StmtKind::Declare(declarations) => declarations.iter().fold(from, |from, declaration| {
                let from = declaration.initializer.as_ref().map_or(from, |value| self.detours(value, from));
                self.add(Action::Declare(declaration), Some(from))
            }),
            StmtKind::Block(items) => items.iter().fold(from, |from, item| self.statement(item, from)),
            StmtKind::If { condition, yes, no } => {
                let test = self.evaluate(condition, from);
                let after_yes = self.statement(yes, test);
                let after_no = no.as_ref().map_or(test, |no| self.statement(no, test));
                let join = self.add(Action::Join, Some(after_yes));
                self.link(after_no, join);
                join
            }
            StmtKind::Loop(found) => self.repeat(found, from),
            StmtKind::Switch { value, body } => {
                let test = self.evaluate(value, from);
                let (after, outer) = (self.add(Action::Join, None), self.targets);
                self.targets = Targets { on_break: Some(after), switch: Some(test), has_default: false, ..outer };
                let unreachable = self.add(Action::Join, None);
                let end = self.statement(body, unreachable);
                self.link(end, after);
                if !self.targets.has_default {
                    self.link(test, after);
                }
                self.targets = outer;
                after
            }
            StmtKind::Case { is_default, body } => {
                let join = self.add(Action::Join, self.targets.switch);
                self.targets.has_default |= is_default;
                self.link(from, join);
                self.statement(body, join)
            }
            StmtKind::Label(name, body) => {
                let label = self.label(*name);
                self.link(from, label);
                self.statement(body, label)
            }
            StmtKind::Goto(name) => {
                let label = self.label(*name);
                self.jump(from, Some(label))
            }
            StmtKind::ComputedGoto(target) => {
                let node = self.evaluate(target, from);
                self.computed.push(node);
                self.add(Action::Join, None)
            }
            StmtKind::Break => self.jump(from, self.targets.on_break),
            StmtKind::Continue => self.jump(from, self.targets.on_continue),
            StmtKind::Return(value) => {
                let from = value.as_ref().map_or(from, |value| self.evaluate(value, from));
                self.jump(from, None)
            }
            StmtKind::Unreadable(..) => {
                let node = self.add(Action::Unreadable(stmt), Some(from));
                self.computed.push(node);
                node
            }
        }
    }

    fn repeat(&mut self, found: &'a Loop, from: NodeId) -> NodeId {
        let before = self.add(Action::Join, Some(from));
        let initialised = found.init.as_ref().map_or(before, |init| self.statement(init, before));
        let [head, top, next, after] = [(); 4].map(|()| self.add(Action::Join, None));
        self.link(initialised, if found.kind == LoopKind::Do { top } else { head });
        let test = found.condition.as_ref().map_or(head, |condition| self.evaluate(condition, head));
        let always = found.condition.as_ref().map_or(Some(1), Expr::constant).map(|value| value != 0);
        if always != Some(false) {
            self.link(test, top);
        }
        if always != Some(true) {
            self.link(test, after);
        }
        let outer = self.targets;
        (self.targets.on_break, self.targets.on_continue) = (Some(after), Some(next));
        let end = self.statement(&found.body, top);
        (self.targets.on_break, self.targets.on_continue) = (outer.on_break, outer.on_continue);
        self.link(end, next);
        let stepped = found.step.as_ref().map_or(next, |step| self.evaluate(step, next));
        self.link(stepped, head);
        self.graph.loops.insert(found.tokens.start, LoopEnds { before, after });
        after
    }
}
