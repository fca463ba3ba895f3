//! Replaces `rand` and its kin in a transaction by a small generator of each thread's own.
//!
//! This changes the sequence of numbers on purpose, so it is applied only by line.
//!
//! ## Before
//!
//! ```c
//! #include <stdlib.h>
//! #include "tm.h"
//! long slot[64];
//! void mark(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(slot[rand() % 64], 1);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdlib.h>
//! #include "tm.h"
//! long slot[64];
//!
//! /* ... */
//! void mark(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(slot[thread_random() % 64], 1);
//!     TM_END();
//! }
//! ```

use parlens_syntax::Unit;

use super::transformation::Transformation;
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Body;
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::{text, variants};

pub(super) const IT: Transformation =
    Transformation { id: "per-thread-generator", source: include_str!("per_thread_generator.rs"), remedy: None };

const GENERATOR: &str = include_str!("thread_random.h");

/// Whether the generator at a token is compiled wherever a function is. Its own guard does not count.
fn is_in_every_build(unit: &Unit, generator: u32, user: &Body) -> bool {
    let after = unit.functions.iter().find(|function| function.tokens.contains(generator)).map(|own| own.tokens.end);
    after.is_some_and(|after| variants::governs(unit, after, user.function.tokens.start))
}

pub(crate) fn propose(facts: &Transactions, sites: &[&Site]) -> Option<Proposal> {
    let first = &sites.iter().min_by_key(|site| site.expr.anchor)?.body;
    let (unit, mut edits) = (first.unit, Vec::new());
    for site in sites {
        let call = match facts.library_name(site.body.id, site.expr) {
            "rand" => "thread_random()",
            "random" | "lrand48" => "(long)thread_random()",
            "drand48" => "(thread_random() / 2147483648.0)",
            _ => return None,
        };
        let is_same = facts.aside(&site.body, site.expr.tokens).is_empty()
            && variants::governs(unit, first.function.tokens.start, site.expr.anchor);
        is_same.then_some(())?;
        edits.push(edit::replace(site.body.unit, site.expr.tokens, call)?);
    }
    let earlier = unit.tokens.iter().position(|token| token.is("thread_random"));
    let own = ["thread_random", "thread_random_threads", "thread_random_state", "thread_random_mixed"];
    if earlier.is_some() != text::defines(unit, "THREAD_RANDOM") || facts.macro_among(first.id.unit, own).is_some() {
        return None;
    }
    // The generator has a guard, so a second copy further up does no harm.
    if earlier.is_none_or(|at| at as u32 > first.function.tokens.start || !is_in_every_build(unit, at as u32, first)) {
        edits.push(edit::above(first.unit, first.function, GENERATOR.trim_end())?);
    }
    Proposal::new(IT.id, "Use a per-thread generator (the sequence of numbers changes)", edits)
}
