//! The integers and pointers in local variables that an execution of a loop starts from.

use parlens_syntax::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, Variable, VariableId};
use parlens_syntax::types::{Length, Type, TypeKind};
use parlens_syntax::{Node, Unit};

/// The expressions that the variable lengths in a type were computed from.
pub(crate) fn variable_lengths(ty: &Type) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(ty), |ty| ty.target()).filter_map(|ty| match &ty.kind {
        TypeKind::Array(_, Length::Variable(length)) => Some(&**length),
        _ => None,
    })
}

/// The same for the types that an expression has or measures.
pub(crate) fn hidden_lengths(expr: &Expr) -> impl Iterator<Item = &Expr> {
    variable_lengths(if let ExprKind::SizeOf(ty) = &expr.kind { ty } else { &expr.ty })
}

/// Adds the variables that `node` may read while they are not `set`.
fn exposed(node: Node, set: &mut Vec<VariableId>, found: &mut Vec<VariableId>) {
    let before = set.len();
    match node {
        Node::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) if target.variable().is_some() => {
            exposed(Node::Expr(value), set, found);
            set.extend(target.variable());
        }
        Node::Expr(Expr { kind: ExprKind::Comma(..), .. }) | Node::Stmt(Stmt { kind: StmtKind::Expr(_), .. }) => {
            node.children(&mut |child| exposed(child, set, found))
        }
        Node::Stmt(Stmt { kind: StmtKind::Block(_), .. }) => {
            node.children(&mut |child| exposed(child, set, found));
            set.truncate(before);
        }
        _ => {
            if let Node::Expr(expr) = node {
                found.extend(expr.variable().filter(|id| !set.contains(id)));
                hidden_lengths(expr)
                    .for_each(|own| Node::Expr(own).each_expr(&mut |part| found.extend(part.variable())));
            }
            if let Node::Stmt(Stmt { kind: StmtKind::Loop(inner), .. }) = node {
                inner.init.iter().for_each(|init| exposed(Node::Stmt(init), set, found));
            }
            let sure = set.len();
            node.children(&mut |child| {
                exposed(child, set, found);
                set.truncate(sure);
            });
        }
    }
}

/// The local scalars other than reals whose values a loop may use, once its initialiser has run.
pub fn inputs(unit: &Unit, found: &Loop) -> Vec<VariableId> {
    let (mut all, body) = (Vec::new(), Node::Stmt(&found.body));
    let header = || found.condition.iter().chain(&found.step).map(Node::Expr);
    let has_entries = body.any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Case { .. }));
    for node in header().chain([body]) {
        exposed(node, &mut Vec::new(), &mut all);
        node.each_expr(&mut |expr| all.extend(expr.variable().filter(|_| has_entries)));
    }
    all.sort_unstable();
    all.dedup();
    let is_in_header = |token| header().any(|own| matches!(own, Node::Expr(own) if own.tokens.contains(token)));
    all.retain(|&id| {
        let Variable { ty, token, .. } = unit.variable(id);
        unit.variable(id).is_register()
            && (ty.is_integer() || ty.is_pointer())
            && !found.body.tokens.contains(*token)
            && !is_in_header(*token)
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::with_loop;

    #[test]
    fn a_variable_is_an_input_unless_it_is_surely_set_first() {
        let names = |body: &str| {
            let text = format!(
                "void f(int n, int m, double a[][m], double x) {{ int i, j, k; for (i = 0; i < n; i++) {{ {body} }} }}"
            );
            with_loop(&text, |naming, of| {
                let unit = naming.program.unit(of.function.unit);
                String::from_iter(inputs(unit, of.found).iter().map(|&id| unit.variable(id).name.as_str()))
            })
        };
        assert_eq!(names("for (j = 0; j < n; j++) k = j, a[i][k] = x;"), "nmai");
        assert_eq!(names("if (i) j = 0; k = k + j;"), "nijk");
        assert_eq!(names("goto on; j = 0; on: x = j;"), "nij");
    }
}
