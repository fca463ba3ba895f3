//! Recognises a generator's state: a struct that a loop steps in every iteration, and that is only ever handled whole.
//!
//! The stepping writes it without synchronisation, so no other thread can be using it. A batch may therefore copy it
//! at its begin, and copy it back on a retry.

use std::collections::BTreeSet;

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Loop, StmtKind, VariableId};

use super::body::Body;
use super::catalogue::Transactions;
use super::data::owner;
use crate::facts::shape::{items, record};

/// The largest state that is copied at every begin.
const MOST_BYTES: u64 = 16 << 10;

/// The pointer to a struct that a call is given, if all else that it gets is constant.
pub(crate) fn only_argument(body: &Body, call: &Expr) -> Option<VariableId> {
    let mut given = call.direct_call()?.1.iter().filter(|value| value.constant().is_none());
    let id = given.next()?.variable().filter(|_| given.next().is_none())?;
    let variable = body.unit.variable(id);
    let state = record(body.unit, variable.ty.target()?)?;
    (variable.is_register() && state.size? <= MOST_BYTES).then_some(id)
}

/// The calls that every iteration makes before it can branch.
pub(crate) fn first_calls(found: &Loop) -> Vec<&Expr> {
    let branches = |expr: &Expr| match expr.kind {
        ExprKind::Binary(op, ..) => op.is_logical(),
        _ => matches!(expr.kind, ExprKind::Conditional { .. } | ExprKind::Statements(_)),
    };
    let mut calls = Vec::new();
    for item in items(&found.body).iter().take_while(|item| {
        matches!(item.kind, StmtKind::Expr(_) | StmtKind::Declare(_)) && !Node::Stmt(item).any_expr(&branches)
    }) {
        Node::Stmt(item).each_expr(&mut |expr| calls.extend(expr.direct_call().map(|_| expr)));
    }
    calls
}

impl<'a> Transactions<'_, 'a> {
    /// Whether each function that names a member of the struct behind a pointer names all that are ever named.
    pub fn is_handled_whole(&self, body: &Body<'a>, pointer: VariableId) -> bool {
        let state = body.unit.variable(pointer).ty.target().and_then(|ty| record(body.unit, ty));
        let names = |fields: &[parlens_syntax::types::Field]| BTreeSet::from_iter(fields.iter().map(|own| own.name));
        let Some(all) = state.filter(|_| self.program.is_complete(body.id.unit)).map(|own| names(&own.fields)) else {
            return false;
        };
        let mut uses = self.program.functions().into_iter().map(|id| {
            let mut named = BTreeSet::new();
            Node::Stmt(&self.program.function(id).body).each_expr(&mut |expr| {
                if let ExprKind::Member { field, .. } = &expr.kind
                    && owner(self.program.unit(id.unit), expr).is_some_and(|own| names(&own.fields) == all)
                {
                    named.insert(field.name);
                }
            });
            named
        });
        let first = uses.find(|own| !own.is_empty());
        uses.all(|own| own.is_empty() || Some(&own) == first.as_ref())
    }
}
