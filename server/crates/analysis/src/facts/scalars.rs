//! The dependences through scalars whose address is never taken. The profiler does not watch
//! those, so they come from the source, by reaching definitions on the control-flow graph.

use parlens_profile::DependenceKind;
use parlens_syntax::flow::{Action, FlowGraph};
use parlens_syntax::ir::{ExprKind, Function, VariableId};
use parlens_syntax::{Node, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub variable: VariableId,
    pub token: u32,
    pub write: bool,
}

/// The reads and writes of such scalars within `node`, in the order in which they happen.
pub(crate) fn uses(unit: &Unit, node: Node, found: &mut Vec<Use>) {
    let scalar = |variable: Option<VariableId>| variable.filter(|&id| unit.variable(id).is_register());
    let Node::Expr(expr) = node else { return node.children(&mut |child| uses(unit, child, found)) };
    if let Some((target, variable)) = expr.assigned().and_then(|target| Some((target, scalar(target.variable())?))) {
        if let ExprKind::Assign { value, .. } = &expr.kind {
            uses(unit, Node::Expr(value), found);
        }
        let reads = !matches!(expr.kind, ExprKind::Assign { op: None, .. });
        found.extend(reads.then_some(Use { variable, token: target.anchor, write: false }));
        found.push(Use { variable, token: target.anchor, write: true });
    } else if let Some(variable) = scalar(expr.variable()) {
        found.push(Use { variable, token: expr.anchor, write: false });
    } else {
        node.children(&mut |child| uses(unit, child, found));
    }
}

/// Each dependence between two uses of a scalar: its kind, the earlier token and the later one.
pub(crate) fn dependences(unit: &Unit, function: &Function) -> FxHashSet<(DependenceKind, u32, u32)> {
    let graph = FlowGraph::new(function);
    let defined = |variable: VariableId| {
        let about = unit.variable(variable);
        about.is_register().then_some(Use { variable, token: about.token, write: true })
    };
    let mut steps: Vec<Vec<Use>> = vec![Vec::new(); graph.nodes.len()];
    steps[FlowGraph::ENTRY.0].extend(function.parameters.iter().copied().filter_map(defined));
    for (node, own) in graph.nodes.iter().zip(&mut steps) {
        match node.action {
            Action::Evaluate(expr) => uses(unit, Node::Expr(expr), own),
            Action::Declare(declaration) => {
                if let Some(value) = &declaration.initializer {
                    uses(unit, Node::Expr(value), own);
                    own.extend(declaration.variable.and_then(defined));
                }
            }
            Action::Join | Action::Unreadable(_) => {}
        }
    }
    let mut writes: FxHashMap<VariableId, usize> = FxHashMap::default();
    steps.iter().flatten().filter(|step| step.write).for_each(|step| *writes.entry(step.variable).or_default() += 1);
    let (mut edges, mut visited, mut search) = (FxHashSet::default(), vec![0; steps.len()], 0);
    // From each use, follow every path up to the next write of its variable.
    for (start, own) in steps.iter().enumerate() {
        for (at, from) in own.iter().enumerate() {
            let is_constant = function.parameters.contains(&from.variable) && writes.get(&from.variable) == Some(&1);
            if !from.write && is_constant {
                continue;
            }
            search += 1;
            let mut pending = vec![(start, at + 1)];
            'paths: while let Some((node, first)) = pending.pop() {
                for to in steps[node][first..].iter().filter(|to| to.variable == from.variable) {
                    let kind = match (from.write, to.write) {
                        (true, false) => DependenceKind::ReadAfterWrite,
                        (false, true) => DependenceKind::WriteAfterRead,
                        (true, true) => DependenceKind::WriteAfterWrite,
                        (false, false) => continue,
                    };
                    edges.insert((kind, from.token, to.token));
                    if to.write {
                        continue 'paths;
                    }
                }
                let next = graph.nodes[node].successors.iter().map(|next| (next.0, 0));
                pending.extend(next.filter(|next| std::mem::replace(&mut visited[next.0], search) != search));
            }
        }
    }
    edges
}
