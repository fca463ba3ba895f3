//! The moves of transactions' boundaries that are worth measuring.
//!
//! The predicted sizes come first, so a budget that runs out costs only their neighbours.

use parlens_analysis::Admitted;
use parlens_analysis::proposed::{Findings, Move, Sizing};

use super::report::{MoveFacts, Stuck};
use super::round::{Entry, LEAST_SAVING};

use crate::paths::Place;

type Boundary<'f> = (&'f Sizing, &'f Move);

#[derive(Clone, Copy)]
pub(super) enum Moved<'f> {
    Boundary(Boundary<'f>),
    Lock,
}

fn overlap((_, a): Boundary, (_, b): Boundary) -> bool {
    let (a, b) = (&a.extent, &b.extent);
    a.file.path == b.file.path && a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end
}

/// The conversion of a lock is checked against the program as it is, so it goes with no other edit.
pub(super) fn are_rivals(a: Moved, b: Moved) -> bool {
    if let (Moved::Boundary(a), Moved::Boundary(b)) = (a, b) { overlap(a, b) } else { true }
}

pub(super) fn facts(moved: Moved) -> MoveFacts {
    let Moved::Boundary((sizing, _)) = moved else { return MoveFacts { size: 0.0, target: None } };
    let target = sizing.target.as_ref().map(|target| (target.size, target.model.to_string()));
    MoveFacts { size: sizing.record.inputs.size, target }
}

/// The moves to try, and the busy transactions that have none.
pub(super) fn shortlist<'f>(
    findings: &'f Findings,
    admitted: &'f Admitted,
    only: Option<&Place>,
) -> (Vec<Entry<'f, Moved<'f>>>, Vec<Stuck>) {
    let on_disk = findings.transactions.iter().filter(|found| found.begin.file.path.is_file());
    let asked = on_disk.filter(|found| only.is_none_or(|place| place.starts(&found.begin)));
    let mut busy: Vec<_> = asked.filter_map(|found| Some((Place::of(&found.begin), found.sizing.as_ref()?))).collect();
    let work = |sizing: &Sizing| sizing.record.inputs.size * sizing.record.commits as f64;
    let total: f64 = findings.transactions.iter().flat_map(|found| &found.sizing).map(work).sum();
    let weight = |sizing: &Sizing| sizing.record.share.max(work(sizing) / total);
    busy.retain(|(_, sizing)| weight(sizing) >= LEAST_SAVING);
    busy.sort_by(|a, b| b.1.record.share.total_cmp(&a.1.record.share));
    let (mut ranked, mut stuck) = (Vec::<(usize, &Place, Boundary)>::new(), Vec::new());
    for (place, sizing) in &busy {
        if sizing.moves.is_empty() {
            stuck.push(Stuck { place: place.clone(), obstacle: sizing.obstacle.clone() });
        }
        for (rank, moved) in sizing.moves.iter().enumerate() {
            // The transactions of one loop come to the same move.
            let is_same = |other: Boundary| {
                other.1.fix.key() == moved.fix.key()
                    && overlap(other, (sizing, moved))
                    && other.1.extent.bytes == moved.extent.bytes
            };
            if !ranked.iter().any(|known| is_same(known.2)) {
                ranked.push((rank, place, (*sizing, moved)));
            }
        }
    }
    ranked.sort_by_key(|one| one.0);
    let entry = |(family, (_, place, (sizing, moved))): (usize, (usize, &Place, Boundary<'f>))| {
        let fix = admitted.get(&moved.fix)?;
        Some(Entry {
            site: None,
            subject: Moved::Boundary((sizing, moved)),
            place: place.clone(),
            key: Some(&sizing.record.key),
            fix,
            form: fix.title.clone(),
            name: format!("{place}: {}", fix.title),
            stored_as: fix.key(),
            saving: weight(sizing),
            rounds: false,
            family,
        })
    };
    (ranked.into_iter().enumerate().filter_map(entry).collect(), stuck)
}
