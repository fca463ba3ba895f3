//! A support vector machine with a Gaussian kernel on standardised inputs, from linfa-svm.

use anyhow::Result;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_svm::Svm;
use ndarray::{Array1, Array2};

pub(crate) struct Machine {
    fitted: Svm<f64, bool>,
    /// Each input's position in a sample, its mean and its standard deviation.
    inputs: Vec<(usize, f64, f64)>,
}

impl Machine {
    pub fn fit(samples: &[(&[f64], bool)], used: &[usize], c: f64, gamma: f64) -> Result<Machine> {
        let standard = |&feature: &usize| {
            let (mean, deviation) = crate::metrics::spread(samples.iter().map(|sample| sample.0[feature]));
            (feature, mean, if deviation > 0.0 { deviation } else { 1.0 })
        };
        let inputs: Vec<_> = used.iter().map(standard).collect();
        let records = Array2::from_shape_fn((samples.len(), inputs.len()), |(row, at)| {
            (samples[row].0[inputs[at].0] - inputs[at].1) / inputs[at].2
        });
        let dataset = Dataset::new(records, samples.iter().map(|sample| sample.1).collect::<Array1<bool>>());
        // The tolerance is LIBSVM's.
        let parameters = Svm::<f64, bool>::params().pos_neg_weights(c, c).gaussian_kernel(1.0 / gamma).eps(1e-3);
        Ok(Machine { fitted: parameters.fit(&dataset)?, inputs })
    }

    /// Above zero where it says yes.
    pub fn margin(&self, sample: &[f64]) -> f64 {
        let scaled: Array1<f64> = self.inputs.iter().map(|&(at, mean, scale)| (sample[at] - mean) / scale).collect();
        self.fitted.weighted_sum(&scaled) - self.fitted.rho
    }
}
