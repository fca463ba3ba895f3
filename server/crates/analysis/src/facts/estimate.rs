//! Guesses from the source at how much work some code does.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Loop, StmtKind};

use super::cost;
use super::header::Header;
use super::ids::{Callee, UnitId};
use super::program::Program;

/// The trip count that is assumed for an inner loop.
const INNER_TRIPS: f64 = 100.0;

fn literal_trips(unit: &parlens_syntax::Unit, found: &Loop) -> Option<f64> {
    let header = Header::of(unit, found).ok()?;
    let inclusive = matches!(header.comparison, BinaryOp::LessEqual | BinaryOp::GreaterEqual);
    let steps = (header.bound.constant()? - header.start.constant()?) as f64 / header.step.constant()? as f64;
    Some(if inclusive { steps.floor() + 1.0 } else { steps.ceil() }.max(0.0))
}

/// A guess at the operations that the branches, loops and callees within `node` add.
pub(crate) fn nested_operations(program: &Program, unit: UnitId, node: Node, depth: u32) -> f64 {
    let whole = |unit, node| cost::straight_operations(node) as f64 + nested_operations(program, unit, node, depth + 1);
    match node {
        _ if depth > 8 => return 0.0,
        Node::Stmt(stmt) => match &stmt.kind {
            StmtKind::Loop(found) => {
                let trips = literal_trips(program.unit(unit), found).unwrap_or(INNER_TRIPS);
                return trips
                    * (cost::iteration_operations(found) as f64
                        + nested_operations(program, unit, Node::Stmt(&found.body), depth));
            }
            StmtKind::If { condition, yes, no } => {
                let sides =
                    [Some(yes), no.as_ref()].into_iter().flatten().map(|side| whole(unit, Node::Stmt(side)) / 2.0);
                return nested_operations(program, unit, Node::Expr(condition), depth) + sides.sum::<f64>();
            }
            _ => {}
        },
        Node::Expr(expr) => {
            if let Some(Callee::Defined(id)) = program.target(unit, expr) {
                let body = Node::Stmt(&program.function(id).body);
                return cost::straight_operations(body) as f64 + nested_operations(program, id.unit, body, depth + 3);
            }
        }
    }
    let mut sum = 0.0;
    node.children(&mut |child| sum += nested_operations(program, unit, child, depth));
    sum
}

/// A guess at all the operations of some code.
pub(crate) fn operations(program: &Program, unit: UnitId, node: Node) -> f64 {
    cost::straight_operations(node) as f64 + nested_operations(program, unit, node, 0)
}
