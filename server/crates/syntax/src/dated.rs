//! A table of names that remembers what each meant earlier.
//!
//! One function can then be read again with the macros and declarations that were in force there.

use ustr::{Ustr, UstrMap};

#[derive(Clone)]
pub(crate) struct Dated<T> {
    /// Entries are made at this date, and later ones are not seen.
    pub now: u32,
    latest: UstrMap<(u32, T)>,
    earlier: UstrMap<Vec<(u32, T)>>,
}

impl<T> Default for Dated<T> {
    fn default() -> Self {
        Dated { now: 0, latest: UstrMap::default(), earlier: UstrMap::default() }
    }
}

impl<T> Dated<T> {
    pub fn insert(&mut self, name: Ustr, value: T) {
        if let Some(old) = self.latest.insert(name, (self.now, value)).filter(|old| old.0 < self.now) {
            self.earlier.entry(name).or_default().push(old);
        }
    }

    pub fn get(&self, name: &Ustr) -> Option<&T> {
        self.get_at(name, self.now)
    }

    pub fn get_at(&self, name: &Ustr, when: u32) -> Option<&T> {
        match self.latest.get(name)? {
            (date, value) if *date <= when => Some(value),
            _ => self.earlier.get(name)?.iter().rfind(|entry| entry.0 <= when).map(|entry| &entry.1),
        }
    }

    /// Forgets the names whose latest meaning is not `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&Ustr, &T) -> bool) {
        self.latest.retain(|name, entry| wanted(name, &entry.1));
        self.earlier.retain(|name, _| self.latest.contains_key(name));
        self.latest.shrink_to_fit();
        self.earlier.shrink_to_fit();
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.latest.values_mut().chain(self.earlier.values_mut().flatten()).map(|entry| &mut entry.1)
    }
}

impl<T> Extend<(Ustr, T)> for Dated<T> {
    fn extend<I: IntoIterator<Item = (Ustr, T)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(name, value)| self.insert(name, value));
    }
}
