//! Finds the regions between a begin and its ends, and the paths on which they do not pair up.
//!
//! The search tracks the nesting depth and the few conditions that guard a begin or an end, so that
//! `if (c) TM_BEGIN(); ... if (c) TM_END();` is balanced (property simulation: Das, Lerner and Seigle, 2002).

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Function, StmtKind, UnaryOp, VariableId};
use parlens_syntax::{Node, Unit};
use rustc_hash::FxHashMap;

use parlens_syntax::control::{ENTRY, EXIT, Graph, Step, reversed, spread};

const DEPTH_LIMIT: u8 = 8;
const GUARD_LIMIT: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Boundary {
    Begin,
    End,
    /// A call that leaves the function for good, as `longjmp` does.
    Escape,
}

/// A step at which a path leaves its region open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Leak {
    pub step: usize,
    /// How many ends are missing there.
    pub depth: u8,
}

#[derive(Default)]
pub(crate) struct Region {
    pub begin: usize,
    /// The steps after the begin and before an end, in order.
    pub inside: Vec<usize>,
    pub ends: Vec<usize>,
    pub leaks: Vec<Leak>,
}

impl Region {
    pub fn holds(&self, step: usize) -> bool {
        self.inside.binary_search(&step).is_ok()
    }
}

pub(crate) struct Layout {
    pub regions: Vec<Region>,
    /// For each step, whether some path reaches it with a region open, and with none open.
    pub open: Vec<bool>,
    pub closed: Vec<bool>,
}

/// What is known before a step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    step: usize,
    begin: usize,
    depth: u8,
    guards: [Option<bool>; GUARD_LIMIT],
}

/// A condition in a form that its negation shares.
#[derive(PartialEq)]
struct Guard {
    text: String,
    variables: Vec<VariableId>,
    /// The variable, if the condition is that it is not zero.
    flag: Option<VariableId>,
}

/// The guard of a condition, and whether the condition holds when the guard does.
fn guard(unit: &Unit, condition: &Expr) -> Option<(Guard, bool)> {
    let (text, sense) = match &condition.kind {
        ExprKind::Binary(op @ (BinaryOp::Equal | BinaryOp::NotEqual), left, right)
            if right.without_casts().constant() == Some(0) =>
        {
            return guard(unit, left).map(|(guard, sense)| (guard, sense == (*op == BinaryOp::NotEqual)));
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() => {
            let sense = matches!(op, BinaryOp::Less | BinaryOp::Greater | BinaryOp::Equal);
            let op = if sense { *op } else { op.negated()? };
            (format!("{} {op:?} {}", unit.text(left.tokens), unit.text(right.tokens)), sense)
        }
        _ => (unit.text(condition.tokens), true),
    };
    let mut variables = Vec::new();
    Node::Expr(condition).each_expr(&mut |expr| variables.extend(expr.variable()));
    let changes = |expr: &Expr| matches!(expr.kind, ExprKind::Call { .. }) || expr.assigned().is_some();
    (!Node::Expr(condition).any_expr(&changes)).then(|| (Guard { text, variables, flag: condition.variable() }, sense))
}

/// The variable that a step tests against zero, and whether it finds it set.
pub(crate) fn tested_flag(unit: &Unit, step: Step) -> Option<(VariableId, bool)> {
    let Step::Assume { condition, holds: Some(holds), .. } = step else { return None };
    let (guard, sense) = guard(unit, condition)?;
    Some((guard.flag.filter(|&id| unit.variable(id).is_register())?, holds == sense))
}

fn add_guards(unit: &Unit, condition: &Expr, guards: &mut Vec<Guard>) {
    match &condition.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => add_guards(unit, inner, guards),
        ExprKind::Binary(op, left, right) if op.is_logical() => {
            add_guards(unit, left, guards);
            add_guards(unit, right, guards);
        }
        _ => guards.extend(guard(unit, condition).map(|found| found.0).filter(|found| !guards.contains(found))),
    }
}

struct Search<'s, 'a> {
    unit: &'a Unit,
    graph: &'s Graph<'a>,
    boundaries: Vec<Option<Boundary>>,
    guards: Vec<Guard>,
    /// Each jump that is known to leave a region open, after the region's begin.
    abandoned: Vec<(usize, usize)>,
    states: Vec<State>,
    next: Vec<Vec<usize>>,
}

impl Layout {
    pub fn new<'a>(
        unit: &'a Unit,
        function: &'a Function,
        graph: &Graph<'a>,
        boundary: &dyn Fn(&'a Expr) -> Option<Boundary>,
    ) -> Layout {
        let boundaries: Vec<_> = graph.steps.iter().map(|step| step.call().and_then(boundary)).collect();
        let mut guards = Vec::new();
        let balance = |stmt| {
            let mut balance = 0;
            Node::Stmt(stmt).each_expr(&mut |expr| match boundary(expr) {
                Some(Boundary::Begin) => balance += 1,
                Some(Boundary::End) => balance -= 1,
                _ => {}
            });
            balance
        };
        if boundaries.contains(&Some(Boundary::Begin)) {
            Node::Stmt(&function.body).each_stmt(&mut |stmt| match &stmt.kind {
                StmtKind::If { condition, .. } if balance(stmt) != 0 => add_guards(unit, condition, &mut guards),
                _ => {}
            });
        }
        guards.truncate(GUARD_LIMIT);
        let mut search =
            Search { unit, graph, boundaries, guards, abandoned: Vec::new(), states: Vec::new(), next: Vec::new() };
        search.explore();
        let mut layout = search.layout();
        // A jump that leaks counts as an end from then on, so that it hides no later transaction.
        loop {
            let leaks =
                layout.regions.iter().flat_map(|region| region.leaks.iter().map(|leak| (region.begin, leak.step)));
            let jumps =
                leaks.filter(|leak| matches!(graph.steps[leak.1], Step::Jump(..)) && !search.abandoned.contains(leak));
            let new: Vec<_> = jumps.collect();
            if new.is_empty() {
                return layout;
            }
            search.abandoned.extend(new);
            search.explore();
            layout = search.layout();
        }
    }
}

impl Search<'_, '_> {
    /// The region is open, and this step shows that it will never be ended.
    fn is_lost(&self, state: State) -> bool {
        let escapes = self.boundaries[state.step] == Some(Boundary::Escape);
        state.depth > 0
            && (state.step == EXIT
                || state.step == state.begin
                || state.depth > DEPTH_LIMIT
                || escapes
                || self.is_abandoned(state))
    }

    fn is_abandoned(&self, state: State) -> bool {
        self.abandoned.contains(&(state.begin, state.step))
    }

    fn commits(&self, state: State) -> bool {
        state.depth == 1 && self.boundaries[state.step] == Some(Boundary::End)
    }

    fn after(&self, mut state: State) -> Option<State> {
        match self.boundaries[state.step] {
            _ if self.is_abandoned(state) => (state.begin, state.depth) = (ENTRY, 0),
            _ if self.is_lost(state) => return None,
            Some(Boundary::Begin) if state.depth == 0 => (state.begin, state.depth) = (state.step, 1),
            Some(Boundary::Begin) => state.depth += 1,
            Some(Boundary::End) if state.depth > 1 => state.depth -= 1,
            Some(Boundary::End) => (state.begin, state.depth) = (ENTRY, 0),
            _ => {}
        }
        let (changed, value) = match self.graph.steps[state.step] {
            Step::Assume { condition, holds: Some(holds), .. } if !self.guards.is_empty() => {
                if let Some((found, sense)) = guard(self.unit, condition)
                    && let Some(at) = self.guards.iter().position(|known| *known == found)
                    && state.guards[at].replace(holds == sense) == Some(holds != sense)
                {
                    return None;
                }
                return Some(state);
            }
            Step::Access(access) if access.write => (access.place.root(), access.value),
            Step::Declare(id, value) => (Some(id), value),
            _ => return Some(state),
        };
        for (guard, known) in self.guards.iter().zip(&mut state.guards) {
            if changed.is_some_and(|id| guard.variables.contains(&id)) {
                let constant =
                    value.filter(|_| guard.flag == changed).and_then(|value| value.without_casts().constant());
                *known = constant.map(|value| value != 0);
            }
        }
        Some(state)
    }

    fn explore(&mut self) {
        self.states.clear();
        self.next.clear();
        self.states.push(State { step: ENTRY, begin: ENTRY, depth: 0, guards: [None; GUARD_LIMIT] });
        let mut ids = FxHashMap::default();
        while let Some(&state) = self.states.get(self.next.len()) {
            let mut next = Vec::new();
            if let Some(after) = self.after(state) {
                for &step in &self.graph.next[state.step] {
                    let onward = State { step, ..after };
                    next.push(*ids.entry(onward).or_insert_with(|| {
                        self.states.push(onward);
                        self.states.len() - 1
                    }));
                }
            }
            self.next.push(next);
        }
    }

    fn token(&self, step: usize) -> u32 {
        self.graph.steps[step].expr().map_or(0, |expr| expr.tokens.start)
    }

    fn layout(&self) -> Layout {
        let (states, previous) = (&self.states, reversed(&self.next));
        let leading_to = |wanted: &dyn Fn(State) -> bool| {
            spread(&previous, (0..states.len()).filter(|&id| wanted(states[id])), |id| states[id].depth > 0)
        };
        let (may_commit, may_leak) =
            (leading_to(&|state| self.commits(state)), leading_to(&|state| self.is_lost(state)));
        let count = self.graph.steps.len();
        let mut layout = Layout { regions: Vec::new(), open: vec![false; count], closed: vec![false; count] };
        for state in states {
            (if state.depth > 0 { &mut layout.open } else { &mut layout.closed })[state.step] = true;
        }
        for begin in (0..count).filter(|&step| self.boundaries[step] == Some(Boundary::Begin) && layout.closed[step]) {
            let ends = states.iter().filter(|&&state| state.begin == begin && self.commits(state));
            let extent = self.token(begin)..=ends.map(|end| self.token(end.step)).max().unwrap_or(u32::MAX - 1);
            // A path is blamed on its first jump out of the text, and followed no further.
            let leaks = |id: usize| {
                let leaves = matches!(self.graph.steps[states[id].step], Step::Jump(_, to) if !extent.contains(&to));
                self.is_lost(states[id]) || (leaves && may_leak[id] && !may_commit[id])
            };
            let starts = (0..states.len()).filter(|&id| states[id].step == begin && states[id].depth == 0);
            let starts = starts.flat_map(|id| self.next[id].iter().copied());
            let seen = spread(&self.next, starts, |id| !leaks(id) && !self.commits(states[id]));
            let mut region = Region { begin, ..Region::default() };
            for (id, state) in states.iter().enumerate().filter(|(id, _)| seen[*id]) {
                if leaks(id) {
                    region.leaks.push(Leak { step: state.step, depth: state.depth });
                } else if self.commits(*state) {
                    region.ends.push(state.step);
                } else {
                    region.inside.push(state.step);
                }
            }
            for steps in [&mut region.inside, &mut region.ends] {
                steps.sort_unstable();
                steps.dedup();
            }
            region.leaks.sort_unstable();
            region.leaks.dedup();
            layout.regions.push(region);
        }
        layout
    }
}
