//! What a run on the bundled STM runtime measured for each transaction and each barrier.

use serde::{Deserialize, Serialize};

use crate::LoopKey;

/// The names of [`SizeInputs::values`]: Xiao's eight, and the abort rate.
pub const SIZE_INPUTS: [&str; 9] = ["ST", "RS", "WS", "TL", "NCT", "SNT", "RN", "WN", "abort_rate"];

/// A transaction's means over its commits. Sizes are estimated instructions, and sets are distinct addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SizeInputs {
    pub size: f64,
    pub read_set: f64,
    pub write_set: f64,
    /// One execution of the innermost loop around it; 0 if there is none.
    pub loop_size: f64,
    /// From its commit to the thread's next begin.
    pub gap: f64,
    /// Of the transaction that most often comes next; 0 if none does.
    pub next_size: f64,
    pub next_read_set: f64,
    pub next_write_set: f64,
    /// The share of its attempts that a conflict ended.
    pub abort_rate: f64,
}

impl SizeInputs {
    pub fn values(&self) -> [f64; 9] {
        let Self { size, read_set, write_set, loop_size, gap, next_size, next_read_set, next_write_set, abort_rate } =
            *self;
        [size, read_set, write_set, loop_size, gap, next_size, next_read_set, next_write_set, abort_rate]
    }

    pub fn from_values(values: [f64; 9]) -> SizeInputs {
        let [size, read_set, write_set, loop_size, gap, next_size, next_read_set, next_write_set, abort_rate] = values;
        Self { size, read_set, write_set, loop_size, gap, next_size, next_read_set, next_write_set, abort_rate }
    }
}

/// A transaction in the latest profiled run of its program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TransactionRecord {
    /// The fingerprint is of its function and the callees, and `twin` is its rank among the function's transactions.
    pub key: LoopKey,
    pub inputs: SizeInputs,
    pub commits: u64,
    pub aborts: u64,
    /// How many threads ran it.
    pub threads: u32,
    /// The share of its instructions that ran in attempts that did not commit.
    pub wasted: f64,
    /// Its share of all commits of the run.
    pub share: f64,
    /// Its commits in one execution of each loop around it, innermost first.
    pub commits_per_loop: Vec<f64>,
}

/// The barriers of a function that several threads ran, each on addresses that no other thread's barrier touched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnsharedBarriers {
    pub key: LoopKey,
    /// The distance of each from the function's first token.
    pub tokens: Vec<u32>,
}
