//! Gives a safe loop the edits that only a measurement can prefer to its own, and lists them for `tune`.

use super::prospect::Variant;
use super::subject::Subject;
use crate::dependence::given::Given;
use crate::facts::header::Header;
use crate::facts::identity::Naming;
use crate::facts::program::Program;
use crate::facts::shape::unwrapped;
use crate::facts::walks;
use crate::rewrite::draft::Draft;
use crate::rewrite::proposal::Proposal;
use crate::transform::plan::{Effort, seeks_rivals};
use crate::transform::strips::{self, Aim, Lanes};
use crate::transform::{interchange, simd};
use crate::verdict::case::{Case, examine_whole};
use crate::verdict::clause::Clause;
use crate::verdict::gain::{Work, allows_dynamic};

pub(super) fn lanes<'s, 'a>(program: &Program, subject: &'s Subject<'a, '_>) -> Option<Lanes<'s, 'a>> {
    let parallel =
        subject.ruling.parallel.as_ref().filter(|_| subject.rewrite.is_none() && subject.finding.pragma.is_some())?;
    Some(Lanes {
        of: subject.of,
        parallel,
        trips: Work::of(program, subject.of, &subject.ruling, subject.profiled.record()).trips,
    })
}

/// The edits that move strips of the inner loops outside a sequential loop, with or without threads. `later` follow it.
pub(super) fn interchanges<'a>(
    naming: &Naming<'_, 'a>,
    own: &Subject<'a, '_>,
    later: &[Subject<'a, '_>],
    may_assume: bool,
    kinds: &[bool],
) -> Vec<Draft> {
    let (program, mut nest, mut outer) = (naming.program, Vec::new(), own);
    for next in later.iter().take(2) {
        let Some(lanes) = lanes(program, next).filter(|_| std::ptr::eq(unwrapped(&outer.of.found.body), next.of.stmt))
        else {
            break;
        };
        nest.push(lanes);
        outer = next;
    }
    if nest.is_empty()
        || !own.has_place
        || lanes(program, own).is_some_and(|own| {
            own.parallel.atomics.is_empty() && own.parallel.shares.iter().all(|share| share.clause == Clause::Private)
        })
    {
        return Vec::new();
    }
    let seen = later[0].ruling.assurance.as_ref().filter(|_| may_assume);
    let down_columns = |at: usize| {
        Header::of(program.unit(own.of.function.unit), nest[at].of.found)
            .is_ok_and(|header| walks::goes_down(nest[at].of.found, header.index))
    };
    let write = |case: &Case<'_, 'a>| {
        let shapes: Vec<Vec<u64>> = match nest.len() {
            1 if down_columns(0) => vec![vec![8], vec![32]],
            1 => vec![vec![strips::wide(nest[0].trips)]],
            _ if down_columns(1) => vec![vec![32, 16], vec![16]],
            _ => vec![vec![16], vec![32, 256]],
        };
        let each = shapes.iter().flat_map(|widths| kinds.iter().map(move |&is_serial| (widths, is_serial)));
        // Without threads, only a walk down columns gains.
        let each = each
            .filter(|&(widths, is_serial)| !is_serial || (widths.len() == nest.len() && down_columns(nest.len() - 1)));
        each.filter_map(|(widths, is_serial)| {
            interchange::write(case, &Vec::from_iter(nest.iter().zip(widths.iter().copied())), seen, is_serial)
        })
        .collect()
    };
    examine_whole(naming, own.of, own.profiled, &Given::default(), write).unwrap_or_default()
}

/// A loop's own edit, if that leaves the loops within it as they are.
fn own_edit(own: &Subject) -> Option<Draft> {
    let plain = || {
        Some(Draft { parallel: own.parallel()?.clone(), steps: vec!["put it on threads".into()], ..Draft::default() })
    };
    own.rewrite.as_deref().cloned().or_else(plain).filter(|own| !own.reshapes && own.frame.is_empty())
}

/// A loop's own edit, with the proven sums of real numbers within it in lanes.
fn with_inner_simd<'a>(program: &Program<'a>, own: &Subject<'a, '_>, later: &[Subject<'a, '_>]) -> Option<Proposal> {
    let in_lanes = |next: &Subject<'a, '_>| {
        let Lanes { of, parallel, trips } = lanes(program, next).filter(|_| simd::is_straight(program, next.of))?;
        let is_sum = parallel.assumed.is_empty() && parallel.shares.iter().any(|share| share.rounds);
        (is_sum && trips >= simd::LEAST_TRIPS as f64).then_some(())?;
        simd::propose(program.unit(of.function.unit), of.found.tokens.start, parallel)
    };
    let inner = Vec::from_iter(later.iter().filter(|next| is_within(own, next)).filter_map(in_lanes));
    let mut draft = own_edit(own).filter(|_| !inner.is_empty())?;
    draft.edits.extend(inner.into_iter().flat_map(|one| one.edits));
    draft.ids.push(simd::IT.id);
    draft.steps.push("add up the sums within it in vectors, which changes their rounding".into());
    (draft.form, draft.parallel.dynamic) = (Some("inner simd".into()), own.planned.as_ref()?.dynamic);
    Some(Proposal { rounds: true, ..draft.proposal(program, own.of, &draft.parallel)? })
}

/// A loop's own edit, with the loops within it that walk down columns in strips.
fn with_inner_strips<'a>(naming: &Naming<'_, 'a>, own: &Subject<'a, '_>, later: &[Subject<'a, '_>]) -> Option<Draft> {
    let (program, mut draft, mut end) = (naming.program, own_edit(own)?, 0);
    let may_assume = !draft.parallel.assumed.is_empty() && draft.parallel.tests_overlap.is_empty();
    for (at, next) in later.iter().enumerate().filter(|next| is_within(own, next.1)) {
        let is_free = next.of.found.tokens.start >= end;
        let written = lanes(program, next)
            .filter(|_| is_free)
            .and_then(|lanes| strips::write(program, &[lanes], Aim::Columns, true, 1));
        let moved = || interchanges(naming, next, &later[at + 1..], may_assume, &[true]).into_iter().next();
        let written = written.or_else(|| is_free.then(moved)?);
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

fn is_within(own: &Subject, next: &Subject) -> bool {
    !next.of.found.is_fork() && own.of.found.tokens.contains(next.of.found.tokens.start)
}

fn in_strips<'a>(naming: &Naming<'_, 'a>, own: &Subject<'a, '_>, later: &[Subject<'a, '_>]) -> Vec<Draft> {
    let (program, inner) = (naming.program, Vec::from_iter(later.iter().filter(|next| is_within(own, next))));
    let alone = |aim, is_serial| strips::write(program, &[lanes(program, own)?], aim, is_serial, 1);
    let tiles = |stretch| {
        let next = inner.first().filter(|next| std::ptr::eq(unwrapped(&own.of.found.body), next.of.stmt))?;
        strips::write(program, &[lanes(program, own)?, lanes(program, next)?], Aim::Columns, false, stretch)
    };
    let by_rows = [
        tiles(1),
        alone(Aim::Columns, false),
        with_inner_strips(naming, own, later),
        alone(Aim::Columns, true),
        tiles(4),
    ];
    match by_rows.iter().any(Option::is_some) {
        true => by_rows.into_iter().flatten().collect(),
        false => [false, true].into_iter().filter_map(|is_serial| alone(Aim::Overlap, is_serial)).collect(),
    }
}

/// Completes the finding of `subjects[0]`, which the later loops of its function follow.
pub(crate) fn add<'a>(naming: &Naming<'_, 'a>, subjects: &mut [Subject<'a, '_>], effort: Effort) {
    let program = naming.program;
    let Some((own, later)) = subjects.split_first_mut() else { return };
    if own.finding.fix.is_none() || !seeks_rivals(own.profiled, effort) {
        return;
    }
    let mut drafts = std::mem::take(&mut own.rivals);
    if !own.of.found.is_fork() {
        drafts.extend(in_strips(naming, own, later));
    }
    own.finding.rivals = drafts.iter().filter_map(|draft| draft.proposal(program, own.of, &draft.parallel)).collect();
    own.finding.rivals.extend(with_inner_simd(program, own, later));
    if let Some(prospect) = &mut own.finding.prospect {
        let variant = |fix: &Proposal| {
            Some(Variant { pragma: fix.form()?.into(), schedule: fix.form()?.into(), fix: fix.clone() })
        };
        prospect.variants.extend(own.finding.rivals.iter().filter_map(variant));
    }
}
