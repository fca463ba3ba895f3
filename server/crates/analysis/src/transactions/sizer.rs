//! What the analysis asks of a model of transaction sizes.

use parlens_profile::SizeInputs;

/// Predicts the size at which a transaction runs fastest. It says nothing about what is legal.
pub trait Sizer {
    fn target(&self, inputs: &SizeInputs, threads: u32) -> Target;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// In instructions.
    pub size: f64,
    /// Which model answered, and whether it stands in for another thread count.
    pub model: String,
    /// What else the model's source advises.
    pub advice: Option<String>,
}
