//! Builds a program with the probe, runs it, and stores what its loops and transactions did.

use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use parlens_analysis::{Changes, Checked, Outline, Program, Rejection};
use parlens_profile::{LoopKey, Profile, RegionRecord, Sentence};
use parlens_runner::journal::Backup;
use parlens_runner::{Build, Depth, Isolation, Order, Usage, census, rehearsal};

use crate::event::Event;
use crate::input;
use crate::job::Job;
use crate::paths::shown;
use crate::project::Sources;
use crate::store::{self, Run};
use crate::subject::Subject;

#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options {
    /// Watch every access of every loop, not only what the source leaves open.
    pub full: bool,
    /// Forget this program's earlier runs, with the conflicts that they saw.
    pub fresh: bool,
    /// The most memory that the profiler may use in each process, in bytes.
    pub memory_cap: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options { full: false, fresh: false, memory_cap: 8 << 30 }
    }
}

impl Options {
    pub(crate) fn depth(self) -> Depth {
        Depth { full: self.full, memory_cap: self.memory_cap }
    }
}

/// What one build and one run took.
#[non_exhaustive]
pub struct Cost {
    pub building: Duration,
    pub run: Usage,
    /// All that is neither.
    pub analysing: Duration,
}

/// Measures the transactions for a run's profile. If that fails, the loops' records are still of use.
pub(crate) fn add_transactions(
    run: &mut Profile,
    (order, isolation): (Order, Isolation),
    (outline, loops): (&Outline, &census::Executions),
    owners: bool,
    job: Job,
) -> Result<()> {
    match census::measure(order, isolation, outline, loops, owners) {
        Ok(measured) => (run.transactions, run.barriers) = measured,
        Err(_) if job.cancellation.is_cancelled() => bail!("the run was interrupted"),
        Err(error) => {
            job.tell(Event::Warning(Sentence::from("the transactions are not measured: ") + Sentence::of(&*error)))
        }
    }
    Ok(())
}

/// Counts the conflicts of each loop that could run as ordered transactions. One that fails is left without a count.
pub(crate) fn add_rehearsals(
    run: &mut Profile,
    (order, isolation): (Order, Isolation),
    edits: Vec<(LoopKey, Result<Checked, Rejection>)>,
    job: Job,
) -> Result<()> {
    for (key, edit) in edits {
        let what = format!("the conflicts of a loop in `{}`", key.function);
        let counted = edit.map_err(|why| anyhow!("{why}")).and_then(|edit| {
            job.tell(Event::Note(format!("the program runs again, to count {what}").into()));
            rehearsal::rehearse(order, isolation, key, &Changes::from_iter([&edit]))
        });
        match counted {
            Ok(record) => run.transactions.extend(record),
            Err(_) if job.cancellation.is_cancelled() => bail!("the run was interrupted"),
            Err(error) => {
                job.tell(Event::Warning(Sentence::from(format!("{what} are not counted: ")) + Sentence::of(&*error)))
            }
        }
    }
    Ok(())
}

/// The share of the run from which a region is summed up.
const NOTABLE: f64 = 0.1;

fn summary(region: &RegionRecord) -> String {
    let percent = |part: u64| 100.0 * part as f64 / region.time.max(1) as f64;
    format!(
        "the region at {}:{} is {:.0}% of the run, on {} threads: {:.0}% of their time at start-up, {:.0}% in barriers and {:.0}% in locks, with an imbalance of {:.2}",
        region.key.file.display(),
        region.line,
        100.0 * region.share(),
        region.threads,
        percent(region.start_up),
        percent(region.in_barriers),
        percent(region.in_locks),
        region.imbalance()
    )
}

/// The error, and that it has not cost the stored profile.
fn with_reassurance(subject: &Subject, error: anyhow::Error) -> anyhow::Error {
    match subject.project.profile {
        Some(_) => anyhow!(Sentence::of(&*error) + "\nThe earlier profile is kept."),
        None => error,
    }
}

/// The program runs where it is, with the standard input and output of this process. A cancellation takes effect
/// between the steps: to end that run sooner, signal the process group.
pub fn run(subject: &Subject, options: Options, job: Job) -> Result<Cost> {
    run_as(subject, subject.order(&job), options, job)
}

/// Whether a second run would get the same input as the first.
fn can_run_again() -> bool {
    std::fs::metadata("/dev/stdin").is_ok_and(|input| input.file_type().is_char_device())
}

fn run_as(subject: &Subject, order: Order, options: Options, job: Job) -> Result<Cost> {
    let (project, start) = (&subject.project, Instant::now());
    let kept = |error| with_reassurance(subject, error);
    let build = Build::of(order, true).map_err(kept)?;
    let building = start.elapsed();
    for (file, function) in build.skipped() {
        let file = shown(file);
        let warning =
            format!("`{function}` in {file} could not be instrumented, so loops that depend on it stay unknown");
        job.tell(Event::Warning(warning.into()));
    }
    let description = build.description()?;
    let members = project.read_profiled(&Sources::default(), &description);
    let program = Program::new(&members);
    // A transactional program runs more than once, and each run must get the same input.
    let outline = census::outline(&program, &project.root);
    let input = outline.as_ref().map(|_| input::record(job)).transpose()?;
    input.iter().try_for_each(input::replay)?;
    job.cancellation.ensure_going()?;
    // A run that is cut short must not leave its outputs half written.
    let outputs = Backup::new()?;
    subject.outputs.iter().try_for_each(|path| outputs.protect(path)).context("cannot keep a copy of the outputs")?;
    let measured = build.profile_with_teams(&program, options.depth());
    if let Some(target) = build.unthreaded_after_crash().filter(|_| can_run_again()) {
        drop((outputs, build));
        let warning = "the program crashed on its threads, so it runs again with its pragmas ignored; `parlens check` may show why";
        job.tell(Event::Warning(warning.into()));
        let mut again = order;
        again.target = &target;
        return run_as(subject, again, options, job);
    }
    let (loops, teams, usage) = measured.map_err(kept)?;
    outputs.release()?;
    let (of, ran) = (loops.len(), loops.iter().filter(|record| record.executions > 0).count());
    let mut run = Profile { loops, ..description };
    if let Some((outline, input)) = outline.zip(input.as_ref()) {
        let (isolation, executions) = (job.isolation(input.path()), build.executions(&program)?);
        add_transactions(&mut run, (order, isolation), (&outline, &executions), true, job).map_err(kept)?;
        let ran = run.transactions.iter().filter(|record| record.commits > 0).count();
        job.tell(Event::MeasuredTransactions { ran, of: outline.transactions.len() });
    }
    let rehearsals = project.rehearsals(&program, &run);
    if !rehearsals.is_empty() {
        match input.as_ref().map(|own| own.path().into()).or_else(input::again) {
            Some(input) => add_rehearsals(&mut run, (order, job.isolation(&input)), rehearsals, job).map_err(kept)?,
            None => job.tell(Event::Note("a loop may suit transactions, but its conflicts are not counted, since the input came from a pipe; give it as a file".into())),
        }
    }
    job.cancellation.ensure_going()?;
    if !teams.regions.is_empty() && !run.units.iter().any(|unit| unit.flags.iter().any(|flag| flag == "-fopenmp")) {
        let note = "the program was built without -fopenmp, which its flags or its compiler do not allow, so its regions ran on one thread";
        job.tell(Event::Note(note.into()));
    }
    teams
        .regions
        .iter()
        .filter(|region| region.share() >= NOTABLE)
        .for_each(|region| job.tell(Event::Note(summary(region).into())));
    store::add_teams(&project.root, teams, &run, options.fresh)?
        .into_iter()
        .for_each(|note| job.tell(Event::Note(note)));
    let (path, notes) =
        store::add_profile(&project.root, run, &Run::of(&project.root, &subject.target, &members, options.fresh))?;
    let analysing = start.elapsed().saturating_sub(building + usage.wall);
    drop(build);
    notes.into_iter().for_each(|note| job.tell(Event::Note(note)));
    job.tell(Event::Profiled { ran, of, path });
    Ok(Cost { building, run: usage, analysing })
}

/// Builds and runs the program without the probe, to compare with.
pub fn plain_cost(subject: &Subject, job: Job) -> Result<Cost> {
    let (start, kept) = (Instant::now(), |error| with_reassurance(subject, error));
    let plain = Build::of(subject.order(&job), false).map_err(kept)?;
    let building = start.elapsed();
    job.tell(Event::RunningPlain);
    Ok(Cost { building, run: plain.run(true).map_err(kept)?, analysing: Duration::ZERO })
}
