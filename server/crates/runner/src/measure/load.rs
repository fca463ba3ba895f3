//! Tells whether each thread would have a core to itself.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

const SPIN: Duration = Duration::from_millis(40);
/// A thread that is given less of the time than this shares its core.
const LEAST_SHARE: f64 = 0.75;

fn spin() -> f64 {
    let own = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let (start, first) = (Instant::now(), own());
    while start.elapsed() < SPIN {
        std::hint::spin_loop();
    }
    (own() - first).as_secs_f64() / start.elapsed().as_secs_f64()
}

/// The scheduler may take a moment to spread new threads, so one look is not enough to say no.
pub(super) fn has_room(threads: u32) -> bool {
    let look = || {
        std::thread::scope(|scope| {
            let spinners =
                Vec::from_iter((0..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, spin).ok()));
            spinners.into_iter().all(|one| one.join().is_ok_and(|share| share >= LEAST_SHARE))
        })
    };
    (0..3).any(|_| look())
}
