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

use parlens_syntax::ir::ExprKind;
use parlens_syntax::{Node, Origin, Span, TokenKind, TokenRange};

use super::transformation::{Remedy, Transformation};
use crate::facts::library::listed;
use crate::facts::source_text::has_directives;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::{above, replacement};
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
    let (program, unit, function) = (case.program(), case.unit(), case.program().function(case.of.function));
    let (whole, head) = (
        unit.exact_span(function.tokens)?,
        unit.slice(TokenRange::new(function.tokens.start, function.body.tokens.start)),
    );
    let others = program
        .functions_named(case.of.function.unit, Node::Stmt(&function.body))
        .into_iter()
        .filter(|&id| id != case.of.function);
    let is_mutual = others.into_iter().any(|id| program.closure(id).contains(&case.of.function));
    let is_own = |word: &str| listed("static __func__ __FUNCTION__ __PRETTY_FUNCTION__", word);
    // `assert` names the function and the line only in a run that fails.
    let has_own = unit
        .slice(function.body.tokens)
        .iter()
        .any(|token| is_own(&token.text) && (token.origin == Origin::Direct || token.is("static")));
    let is_plain = !function.is_weak
        && !head.iter().any(|token| listed("extern __attribute__ inline", &token.text) && !function.is_static);
    (is_plain
        && !is_mutual
        && !has_own
        && !has_directives(unit, function.tokens)
        && unit.pragmas_within(function.body.tokens).is_empty())
    .then_some(())?;

    let mut uses = Vec::from_iter(
        (function.tokens.start..function.body.tokens.start)
            .find(|&at| unit.token(at).text == function.name && unit.token(at + 1).is("(")),
    );
    Node::Stmt(&function.body).each_expr(&mut |expr| {
        uses.extend(matches!(expr.kind, ExprKind::Function(name) if name == function.name).then_some(expr.anchor))
    });
    uses.sort_unstable();
    let is_call = |&at: &u32| {
        unit.token(at).origin != Origin::MacroBody
            && unit.token(at).kind == TokenKind::Word
            && unit.token(at + 1).is("(")
    };
    (uses.iter().all(is_call) && uses[0] < function.body.tokens.start).then_some(())?;
    let (name, mut spans) = (
        draft.name(unit, &format!("{}_sequential", function.name)),
        Vec::from_iter(uses.iter().map(|&at| unit.token(at).span)),
    );
    spans.sort_by_key(|span| span.start);
    spans.dedup();
    let (mut copy, mut copied) = (String::from(if function.is_static { "" } else { "static " }), whole.start);
    for span in &spans {
        copy += std::str::from_utf8(unit.source(Span { start: copied, end: span.start, ..whole })).ok()?;
        copy += &name;
        copied = span.end;
    }
    copy += std::str::from_utf8(unit.source(Span { start: copied, ..whole })).ok()?;
    let remark = format!("/* The deeper calls of {}, which start no threads. */", function.name);
    draft.edits.push(above(unit, function, &format!("{remark}\n{}", copy.replace("\r\n", "\n")))?);
    draft.edits.extend(spans[1..].iter().map(|&span| replacement(unit, span, name.as_str())));
    (draft.pace, draft.parallel.dynamic) = (Some(Pace::Root), Some(1));
    draft.steps.push("leave the deeper calls to a sequential copy".into());
    Some(())
}
