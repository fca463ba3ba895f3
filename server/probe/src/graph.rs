//! The program's dependence graph: each pair of sites of which one depended on the other, whether
//! or not a loop carried that. It feeds features, never a verdict.

use std::collections::HashSet;

use crate::dependences::{Kind, SITE_MASK, Touch};

pub struct Graph {
    /// For each site and kind, the two earlier sites that were last linked to it.
    latest: Vec<[[u32; 2]; 3]>,
    /// The kind, the earlier site and the later one.
    pub edges: HashSet<(Kind, u32, u32)>,
    recent: Box<[u64; 4096]>,
}

impl Graph {
    pub fn new(sites: usize) -> Graph {
        Graph { latest: vec![[[u32::MAX; 2]; 3]; sites], edges: HashSet::new(), recent: Box::new([u64::MAX; 4096]) }
    }

    /// `earlier` is zero if nothing has touched the cell in that way.
    #[inline(always)]
    pub fn link(&mut self, kind: Kind, earlier: Touch, later: u32) {
        let site = (earlier & SITE_MASK) as u32;
        if earlier != 0 && self.latest.get(later as usize).is_some_and(|latest| !latest[kind as usize].contains(&site))
        {
            self.add(kind, site, later);
        }
    }

    #[inline(never)]
    fn add(&mut self, kind: Kind, earlier: u32, later: u32) {
        let latest = &mut self.latest[later as usize][kind as usize];
        *latest = [earlier, latest[0]];
        let key = (kind as u64) << 60 | u64::from(earlier) << 30 | u64::from(later);
        if std::mem::replace(&mut self.recent[slot(key)], key) != key {
            self.edges.insert((kind, earlier, later));
        }
    }
}

/// A key's place in a table of 4,096 recent keys, by Fibonacci hashing.
#[inline(always)]
pub fn slot(key: u64) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize
}
