//! The critical path and the breadth of a loop, from its statements unrolled over its iterations.

/// So many iterations are unrolled; a longer loop goes on as their second half does.
const UNROLLED: u64 = 256;

/// Statement `to` reads what `from` wrote this many iterations before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub distance: u64,
}

pub(super) struct Chain {
    pub weights: Vec<f64>,
    pub links: Vec<Link>,
}

impl Chain {
    /// The part of all work that lies on the longest path, and the most statements that are at one depth.
    pub fn unrolled(mut self, trips: u64) -> (f64, u64) {
        let (count, rounds) = (self.weights.len(), trips.min(UNROLLED) as usize);
        let total = self.weights.iter().sum::<f64>() * trips as f64;
        if total <= 0.0 {
            return (1.0, 1);
        }
        self.links.sort_unstable_by_key(|link| link.to);
        // When each statement ends with processors to spare, and how many must precede it.
        let mut done: Vec<(f64, usize)> = Vec::with_capacity(count * rounds);
        let mut widths = vec![0_u64; count * rounds];
        let (mut now, mut halfway) = ([0.0_f64; 2], [0.0; 2]);
        for round in 0..rounds {
            let mut links = self.links.iter().peekable();
            for (at, weight) in self.weights.iter().enumerate() {
                let (mut start, mut depth) = (0.0_f64, 0);
                while let Some(link) = links.next_if(|link| link.to == at) {
                    if let Some(earlier) = round.checked_sub(link.distance as usize) {
                        let before = done[earlier * count + link.from];
                        (start, depth) = (start.max(before.0), depth.max(before.1 + 1));
                    }
                }
                done.push((start + weight, depth));
                widths[depth] += 1;
                now = [now[0].max(start + weight), now[1].max(widths[depth] as f64)];
            }
            if round + 1 == rounds / 2 {
                halfway = now;
            }
        }
        let more = trips.saturating_sub(UNROLLED) as f64 / (UNROLLED / 2) as f64;
        let [length, breadth] = [0, 1].map(|at| now[at] + (now[at] - halfway[at]) * more);
        ((length / total).min(1.0), breadth.round() as u64)
    }
}
