//! How an edit's time should change with the number of threads.

/// What starting a team or meeting at a barrier costs, in seconds, for each doubling of its threads.
const MEETING: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scale {
    /// The pieces of work that can run side by side; 1 for an edit without threads.
    pub pieces: f64,
    /// How often its threads wait for each other in the profiled run. Starting a team counts twice.
    pub meetings: f64,
}

impl Scale {
    pub const SERIAL: Scale = Scale { pieces: 1.0, meetings: 0.0 };

    pub fn new(pieces: f64, meetings: f64) -> Scale {
        Scale { pieces: pieces.max(1.0), meetings }
    }

    /// The seconds to expect on `wanted` threads, of code that took `seconds` on `measured`. It knows nothing of memory bandwidth.
    pub fn seconds(self, seconds: f64, measured: u32, wanted: u32) -> f64 {
        let turns = |threads: u32| (self.pieces / f64::from(threads.max(1))).ceil();
        let doublings = |threads: u32| f64::from(threads.max(1)).log2();
        // The timed run may be smaller than the profiled one.
        let each = (self.meetings * MEETING).min(seconds / 2.0 / doublings(measured).max(1.0));
        (seconds - each * doublings(measured)) * turns(wanted) / turns(measured) + each * doublings(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_pieces_and_many_meetings_keep_a_loop_from_scaling() {
        let on_32 = |pieces, meetings| Scale::new(pieces, meetings).seconds(1.0, 2, 32);
        assert_eq!((on_32(1024.0, 0.0), on_32(4.0, 0.0), on_32(1.0, 0.0)), (0.0625, 0.5, 1.0));
        assert!((on_32(1024.0, 1e5) - (0.9 / 16.0 + 0.5)).abs() < 1e-9);
        assert!((Scale::new(64.0, 1e9).seconds(1.0, 2, 2) - 1.0).abs() < 1e-9);
    }
}
