//! Starts threads only in the outermost call of a recursive function, whose loop makes the recursive calls.
//!
//! A pragma alone would start a team at every depth. So the function gets a sequential copy, which does all the deeper
//! calls. It adds no memory. The function must call itself directly, and have no static variable.
//!
//! ## Before
//!
//! ```c
//! long paths(int depth, unsigned used) {
//!     long count = depth == 0;
//!     for (int next = 0; next < 12; next++)
//!         if (depth > 0 && !(used >> next & 1)) count += paths(depth - 1, used | 1u << next);
//!     return count;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! /* The deeper calls of paths, which start no threads. */
//! static long paths_sequential(int depth, unsigned used) {
//!     long count = depth == 0;
//!     for (int next = 0; next < 12; next++)
//!         if (depth > 0 && !(used >> next & 1)) count += paths_sequential(depth - 1, used | 1u << next);
//!     return count;
//! }
//!
//! long paths(int depth, unsigned used) {
//!     long count = depth == 0;
//!     #pragma omp parallel for schedule(dynamic) reduction(+:count)
//!     for (int next = 0; next < 12; next++)
//!         if (depth > 0 && !(used >> next & 1)) count += paths_sequential(depth - 1, used | 1u << next);
//!     return count;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! long paths(int depth, unsigned used) {
//!     static const int width[] = {12, 11}; /* a copy would have its own */
//!     long count = depth == 0;
//!     for (int next = 0; next < 12; next++)
//!         if (depth > 0 && next < width[used % 2]) count += paths(depth - 1, used | 1u << next);
//!     return count;
//! }
//! ```

use parlens_syntax::Node;

use super::transformation::{Remedy, Transformation};
use crate::rewrite::copy;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::above;
use crate::verdict::case::Case;
use crate::verdict::gain::Pace;

pub(super) const IT: Transformation = Transformation {
    id: "split-recursion",
    source: include_str!("split_recursion.rs"),
    remedy: Some(Remedy { improves, ..Remedy::new(write) }),
};

fn improves(case: &Case) -> bool {
    let name = case.program().function(case.of.function).name;
    Node::Stmt(&case.of.found.body).any_expr(&|call| call.direct_call().is_some_and(|call| call.0 == name))
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, function) = (case.unit(), case.program().function(case.of.function));
    let (spans, name) = (
        copy::own_names(case.program(), case.of.function)?,
        draft.name(unit, &format!("{}_sequential", function.name)),
    );
    let remark = format!("The deeper calls of {}, which start no threads.", function.name);
    draft.edits.push(above(
        unit,
        function,
        &copy::of_function(unit, function, &remark, copy::renamed(unit, &spans, &name))?,
    )?);
    draft.edits.extend(copy::renamed(unit, &spans[1..], &name));
    (draft.pace, draft.parallel.dynamic) = (Some(Pace::Root), Some(1));
    draft.steps.push("leave the deeper calls to a sequential copy".into());
    Some(())
}
