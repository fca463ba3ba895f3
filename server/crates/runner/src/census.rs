//! Measures a program's transactions on the bundled STM runtime, whichever library the project links.
//!
//! The compiler's `trace-pc` coverage calls the runtime in each basic block, which gives sizes for each
//! thread with the program's own optimisation and threads left as they are.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parlens_analysis::identity::Naming;
use parlens_analysis::{Location, Outline, Program};
use parlens_profile::{LoopKey, SizeInputs, TransactionRecord, UnsharedBarriers};
use serde::Deserialize;

use crate::build::{Build, Isolation, Recipe};
use crate::exchange::Parts;
use crate::measure::process::{Ending, Supervision};
use crate::order::{Order, Step};
#[allow(deprecated)]
pub use crate::released::take;

/// The usual length of a basic block in compiled C.
const INSTRUCTIONS_PER_BLOCK: f64 = 5.0;

/// How often each loop was entered.
pub type Executions = BTreeMap<LoopKey, u64>;

#[derive(Clone, Default, Deserialize, PartialEq)]
struct Place {
    file: PathBuf,
    line: u32,
}

#[derive(Deserialize)]
struct Follower {
    #[serde(flatten)]
    place: Place,
    count: u64,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    place: Place,
    threads: u32,
    commits: u64,
    aborts: u64,
    read_set: u64,
    write_set: u64,
    blocks: u64,
    wasted_blocks: u64,
    gap_blocks: u64,
    next: Vec<Follower>,
}

#[derive(Deserialize)]
struct BarrierRow {
    #[serde(flatten)]
    place: Place,
    write: bool,
    threads: u32,
    shared: bool,
}

/// What the runtime wrote for one run.
#[derive(Default, Deserialize)]
pub struct Census {
    transactions: Vec<Row>,
    #[serde(default)]
    barriers: Vec<BarrierRow>,
}

impl Place {
    /// The file is named as the compiler was given it.
    fn is_in(&self, location: &Location) -> bool {
        let name: PathBuf = self.file.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        (location.start().line..=location.end().line).contains(&self.line) && location.file.path.ends_with(name)
    }
}

impl Build<'_> {
    /// The executions in the run of [`Build::profile`]. The compiler expands the macros of a transaction and the
    /// analysis does not, so such a function has no loop records. Its loops are matched by their order here.
    pub fn executions(&self, program: &Program) -> Result<Executions> {
        let (naming, parts) = (Naming::new(program, self.order.root), Parts::read(&self.scratch.join("run"))?);
        let mut executions = Executions::new();
        for id in program.functions() {
            let compiled = self.manifests.iter().filter(|manifest| manifest.source == program.unit(id.unit).path());
            let mut maps = compiled.flat_map(|manifest| &manifest.functions);
            let Some(map) = maps.find(|map| map.name == program.function(id).name.as_str()) else { continue };
            let keys = naming.all_keys(id);
            if keys.len() == map.loops.len() {
                let counted = keys.into_iter().zip(map.first_loop..);
                executions.extend(
                    counted.filter_map(|(key, number)| Some((key, parts.loops.get(&number)?.counts.executions))),
                );
            }
        }
        Ok(executions)
    }

    /// Runs a build of [`Recipe::Bundled`] with the statistics on. `arguments` are added to its own.
    pub fn census(&self, isolation: Isolation, arguments: &[String], owners: bool) -> Result<Census> {
        let (file, log) = (self.scratch.join("census.json"), Path::new("/dev/null"));
        drop(std::fs::remove_file(&file));
        let mut command = self.command()?;
        command
            .args(arguments)
            .env("PARLENS_STM_STATS", &file)
            .env("PARLENS_STM_OWNERS", if owners { "1" } else { "0" });
        let interrupt = isolation.interrupt;
        let (ending, _) =
            Supervision { interrupt, limit: Duration::MAX, stutter: None, logs: [log, log] }.run(&mut command)?;
        self.written()?;
        ensure!(
            matches!(ending, Ending::Exited(status) if status.success()),
            "the program fails on the bundled runtime"
        );
        let bytes = std::fs::read(&file).context(
            "the run did not use the bundled runtime, which takes the place only of an stm.h on the include path",
        )?;
        let mut census: Census = serde_json::from_slice(&bytes).context("the run left no whole statistics")?;
        let followed = census
            .transactions
            .iter_mut()
            .flat_map(|row| row.next.iter_mut().map(|next| &mut next.place).chain([&mut row.place]));
        for place in followed.chain(census.barriers.iter_mut().map(|row| &mut row.place)) {
            place.file = self.outside(&place.file);
        }
        Ok(census)
    }

    /// Runs the program with `arguments` added, and gives what it prints.
    pub fn printed(&self, arguments: &[String]) -> Result<String> {
        let output = self.command()?.args(arguments).output().context("cannot start the program")?;
        ensure!(output.status.success(), "the program ended with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Census {
    /// `executions` are those of the innermost loop around the transaction.
    fn inputs(&self, row: &Row, executions: Option<u64>) -> SizeInputs {
        let means = |row: &Row| {
            [row.blocks as f64 * INSTRUCTIONS_PER_BLOCK, row.read_set as f64, row.write_set as f64]
                .map(|total| total / row.commits.max(1) as f64)
        };
        let follower = row.next.iter().max_by_key(|next| next.count);
        let next = follower.and_then(|next| self.transactions.iter().find(|other| other.place == next.place));
        let ([size, read_set, write_set], [next_size, next_read_set, next_write_set]) =
            (means(row), next.map(means).unwrap_or_default());
        let followed: u64 = row.next.iter().map(|next| next.count).sum();
        let gap = row.gap_blocks as f64 * INSTRUCTIONS_PER_BLOCK / followed.max(1) as f64;
        let size = size.max(INSTRUCTIONS_PER_BLOCK);
        let loop_size = executions.map_or(0.0, |count| (size + gap) * row.commits as f64 / count.max(1) as f64);
        let abort_rate = row.aborts as f64 / (row.aborts + row.commits).max(1) as f64;
        SizeInputs { size, read_set, write_set, loop_size, gap, next_size, next_read_set, next_write_set, abort_rate }
    }

    /// The inputs of a program's only transaction, which each thread runs in one loop.
    pub fn only(&self) -> Option<SizeInputs> {
        self.transactions.first().map(|row| self.inputs(row, Some(row.threads.into())))
    }

    /// A record for every transaction, also for those that did not run.
    fn records(&self, outline: &Outline, loops: &Executions) -> Vec<TransactionRecord> {
        let (all, mut records) = (self.transactions.iter().map(|row| row.commits).sum::<u64>(), Vec::new());
        for (key, begin, around) in &outline.transactions {
            let mut record = TransactionRecord { key: key.clone(), ..TransactionRecord::default() };
            if let Some(row) = self.transactions.iter().find(|row| row.place.is_in(begin)) {
                // The loops' run may have had fewer threads, and each of these has entered the loop.
                let executions = |key: &LoopKey| loops.get(key).copied().unwrap_or(0).max(row.threads.max(1).into());
                let executions: Vec<u64> = around.iter().map(executions).collect();
                record.inputs = self.inputs(row, executions.first().copied());
                (record.commits, record.aborts, record.threads) = (row.commits, row.aborts, row.threads);
                record.wasted = row.wasted_blocks as f64 / (row.wasted_blocks + row.blocks).max(1) as f64;
                record.share = row.commits as f64 / all.max(1) as f64;
                record.commits_per_loop = executions.iter().map(|&count| row.commits as f64 / count as f64).collect();
            }
            records.push(record);
        }
        records
    }

    fn unshared(&self, outline: &Outline) -> Vec<UnsharedBarriers> {
        let is_unshared = |location: &Location, write: bool| {
            let mut rows =
                self.barriers.iter().filter(|row| row.write == write && row.place.is_in(location)).peekable();
            rows.peek().is_some() && rows.all(|row| row.threads > 1 && !row.shared)
        };
        let of_function = |(key, barriers): &(LoopKey, Vec<(u32, Location, bool)>)| {
            let tokens = barriers.iter().filter(|one| is_unshared(&one.1, one.2)).map(|one| one.0).collect();
            UnsharedBarriers { key: key.clone(), tokens }
        };
        outline.barriers.iter().map(of_function).collect()
    }
}

/// Builds and runs the program on the bundled runtime. With `owners` it runs twice, because watching
/// the addresses would distort the abort rates. `loops` are from a run on the same input.
pub fn measure(
    order: Order,
    isolation: Isolation,
    outline: &Outline,
    loops: &Executions,
    owners: bool,
) -> Result<(Vec<TransactionRecord>, Vec<UnsharedBarriers>)> {
    order.listener.hear(Step::MeasuringTransactions);
    let build = Build::in_copy(order, isolation, Recipe::Bundled { edits: None, counted: true })?;
    let records = build.census(isolation, &[], false)?.records(outline, loops);
    let barriers = if owners { build.census(isolation, &[], true)?.unshared(outline) } else { Vec::new() };
    Ok((records, barriers))
}

/// The program's transactions and barriers, or `None` if it has no transaction.
pub fn outline(program: &Program, root: &Path) -> Option<Outline> {
    Some(Outline::of(&Naming::new(program, root))).filter(|outline| !outline.transactions.is_empty())
}
