//! What a run has found: the dependences that loops carry, the edges of the program's dependence
//! graph, and the sites that ran in each nest.
//!
//! Nearly every access finds what an earlier one found. A table of recent keys tells that quickly.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::nest::{CARRIED, Nest};
use crate::touch::{SITE_BITS, SITE_MASK, Touch};

const RECENT_BITS: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// Two sites touched one address, in any iterations and in any way.
    Meeting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dependence {
    pub carrier: u32,
    pub kind: Kind,
    pub earlier: u32,
    pub later: u32,
}

/// How an access relates to an earlier touch of its cell.
#[derive(Clone, Copy)]
pub enum Link {
    /// To the last read or write. That is an edge of the graph, whether or not a loop carries it.
    Direct(Kind),
    /// A write to a read before the last one.
    EarlierRead,
    Meeting,
}

pub struct Log {
    /// Each dependence with its first distance, or 0 where that is not known.
    pub found: FxHashMap<Dependence, u64>,
    /// Those found since the recorder last looked.
    pub news: Vec<Dependence>,
    /// The kind, the earlier site and the later one. They feed features, never a verdict.
    pub edges: FxHashSet<(Kind, u32, u32)>,
    /// The pairs of context and site that ran.
    pub reached: FxHashSet<(u32, u32)>,
    recent: Box<[u64; 1 << RECENT_BITS]>,
}

/// A key's place among the recent ones, by Fibonacci hashing.
#[inline(always)]
fn slot(key: u64) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT_BITS)) as usize
}

impl Log {
    pub fn new() -> Option<Log> {
        let recent = vec![0; 1 << RECENT_BITS].try_into().ok()?;
        let (found, news, edges, reached) = Default::default();
        Some(Log { found, news, edges, reached, recent })
    }

    /// Whether a link to a touch in a zone is on record. With `LEARN` it is put there if need be.
    #[inline(always)]
    pub fn knows<const LEARN: bool>(&mut self, nest: &Nest, link: Link, zone: u8, then: Touch, later: u32) -> bool {
        let tag = nest.zones[usize::from(zone)].tag;
        let head = match link {
            Link::Direct(kind) => tag | (kind as u64) << (2 * SITE_BITS),
            Link::EarlierRead | Link::Meeting if tag & CARRIED == 0 => return true,
            Link::EarlierRead => tag | 3 << (2 * SITE_BITS),
            Link::Meeting => tag & !CARRIED | 3 << (2 * SITE_BITS),
        };
        let key = head | u64::from(later) << SITE_BITS | then & SITE_MASK;
        if self.recent[slot(key)] != key {
            if !LEARN {
                return false;
            }
            self.recent[slot(key)] = key;
            self.learn(nest, link, zone, then, later);
        }
        true
    }

    #[cold]
    fn learn(&mut self, nest: &Nest, link: Link, zone: u8, then: Touch, later: u32) {
        let earlier = (then & SITE_MASK) as u32;
        let kind = match link {
            Link::Direct(_) if then == 0 => return,
            Link::Direct(kind) => {
                self.edges.insert((kind, earlier, later));
                kind
            }
            Link::EarlierRead => Kind::WriteAfterRead,
            Link::Meeting => Kind::Meeting,
        };
        let Some((carrier, history)) = nest.carrier(zone) else { return };
        let dependence = Dependence { carrier, kind, earlier, later };
        if let Entry::Vacant(entry) = self.found.entry(dependence) {
            let distance = matches!(link, Link::Direct(_)).then(|| history.distance(then, nest.now));
            entry.insert(distance.flatten().unwrap_or(0));
            self.news.push(dependence);
        }
    }

    pub fn reach(&mut self, context: u32, site: u32) {
        // Every other key has a tag or a kind above its sites.
        let key = u64::from(context) << SITE_BITS | u64::from(site);
        if context >> SITE_BITS != 0 || std::mem::replace(&mut self.recent[slot(key)], key) != key {
            self.reached.insert((context, site));
        }
    }
}
