//! Finds the ways out of a loop's obstacles.
//!
//! One is named only if the trace shows that it removes its obstacle, and no other obstacle is sure to stay.

use std::cell::LazyCell;

use parlens_profile::DependenceKind;
use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Stmt};

use super::case::Case;

use super::obstacle::{Obstacle, WayOut};
use crate::dependence::conflict::{Basis, Conflict};
use crate::dependence::event::Event;
use crate::dependence::graph::StatementGraph;
use crate::dependence::trace::{Access, Object, Variation};

use crate::facts::estimate::operations;
use crate::facts::header::Form;
use crate::facts::library::HiddenState;

/// Whether the statements that lie on no cycle of dependences do most of the work.
fn splits(case: &Case, graph: &StatementGraph) -> bool {
    let work = |stmt: &Stmt| operations(case.program(), case.of.function.unit, Node::Stmt(stmt));
    graph.off_cycles().into_iter().map(work).sum::<f64>() > work(&case.of.found.body) / 2.0
}

/// Whether a loop without a header tests a variable that it steps evenly, against one that it leaves alone.
fn is_counted(case: &Case) -> bool {
    let Some(ExprKind::Binary(op, left, right)) = case.of.found.condition.as_ref().map(|test| &test.kind) else {
        return false;
    };
    let symbol = |expr: &Expr| expr.variable().map(|id| case.program().symbol(case.of.function.unit, id));
    let steps = |expr: &Expr| symbol(expr).is_some_and(|symbol| case.trace.linear.contains_key(&symbol));
    let is_written = |symbol| case.trace.accesses.iter().any(|one| one.write && one.object == Object::Variable(symbol));
    let stays = |expr: &Expr| expr.constant().is_some() || symbol(expr).is_some_and(|symbol| !is_written(symbol));
    op.is_comparison() && ((steps(left) && stays(right)) || (steps(right) && stays(left)))
}

fn way_out(case: &Case, obstacle: &Obstacle, splits: &dyn Fn() -> bool) -> Option<WayOut> {
    match obstacle {
        Obstacle::Form(Form::NotCounted) => is_counted(case).then_some(WayOut::Counted),
        Obstacle::Incident(incident) => match incident.event {
            Event::Hidden(_, HiddenState::Stream) => splits().then_some(WayOut::SplitOutput),
            Event::Hidden(_, HiddenState::Random) => Some(WayOut::OwnGenerator),
            Event::Hidden(_, HiddenState::Tokenizer) => Some(WayOut::OwnPosition),
            Event::Leaves(_) => Some(WayOut::Flag),
            _ => None,
        },
        Obstacle::Conflict(conflict) => {
            let object = conflict.object?;
            if let Some(accumulator) = case.accumulator(conflict) {
                return Some(WayOut::Local(case.unit().text(accumulator.conflict.earlier.expr.tokens)));
            }
            match case.sharing.ways_out.get(&object) {
                Some(WayOut::PrefixSum) => splits().then_some(WayOut::PrefixSum),
                Some(known) => Some(known.clone()),
                None => splits().then_some(WayOut::Split),
            }
        }
        _ => None,
    }
}

/// Whether a flag could switch a conflict off, or it is on what may be a total, a cursor or a best value.
fn is_optional(case: &Case, conflict: &Conflict) -> bool {
    let mut writes = case.trace.accesses.iter().filter(|one| one.write && Some(one.object) == conflict.object);
    let is_foldable = |one: &Access| {
        one.update.is_some()
            || one.expr.ty.is_pointer()
            || (one.control.branched && one.control.variation >= Variation::Data)
    };
    (conflict.is_scalar && writes.clone().all(is_foldable))
        || (conflict.basis != Basis::Profile && writes.all(|one| !one.switches.is_empty()))
}

/// The way out of each obstacle. `is_removed` tells those for which there is a transformation.
pub(crate) fn ways_out(case: &Case, is_removed: &dyn Fn(usize) -> bool) -> Vec<Option<WayOut>> {
    let carried = Vec::from_iter(case.obstacles.iter().filter_map(Obstacle::conflict));
    let graph = LazyCell::new(|| StatementGraph::new(case.unit(), &case.of.found.body, case.trace, &carried));
    let splits = LazyCell::new(|| case.has_form && !case.trace.incomplete && splits(case, &graph));
    let mut found = Vec::from_iter(case.obstacles.iter().map(|obstacle| way_out(case, obstacle, &|| *splits)));
    let stays = Vec::from_iter((0..found.len()).filter(|&at| {
        let is_unbounded = matches!(case.obstacles[at].event(), Some(Event::Abandoned(_)));
        found[at].is_none() && !is_removed(at) && (case.obstacles[at].is_certain() || is_unbounded)
    }));
    if !stays.is_empty() {
        // To remove one obstacle gains nothing while another stays.
        found.fill(None);
        let flows = |at: &usize| {
            case.obstacles[*at].conflict().is_some_and(|one| {
                one.kind == DependenceKind::ReadAfterWrite && one.distance == Some(1) && !is_optional(case, one)
            })
        };
        if let Some(at) = stays.into_iter().find(flows).filter(|_| graph.has_flow()) {
            found[at] = Some(WayOut::Sequential);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::with_loop;
    use crate::verdict::case::examine;
    use crate::verdict::evidence::Profiled;

    fn advice(body: &str) -> Vec<Option<WayOut>> {
        let text = format!(
            "#include <stdio.h>\nlong a[999], b[999], s; void f(void) {{ for (int i = 1; i < 900; i++) {{ {body} }} }}"
        );
        with_loop(&text, |naming, of| {
            examine(naming, of, Profiled::Never, &Default::default(), |case| ways_out(case, &|_| false)).unwrap()
        })
    }

    const WORK: &str = "for (int k = 0; k < 99; k++) b[i] += k * i;";

    #[test]
    fn a_split_is_advised_only_if_most_of_the_work_would_be_parallel() {
        assert_eq!(advice(&format!("{WORK} a[i] = a[i - 1] + b[i];")), [Some(WayOut::Split)]);
        assert_eq!(advice(&format!("{WORK} s += b[i]; a[i] = s;")), [Some(WayOut::PrefixSum)]);
        assert_eq!(advice("for (int k = 0; k < 99; k++) a[i] += a[i - 1] % 7; b[i] = 1;"), [Some(WayOut::Sequential)]);
    }

    #[test]
    fn no_way_out_is_named_while_a_flow_stays() {
        assert_eq!(advice("b[i] = rand();"), [Some(WayOut::OwnGenerator)]);
        assert_eq!(advice("a[i] = a[i - 1] + rand();"), [None, Some(WayOut::Sequential)]);
    }
}
