//! How well predictions match labels, by linfa's metrics.

use linfa::dataset::Pr;
use linfa::metrics::{BinaryClassification, ToConfusionMatrix};
use ndarray::Array1;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Scores {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub accuracy: f64,
}

/// linfa counts in `f32`, and divides 0 by 0. Rounding lets equal ratios tie, however they were reached.
fn figure(ratio: f32) -> f64 {
    if ratio.is_nan() { 0.0 } else { (f64::from(ratio) * 1e6).round() / 1e6 }
}

impl Scores {
    /// From pairs of prediction and label.
    pub(crate) fn of(pairs: impl IntoIterator<Item = (bool, bool)>) -> Scores {
        let (said, labels): (Vec<bool>, Vec<bool>) = pairs.into_iter().unzip();
        let has_positive = said.contains(&true) || labels.contains(&true);
        // linfa's precision divides by the positives of the argument, so that is the prediction.
        match Array1::from(labels).confusion_matrix(Array1::from(said)) {
            Ok(matrix) if has_positive => Scores {
                precision: figure(matrix.precision()),
                recall: figure(matrix.recall()),
                f1: figure(matrix.f1_score()),
                accuracy: figure(matrix.accuracy()),
            },
            // It would take the only class for the positive one.
            Ok(matrix) => Scores { accuracy: figure(matrix.accuracy()), ..Scores::default() },
            Err(_) => Scores::default(),
        }
    }
}

pub(crate) struct Roc {
    /// The false and true positive rates as the threshold falls.
    pub curve: Vec<(f64, f64)>,
    pub area: f64,
}

impl Roc {
    /// From pairs of score and label.
    pub fn of(pairs: &[(f64, bool)]) -> Roc {
        // linfa takes scores near 0 for equal, so it is given their ranks.
        let mut scores = Vec::from_iter(pairs.iter().map(|pair| pair.0));
        scores.sort_by(f64::total_cmp);
        let rank =
            |score: f64| scores.partition_point(|other| other.total_cmp(&score).is_le()) as f32 / scores.len() as f32;
        let (ranks, labels): (Vec<Pr>, Vec<bool>) =
            pairs.iter().map(|&(score, label)| (Pr::new_unchecked(rank(score)), label)).unzip();
        let Ok(roc) = ranks.as_slice().roc(&labels) else { return Roc { curve: Vec::new(), area: 0.0 } };
        // Its points are the shares of positives and of negatives below a rising threshold.
        let point = |(positives, negatives): (f32, f32)| (figure(1.0 - negatives), figure(1.0 - positives));
        Roc { curve: roc.get_curve().into_iter().rev().map(point).collect(), area: figure(roc.area_under_curve()) }
    }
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
        assert_eq!(Scores::of(pairs), Scores { precision: 0.5, recall: 0.333_333, f1: 0.4, accuracy: 0.4 });
    }

    #[test]
    fn the_area_is_the_chance_that_a_positive_outranks_a_negative() {
        let roc = Roc::of(&[(0.9, true), (0.5, false), (0.5, true), (0.1, false)]);
        assert_eq!((roc.area, roc.curve), (0.875, vec![(0.0, 0.0), (0.0, 0.5), (0.5, 1.0), (1.0, 1.0)]));
        assert_eq!(Roc::of(&[(1e-20, true), (0.0, false)]).area, 1.0);
    }

    #[test]
    fn a_missing_class_gives_numbers() {
        let all = |value: f64| Scores { precision: value, recall: value, f1: value, accuracy: value };
        assert_eq!(
            [Scores::of([]), Scores::of([(false, true)]), Scores::of([(true, true)])],
            [all(0.0), all(0.0), all(1.0)]
        );
        assert_eq!(Scores::of([(false, false)]), Scores { accuracy: 1.0, ..all(0.0) });
        assert_eq!([&[][..], &[(0.5, true)], &[(0.5, false)]].map(|pairs| Roc::of(pairs).area), [0.0; 3]);
    }
}
