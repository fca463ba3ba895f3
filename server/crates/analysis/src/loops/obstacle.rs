//! Why a loop gets no pragma.

use parlens_syntax::Unit;

use crate::diagnostic::Related;

/// What keeps a loop from threads, from the easiest to restructure to the hardest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hindrance {
    #[default]
    None,
    /// Iterations reuse storage, but pass no value on.
    Reuse,
    /// Output, a library's state, or code that was not followed.
    Effects,
    /// It does the same work again: its body does not use its index.
    Repetition,
    /// A value flows from one iteration to the next, through a scalar or through memory.
    Scalar,
    Flow,
    /// It has no OpenMP form, or is too large to follow.
    Form,
}

impl Hindrance {
    pub const WORDS: [&str; 7] =
        ["none", "reused storage", "side effects", "repeated work", "a carried scalar", "a carried value", "its form"];
}

#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    /// The loop is known not to be parallel, rather than not known to be.
    pub certain: bool,
    /// A clause that follows "because".
    pub why: String,
    pub way_out: Option<String>,
    pub related: Vec<Related>,
}

impl Obstacle {
    pub fn blocked(why: impl Into<String>) -> Obstacle {
        Obstacle { certain: true, why: why.into(), way_out: None, related: Vec::new() }
    }

    pub fn undecided(why: impl Into<String>) -> Obstacle {
        Obstacle { certain: false, ..Obstacle::blocked(why) }
    }

    /// Names what kept a unit from being read whole: its missing headers, or else its first problem.
    pub fn advice_on_reading(unit: &Unit) -> Option<String> {
        let in_main =
            unit.problems.iter().filter(|problem| !unit.absent.is_empty() && problem.span.file == Default::default());
        let mut causes: Vec<String> = in_main.map(|problem| problem.message.clone()).collect();
        causes.insert(0, unit.problems.first()?.message.clone());
        Some(format!("{}; pass the build's flags with --cflags", super::evidence::listing(causes)))
    }

    pub fn way_out(mut self, advice: impl Into<String>) -> Obstacle {
        self.way_out = Some(advice.into());
        self
    }

    pub fn at(mut self, related: Related) -> Obstacle {
        self.related.push(related);
        self
    }
}
