//! Finds the barriers whose addresses no second thread touches through any barrier.
//! Each thread collects its own accesses, and they are compared when the statistics are written.

use std::collections::BTreeMap;

use crate::map::Map;
use crate::site::Site;

/// The most accesses that one thread remembers. A run that needs more shows nothing.
const LIMIT: usize = 1 << 21;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Touch {
    pub address: usize,
    pub size: u8,
    pub write: bool,
    pub site: Site,
}

#[derive(Default)]
pub struct Touches(Map<Touch, ()>);

impl Touches {
    pub fn add(&mut self, touch: Touch) {
        if self.0.len() < LIMIT {
            self.0.insert(touch, ());
        }
    }
}

#[derive(Default)]
pub struct Ownership {
    /// How many threads ran the barrier.
    pub threads: u64,
    pub shared: bool,
}

/// The reads and the writes of each line, from the accesses of each thread.
pub fn compare(threads: &[&Touches]) -> BTreeMap<((String, u32), bool), Ownership> {
    const MANY: usize = usize::MAX;
    let mut lines = BTreeMap::<_, Ownership>::new();
    if threads.iter().any(|own| own.0.len() >= LIMIT) {
        return lines;
    }
    // For each byte of a word, the one thread that touches it, counted from 1.
    let mut words = Map::<usize, [usize; 8]>::default();
    let bytes = |touch: &Touch| touch.address % 8..(touch.address % 8 + usize::from(touch.size)).min(8);
    for (thread, own) in (1..).zip(threads) {
        for touch in own.0.keys() {
            for owner in &mut words.entry(touch.address / 8).or_default()[bytes(touch)] {
                *owner = if *owner == 0 || *owner == thread { thread } else { MANY };
            }
        }
    }
    for own in threads {
        let mut sites = Map::<(Site, bool), bool>::default();
        for touch in own.0.keys() {
            *sites.entry((touch.site, touch.write)).or_default() |=
                words[&(touch.address / 8)][bytes(touch)].contains(&MANY);
        }
        // One line can have several copies of its literal.
        let mut places = BTreeMap::<_, bool>::new();
        for ((site, write), shared) in sites {
            *places.entry((site.file_and_line(), write)).or_default() |= shared;
        }
        for (place, shared) in places {
            let line = lines.entry(place).or_default();
            (line.threads, line.shared) = (line.threads + 1, line.shared || shared);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_a_word_only_if_they_touch_the_same_byte() {
        let is_shared = |second: usize| {
            let threads = [64, second].map(|address| {
                let mut touches = Touches::default();
                touches.add(Touch { address, size: 4, write: true, site: Site::UNKNOWN });
                touches
            });
            let lines = compare(&threads.each_ref());
            Vec::from_iter(lines.values().map(|line| (line.threads, line.shared)))
        };
        assert_eq!([is_shared(68), is_shared(66)], [[(2, false)], [(2, true)]]);
    }
}
