//! The places at which a function calls itself several times in a row.
//!
//! Each is given the form of a loop without a test, whose iterations are its statements. So it can be named, profiled and
//! traced as loops are. Its statements are copies, and are no part of the function's tree.

use crate::span::TokenRange;
use crate::tree::{Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind};
use crate::unit::Unit;
use crate::visit::Node;

impl Loop {
    /// Whether it is one of [`Unit::forks`].
    pub fn is_fork(&self) -> bool {
        self.kind == LoopKind::Do && self.condition.is_none()
    }
}

fn is_own_call(function: &Function, expr: &Expr) -> bool {
    expr.direct_call().is_some_and(|call| call.0 == function.name)
}

fn own_calls(function: &Function, stmt: &Stmt) -> usize {
    let mut count = 0;
    Node::Stmt(stmt).each_expr(&mut |expr| count += usize::from(is_own_call(function, expr)));
    count
}

/// Whether a statement makes a recursive call, perhaps under a test, and does no more than keep the result.
fn is_branch(function: &Function, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, value: call, .. }, .. }) => {
            is_own_call(function, call)
        }
        StmtKind::Expr(call) => is_own_call(function, call),
        StmtKind::Declare(all) => {
            matches!(&all[..], [only] if only.initializer.as_ref().is_some_and(|call| is_own_call(function, call)))
        }
        StmtKind::If { yes, no: None, .. } => match &yes.kind {
            StmtKind::Block(items) => matches!(&items[..], [only] if is_branch(function, only)),
            _ => is_branch(function, yes),
        },
        _ => false,
    }
}

fn fork(branches: &[Stmt]) -> Stmt {
    let tokens = TokenRange::new(branches[0].tokens.start, branches[branches.len() - 1].tokens.end);
    let body = Stmt { kind: StmtKind::Block(branches.to_vec()), tokens };
    Stmt {
        kind: StmtKind::Loop(Box::new(Loop {
            kind: LoopKind::Do,
            init: None,
            condition: None,
            step: None,
            body,
            tokens,
        })),
        tokens,
    }
}

fn find(function: &Function, stmt: &Stmt, forks: &mut Vec<Stmt>) {
    match &stmt.kind {
        StmtKind::Block(items) => {
            let is_single = |item: &Stmt| is_branch(function, item) && own_calls(function, item) == 1;
            for run in items.chunk_by(|a, b| is_single(a) && is_single(b)) {
                if let [only] = run { find(function, only, forks) } else { forks.push(fork(run)) }
            }
        }
        StmtKind::If { yes, no, .. } => {
            [Some(yes), no.as_ref()].into_iter().flatten().for_each(|side| find(function, side, forks))
        }
        StmtKind::Expr(_) | StmtKind::Declare(_) | StmtKind::Return(_) if own_calls(function, stmt) > 1 => {
            forks.push(fork(std::slice::from_ref(stmt)))
        }
        _ => {}
    }
}

impl Unit {
    /// The forks of the function with this index that lie in no loop.
    pub fn forks(&self, function: usize) -> impl Iterator<Item = (&Stmt, &Loop)> {
        let of_function = |function: &Function| {
            let mut forks = Vec::new();
            if self.slice(function.body.tokens).iter().filter(|token| token.text == function.name).nth(1).is_some() {
                find(function, &function.body, &mut forks);
            }
            forks
        };
        let all = self.forks.get_or_init(|| self.functions.iter().map(of_function).collect());
        all[function]
            .iter()
            .filter_map(|stmt| if let StmtKind::Loop(found) = &stmt.kind { Some((stmt, &**found)) } else { None })
    }
}
