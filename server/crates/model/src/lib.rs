//! The learned models: prediction, training and evaluation.
//!
//! A model says what is worth doing, never what is safe. Training reads no clock and no hash order,
//! so the same table and seed give the same model.

mod boost;
mod folds;
pub mod loops;
mod metrics;
mod plots;
mod svm;
pub mod transactions;
mod tree;

pub use plots::Figure;
