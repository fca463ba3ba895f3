//! Runs a built program, and turns what its probe wrote into loop records.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail, ensure};
use parlens_analysis::Program;
use parlens_analysis::identity::Naming;
use parlens_profile::{Advice, LoopRecord, Sentence, Teams};

use crate::attribute::Attribution;
use crate::build::Build;
use crate::cache::Cache;
use crate::exchange::{Parts, Plan};
use crate::order::{Step, Target};
use crate::usage::{self, Usage};

/// How closely a run is watched.
#[derive(Clone, Copy)]
pub struct Depth {
    /// Watch every access of every loop, not only what the analysis leaves open.
    pub full: bool,
    /// The most shadow memory that each process may use, in bytes.
    pub memory_cap: u64,
}

impl Build<'_> {
    /// Runs the program with the user's own input and output, or with none.
    pub fn run(&self, quietly: bool) -> Result<Usage> {
        let (status, usage) = usage::run(
            self.command()?.env("PARLENS_RUN", self.scratch.join("run")),
            &self.scratch.join("usage"),
            quietly,
        )?;
        // A shell reports its child's death by a signal as a status above 128.
        let signal = status.signal().or(status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128));
        let failure = |how: String, advice: &str| {
            Sentence::from(format!("the program {how}; anything it printed is ")) + Advice::WherePrinted + ". " + advice
        };
        // An illegal instruction, `abort`, a bus error, an arithmetic fault, or a bad address.
        self.has_crashed.store(matches!(signal, Some(4 | 6 | 7 | 8 | 11)), Relaxed);
        match (signal, status.code()) {
            (Some(2), _) => bail!("the run was interrupted"),
            (Some(signal), _) => bail!(failure(
                format!("crashed with {}", std::process::ExitStatus::from_raw(signal)),
                "Check that it runs by itself, for example with -fsanitize=address"
            )),
            (None, Some(code @ 1..)) => bail!(failure(
                format!("exited with status {code}"),
                "Give it the arguments and input with which it succeeds"
            )),
            _ => Ok(usage),
        }
    }

    /// The same files with their pragmas ignored, if they have crashed on their threads.
    pub fn unthreaded_after_crash(&self) -> Option<Target> {
        let Target::Files { files, flags, arguments } = self.order.target.clone() else { return None };
        (self.has_crashed.load(Relaxed) && self.manifests.iter().any(|manifest| manifest.openmp == Some(true)))
            .then(|| Target::Files { files, flags: [flags, vec!["-fno-openmp".into()]].concat(), arguments })
    }

    /// Runs the instrumented program. `program` holds the units of [`Build::description`].
    pub fn profile(&self, program: &Program, depth: Depth) -> Result<(Vec<LoopRecord>, Usage)> {
        self.profile_with_teams(program, depth).map(|(loops, _, usage)| (loops, usage))
    }

    /// A program in a copy runs again if ranges failed to answer a loop, and then has that loop's accesses checked.
    fn follow(&self, mut plan: Plan) -> Result<(Parts, Usage)> {
        let folder = self.scratch.join("run");
        plan.write(&folder)?;
        let link = Cache::of(&self.scratch)?.run_link();
        drop(std::fs::remove_file(&link).or(Ok(())).and_then(|()| std::os::unix::fs::symlink(&folder, link)));
        self.order.listener.hear(Step::Running);
        let Some(usage) = self.run_supervised().transpose()? else {
            return self.run(false).and_then(|usage| Ok((Parts::read(&folder)?, usage)));
        };
        let (parts, ranged) = (Parts::read(&folder)?, plan.sides.len());
        plan.sides.retain(|own| !parts.have_ranges_met(own.0));
        if plan.sides.len() == ranged {
            return Ok((parts, usage));
        }
        self.written()?;
        std::fs::remove_dir_all(&folder).and_then(|()| std::fs::create_dir(&folder))?;
        self.follow(plan)
    }

    /// As [`Build::profile`], with what the teams of threads did.
    pub fn profile_with_teams(&self, program: &Program, depth: Depth) -> Result<(Vec<LoopRecord>, Teams, Usage)> {
        self.order.listener.hear(Step::FindingQuestions);
        let attribution = Attribution::new(Naming::new(program, self.order.root), &self.manifests);
        let maps = || self.manifests.iter().flat_map(|manifest| &manifest.functions);
        let mut numbered: Vec<_> = maps()
            .filter(|map| !map.loops.is_empty())
            .map(|map| (map.first_loop, map.loops.len() as u32, map.shape))
            .collect();
        numbered.sort_unstable();
        numbered.dedup();
        ensure!(
            numbered.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0),
            "the cache in .parlens/cache was changed during the build; remove it, and try again"
        );
        let plan = Plan {
            loops: maps().map(|map| map.first_loop + map.loops.len() as u32).max().unwrap_or(0),
            sites: maps().map(|map| map.first_site + map.sites.len() as u32).max().unwrap_or(0),
            watch_all: depth.full,
            memory_cap: depth.memory_cap,
            lacks_order: self.manifests.iter().any(|manifest| !manifest.skipped.is_empty()),
            sides: attribution.sides(),
            repeats: attribution.repeats(),
            watches: attribution.loops.iter().filter_map(|numbered| numbered.number.zip(numbered.watch())).collect(),
        };
        let (mut parts, usage) = self.follow(plan)?;
        let mut echoes = HashMap::<u32, Vec<u32>>::new();
        maps().flat_map(|map| &map.echoes).for_each(|&(first, echo)| echoes.entry(first).or_default().push(echo));
        parts.add_echoes(&echoes);
        ensure!(
            parts.processes > 0,
            "the run wrote no profile; check that it starts the program that the build makes, and that this ends by `exit` or by returning from `main`"
        );
        if parts.reached_cap {
            self.order.listener.hear(Step::ReachedMemoryCap { mebibytes: depth.memory_cap >> 20 });
        }
        let mut teams = Teams::default();
        teams.regions = attribution.regions(&parts);
        let unthreaded = self
            .manifests
            .iter()
            .filter(|manifest| manifest.openmp == Some(false) && matches!(self.order.target, Target::Commands { .. }));
        teams.unthreaded = unthreaded
            .map(|manifest| manifest.source.strip_prefix(self.order.root).unwrap_or(&manifest.source).into())
            .collect();
        Ok((attribution.records(&parts), teams, usage))
    }
}
