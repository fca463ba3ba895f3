//! `parlens tune` goes from a sequential program to a measured, faster one.
//!
//! It profiles if it must, has the runner try the transactions' legal moves and the safe loops' pragmas, and
//! prints and stores what
//! that found. Every build and run happens in a copy of the project.

mod candidates;
mod moves;
mod summary;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parlens_analysis::{Findings, Location, Program};
use parlens_profile::{CompiledUnit, LoopTiming, Profile, Timings};
use parlens_runner::measure::{Bench, Protocol, search};
use parlens_runner::{Build, Isolation, Recipe, Setting, census};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tempfile::NamedTempFile;

use super::progress::Progress;
use super::{edits, fix, profile, shown};
use crate::embedded::RUNTIMES;
use crate::project::{Project, Query, Run, Selection, Sources, absolute};
use crate::terminal::{inert, tell};
use candidates::Shortlist;

/// Find the edits that make the program faster, by building and timing each
#[derive(clap::Args)]
#[command(
    about = "Find the edits that make the program faster, by building and timing each",
    after_help = "Examples:
  parlens tune md.c -- 1000                     measure, and print the edits that gain
  parlens tune md.c --apply -- 1000             also write them
  parlens tune --build make --run './md 1000'   through the project's own commands",
    mut_arg("stats", |stats| stats.hide(true))
)]
pub struct Options {
    /// Write the edits that were kept
    #[arg(long)]
    apply: bool,
    /// The threads to measure with [default: the cores of this machine]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    threads: Option<u32>,
    /// The relative difference allowed in real numbers, where an edit adds a floating-point reduction
    #[arg(long, value_name = "REL", default_value = "1e-6", value_parser = tolerance)]
    tolerance: f64,
    /// A shell command that judges each run in place of the comparison; it reads the program's output
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// A file that the program writes, to be compared; those inside the project are found without this
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// The time for the search, after the original has been timed and profiled
    #[arg(long, value_name = "SECONDS", default_value_t = 180, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Profile this run even if the stored profile fits the code
    #[arg(long)]
    reprofile: bool,
    /// Try only the loop or the transaction that begins at this line
    #[arg(long, value_name = "FILE:LINE", value_parser = place)]
    only: Option<(PathBuf, u32)>,
    #[command(flatten)]
    program: profile::Args,
}

fn tolerance(text: &str) -> Result<f64, String> {
    let value = text.parse().ok().filter(|value| (0.0..1.0).contains(value));
    value.ok_or_else(|| "it must be a number from 0 to below 1, such as 1e-9".into())
}

fn place(text: &str) -> Result<(PathBuf, u32), String> {
    let (path, line) = fix::split_line(text.as_ref());
    absolute(&path).ok().zip(line).ok_or_else(|| "it must be a file and a line, such as md.c:41".into())
}

/// Leaves only the loop at a place to be tried, and gives the stored timings of the others.
fn narrow(findings: &mut Findings, (path, line): &(PathBuf, u32)) -> Result<Vec<LoopTiming>> {
    let is_here = |location: &Location| location.file.path == *path && location.start().line == *line;
    ensure!(
        findings.loops.iter().any(|found| is_here(&found.location))
            || findings.transactions.iter().any(|found| is_here(&found.begin)),
        "no loop and no transaction of the program begins at {}:{line}",
        shown(path)
    );
    let mut timings = Vec::new();
    for other in findings.loops.iter_mut().filter(|found| !is_here(&found.location)) {
        other.prospect = None;
        timings.extend(other.timing.clone());
    }
    let others = findings.transactions.iter().filter(|found| !is_here(&found.begin));
    timings.extend(others.filter_map(|found| found.sizing.as_ref()?.timing.clone()));
    Ok(timings)
}

/// Keeps redirected standard input, so that every run can be given the same.
pub(super) fn record_input() -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::with_prefix("parlens-input-").context("cannot make a temporary file")?;
    let Ok(mut input) = std::io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return Ok(copy) };
    let kind = input.metadata()?.file_type();
    // A script may leave a pipe open that nothing ever writes to.
    let patience = Timespec { tv_sec: 2, tv_nsec: 0 };
    if kind.is_file() || (kind.is_fifo() && poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&patience))? > 0) {
        std::io::copy(&mut input, &mut copy).context("cannot read the standard input")?;
    } else if kind.is_fifo() {
        tell("note: nothing came from the pipe on standard input, so the program gets no input");
    }
    Ok(copy)
}

/// The findings for the files of a build and their headers, from what is stored now.
fn analyse(setting: &Setting, built: &Profile) -> Result<(Findings, Vec<String>)> {
    let (project, units) = (Project::at(setting.root)?, built.units.iter());
    let selection = Selection::of_program(setting.root, units.map(|unit| setting.root.join(&unit.path)).collect());
    let (mut findings, notes) =
        project.analyse(&Sources::default(), &Query { selection: &selection, flags: &[], all: false })?;
    // Other programs may have been profiled with some of the same files.
    let is_foreign = |path: &PathBuf| path.extension().is_some_and(|end| end == "c") && !selection.files.contains(path);
    let units = project.profile.iter().flat_map(|profile| &profile.units);
    let foreign: Vec<PathBuf> = units.map(|unit| setting.root.join(&unit.path)).filter(is_foreign).collect();
    findings.loops.retain(|found| !foreign.contains(&found.location.file.path));
    findings.transactions.retain(|found| !foreign.contains(&found.begin.file.path));
    Ok((findings, notes))
}

/// The program's findings, from the stored profile if that is of this code and these flags, or else from a new one.
fn survey(options: &Options, project: &Project, setting: &Setting, isolation: Isolation) -> Result<Findings> {
    (setting.progress)("reading the program");
    let build = Build::isolated(setting, isolation, Recipe::Instrumented)?;
    let built = build.description()?;
    let is_stored = |unit: &CompiledUnit| project.profile.as_ref().is_some_and(|profile| profile.units.contains(unit));
    if !options.reprofile && !options.program.full && !options.program.fresh && built.units.iter().all(is_stored) {
        let (findings, _) = analyse(setting, &built)?;
        if findings.loops.iter().all(|found| found.measured.is_some())
            && findings.transactions.iter().all(|found| found.sizing.is_some())
        {
            (setting.progress)("running on the stored profile; --reprofile adds this input to it");
            return Ok(findings);
        }
    }
    let members = project.read_profiled(&Sources::default(), &built);
    let program = Program::new(&members);
    let mut run = Profile { loops: build.profile(&program, options.program.depth())?.0, ..built.clone() };
    if let Some(outline) = census::outline(&program, setting.root) {
        profile::add_transactions(&mut run, setting, isolation, (&outline, &build.executions(&program)?), false)?;
    }
    let (_, stored) = project.store(run, &Run::of(&project.root, setting.target, &members, options.program.fresh))?;
    let (findings, notes) = analyse(setting, &built)?;
    stored.iter().chain(&notes).for_each(|note| (setting.progress)(&format!("warning: {note}")));
    Ok(findings)
}

fn uses_openmp(findings: &Findings) -> bool {
    let mut files: Vec<_> = findings.loops.iter().map(|found| &found.location.file).collect();
    files.dedup_by(|a, b| a.path == b.path);
    findings.loops.iter().any(|found| found.already_parallel)
        || files.iter().any(|file| file.tokens().iter().any(|token| token.is("omp") || token.is("_OPENMP")))
}

fn tune(
    options: &Options,
    project: &Project,
    setting: &Setting,
    protocol: &Protocol,
    progress: &Progress,
) -> Result<()> {
    progress.show("building the original");
    let mut bench = Bench::new(setting, protocol)?;
    let mut findings = survey(options, project, setting, protocol.isolation)?;
    let untried = options.only.as_ref().map(|place| narrow(&mut findings, place)).transpose()?;
    let (mut shortlist, mut timings) = (Shortlist::of(&findings, protocol.threads), Timings::default());
    let mut has_pragmas_left = false;
    let (mut selection, mut moved, mut budget) = (None, None, Duration::from_secs(options.budget.into()));
    if !bench.compared().is_empty() && !findings.transactions.is_empty() {
        let start = Instant::now();
        let is_bundled = !bench.count_transactions()?.is_empty();
        let runtime = if is_bundled { "the bundled runtime" } else { "the project's own STM library" };
        let is_asked = |begin: &Location| {
            options.only.as_ref().is_none_or(|(path, line)| begin.file.path == *path && begin.start().line == *line)
        };
        let tuned = moved.insert(moves::tune(&mut bench, &findings, &is_asked, runtime, budget)?);
        budget = budget.saturating_sub(start.elapsed());
        // Only edits that were checked together may be kept together.
        if tuned.kept().next().is_some() {
            has_pragmas_left = !std::mem::take(&mut shortlist.entries).is_empty();
        }
    }
    if !bench.compared().is_empty() {
        if !shortlist.entries.is_empty() && uses_openmp(&findings) {
            progress.show(&match bench.switch_on_openmp()? {
                Ok(()) => "running the original with OpenMP on, since it has OpenMP code of its own".into(),
                Err(fault) => format!("warning: with OpenMP on and no edit, the program {}", fault.0),
            });
        }
        selection = Some(search(&mut bench, &shortlist.candidates(), budget)?);
    }
    progress.clear();
    // Later runs of the original can show that more of its output varies.
    let selection = selection.filter(|_| !bench.compared().is_empty());
    let mut out = std::io::stdout();
    selection.iter().for_each(|selection| shortlist.record(selection, &mut timings));
    let moved = moved.filter(|_| selection.is_some());
    timings.loops.extend(moved.iter().flat_map(moves::Tuned::timings));
    timings.loops.extend(untried.into_iter().flatten());
    let mut files: Vec<PathBuf> =
        findings.loops.iter().flat_map(|found| &found.measured).map(|record| record.key.file.clone()).collect();
    files.extend(
        findings.transactions.iter().flat_map(|found| &found.sizing).map(|sizing| sizing.record.key.file.clone()),
    );
    if selection.is_some() {
        project.store_timings(timings, &files)?.iter().for_each(|note| tell(format_args!("note: {note}")));
    }
    let Some(selection) = selection else {
        return Ok(write!(out, "{}", inert(summary::nothing_to_compare(&findings, &bench)))?);
    };
    let mut patch = shortlist.patch(&selection);
    let advice = if patch.is_empty() { "" } else { " Compile and link the edited program with -fopenmp." };
    if let Some(moved) = &moved {
        moved.kept().for_each(|one| _ = patch.add(&one.fix));
        write!(out, "{}", inert(moved.render(&bench)))?;
    }
    if moved.iter().all(|moved| moved.kept().next().is_none()) {
        write!(out, "{}", inert(summary::render(&findings, &shortlist, &selection, &bench, protocol)))?;
    } else {
        write!(out, "{}", inert(summary::beside_moves(has_pragmas_left, &bench)))?;
    }
    if patch.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    edits::print_diff(&patch)?;
    writeln!(out)?;
    if options.apply {
        for (file, _) in patch.files() {
            ensure!(
                bench.was_built_from(&file.path, &file.text)
                    && std::fs::read(&file.path).is_ok_and(|now| now == file.text),
                "{} changed while it was being tuned, so nothing was written; run `parlens tune` again",
                shown(&file.path)
            );
        }
        edits::apply(&patch)?;
    }
    let state = if options.apply { "The edits are written." } else { "Nothing is written without --apply." };
    Ok(writeln!(out, "{state}{advice}")?)
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(!options.program.stats, "--stats belongs to `parlens profile`");
    let (project, target, folder) = options.program.open()?;
    let outputs =
        [options.output.iter().map(|path| absolute(path)).collect::<Result<_>>()?, options.program.outputs(&project)?]
            .concat();
    let (input, progress) = (record_input()?, Progress::default());
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let protocol = Protocol {
        isolation: Isolation { input: input.path(), interrupt: crate::interrupt::flag() },
        threads: options.threads.unwrap_or(cores),
        tolerance: options.tolerance,
        verify: options.verify.as_deref(),
        outputs: &outputs,
    };
    let setting = Setting {
        target: &target,
        root: &project.root,
        folder: &folder,
        runtimes: RUNTIMES,
        progress: &|step| progress.show(step),
    };
    let outcome = tune(options, &project, &setting, &protocol, &progress);
    progress.clear();
    outcome
}
