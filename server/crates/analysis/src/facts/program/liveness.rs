//! Which values enter and leave a loop: liveness after it, and the definition that reaches it.
//!
//! Each question is one search of the control-flow graph for one variable.

use std::cell::RefMut;
use std::rc::Rc;

use parlens_syntax::flow::{Action, FlowGraph, NodeId};
use parlens_syntax::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, Storage, VariableId};
use parlens_syntax::{Name, Node, TokenRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use super::kept::{Question, Searched};
use crate::facts::ids::{FunctionId, Symbol};
use crate::facts::shape::mentions;
use crate::facts::source_text::skipped_code;

/// What happens first to a variable's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum First {
    Read,
    Overwritten,
    Nothing,
}

fn first_in(expr: &Expr, id: VariableId) -> First {
    let then = |first: First, second: &dyn Fn() -> First| if first == First::Nothing { second() } else { first };
    let read_if_named = |expr| if mentions(Node::Expr(expr), id) { First::Read } else { First::Nothing };
    match &expr.kind {
        ExprKind::Comma(first, second) => then(first_in(first, id), &|| first_in(second, id)),
        ExprKind::Assign { op: None, target, value } if target.variable() == Some(id) => {
            then(first_in(value, id), &|| First::Overwritten)
        }
        ExprKind::Assign { target, value, .. } => then(read_if_named(target), &|| first_in(value, id)),
        ExprKind::Cast(inner) => first_in(inner, id),
        ExprKind::Binary(op, left, right) if !op.is_logical() => then(read_if_named(right), &|| first_in(left, id)),
        _ => read_if_named(expr),
    }
}

fn first_at(action: Action, id: VariableId) -> First {
    match action {
        Action::Join => First::Nothing,
        Action::Evaluate(expr) => first_in(expr, id),
        Action::Unreadable(stmt) if mentions(Node::Stmt(stmt), id) => First::Read,
        Action::Unreadable(_) => First::Nothing,
        Action::Declare(declaration) => {
            let mut values = declaration.lengths.iter().map(|length| &**length).chain(&declaration.initializer);
            let own = if declaration.variable == Some(id) { First::Overwritten } else { First::Nothing };
            values.find_map(|value| Some(first_in(value, id)).filter(|first| *first != First::Nothing)).unwrap_or(own)
        }
    }
}

pub(super) fn evaluated(action: Action<'_>) -> Option<&Expr> {
    match action {
        Action::Evaluate(expr) => Some(expr),
        Action::Declare(declaration) => declaration.initializer.as_ref(),
        Action::Join | Action::Unreadable(_) => None,
    }
}

/// The first read of the variable on some path from `starts`. Nodes in `ignored` do not count.
fn read_from(graph: &FlowGraph, mut waiting: Vec<NodeId>, id: VariableId, ignored: TokenRange) -> Option<NodeId> {
    let mut seen = FxHashSet::default();
    while let Some(at) = waiting.pop() {
        let node = graph.node(at);
        if !seen.insert(at) {
            continue;
        }
        let counts = evaluated(node.action).is_none_or(|expr| !ignored.contains(expr.anchor));
        match if counts { first_at(node.action, id) } else { First::Nothing } {
            First::Read => return Some(at),
            First::Overwritten => {}
            First::Nothing => waiting.extend(&node.successors),
        }
    }
    None
}

fn assigns(node: Node, id: VariableId) -> bool {
    node.any_expr(&|expr| match &expr.kind {
        ExprKind::Unknown(..) => mentions(Node::Expr(expr), id),
        _ => expr.assigned().and_then(Expr::variable) == Some(id),
    })
}

fn naming(graph: &FlowGraph) -> FxHashMap<VariableId, Vec<NodeId>> {
    let mut naming: FxHashMap<VariableId, Vec<NodeId>> = FxHashMap::default();
    for (at, node) in graph.nodes.iter().enumerate() {
        let (lengths, unreadable) = match node.action {
            Action::Declare(declaration) => (&declaration.lengths[..], &[][..]),
            Action::Unreadable(Stmt { kind: StmtKind::Unreadable(_, named), .. }) => (&[][..], &named[..]),
            _ => (&[][..], &[][..]),
        };
        let mut add = |id| naming.entry(id).or_default().push(NodeId(at));
        unreadable.iter().copied().for_each(&mut add);
        for expr in lengths.iter().map(|length| &**length).chain(evaluated(node.action)) {
            Node::Expr(expr).walk(&mut |node| match node {
                Node::Expr(part) => part.variable().into_iter().for_each(&mut add),
                Node::Stmt(Stmt { kind: StmtKind::Unreadable(_, named), .. }) => {
                    named.iter().copied().for_each(&mut add)
                }
                Node::Stmt(_) => {}
            });
        }
    }
    naming
}

impl<'a> Program<'a> {
    fn searched(&self, function: FunctionId) -> RefMut<'_, Searched<'a>> {
        let mut searched = self.searched.borrow_mut();
        if searched.function != Some(function) {
            *searched = Searched { function: Some(function), ..Searched::default() };
        }
        searched
    }

    /// Whether some path from a node reads the variable before it overwrites it.
    fn is_live_at(&self, function: FunctionId, id: VariableId, node: NodeId) -> bool {
        let (graph, searched) = (self.flow(function), &mut *self.searched(function));
        let find = || {
            let named = searched.naming.get_or_init(|| naming(&graph)).get(&id).into_iter().flatten().copied();
            let mut waiting: Vec<NodeId> =
                named.filter(|&at| first_at(graph.node(at).action, id) == First::Read).collect();
            let mut live = FxHashSet::default();
            while let Some(at) = waiting.pop() {
                if first_at(graph.node(at).action, id) != First::Overwritten && live.insert(at) {
                    waiting.extend(&graph.node(at).predecessors);
                }
            }
            live
        };
        searched.live.entry(id).or_insert_with(find).contains(&node)
    }

    /// Whether anything may read the value that a local has before a statement.
    pub(crate) fn is_live_before(&self, function: FunctionId, stmt: &Stmt, id: VariableId) -> bool {
        let start = self.flow(function).start(stmt).filter(|_| self.unit(function.unit).variable(id).is_register());
        start.is_none_or(|start| self.is_live_at(function, id, start))
    }

    /// Whether anything may read the value that the loop leaves in a variable. If `self_contained`,
    /// the loop itself reads only what it has written, so running it again reads nothing.
    pub(crate) fn is_live_after(
        &self,
        function: FunctionId,
        after: &Loop,
        id: VariableId,
        self_contained: bool,
    ) -> bool {
        let (graph, symbol) = (self.flow(function), self.symbol(function.unit, id));
        let variable = self.unit(function.unit).variable(id);
        let ignored = if self_contained { after.body.tokens } else { TokenRange::default() };
        let Some(ends) = graph.ends(after) else { return true };
        if variable.has_cleanup
            || self.reach(symbol).stored
            || (self.is_live_at(function, id, ends.after) && read_from(&graph, vec![ends.after], id, ignored).is_some())
        {
            return true;
        }
        match variable.storage {
            Storage::Automatic | Storage::Parameter => false,
            Storage::External if !self.is_complete(function.unit) => true,
            _ if !self.reach(symbol).parameters_of.is_empty() && !self_contained => true,
            _ => {
                let question = Question::IsReadElsewhere(symbol, function, ignored);
                self.note(question);
                self.answer(question) != 0
            }
        }
    }

    pub(super) fn is_read_elsewhere(&self, symbol: Symbol, writer: FunctionId, ignored: TokenRange) -> bool {
        self.uses().users.get(&symbol).into_iter().flatten().any(|&user| {
            self.reads_from_elsewhere(
                user,
                symbol,
                writer,
                if user == writer { ignored } else { TokenRange::default() },
            )
        })
    }

    /// Whether `user` may read a value that the variable got before `user` began, or from `writer`.
    fn reads_from_elsewhere(&self, user: FunctionId, symbol: Symbol, writer: FunctionId, ignored: TokenRange) -> bool {
        let Some(id) = self.unit(user.unit).variable_ids().find(|&id| self.symbol(user.unit, id) == symbol) else {
            return true;
        };
        let graph = self.flow(user);
        let (ancestry, mut starts) = (self.ancestry_of(writer), vec![FlowGraph::ENTRY]);
        for node in &graph.nodes {
            match evaluated(node.action).filter(|expr| self.may_run(user.unit, expr, &ancestry)) {
                // Within the expression, the call may come after a store and before a read.
                Some(expr) if mentions(Node::Expr(expr), id) => return true,
                Some(_) => starts.extend(&node.successors),
                None => {}
            }
        }
        read_from(&graph, starts, id, ignored).is_some()
    }

    /// The token of a read that surely sees the value that the loop leaves in a local variable.
    pub(crate) fn sure_read_after(&self, function: FunctionId, after: &Loop, id: VariableId) -> Option<u32> {
        let graph = self.flow(function);
        let read = evaluated(
            graph.node(read_from(&graph, vec![graph.ends(after)?.after], id, TokenRange::default())?).action,
        )?;
        let mut written_between = false;
        Node::Stmt(&self.function(function).body).each_expr(&mut |expr| {
            let later = after.tokens.end <= expr.anchor && expr.anchor < read.tokens.end;
            written_between |= later && expr.assigned().and_then(Expr::variable) == Some(id);
        });
        (read.anchor >= after.tokens.end && !written_between).then_some(read.tokens.start)
    }

    /// Whether a register variable may change between the evaluation of `since` and the loop's entry.
    pub(crate) fn changes_between(&self, function: FunctionId, since: &Expr, entered: &Loop, id: VariableId) -> bool {
        let graph = self.flow(function);
        let (mut seen, mut waiting) =
            (vec![false; graph.nodes.len()], Vec::from_iter(graph.ends(entered).map(|ends| ends.before)));
        while let Some(at) = waiting.pop() {
            let (node, expr) = (graph.node(at), evaluated(graph.node(at).action));
            let changes = match node.action {
                _ if std::mem::replace(&mut seen[at.0], true) => continue,
                Action::Declare(declaration) if declaration.variable == Some(id) => true,
                Action::Unreadable(stmt) => mentions(Node::Stmt(stmt), id),
                _ => at == FlowGraph::ENTRY || expr.is_some_and(|expr| assigns(Node::Expr(expr), id)),
            };
            if changes {
                return true;
            }
            if !expr.is_some_and(|expr| expr.tokens.contains(since.anchor)) {
                waiting.extend(&node.predecessors);
            }
        }
        self.may_resume(function)
    }

    /// The expression whose value a register variable surely holds when the loop is entered.
    pub(crate) fn definition_before(&self, function: FunctionId, entered: &Loop, id: VariableId) -> Option<&'a Expr> {
        let (graph, known) = (self.flow(function), &mut self.searched(function).definitions);
        let before = graph.ends(entered)?.before;
        let definition = definition_at(&graph, before, id, known);
        *known.entry((id, before)).or_insert(definition)
    }

    /// The words of a function that its flow graph does not show: those that only another build compiles, such
    /// as one with OpenMP, and the lengths in type names, as in `sizeof(int[n])`.
    pub(crate) fn unseen_names(&self, function: FunctionId) -> Rc<FxHashSet<Name>> {
        let (unit, body) = (self.unit(function.unit), &self.function(function).body);
        let find = || {
            let (mut shown, mut names, mut depth) = (FxHashSet::default(), FxHashSet::default(), 0);
            Node::Stmt(body).each_expr(&mut |expr| shown.extend(expr.variable().map(|_| expr.anchor)));
            for at in body.tokens.start + 1..body.tokens.end {
                let (previous, token) = (unit.token(at - 1), unit.token(at));
                depth += i32::from(token.is("[")) - i32::from(token.is("]"));
                let is_length = depth > 0 && !shown.contains(&at) && !previous.is(".") && !previous.is("->");
                names.extend(is_length.then_some(token.text));
                if token.variance_before().is_some() {
                    names.extend(skipped_code(unit, at).iter().map(|word| word.text));
                }
            }
            Rc::new(names)
        };
        self.unseen.borrow_mut().entry(function).or_insert_with(find).clone()
    }

    /// Whether the function holds a `setjmp`, after which any local may be read again.
    pub(crate) fn may_resume(&self, function: FunctionId) -> bool {
        let body: &Stmt = &self.function(function).body;
        let search =
            || Node::Stmt(body).any_expr(&|expr| expr.direct_call().is_some_and(|call| call.0.ends_with("setjmp")));
        *self.resumable.borrow_mut().entry(function).or_insert_with(search)
    }
}

/// The value that `expr` surely leaves in the variable.
fn assigned_value(expr: &Expr, id: VariableId) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Assign { op: None, target, value } if target.variable() == Some(id) => Some(value),
        ExprKind::Comma(first, second) => {
            assigned_value(if assigns(Node::Expr(second), id) { second } else { first }, id)
        }
        _ => None,
    }
}

/// The one definition that reaches a node. `known` has the answers for other nodes.
fn definition_at<'a>(
    graph: &FlowGraph<'a>,
    node: NodeId,
    id: VariableId,
    known: &FxHashMap<(VariableId, NodeId), Option<&'a Expr>>,
) -> Option<&'a Expr> {
    let (mut seen, mut waiting, mut found) = (FxHashSet::default(), vec![node], None::<&Expr>);
    while let Some(at) = waiting.pop() {
        let node = graph.node(at);
        let definition = match node.action {
            _ if !seen.insert(at) => continue,
            _ if known.contains_key(&(id, at)) => Some(known[&(id, at)]?),
            _ if at == FlowGraph::ENTRY => return None,
            Action::Declare(declaration) if declaration.variable == Some(id) => Some(declaration.initializer.as_ref()?),
            Action::Unreadable(stmt) if mentions(Node::Stmt(stmt), id) => return None,
            action => match evaluated(action).filter(|expr| assigns(Node::Expr(expr), id)) {
                Some(expr) => Some(assigned_value(expr, id)?),
                None => None,
            },
        };
        match definition {
            Some(one) if found.is_some_and(|other| !std::ptr::eq(one, other)) => return None,
            Some(_) => found = definition,
            None => waiting.extend(&node.predecessors),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::sample::with_loop;

    #[test]
    fn a_value_is_live_if_some_path_reads_it_first() {
        let is_live = |rest: &str| {
            with_loop(&format!("int f(int x, int n) {{ for (int i = 0; i < n; i++) x = i; {rest} }}"), |naming, of| {
                naming.program.is_live_after(
                    of.function,
                    of.found,
                    naming.program.function(of.function).parameters[0],
                    false,
                )
            })
        };
        assert!(!is_live("x = 1; return x;") && !is_live("return n;") && !is_live("while (1) n++; return x;"));
        assert!(is_live("if (n) x = 1; return x;") && is_live("if (n) goto end; x = 1; end: return x;"));
        assert!(
            is_live("switch (n) { case 1: x = 1; } return x;") && is_live("n = ({ if (n) return x; 2; }); return 0;")
        );
    }
}
