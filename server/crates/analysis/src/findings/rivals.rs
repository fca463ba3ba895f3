//! Gives a safe loop the edits that only a measurement can prefer to its own, and lists them for `tune`.

use super::prospect::Variant;
use super::subject::Subject;
use crate::facts::program::Program;
use crate::facts::shape::unwrapped;
use crate::rewrite::draft::Draft;
use crate::rewrite::proposal::Proposal;
use crate::transform::plan::{Effort, seeks_rivals};
use crate::transform::strips::{self, Aim, Lanes};
use crate::verdict::gain::{Work, allows_dynamic};

fn lanes<'s, 'a>(program: &Program, subject: &'s Subject<'a, '_>) -> Option<Lanes<'s, 'a>> {
    let parallel =
        subject.ruling.parallel.as_ref().filter(|_| subject.rewrite.is_none() && subject.finding.pragma.is_some())?;
    Some(Lanes {
        of: subject.of,
        parallel,
        trips: Work::of(program, subject.of, &subject.ruling, subject.profiled.record()).trips,
    })
}

/// A loop's own edit, with the loops within it that walk down columns in strips.
fn with_inner_strips(program: &Program, own: &Subject, inner: &[&Subject]) -> Option<Draft> {
    let plain = || {
        Some(Draft { parallel: own.parallel()?.clone(), steps: vec!["put it on threads".into()], ..Draft::default() })
    };
    let (mut draft, mut end) =
        (own.rewrite.as_deref().cloned().or_else(plain).filter(|own| !own.reshapes && own.frame.is_empty())?, 0);
    for next in inner {
        let is_free = next.of.found.tokens.start >= end;
        let written = lanes(program, next)
            .filter(|_| is_free)
            .and_then(|lanes| strips::write(program, &[lanes], Aim::Columns, true));
        if let Some(proposal) = written.and_then(|written| written.proposal(program, next.of, &written.parallel)) {
            draft.edits.extend(proposal.edits);
            end = next.of.found.tokens.end;
        }
    }
    draft.ids.push(strips::IT.id);
    draft.steps.push("let the loops within it walk along rows".into());
    draft.parallel.dynamic = draft
        .parallel
        .dynamic
        .or(own.ruling.triangular.then_some(1))
        .filter(|_| !draft.parallel.needs_order() && allows_dynamic(program, own.of));
    (end > 0).then(|| Draft { form: Some("inner strips".into()), ..draft })
}

fn in_strips(program: &Program, own: &Subject, later: &[Subject]) -> Vec<Draft> {
    let inner = Vec::from_iter(
        later
            .iter()
            .filter(|next| !next.of.found.is_fork() && own.of.found.tokens.contains(next.of.found.tokens.start)),
    );
    let alone = |aim, is_serial| strips::write(program, &[lanes(program, own)?], aim, is_serial);
    let tiles = || {
        let next = inner.first().filter(|next| std::ptr::eq(unwrapped(&own.of.found.body), next.of.stmt))?;
        strips::write(program, &[lanes(program, own)?, lanes(program, next)?], Aim::Columns, false)
    };
    let by_rows =
        [tiles(), alone(Aim::Columns, false), with_inner_strips(program, own, &inner), alone(Aim::Columns, true)];
    match by_rows.iter().any(Option::is_some) {
        true => by_rows.into_iter().flatten().collect(),
        false => [false, true].into_iter().filter_map(|is_serial| alone(Aim::Overlap, is_serial)).collect(),
    }
}

/// Completes the finding of `subjects[0]`, which the later loops of its function follow.
pub(crate) fn add(program: &Program, subjects: &mut [Subject], effort: Effort) {
    let Some((own, later)) = subjects.split_first_mut() else { return };
    if own.finding.fix.is_none() || !seeks_rivals(own.profiled, effort) {
        return;
    }
    let mut drafts = std::mem::take(&mut own.rivals);
    if !own.of.found.is_fork() {
        drafts.extend(in_strips(program, own, later));
    }
    own.finding.rivals = drafts.iter().filter_map(|draft| draft.proposal(program, own.of, &draft.parallel)).collect();
    if let Some(prospect) = &mut own.finding.prospect {
        let variant = |fix: &Proposal| {
            Some(Variant { pragma: fix.form()?.into(), schedule: fix.form()?.into(), fix: fix.clone() })
        };
        prospect.variants.extend(own.finding.rivals.iter().filter_map(variant));
    }
}
