//! `parlens profile` builds the program with the probe, runs it, and stores what it measured.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::{Outline, Program};
use parlens_profile::Profile;
use parlens_runner::journal::Backup;
use parlens_runner::{Build, Depth, Isolation, Setting, Target, Usage, census};

use super::progress::{Progress, watched};
use super::shown;
use crate::embedded::RUNTIMES;
use crate::project::{Project, Run, Sources, absolute};
use crate::terminal::tell;

/// Build and run the program, and record what its loops and transactions do
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The program's C files; without these or --build, the program in parlens.toml
    #[arg(conflicts_with = "build")]
    pub(super) files: Vec<PathBuf>,
    /// Compiler and linker flags for those files, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "build")]
    cflags: Vec<String>,
    /// The project's own build command, which is run in a copy of the project
    #[arg(long, value_name = "CMD", requires = "run")]
    build: Option<String>,
    /// The command that runs what --build makes
    #[arg(long, value_name = "CMD", requires = "build")]
    run: Option<String>,
    /// The program that parlens.toml has under [programs."NAME"]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "build"])]
    program: Option<String>,
    /// Forget this program's earlier runs, with the conflicts that they saw
    #[arg(long)]
    pub(super) fresh: bool,
    /// Watch every access of every loop, not only what the source leaves open
    #[arg(long)]
    pub(super) full: bool,
    /// Also build and run the plain program, and print what profiling cost
    #[arg(long)]
    pub(super) stats: bool,
    /// The most memory that the profiler may use in each process
    #[arg(long, value_name = "MIB", default_value_t = 8192, value_parser = clap::value_parser!(u64).range(1..1 << 26))]
    memory_cap: u64,
    /// The program's arguments
    #[arg(last = true, conflicts_with = "build")]
    arguments: Vec<String>,
}

const EXAMPLES: &str = "Examples:
  parlens profile md.c forces.c -- 1000          build these files, and run them with an argument
  parlens profile md.c --cflags '-DN=9 -lfftw3'  with compiler and linker flags
  parlens profile --build make --run './md 1000' through the project's own commands";

impl Args {
    /// The project, what to build and run, and in which folder.
    pub(super) fn open(&self) -> Result<(Project, Target, PathBuf)> {
        let here = std::env::current_dir()?;
        let project = Project::open(&self.files.first().map_or(Ok(here.clone()), |file| absolute(file))?)?;
        let (target, folder) = target(self, &project, &here)?;
        Ok((project, target, folder))
    }

    /// The files that `parlens.toml` says the program writes.
    pub(super) fn outputs(&self, project: &Project) -> Result<Vec<PathBuf>> {
        project
            .config
            .program(self.program.as_deref())?
            .outputs
            .iter()
            .map(|path| absolute(&project.root.join(path)))
            .collect()
    }

    pub(super) fn depth(&self) -> Depth {
        Depth { full: self.full, memory_cap: self.memory_cap << 20 }
    }
}

fn target(args: &Args, project: &Project, here: &Path) -> Result<(Target, PathBuf)> {
    let (given, configured) = (super::split_flags(&args.cflags)?, project.config.program(args.program.as_deref())?);
    let arguments = if args.arguments.is_empty() && args.files.is_empty() {
        configured.args.clone()
    } else {
        args.arguments.clone()
    };
    let listed = |files: &[PathBuf], folder: &Path| {
        for file in files {
            ensure!(
                folder.join(file).is_file(),
                "{} is not a file; put the program's arguments after `--`",
                file.display()
            );
            crate::project::ensure_c(&folder.join(file))?;
        }
        let flags = [project.flags_for_building(&absolute(&folder.join(&files[0]))?), given.clone()].concat();
        Ok((Target::Files { files: files.to_vec(), flags, arguments: arguments.clone() }, folder.to_path_buf()))
    };
    match (args.build.clone().zip(args.run.clone()), configured.build.clone().zip(configured.run.clone())) {
        (Some((build, run)), _) => Ok((Target::Commands { build, run }, here.into())),
        _ if !args.files.is_empty() => listed(&args.files, here),
        (None, Some((build, run))) => Ok((Target::Commands { build, run }, project.root.clone())),
        _ if !configured.files.is_empty() => listed(&configured.files, &project.root),
        _ => bail!("name the program: its C files, or --build and --run, or a [program] section in parlens.toml"),
    }
}

/// Measures the transactions for a run's profile. If that fails, the loops' records are still of use.
pub(super) fn add_transactions(
    run: &mut Profile,
    setting: &Setting,
    isolation: Isolation,
    (outline, loops): (&Outline, &census::Executions),
    owners: bool,
) -> Result<()> {
    match census::take(setting, isolation, outline, loops, owners) {
        Ok(measured) => (run.transactions, run.barriers) = measured,
        Err(_) if isolation.interrupt.load(std::sync::atomic::Ordering::Relaxed) => bail!("the run was interrupted"),
        Err(error) => (setting.progress)(&format!("warning: the transactions are not measured: {error:#}")),
    }
    Ok(())
}

fn print_stats(setting: &Setting, building: Duration, analysing: Duration, usage: Usage) -> Result<()> {
    let start = Instant::now();
    let plain = Build::new(setting, false)?;
    let plain_building = start.elapsed();
    (setting.progress)("running the plain program");
    let native = plain.run(true)?;
    let times = |own: Duration, base: Duration| {
        format!(
            "{:.3} s, {:.1} times the plain {:.3} s",
            own.as_secs_f64(),
            own.as_secs_f64() / base.as_secs_f64().max(1e-6),
            base.as_secs_f64()
        )
    };
    let megabytes = |usage: Usage| usage.peak_bytes as f64 / 1e6;
    println!("slowdown:    {} of CPU time", times(usage.cpu, native.cpu));
    println!("peak memory: {:.1} MB, against the plain {:.1} MB", megabytes(usage), megabytes(native));
    println!("build:       {}", times(building, plain_building));
    println!("analysis:    {:.3} s", analysing.as_secs_f64());
    Ok(())
}

pub fn run(args: &Args) -> Result<()> {
    let ((project, target, folder), progress) = (args.open()?, Progress::default());
    let setting = Setting {
        target: &target,
        root: &project.root,
        folder: &folder,
        runtimes: RUNTIMES,
        progress: &|step| progress.show(step),
    };
    let kept = |error: anyhow::Error| {
        progress.clear();
        if project.profile.is_some() { anyhow::anyhow!("{error:#}\nThe earlier profile is kept.") } else { error }
    };
    let start = Instant::now();
    let build = Build::new(&setting, true).map_err(kept)?;
    let building = start.elapsed();
    for (file, function) in build.skipped() {
        progress.show(&format!(
            "warning: `{function}` in {} could not be instrumented, so loops that depend on it stay unknown",
            shown(file)
        ));
    }
    let description = build.description()?;
    let members = project.read_profiled(&Sources::default(), &description);
    let program = Program::new(&members);
    // A transactional program runs more than once, and each run must get the same input.
    let outline = census::outline(&program, &project.root);
    let input = outline.as_ref().map(|_| super::tune::record_input()).transpose()?;
    if let Some(input) = input.as_ref().filter(|input| input.as_file().metadata().is_ok_and(|about| about.len() > 0)) {
        rustix::stdio::dup2_stdin(input.reopen()?)?;
    }
    // A run that is cut short must not leave its outputs half written.
    let outputs = Backup::new()?;
    args.outputs(&project)?
        .iter()
        .try_for_each(|path| outputs.protect(path))
        .context("cannot keep a copy of the outputs")?;
    let running = || "the program is still running".into();
    let (loops, usage) = watched(false, running, || build.profile(&program, args.depth())).map_err(kept)?;
    outputs.release()?;
    let (total, ran) = (loops.len(), loops.iter().filter(|record| record.executions > 0).count());
    let mut run = Profile { loops, ..description };
    if let Some((outline, input)) = outline.zip(input) {
        add_transactions(
            &mut run,
            &setting,
            Isolation { input: input.path(), interrupt: crate::interrupt::flag() },
            (&outline, &build.executions(&program)?),
            true,
        )
        .map_err(kept)?;
        progress.clear();
        let ran = run.transactions.iter().filter(|record| record.commits > 0).count();
        tell(format_args!(
            "parlens: {ran} of {} transactions were measured on the bundled runtime",
            outline.transactions.len()
        ));
    }
    let (path, notes) = project.store(run, &Run::of(&project.root, &target, &members, args.fresh))?;
    let analysing = start.elapsed().saturating_sub(building + usage.wall);
    drop(build);
    notes.iter().for_each(|note| tell(format_args!("note: {note}")));
    tell(format_args!("parlens: {ran} of {total} loops ran; the profile is in {}. Next: parlens check", shown(&path)));
    if args.stats { print_stats(&setting, building, analysing, usage).map_err(kept) } else { Ok(()) }
}
