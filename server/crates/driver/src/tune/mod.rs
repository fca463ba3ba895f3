//! Goes from a sequential program to a measured, faster one. Every build and run happens in a copy of the project.
//!
//! The legal moves of transactions and the pragmas of safe loops each make a shortlist, and one policy (`round`)
//! tries both. Moves come first, because their builds need no OpenMP.

mod build_file;
mod locks;
mod moves;
mod options;
mod pragmas;
mod report;
mod round;
mod survey;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::proposed::Findings;
use parlens_analysis::{Changes, Checked};
use parlens_profile::{Advice, Fate, ProgramTiming, Sentence, Timings, TransactionCounts};
use parlens_runner::Target;
use parlens_runner::measure::{Bench, Protocol};

pub use build_file::BuildEdit;
pub use options::Options;
pub use report::{Loop, MoveFacts, Moves, PragmaFacts, Pragmas, Prediction, Report, Stuck, Trials, Tried, Unfit};

use crate::event::Event;
use crate::fix::is_allowed;
use crate::job::{Cancellation, Job};
use crate::paths::shown;
use crate::subject::Subject;
use crate::{apply, input, store, write_atomically};
use round::Round;

/// What tuning found, with the edits that it kept. Its timings are stored, and the user's files are as they were.
#[non_exhaustive]
pub struct Tuned {
    pub report: Report,
    /// What switches OpenMP on in the project's own build, if the kept edits need that.
    pub build_edit: Option<BuildEdit>,
    kept: Vec<Checked>,
    /// The edited files that were analysed in another text than was built.
    unmeasured: Vec<PathBuf>,
}

impl Tuned {
    pub fn patch(&self) -> Changes<'_> {
        self.kept.iter().collect()
    }

    /// Whether a kept edit brings in the bundled runtime.
    pub fn needs_runtime(&self) -> bool {
        self.kept.iter().any(|fix| fix.needs_runtime())
    }

    /// Writes the kept edits, unless one of their files is not the one that was measured.
    pub fn apply(&self, cancellation: &Cancellation) -> Result<()> {
        let patch = self.patch();
        for (file, _) in patch.files() {
            if self.unmeasured.contains(&file.path) || !std::fs::read(&file.path).is_ok_and(|now| now == file.text) {
                let what =
                    format!("{} changed while it was being tuned, so nothing was written; run ", shown(&file.path));
                bail!(Sentence::from(what) + Advice::Tune + " again");
            }
        }
        apply(&patch, cancellation)?;
        if let Some(edit) = &self.build_edit {
            ensure!(
                std::fs::read(&edit.path).is_ok_and(|now| now == edit.old),
                "{} changed meanwhile; add -fopenmp to it yourself",
                shown(&edit.path)
            );
            write_atomically(&edit.path, &edit.new).with_context(|| format!("cannot write {}", shown(&edit.path)))?;
        }
        Ok(())
    }
}

/// The profiled files, whose earlier timings the new ones replace.
fn timed_files(findings: &Findings) -> Vec<PathBuf> {
    let loops = findings.loops.iter().flat_map(|found| &found.measured).map(|record| &record.key);
    let transactions = findings.transactions.iter().flat_map(|found| &found.sizing).map(|sizing| &sizing.record.key);
    loops.chain(transactions).map(|key| key.file.clone()).collect()
}

/// The runtime names a file as the compiler was given it.
fn from_root(counts: TransactionCounts, subject: &Subject) -> TransactionCounts {
    let file = parlens_syntax::tidy(&subject.folder.join(&counts.file));
    TransactionCounts { file: file.strip_prefix(&subject.project.root).unwrap_or(&file).into(), ..counts }
}

pub fn run(subject: &Subject, options: &Options, job: Job) -> Result<Tuned> {
    let (input, outputs) = (input::record(job)?, [&options.outputs[..], &subject.outputs].concat());
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let protocol = Protocol {
        isolation: job.isolation(input.path()),
        threads: options.threads.unwrap_or(cores),
        tolerance: options.tolerance,
        verify: options.verify.as_deref(),
        outputs: &outputs,
    };
    job.tell(Event::BuildingOriginal);
    let mut bench = Bench::of(subject.order(&job), &protocol)?;
    let (mut findings, admitted) = survey::survey(subject, options, protocol.isolation, job)?;
    let untried = options.only.as_ref().map(|place| survey::narrow(&mut findings, place)).transpose()?;
    for found in findings
        .loops
        .iter_mut()
        .filter(|found| found.fix.as_ref().is_some_and(|fix| !is_allowed(fix, &options.allowed)))
    {
        found.prospect = None;
    }
    let (mut timings, mut kept, mut budget) = (Timings::default(), Vec::<Checked>::new(), options.budget);
    let (mut moves, mut pragmas) = (None, None);
    let has_locks = options.only.is_none() && !locks::shortlist(&findings, &admitted, 0).is_empty();
    if !bench.compared().is_empty() && (has_locks || !findings.transactions.is_empty()) {
        let start = Instant::now();
        timings.transactions =
            bench.count_transactions()?.into_iter().map(|counts| from_root(counts, subject)).collect();
        // Only the bundled runtime counts.
        let runtime = if timings.transactions.is_empty() && !findings.transactions.is_empty() {
            "the project's own STM library"
        } else {
            "the bundled runtime"
        };
        let (mut entries, stuck) = moves::shortlist(&findings, &admitted, options.only.as_ref());
        if has_locks {
            let first = entries.iter().map(|entry| entry.family + 1).max().unwrap_or(0);
            entries.extend(locks::shortlist(&findings, &admitted, first));
        }
        let unfit = if entries.is_empty() { None } else { bench.begin_moves()?.err() };
        entries.retain(|_| unfit.is_none());
        let round = Round::run(&mut bench, entries, &moves::are_rivals, budget)?;
        bench.end_moves();
        budget = budget.saturating_sub(start.elapsed());
        timings.loops.extend(round.timings(Some(runtime)));
        kept.extend(round.kept().map(|entry| entry.fix.clone()));
        moves = Some(Moves { trials: round.trials(moves::facts), stuck, runtime: runtime.into(), unfit });
    }
    let (entries, left) = pragmas::shortlist(&findings, &admitted, protocol.threads, options.verify.is_some());
    // Only edits that were checked together may be kept together.
    let has_pragmas_left = !kept.is_empty() && !entries.is_empty();
    let mut served = Vec::new();
    if !bench.compared().is_empty() && kept.is_empty() {
        if !entries.is_empty() && pragmas::uses_openmp(&findings) {
            job.tell(match bench.switch_on_openmp()? {
                Ok(()) => Event::SwitchedOnOpenMp,
                Err(fault) => Event::Warning(format!("with OpenMP on and no edit, the program {}", fault.0).into()),
            });
        }
        let round = Round::run(&mut bench, entries, &pragmas::nested, budget)?;
        timings.loops.splice(..0, round.timings(None));
        if !round.together().is_empty() {
            let kept = round.kept().filter_map(|entry| entry.key.cloned()).collect();
            timings.programs.push(ProgramTiming { kept, points: round.together().into() });
        }
        kept.extend(round.kept().map(|entry| entry.fix.clone()));
        served.extend(round.kept().map(|entry| entry.subject));
        pragmas = Some(Pragmas { trials: round.trials(pragmas::facts), left, curve: round.curve(&bench) });
    }
    // Later runs of the original can show that more of its output varies.
    if bench.compared().is_empty() {
        (moves, pragmas, kept, served) = Default::default();
    } else {
        timings.loops.extend(untried.into_iter().flatten());
        // What an earlier search put on threads is not tried again, and keeps its measurements.
        let earlier = Vec::from_iter(
            findings.loops.iter().filter(|found| found.already_parallel).filter_map(|found| found.timing.clone()),
        );
        let earlier =
            Vec::from_iter(earlier.into_iter().filter(|old| timings.loops.iter().all(|new| new.key != old.key)));
        let is_intact = |old: &&ProgramTiming| {
            kept.is_empty() && old.kept.iter().all(|key| earlier.iter().any(|own| own.key == *key))
        };
        timings.programs.extend(subject.project.timings.programs.iter().filter(is_intact).cloned());
        timings.loops.extend(earlier);
        if bench.was_crowded() {
            timings
                .loops
                .retain(|timing| timing.speed_up.is_some() && !matches!(timing.fate, Fate::Slower | Fate::WithinNoise));
        }
        let mut files = timed_files(&findings);
        files.extend(timings.transactions.iter().map(|counts| counts.file.clone()));
        let notes = store::add_timings(&subject.project.root, timings, &files)?;
        notes.into_iter().for_each(|note| job.tell(Event::Note(note)));
    }
    let report = Report {
        original: bench.usual,
        compared: bench.compared(),
        ignored: bench.ignored(),
        is_verified: options.verify.is_some(),
        tolerance: options.tolerance,
        moves,
        pragmas,
        has_pragmas_left,
        was_crowded: bench.was_crowded(),
        already_parallel: findings.loops.iter().filter(|found| found.own_directive().is_some()).count(),
        blocked: pragmas::blocked(&findings, &served),
    };
    let mut files = Vec::from_iter(kept.iter().flat_map(|fix| &fix.edits).map(|edit| &edit.location.file));
    files.dedup_by(|a, b| a.path == b.path);
    let unmeasured = files
        .iter()
        .filter(|file| !bench.was_built_from(&file.path, &file.text))
        .map(|file| file.path.clone())
        .collect();
    let build_edit = match &subject.target {
        Target::Commands { build, .. } if report.needs_openmp() => build_file::of(&subject.folder, build),
        _ => None,
    };
    Ok(Tuned { report, build_edit, kept, unmeasured })
}
