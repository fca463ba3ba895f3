//! What the text of some code assigns.

use std::collections::BTreeMap;

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, VariableId};

use crate::facts::header::Stride;
use crate::facts::rotation::Rotation;

/// What the text of some code assigns.
#[derive(Default)]
pub(super) struct Changes {
    /// For each variable, how many assignments there are, and whether all of them only step it.
    pub assigned: BTreeMap<VariableId, (u32, bool)>,
    /// It calls a function or stores through a pointer.
    pub indirect: bool,
    /// Those that take the same values in every iteration of the traced loop.
    pub alike: Vec<VariableId>,
    pub rotations: Vec<Rotation>,
}

impl Changes {
    pub fn of(nodes: &[Node]) -> Changes {
        let mut changes = Changes::default();
        let mut note = |expr: &Expr| match expr.assigned().map(Expr::variable) {
            Some(Some(id)) => {
                let (count, steps) = changes.assigned.entry(id).or_insert((0, true));
                (*count, *steps) = (*count + 1, *steps && Stride::of(expr).is_some());
            }
            other => changes.indirect |= other.is_some() || matches!(expr.kind, ExprKind::Call { .. }),
        };
        nodes.iter().for_each(|node| node.each_expr(&mut note));
        changes
    }
}
