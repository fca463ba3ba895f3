//! Tunes the boundaries of transactions: times each legal move, and keeps those that gain.
//!
//! It is a search of its own, apart from the pragmas', because its builds need no OpenMP and each
//! must first survive a run with every transaction aborted once.

use std::time::Duration;

use anyhow::Result;
use parlens_analysis::{Findings, Location, Move, Sizing, TransactionFinding};
use parlens_profile::{Fate, LoopTiming};
use parlens_runner::measure::{Bench, Candidate, Decision, Selection, search};

use super::summary::{aligned, measured};
use crate::cli::shown;

/// A transaction with a smaller share of the commits, and no wasted work, cannot save what would show.
const LEAST_SHARE: f64 = 0.01;

struct Entry<'f> {
    found: &'f TransactionFinding,
    sizing: &'f Sizing,
    moved: &'f Move,
}

pub(super) struct Tuned<'f> {
    entries: Vec<Entry<'f>>,
    /// The busy transactions that have no move.
    stuck: Vec<(&'f TransactionFinding, &'f str)>,
    selection: Selection,
    runtime: &'static str,
    /// The moves were also run with every transaction aborted once.
    stressed: Result<(), String>,
}

fn place(found: &TransactionFinding) -> String {
    format!("{}:{}", shown(&found.begin.file.path), found.begin.start().line)
}

fn overlap(a: &Location, b: &Location) -> bool {
    a.file.path == b.file.path && a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end
}

/// `runtime` names the one that the program links. `is_asked` tells the transactions to try.
pub(super) fn tune<'f>(
    bench: &mut Bench,
    findings: &'f Findings,
    is_asked: &dyn Fn(&Location) -> bool,
    runtime: &'static str,
    budget: Duration,
) -> Result<Tuned<'f>> {
    let asked = findings.transactions.iter().filter(|found| is_asked(&found.begin) && found.begin.file.path.is_file());
    let mut busy: Vec<_> = asked.filter_map(|found| Some((found, found.sizing.as_ref()?))).collect();
    let work = |sizing: &Sizing| sizing.record.inputs.size * sizing.record.commits as f64;
    let total: f64 = findings.transactions.iter().flat_map(|found| &found.sizing).map(work).sum();
    busy.retain(|(_, sizing)| sizing.record.share.max(work(sizing) / total) >= LEAST_SHARE);
    busy.sort_by(|a, b| b.1.record.share.total_cmp(&a.1.record.share));
    let (mut entries, mut stuck) = (Vec::<(usize, Entry)>::new(), Vec::new());
    for (found, sizing) in busy {
        if sizing.moves.is_empty() {
            stuck.push((found, sizing.obstacle.as_deref().unwrap_or("it is at its best size")));
        }
        for (rank, moved) in sizing.moves.iter().enumerate() {
            // The transactions of one loop come to the same move.
            let is_same = |other: &Move| {
                other.fix.title == moved.fix.title
                    && overlap(&other.extent, &moved.extent)
                    && other.extent.bytes == moved.extent.bytes
            };
            if !entries.iter().any(|known| is_same(known.1.moved)) {
                entries.push((rank, Entry { found, sizing, moved }));
            }
        }
    }
    // The predicted sizes come first, so a budget that runs out costs only the neighbours.
    entries.sort_by_key(|entry| entry.0);
    let entries: Vec<Entry> = entries.into_iter().map(|entry| entry.1).collect();
    let candidate = |(at, entry): (usize, &Entry<'f>)| Candidate {
        name: format!("{}: {}", place(entry.found), entry.moved.fix.title),
        fix: &entry.moved.fix,
        rounds: false,
        saving: entry.sizing.record.share.max(work(entry.sizing) / total),
        family: at,
        rivals: (0..entries.len())
            .filter(|&other| other != at && overlap(&entries[other].moved.extent, &entry.moved.extent))
            .collect(),
    };
    let stressed = if entries.is_empty() { Ok(()) } else { bench.begin_moves()?.map_err(|fault| fault.0) };
    let tried: Vec<Candidate> = entries.iter().enumerate().filter(|_| stressed.is_ok()).map(candidate).collect();
    let selection = search(bench, &tried, budget)?;
    bench.end_moves();
    Ok(Tuned { entries, stuck, selection, runtime, stressed })
}

impl<'f> Tuned<'f> {
    pub fn kept(&self) -> impl Iterator<Item = &'f Move> {
        let trials = self.entries.iter().zip(&self.selection.trials);
        trials.filter(|(_, trial)| matches!(trial.decision, Decision::Kept)).map(|(entry, _)| entry.moved)
    }

    /// One timing for each transaction that was tried: that of its most telling move.
    pub fn timings(&self) -> Vec<LoopTiming> {
        let mut timings = Vec::new();
        for (entry, trial) in self.entries.iter().zip(&self.selection.trials) {
            let (fate, fault) = match &trial.decision {
                Decision::Kept => (Fate::Kept, None),
                Decision::WithinNoise => (Fate::WithinNoise, None),
                Decision::Slower => (Fate::Slower, None),
                Decision::Failed(fault) => (Fate::Failed, Some(format!("the edited program {}", fault.0))),
                Decision::GaveWay(_) | Decision::Dropped(_) | Decision::OutOfTime => continue,
            };
            let (key, pragma) = (entry.sizing.record.key.clone(), entry.moved.fix.title.clone());
            let speed_up = self.selection.figure(trial);
            timings.push(LoopTiming { key, pragma, fate, speed_up, fault, runtime: Some(self.runtime.into()) });
        }
        timings.sort_by_key(|timing| (timing.key.clone(), timing.fate != Fate::Kept, timing.fate));
        timings.dedup_by(|a, b| a.key == b.key);
        timings
    }

    pub fn render(&self, bench: &Bench) -> String {
        let mut rows = vec![["move", "size", "target", "measured", "outcome"].map(String::from)];
        for (entry, trial) in self.entries.iter().zip(&self.selection.trials) {
            let outcome = match &trial.decision {
                Decision::Kept => "kept".into(),
                Decision::GaveWay(_) => "no faster than another move of that code".into(),
                Decision::WithinNoise => "no gain beyond the noise".into(),
                Decision::Slower => "slower".into(),
                Decision::Failed(fault) => fault.0.clone(),
                Decision::Dropped(why) => format!("dropped: the final set {why}"),
                Decision::OutOfTime => "not tried: the --budget ran out".into(),
            };
            rows.push([
                format!("{} {}", place(entry.found), entry.moved.fix.title),
                format!("{:.0}", entry.sizing.record.inputs.size),
                entry.sizing.target.as_ref().map_or("-".into(), |target| format!("{:.0}", target.size)),
                trial.alone.as_ref().map_or("-".into(), measured),
                outcome,
            ]);
        }
        let mut text = String::new();
        if let Some(target) =
            self.entries.first().and_then(|entry| entry.sizing.target.as_ref()).filter(|_| rows.len() > 1)
        {
            text = format!("{}Timed with {}. Targets are from {}.\n", aligned(&rows), self.runtime, target.model);
        }
        text.extend(
            self.stuck.iter().map(|(found, why)| format!("The transaction at {} stays: {why}.\n", place(found))),
        );
        if let Err(fault) = &self.stressed {
            text += &format!(
                "No boundary is moved: with every transaction aborted once on the bundled runtime, the unedited program {fault}.\n\
                 Mend what `parlens check` reports first.\n"
            );
        }
        if let Some(together) = self.selection.together.first() {
            let count = self.kept().count();
            text += &format!(
                "\n{count} move{} kept: {} with {}. The original takes {:.2} s.\n\
                 Same result in every run, and with every transaction aborted once on the bundled runtime: exit status, {}.\n",
                if count == 1 { "" } else { "s" },
                measured(together),
                self.runtime,
                bench.usual.as_secs_f64(),
                bench.compared().join(", ")
            );
        }
        text
    }
}
