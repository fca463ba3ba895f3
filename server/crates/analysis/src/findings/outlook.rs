//! Sums up a profiled program: how much of its run can go parallel, and what holds back the rest.

use std::fmt;

use super::loop_finding::LoopFinding;
use super::prospect::speed_up;

/// A loop that leaves less of the run than this on one thread is not named.
const LEAST_REST: f64 = 0.02;

#[non_exhaustive]
pub struct Outlook<'f, F> {
    /// The share of the run in loops that are parallel or recommended.
    pub parallel: f64,
    /// The loop that keeps most of the rest on one thread.
    pub holder: Option<&'f LoopFinding<F>>,
    /// That loop if it matters more than any recommended one, or else the hottest of those.
    pub first: Option<&'f LoopFinding<F>>,
}

impl<'f, F> Outlook<'f, F> {
    pub(crate) fn of(loops: &'f [LoopFinding<F>]) -> Option<Self> {
        let by_share = |a: &&LoopFinding<F>, b: &&LoopFinding<F>| a.share().total_cmp(&b.share());
        let ran = Vec::from_iter(loops.iter().filter(|found| found.share() > 0.0));
        let hottest = ran.iter().copied().max_by(by_share)?;
        let on_threads =
            Vec::from_iter(ran.iter().copied().filter(|found| found.recommended || found.own_directive().is_some()));
        let within = |outer: Option<&LoopFinding<F>>| -> f64 {
            let inner = on_threads.iter().filter(|inner| outer.is_none_or(|outer| outer.may_run(inner)));
            inner
                .filter(|inner| !on_threads.iter().any(|other| other.encloses(inner) && !inner.encloses(other)))
                .map(|inner| inner.share())
                .sum()
        };
        let is_serial = |found: &&LoopFinding<F>| {
            found.share() >= LEAST_REST
                && !found.recommended
                && !found.already_parallel
                && !on_threads.iter().any(|outer| outer.encloses(found))
        };
        let rests = Vec::from_iter(
            ran.iter().copied().filter(is_serial).map(|found| (found, found.share() - within(Some(found)))),
        );
        let most = rests.iter().map(|own| own.1).fold(LEAST_REST, f64::max);
        // A loop over time steps holds nothing back by itself, so the innermost of those that matter is named.
        let large = Vec::from_iter(rests.iter().filter(|own| own.1 >= most * 0.75));
        let is_unsafe = |found: &LoopFinding<F>| found.pragma.is_none();
        let holder =
            large.iter().min_by(|a, b| is_unsafe(b.0).cmp(&is_unsafe(a.0)).then(by_share(&a.0, &b.0))).copied();
        let best = on_threads.iter().copied().max_by(by_share);
        let first = holder
            .filter(|own| best.is_none_or(|best| best.share() < own.1))
            .map(|own| own.0)
            .or(best)
            .or(Some(hottest));
        Some(Outlook { parallel: within(None).min(1.0), holder: holder.map(|own| own.0), first })
    }
}

impl<F> fmt::Display for Outlook<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = (self.parallel * 100.0).floor();
        match percent {
            0.0 => write!(f, "None of the run can go parallel yet")?,
            99.0.. => write!(f, "{percent}% of the run can go parallel, which allows a speed-up of over 99x")?,
            _ => write!(
                f,
                "{percent}% of the run can go parallel, which allows a speed-up of at most {:.1}x",
                speed_up(self.parallel)
            )?,
        }
        let Some(holder) = self.holder else { return write!(f, ".") };
        let (name, line) =
            (holder.location.file.path.file_name().unwrap_or_default().display(), holder.location.start().line);
        match holder.obstacles().first() {
            Some(first) => write!(f, "; the loop at {name}:{line} holds back the most, because {}.", first.cause),
            None => write!(
                f,
                "; the loop at {name}:{line} holds back the most, and is safe but not expected to repay its threads."
            ),
        }
    }
}
