//! Which code runs beside other threads, and which runs while one thread is alone.
//!
//! Code is alone before the first `pthread_create`, after the last `pthread_join`, and outside OpenMP
//! constructs. A function whose address is taken counts as thread code.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, Loop, StmtKind};

use super::body::Body;
use super::catalogue::Transactions;
use super::variants::Mention;
use crate::facts::ids::{Callee, FunctionId, Symbol};
use crate::facts::library::{Effect, HiddenState};
use crate::facts::openmp;
use parlens_syntax::control::Access;

/// The loops around a token, outermost first.
pub(crate) fn loops_around<'a>(body: &Body<'a>, token: u32) -> Vec<&'a Loop> {
    let mut loops = Vec::new();
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| match &stmt.kind {
        StmtKind::Loop(found) if found.tokens.contains(token) => loops.push(&**found),
        _ => {}
    });
    loops
}

/// How many OpenMP teams are started around a token.
pub(crate) fn teams_around(body: &Body, token: u32) -> usize {
    let constructs = openmp::constructs(body.unit, &body.function.body);
    constructs.iter().filter(|(directive, stmt)| directive.is("parallel") && stmt.tokens.contains(token)).count()
}

impl<'a> Transactions<'_, 'a> {
    /// The calls in a function that lead to one that is `wanted`.
    fn calls_reaching(&self, body: &Body<'a>, wanted: &dyn Fn(FunctionId, &Expr) -> bool) -> Vec<&'a Expr> {
        let has = |id| Node::Stmt(&self.program.function(id).body).any_expr(&|expr| wanted(id, expr));
        let reaches = |call: &&'a Expr| {
            wanted(body.id, call) || self.program.reachable(body.id.unit, Node::Expr(call)).into_iter().any(has)
        };
        body.steps().filter_map(|step| step.1.call()).filter(reaches).collect()
    }

    /// Whether the program may give a function to one that it does not define, as it does to start a thread.
    pub fn is_lent_to_library(&self, id: FunctionId) -> bool {
        let lent = self.lent.get_or_init(|| {
            let mut lent = rustc_hash::FxHashSet::default();
            for from in self.program.functions() {
                Node::Stmt(&self.program.function(from).body).each_expr(&mut |call| {
                    let is_foreign =
                        |own: &(_, _)| !matches!(self.program.callee(from.unit, own.0), Callee::Defined(_));
                    let arguments = call.direct_call().filter(is_foreign).map_or(&[][..], |own| own.1);
                    lent.extend(arguments.iter().flat_map(|value| self.functions_in(from, value)));
                });
            }
            lent
        });
        lent.contains(&id)
    }

    /// Whether a call may start a thread. Any function out of sight may, if it is given code to run.
    fn may_spawn(&self, from: FunctionId, call: &Expr) -> bool {
        let Some((_, arguments)) = call.direct_call() else { return false };
        let is_code = |value: &Expr| value.without_casts().ty.decayed().target().is_some_and(|to| to.is_function());
        arguments.iter().any(is_code)
            && match self.program.target(from.unit, call) {
                Some(Callee::Defined(_)) => false,
                Some(Callee::Library(effect)) => effect == Effect::Hidden(HiddenState::Threads),
                _ => self.library_name(from, call) != "bsearch",
            }
    }

    /// Whether the threads of a team only read a local that they share.
    pub fn is_fixed_for_team(&self, body: &Body<'a>, place: &Expr) -> bool {
        place.container().is_some_and(|id| {
            let inside = |value: Access| {
                value.write && value.place.container() == Some(id) && teams_around(body, value.whole.anchor) > 0
            };
            body.unit.variable(id).is_register()
                && !body.steps().filter_map(|step| step.1.access()).any(inside)
                && self.is_shared_by_team(body, id, place.anchor)
                && teams_around(body, place.anchor) > 0
        })
    }

    /// Whether no other thread runs while the code at this token does.
    pub fn is_alone(&self, body: &Body<'a>, token: u32) -> bool {
        self.is_alone_within(body, token, 4)
    }

    fn is_alone_within(&self, body: &Body<'a>, token: u32, reach: u32) -> bool {
        let widened = |call: &Expr| loops_around(body, call.anchor).first().map_or(call.tokens, |outer| outer.tokens);
        let creates = self.calls_reaching(body, &|from, call| self.may_spawn(from, call));
        let before = creates.iter().all(|call| {
            token < widened(call).start
                || call.tokens.contains(token) && !self.may_spawn(body.id, call) && widened(call) == call.tokens
        });
        let joins = self
            .calls_reaching(body, &|from, call| ["pthread_join", "thrd_join"].contains(&self.library_name(from, call)));
        // A call that stands in a loop, or in a callee, counts for any number of threads.
        let count = |calls: &[&Expr]| {
            let is_single = |call: &&Expr| widened(call) == call.tokens && self.targets(body.id, call).is_empty();
            if calls.iter().all(is_single) { calls.len() } else { usize::MAX }
        };
        let after = count(&joins) >= count(&creates)
            && joins.last().is_some_and(|join| {
                widened(join).end <= token && creates.iter().all(|call| call.anchor <= join.anchor)
            });
        let called_alone = || {
            let alone =
                |&(id, call): &(FunctionId, &Expr)| self.is_alone_within(&self.body(id), call.anchor, reach - 1);
            reach > 0 && self.has_only_known_callers(body.id) && self.callers(body.id).iter().all(alone)
        };
        (before || after) && teams_around(body, token) == 0 && (body.function.name == "main" || called_alone())
    }

    /// Each access that names a variable with static storage on the way to its place.
    pub fn accesses_to(&self, symbol: Symbol) -> Vec<(FunctionId, usize, Access<'a>)> {
        let mut found = Vec::new();
        for id in self.program.functions() {
            let names = |variable| self.program.symbol(id.unit, variable) == symbol;
            if Node::Stmt(&self.program.function(id).body).any_expr(&|expr| expr.variable().is_some_and(names)) {
                let body = self.body(id);
                let accesses = body.steps().filter_map(|(at, step)| Some((id, at, step.access()?)));
                found.extend(accesses.filter(|found| found.2.place.root().is_some_and(names)));
            }
        }
        found
    }

    /// Whether a variable with static storage keeps its value for as long as several threads run.
    pub fn is_settled(&self, body: &Body<'a>, id: parlens_syntax::ir::VariableId) -> bool {
        let (variable, symbol) = (body.unit.variable(id), self.program.symbol(body.id.unit, id));
        let address = self.program.reach(symbol);
        let closed = matches!(symbol, Symbol::Internal(..)) || self.program.is_complete(body.id.unit);
        let lent = address.stored || !address.parameters_of.is_empty() || variable.address_taken;
        let harmless = |(function, at, access): (FunctionId, usize, Access)| {
            // A transaction's own write is no more settled for being made by the only thread.
            let is_early = || !self.body(function).layout.open[at] && !self.is_enclosed(function);
            !access.write
                || access.place.container().is_none()
                || self.is_alone(&self.body(function), access.whole.anchor) && is_early()
        };
        // A library call can write an array without any access showing it.
        let passed = || {
            self.program.functions().into_iter().any(|function| {
                let names = |value: &Expr| value.ty.is_array() || value.ty.is_pointer();
                let owns =
                    |value: &Expr| value.root().is_some_and(|id| self.program.symbol(function.unit, id) == symbol);
                Node::Stmt(&self.program.function(function).body).any_expr(&|call| {
                    matches!(&call.kind, parlens_syntax::ir::ExprKind::Call { arguments, .. }
                        if arguments.iter().any(|value| names(value) && owns(value)))
                })
            })
        };
        !variable.is_local()
            && !self.program.is_per_thread(body.id.unit, id)
            && (variable.ty.innermost_element().qualifiers.constant
                || (closed
                    && !lent
                    && self.mention_aside(body, id) < Some(Mention::Changes)
                    && (variable.ty.is_scalar() || !passed())
                    && self.accesses_to(symbol).into_iter().all(harmless)))
    }
}
