//! Counts how often a loop's iterations conflict, by running them once as ordered transactions on one thread.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use parlens_analysis::Patch;
use parlens_profile::{LoopKey, SizeInputs, TransactionRecord};

use crate::build::{Build, Isolation, Recipe};
use crate::measure::process::Supervision;
use crate::order::Order;

/// The record has the loop's key. Its abort rate is the share of iterations that read what the one before changed, and
/// its wasted work the same for groups of 16. `None` if the run did not reach the loop.
pub fn rehearse(order: Order, isolation: Isolation, key: LoopKey, edit: &Patch) -> Result<Option<TransactionRecord>> {
    let build = Build::in_copy(order, isolation, Recipe::Bundled { edits: Some(edit), counted: false })?;
    let (file, log) = (build.scratch.join("rehearsal"), Path::new("/dev/null"));
    let mut command = build.command()?;
    command.env("PARLENS_STM_REHEARSAL", &file).env("OMP_NUM_THREADS", "1");
    Supervision { interrupt: isolation.interrupt, limit: Duration::MAX, stutter: None, logs: [log, log] }
        .run(&mut command)?;
    build.written()?;
    let mut totals = [0u64; 6];
    for line in std::fs::read_to_string(file).unwrap_or_default().lines() {
        let counts = line.split(' ').map(|count| count.parse::<u64>().unwrap_or(0));
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total = total.saturating_add(count));
    }
    let [commits, reads, writes, aborts, groups, group_aborts] = totals;
    let mean = |total: u64| total as f64 / commits as f64;
    Ok((commits > 0).then(|| TransactionRecord {
        key,
        inputs: SizeInputs {
            read_set: mean(reads),
            write_set: mean(writes),
            abort_rate: mean(aborts),
            ..SizeInputs::default()
        },
        commits,
        aborts,
        threads: 1,
        wasted: group_aborts as f64 / groups.max(1) as f64,
        ..TransactionRecord::default()
    }))
}
