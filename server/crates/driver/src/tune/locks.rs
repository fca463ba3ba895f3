//! The conversions of locks into transactions that are worth measuring.
//!
//! No profile says how long threads wait for a mutex, so each conversion is timed.

use parlens_analysis::proposed::{Findings, Refactoring};
use parlens_analysis::{Admitted, Proposal};

use super::moves::Moved;
use super::round::Entry;
use crate::paths::Place;

/// Each conversion is a build of its own, so a program with many locks gets the ones with the most sections.
const MOST: usize = 6;

/// One place for each conversion.
fn conversions(findings: &Findings) -> Vec<(&Refactoring, &Proposal)> {
    let all = findings.refactorings.iter().filter_map(|found| Some((found, found.outcome.as_ref().ok()?)));
    let mut distinct = Vec::<(&Refactoring, &Proposal, usize)>::new();
    for (found, fix) in all.filter(|own| own.1.converts_lock() && own.0.location.file.path.is_file()) {
        match distinct.iter_mut().find(|known| known.1.is_same(fix)) {
            Some(known) => known.2 += 1,
            None => distinct.push((found, fix, 1)),
        }
    }
    distinct.sort_by_key(|own| std::cmp::Reverse(own.2));
    distinct.into_iter().take(MOST).map(|own| (own.0, own.1)).collect()
}

pub(super) fn proposals(findings: &Findings) -> Vec<&Proposal> {
    conversions(findings).into_iter().map(|own| own.1).collect()
}

/// The entries' families count from `first`.
pub(super) fn shortlist<'f>(findings: &'f Findings, admitted: &'f Admitted, first: usize) -> Vec<Entry<'f, Moved<'f>>> {
    let entry = |(family, (found, fix)): (usize, (&Refactoring, &Proposal))| {
        let (fix, place) = (admitted.get(fix)?, Place::of(&found.location));
        Some(Entry {
            site: None,
            subject: Moved::Lock,
            key: None,
            fix,
            form: fix.title.clone(),
            name: format!("{place}: {}", fix.title),
            place,
            stored_as: fix.key(),
            saving: 0.5,
            rounds: false,
            family,
        })
    };
    (first..).zip(conversions(findings)).filter_map(entry).collect()
}
