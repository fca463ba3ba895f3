//! Declares a transaction read-only if neither it nor a callee can write.
//!
//! A runtime such as TL2 then keeps no read set for it. The bundled runtime treats both begins alike, so the edit is
//! offered only for another, and kept only if `tune` measures a gain.
//!
//! ## Before
//!
//! ```c
//! #define TM_BEGIN() begin(0)
//! #define TM_BEGIN_RO() begin(1)
//! long a, b;
//! long both(void) {
//!     TM_BEGIN();
//!     long sum = TM_SHARED_READ(a) + TM_SHARED_READ(b);
//!     TM_END();
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #define TM_BEGIN() begin(0)
//! #define TM_BEGIN_RO() begin(1)
//! long a, b;
//! long both(void) {
//!     TM_BEGIN_RO();
//!     long sum = TM_SHARED_READ(a) + TM_SHARED_READ(b);
//!     TM_END();
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #define TM_BEGIN() begin(0)
//! #define TM_BEGIN_RO() begin(1)
//! long a;
//! static void mend(void) { TM_SHARED_WRITE(a, 0); }
//! void look(void) {
//!     TM_BEGIN();
//!     if (TM_SHARED_READ(a) < 0) mend(); /* a callee may write */
//!     TM_END();
//! }
//! ```

use parlens_syntax::Intrinsic;
use parlens_syntax::control::{Barrier, Step};

use super::transformation::Transformation;
use crate::rewrite::edit;
use crate::rewrite::moves::{Move, finished};
use crate::transactions::calls::Site;
use crate::transactions::frame::{Frame, Mover};
use crate::transactions::{dialect, text};

pub(super) const IT: Transformation =
    Transformation { id: "begin-read-only", source: include_str!("begin_read_only.rs"), remedy: None };

impl<'a> Mover<'_, '_, 'a> {
    pub(crate) fn read_only(&self, frame: Frame<'_, 'a>) -> Option<Move> {
        let (facts, of, body) = (self.facts, frame.of, frame.of.body);
        let may_write = |site: &Site<'a>| match site.body.step(site.at) {
            Step::Access(access) => access.write && access.barrier == Barrier::Shared,
            step => {
                let differs = |id| {
                    facts.aside(&facts.body(id), facts.program.function(id).tokens).calls_or_jumps()
                        || facts.aside(&facts.body(id), facts.program.function(id).tokens).has_barrier()
                };
                step.intrinsic().is_some()
                    || facts.is_unseen(site.body.id, site.expr)
                    || facts.targets(site.body.id, site.expr).into_iter().any(differs)
            }
        };
        let is_open = body.step(of.region.begin).intrinsic() == Some(Intrinsic::Begin)
            && !dialect::is_bundled_runtime(body.unit)
            && !facts.aside(body, frame.tokens()).acts()
            && facts.all_sites(of, &may_write).is_empty();
        let name = text::spelling(of, Intrinsic::BeginReadOnly).filter(|_| is_open)?;
        let edits = vec![edit::replace(body.unit, frame.begin().tokens, format!("{name}();"))?];
        finished(body, (IT.id, &[]), "Declare the transaction read-only".into(), 1.0, frame.tokens(), Some(edits)).ok()
    }
}
