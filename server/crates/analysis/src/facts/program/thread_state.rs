//! The state that each thread has for itself, and the places where a program depends on it.
//!
//! `errno`, the floating-point environment and the locale of a loop's other threads are not the first
//! thread's. Nor do those threads exist in the child of a `fork`, where libgomp then waits for ever.

use parlens_syntax::flow::{FlowGraph, NodeId};
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Node, TokenKind, Unit};
use rustc_hash::FxHashSet;

use super::Program;
use super::kept::{CallSite, Question, Role};
use super::liveness::evaluated;
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::library::{Effect, HiddenState};
use crate::facts::shape::{loops_in, mentions, same};

pub(super) fn role(unit: &Unit, call: &Expr) -> Option<Role> {
    let (name, arguments) = call.direct_call()?;
    let prints_errno = |format: &Expr| {
        let parts = unit.slice(format.tokens).iter().filter(|part| part.kind == TokenKind::String);
        matches!(format.kind, ExprKind::String) && parts.into_iter().any(|part| part.text.contains("%m"))
    };
    Some(match name.as_str() {
        "__errno_location" | "perror" | "err" | "verr" | "warn" | "vwarn" => Role::Errno,
        "fetestexcept"
        | "fegetexceptflag"
        | "fegetenv"
        | "feholdexcept"
        | "feupdateenv"
        | "fesetenv"
        | "fesetround"
        | "feenableexcept"
        | "fesetmode"
        | "_mm_setcsr"
        | "_mm_getcsr"
        | "__builtin_ia32_ldmxcsr"
        | "__builtin_ia32_stmxcsr" => Role::FloatingPoint,
        // The mask only says whether a fault ends the run.
        name if name.ends_with("_EXCEPTION_MASK") => return None,
        name if name.starts_with("_MM_SET_") || name.starts_with("_MM_GET_") => Role::FloatingPoint,
        "uselocale" => Role::Locale,
        "fork" | "daemon" | "forkpty" => Role::Fork,
        name if (name.contains("printf") || name == "syslog") && arguments.iter().any(prints_errno) => Role::Errno,
        _ => return None,
    })
}

fn is_errno(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Deref(call) if call.direct_call().is_some_and(|call| call.0 == "__errno_location"))
}

fn sets_errno(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Assign { op: None, target, value }
        if is_errno(target) && !Node::Expr(value).any_expr(&is_errno))
}

/// The nodes of a function's graph that evaluate the token.
fn nodes_at(graph: &FlowGraph, token: u32) -> Vec<NodeId> {
    let holds = |at: &NodeId| evaluated(graph.node(*at).action).is_some_and(|expr| expr.tokens.contains(token));
    (0..graph.nodes.len()).map(NodeId).filter(holds).collect()
}

impl<'a> Program<'a> {
    /// Whether `a` may be a part of the executable that `b` is in.
    pub(super) fn may_link(&self, a: UnitId, b: UnitId) -> bool {
        match (&self.members[a.0].linked_as, &self.members[b.0].linked_as) {
            (Some(own), Some(other)) => own == other,
            // A file that the build did not compile can only have come in as a library.
            (None, Some(_)) if !self.is_called_into(a) => false,
            _ => a == b || !(self.has_main(a) && self.has_main(b)),
        }
    }

    /// Whether a call may fail and say why in `errno`.
    fn reports_failure(&self, unit: UnitId, expr: &Expr) -> bool {
        match self.target(unit, expr) {
            Some(Callee::Library(Effect::Hidden(HiddenState::Other))) => {
                role(self.unit(unit), expr) != Some(Role::Errno)
            }
            Some(Callee::Library(effect)) => {
                matches!(effect, Effect::Hidden(_) | Effect::Allocate | Effect::Reallocate | Effect::Lock)
            }
            callee => callee == Some(Callee::Unlisted),
        }
    }

    /// Whether a use of `errno` runs only after a test of a call that has just set it, as in `if (!fopen(...))`.
    fn follows_failure(&self, (holder, read): CallSite<'a>) -> bool {
        let body = Node::Stmt(&self.function(holder).body);
        let fails = |expr: &Expr| self.reports_failure(holder.unit, expr.without_casts());
        let holds_result = |condition: &Expr, node: Node| match node {
            Node::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) => {
                fails(value) && Node::Expr(condition).any_expr(&|part| same(part, target))
            }
            Node::Stmt(Stmt { kind: StmtKind::Declare(all), .. }) => all.iter().any(|one| {
                one.initializer.as_ref().is_some_and(fails)
                    && one.variable.is_some_and(|id| mentions(Node::Expr(condition), id))
            }),
            _ => false,
        };
        body.any(&|node| {
            let (condition, yes, no) = match node {
                Node::Stmt(Stmt { kind: StmtKind::If { condition, yes, no }, .. }) => {
                    (condition, Some(yes.tokens), no.as_ref().map(|no| no.tokens))
                }
                Node::Expr(Expr { kind: ExprKind::Binary(BinaryOp::And, left, right), .. }) => {
                    (&**left, Some(right.tokens), None)
                }
                Node::Expr(Expr { kind: ExprKind::Binary(BinaryOp::Or, left, right), .. }) => {
                    (&**left, None, Some(right.tokens))
                }
                _ => return false,
            };
            let tests_success = condition.ty.is_pointer()
                || matches!(condition.kind, ExprKind::Binary(BinaryOp::Greater | BinaryOp::GreaterEqual, ..));
            (if tests_success { no } else { yes }).is_some_and(|failed| failed.contains(read.anchor))
                && (Node::Expr(condition).any_expr(&fails) || body.any(&|other| holds_result(condition, other)))
        })
    }

    /// Searches back from nodes of a function, and on through its callers, for an expression that `is_source`.
    /// `carries` tells whether the search goes on before a call, and `ends` stops it at an expression.
    fn comes_after(
        &self,
        start: (FunctionId, Vec<NodeId>),
        is_source: &dyn Fn(FunctionId, &Expr) -> bool,
        carries: &dyn Fn(CallSite<'a>) -> bool,
        ends: &dyn Fn(&Expr) -> bool,
    ) -> bool {
        let (mut searches, mut seen) = (vec![start], FxHashSet::default());
        while let Some((function, mut waiting)) = searches.pop() {
            let graph = self.flow(function);
            while let Some(at) = waiting.pop() {
                match evaluated(graph.node(at).action) {
                    _ if !seen.insert((function, at)) => {}
                    Some(expr) if ends(expr) => {}
                    Some(expr) if is_source(function, expr) => return true,
                    _ if at == FlowGraph::ENTRY => searches.extend(
                        (self.possible_calls_of(function).filter(|&site| carries(site)))
                            .map(|(caller, call)| (caller, nodes_at(&self.flow(caller), call.anchor))),
                    ),
                    _ => waiting.extend(&graph.node(at).predecessors),
                }
            }
        }
        false
    }

    /// Whether this use of `errno` may see what a loop of `writer` left there.
    fn sees_errno(&self, read: CallSite<'a>, writer: FunctionId) -> bool {
        let (loops, ancestry) = (loops_in(self.function(writer)), self.ancestry_of(writer));
        let is_source = |function: FunctionId, expr: &Expr| {
            (function == writer && loops.iter().any(|(_, found)| found.tokens.contains(expr.anchor)))
                || self.may_run(function.unit, expr, &ancestry)
        };
        let start = (read.0, nodes_at(&self.flow(read.0), read.1.anchor));
        self.comes_after(start, &is_source, &|call| !self.follows_failure(call), &sets_errno)
    }

    /// Whether a loop of `function` may run after this `fork`, or before one that the program's own OpenMP follows.
    fn meets_fork(&self, fork: CallSite<'a>, function: FunctionId) -> bool {
        let (graph, ancestry) = (self.flow(function), self.ancestry(vec![fork.0]));
        let is_source = |holder: FunctionId, expr: &Expr| {
            (holder == fork.0 && expr.tokens.contains(fork.1.anchor)) || self.may_run(holder.unit, expr, &ancestry)
        };
        let ends = loops_in(self.function(function)).into_iter().filter_map(|(_, found)| graph.ends(found));
        let mut company = self.units().filter(|&unit| self.may_link(unit, function.unit));
        self.comes_after((function, ends.map(|ends| ends.before).collect()), &is_source, &|_| true, &|_| false)
            || company.any(|unit| self.unit(unit).pragmas.iter().any(|pragma| pragma.is_openmp()))
    }

    fn find_dependant(&self, role: Role, function: FunctionId) -> Option<CallSite<'a>> {
        let clears = |(holder, read): CallSite| {
            let is_constant =
                |expr: &Expr| matches!(&expr.kind, ExprKind::Assign { value, .. } if value.constant().is_some());
            Node::Stmt(&self.function(holder).body)
                .any_expr(&|expr| sets_errno(expr) && is_constant(expr) && expr.anchor < read.anchor)
        };
        let listed_as = match role {
            Role::ClearedErrno => Role::Errno,
            Role::ExceptionFlags => Role::FloatingPoint,
            own => own,
        };
        let sites = self.calls().stateful.iter().filter(|one| one.0 == listed_as).map(|one| one.1);
        sites.filter(|site| self.may_link(site.0.unit, function.unit)).find(|&site| match role {
            Role::FloatingPoint | Role::Locale => true,
            Role::ExceptionFlags => site.1.direct_call().is_some_and(|call| {
                ["fetestexcept", "fegetexceptflag", "_MM_GET_EXCEPTION_STATE"].contains(&call.0.as_str())
            }),
            Role::Fork => self.meets_fork(site, function),
            Role::Errno | Role::ClearedErrno => {
                let reports = || {
                    *self
                        .failure_reports
                        .borrow_mut()
                        .entry((site.0, site.1.anchor))
                        .or_insert_with(|| self.follows_failure(site))
                };
                !reports() && (role == Role::Errno || clears(site)) && self.sees_errno(site, function)
            }
        })
    }

    /// A call elsewhere that would go otherwise if the loops of `function` used this state on other threads.
    pub(crate) fn dependant(&self, role: Role, function: FunctionId) -> Option<CallSite<'a>> {
        self.note(Question::Dependant(role, function));
        if let Some(&known) = self.dependants.borrow().get(&(role, function)) {
            return known;
        }
        let found = self.find_dependant(role, function);
        self.dependants.borrow_mut().insert((role, function), found);
        found
    }
}
