//! Makes a transaction's plain writes to a thread's own data local writes, which an abort undoes.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! #include <stdlib.h>
//! long slot;
//! long get(void) {
//!     long *sum = calloc(2, sizeof *sum);
//!     TM_BEGIN();
//!     sum[1] += TM_SHARED_READ(slot);
//!     TM_END();
//!     return sum[1];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! #include <stdlib.h>
//! long slot;
//! long get(void) {
//!     long *sum = calloc(2, sizeof *sum);
//!     TM_BEGIN();
//!     TM_LOCAL_WRITE(sum[1], (sum[1]) + (TM_SHARED_READ(slot)));
//!     TM_END();
//!     return sum[1];
//! }
//! ```

use super::transformation::Transformation;
use crate::rewrite::barrier;
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::Unrestored;
use crate::transactions::body::Transaction;
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::dialect;
use crate::transactions::updates::Update;
use parlens_syntax::control::{Access, Barrier};

pub(super) const IT: Transformation =
    Transformation { id: "undo-write", source: include_str!("undo_write.rs"), remedy: None };

/// Gives the transaction's plain writes to an update's data the undo of a local write.
pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    update: &Update<'a>,
) -> Result<Proposal, Unrestored> {
    let (body, site) = (of.body, &update.site);
    if !facts.restarts(of).is_empty() || update.place.ty.qualifiers.volatile {
        return Err(Unrestored::Counts);
    } else if !site.chain.is_empty() || body.step(site.at).access().is_none() {
        return Err(Unrestored::Because("the change is made in a callee"));
    } else if facts.privacy(body, update.place).is_none() {
        return Err(Unrestored::Because("the data is not proven to be one thread's"));
    }
    let data = facts.data(body, update.place);
    let writes = facts.sites(of, &|other| {
        let is_same =
            |one: Access| facts.data(&other.body, one.place).iter().any(|a| data.iter().any(|b| facts.overlap(a, b)));
        other.body.step(other.at).access().is_some_and(|one| one.write && one.barrier == Barrier::Plain && is_same(one))
    });
    let fix = || {
        let is_own = |other: &Site| other.chain.is_empty() && !body.layout.closed[other.at];
        (writes.iter().all(is_own) && !facts.aside(body, of.extent()?).acts()).then_some(())?;
        let accesses: Vec<_> =
            writes.iter().filter_map(|other| Some((body.step(other.at).access()?, Barrier::Local))).collect();
        let spell = |intrinsic, ty: &_| dialect::barrier(body.unit, of.begin(), intrinsic, ty);
        let edits = barrier::add(body, &accesses, &spell).ok().filter(|edits| !edits.is_empty())?;
        Proposal::new(IT.id, "Have an abort undo the write", edits)
    };
    fix().ok_or(Unrestored::Because("not every write to it can become a local write that this runtime undoes"))
}
