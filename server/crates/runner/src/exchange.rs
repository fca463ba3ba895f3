//! The files through which the runner and the probe talk: a plan in, one part per process out.
//!
//! Both are lines of a word and numbers. `probe/src/exchange.rs` is the other side.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use parlens_analysis::{RANGES_MET, Watch};
use parlens_profile::{DependenceKind, LoopRecord};

pub(crate) struct Plan<'a> {
    pub loops: u32,
    pub sites: u32,
    pub watch_all: bool,
    pub memory_cap: u64,
    pub lacks_order: bool,
    pub watches: Vec<(u32, &'a Watch)>,
    /// For each loop that ranges can answer.
    pub sides: Vec<(u32, Sides)>,
    pub repeats: Repeats,
}

/// The pairs of groups of sites that must stay apart, and the sites whose every access counts.
pub(crate) struct Sides {
    pub pairs: Vec<[Vec<u32>; 2]>,
    pub exact: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Repeats {
    /// The sites of each role.
    pub roles: BTreeMap<u32, Vec<u32>>,
    /// The loops that may go unwatched when they repeat an execution, and those that never may.
    pub steady: Vec<u32>,
    pub in_need_of_values: Vec<u32>,
}

fn spaced(numbers: &[u32]) -> String {
    numbers.iter().map(|number| format!(" {number}")).collect()
}

impl Plan<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let mut text = format!(
            "run {} {} {} {} {}\n",
            self.loops,
            self.sites,
            u8::from(self.watch_all),
            self.memory_cap,
            u8::from(self.lacks_order)
        );
        for (id, watch) in &self.watches {
            let settled_by: u32 = watch.settled_by.iter().map(|&kind| 1 << kind as u32).sum();
            let pairs: String = watch.pairs.iter().map(|(first, second)| format!(" {first} {second}")).collect();
            text += &format!("loop {id} {settled_by} {}{pairs}\n", u8::from(watch.meetings));
        }
        for (id, Sides { pairs, exact }) in &self.sides {
            let groups = Vec::from_iter(BTreeSet::from_iter(pairs.iter().flatten()));
            for group in &groups {
                text += &format!("side {id}{}\n", spaced(group));
            }
            for [first, second] in
                pairs.iter().map(|pair| pair.each_ref().map(|own| groups.partition_point(|&other| other < own)))
            {
                text += &format!("apart {id} {first} {second}\n");
            }
            text.extend((!exact.is_empty()).then(|| format!("exact {id}{}\n", spaced(exact))));
        }
        let Repeats { roles, steady, in_need_of_values } = &self.repeats;
        text.extend(roles.iter().map(|(role, sites)| format!("role {role}{}\n", spaced(sites))));
        text.extend(steady.iter().map(|id| format!("steady {id}\n")));
        text.extend(in_need_of_values.iter().map(|id| format!("values {id}\n")));
        Ok(fs::write(folder.join("plan"), text)?)
    }
}

const GAPS: [&str; 6] = [
    "it ran on a thread other than the program's first, or in a team, where the profiler records no dependences",
    "it ran inside more than 40 watched loops",
    "the profiler reached its memory cap",
    "the profiler stopped watching it after a conflict",
    "a signal handler interrupted it, and some accesses went unchecked",
    RANGES_MET,
];

/// What all processes measured for one loop, in the probe's numbers.
#[derive(Default)]
pub(crate) struct Measured {
    pub counts: LoopRecord,
    pub watched: u64,
    pub apart: u64,
    /// Some executions were checked only by their ranges.
    pub is_ranged: bool,
    /// Some were not watched, since they repeated an earlier one.
    pub has_repeats: bool,
    pub gaps: Vec<&'static str>,
    /// The kind, the earlier and the later site, and the distance or 0.
    pub dependences: Vec<(DependenceKind, u32, u32, u64)>,
    pub reached: Vec<u32>,
    pub meetings: Vec<(u32, u32)>,
    /// Its operations under each loop that ran it.
    pub callers: BTreeMap<u32, u64>,
}

#[derive(Default)]
pub(crate) struct Parts {
    pub processes: u32,
    pub operations: u64,
    pub reached_cap: bool,
    pub loops: BTreeMap<u32, Measured>,
    /// The dependence graph: each edge's kind, and its earlier and later site.
    pub edges: Vec<(DependenceKind, u32, u32)>,
    /// The lines about each OpenMP region, by its site: each word with its further numbers.
    pub regions: BTreeMap<u32, Vec<(String, Vec<u64>)>>,
}

impl Parts {
    pub fn read(folder: &Path) -> Result<Parts> {
        let mut parts = Parts::default();
        for entry in fs::read_dir(folder)?.flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "part" || extension == "open") {
                fs::read_to_string(entry.path())?.lines().try_for_each(|line| parts.add(line))?;
            }
        }
        Ok(parts)
    }

    /// Whether a loop was left to its ranges, and they did not answer.
    pub fn have_ranges_met(&self, number: u32) -> bool {
        self.loops.get(&number).is_some_and(|own| own.gaps.contains(&RANGES_MET))
    }

    /// Gives each read without a hook what the read that it echoes has found. `echoes` are by that read's site.
    pub fn add_echoes(&mut self, echoes: &HashMap<u32, Vec<u32>>) {
        let of = |site: u32| echoes.get(&site).into_iter().flatten().copied();
        let is_flow = |kind: DependenceKind| kind == DependenceKind::ReadAfterWrite;
        for (kind, earlier, later) in self.edges.clone().into_iter().filter(|edge| is_flow(edge.0)) {
            self.edges.extend(of(later).map(|echo| (kind, earlier, echo)));
        }
        for measured in self.loops.values_mut() {
            for (kind, earlier, later, distance) in measured.dependences.clone() {
                measured
                    .dependences
                    .extend(of(later).filter(|_| is_flow(kind)).map(|echo| (kind, earlier, echo, distance)));
            }
            for (first, second) in measured.meetings.clone() {
                measured
                    .meetings
                    .extend(of(first).map(|echo| (echo, second)).chain(of(second).map(|echo| (first, echo))));
            }
            for site in measured.reached.clone() {
                measured.reached.extend(of(site));
                measured.meetings.extend(of(site).map(|echo| (site, echo)));
            }
        }
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let (word, rest) = line.split_once(' ').unwrap_or_default();
        let numbers: Vec<u64> = rest.split(' ').filter_map(|number| number.parse().ok()).collect();
        if let ("run", &[operations, reached_cap]) = (word, &numbers[..]) {
            (self.processes, self.operations) = (self.processes + 1, self.operations.saturating_add(operations));
            self.reached_cap |= reached_cap != 0;
            return Ok(());
        }
        if let ("edge", &[kind @ ..3, earlier, later]) = (word, &numbers[..]) {
            self.edges.push((DependenceKind::ALL[kind as usize], earlier as u32, later as u32));
            return Ok(());
        }
        if let ("region" | "balance" | "exclusion" | "crowded" | "race", [site, rest @ ..]) = (word, &numbers[..]) {
            self.regions.entry(*site as u32).or_default().push((word.into(), rest.into()));
            return Ok(());
        }
        let measured = self.loops.entry(numbers.first().copied().unwrap_or_default() as u32).or_default();
        match (word, &numbers[..]) {
            ("lost", [_]) => measured.gaps.push("a process that ran it ended without writing its profile"),
            ("caller", &[_, caller, operations]) => *measured.callers.entry(caller as u32).or_default() += operations,
            ("ranged", [_]) => measured.is_ranged = true,
            ("repeated", [_]) => measured.has_repeats = true,
            ("reached", &[_, site]) => measured.reached.push(site as u32),
            ("dependence", &[_, 3, first, second, _]) => measured.meetings.push((first as u32, second as u32)),
            ("dependence", &[_, kind @ ..3, earlier, later, distance]) => {
                measured.dependences.push((DependenceKind::ALL[kind as usize], earlier as u32, later as u32, distance));
            }
            (
                "loop",
                &[
                    _,
                    executions,
                    iterations,
                    operations,
                    most_iterations,
                    empty_executions,
                    spread,
                    largest_array,
                    watched,
                    apart,
                    gaps,
                ],
            ) => {
                let spread = spread as f64;
                measured.counts.absorb(LoopRecord {
                    executions,
                    iterations,
                    operations,
                    most_iterations,
                    empty_executions,
                    spread,
                    largest_array,
                    ..LoopRecord::default()
                });
                (measured.watched, measured.apart) = (measured.watched + watched, measured.apart + apart);
                measured
                    .gaps
                    .extend(GAPS.iter().enumerate().filter(|(bit, _)| gaps >> bit & 1 != 0).map(|(_, gap)| *gap));
            }
            _ => bail!(
                "the program overwrote the profiler's data (`{line}`); check it for stray writes with -fsanitize=address"
            ),
        }
        Ok(())
    }
}
