//! Maps the probe's numbers onto the program as the analysis reads it.
//!
//! A compiled function is matched by its name and shape, so a token has the same place in both.

use std::collections::{BTreeMap, HashMap};

use parlens_analysis::identity::{self, LoopRef, Naming};
use parlens_analysis::{
    Anchor, Checks, DependenceGraph, Edge, FunctionId, Location, Observation, Overlaps, Region, Role, Steering, Watch,
    mark_of_repeats,
};
use parlens_profile::{
    AccessPoint, Balance, CarriedDependence, Contention, DependenceKind, Evidence, LoopKey, LoopRecord, RacingAccess,
    RegionRecord, SeenRace,
};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use crate::compile::Manifest;
use crate::exchange::{Measured, Parts, Repeats, Sides};
use crate::instrument::FunctionMap;

/// The most dependences that are kept for a loop whose verdict does not depend on them.
const EXAMPLES: usize = 24;

/// Fewer stores to crowded cache lines are not worth a record.
const LEAST_CROWDED: u64 = 2_000;

pub(crate) struct NumberedLoop<'a> {
    /// `None` if it has no markers.
    pub number: Option<u32>,
    pub of: LoopRef<'a>,
    checks: Option<Checks>,
    key: LoopKey,
    ordinal: u32,
}

impl NumberedLoop<'_> {
    pub fn watch(&self) -> Option<&Watch> {
        self.checks.as_ref().map(|own| &own.watch)
    }

    fn overlaps(&self) -> Option<&Overlaps> {
        self.checks.as_ref()?.overlaps.as_ref()
    }
}

fn in_probe(role: Role) -> parlens_probe::Role {
    match role {
        Role::Steers => parlens_probe::Role::Steers,
        Role::Stores => parlens_probe::Role::Stores,
        Role::MayOmit => parlens_probe::Role::MayOmit,
        _ => parlens_probe::Role::Strays,
    }
}

pub(crate) struct Attribution<'p, 'a> {
    naming: Naming<'p, 'a>,
    /// Each matched function with sites, by the number of its first.
    functions: BTreeMap<u32, (FunctionId, &'p FunctionMap)>,
    /// The matched functions that have their hooks.
    hooked: Vec<FunctionId>,
    /// The sites of each access and call.
    numbers: HashMap<Anchor, Vec<u32>>,
    pub loops: Vec<NumberedLoop<'a>>,
}

impl<'p, 'a> Attribution<'p, 'a> {
    pub fn new(naming: Naming<'p, 'a>, manifests: &'p [Manifest]) -> Self {
        let (program, mut functions, mut loops) = (naming.program, BTreeMap::new(), Vec::new());
        // A file that is compiled twice alike has one object, and one set of numbers.
        let (mut seen, mut hooked) = (std::collections::HashSet::new(), Vec::new());
        for manifest in manifests.iter().filter(|manifest| {
            seen.insert((&manifest.source, manifest.functions.first().map(|map| (map.first_site, map.first_loop))))
        }) {
            let maps: HashMap<&str, &FunctionMap> =
                manifest.functions.iter().map(|map| (map.name.as_str(), map)).collect();
            let units = program.units().filter(|&unit| program.unit(unit).path() == manifest.source);
            for id in units.flat_map(|unit| program.functions_of(unit)) {
                let function = program.function(id);
                let named = maps.get(function.name.as_str());
                let map = named.filter(|map| map.shape == identity::shape(program.unit(id.unit), function));
                // The compiler expands the macros of a transaction and the analysis does not, so the accesses cannot
                // be matched. The loops can, by their order, which gives their counts and no evidence.
                let counted = named.filter(|own| {
                    map.is_none()
                        && own.loops.len() == naming.all_keys(id).len()
                        && Node::Stmt(&function.body).any_expr(&|expr| {
                            Intrinsic::of(expr).is_some()
                                || expr.direct_call().is_some_and(|call| call.0.starts_with("parlens_stm_"))
                        })
                });
                functions.extend(map.filter(|map| !map.sites.is_empty()).map(|&map| (map.first_site, (id, map))));
                hooked.extend(map.filter(|map| !manifest.skipped.contains(&map.name)).map(|_| id));
                for (ordinal, (of, key)) in (0..).zip(naming.loops_and_forks(id).into_iter().zip(naming.all_keys(id))) {
                    let number = map
                        .or(counted)
                        .filter(|map| map.loops.get(ordinal as usize) == Some(&true))
                        .map(|map| map.first_loop + ordinal);
                    let checks = parlens_analysis::checks(&naming, of).filter(|_| counted.is_none());
                    loops.push(NumberedLoop { number, of, checks, key, ordinal });
                }
            }
        }
        let mut numbers = HashMap::<Anchor, Vec<u32>>::new();
        for (&first, &(function, map)) in &functions {
            for (site, offset) in (first..).zip(&map.sites) {
                let token = program.function(function).tokens.start + offset;
                numbers.entry(Anchor { function, token }).or_default().push(site);
            }
        }
        Attribution { naming, functions, hooked, numbers, loops }
    }

    /// What the probe needs to tell that an execution repeats an earlier one.
    pub fn repeats(&self) -> Repeats {
        let steering = Steering::new(self.naming.program, self.hooked.iter().copied());
        let mut repeats = Repeats::default();
        for (anchor, role) in self.hooked.iter().flat_map(|&id| steering.roles(id)) {
            repeats
                .roles
                .entry(in_probe(role) as u32)
                .or_default()
                .extend(self.numbers.get(&anchor).into_iter().flatten());
        }
        for (one, number, checks) in self.loops.iter().filter_map(|one| Some((one, one.number?, one.checks.as_ref()?)))
        {
            if checks.needs_values {
                repeats.in_need_of_values.push(number);
            } else if steering.is_steady(one.of) {
                repeats.steady.push(number);
            }
        }
        repeats
    }

    /// For each loop that ranges of addresses can answer, the sites on the two sides of each question.
    pub fn sides(&self) -> Vec<(u32, Sides)> {
        let group =
            |side: &Vec<Anchor>| side.iter().filter_map(|anchor| self.numbers.get(anchor)).flatten().copied().collect();
        let sides = |own: &Overlaps| Sides {
            pairs: own.sides.iter().map(|pair| pair.each_ref().map(group)).collect(),
            exact: group(&own.exact),
        };
        self.loops.iter().filter_map(|one| Some((one.number?, sides(one.overlaps()?)))).collect()
    }

    fn anchor(&self, site: u32) -> Option<Anchor> {
        let (&first, &(function, map)) = self.functions.range(..=site).next_back()?;
        Some(Anchor {
            function,
            token: self.naming.program.function(function).tokens.start + map.sites.get((site - first) as usize)?,
        })
    }

    fn location(&self, anchor: Anchor) -> Location {
        Location::of(self.naming.program.unit(anchor.function.unit), TokenRange::single(anchor.token))
    }

    fn point(&self, from: LoopRef, anchor: Anchor) -> AccessPoint {
        let location = self.location(anchor);
        AccessPoint {
            site: self.naming.site(from, anchor),
            file: self.naming.relative(&location.file.path),
            line: location.start().line,
        }
    }

    fn record(
        &self,
        numbered: &NumberedLoop,
        measured: &Measured,
        variables: &mut HashMap<Anchor, String>,
    ) -> LoopRecord {
        let (of, mut gaps) = (numbered.of, measured.gaps.clone());
        gaps.extend(numbered.number.is_none().then_some("its function could not be instrumented"));
        let mut found = measured.dependences.clone();
        found.sort_unstable();
        found.dedup_by_key(|dependence| (dependence.0, dependence.1, dependence.2));
        let mut dependences = Vec::new();
        for &(kind, earlier, later, distance) in
            found.iter().take(if numbered.checks.is_some() { usize::MAX } else { EXAMPLES })
        {
            let Some((earlier, later)) = self.anchor(earlier).zip(self.anchor(later)) else {
                gaps.push("a conflict was seen in code that could not be matched with its source");
                continue;
            };
            let variable = variables.entry(later).or_insert_with(|| self.naming.variable(later)).clone();
            let distance = Some(distance).filter(|&distance| distance > 0);
            dependences.push(CarriedDependence {
                kind,
                variable,
                earlier: self.point(of, earlier),
                later: self.point(of, later),
                distance,
            });
        }
        let site = |number: u32| Some(self.naming.site(of, self.anchor(number)?));
        let meetings = measured.meetings.iter().map(|&(first, second)| site(first).zip(site(second)));
        let evidence = numbered.watch().map(|watch| Evidence {
            executions: measured.counts.executions,
            iterations: measured.counts.iterations,
            watched: measured.watched,
            apart: measured.apart,
            apart_pairs: watch.pair_names.clone(),
            gaps: gaps.into_iter().map(String::from).collect(),
            reached: measured
                .reached
                .iter()
                .copied()
                .filter_map(site)
                .chain(numbered.overlaps().filter(|_| measured.is_ranged).map(|own| own.mark.clone()))
                .chain(measured.has_repeats.then(mark_of_repeats))
                .collect(),
            meetings: meetings.collect::<Option<_>>().filter(|_| watch.meetings),
        });
        let line = self.location(Anchor { function: of.function, token: of.found.tokens.start }).start().line;
        LoopRecord {
            key: numbered.key.clone(),
            line,
            ordinal: numbered.ordinal,
            dependences,
            evidence,
            ..measured.counts.clone()
        }
    }

    fn edge(&self, kind: DependenceKind, earlier: u32, later: u32) -> Option<Edge> {
        Some(Edge { kind, earlier: self.anchor(earlier)?, later: self.anchor(later)? })
    }

    /// Adds one of the probe's lines to the record of a region. Gives the accesses that it says were checked.
    fn add_line(&self, region: &Region<'a>, record: &mut RegionRecord, word: &str, numbers: &[u64]) -> Option<u64> {
        let site = |number: u64| Some(region.site(&self.naming, self.anchor(number as u32)?));
        match (word, numbers) {
            ("region", &[executions, threads, operations, checked, time, start_up, in_barriers, in_locks]) => {
                record.threads = record.threads.max(threads as u32);
                let counts = [
                    &mut record.executions,
                    &mut record.operations,
                    &mut record.time,
                    &mut record.start_up,
                    &mut record.in_barriers,
                    &mut record.in_locks,
                ];
                counts
                    .into_iter()
                    .zip([executions, operations, time, start_up, in_barriers, in_locks])
                    .for_each(|(all, own)| *all += own);
                return Some(checked);
            }
            ("balance", &[at, operations, span]) => record.loops.push(Balance { site: site(at)?, operations, span }),
            ("exclusion", &[at, count]) => record.exclusions.push(Contention { site: site(at)?, count }),
            ("crowded", &[at, count]) if count >= LEAST_CROWDED => {
                record.false_sharing.push(Contention { site: site(at)?, count })
            }
            ("race", &[in_task, a, a_writes, a_guard, b, b_writes, b_guard]) => {
                let access = |at, write: u64, guard: u64| {
                    Some(RacingAccess { site: site(at)?, write: write != 0, guard: guard as u8 })
                };
                record.races.push(SeenRace {
                    accesses: [access(a, a_writes, a_guard)?, access(b, b_writes, b_guard)?],
                    in_task: in_task != 0,
                });
            }
            _ => {}
        }
        None
    }

    /// A record for every OpenMP region of the program, also for those that did not run.
    pub fn regions(&self, parts: &Parts) -> Vec<RegionRecord> {
        let record = |region: Region<'a>| {
            let (mut record, mut checked) = (RegionRecord::default(), 0);
            (record.key, record.line, record.run_operations) =
                (region.key(&self.naming), self.location(region.anchor()).start().line, parts.operations);
            for (word, numbers) in
                parts.regions.iter().filter(|own| self.anchor(*own.0) == Some(region.anchor())).flat_map(|own| own.1)
            {
                checked += self.add_line(&region, &mut record, word, numbers).unwrap_or(0);
            }
            record.false_sharing.iter_mut().for_each(|own| own.count = (own.count * 1000 / checked.max(1)).min(1000));
            record.races.sort_by_key(|race| race.accesses.clone().map(|access| (access.site, access.write)));
            record
        };
        parlens_analysis::regions(self.naming.program).into_iter().map(record).collect()
    }

    /// A record for every loop of the program, also for those that did not run.
    pub fn records(&self, parts: &Parts) -> Vec<LoopRecord> {
        let (mut records, mut variables, nothing) =
            (BTreeMap::<LoopKey, LoopRecord>::new(), HashMap::new(), Measured::default());
        let measured_of =
            |one: &NumberedLoop| one.number.and_then(|number| parts.loops.get(&number)).unwrap_or(&nothing);
        let keys: HashMap<u32, &LoopKey> = self.loops.iter().filter_map(|one| Some((one.number?, &one.key))).collect();
        let work =
            |one: &NumberedLoop| ((one.of.function, one.of.found.tokens.start), measured_of(one).counts.operations);
        let operations: HashMap<(FunctionId, u32), u64> = self.loops.iter().map(work).collect();
        let edges = parts.edges.iter().filter_map(|&(kind, earlier, later)| self.edge(kind, earlier, later));
        let mut graph = DependenceGraph::new(self.naming.program, edges);
        for numbered in &self.loops {
            let measured = measured_of(numbered);
            let mut record = self.record(numbered, measured, &mut variables);
            if record.executions > 0 {
                let flows = measured.dependences.iter().filter(|seen| seen.0 == DependenceKind::ReadAfterWrite);
                let carried = flows.filter_map(|seen| Some((self.edge(seen.0, seen.1, seen.2)?, seen.3))).collect();
                let operations_of = &|token| operations.get(&(numbered.of.function, token)).copied().unwrap_or(0);
                record.graph =
                    Some(graph.measure(numbered.of, &Observation { record: &record, carried, operations_of }));
                let named = |(caller, &operations): (&u32, &u64)| Some(((*keys.get(caller)?).clone(), operations));
                record.callers = measured.callers.iter().filter_map(named).collect();
            }
            match records.get_mut(&record.key) {
                Some(known) => known.absorb(record),
                None => drop(records.insert(record.key.clone(), record)),
            }
        }
        records.into_values().map(|record| LoopRecord { run_operations: parts.operations, ..record }).collect()
    }
}
