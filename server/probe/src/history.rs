//! When the latest iterations of a running loop began, to measure the distance of a dependence.

use crate::touch::{TICK, Touch};

/// How many iterations, and how many blurred runs of them, are remembered.
const STARTS: usize = 1 << 18;
const BLURS: usize = 1 << 12;

#[derive(Clone, Default)]
pub struct History {
    /// A ring.
    starts: Vec<Touch>,
    count: usize,
    /// Each moment that stands for a run of iterations, and how many of those are not in `starts`.
    blurs: Vec<(Touch, usize)>,
    /// Blurs from before this are forgotten.
    known_from: Touch,
}

impl History {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.starts.clear();
        self.blurs.clear();
        self.count = 0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.blurs.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, start: Touch) {
        match self.starts.get_mut(self.count % STARTS) {
            Some(place) => *place = start,
            None => self.starts.push(start),
        }
        self.count += 1;
    }

    pub fn blur(&mut self, moment: Touch, skipped: usize) {
        if self.blurs.len() == BLURS {
            self.blurs.drain(..BLURS / 2);
            self.known_from = self.blurs[0].0;
        }
        self.blurs.push((moment, skipped));
    }

    /// How many iterations lie between two touches, if that is known.
    pub fn distance(&self, then: Touch, now: Touch) -> Option<u64> {
        let is_blurred = |touch: Touch| self.blurs.iter().any(|blur| blur.0 / TICK == touch / TICK);
        let since = self.starts.iter().filter(|&&start| start > then).count();
        let skipped: usize = self.blurs.iter().filter(|blur| blur.0 > then).map(|blur| blur.1).sum();
        let is_known = since < self.starts.len() && then >= self.known_from && !is_blurred(then) && !is_blurred(now);
        is_known.then_some((since + skipped) as u64)
    }
}
