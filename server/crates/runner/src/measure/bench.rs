//! Builds edited copies of a program, checks their results against the original's, and times them.
//!
//! Every run is checked, the timed ones too, since a race need not show the first time.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parlens_analysis::Patch;
use parlens_profile::{Advice, Sentence, SpeedUp, TransactionCounts};
use serde::{Deserialize, Serialize};

use super::expectation::{Expectation, Outputs, excerpt};
use super::interval::{Pairs, gains};
use super::process::{Ending, Supervision, ensure_going};
use super::written::read_output;
use super::{clocks, load};
use crate::build::{Build, Isolation, Recipe};
use crate::compiler::NoOpenMp;
use crate::order::{Order, Step};

/// An edited program is ended after this many times the original's time, plus the grace.
const PATIENCE: (u32, Duration) = (5, Duration::from_secs(2));
/// One run of the original is held up for at least this long, so that whole seconds and dates change.
const HOLD_UP: Duration = Duration::from_millis(1200);
/// The pairs of runs after which a comparison ends undecided, and the most for a very short program.
const MOST_PAIRS: (usize, usize) = (12, 40);

const SLOW: Duration = Duration::from_millis(500);
const WAIT: Duration = Duration::from_secs(2);
const CLOCKS: &str = "clocks";

/// How a program is measured.
pub struct Protocol<'a> {
    pub isolation: Isolation<'a>,
    pub threads: u32,
    /// The relative difference allowed in real numbers, for edits that change rounding.
    pub tolerance: f64,
    /// A shell command that judges each run, in place of the comparison.
    pub verify: Option<&'a str>,
    /// Files that every run must write, by absolute paths.
    pub outputs: &'a [PathBuf],
}

/// Why an edited program cannot be used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault(pub String);

/// A built program, and whether its real numbers may differ from the original's.
pub(super) struct Contender<'a> {
    build: Build<'a>,
    rounds: bool,
}

/// How one comparison is run.
#[derive(Clone, Copy)]
pub(super) struct Bout {
    pub threads: u32,
    pub least_pairs: usize,
    /// Clocks have shown a gain already, so the usual confidence is enough.
    pub is_expected: bool,
    /// After this, no more than the least pairs are run.
    pub deadline: Instant,
}

pub struct Bench<'a> {
    order: Order<'a>,
    protocol: &'a Protocol<'a>,
    /// The unedited program with OpenMP switched on, if that is what edits are timed against.
    control: Option<Contender<'a>>,
    original: Build<'a>,
    expectation: Expectation,
    /// What the unedited program prints on the bundled runtime, if the build's own runtime prints something else.
    stand_in: Option<Expectation>,
    /// The edits move the boundaries of transactions.
    moves: bool,
    /// Whether the last run, and the original, mostly computed rather than waited.
    computed: AtomicBool,
    pub(super) computes: bool,
    /// How often the machine was looked at, and how often it had no core for each thread.
    looks: (u32, u32),
    /// The seconds in the loop of each candidate that was screened last.
    pub(super) clocked: Vec<Option<f64>>,
    /// The original's time.
    pub usual: Duration,
}

fn log(build: &Build, name: &str) -> PathBuf {
    build.scratch.join(name)
}

fn failure(status: ExitStatus) -> Option<String> {
    // A shell reports its child's death by a signal as a status above 128.
    let signal = status.signal().or(status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128));
    match (signal, status.code()) {
        (Some(signal), _) => Some(format!("crashed with {}", ExitStatus::from_raw(signal))),
        (None, Some(code @ 1..)) => Some(format!("exited with status {code}")),
        _ => None,
    }
}

fn last_lines(path: &Path) -> String {
    let text = fs::read(path).unwrap_or_default();
    let lines: Vec<String> = text.rsplit(|&byte| byte == b'\n').take(12).map(excerpt).collect();
    lines.iter().rev().filter(|line| !line.is_empty()).map(|line| format!("\n  {line}")).collect()
}

impl<'a> Bench<'a> {
    /// Builds the original, and runs it until it is known what it prints and what varies by itself.
    pub fn of(order: Order<'a>, protocol: &'a Protocol<'a>) -> Result<Bench<'a>> {
        let original = Build::in_copy(order, protocol.isolation, Recipe::Plain)?;
        // A program may name even a file of the project by its real path.
        for output in protocol.outputs {
            original.backup.protect(output).with_context(|| format!("cannot keep a copy of {}", output.display()))?;
        }
        let expectation = Expectation::default();
        let mut bench = Bench {
            order,
            protocol,
            control: None,
            original,
            expectation,
            stand_in: None,
            moves: false,
            computed: AtomicBool::default(),
            computes: false,
            looks: (0, 0),
            clocked: Vec::new(),
            usual: Duration::MAX,
        };
        order.listener.hear(Step::TimingOriginal);
        let written = |path: &PathBuf| path.metadata().and_then(|about| about.modified()).ok();
        let in_project = protocol.outputs.iter().filter(|output| output.starts_with(order.root));
        let in_project: Vec<_> = in_project.map(|output| (output, written(output))).collect();
        bench.usual = bench.run_original(None)?;
        bench.computes = *bench.computed.get_mut();
        bench.wait_for_room();
        // The runs write these in the copy, so any later change to the real ones is the user's.
        for (output, _) in in_project.into_iter().filter(|(output, before)| written(output) == *before) {
            _ = bench.original.backup.forget(output);
        }
        if protocol.verify.is_none() {
            bench.run_original(Some(bench.stutter()))?;
            bench.usual = bench.usual.min(bench.run_original(None)?);
        }
        Ok(bench)
    }

    /// Waits a moment for a busy machine, unless waiting has not helped before.
    fn wait_for_room(&mut self) {
        if !self.computes || self.protocol.threads < 2 {
            return;
        }
        let (start, is_first) = (Instant::now(), self.looks.1 == 0);
        let mut has_room = load::has_room(self.protocol.threads);
        if !has_room && is_first {
            self.tell(Step::WaitingForCores);
        }
        while !has_room && is_first && start.elapsed() < WAIT {
            has_room = load::has_room(self.protocol.threads);
        }
        self.looks = (self.looks.0 + 1, self.looks.1 + u32::from(!has_room));
    }

    /// Whether threads had to share cores for much of the time, so that no timing says what an idle machine would.
    pub fn was_crowded(&self) -> bool {
        self.looks.1 * 3 > self.looks.0
    }

    /// Runs a build with clocks once, and gives the seconds in each of its loops.
    pub(super) fn read_clocks(&mut self, contender: &Contender) -> Result<Result<BTreeMap<usize, f64>, Fault>> {
        self.wait_for_room();
        let file = log(&contender.build, CLOCKS);
        File::create(&file)?;
        let outcome = self.run_edited(contender, self.protocol.threads)?;
        let readings = clocks::readings(&fs::read_to_string(file)?);
        Ok(outcome.map(|_| readings))
    }

    /// The seconds that a run spent in the edited loop of a candidate of the last search, if that had a clock.
    pub fn clocked(&self, candidate: usize) -> Option<f64> {
        *self.clocked.get(candidate)?
    }

    /// What edited programs are held to; empty if there is nothing.
    pub fn compared(&self) -> Vec<String> {
        self.protocol.verify.map_or_else(|| self.expectation.compared(), |line| vec![format!("`{line}`")])
    }

    /// What varies between runs of the original, and is therefore not compared.
    pub fn ignored(&self) -> Vec<String> {
        self.expectation.ignored()
    }

    /// Whether the original was built from this text of a file.
    pub fn was_built_from(&self, path: &Path, text: &[u8]) -> bool {
        fs::read(self.original.inside(path)).is_ok_and(|copy| copy == text)
    }

    /// Times edits against the unedited program with OpenMP on, so that its own pragmas are not credited to them.
    pub fn switch_on_openmp(&mut self) -> Result<Result<(), Fault>> {
        let control = match self.build(&Patch::default(), true)? {
            Ok(control) => control,
            Err(fault) => return Ok(Err(fault)),
        };
        Ok(self.run_edited(&control, self.protocol.threads)?.map(|_| self.control = Some(control)))
    }

    /// From now on, edits are moves of transactions: they are built with the flags as they are, and must also give
    /// the same result with every transaction aborted once. Fails if the unedited program does not.
    pub fn begin_moves(&mut self) -> Result<Result<(), Fault>> {
        self.tell(Step::AbortingOnce);
        let mut outcome = self.abort_once(None)?;
        if outcome.is_err() && self.protocol.verify.is_none() && self.find_stand_in()? {
            outcome = self.abort_once(None)?;
        }
        self.moves = outcome.is_ok();
        Ok(outcome)
    }

    /// Learns what the unedited program prints on the bundled runtime. False if that is what the original prints.
    fn find_stand_in(&mut self) -> Result<bool> {
        let Ok(built) = self.compile(Recipe::Bundled { edits: None, counted: false }, false)? else { return Ok(false) };
        let (mut expectation, mut differs) = (Expectation::default(), true);
        for stutter in [None, Some(self.stutter()), None] {
            let mut command = self.command(&built.build, self.protocol.threads.max(2))?;
            let Ok((_, outputs)) = self.run(&built.build, &mut command, self.limit() * 3, stutter)? else {
                return Ok(false);
            };
            differs &= self.expectation.difference(&outputs, None).is_some();
            expectation.learn(outputs);
        }
        self.stand_in = differs.then_some(expectation);
        Ok(differs)
    }

    /// Many short pauses reach each phase that the program may time.
    fn stutter(&self) -> (Duration, Duration) {
        let slices = (self.usual.as_millis() / 2).clamp(2, 40) as u32;
        (self.usual / slices, HOLD_UP.max(self.usual / 2) / slices)
    }

    fn limit(&self) -> Duration {
        self.usual * PATIENCE.0 + PATIENCE.1
    }

    pub fn end_moves(&mut self) {
        self.moves = false;
    }

    /// Checks one run on the bundled runtime in which every transaction is aborted once.
    fn abort_once(&mut self, edits: Option<&Patch>) -> Result<Result<(), Fault>> {
        Ok(match self.compile(Recipe::Bundled { edits, counted: false }, false)? {
            Ok(built) => self.run_checked(&built, self.protocol.threads.max(2), true)?.map(drop),
            Err(fault) => Err(fault),
        })
    }

    /// Runs the original once more, untimed, with the STM runtime counting.
    pub fn count_transactions(&self) -> Result<Vec<TransactionCounts>> {
        let (build, file) = (&self.original, log(&self.original, "transactions.json"));
        let mut command = self.command(build, self.protocol.threads)?;
        _ = self.run(build, command.env("PARLENS_STM_STATS", &file), Duration::MAX, None)?;
        let mut all = fs::read(file).ok().and_then(|bytes| TransactionCounts::decode(&bytes).ok()).unwrap_or_default();
        all.iter_mut().for_each(|counts| counts.file = build.outside(&counts.file));
        Ok(all)
    }

    /// Whether edits can be timed on fewer threads. A transactional program chooses its own.
    pub(super) fn scales(&self) -> bool {
        !self.moves
    }

    pub(super) fn threads(&self) -> u32 {
        self.protocol.threads
    }

    pub(super) fn tell(&self, step: Step) {
        self.order.listener.hear(step);
    }

    pub(super) fn build(&self, patch: &Patch, rounds: bool) -> Result<Result<Contender<'a>, Fault>> {
        self.compile(if self.moves { Recipe::Moved(patch) } else { Recipe::Edited(patch) }, rounds)
    }

    /// The check that a set of edits must pass, beyond its timed runs, before it is kept.
    pub(super) fn vet(&mut self, patch: &Patch) -> Result<Result<(), Fault>> {
        let outcome = if self.moves { self.abort_once(Some(patch))? } else { Ok(()) };
        Ok(outcome.map_err(|fault| Fault(format!("{}, with every transaction aborted once", fault.0))))
    }

    fn compile(&self, recipe: Recipe, rounds: bool) -> Result<Result<Contender<'a>, Fault>> {
        let built = Build::in_copy(self.order, self.protocol.isolation, recipe);
        ensure_going(self.protocol.isolation.interrupt)?;
        let built = match built {
            // That is no fault of the edit, and must not be stored as one.
            Err(error) if error.is::<NoOpenMp>() => return Err(error),
            built => built,
        };
        Ok(built.map(|build| Contender { build, rounds }).map_err(|error| {
            let words = format!("{error:#}");
            let cause = words.lines().find(|line| line.contains("error") || line.contains("cannot")).unwrap_or(&words);
            let cause = cause.rsplit("error: ").next().unwrap_or(cause);
            Fault(format!("does not build: {}", excerpt(cause.as_bytes())))
        }))
    }

    fn command(&self, build: &Build, threads: u32) -> Result<Command> {
        let mut command = build.command()?;
        command.env("OMP_NUM_THREADS", threads.to_string()).env(clocks::VARIABLE, log(build, CLOCKS));
        Ok(command)
    }

    /// Has the user's command judge the run that has just ended.
    fn verify(&self, build: &Build, line: &str) -> Result<Option<Fault>> {
        let (stdout, logs) = (log(build, "stdout"), [log(build, "verify.out"), log(build, "verify.err")]);
        let expected = log(&self.original, "expected");
        if !expected.exists() {
            fs::copy(&stdout, &expected)?;
        }
        let mut command = build.shell(line)?;
        command.stdin(File::open(&stdout)?).env("PARLENS_STDOUT", stdout).env("PARLENS_STDERR", log(build, "stderr"));
        let interrupt = self.protocol.isolation.interrupt;
        let supervision = Supervision { interrupt, limit: Duration::MAX, stutter: None, logs: [&logs[0], &logs[1]] };
        let (ending, _) = supervision.run(command.env("PARLENS_EXPECTED", expected))?;
        let complaint = excerpt(last_lines(&logs[1]).lines().last().unwrap_or_default().as_bytes());
        let fault = if complaint.is_empty() { "fails --verify".into() } else { format!("fails --verify: {complaint}") };
        Ok((!matches!(ending, Ending::Exited(status) if status.success())).then_some(Fault(fault)))
    }

    fn run(
        &self,
        build: &Build,
        command: &mut Command,
        limit: Duration,
        stutter: Option<(Duration, Duration)>,
    ) -> Result<Result<(Duration, Outputs), Fault>> {
        // A file outside the project is written in its real place, unless a relative path leads to it.
        let place = |path: &PathBuf| match build.inside(path) {
            copy if path.starts_with(self.order.root) || (copy.is_file() && !copy.is_symlink()) => copy,
            _ => path.clone(),
        };
        let declared = || self.protocol.outputs.iter().map(|path| (path, place(path)));
        declared().filter(|(_, path)| path.is_file()).try_for_each(|(_, path)| fs::remove_file(path))?;
        let (logs, interrupt) = (["stdout", "stderr"].map(|name| log(build, name)), self.protocol.isolation.interrupt);
        let (ending, time, cpu) =
            Supervision { interrupt, limit, stutter, logs: [&logs[0], &logs[1]] }.run_counted(command)?;
        self.computed.store(cpu > time / 4, Ordering::Relaxed);
        let mut fault = match ending {
            Ending::Exited(status) => failure(status).map(Fault),
            Ending::OutOfTime => Some(Fault(format!("hangs or crawls: ended after {:.1} s", time.as_secs_f64()))),
            Ending::TooMuchOutput => Some(Fault("printed more than 1 GiB, and was ended".into())),
        };
        let name = |path: &Path| path.strip_prefix(self.order.folder).unwrap_or(path).display().to_string();
        let mut outputs = Outputs::new();
        match self.protocol.verify {
            _ if fault.is_some() => {}
            Some(line) => fault = self.verify(build, line)?,
            None => {
                outputs.insert("stdout".into(), read_output(&logs[0])?);
                outputs.insert("stderr".into(), read_output(&logs[1])?);
                for (path, copy) in declared() {
                    match copy.is_file() {
                        true => _ = outputs.insert(name(path), read_output(&copy)?),
                        false => fault = Some(Fault(format!("did not write {}", name(path)))),
                    }
                }
            }
        }
        for (path, bytes) in build.written()?.into_iter().filter(|_| self.protocol.verify.is_none()) {
            // A file may be called `stdout`.
            let declared = self.protocol.outputs.contains(&path);
            let name = Some(name(&path)).filter(|name| declared || !outputs.contains_key(name));
            outputs.insert(name.unwrap_or_else(|| path.display().to_string()), bytes);
        }
        outputs.values_mut().for_each(|bytes| build.forget_place(bytes));
        Ok(fault.map_or(Ok((time, outputs)), Err))
    }

    fn run_original(&mut self, stutter: Option<(Duration, Duration)>) -> Result<Duration> {
        let mut command = self.command(&self.original, self.protocol.threads)?;
        match self.run(&self.original, &mut command, Duration::MAX, stutter)? {
            Ok((time, outputs)) => {
                self.expectation.learn(outputs);
                Ok(time)
            }
            Err(Fault(fault)) => bail!(
                Sentence::from(format!("the original program {fault}{}\n", last_lines(&log(&self.original, "stderr"))))
                    + "Check its arguments and input, and any "
                    + Advice::Comparisons
                    + "."
            ),
        }
    }

    fn run_edited(&mut self, contender: &Contender, threads: u32) -> Result<Result<Duration, Fault>> {
        self.run_checked(contender, threads, false)
    }

    fn run_checked(
        &mut self,
        contender: &Contender,
        threads: u32,
        abort_once: bool,
    ) -> Result<Result<Duration, Fault>> {
        let (build, mut limit) = (&contender.build, self.limit());
        let mut command = self.command(build, threads)?;
        if abort_once {
            command.env("PARLENS_STM_ABORT_ONCE", "1");
            limit *= 3;
        }
        let (time, outputs) = match self.run(build, &mut command, limit, None)? {
            Ok(run) => run,
            Err(fault) => return Ok(Err(fault)),
        };
        let tolerance = contender.rounds.then_some(self.protocol.tolerance);
        let difference = |this: &Self| match this.stand_in.as_ref().filter(|_| abort_once) {
            Some(stand_in) => stand_in.difference(&outputs, tolerance),
            None => this.expectation.difference(&outputs, tolerance),
        };
        if difference(self).is_some() && !(abort_once && self.stand_in.is_some()) {
            // The day may have changed since the original last ran.
            self.run_original(None)?;
        }
        let difference = difference(self);
        Ok(difference.map_or(Ok(time), |difference| Err(Fault(format!("changes the result: {difference}")))))
    }

    fn run_incumbent(&mut self, incumbent: Option<&Contender>) -> Result<Result<Duration, Fault>> {
        let (control, threads) = (self.control.take(), self.protocol.threads);
        let time = match (incumbent, &control) {
            (Some(contender), _) => self.run_edited(contender, threads),
            (None, Some(control)) => self.run_edited(control, threads).and_then(|time| {
                time.map(Ok).map_err(|fault| anyhow::anyhow!("with OpenMP on, the unedited program {}", fault.0))
            }),
            (None, None) => self.run_original(None).map(Ok),
        };
        self.control = control;
        time
    }

    /// The speed-up of one run over the original's usual time. It is too costly to tell its noise.
    pub(super) fn glance(&mut self, contender: &Contender, threads: u32) -> Result<Result<SpeedUp, Fault>> {
        Ok(self.run_edited(contender, threads)?.map(|time| {
            let factor = self.usual.as_secs_f64() / time.as_secs_f64().max(1e-9);
            SpeedUp { threads, factor, low: factor, high: factor }
        }))
    }

    /// Whether the points on fewer threads get one run each.
    pub(super) fn is_slow(&self) -> bool {
        self.usual > SLOW && self.control.is_none()
    }

    /// How much faster `challenger` is than `incumbent`, or than the original, from runs that take turns.
    pub(super) fn compare(
        &mut self,
        incumbent: Option<&Contender>,
        challenger: &Contender,
        bout: Bout,
    ) -> Result<Result<SpeedUp, Fault>> {
        self.wait_for_room();
        let (mut pairs, start) = (Pairs::default(), Instant::now());
        loop {
            let mut times = [0.0; 2];
            for side in if pairs.count() % 2 == 0 { [1, 0] } else { [0, 1] } {
                let time =
                    if side == 0 { self.run_incumbent(incumbent) } else { self.run_edited(challenger, bout.threads) };
                match time? {
                    Ok(time) => times[side] = time.as_secs_f64(),
                    Err(fault) => return Ok(Err(fault)),
                }
            }
            pairs.add(times[0], times[1]);
            let most = if start.elapsed() < Duration::from_secs(2) { MOST_PAIRS.1 } else { MOST_PAIRS.0 };
            let enough = pairs.are_decisive()
                || (bout.is_expected && gains(&pairs.speed_up(bout.threads)))
                || pairs.count() >= most
                || Instant::now() > bout.deadline;
            if enough && pairs.count() >= bout.least_pairs {
                return Ok(Ok(pairs.speed_up(bout.threads)));
            }
        }
    }
}
