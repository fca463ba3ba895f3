//! Measures the rows that the learned models are trained on. Fitting them is the model crate's job.

mod loops;
mod sweeps;

pub use loops::{Collected, collect, read_table};
pub use sweeps::sweep;
