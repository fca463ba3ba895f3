//! Runs the workloads of `c/workloads.c` on this STM, on gcc's libitm and under one global mutex.
//! The contenders take turns and each figure is a median, so a change in the machine's load hits all alike.

#[path = "../tests/toolchain/mod.rs"]
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Command;

use toolchain::{compiler, succeed};

const ROUNDS: usize = 9;
const WORKLOADS: [(&str, usize); 4] =
    [("counter", 2_000_000), ("hash", 1_000_000), ("tree", 300_000), ("bank", 1_000_000)];
const SWEEP_ACCESSES: usize = 8_000_000;

/// Nanoseconds, by contender.
struct Times {
    parlens: f64,
    /// With an idle thread entered too, so that a single worker cannot skip the locks.
    locking: f64,
    libitm: f64,
    mutex: f64,
}

struct Programs {
    parlens: PathBuf,
    libitm: PathBuf,
    mutex: PathBuf,
}

impl Programs {
    fn build(dir: &Path) -> Self {
        let build = |name: &str, flags: &[&str]| {
            let program = dir.join(name);
            succeed(&mut compiler("gcc", flags, "benches/c/workloads.c", &program));
            program
        };
        Self {
            parlens: build("parlens", &["-DWITH_PARLENS"]),
            libitm: build("libitm", &["-DWITH_LIBITM", "-fgnu-tm"]),
            mutex: build("mutex", &[]),
        }
    }

    fn time(&self, workload: &str, threads: usize, operations: usize, words: usize) -> Times {
        let contenders = [(&self.parlens, 0), (&self.parlens, 1), (&self.libitm, 0), (&self.mutex, 0)];
        let run = |(program, idle): (&PathBuf, usize)| -> f64 {
            let mut command = Command::new(program);
            command.arg(workload).args([threads, idle, operations / threads, words].map(|count| count.to_string()));
            // Left to itself, libitm runs a single thread uninstrumented.
            command.env("ITM_DEFAULT_METHOD", "ml_wt");
            succeed(&mut command).trim().parse().expect("the workload prints a number")
        };
        let mut rounds: Vec<[f64; 4]> = (0..ROUNDS).map(|_| contenders.map(run)).collect();
        let [parlens, locking, libitm, mutex] = std::array::from_fn(|contender| {
            rounds.sort_by(|a, b| a[contender].total_cmp(&b[contender]));
            rounds[ROUNDS / 2][contender]
        });
        Times { parlens, locking, libitm, mutex }
    }
}

fn header(title: &str, first: &str) {
    println!("\n{title}");
    println!("{first:<10} parlens  locking   libitm    mutex  parlens/libitm  locking/libitm");
}

fn row(label: &str, times: &Times, per: usize) {
    let Times { parlens, locking, libitm, mutex } = times;
    let cells = [parlens, locking, libitm, mutex].map(|time| format!("{:8.1}", time / per as f64)).join(" ");
    println!("{label:<9} {cells} {:15.2} {:15.2}", parlens / libitm, locking / libitm);
}

fn geometric_mean(rows: &[Times]) -> Times {
    let mean = |of: fn(&Times) -> f64| (rows.iter().map(|row| of(row).ln()).sum::<f64>() / rows.len() as f64).exp();
    Times {
        parlens: mean(|row| row.parlens),
        locking: mean(|row| row.locking),
        libitm: mean(|row| row.libitm),
        mutex: mean(|row| row.mutex),
    }
}

fn main() {
    let dir = tempfile::tempdir().expect("a temporary folder");
    let programs = Programs::build(dir.path());
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(128);
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    println!("{cores} cores, load {}, medians of {ROUNDS} runs", load.split(' ').next().unwrap_or("unknown"));

    let mut thread_counts = vec![1, 2, cores, 2 * cores];
    thread_counts.sort_unstable();
    thread_counts.dedup();
    for threads in thread_counts {
        let clock = if threads == 1 { "CPU" } else { "wall" };
        header(&format!("{threads} thread(s): {clock} ns per transaction"), "workload");
        let rows = WORKLOADS.map(|(workload, operations)| {
            let times = programs.time(workload, threads, operations, 0);
            row(workload, &times, 1);
            times
        });
        row("geomean", &geometric_mean(&rows), 1);
    }

    header("1 thread: CPU ns per access, half of them reads and half writes", "accesses");
    for accesses in [16, 160, 1_600, 16_000] {
        row(&accesses.to_string(), &programs.time("sweep", 1, SWEEP_ACCESSES / accesses, accesses / 2), accesses);
    }
}
