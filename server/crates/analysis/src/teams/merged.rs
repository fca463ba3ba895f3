//! A `mergeable` task may or may not get its own copies, so a store to one may or may not reach the original.

use parlens_syntax::Node;
use parlens_syntax::ir::Expr;

use super::fault::{Guard, Pair, Race, Rivals, Touch, Within};
use crate::facts::ids::FunctionId;
use crate::facts::openmp;
use crate::facts::program::Program;

pub(super) fn races<'a>(program: &Program<'a>, function: FunctionId) -> Vec<Race<'a>> {
    let (unit, body) = (program.unit(function.unit), &program.function(function).body);
    let (all, mut races) = (openmp::constructs(unit, body), Vec::<Race>::new());
    for (task, stmt) in all.iter().filter(|own| own.0.is("task") && own.0.clause("mergeable").is_some()) {
        Node::Stmt(stmt).each_expr(&mut |expr| {
            let Some((store, id)) = expr.assigned().and_then(|target| Some((target, target.variable()?))) else {
                return;
            };
            let variable = unit.variable(id);
            let team = all.iter().rfind(|own| own.0.starts_team() && own.1.tokens.contains(expr.anchor));
            let is_copied = task.privatised().contains(&variable.name)
                || (task.clause("default").is_none()
                    && !task.listed(&["shared"]).contains(&variable.name)
                    && team.is_none_or(|own| own.1.tokens.contains(variable.token)));
            // The next mention after the task, unless that is a store.
            let (mut next, mut is_stored) = (None::<&Expr>, false);
            Node::Stmt(body).each_expr(&mut |later| {
                is_stored |= next.is_none()
                    && later.anchor >= stmt.tokens.end
                    && later.assigned().and_then(Expr::variable) == Some(id);
                next = next.or(Some(later).filter(|own| own.anchor >= stmt.tokens.end && own.variable() == Some(id)));
            });
            let is_new = races.iter().all(|race| race.variable != variable.name.as_str());
            if let Some(read) = next.filter(|_| {
                is_copied && is_new && !is_stored && variable.is_local() && !stmt.tokens.contains(variable.token)
            }) {
                let touches = [(store, true), (read, false)].map(|(expr, write)| Touch {
                    function,
                    expr,
                    write,
                    guard: Guard::None,
                    is_replicated: false,
                });
                let (region, pairs) =
                    (Within { function, stmt }, vec![Pair { touches, rivals: Rivals::Merged, cure: None }]);
                races.push(Race {
                    region,
                    variable: variable.name.to_string(),
                    is_named: true,
                    pairs,
                    scratch: None,
                    is_seen: false,
                });
            }
        });
    }
    races
}
