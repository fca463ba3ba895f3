//! The control-flow graph of one function, at either of two grains.
//!
//! A transaction's faults depend on which access comes first within an expression, on which way a branch went, and on
//! which jump was taken. Liveness needs only whole expressions, and is quicker with those.

use std::collections::HashMap;

use ustr::Ustr;

use crate::intrinsic::Intrinsic;
use crate::ir::{BinaryOp, Declaration, Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind, UnaryOp, VariableId};
use crate::visit::Node;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// Paths only meet or part here.
    Join,
    Evaluate(&'a Expr),
    Declare(&'a Declaration),
    Unreadable(&'a Stmt),
}

/// How much one step of a graph does.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Grain<'a, 's> {
    /// A full expression or a declaration. Control within an expression (`&&`, `?:`, and the statements of GNU's
    /// `({ ... })`) stays inside its step, except for jumps that leave it.
    Expression,
    /// One access, call or jump. The function tells the calls that never return.
    Access(&'s dyn Fn(&'a Expr) -> bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Plain,
    Shared,
    Local,
}

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub place: &'a Expr,
    /// The barrier's call, the assignment, or for a plain read the place itself.
    pub whole: &'a Expr,
    /// What a simple assignment stores.
    pub value: Option<&'a Expr>,
    pub write: bool,
    pub barrier: Barrier,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Join,
    /// At the coarse grain, all that is evaluated.
    Whole(Action<'a>),
    /// One way out of a branch. `other` is the step that starts the other way.
    Assume {
        condition: &'a Expr,
        holds: Option<bool>,
        other: usize,
    },
    Access(Access<'a>),
    Declare(VariableId, Option<&'a Expr>),
    /// Any call but a barrier, after its arguments.
    Call(&'a Expr),
    /// A jump, and the token at which it lands.
    Jump(&'a Stmt, u32),
    Unreadable,
}

pub struct Graph<'a> {
    pub steps: Vec<Step<'a>>,
    pub next: Vec<Vec<usize>>,
    pub previous: Vec<Vec<usize>>,
    /// The first step of each statement, by its first token, and the step at its end.
    pub statements: HashMap<u32, (usize, usize)>,
    /// The heads of the loops that no condition ends.
    pub endless: Vec<usize>,
}

pub const ENTRY: usize = 0;
pub const EXIT: usize = 1;

/// The nodes that `starts` lead to, themselves included. Edges are followed only from nodes that `pass`.
pub fn spread(
    edges: &[Vec<usize>],
    starts: impl IntoIterator<Item = usize>,
    pass: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let (mut seen, mut waiting) = (vec![false; edges.len()], Vec::from_iter(starts));
    while let Some(at) = waiting.pop() {
        if !std::mem::replace(&mut seen[at], true) && pass(at) {
            waiting.extend(&edges[at]);
        }
    }
    seen
}

pub fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut back = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| back[to].push(from));
    }
    back
}

pub fn is_place(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Variable(_) | ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Deref(_))
}

impl<'a> Step<'a> {
    pub fn call(self) -> Option<&'a Expr> {
        if let Step::Call(call) = self { Some(call) } else { None }
    }

    pub fn access(self) -> Option<Access<'a>> {
        if let Step::Access(access) = self { Some(access) } else { None }
    }

    pub fn intrinsic(self) -> Option<Intrinsic> {
        Intrinsic::of(self.call()?).map(|found| found.0)
    }

    /// The call or the access.
    pub fn expr(self) -> Option<&'a Expr> {
        self.call().or(self.access().map(|access| access.whole))
    }
}

impl<'a> Graph<'a> {
    pub fn new(function: &'a Function, grain: Grain<'a, '_>) -> Graph<'a> {
        let graph = Graph {
            steps: Vec::new(),
            next: Vec::new(),
            previous: Vec::new(),
            statements: Default::default(),
            endless: Vec::new(),
        };
        let mut builder = Builder { graph, grain, at: ENTRY, labels: HashMap::default(), targets: Targets::default() };
        builder.detached();
        builder.detached();
        Node::Stmt(&function.body).each_stmt(&mut |stmt| {
            if let StmtKind::Label(name, _) = stmt.kind {
                let step = builder.detached();
                builder.labels.insert(name, (step, stmt.tokens.start));
            }
        });
        builder.statement(&function.body);
        builder.enter(EXIT);
        builder.graph.previous = reversed(&builder.graph.next);
        builder.graph
    }
}

/// A step that is jumped to, and its token.
type Target = (usize, u32);

#[derive(Clone, Copy, Default)]
struct Targets<'a> {
    on_break: Option<Target>,
    on_continue: Option<Target>,
    switch: Option<(usize, &'a Expr)>,
    has_default: bool,
}

struct Builder<'a, 's> {
    graph: Graph<'a>,
    grain: Grain<'a, 's>,
    /// The step that the next one follows.
    at: usize,
    labels: HashMap<Ustr, Target>,
    targets: Targets<'a>,
}

impl<'a> Builder<'a, '_> {
    fn detached(&mut self) -> usize {
        self.graph.steps.push(Step::Join);
        self.graph.next.push(Vec::new());
        self.graph.steps.len() - 1
    }

    fn enter(&mut self, step: usize) {
        self.graph.next[self.at].push(step);
        self.at = step;
    }

    fn add(&mut self, step: Step<'a>) {
        let id = self.detached();
        self.graph.steps[id] = step;
        self.enter(id);
    }

    fn jump(&mut self, stmt: &'a Stmt, target: Option<Target>) {
        let (step, lands) = target.unwrap_or((EXIT, u32::MAX));
        self.add(Step::Jump(stmt, lands));
        self.enter(step);
        self.at = self.detached();
    }

    fn is_coarse(&self) -> bool {
        matches!(self.grain, Grain::Expression)
    }

    /// Adds the statements of each `({ ... })` in `expr` as an optional detour, so that their jumps and loops are in the graph.
    fn detours(&mut self, expr: &'a Expr) {
        if let ExprKind::Statements(block) = &expr.kind {
            let (from, join) = (self.at, self.detached());
            self.statement(block);
            self.enter(join);
            return self.graph.next[from].push(join);
        }
        Node::Expr(expr).children(&mut |child| {
            if let Node::Expr(child) = child {
                self.detours(child);
            }
        });
    }

    fn may_jump_anywhere(&mut self) {
        let mut labels = Vec::from_iter(self.labels.values().map(|label| label.0));
        labels.sort_unstable();
        self.graph.next[self.at].extend(labels);
    }

    fn branch(&mut self, condition: &'a Expr, yes: usize, no: usize) {
        match &condition.kind {
            _ if self.is_coarse() => {
                self.value(condition);
                self.graph.next[self.at].extend([yes, no]);
            }
            ExprKind::Int(value) => self.enter(if *value != 0 { yes } else { no }),
            ExprKind::Unary(UnaryOp::Not, inner) => self.branch(inner, no, yes),
            ExprKind::Binary(op, left, right) if op.is_logical() => {
                let second = self.detached();
                if *op == BinaryOp::And {
                    self.branch(left, second, no)
                } else {
                    self.branch(left, yes, second)
                }
                self.at = second;
                self.branch(right, yes, no);
            }
            _ => {
                self.value(condition);
                let (test, first) = (self.at, self.graph.steps.len());
                for (holds, other, target) in [(true, first + 1, yes), (false, first, no)] {
                    self.at = test;
                    self.add(Step::Assume { condition, holds: Some(holds), other });
                    self.enter(target);
                }
            }
        }
    }

    fn choice(&mut self, condition: &'a Expr, yes: Option<Node<'a>>, no: Option<Node<'a>>) {
        let [first, second, after] = [(); 3].map(|()| self.detached());
        self.branch(condition, first, second);
        for (start, arm) in [(first, yes), (second, no)] {
            self.at = start;
            arm.into_iter().for_each(|arm| self.node(arm));
            self.enter(after);
        }
    }

    fn node(&mut self, node: Node<'a>) {
        match node {
            Node::Stmt(stmt) => self.statement(stmt),
            Node::Expr(expr) => self.value(expr),
        }
    }

    /// Adds what finding a place takes, without touching the place.
    fn address(&mut self, place: &'a Expr) {
        match &place.kind {
            ExprKind::Member { base, arrow: false, .. } => self.address(base),
            _ if is_place(place) => Node::Expr(place).children(&mut |child| self.node(child)),
            _ => self.value(place),
        }
    }

    fn read(&mut self, place: &'a Expr, whole: &'a Expr, barrier: Barrier) {
        self.add(Step::Access(Access { place, whole, value: None, write: false, barrier }));
    }

    fn assignment(&mut self, assignment: &'a Expr, whole: &'a Expr, barrier: Barrier) {
        let Some(place) = assignment.assigned() else { return self.value(assignment) };
        self.address(place);
        let mut value = None;
        if let ExprKind::Assign { op, value: operand, .. } = &assignment.kind {
            self.value(operand);
            value = op.is_none().then_some(&**operand);
        }
        if value.is_none() {
            self.read(place, whole, barrier);
        }
        self.add(Step::Access(Access { place, whole, value, write: true, barrier }));
    }

    fn value(&mut self, expr: &'a Expr) {
        if self.is_coarse() {
            self.detours(expr);
            return self.add(Step::Whole(Action::Evaluate(expr)));
        }
        match (&expr.kind, Intrinsic::of(expr)) {
            (_, Some((Intrinsic::Read, [place]))) => {
                self.address(place);
                self.read(place, expr, Barrier::Shared);
            }
            (_, Some((Intrinsic::Write, [assignment]))) => self.assignment(assignment, expr, Barrier::Shared),
            (_, Some((Intrinsic::LocalWrite, [assignment]))) => self.assignment(assignment, expr, Barrier::Local),
            (ExprKind::Assign { .. } | ExprKind::Step { .. }, _) => self.assignment(expr, expr, Barrier::Plain),
            (ExprKind::AddressOf(place), _) => self.address(place),
            (ExprKind::Binary(op, ..), _) if op.is_logical() => self.choice(expr, None, None),
            (ExprKind::Conditional { condition, yes, no }, _) => {
                self.choice(condition, yes.as_deref().map(Node::Expr), Some(Node::Expr(no)));
            }
            _ if is_place(expr) => {
                self.address(expr);
                if !expr.ty.is_array() && !expr.ty.is_function() {
                    self.read(expr, expr, Barrier::Plain);
                }
            }
            (kind, _) => {
                Node::Expr(expr).children(&mut |child| self.node(child));
                if matches!(kind, ExprKind::Unknown(..) | ExprKind::NextArgument(_)) {
                    self.add(Step::Unreadable);
                } else if matches!(kind, ExprKind::Call { .. }) {
                    self.add(Step::Call(expr));
                    if matches!(self.grain, Grain::Access(stops) if stops(expr)) {
                        self.at = self.detached();
                    }
                }
            }
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        self.add(Step::Join);
        let first = self.at;
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Expr(_) | StmtKind::Block(_) => {
                Node::Stmt(stmt).children(&mut |child| self.node(child));
            }
            StmtKind::Declare(declarations) if self.is_coarse() => {
                for declaration in declarations {
                    declaration.initializer.iter().for_each(|value| self.detours(value));
                    self.add(Step::Whole(Action::Declare(declaration)));
                }
            }
            StmtKind::Declare(declarations) => {
                for declaration in declarations {
                    declaration.lengths.iter().for_each(|length| self.value(length));
                    declaration.initializer.iter().for_each(|value| self.value(value));
                    if let Some(id) = declaration.variable {
                        self.add(Step::Declare(id, declaration.initializer.as_ref()));
                    }
                }
            }
            StmtKind::If { condition, yes, no } => {
                self.choice(condition, Some(Node::Stmt(yes)), no.as_deref().map(Node::Stmt));
            }
            StmtKind::Loop(found) => self.repeat(found),
            StmtKind::Switch { value, body } => self.switch(value, body),
            StmtKind::Case { is_default, body } => {
                let start = self.at;
                self.targets.has_default |= is_default;
                self.dispatch(start);
                self.statement(body);
            }
            StmtKind::Label(name, body) => {
                self.enter(self.labels[name].0);
                self.statement(body);
            }
            StmtKind::Goto(name) => self.jump(stmt, self.labels.get(name).copied()),
            StmtKind::ComputedGoto(target) => {
                self.value(target);
                self.add(Step::Unreadable);
                self.may_jump_anywhere();
                self.at = self.detached();
            }
            StmtKind::Break => self.jump(stmt, self.targets.on_break),
            StmtKind::Continue => self.jump(stmt, self.targets.on_continue),
            StmtKind::Return(value) => {
                value.iter().for_each(|value| self.value(value));
                self.jump(stmt, None);
            }
            StmtKind::Unreadable(..) if self.is_coarse() => {
                self.add(Step::Whole(Action::Unreadable(stmt)));
                self.may_jump_anywhere();
            }
            StmtKind::Unreadable(..) => self.add(Step::Unreadable),
        }
        if !self.is_coarse() {
            self.add(Step::Join);
        }
        self.graph.statements.insert(stmt.tokens.start, (first, self.at));
    }

    /// Links the innermost switch to one of its targets, and goes on from there.
    fn dispatch(&mut self, target: usize) {
        if let Some((test, condition)) = self.targets.switch {
            self.at = test;
            self.add(Step::Assume { condition, holds: None, other: test });
            self.enter(target);
        }
    }

    fn switch(&mut self, value: &'a Expr, body: &'a Stmt) {
        self.value(value);
        let (after, outer) = (self.detached(), self.targets);
        let (on_break, switch) = (Some((after, body.tokens.end)), Some((self.at, value)));
        self.targets = Targets { on_break, switch, has_default: false, ..outer };
        self.at = self.detached();
        self.statement(body);
        self.enter(after);
        if !self.targets.has_default {
            self.dispatch(after);
        }
        self.targets = outer;
    }

    fn repeat(&mut self, found: &'a Loop) {
        found.init.iter().for_each(|init| self.statement(init));
        let [head, top, next, after] = [(); 4].map(|()| self.detached());
        self.enter(if found.kind == LoopKind::Do { top } else { head });
        self.at = head;
        if found.condition.as_ref().is_none_or(|condition| condition.constant().is_some_and(|value| value != 0)) {
            self.graph.endless.push(head);
        }
        match &found.condition {
            Some(condition) if self.is_coarse() && condition.constant().is_some() => {
                self.value(condition);
                self.enter(if condition.constant() == Some(0) { after } else { top });
            }
            Some(condition) => self.branch(condition, top, after),
            None => self.enter(top),
        }
        let outer = self.targets;
        self.targets.on_break = Some((after, found.tokens.end));
        self.targets.on_continue = Some((next, found.tokens.start));
        self.at = top;
        self.statement(&found.body);
        (self.targets.on_break, self.targets.on_continue) = (outer.on_break, outer.on_continue);
        self.enter(next);
        found.step.iter().for_each(|step| self.value(step));
        self.enter(head);
        self.at = after;
    }
}
