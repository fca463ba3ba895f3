//! Tells whether an attempt that is going to abort can touch an address that no committed one would.
//!
//! It can where shared data decides the address, or whether the access runs: two threads then act on the same
//! value, and only one commits. A profile sees that only if they happen to collide.

use parlens_syntax::ir::{Expr, ExprKind, VariableId};
use parlens_syntax::{Intrinsic, Node};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::catalogue::Transactions;
use super::retry::lent;
use crate::facts::ids::FunctionId;
use parlens_syntax::control::{EXIT, Step, spread};

pub(crate) struct Speculation<'s, 'p, 'a> {
    pub facts: &'s Transactions<'p, 'a>,
    /// The barriers whose data is taken to be one thread's, by their functions and tokens.
    pub unshared: &'s [(FunctionId, u32)],
}

impl<'a> Speculation<'_, '_, 'a> {
    fn reads_shared(&self, from: FunctionId, call: &Expr) -> bool {
        let is_read = |id, call: &Expr| {
            matches!(Intrinsic::of(call), Some((Intrinsic::Read, _))) && !self.unshared.contains(&(id, call.anchor))
                || matches!(call.kind, ExprKind::Call { .. }) && self.facts.is_unseen(id, call)
        };
        let below = self
            .facts
            .targets(from, call)
            .into_iter()
            .flat_map(|id| self.facts.program.closure(id).iter().collect::<Vec<_>>());
        is_read(from, call)
            || below
                .into_iter()
                .any(|id| Node::Stmt(&self.facts.program.function(id).body).any_expr(&|own| is_read(id, own)))
    }

    /// Whether the running attempt's reads can decide the step `at`, or one of `values` there.
    pub fn decides(
        &self,
        body: &Body<'a>,
        at: usize,
        values: &[&Expr],
        seen: &mut FxHashSet<(FunctionId, usize)>,
    ) -> bool {
        let is_called = self.facts.is_enclosed(body.id);
        let before = spread(&body.graph.previous, [at], |own| is_called || body.layout.open[own]);
        let steps = || body.steps().filter(|step| before[step.0] && (is_called || body.layout.open[step.0]));
        let (mut informed, mut branches) = (FxHashSet::<VariableId>::default(), Vec::<usize>::new());
        let is_informed = |expr: &Expr, informed: &FxHashSet<VariableId>| {
            Node::Expr(expr).any_expr(&|part| {
                part.variable().is_some_and(|id| informed.contains(&id)) || self.reads_shared(body.id, part)
            })
        };
        // A branch decides a step if one way can avoid it and the other leads to it.
        let is_decided = |step: usize, branches: &[usize]| {
            branches.iter().any(|&branch| {
                let Step::Assume { other, .. } = body.step(branch) else { return false };
                let is_inside = |own: usize| is_called || body.layout.open[own];
                let avoiding = spread(&body.graph.next, [branch], |own| own != step && is_inside(own));
                let leaves = |own: usize| own == EXIT || !is_inside(own) || body.graph.next[own].is_empty();
                (0..avoiding.len()).any(|own| avoiding[own] && leaves(own))
                    && spread(&body.graph.next, [other], is_inside)[step]
            })
        };
        loop {
            let known = informed.len() + branches.len();
            for (own, step) in steps() {
                let (changed, value) = match step {
                    Step::Assume { condition, .. } if !branches.contains(&own) && is_informed(condition, &informed) => {
                        branches.push(own);
                        continue;
                    }
                    Step::Declare(id, Some(value)) => (vec![id], value),
                    Step::Access(access) if access.write && own != at => {
                        (Vec::from_iter(access.place.root()), access.whole)
                    }
                    Step::Call(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) if own != at => {
                        (arguments.iter().filter_map(|argument| lent(argument)?.container()).collect(), call)
                    }
                    _ => continue,
                };
                if !changed.is_empty() && (is_informed(value, &informed) || is_decided(own, &branches)) {
                    informed.extend(changed);
                }
            }
            if informed.len() + branches.len() == known {
                break;
            }
        }
        if is_decided(at, &branches) || values.iter().any(|value| is_informed(value, &informed)) {
            return true;
        }
        if !is_called || !seen.insert((body.id, at)) {
            return false;
        }
        let passes_on = |&(id, call): &(FunctionId, &Expr)| {
            let (caller, ExprKind::Call { arguments, .. }) = (self.facts.body(id), &call.kind) else { return true };
            let step = caller.steps().find(|step| step.1.call().is_some_and(|own| std::ptr::eq(own, call)));
            step.is_some_and(|step| self.decides(&caller, step.0, &Vec::from_iter(arguments), seen))
        };
        let callers = self.facts.callers(body.id);
        let is_hidden = !self.facts.has_only_known_callers(body.id);
        is_hidden || callers.iter().any(passes_on)
    }
}
