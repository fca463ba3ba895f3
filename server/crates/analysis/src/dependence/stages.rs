//! A division of each iteration into three stages, each of which is run for a whole block of iterations before the next.

use std::ops::Range;

use parlens_syntax::TokenRange;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// In order. It includes the loop's header.
    Ahead,
    Threads,
    /// In order.
    Behind,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stages {
    /// How the body is cut into [pieces](crate::facts::pieces::Piece::all).
    pub opens: bool,
    /// The pieces on threads, and the first of those at the end that step the loop.
    pub threads: Range<usize>,
    pub steps: usize,
    /// The calls that run in the stage before their statement's.
    pub hoisted: Vec<(TokenRange, Stage)>,
    pub pieces: Vec<(TokenRange, Stage)>,
    /// The statement that leaves the loop from the first stage. It runs after the last.
    pub exit: Option<TokenRange>,
    /// Each stage counts with the loop's own index.
    pub is_counted: bool,
}

impl Stages {
    pub fn of(&self, token: u32) -> Stage {
        self.hoisted.iter().chain(&self.pieces).find(|one| one.0.contains(token)).map_or(Stage::Ahead, |one| one.1)
    }

    pub fn is_in_exit(&self, token: u32) -> bool {
        self.exit.is_some_and(|exit| exit.contains(token))
    }

    /// Whether a token of the first stage runs, as the loop is written, after some of the other stages' code.
    pub fn is_late(&self, token: u32, step: Option<TokenRange>) -> bool {
        let first = self.pieces.iter().find(|one| one.1 != Stage::Ahead).map_or(u32::MAX, |one| one.0.start);
        self.of(token) == Stage::Ahead && (token >= first || step.is_some_and(|step| step.contains(token)))
    }
}
