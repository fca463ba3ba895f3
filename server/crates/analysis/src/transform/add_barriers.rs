//! Gives the plain accesses of a transaction their barriers.
//!
//! A runtime may hold a write back until the commit, so a write gets its barrier only together with every other access
//! to its data.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void reset(void) { TM_BEGIN(); TM_SHARED_WRITE(total, 0); TM_END(); }
//! void add(long n) {
//!     TM_BEGIN();
//!     total += n;
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void reset(void) { TM_BEGIN(); TM_SHARED_WRITE(total, 0); TM_END(); }
//! void add(long n) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + n);
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! long total;
//! static void bump(long n) { total += n; } /* may also run outside a transaction */
//! void add(long n) {
//!     TM_BEGIN();
//!     bump(n);
//!     TM_END();
//! }
//! ```

use super::transformation::Transformation;
use crate::rewrite::barrier;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::Datum;
use crate::transactions::{dialect, variants};
use parlens_syntax::control::{Access, Barrier, Step};

pub(super) const IT: Transformation =
    Transformation { id: "add-barriers", source: include_str!("add_barriers.rs"), remedy: None };

/// Adds all the barriers of a transaction's own text. A runtime may hold a write back until the commit,
/// so a write gets its barrier only together with every other access to its data.
pub(crate) fn for_all<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    faults: &[Site<'a>],
) -> Option<Proposal> {
    let access = |site: &Site<'a>| site.body.step(site.at).access().filter(|one| one.barrier == Barrier::Plain);
    let mut accesses: Vec<_> = faults.iter().filter(|site| site.chain.is_empty()).filter_map(access).collect();
    let changed: Vec<Datum> =
        accesses.iter().filter(|one| one.write).flat_map(|one| facts.data(of.body, one.place)).collect();
    let others = facts.sites(of, &|site| {
        access(site).is_some_and(|one| {
            let data = || facts.data(&site.body, one.place);
            !changed.is_empty()
                && !facts.seems_own(site, one.place)
                && data().iter().any(|a| changed.iter().any(|b| facts.overlap(a, b)))
        })
    });
    others.iter().all(|site| site.chain.is_empty()).then_some(())?;
    accesses.extend(others.iter().filter_map(access));
    let is_named_aside = |one: &Access| {
        let root = one.place.root().filter(|_| one.write).zip(of.extent());
        root.is_some_and(|(id, extent)| facts.aside(of.body, extent).names(&of.body.unit.variable(id).name))
    };
    let is_cut = changed.iter().any(|datum| *datum.origin() == Datum::Cut);
    // `x += f()` may read `x` before or after `f` writes it, and the barriers would fix the order.
    let is_reordered = |site: &Site<'a>| {
        let is_around =
            |one: &Access| one.write && one.value.is_none() && one.whole.tokens.contains(site.origin().anchor);
        let writes = |one: Access| {
            one.write && facts.data(&site.body, one.place).iter().any(|a| changed.iter().any(|b| facts.overlap(a, b)))
        };
        !site.chain.is_empty() && accesses.iter().any(is_around) && site.body.step(site.at).access().is_some_and(writes)
    };
    (!is_cut && !accesses.iter().any(is_named_aside) && facts.sites(of, &is_reordered).is_empty()).then_some(())?;
    propose(facts, of, &accesses)
}

pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    accesses: &[Access<'a>],
) -> Option<Proposal> {
    let chosen =
        |step: Step| step.access().is_some_and(|one| accesses.iter().any(|other| std::ptr::eq(one.whole, other.whole)));
    (!accesses.is_empty() && !of.steps().any(|(at, step)| chosen(step) && of.body.layout.closed[at])).then_some(())?;
    let (unit, begin) = (of.body.unit, of.begin()?);
    let is_same = |one: &Access| {
        !facts.aside(of.body, one.place.tokens).acts()
            && variants::governs(unit, begin.anchor, one.whole.anchor)
            && one.place.root().is_none_or(|id| variants::governs(unit, unit.variable(id).token, one.whole.anchor))
    };
    accesses.iter().all(is_same).then_some(())?;
    let accesses: Vec<_> = accesses.iter().map(|&access| (access, Barrier::Shared)).collect();
    let edits =
        barrier::add(of.body, &accesses, &|intrinsic, ty| dialect::barrier(unit, Some(begin), intrinsic, ty)).ok()?;
    Proposal::new(
        IT.id,
        if edits.len() == 1 { "Add the barrier" } else { "Add the barriers that this transaction lacks" },
        edits,
    )
}
