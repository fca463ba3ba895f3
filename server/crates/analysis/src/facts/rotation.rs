//! Pointers that trade their values, as two rows of a table do after each step.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, TokenRange, Unit};

use super::shape::comma_parts;

/// `spare = a; a = b; b = spare;`, perhaps with more members.
pub(crate) struct Rotation {
    pub tokens: TokenRange,
    pub spare: VariableId,
    pub members: Vec<VariableId>,
}

/// For each thing that a statement does: the variable that it sets and the one that it copies, if it is such.
fn copies(stmt: &Stmt) -> Vec<Option<(VariableId, VariableId)>> {
    let of_expr = |expr: &Expr| match &expr.kind {
        ExprKind::Assign { op: None, target, value } if target.ty.is_pointer() => {
            target.variable().zip(value.variable())
        }
        _ => None,
    };
    match &stmt.kind {
        StmtKind::Expr(whole) => comma_parts(whole).into_iter().map(of_expr).collect(),
        StmtKind::Declare(all) if all.len() == 1 => {
            vec![all[0].variable.zip(all[0].initializer.as_ref().and_then(Expr::variable))]
        }
        _ => vec![None],
    }
}

fn starting(unit: &Unit, items: &[Stmt]) -> Option<Rotation> {
    let (mut chain, mut rest) = (Vec::<(VariableId, VariableId)>::new(), items.iter());
    loop {
        let stmt = rest.next()?;
        for copy in copies(stmt) {
            chain.push(copy.filter(|own| {
                chain.last().is_none_or(|last| last.1 == own.0) && chain.iter().all(|known| known.0 != own.0)
            })?);
        }
        if chain.len() > 2 && chain.last()?.1 == chain[0].0 {
            let is_alike =
                |copy: &(VariableId, _)| unit.variable(copy.0).is_register() && unit.variable(copy.0).ty.is_pointer();
            let (tokens, members) = (
                TokenRange::new(items[0].tokens.start, stmt.tokens.end),
                chain[1..].iter().map(|copy| copy.0).collect(),
            );
            return chain.iter().all(is_alike).then_some(Rotation { tokens, spare: chain[0].0, members });
        }
    }
}

/// The rotations in some code, of pointers that nothing else there sets.
pub(crate) fn rotations(unit: &Unit, nodes: &[Node]) -> Vec<Rotation> {
    let mut found = Vec::new();
    for node in nodes {
        node.each_stmt(&mut |stmt| {
            if let StmtKind::Block(items) = &stmt.kind {
                found.extend((0..items.len()).filter_map(|at| starting(unit, &items[at..])));
            }
        });
    }
    found.retain(|own| {
        let is_other = |node: Node| match node {
            Node::Expr(expr) => {
                !own.tokens.contains(expr.anchor)
                    && expr.assigned().and_then(Expr::variable).is_some_and(|id| own.members.contains(&id))
            }
            Node::Stmt(stmt) => own.members.iter().any(|&id| stmt.tokens.contains(unit.variable(id).token)),
        };
        !nodes.iter().any(|node| node.any(&is_other))
    });
    found
}
