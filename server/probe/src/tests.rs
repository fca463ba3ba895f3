//! Holds the probe to an oracle that keeps every access to every byte, on random nests of loops.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;

use crate::dependences::Dependences;
use crate::log::{Dependence, Kind};
use crate::shadow::Shadow;
use crate::trace::{Batcher, Column};

const SITES: u32 = 64;

/// For each running loop: its number, its execution and its iteration.
type Place = Vec<(u32, u32, u64)>;

#[derive(Default)]
struct Oracle {
    place: Place,
    executions: u32,
    writes: HashMap<usize, (u32, Place)>,
    reads: HashMap<usize, Vec<(u32, Place)>>,
    found: BTreeMap<Dependence, BTreeSet<u64>>,
    /// The sites that touched each byte in each execution of a loop.
    touched: HashMap<(u32, u32, usize), BTreeSet<u32>>,
}

impl Oracle {
    fn link(&mut self, kind: Kind, (earlier, then): &(u32, Place), later: u32) {
        let differing = then.iter().zip(&self.place).find(|(then, now)| then != now);
        if let Some((then, now)) = differing.filter(|(then, now)| then.1 == now.1) {
            let dependence = Dependence { carrier: now.0, kind, earlier: *earlier, later };
            self.found.entry(dependence).or_default().insert(now.2 - then.2);
        }
    }

    fn access(&mut self, address: usize, Column { site, size, mode }: Column) {
        for byte in address..address + size as usize {
            for &(id, execution, _) in &self.place {
                self.touched.entry((id, execution, byte)).or_default().insert(site);
            }
            let write = self.writes.get(&byte).cloned();
            if mode & 1 != 0 {
                write.iter().for_each(|write| self.link(Kind::ReadAfterWrite, write, site));
                self.reads.entry(byte).or_default().push((site, self.place.clone()));
            }
            if mode & 2 != 0 {
                write.iter().for_each(|write| self.link(Kind::WriteAfterWrite, write, site));
                for read in self.reads.remove(&byte).unwrap_or_default() {
                    self.link(Kind::WriteAfterRead, &read, site);
                }
                self.writes.insert(byte, (site, self.place.clone()));
            }
        }
    }
}

/// An access, whose address moves by a step for each loop around it, or else at random.
struct Access {
    column: Column,
    base: usize,
    steps: Option<[isize; 3]>,
}

enum Item {
    Access(Access),
    Loop(u32, u64, Vec<Item>),
    Traced(u32, u64, Vec<Access>),
}

struct Run {
    random: Rng,
    probe: Dependences,
    oracle: Oracle,
    batchers: HashMap<u32, Batcher>,
    meetings: bool,
    sites: u32,
    loops: u32,
}

impl Run {
    fn new_access(&mut self, like: Option<&Access>) -> Access {
        let random = &mut self.random;
        let size = *random.choice(&[8, 8, 8, 4, 4, 16, 2, 1]).unwrap();
        let column = Column { site: self.sites % SITES, size, mode: *random.choice(&[1, 1, 1, 2, 2, 3]).unwrap() };
        self.sites += 1;
        if let Some(like) = like.filter(|_| random.bool()) {
            let base = like.base + like.column.size as usize * random.usize(..3) * random.usize(..2);
            return Access { column: Column { size: like.column.size, ..column }, base, steps: like.steps };
        }
        // Some arrays straddle a page.
        let base = 0x10_0f00 + random.usize(..3) * 0x4000 + random.usize(..4) * size as usize;
        let steps = [(); 3].map(|()| size as isize * random.choice(&[0, 0, 1, 1, 1, -1, 2, 5, 40]).unwrap());
        Access { column, base, steps: (random.u8(..8) > 0).then_some(steps) }
    }

    fn new_item(&mut self, depth: usize) -> Item {
        self.loops += 1;
        let id = self.loops;
        match self.random.u8(..4) {
            0 if depth > 0 => Item::Access(self.new_access(None)),
            ..=2 if depth < 2 => {
                let items = (0..self.random.u8(1..=2)).map(|_| self.new_item(depth + 1)).collect();
                Item::Loop(id, self.random.u64(1..4), items)
            }
            _ => {
                let mut accesses = Vec::new();
                for _ in 0..self.random.u8(1..6) {
                    let access = self.new_access(accesses.last());
                    accesses.push(access);
                }
                Item::Traced(id, self.random.u64(..36), accesses)
            }
        }
    }

    fn address(&mut self, access: &Access) -> usize {
        let address = access.base.wrapping_add_signed(match access.steps {
            Some(steps) => self.oracle.place.iter().zip(steps).map(|(at, step)| at.2 as isize * step).sum(),
            None => self.random.isize(0..60) * access.column.size as isize,
        });
        self.oracle.access(address, access.column);
        address
    }

    fn enter(&mut self, id: u32) -> usize {
        self.oracle.executions += 1;
        self.oracle.place.push((id, self.oracle.executions, 0));
        self.probe.nest.enter(id, true, self.meetings).unwrap()
    }

    fn run(&mut self, item: &Item) {
        let level = match item {
            Item::Access(access) => {
                let address = self.address(access);
                return assert!(self.probe.replay([(address, &access.column)].into_iter()).is_ok());
            }
            &Item::Loop(id, iterations, ref items) => {
                let level = self.enter(id);
                for iteration in 0..iterations {
                    self.oracle.place[level].2 = iteration;
                    self.probe.nest.next(level);
                    items.iter().for_each(|item| self.run(item));
                }
                level
            }
            &Item::Traced(id, iterations, ref accesses) => {
                let (level, columns) = (self.enter(id), Vec::from_iter(accesses.iter().map(|access| access.column)));
                for batch in Vec::from_iter(0..iterations).chunks(12) {
                    let mut table = Vec::new();
                    for &iteration in batch {
                        self.oracle.place[level].2 = iteration;
                        table.extend(accesses.iter().map(|access| self.address(access)));
                    }
                    let batch = crate::trace::Batch { columns: &columns, table: &table, rows: batch.len() };
                    assert!(self.batchers.entry(id).or_default().check(&mut self.probe, Some(level), batch).is_ok());
                }
                level
            }
        };
        self.oracle.place.pop();
        self.probe.nest.leave(level);
    }

    fn assert_dependences_match(&self, seed: u64) {
        // Of the reads before a write, the probe names only some.
        let blurred = |found: &Dependence| match found.kind {
            Kind::WriteAfterRead => Dependence { earlier: 0, ..*found },
            _ => *found,
        };
        let found = self.probe.log.found.iter().filter(|found| found.0.kind != Kind::Meeting);
        let (ours, true_ones) = (found.clone().map(|found| blurred(found.0)), self.oracle.found.keys().map(blurred));
        assert_eq!(BTreeSet::from_iter(ours), BTreeSet::from_iter(true_ones), "seed {seed}");
        for (dependence, distance) in found.filter(|found| *found.1 != 0) {
            assert!(self.oracle.found[dependence].contains(distance), "seed {seed}: {dependence:?} at {distance}");
        }
    }

    fn assert_sites_that_met_are_connected(&self, seed: u64) {
        for (id, sites) in BTreeSet::from_iter(self.oracle.touched.iter().map(|(key, sites)| (key.0, sites))) {
            let met = |a: u32, b: u32| {
                let meeting = |earlier, later| Dependence { carrier: id, kind: Kind::Meeting, earlier, later };
                [meeting(a, b), meeting(b, a)].iter().any(|one| self.probe.log.found.contains_key(one))
            };
            let mut connected = BTreeSet::from_iter(sites.first().copied());
            for _ in sites {
                let before = connected.clone();
                connected.extend(sites.iter().filter(|&&site| before.iter().any(|&known| met(known, site))));
            }
            assert_eq!(&connected, sites, "seed {seed}, loop {id}");
        }
    }
}

#[test]
fn batches_find_what_the_oracle_finds() {
    let cases = std::env::var("PARLENS_NESTS").map_or(400, |count| count.parse().unwrap());
    let mut dependences = 0;
    for seed in 0..cases {
        let probe = Dependences::new(Shadow::new(1 << 21).unwrap(), 16, SITES as usize).unwrap();
        let (random, oracle, batchers) = (Rng::with_seed(seed), Oracle::default(), HashMap::new());
        let mut run = Run { random, probe, oracle, batchers, meetings: seed % 4 == 0, sites: 0, loops: 0 };
        let item = run.new_item(0);
        run.run(&item);
        run.run(&item);
        run.assert_dependences_match(seed);
        if run.meetings {
            run.assert_sites_that_met_are_connected(seed);
        }
        dependences += run.oracle.found.len() as u64;
    }
    assert!(dependences > cases);
}

#[test]
fn a_loop_that_is_no_longer_watched_costs_no_earlier_reads() {
    let mut probe = Dependences::new(Shadow::new(1 << 21).unwrap(), 1, 1).unwrap();
    let level = probe.nest.enter(0, true, false).unwrap();
    probe.nest.next(level);
    assert!(probe.access::<true, false>(0x1000, 8, 0).is_ok());
    probe.nest.next(level);
    probe.nest.stop(level);
    assert!(probe.access::<true, false>(0x1000, 8, 0).is_ok());
    assert_eq!(probe.shadow.state(probe.shadow.exact_cells(0x1000, 8).unwrap().0).1, 0);
}
