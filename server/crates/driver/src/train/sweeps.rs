//! Times generated transactional workloads at every size, for the model of transaction sizes.

use std::path::Path;

use anyhow::{Context, Result};
use parlens_model::transactions::{BATCHES, Sweep, Sweeps, WORKLOAD_C, Workload};
use parlens_runner::{Build, Order, Recipe, Target};

use crate::event::Event;
use crate::job::Job;

/// How often each size is timed, in turns with the others.
const ROUNDS: u32 = 9;

/// Times `workloads` generated programs on each count of `threads`, or else on the cores of this machine.
pub fn sweep(threads: &[u32], workloads: usize, seed: u64, job: Job) -> Result<Sweeps> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let root = &folder.path().canonicalize()?;
    std::fs::write(root.join("workload.c"), WORKLOAD_C)?;
    let target = &Target::Files { files: vec!["workload.c".into()], flags: Vec::new(), arguments: Vec::new() };
    let (order, isolation) =
        (Order::new(target, root, root, job.runtimes, &job), job.isolation(Path::new("/dev/null")));
    let timed = Build::in_copy(order, isolation, Recipe::Plain)?;
    let counted = Build::in_copy(order, isolation, Recipe::Bundled { edits: None, counted: true })?;
    let cores = [std::thread::available_parallelism().map_or(1, |cores| cores.get().min(256) as u32)];
    let mut sweeps = Sweeps::default();
    for &threads in if threads.is_empty() { &cores[..] } else { threads } {
        if threads > cores[0] {
            job.tell(Event::Warning(
                format!("{threads} threads take turns on {} cores, and so conflict less", cores[0]).into(),
            ));
        }
        for (at, workload) in Workload::generate(workloads, seed).into_iter().enumerate() {
            if at % 20 == 0 {
                job.tell(Event::Sweeping { workload: at + 1, of: workloads, threads });
            }
            let printed = timed.printed(&workload.arguments(threads, ROUNDS, &BATCHES));
            let times: Vec<f64> = printed?.lines().map(str::parse).collect::<Result<_, _>>()?;
            // The model must also know a transaction that is too large.
            for batch in [1, BATCHES[2 + at % 7]] {
                let census = counted.census(isolation, &workload.arguments(threads, 3, &[batch]), false)?;
                let inputs = census.only().context("the workload ran no transaction")?;
                sweeps.0.push(Sweep { workload, threads, batch, inputs, times: times.clone() });
            }
        }
    }
    Ok(sweeps)
}
