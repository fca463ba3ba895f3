//! Begins a transaction that writes with `TM_BEGIN`, in place of `TM_BEGIN_RO`.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long hits;
//! void hit(void) {
//!     TM_BEGIN_RO();
//!     TM_SHARED_WRITE(hits, TM_SHARED_READ(hits) + 1);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long hits;
//! void hit(void) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(hits, TM_SHARED_READ(hits) + 1);
//!     TM_END();
//! }
//! ```

use parlens_syntax::Intrinsic;

use super::transformation::Transformation;
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::text;

pub(super) const IT: Transformation =
    Transformation { id: "begin-writable", source: include_str!("begin_writable.rs"), remedy: None };
pub(crate) fn propose(of: Transaction) -> Option<Proposal> {
    // TL2's begin says by its argument that it is read-only.
    if let Some((_, [flag])) = Intrinsic::of(of.begin()?)
        && of.body.unit.source(of.body.unit.token(of.begin()?.tokens.start).span) == b"STM_BEGIN"
    {
        return Proposal::new(IT.id, "Begin with STM_BEGIN(0)", vec![edit::replace(of.body.unit, flag.tokens, "0")?]);
    }
    let name = text::spelling(of, Intrinsic::Begin)?;
    Proposal::new(IT.id, format!("Begin with {name}"), vec![edit::rename(of.body.unit, of.begin()?, "", &name)?])
}
