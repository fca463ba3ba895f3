//! Turns paired times into a speed-up with a confidence interval.
//!
//! The two runs of a pair are adjacent, so a machine that drifts slows both alike. The interval is
//! Student's t on the logarithms of the pairs' ratios.

use parlens_profile::SpeedUp;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// A smaller change can come from code alignment alone, however steady the runs are.
const LEAST_CHANGE: f64 = 1.02;

#[derive(Default)]
pub(super) struct Pairs(Vec<f64>);

pub(super) fn gains(speed_up: &SpeedUp) -> bool {
    speed_up.low > 1.0 && speed_up.factor >= LEAST_CHANGE
}

pub(super) fn loses(speed_up: &SpeedUp) -> bool {
    speed_up.high < 1.0 && speed_up.factor <= 1.0 / LEAST_CHANGE
}

impl Pairs {
    pub fn add(&mut self, before: f64, after: f64) {
        self.0.push((before.max(1e-9) / after.max(1e-9)).ln());
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn at(&self, confidence: f64, threads: u32) -> SpeedUp {
        let (mean, count) = (self.0.iter().mean(), self.0.len() as f64);
        let margin = StudentsT::new(0.0, 1.0, count - 1.0)
            .map_or(f64::INFINITY, |t| t.inverse_cdf(0.5 + confidence / 2.0) * self.0.iter().std_dev() / count.sqrt());
        SpeedUp { threads, factor: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp() }
    }

    pub fn speed_up(&self, threads: u32) -> SpeedUp {
        self.at(0.95, threads)
    }

    /// Whether more pairs would hardly change the answer. Asking after every pair gives chance more
    /// tries, so this demands more confidence than the interval that is reported.
    pub fn are_decisive(&self) -> bool {
        let strict = self.at(0.995, 0);
        gains(&strict) || strict.high < LEAST_CHANGE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(ratios: &[f64]) -> Pairs {
        let mut pairs = Pairs::default();
        ratios.iter().for_each(|&ratio| pairs.add(ratio, 1.0));
        pairs
    }

    #[test]
    fn the_interval_is_students() {
        // The logarithms are 0, 1 and 2, and t is 4.303 for two degrees of freedom.
        let found = of(&[0.0, 1.0, 2.0].map(f64::exp)).speed_up(2);
        assert!((found.factor.ln() - 1.0).abs() < 1e-9);
        assert!((found.high.ln() - 1.0 - 4.303 / 3f64.sqrt()).abs() < 1e-3);
    }

    #[test]
    fn only_a_change_that_clears_the_noise_counts() {
        let verdict = |ratios: &[f64]| (gains(&of(ratios).speed_up(2)), loses(&of(ratios).speed_up(2)));
        assert_eq!(verdict(&[1.9, 1.8, 1.85]), (true, false));
        assert_eq!(verdict(&[0.5, 0.52, 0.49]), (false, true));
        assert_eq!(verdict(&[1.6, 0.8, 1.3]), (false, false));
        assert_eq!(verdict(&[1.01, 1.01, 1.01]), (false, false));
        assert_eq!(verdict(&[3.0]), (false, false));
        assert!(of(&[1.9, 1.88, 1.89]).are_decisive() && !of(&[1.6, 0.8, 1.3]).are_decisive());
    }
}
