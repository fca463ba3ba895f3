//! Why a loop gets no pragma.

use crate::diagnostic::Related;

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

    pub fn way_out(mut self, advice: impl Into<String>) -> Obstacle {
        self.way_out = Some(advice.into());
        self
    }

    pub fn at(mut self, related: Related) -> Obstacle {
        self.related.push(related);
        self
    }
}
