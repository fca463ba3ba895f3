//! Turns a transaction's `malloc` and `free` into `TM_MALLOC` and `TM_FREE`.
//!
//! All its calls change together, since a plain `free` of a block that an abort gives back would free it twice.
//!
//! ## Before
//!
//! ```c
//! #include <stdlib.h>
//! #include "tm.h"
//! long *cell;
//! void renew(void) {
//!     TM_BEGIN();
//!     long *made = malloc(sizeof *made);
//!     TM_SHARED_WRITE_P(cell, made);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdlib.h>
//! #include "tm.h"
//! long *cell;
//! void renew(void) {
//!     TM_BEGIN();
//!     long *made = TM_MALLOC(sizeof *made);
//!     TM_SHARED_WRITE_P(cell, made);
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdlib.h>
//! #include "tm.h"
//! long *cell;
//! void renew(void) {
//!     TM_BEGIN();
//!     long *made = calloc(1, sizeof *made); /* has no transactional form */
//!     TM_SHARED_WRITE_P(cell, made);
//!     TM_END();
//! }
//! ```

use parlens_syntax::ir::ExprKind;
use parlens_syntax::{Intrinsic, TokenRange};

use super::transformation::Transformation;
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::{Body, Transaction};
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::{text, variants};
use parlens_syntax::control::{Barrier, Step};

pub(super) const IT: Transformation = Transformation {
    id: "transactional-allocation",
    source: include_str!("transactional_allocation.rs"),
    remedy: None,
};

/// Whether a step stores a pointer where an abort leaves it, outside any block that the attempt made.
fn keeps_pointer<'a>(facts: &Transactions<'_, 'a>, site: &Site<'a>) -> bool {
    let Some(access) = site.body.step(site.at).access() else { return false };
    let local = |id| site.body.unit.variable(id).is_local();
    let fresh = access.place.root().is_some_and(|id| {
        let values = site.body.definitions(id);
        let made_here = |value: &parlens_syntax::ir::Expr| {
            let open = |(at, step): (usize, Step)| {
                step.call().is_some_and(|call| call.anchor == value.without_casts().anchor)
                    && (!site.chain.is_empty() || site.body.layout.open[at])
            };
            facts.allocates(&site.body, value) && site.body.steps().any(open)
        };
        local(id) && !values.is_empty() && values.iter().all(|value| value.is_some_and(made_here))
    });
    access.write
        && access.barrier == Barrier::Plain
        && !access.place.ty.is_arithmetic()
        && !access.place.container().is_some_and(local)
        && !fresh
}

pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    sites: &[Site<'a>],
) -> Option<Proposal> {
    let survives =
        facts.survivors(of, false).iter().any(|found| !of.body.unit.variable(found.variable).ty.is_arithmetic());
    if survives || !facts.sites(of, &|site| keeps_pointer(facts, site)).is_empty() {
        return None;
    }
    // Code out of sight may free or keep a block that an abort would give back.
    let is_unseen = |site: &Site<'a>| {
        let takes_pointer = |value: &parlens_syntax::ir::Expr| value.ty.is_pointer();
        matches!(&site.expr.kind, ExprKind::Call { arguments, .. } if arguments.iter().any(takes_pointer))
            && site.body.step(site.at).call().is_some()
            && facts.is_unseen(site.body.id, site.expr)
    };
    let differs =
        |body: &Body, tokens| ["free", "realloc", "P_FREE"].iter().any(|name| facts.aside(body, tokens).names(name));
    if !facts.sites(of, &is_unseen).is_empty() || differs(of.body, of.extent()?) {
        return None;
    }
    let mut edits = Vec::new();
    for site in sites {
        let (intrinsic, alias) = match facts.library_name(site.body.id, site.expr) {
            "malloc" => (Intrinsic::Malloc, "P_MALLOC"),
            "free" => (Intrinsic::Free, "P_FREE"),
            _ => return None,
        };
        // A callee with a barrier has the descriptor. Another transaction that calls it might be left half changed.
        let has_barrier =
            site.body.steps().any(|step| step.1.access().is_some_and(|one| one.barrier == Barrier::Shared));
        let only_here = |id| facts.has_only_known_callers(id) && facts.callers(id).len() == 1;
        let mut callees = site.chain.iter().skip(1).map(|link| link.0).chain([site.body.id]);
        let in_reach = site.chain.is_empty()
            || (has_barrier
                && site.body.id.unit == of.body.id.unit
                && site.body.layout.regions.is_empty()
                && callees.all(only_here));
        let is_origin = |step: Step| step.call().is_some_and(|call| std::ptr::eq(call, site.origin()));
        let is_always_open = !of.steps().any(|(at, step)| is_origin(step) && of.body.layout.closed[at]);
        let is_same = (site.chain.is_empty() || !differs(&site.body, site.body.function.tokens))
            && variants::governs(of.body.unit, of.begin()?.anchor, site.origin().anchor)
            && facts.aside(&site.body, TokenRange::single(site.expr.tokens.start)).is_empty();
        let name = text::spelling(of, intrinsic).filter(|_| in_reach && is_always_open && is_same)?;
        edits.push(edit::rename(site.body.unit, site.expr, alias, &name)?);
    }
    Proposal::new(IT.id, "Use TM_MALLOC and TM_FREE throughout this transaction", edits)
}
