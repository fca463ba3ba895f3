//! Lets every thread go through all iterations, and make only the updates to the cells that it owns.
//!
//! That suits a scatter into an array that is too large to copy. It needs no atomic update and no memory, and each cell gets
//! its updates in the original order, so even real sums are exact. Every thread computes all subscripts, so only
//! `parlens tune` chooses it. The loop must write nothing else that threads share.
//!
//! ## Before
//!
//! ```c
//! void scatter(int n, const int *restrict cell, double *restrict mass) {
//!     for (int i = 0; i < n; i++)
//!         mass[cell[i]] += i * 0.5;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void scatter(int n, const int *restrict cell, double *restrict mass) {
//!     {
//!         /* Each thread goes through all iterations, and updates only its own cells. */
//!         unsigned owners = 0, owner;
//!         #pragma omp parallel reduction(+:owners)
//!         owners++;
//!         #pragma omp parallel for
//!         for (owner = 0; owner < owners; owner++) {
//!             for (int i = 0; i < n; i++)
//!                 { if ((unsigned)(cell[i]) / 512 % owners == owner) mass[cell[i]] += i * 0.5; }
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void scatter(int n, const int *restrict cell, double *restrict mass, double *restrict half) {
//!     for (int i = 0; i < n; i++) {
//!         half[i] = i * 0.5; /* every thread would write this */
//!         mass[cell[i]] += half[i];
//!     }
//! }
//! ```

use std::collections::BTreeSet;

use parlens_syntax::Node;
use parlens_syntax::ir::ExprKind;

use super::transformation::{Remedy, Transformation};
use crate::dependence::trace::{Access, Variation};
use crate::facts::shape::is_item;
use crate::rewrite::c_text::{operand_text, source};
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::replacement;
use crate::rewrite::frame::{self, Part};
use crate::verdict::case::Case;
use crate::verdict::claim::Claim;
use crate::verdict::clause::Clause;

pub(super) const IT: Transformation = Transformation {
    id: "owner-computes",
    source: include_str!("owner_computes.rs"),
    remedy: Some(Remedy {
        rivals: |case| (!case.sharing.atomics.is_empty()).then_some("owners"),
        ..Remedy::new(write)
    }),
};

/// The cells in a row that have one owner, so that threads seldom share a cache line.
const STRETCH: u32 = 512;

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, sharing, found) = (case.unit(), &case.sharing, case.of.found);
    let statement = |one: &Access| {
        one.update
            .as_ref()?
            .statement
            .filter(|own| one.calls.is_empty() && sharing.atomics.iter().any(|atomic| atomic.0 == *own))
    };
    let (updates, others): (Vec<&Access>, Vec<&Access>) =
        case.trace.accesses.iter().partition(|one| statement(one).is_some());
    let (object, is_private) =
        (updates.first()?.object, |one: &Access| sharing.shares.iter().any(|share| share.object == one.object));
    (sharing.shares.iter().all(|share| share.clause == Clause::Private)
        && sharing.lazy.is_empty()
        && frame::is_movable(unit, found.tokens)
        && updates
            .iter()
            .all(|one| one.object == object && case.trace.atoms.variation(&one.offset) >= Variation::Data)
        && others.iter().all(|one| one.object != object && (!one.write || is_private(one))))
    .then_some(())?;
    let ([owners, owner], mut arrays) = (["owners", "owner"].map(|wish| draft.name(unit, wish)), BTreeSet::new());
    for &(tokens, _) in &sharing.atomics {
        let target = updates.iter().find(|one| one.write && statement(one) == Some(tokens))?.expr;
        let ExprKind::Index { base, index } = &target.kind else { return None };
        // The subscript is evaluated twice, and the rest of the statement by one thread only.
        let is_moved = |id| {
            found.tokens.contains(unit.variable(id).token)
                || sharing.shares.iter().any(|share| share.name == unit.variable(id).name)
        };
        let has_effect = Node::Stmt(&found.body).any_expr(&|part| {
            tokens.contains(part.anchor) && part.assigned().is_some_and(|own| own.tokens != target.tokens)
        }) || others.iter().any(|one| one.write && tokens.contains(one.origin()))
            || Node::Stmt(&found.body).any_expr(&|part| {
                let is_own = |argument: &parlens_syntax::ir::Expr| {
                    !argument.ty.is_arithmetic() && argument.root().is_none_or(is_moved)
                };
                tokens.contains(part.anchor)
                    && matches!(&part.kind, ExprKind::Call { arguments, .. } if arguments.iter().any(is_own))
            });
        arrays.insert(base.variable().filter(|&id| !is_moved(id) && !has_effect)?);
        let guarded = format!(
            "if ((unsigned){} / {STRETCH} % {owners} == {owner}) {}",
            operand_text(unit, index)?,
            source(unit, tokens)?
        );
        let text = if is_item(&found.body, tokens) { guarded } else { format!("{{ {guarded} }}") };
        draft.edits.push(replacement(unit, unit.exact_span(tokens)?, text));
    }
    (arrays.len() == 1).then_some(())?;
    draft.privatise(case.program(), case.of, case.header?.index);
    draft.frame.extend(Part::lines([
        "{".into(),
        "/* Each thread goes through all iterations, and updates only its own cells. */".into(),
        format!("unsigned {owners} = 0, {owner};"),
        format!("#pragma omp parallel reduction(+:{owners})"),
        format!("{owners}++;"),
    ]));
    draft.frame.extend([Part::Before, Part::New(format!("for ({owner} = 0; {owner} < {owners}; {owner}++) {{"))]);
    draft.frame.extend([
        Part::old(unit.exact_span(found.tokens)?, "", ""),
        Part::New("}".into()),
        Part::After,
        Part::New("}".into()),
    ]);
    draft.parallel.atomics.clear();
    draft.granted.extend([Claim::Untouched(String::new()), Claim::Countable(Default::default())]);
    draft.steps.push("let each thread update only the cells that it owns".into());
    Some(())
}
