//! A loop has changed since it was profiled.
//!
//! A measurement is tied to the tokens of its loop, the types that the loop uses, and every function
//! that it can call. Comments, layout, pragmas and edits elsewhere leave it valid. Once it is stale,
//! the loop is judged from its source alone, so an `observed` loop becomes `unknown`.
//!
//! It is reported at the outermost loop that changed.
//!
//! ## Fix
//!
//! Run `parlens profile` again.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::findings::subject::Subject;
use crate::verdict::evidence::Profiled;

pub(super) const RULE: Rule =
    Rule { code: "stale-profile", severity: Severity::Info, source: include_str!("stale_profile.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let stale: Vec<&Subject> =
        survey.subjects.iter().filter(|subject| matches!(subject.profiled, Profiled::Stale)).collect();
    let within = |inner: &Subject, outer: &Subject| {
        outer.of.function == inner.of.function && outer.of.found.body.tokens.contains(inner.of.found.tokens.start)
    };
    let message =
        "this loop, or a function that it calls, has changed since it was profiled; run `parlens profile` again";
    stale
        .iter()
        .filter(|inner| !stale.iter().any(|outer| within(inner, outer)))
        .map(|subject| RULE.at(subject, message.into()))
        .collect()
}
