//! Keeps the output of a parallel loop in the order of its iterations, by an `ordered` section.
//!
//! All the output must stand in one statement of the loop's body. A `parallel for` without a schedule gets `schedule(static, 1)`,
//! since threads with blocks of iterations would take turns.
//!
//! ## Before
//!
//! ```c
//! #include <stdio.h>
//! void table(void) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 100; i++) {
//!         long cube = (long)i * i * i;
//!         printf("%ld\n", cube);
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdio.h>
//! void table(void) {
//!     #pragma omp parallel for ordered schedule(static, 1)
//!     for (int i = 0; i < 100; i++) {
//!         long cube = (long)i * i * i;
//!         #pragma omp ordered
//!         printf("%ld\n", cube);
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! void table(void) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 100; i++) {
//!         printf("%d ", i);
//!         long cube = (long)i * i * i;
//!         printf("%ld\n", cube); /* an iteration may have only one ordered section */
//!     }
//! }
//! ```

use parlens_syntax::TokenRange;
use parlens_syntax::ir::StmtKind;

use super::transformation::Transformation;
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::facts::shape::{items, jumps};
use crate::rewrite::proposal::Proposal;
use crate::rewrite::{directive, edit};
use crate::teams::fault::{UnsafeCall, Within};

pub(super) const IT: Transformation =
    Transformation { id: "order-output", source: include_str!("order_output.rs"), remedy: None };

/// `calls` are all that the loop's iterations make to streams.
pub(crate) fn propose(program: &Program, at: Within, calls: &[&UnsafeCall]) -> Option<Proposal> {
    let (unit, StmtKind::Loop(found)) = (program.unit(at.function.unit), &at.stmt.kind) else { return None };
    let own = Directive::before(unit, at.stmt.tokens.start)
        .find(|own| matches!(own.words[..], ["for"] | ["parallel", "for"]) && own.clause("order").is_none())?;
    let origin = |call: &&UnsafeCall| {
        call.chain
            .iter()
            .map(|link| (link.function, link.token))
            .chain([(call.function, call.call.anchor)])
            .find(|link| link.0 == at.function)
            .map(|link| link.1)
    };
    let holds_all =
        |tokens: TokenRange| calls.iter().all(|call| origin(call).is_some_and(|token| tokens.contains(token)));
    let mut stmt = items(&found.body).iter().find(|item| holds_all(item.tokens))?;
    // What a test computes need not wait for its turn.
    while let StmtKind::If { yes, no: None, .. } = &stmt.kind
        && holds_all(yes.tokens)
    {
        stmt = yes;
    }
    let jumps_out = crate::facts::shape::continues(parlens_syntax::Node::Stmt(stmt))
        || !jumps(found, &program.function(at.function).body).is_empty();
    let has_directive = !unit.pragmas_within(stmt.tokens).is_empty()
        || own.clause("collapse").is_some()
        || own.clause("ordered").is_some();
    (!jumps_out && !has_directive && !matches!(stmt.kind, StmtKind::Declare(_))).then_some(())?;
    // Other loops of a region may rely on the schedule.
    let keeps_schedule =
        !own.is("parallel") || ["schedule", "firstprivate", "linear"].iter().any(|name| own.clause(name).is_some());
    let clauses = if keeps_schedule { " ordered" } else { " ordered schedule(static, 1)" };
    let edits = vec![
        directive::append(unit, own.pragma, clauses)?,
        edit::lines_before(unit, stmt.tokens.start, &["#pragma omp ordered"])?,
    ];
    Proposal::new(IT.id, "Keep the order of the iterations, with `#pragma omp ordered`", edits)
}
