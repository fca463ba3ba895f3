//! Saves a local in a `volatile` copy before a begin, and restores it at the start of each attempt.
//!
//! A retry then starts from the value that the first attempt had.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long slot;
//! long get(long got) {
//!     TM_BEGIN();
//!     got += TM_SHARED_READ(slot);
//!     TM_END();
//!     return got;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long slot;
//! long get(long got) {
//!     volatile long got_at_begin = got;
//!     TM_BEGIN();
//!     got = got_at_begin;
//!     got += TM_SHARED_READ(slot);
//!     TM_END();
//!     return got;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! long slot;
//! long wait_for(int tries) {
//!     TM_BEGIN();
//!     tries++; /* counts the attempts on purpose */
//!     if (TM_SHARED_READ(slot) == 0 && tries < 9) TM_RESTART();
//!     TM_END();
//!     return tries;
//! }
//! ```

use parlens_syntax::Intrinsic;
use parlens_syntax::ir::VariableId;

use super::transformation::Transformation;
use crate::facts::library::Hazard;
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::{Unrestored, restoration};
use crate::transactions::body::Transaction;
use crate::transactions::catalogue::Transactions;
use crate::transactions::restore::stays_in_block;
use crate::transactions::text;

pub(super) const IT: Transformation =
    Transformation { id: "restore-local", source: include_str!("restore_local.rs"), remedy: None };

pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    id: VariableId,
) -> Result<Proposal, Unrestored> {
    let (unit, name) = (of.body.unit, of.body.unit.variable(id).name);
    if facts.may_count_attempts(of, id) {
        return Err(Unrestored::Counts);
    } else if !unit.variable(id).ty.innermost_element().is_arithmetic()
        && !facts.hazards(of, &[Hazard::Free]).is_empty()
    {
        return Err(Unrestored::Because("the old value may point to a block that the aborted attempt has freed"));
    } else if !stays_in_block(of) {
        return Err(Unrestored::Because(
            "the transaction runs on outside the block of its begin, where a copy would not last",
        ));
    } else if of
        .begin()
        .is_some_and(|call| facts.is_shared_by_team(of.body, id, call.anchor) && unit.variable(id).is_local())
        || !unit.variable(id).ty.is_scalar() && facts.may_reach_threads(of.body, id)
    {
        return Err(Unrestored::Because(
            "another thread may have its address, and restoring it could undo that thread's write",
        ));
    }
    let fix = || {
        let begin = text::item_of(of.body, of.begin().filter(|call| Intrinsic::of(call).is_some())?)?;
        // Each transaction of a function has a name of its own, so that their fixes can be applied together.
        let rank = of.body.layout.regions.iter().take_while(|other| other.begin != of.region.begin).count();
        let wish = if rank == 0 { format!("{name}_at_begin") } else { format!("{name}_at_begin_{}", rank + 1) };
        let (saves, restore) = restoration(of.body, id, begin.tokens.start, &wish, &mut Vec::new())?;
        let edits = vec![
            edit::lines_before(unit, begin.tokens.start, &saves)?,
            edit::lines_after(unit, begin.tokens, &[restore])?,
        ];
        Proposal::new(IT.id, format!("Restore `{name}` at the start of each attempt"), edits)
    };
    fix().ok_or(Unrestored::Because("it cannot be copied at the begin, in every build"))
}
