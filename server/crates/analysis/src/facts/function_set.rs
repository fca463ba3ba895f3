//! A set of a program's functions, as one bit each. In a large program most loops reach thousands.

use fixedbitset::FixedBitSet;

use super::ids::{FunctionId, UnitId};

#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionSet {
    units: Vec<FixedBitSet>,
}

impl FunctionSet {
    fn of_unit(&mut self, unit: usize) -> &mut FixedBitSet {
        if self.units.len() <= unit {
            self.units.resize(unit + 1, FixedBitSet::new());
        }
        &mut self.units[unit]
    }

    pub fn contains(&self, id: &FunctionId) -> bool {
        self.units.get(id.unit.0).is_some_and(|bits| bits.contains(id.index))
    }

    /// Tells whether it is new.
    pub fn insert(&mut self, id: FunctionId) -> bool {
        let is_new = !self.contains(&id);
        self.of_unit(id.unit.0).grow_and_insert(id.index);
        is_new
    }

    pub fn remove(&mut self, id: &FunctionId) {
        if self.contains(id) {
            self.of_unit(id.unit.0).remove(id.index);
        }
    }

    pub fn add_all(&mut self, other: &FunctionSet) {
        for (unit, bits) in other.units.iter().enumerate() {
            self.of_unit(unit).union_with(bits);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = FunctionId> {
        let units = self.units.iter().enumerate();
        units.flat_map(|(unit, bits)| bits.ones().map(move |index| FunctionId { unit: UnitId(unit), index }))
    }
}

impl IntoIterator for FunctionSet {
    type Item = FunctionId;
    type IntoIter = std::vec::IntoIter<FunctionId>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter().collect::<Vec<_>>().into_iter()
    }
}
