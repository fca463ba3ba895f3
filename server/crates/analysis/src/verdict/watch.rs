//! What a profiled run has to find out about a loop.
//!
//! Most open questions are only whether two pointers overlap. Those are answered at each entry to
//! the loop, by the allocations that the pointers are in, and the loop then runs unwatched.

use std::collections::BTreeSet;

use parlens_profile::DependenceKind;

use super::case::Case;
use super::operands::{Operand, apart_pairs, operands, pair_names};
use super::overlaps::Overlaps;
use super::sharing::{Doubt, Excuse, Question};
use crate::dependence::event::Event;

/// How to check a loop whose verdict depends on the run.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// The kinds of dependence of which one is enough to block it.
    pub settled_by: Vec<DependenceKind>,
    /// It must be known which sites touch the same address, even within one iteration.
    pub meetings: bool,
    /// Positions in [`operands`]. If there are any, an execution is safe when each pair is apart.
    pub pairs: Vec<(usize, usize)>,
    pub pair_names: BTreeSet<(String, String)>,
}

/// All that a run must know to check a loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checks {
    pub watch: Watch,
    /// What may be checked in place of each access.
    pub overlaps: Option<Overlaps>,
    /// A question is about values, so an execution is not answered by another with the same addresses.
    pub needs_values: bool,
}

/// `None` if no run can change what becomes of the loop.
pub(crate) fn watch_of(case: &Case) -> Option<Checks> {
    let (program, unit, of, trace, sharing) = (case.program(), case.unit(), case.of, case.trace, &case.sharing);
    let is_open = case.has_form
        && trace.incidents.iter().all(|one| matches!(one.event, Event::Fails(_)))
        && sharing.obstacles.is_empty();
    if !is_open || (sharing.questions.is_empty() && !sharing.remedy_in_doubt) {
        return None;
    }
    let tolerates = if sharing.questions.is_empty() { case.classify(true).tolerates } else { sharing.tolerates };
    let settled_by = match tolerates {
        _ if trace.has_directives => Vec::new(),
        None => DependenceKind::ALL.to_vec(),
        Some(Excuse::Reuse) => vec![DependenceKind::ReadAfterWrite],
        Some(Excuse::All) => Vec::new(),
    };
    let pairs =
        apart_pairs(program, of, trace, &sharing.questions).filter(|_| !sharing.remedy_in_doubt).unwrap_or_default();
    let all = operands(unit, of.stmt);
    let position = |operand: Operand| all.iter().position(|known| *known == operand).unwrap_or(usize::MAX);
    let watch = Watch {
        meetings: sharing.questions.iter().any(|question| question.strict),
        settled_by,
        pair_names: pair_names(unit, &pairs),
        pairs: pairs.iter().map(|&[a, b]| (position(a), position(b))).collect(),
    };
    let is_plain = !sharing.remedy_in_doubt && !trace.has_directives && trace.stages.is_none();
    let overlaps = is_plain.then(|| Overlaps::of(case.naming, of, trace, &sharing.questions)).flatten();
    let asks_values = |questions: &[Question]| questions.iter().any(|own| matches!(own.doubt, Doubt::Alarm(_)));
    let needs_values =
        asks_values(&sharing.questions) || (sharing.remedy_in_doubt && asks_values(&case.classify(true).questions));
    Some(Checks { watch, overlaps, needs_values })
}
