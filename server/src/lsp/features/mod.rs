//! Renders findings in the protocol's terms. Nothing here has state, or waits.

pub(super) mod actions;
pub(super) mod diagnostics;
pub(super) mod hints;
pub(super) mod hover;
pub(super) mod lenses;
pub(super) mod overview;
pub(super) mod wording;
