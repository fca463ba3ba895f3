//! Splits rows into folds so that no group lies in two.

use std::collections::BTreeMap;

/// The fold of each row. The groups are taken in a seeded order, and each joins the smallest fold.
pub(crate) fn grouped<G: Ord + Clone>(groups: &[G], folds: usize, seed: u64) -> Vec<usize> {
    let mut sizes: BTreeMap<&G, usize> = BTreeMap::new();
    groups.iter().for_each(|group| *sizes.entry(group).or_default() += 1);
    let mut order: Vec<(&G, usize)> = sizes.into_iter().collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    let (mut filled, mut places) = (vec![0; folds], BTreeMap::new());
    for (group, size) in order {
        let smallest = (0..folds).min_by_key(|&fold| filled[fold]).unwrap_or(0);
        filled[smallest] += size;
        places.insert(group, smallest);
    }
    groups.iter().map(|group| places[group]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_group_stays_together_and_every_fold_is_used() {
        let groups: Vec<u32> = (0..60).map(|row| row % 12).collect();
        let folds = super::grouped(&groups, 4, 7);
        assert!((0..48).all(|row| folds[row] == folds[row + 12]));
        assert!((0..4).all(|fold| folds.iter().filter(|&&own| own == fold).count() == 15));
    }
}
