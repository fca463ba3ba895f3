//! A transaction is more than 10% from the size at which it should run fastest, and its boundary can move.
//!
//! Every begin and commit costs time, and every abort repeats the whole attempt. The size comes from
//! `parlens profile`, and the target from the size model.
//!
//! ```c
//! for (long i = 0; i < n; i++) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(count[key[i]], TM_SHARED_READ(count[key[i]]) + 1);
//!     TM_END();
//! }
//! ```
//!
//! A transaction with under 1% of the run's commits is not reported, nor one whose moves `parlens tune`
//! timed without a gain. Where no move is legal, hover says why.
//!
//! ## Fix
//!
//! The transaction is merged with its neighbours, hoisted over a loop, or batched; or private work leaves
//! it, or it is split where that is proven harmless. Locals are restored on a retry. `parlens fix PATH`
//! applies a move only after `parlens tune` has measured a gain. A split that changes atomicity is a
//! separate action, whose title says so.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::findings::transaction::TransactionFinding;

pub(super) const RULE: Rule =
    Rule { code: "tx-size", severity: Severity::Hint, source: include_str!("tx_size.rs"), check };

const LEAST_SHARE: f64 = 0.01;

fn check(survey: &Survey) -> Vec<Diagnostic> {
    survey.sized.iter().filter_map(hint).collect()
}

fn hint(found: &TransactionFinding) -> Option<Diagnostic> {
    let sizing = found.sizing.as_ref()?;
    let (target, size) = (sizing.target.as_ref()?, sizing.record.inputs.size);
    let moves: Vec<_> = match sizing.kept() {
        Some(kept) => vec![kept],
        None if sizing.timing.is_some() || sizing.obstacle.is_some() || !sizing.is_far() => return None,
        None if sizing.record.share < LEAST_SHARE => return None,
        None => sizing.moves.iter().filter(|one| (one.factor > 1.0) == (target.size > size)).collect(),
    };
    let mut message = format!(
        "this transaction runs about {size:.0} instructions, and {} puts its best size at {:.0}",
        target.model, target.size
    );
    message.extend(sizing.timing.iter().map(|timing| format!("; the move {timing}")));
    Some(Diagnostic {
        fixes: moves.iter().map(|one| one.fix.clone()).collect(),
        recommended: sizing.kept().is_some(),
        ..RULE.fault(found.begin.clone(), message, Vec::new(), Some(moves.first()?.fix.clone()))
    })
}
