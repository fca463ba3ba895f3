//! Proves that a block was allocated by the running attempt, and that only one pointer knows it so far.
//!
//! Such memory is captured (Dragojević, Ni and Adl-Tabatabai, 2009). No other thread can reach it, and an abort frees
//! it, so a write to it needs neither a lock nor an undo.

use parlens_syntax::control::{Access, Barrier, ENTRY, Step, spread};
use parlens_syntax::ir::{Expr, ExprKind, StmtKind, UnaryOp, VariableId};
use parlens_syntax::{Intrinsic, Node};

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, pointer_of};
use crate::facts::ids::Callee;

/// How many calls a block is followed through.
const REACH: u32 = 4;

pub(crate) struct Capture<'c, 'p, 'a> {
    pub facts: &'c Transactions<'p, 'a>,
    /// Whether the attempt goes on through a step.
    pub is_inside: &'c dyn Fn(&Body<'a>, usize) -> bool,
    /// Whether a call gives a block that an abort frees.
    pub allocates: &'c dyn Fn(&Body<'a>, &Expr) -> bool,
}

/// Whether a read of a pointer only tests it, or leads to an access.
fn is_spent(body: &Body, read: &Expr) -> bool {
    let is_it = |expr: &Expr| std::ptr::eq(expr, read);
    let tests = |expr: &Expr| match &expr.kind {
        ExprKind::Unary(UnaryOp::Not, operand) => is_it(operand),
        ExprKind::Binary(op, left, right) => op.gives_truth() && (is_it(left) || is_it(right)),
        _ => false,
    };
    Node::Stmt(&body.function.body).any_expr(&tests)
        || body.steps().any(|(_, step)| match step {
            Step::Access(access) => pointer_of(access.place).is_some_and(is_it),
            Step::Assume { condition, .. } => is_it(condition),
            _ => false,
        })
}

impl<'a> Capture<'_, '_, 'a> {
    /// Whether the write at a step goes to captured memory. A runtime may hold an earlier barrier's write back until
    /// the commit, so none may have touched the place.
    pub fn holds(&self, body: &Body<'a>, at: usize, write: Access<'a>) -> bool {
        let clashes = |other: &Expr| {
            !std::ptr::eq(other, write.place)
                && self.facts.footprint(body, other).meets(&self.facts.footprint(body, write.place))
        };
        write.write && pointer_of(write.place).is_some_and(|pointer| self.pointer(body, at, pointer, &clashes, REACH))
    }

    /// Whether `value`, which is used at a step, is null or leads to captured memory.
    fn value(&self, body: &Body<'a>, at: usize, value: &Expr, reach: u32) -> bool {
        let value = value.without_casts();
        match self.facts.program.target(body.id.unit, value) {
            _ if value.constant() == Some(0) || (self.allocates)(body, value) => true,
            _ if reach == 0 => false,
            Some(Callee::Defined(id)) => {
                let callee = self.facts.body(id);
                let is_other = |node: Node| match node {
                    Node::Stmt(stmt) => match (&stmt.kind, callee.graph.statements.get(&stmt.tokens.start)) {
                        (StmtKind::Return(Some(result)), Some(steps)) => {
                            !self.value(&callee, steps.0, result, reach - 1)
                        }
                        (kind, _) => matches!(kind, StmtKind::Return(_)),
                    },
                    Node::Expr(_) => false,
                };
                !callee.is_partial()
                    && callee.layout.regions.is_empty()
                    && !self.facts.aside(&callee, callee.function.tokens).acts()
                    && !Node::Stmt(&callee.function.body).any(&is_other)
            }
            _ => self.pointer(body, at, value, &|_| true, reach - 1),
        }
    }

    fn is_passed(&self, body: &Body<'a>, id: VariableId, reach: u32) -> bool {
        let Some(index) = body.parameter(id).filter(|_| self.facts.has_only_known_callers(body.id)) else {
            return false;
        };
        !self.facts.is_named_aside(body.id.unit, &body.function.name)
            && self.facts.callers(body.id).iter().all(|&(caller, call)| {
                let caller = self.facts.body(caller);
                let step = caller.steps().find(|step| step.1.call().is_some_and(|own| std::ptr::eq(own, call)));
                step.zip(argument(call, index)).is_some_and(|(step, value)| {
                    (self.is_inside)(&caller, step.0) && self.value(&caller, step.0, value, reach)
                })
            })
    }

    /// Follows a pointer variable back from its use at a step, to every place that sets it.
    fn pointer(&self, body: &Body<'a>, at: usize, used: &Expr, clashes: &dyn Fn(&Expr) -> bool, reach: u32) -> bool {
        let is_plain = |&id: &VariableId| {
            body.unit.variable(id).is_register()
                && !body.is_partial()
                && !self.facts.is_shared_by_team(body, id, used.anchor)
                && self.facts.mention_aside(body, id).is_none()
        };
        let Some(id) = used.variable().filter(is_plain) else { return false };
        let sets = |own: usize| match body.step(own) {
            Step::Declare(declared, _) => declared == id,
            step => step.access().is_some_and(|access| access.write && access.place.variable() == Some(id)),
        };
        let before = spread(&body.graph.previous, body.graph.previous[at].iter().copied(), |own| !sets(own));
        let is_new = |own, value: Option<&Expr>| {
            value.is_some_and(|value| value.without_casts().variable().is_none() && self.value(body, own, value, reach))
        };
        // A use in a loop is also an earlier one.
        let is_this = |place: &Expr| std::ptr::eq(place, used) && !before[at];
        body.steps().filter(|step| before[step.0]).all(|(own, step)| match step {
            _ if own == ENTRY => self.is_passed(body, id, reach),
            _ if !(self.is_inside)(body, own) => false,
            Step::Declare(_, value) if sets(own) => is_new(own, value),
            Step::Access(access) if sets(own) => {
                is_new(own, access.value) && super::fitness::is_discarded(body, access.whole)
            }
            Step::Access(Access { place, .. }) if place.variable() == Some(id) => {
                is_this(place) || is_spent(body, place)
            }
            Step::Access(Access { place, barrier: Barrier::Shared, .. }) => {
                pointer_of(place).and_then(Expr::variable) != Some(id) || !clashes(place)
            }
            _ => true,
        })
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Whether the write at a step goes to a block from `TM_MALLOC` that its attempt has not yet handed on.
    pub fn is_captured(&self, body: &Body<'a>, at: usize, write: Access<'a>) -> bool {
        let is_inside = |body: &Body<'a>, at| {
            !matches!(body.step(at).intrinsic(), Some(Intrinsic::Begin | Intrinsic::BeginReadOnly | Intrinsic::End))
        };
        let allocates = |_: &Body<'a>, call: &Expr| matches!(Intrinsic::of(call), Some((Intrinsic::Malloc, _)));
        Capture { facts: self, is_inside: &is_inside, allocates: &allocates }.holds(body, at, write)
    }
}
