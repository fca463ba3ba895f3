//! Decides whether a plain access may touch data that some writes change.
//!
//! It widens the names of [`super::data`] by every pointer that the program stores, and falls
//! back on types where a pointer's origin is out of sight.

use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Name, Node};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{Datum, pointer_of};
use parlens_syntax::control::{Access, Barrier};

/// How a place is reached, as far as its name can miss an alias.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Named,
    /// By a name, though some code has its address.
    Lent,
    /// By a name, though a pointer to it is stored somewhere.
    Exposed,
    Pointer,
    /// Through a pointer whose origin is out of sight, or too far back.
    Unknown,
}

#[derive(Default)]
pub(crate) struct Written {
    data: Vec<Datum>,
    routes: Vec<(TypeKind, Route)>,
    /// The members whose address is taken somewhere.
    lent: FxHashSet<Name>,
}

/// Whether two places can be one object, judging by their types.
fn are_alike(first: &TypeKind, second: &TypeKind) -> bool {
    match (first, second) {
        (TypeKind::Int { bytes: a, .. }, TypeKind::Int { bytes: b, .. }) => a == b,
        _ => first == second,
    }
}

impl Written {
    /// What the barriers of the program write.
    pub fn of(facts: &Transactions) -> Written {
        let all = facts.users.iter().flat_map(|body| body.steps().filter_map(|step| Some((&**body, step.1.access()?))));
        Written::by(facts, &all.filter(|(_, one)| one.write && one.barrier == Barrier::Shared).collect::<Vec<_>>())
    }

    pub fn by<'a>(facts: &Transactions<'_, 'a>, writes: &[(&Body<'a>, Access<'a>)]) -> Written {
        let (mut written, mut stores) = (Written::default(), Vec::new());
        for id in facts.program.functions() {
            let is_local = |target: &Expr| {
                target.variable().is_some_and(|own| facts.program.unit(id.unit).variable(own).is_local())
            };
            Node::Stmt(&facts.program.function(id).body).each_expr(&mut |expr| match &expr.kind {
                ExprKind::AddressOf(place) => {
                    if let ExprKind::Member { field, .. } = &place.kind {
                        written.lent.insert(field.name);
                    }
                }
                ExprKind::Assign { op: None, target, value } if target.ty.is_pointer() && !is_local(target) => {
                    let body = facts.body(id);
                    stores.push([facts.pointees(&body, target), facts.pointees(&body, value)].concat());
                }
                _ => {}
            });
        }
        for body in facts.program.units().filter_map(|unit| facts.program.functions_of(unit).next()) {
            let body = facts.body(body);
            for id in body.unit.variable_ids().filter(|&id| body.unit.variable(id).ty.is_pointer()) {
                if let Some(value) = &body.unit.variable(id).initializer {
                    let holder = Datum::Variable(facts.program.symbol(body.id.unit, id), None);
                    stores.push([vec![Datum::Behind(holder.into())], facts.pointees(&body, value)].concat());
                }
            }
        }
        for (body, access) in writes {
            let data = facts.data(body, access.place);
            written.routes.push((access.place.ty.kind.clone(), written.route(facts, body, access.place, &data)));
            written.add(data);
        }
        while let Some(at) = stores.iter().position(|same| written.overlaps(facts, same)) {
            written.add(stores.swap_remove(at));
        }
        written
    }

    fn route<'a>(&self, facts: &Transactions<'_, 'a>, body: &Body<'a>, place: &Expr, data: &[Datum]) -> Route {
        let reach = |id| facts.program.reach(facts.program.symbol(body.id.unit, id));
        match (&place.kind, pointer_of(place), place.container().map(reach)) {
            (ExprKind::Member { field, .. }, ..) if self.lent.contains(&field.name) => Route::Lent,
            (ExprKind::Member { .. }, ..) => Route::Named,
            (_, Some(_), _) if data.iter().any(|one| matches!(one.origin(), Datum::Unseen | Datum::Cut)) => {
                Route::Unknown
            }
            (_, Some(_), _) => Route::Pointer,
            (.., Some(reach)) if reach.stored => Route::Exposed,
            (.., Some(reach)) if !reach.parameters_of.is_empty() => Route::Lent,
            _ => Route::Named,
        }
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

    /// Whether a library function that is given a pointer may read this data through it.
    pub fn may_be_behind<'a>(&self, facts: &Transactions<'_, 'a>, body: &Body<'a>, pointer: &Expr) -> bool {
        let data = facts.pointees(body, pointer);
        let is_unknown = data.iter().any(|one| matches!(one.origin(), Datum::Unseen | Datum::Cut));
        let target = pointer.without_casts().ty.target().map(|to| &to.kind);
        let may_meet = |(kind, route): &(TypeKind, Route)| {
            let fits =
                target.is_none_or(|own| are_alike(own, kind) || matches!(own, TypeKind::Void | TypeKind::Record(_)));
            fits && (*route == Route::Unknown || is_unknown && *route != Route::Named)
        };
        let is_whole =
            matches!(target, Some(TypeKind::Record(_))) && self.data.iter().any(|one| matches!(one, Datum::Member(..)));
        !matches!(pointer.kind, ExprKind::String)
            && (is_whole || self.overlaps(facts, &data) || self.routes.iter().any(may_meet))
    }

    pub fn may_hold<'a>(&self, facts: &Transactions<'_, 'a>, body: &Body<'a>, place: &Expr) -> bool {
        use Route::{Exposed, Named, Pointer, Unknown};
        let data = facts.data(body, place);
        let own = self.route(facts, body, place, &data);
        let may_meet = |other: Route| match (own, other) {
            (Named, _) | (_, Named) => false,
            (Unknown, _) | (_, Unknown) | (Exposed, Pointer) | (Pointer, Exposed) => true,
            _ => false,
        };
        self.overlaps(facts, &data)
            || self.routes.iter().any(|(kind, other)| are_alike(kind, &place.ty.kind) && may_meet(*other))
    }
}
