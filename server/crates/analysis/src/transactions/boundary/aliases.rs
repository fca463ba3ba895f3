//! Decides whether a plain read may touch data that transactions write.
//!
//! It widens the names of [`super::super::data`] by every pointer that the program stores, and falls
//! back on types where a pointer's origin is out of sight.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::TypeKind;

use crate::program::Callee;
use crate::transactions::data::{Datum, base_of, pointer_of};
use crate::transactions::steps::Barrier;
use crate::transactions::{Body, Transactions};

/// How a place is reached, as far as its name can miss an alias.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Named,
    /// By a name, though a pointer to it is stored somewhere.
    Exposed,
    Pointer,
    /// Through a pointer that a call returned.
    Unknown,
}

pub(super) struct Written {
    data: Vec<Datum>,
    routes: Vec<(TypeKind, Route)>,
}

/// An STM's header may send `malloc` to a function of its library, whose source is not at hand.
fn is_foreign_allocator(facts: &Transactions, body: &Body, call: &Expr) -> bool {
    facts.program.target(body.id.unit, call) == Some(Callee::Missing)
        && call
            .direct_call()
            .is_some_and(|(name, arguments)| name.contains("alloc") && arguments.iter().all(|one| one.ty.is_integer()))
}

fn route<'a>(facts: &Transactions<'_, 'a>, body: &Body<'a>, place: &Expr) -> Route {
    let returned = |value: &Expr| {
        base_of(value).direct_call().is_none_or(|call| parlens_syntax::Intrinsic::named(&call.0).is_none())
            && matches!(base_of(value).kind, ExprKind::Call { .. } | ExprKind::Conditional { .. })
            && !facts.allocates(body, value)
            && !is_foreign_allocator(facts, body, base_of(value))
    };
    match (pointer_of(place), place.container()) {
        _ if matches!(place.kind, ExprKind::Member { .. }) => Route::Named,
        (Some(pointer), _) => {
            let values = base_of(pointer).variable().into_iter().flat_map(|id| body.definitions(id)).flatten();
            if values.copied().chain([pointer]).any(returned) { Route::Unknown } else { Route::Pointer }
        }
        (_, Some(id)) if facts.program.reach(facts.program.symbol(body.id.unit, id)).stored => Route::Exposed,
        _ => Route::Named,
    }
}

impl Written {
    pub fn of(facts: &Transactions) -> Written {
        let (mut written, mut stores) = (Written { data: Vec::new(), routes: Vec::new() }, Vec::new());
        for body in &facts.users {
            for access in body.steps().filter_map(|step| step.1.access()) {
                if access.write && access.barrier == Barrier::Shared {
                    written.add(facts.data(body, access.place));
                    written.routes.push((access.place.ty.kind.clone(), route(facts, body, access.place)));
                }
            }
        }
        for id in facts.program.functions() {
            Node::Stmt(&facts.program.function(id).body).each_expr(&mut |expr| {
                let ExprKind::Assign { op: None, target, value } = &expr.kind else { return };
                let is_local =
                    target.variable().is_some_and(|own| facts.program.unit(id.unit).variable(own).is_local());
                if target.ty.is_pointer() && !is_local {
                    let body = facts.body(id);
                    stores.push([facts.pointees(&body, target), facts.pointees(&body, value)].concat());
                }
            });
        }
        while let Some(at) = stores.iter().position(|same| written.overlaps(facts, same)) {
            written.add(stores.swap_remove(at));
        }
        written
    }

    fn add(&mut self, data: Vec<Datum>) {
        for datum in data {
            if !self.data.contains(&datum) {
                self.data.push(datum);
            }
        }
    }

    pub fn overlaps(&self, facts: &Transactions, data: &[Datum]) -> bool {
        data.iter().any(|datum| self.data.iter().any(|known| facts.overlap(datum, known)))
    }

    pub fn may_hold<'a>(&self, facts: &Transactions<'_, 'a>, body: &Body<'a>, place: &Expr) -> bool {
        use Route::{Exposed, Named, Pointer, Unknown};
        let own = route(facts, body, place);
        let may_meet = |other: Route| match (own, other) {
            (Named, _) | (_, Named) => false,
            (Unknown, _) | (_, Unknown) | (Exposed, Pointer) | (Pointer, Exposed) => true,
            _ => false,
        };
        self.overlaps(facts, &facts.data(body, place))
            || self.routes.iter().any(|(kind, other)| *kind == place.ty.kind && may_meet(*other))
    }
}
