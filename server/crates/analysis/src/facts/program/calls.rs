//! Who calls whom, seen from the callee, with calls through pointers and through code that is not here.

use std::rc::Rc;

use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::types::Type;
use parlens_syntax::{Intrinsic, Name, Node, TokenRange};

use super::kept::{Ancestry, CallSite, Calls, Opening, Question};
use super::{Program, thread_state};
use crate::facts::function_set::FunctionSet;
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::library::{Effect, HiddenState};

impl<'a> Program<'a> {
    fn opening(&self, unit: UnitId, call: &Expr) -> Opening {
        match self.target(unit, call) {
            Some(Callee::Missing | Callee::Ambiguous) => Opening::Externals,
            None | Some(Callee::Unlisted) => Opening::Pointers,
            Some(Callee::Library(Effect::Sort | Effect::Hidden(HiddenState::Threads | HiddenState::Other))) => {
                Opening::Pointers
            }
            Some(_) => Opening::Nothing,
        }
    }

    fn find_calls(&self, unit: UnitId, holder: Option<FunctionId>, node: Node<'a>, calls: &mut Calls<'a>) {
        if let Node::Expr(expr) = node {
            match (&expr.kind, holder) {
                (&ExprKind::Function(name), _) => match self.callee(unit, name) {
                    Callee::Defined(id) => _ = calls.taken.insert(id),
                    _ => calls.foreign.push((unit, name)),
                },
                (ExprKind::Call { arguments, .. }, Some(holder)) => {
                    let opening = self.opening(unit, expr);
                    calls.open.extend((opening != Opening::Nothing).then_some(((holder, expr), opening)));
                    if let Some((name, _)) = expr.direct_call() {
                        match self.callee(unit, name) {
                            Callee::Defined(id) => calls.by_name.entry(id).or_default().push((holder, expr)),
                            _ => calls
                                .stateful
                                .extend(thread_state::role(self.unit(unit), expr).map(|role| (role, (holder, expr)))),
                        }
                        return arguments
                            .iter()
                            .for_each(|one| self.find_calls(unit, Some(holder), Node::Expr(one), calls));
                    }
                }
                _ => {}
            }
        }
        node.children(&mut |child| self.find_calls(unit, holder, child, calls));
    }

    pub(super) fn calls(&self) -> &Calls<'a> {
        self.calls.get_or_init(|| {
            let mut calls = Calls::default();
            for unit in self.units() {
                for value in self.unit(unit).variables.iter().filter_map(|variable| variable.initializer.as_ref()) {
                    self.find_calls(unit, None, Node::Expr(value), &mut calls);
                }
                for id in self.functions_of(unit) {
                    self.find_calls(unit, Some(id), Node::Stmt(&self.function(id).body), &mut calls);
                }
            }
            calls
        })
    }

    /// Whether a call surely does not come back.
    pub(crate) fn never_returns(&self, from: FunctionId, call: &Expr, depth: u32) -> bool {
        let Some((name, _)) = call.direct_call() else { return false };
        match self.callee(from.unit, name) {
            Callee::Library(Effect::Abort) => true,
            Callee::Library(Effect::Leave) => !name.ends_with("setjmp"),
            Callee::Defined(id) if depth < 4 => {
                let body = &self.function(id).body;
                let StmtKind::Block(items) = &body.kind else { return false };
                let last = items.last().map(|last| &last.kind);
                matches!(last, Some(StmtKind::Expr(last)) if Intrinsic::of(last).is_none() && self.never_returns(id, last, depth + 1))
                    && !Node::Stmt(body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Return(_)))
            }
            _ => Intrinsic::named(&name) == Some(Intrinsic::Restart),
        }
    }

    /// Whether a function could be called with these arguments and this result.
    fn suits(&self, id: FunctionId, call: &Expr) -> bool {
        let (ExprKind::Call { arguments, .. }, function, unit) = (&call.kind, self.function(id), self.unit(id.unit))
        else {
            return false;
        };
        let head = unit.slice(TokenRange::new(function.tokens.start, function.body.tokens.start));
        let differ =
            |a: &Type, b: &Type| (a.is_floating() && b.decayed().is_pointer()) || (b.is_floating() && a.is_pointer());
        let is_variadic = function.parameters.len() < arguments.len() && head.iter().any(|token| token.is("..."));
        (function.parameters.len() == arguments.len() || is_variadic || function.parameters.is_empty())
            && function.result.is_floating() == call.ty.is_floating()
            && !function.parameters.iter().zip(arguments).any(|(&own, given)| differ(&unit.variable(own).ty, &given.ty))
    }

    /// The functions that a call through a pointer may run: those whose address is taken and whose type suits.
    /// Only with [`Program::has_all_targets`] is there no other.
    pub(crate) fn pointer_targets(&self, unit: UnitId, call: &Expr) -> Vec<(UnitId, Name)> {
        self.note(Question::Taken);
        let own =
            self.calls().taken.iter().filter(|&id| self.suits(id, call)).map(|id| (id.unit, self.function(id).name));
        let mut all =
            Vec::from_iter(own.chain(self.calls().foreign.iter().copied()).filter(|one| self.may_link(one.0, unit)));
        all.dedup();
        all
    }

    pub(crate) fn has_all_targets(&self, unit: UnitId) -> bool {
        self.is_complete(unit) && !self.may_name(|name| name.starts_with("dl") && name.ends_with("sym"))
    }

    /// All that a pointer may lead to, with what that calls, if the code under `node` calls through one.
    pub(crate) fn behind_pointers(&self, unit: UnitId, node: Node<'a>) -> FunctionSet {
        let (mut found, callees) = (FunctionSet::default(), self.reachable(unit, node));
        let is_indirect = |expr: &Expr| matches!(expr.kind, ExprKind::Call { .. }) && expr.direct_call().is_none();
        if node.any_expr(&is_indirect)
            || self.calls().open.iter().any(|((holder, call), _)| callees.contains(holder) && is_indirect(call))
        {
            self.calls()
                .taken
                .iter()
                .filter(|id| self.may_link(id.unit, unit))
                .for_each(|id| found.add_all(&self.closure(id)));
        }
        found
    }

    /// Whether a function runs only during the loop at these tokens of `holder`.
    pub(crate) fn runs_only_within(&self, id: FunctionId, holder: FunctionId, tokens: TokenRange) -> bool {
        let (mut waiting, mut seen) = (vec![id], FunctionSet::default());
        while let Some(id) = waiting.pop() {
            let is_open = !self.function(id).is_static && !self.is_complete(id.unit);
            if id == holder || is_open || self.calls().taken.contains(&id) || self.calls_of(id).is_empty() {
                return false;
            }
            let outside =
                self.calls_of(id).iter().filter(|(caller, call)| *caller != holder || !tokens.contains(call.anchor));
            waiting.extend(outside.map(|site| site.0).filter(|&caller| seen.insert(caller)));
        }
        true
    }

    /// The calls that name a function.
    pub(super) fn calls_of(&self, id: FunctionId) -> &[CallSite<'a>] {
        self.calls().by_name.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The calls through a pointer, if one can lead to the function.
    pub(super) fn calls_through_pointers(&self, id: FunctionId) -> impl Iterator<Item = CallSite<'a>> {
        let open = if self.calls().taken.contains(&id) { &self.calls().open[..] } else { &[] };
        open.iter().map(|open| open.0).filter(|site| site.1.direct_call().is_none())
    }

    /// Whether another unit may call one of this unit's functions.
    pub(super) fn is_called_into(&self, unit: UnitId) -> bool {
        let is_called = |id: FunctionId| {
            let names_it = |site: CallSite| site.1.direct_call().is_some_and(|call| call.0 == self.function(id).name);
            self.calls().taken.contains(&id)
                || self.calls_of(id).iter().any(|site| site.0.unit != unit)
                || self.calls().open.iter().any(|open| open.1 == Opening::Externals && names_it(open.0))
        };
        *self.called_into.borrow_mut().entry(unit).or_insert_with(|| self.functions_of(unit).any(is_called))
    }

    fn least_opening(&self, id: FunctionId) -> Option<Opening> {
        let function = self.function(id);
        let is_external = !function.is_static && function.name != "main";
        self.calls().taken.contains(&id).then_some(Opening::Pointers).or(is_external.then_some(Opening::Externals))
    }

    /// The calls that may run a function directly, whether they name it or not.
    pub(super) fn possible_calls_of(&self, id: FunctionId) -> impl Iterator<Item = CallSite<'a>> {
        let least = self.least_opening(id);
        let open = least.into_iter().flat_map(|least| self.calls().open.iter().filter(move |open| open.1 >= least));
        self.calls_of(id).iter().copied().chain(open.map(|open| open.0))
    }

    pub(super) fn ancestry(&self, mut waiting: Vec<FunctionId>) -> Ancestry {
        let mut ancestry = Ancestry::default();
        while let Some(id) = waiting.pop() {
            if !ancestry.functions.insert(id) {
                continue;
            }
            match self.least_opening(id).filter(|&least| ancestry.opening.is_none_or(|known| least < known)) {
                Some(least) => {
                    ancestry.opening = Some(least);
                    waiting.extend(self.possible_calls_of(id).map(|site| site.0));
                }
                None => waiting.extend(self.calls_of(id).iter().map(|site| site.0)),
            }
        }
        ancestry
    }

    pub(super) fn ancestry_of(&self, id: FunctionId) -> Rc<Ancestry> {
        // Questions come function by function, so only the last is kept.
        let mut last = self.last_ancestry.borrow_mut();
        last.take_if(|last| last.0 != id);
        last.get_or_insert_with(|| (id, Rc::new(self.ancestry(vec![id])))).1.clone()
    }

    /// Whether one of the functions of an ancestry may run while `expr` is evaluated.
    pub(super) fn may_run(&self, unit: UnitId, expr: &Expr, ancestry: &Ancestry) -> bool {
        Node::Expr(expr).any_expr(&|part| match (&part.kind, self.target(unit, part)) {
            (_, Some(Callee::Defined(id))) => ancestry.functions.contains(&id),
            (ExprKind::Call { .. }, _) => ancestry.opening.is_some_and(|least| self.opening(unit, part) >= least),
            _ => false,
        })
    }
}
