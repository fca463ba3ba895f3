//! Who calls whom, seen from the callee, with calls through pointers and through code that is not here.

use std::rc::Rc;

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind};

use super::kept::{Ancestry, CallSite, Calls, Opening};
use super::{Program, thread_state};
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
                (&ExprKind::Function(name), _) => {
                    if let Callee::Defined(id) = self.callee(unit, name) {
                        calls.taken.insert(id);
                    }
                }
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
