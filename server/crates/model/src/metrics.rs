//! How well predictions match labels.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub accuracy: f64,
}

impl Scores {
    /// From pairs of prediction and label.
    pub(crate) fn of(pairs: impl IntoIterator<Item = (bool, bool)>) -> Scores {
        let mut counts = [[0.0_f64; 2]; 2];
        pairs.into_iter().for_each(|(said, is)| counts[usize::from(said)][usize::from(is)] += 1.0);
        let [[rejected, missed], [false_alarms, hits]] = counts;
        Scores {
            precision: hits / (hits + false_alarms).max(1.0),
            recall: hits / (hits + missed).max(1.0),
            f1: 2.0 * hits / (2.0 * hits + false_alarms + missed).max(1.0),
            accuracy: (hits + rejected) / counts.as_flattened().iter().sum::<f64>().max(1.0),
        }
    }
}

/// The false and true positive rates as the threshold falls, from pairs of score and label.
pub(crate) fn roc(pairs: &[(f64, bool)]) -> Vec<(f64, f64)> {
    let mut sorted = pairs.to_vec();
    sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
    let count = |among: &[(f64, bool)], class: bool| among.iter().filter(|pair| pair.1 == class).count() as f64;
    let (negatives, positives) = (count(pairs, false).max(1.0), count(pairs, true).max(1.0));
    let mut curve = vec![(0.0, 0.0)];
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let (x, y) = curve[curve.len() - 1];
        curve.push((x + count(tied, false) / negatives, y + count(tied, true) / positives));
    }
    curve
}

pub(crate) fn area(curve: &[(f64, f64)]) -> f64 {
    curve.windows(2).map(|step| (step[1].0 - step[0].0) * (step[0].1 + step[1].1) / 2.0).sum()
}

/// The mean and the standard deviation.
pub(crate) fn spread(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count().max(1) as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_their_definitions() {
        let pairs = [(true, true), (true, false), (false, true), (false, true), (false, false)];
        assert_eq!(Scores::of(pairs), Scores { precision: 0.5, recall: 1.0 / 3.0, f1: 0.4, accuracy: 0.4 });
    }

    #[test]
    fn the_area_is_the_chance_that_a_positive_outranks_a_negative() {
        assert_eq!(area(&roc(&[(0.9, true), (0.5, false), (0.5, true), (0.1, false)])), 0.875);
    }
}
