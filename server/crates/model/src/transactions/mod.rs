//! At what size does a transaction run fastest? The published models, our own, and the sweeps that train it.
//!
//! The design is from Yang Xiao, *Optimization of Software Transactional Memory through Linear Regression
//! and Decision Tree*, Lakehead University, 2015.

mod evaluation;
mod model;
mod published;
mod regression;
mod sweeps;

pub use evaluation::evaluate;
pub use model::SizeModel;
pub use published::Published;
pub use sweeps::{BATCHES, Sweep, Sweeps, WORKLOAD_C, Workload};

/// The calibrated thread count that is nearest by ratio, and words for it.
fn nearest(calibrated: impl Iterator<Item = u32>, threads: u32) -> (u32, String) {
    let distance = |count: &u32| libm::log(f64::from(*count) / f64::from(threads.max(1))).abs();
    let count = calibrated.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(threads);
    let standing_in = if count == threads { String::new() } else { format!(", standing in for {threads}") };
    (count, format!("for {count} thread{}{standing_in}", if count == 1 { "" } else { "s" }))
}
