//! Generated workloads, and the table of their times at each transaction size.

use anyhow::{Context, Result, ensure};
use parlens_profile::{SIZE_INPUTS, SizeInputs};

/// The program that runs a [`Workload`].
pub const WORKLOAD_C: &str = include_str!("workload.c");

/// The steps in one transaction at which each workload is timed.
pub const BATCHES: [u32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

const TRAITS: [&str; 6] = ["reads", "writes", "hot_words", "hot_percent", "inside", "between"];

/// The values of [`TRAITS`]: the accesses of a step, how many go to how large a shared array, and its private work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload([u32; 6]);

impl Workload {
    pub fn generate(count: usize, seed: u64) -> Vec<Workload> {
        let mut random = fastrand::Rng::with_seed(seed);
        let one = |_| {
            let mut up_to = |bits: f64| libm::exp2(random.f64() * bits) as u32;
            let (reads, writes, inside, between) = (up_to(5.0), up_to(3.5), up_to(8.0) - 1, up_to(9.0) - 1);
            let hot_percent = [0, 2, 10, 30, 100, 100][random.usize(..6)];
            Workload([reads, writes, 1 << random.u32(6..=18), hot_percent, inside, between])
        };
        (0..count).map(one).collect()
    }

    /// The arguments of [`WORKLOAD_C`], with enough steps for a few milliseconds in each round.
    pub fn arguments(&self, threads: u32, rounds: u32, batches: &[u32]) -> Vec<String> {
        let [reads, writes, _, hot_percent, inside, between] = self.0;
        let nanoseconds = 20 + (reads + 2 * writes) * (4 + hot_percent / 5) + inside + between;
        let steps = (2_500_000 / nanoseconds).next_multiple_of(2048);
        let numbers = [threads].into_iter().chain(self.0).chain([steps, rounds]).chain(batches.iter().copied());
        numbers.map(|number| number.to_string()).collect()
    }
}

/// A workload as profiled at one size, with its times at all sizes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub workload: Workload,
    pub threads: u32,
    /// The steps in one transaction of the profiled run.
    pub batch: u32,
    pub inputs: SizeInputs,
    /// Nanoseconds for a step, at each of [`BATCHES`].
    pub times: Vec<f64>,
}

impl Sweep {
    pub(super) fn step_size(&self) -> f64 {
        self.inputs.size / f64::from(self.batch)
    }

    pub(super) fn best_time(&self) -> f64 {
        self.times.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The logarithm of the best size. Its neighbours are often as good, and noise picks among them, so it is their middle.
    pub(super) fn label(&self) -> f64 {
        let best = self.times.iter().position(|&time| time == self.best_time()).unwrap_or(0);
        let is_good = |time: &&f64| **time <= self.best_time() * 1.08;
        let below = self.times[..best].iter().rev().take_while(is_good).count();
        let above = self.times[best + 1..].iter().take_while(is_good).count();
        libm::log(self.step_size()) + (best as f64 + (above as f64 - below as f64) / 2.0) * std::f64::consts::LN_2
    }

    /// The logarithm of the best size up to 64 steps.
    pub(super) fn first_valley(&self) -> f64 {
        let best = self.times.iter().zip(BATCHES).take(7).min_by(|a, b| a.0.total_cmp(b.0));
        libm::log(self.step_size() * f64::from(best.map_or(1, |best| best.1)))
    }

    pub(super) fn largest_size(&self) -> f64 {
        self.step_size() * f64::from(BATCHES[BATCHES.len() - 1])
    }

    /// Whether conflicts cost so much that it runs best in transactions so large that the threads take turns.
    pub(super) fn prefers_turns(&self) -> bool {
        let slower = |time: &f64, factor: f64| *time > self.best_time() * factor;
        self.times.last().is_some_and(|time| !slower(time, 1.05))
            && self.times.iter().any(|time| slower(time, 1.3))
            && self.times.iter().take(6).all(|time| slower(time, 1.08))
    }

    /// The logarithm of a good size near `guess`. A sweep can have two valleys, and the hill between them is no compromise.
    pub(super) fn label_near(&self, guess: f64) -> f64 {
        let sizes = BATCHES.map(|batch| libm::log(self.step_size() * f64::from(batch)));
        let guess = guess.max(sizes[0]).min(sizes[sizes.len() - 1]);
        let weight = |(size, time): (&f64, &f64)| {
            libm::exp(-(time / self.best_time() - 1.0) / 0.05 - ((size - guess).powi(2) / 1.5).min(30.0))
        };
        let weights = sizes.iter().zip(&self.times).map(weight);
        weights.clone().zip(sizes).map(|(weight, size)| weight * size).sum::<f64>() / weights.sum::<f64>()
    }

    /// The time at the measured size nearest to `size`, over the best time.
    pub(super) fn slowdown(&self, size: f64) -> f64 {
        let at = libm::log2((size / self.step_size()).max(1.0)).round() as usize;
        self.times[at.min(self.times.len() - 1)] / self.best_time()
    }
}

#[derive(Default)]
pub struct Sweeps(pub Vec<Sweep>);

fn header() -> Vec<String> {
    let named = TRAITS.into_iter().chain(["threads", "batch"]).chain(SIZE_INPUTS).map(String::from);
    named.chain(BATCHES.map(|batch| format!("ns_at_{batch}"))).collect()
}

impl Sweeps {
    /// The measurements that the bundled model was trained on.
    pub fn bundled() -> Result<Sweeps> {
        Sweeps::decode(include_bytes!("../../data/transactions.csv"))
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(header())?;
        for sweep in &self.0 {
            let counts = sweep.workload.0.into_iter().chain([sweep.threads, sweep.batch]).map(f64::from);
            let numbers = counts.chain(sweep.inputs.values()).chain(sweep.times.iter().copied());
            writer.write_record(numbers.map(|number| crate::tree::rounded(number).to_string()))?;
        }
        Ok(writer.into_inner()?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Sweeps> {
        let mut reader = csv::Reader::from_reader(bytes);
        ensure!(
            reader.headers()?.iter().eq(header()),
            "its columns are not those that `parlens train transactions` writes"
        );
        let mut sweeps = Vec::new();
        for (line, numbers) in (2..).zip(reader.deserialize::<Vec<f64>>()) {
            let numbers = numbers.with_context(|| format!("line {line} is not a row of numbers"))?;
            let sweep = Sweep {
                workload: Workload(std::array::from_fn(|at| numbers[at] as u32)),
                threads: numbers[6] as u32,
                batch: numbers[7] as u32,
                inputs: SizeInputs::from_values(std::array::from_fn(|at| numbers[8 + at])),
                times: numbers[8 + SIZE_INPUTS.len()..].to_vec(),
            };
            let positive = sweep.threads > 0 && sweep.batch > 0 && sweep.inputs.size > 0.0 && sweep.best_time() > 0.0;
            let bounded = numbers.iter().all(|number| (0.0..1e15).contains(number));
            ensure!(positive && bounded, "line {line} has a count, size or time that no run can give");
            sweeps.push(sweep);
        }
        Ok(Sweeps(sweeps))
    }

    /// The rows of each thread count.
    pub(super) fn by_threads(&self) -> Result<Vec<(u32, Vec<&Sweep>)>> {
        let mut groups = std::collections::BTreeMap::<u32, Vec<&Sweep>>::new();
        self.0.iter().for_each(|sweep| groups.entry(sweep.threads).or_default().push(sweep));
        let workloads =
            |rows: &Vec<&Sweep>| std::collections::BTreeSet::from_iter(rows.iter().map(|row| row.workload)).len();
        let fewest = groups.values().map(workloads).min().unwrap_or(0);
        ensure!(fewest >= 10, "a thread count has {fewest} workloads to learn from; at least 10 are needed");
        Ok(groups.into_iter().collect())
    }
}
