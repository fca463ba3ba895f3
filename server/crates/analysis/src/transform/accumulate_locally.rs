//! Accumulates a struct member, or a value behind a pointer, through a local variable.
//!
//! A `reduction` clause needs a plain variable. The local starts from the old value and is stored after the loop. The
//! accumulator is touched only if the loop would have touched it, since the pointer to it may be null otherwise.
//!
//! ## Before
//!
//! ```c
//! struct stats { long sum; };
//! void add(struct stats *s) {
//!     for (int i = 0; i < 100000; i++)
//!         s->sum += i % 7;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! struct stats { long sum; };
//! void add(struct stats *s) {
//!     long local_sum = s->sum;
//!     #pragma omp parallel for reduction(+:local_sum)
//!     for (int i = 0; i < 100000; i++)
//!         local_sum += i % 7;
//!     s->sum = local_sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! struct stats { long sum; };
//! void add(struct stats *s) {
//!     for (int i = 0; i < 100000; i++)
//!         s->sum += s->sum % 7 + i; /* each term needs the sum so far */
//! }
//! ```

use parlens_syntax::ir::ExprKind;

use super::transformation::{Remedy, Transformation};
use crate::facts::operator::Operator;
use crate::facts::source_text::unused_name;
use crate::rewrite::c_text::{given, runs_at_all, source, type_name};
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::replacement;
use crate::verdict::case::Case;
use crate::verdict::clause::{Clause, Share};
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::{Accumulator, Touch};

pub(super) const IT: Transformation = Transformation {
    id: "accumulate-locally",
    source: include_str!("accumulate_locally.rs"),
    remedy: Some(Remedy { removes, ..Remedy::new(write) }),
};

/// The value that a local starts with, and the statement that stores it. Neither touches an
/// accumulator that the loop would have left alone, since the pointer to it may be null.
fn hoisted(accumulator: &Accumulator, runs: Option<String>, text: &str, name: &str) -> Option<(String, String)> {
    let identity = match accumulator.operator {
        Operator::Sum | Operator::BitOr | Operator::BitXor => Some(0),
        Operator::Product => Some(1),
        _ => None,
    };
    Some(match (accumulator.touch, runs) {
        (Touch::Always, _) => (text.into(), format!("{text} = {name};")),
        (Touch::InEachIteration, Some(runs)) => {
            (format!("{runs} ? {text} : 0"), format!("if ({runs}) {text} = {name};"))
        }
        _ => (
            identity?.to_string(),
            format!("if ({name} != {}) {text} {}= {name};", identity?, accumulator.operator.spelling()),
        ),
    })
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    case.has_form && obstacle.conflict().is_some_and(|conflict| case.accumulator(conflict).is_some())
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, header, accumulators) = (case.unit(), case.header?, &case.sharing.accumulators);
    let Draft { edits, before, after, names, parallel, steps, .. } = draft;
    for accumulator @ Accumulator { operator, occurrences, conflict, declared, .. } in accumulators {
        let target = occurrences[0];
        let wish = match &target.kind {
            ExprKind::Member { field, .. } => field.name,
            _ => unit.variable(target.root()?).name,
        };
        let name = unused_name(unit, &format!("local_{wish}"), names);
        let text = source(unit, target.tokens)?;
        let (first, store) = hoisted(accumulator, runs_at_all(unit, header), &text, &name)?;
        before.push(format!("{} {name} = {first};", type_name(unit, &target.ty, &text)));
        after.push(store);
        for occurrence in occurrences {
            edits.push(replacement(unit, given(unit, occurrence.tokens)?, name.as_str()));
        }
        let clause = Clause::Reduction(*operator, String::new(), declared.clone());
        let rounds = operator.rounds(&target.ty);
        parallel.shares.push(Share {
            object: conflict.earlier.object,
            name: name.as_str().into(),
            clause,
            bytes: 0,
            rounds,
            token: u32::MAX,
        });
        names.push(name);
    }
    steps.push("accumulate through a local".into());
    Some(())
}
