//! A move of a transaction's boundaries.

use parlens_syntax::TokenRange;

use super::fix::Edit;
use super::proposal::Proposal;
use crate::place::Location;
use crate::transactions::body::Body;
use crate::transactions::frame::Refusal;

/// An edit to a transaction's boundaries that keeps the program's meaning.
#[derive(Clone, Debug)]
pub struct Move<F = Proposal> {
    pub fix: F,
    /// The size that it should give, over the present one.
    pub factor: f64,
    /// The code that it rearranges. Moves that share any cannot be combined.
    pub extent: Location,
}

pub(crate) const HIDDEN: &str = "a macro or a directive hides a place that would have to change";

pub(crate) fn finished(
    body: &Body,
    (id, parameters): (&'static str, &[u32]),
    title: String,
    factor: f64,
    tokens: TokenRange,
    edits: Option<Vec<Edit>>,
) -> Result<Move, Refusal> {
    let fix = edits.and_then(|edits| Proposal::new(id, title, edits)).ok_or(HIDDEN)?;
    let fix = Proposal { parameters: parameters.into(), ..fix };
    Ok(Move { fix, factor, extent: Location::of(body.unit, tokens) })
}

/// The nearest power of two, so that a new profile seldom changes an edit.
pub(crate) fn round_count(count: f64) -> u32 {
    count.clamp(1.0, 4096.0).log2().round().exp2() as u32
}

/// A transaction this near its target is left alone, as in Xiao's thesis.
pub(crate) const NEAR: f64 = 0.1;
