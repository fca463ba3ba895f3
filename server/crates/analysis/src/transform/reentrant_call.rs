//! Gives each iteration its own position for `strtok`, by calling `strtok_r`.
//!
//! The first of a block's calls must start a new string, so that no position comes in from outside, and the rest of the
//! program must not go on with a string that it has not started itself.
//!
//! ## Before
//!
//! ```c
//! char *strtok(char *, const char *), *strtok_r(char *, const char *, char **);
//! void count(char line[100][80], int words[100]) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 100; i++) {
//!         for (char *w = strtok(line[i], " "); w; w = strtok(0, " ")) words[i]++;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! char *strtok(char *, const char *), *strtok_r(char *, const char *, char **);
//! void count(char line[100][80], int words[100]) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 100; i++) {
//!         char *position;
//!         for (char *w = strtok_r(line[i], " ", &position); w; w = strtok_r(0, " ", &position)) words[i]++;
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! char *strtok(char *, const char *), *strtok_r(char *, const char *, char **);
//! void take(char *word[100]) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 100; i++) {
//!         word[i] = strtok(0, " "); /* goes on with a string from outside */
//!     }
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Node, Origin, Span};

use super::transformation::Transformation;
use crate::facts::program::Program;
use crate::facts::shape::items;
use crate::facts::source_text::unused_name;
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::UnsafeCall;

pub(super) const IT: Transformation =
    Transformation { id: "reentrant-call", source: include_str!("reentrant_call.rs"), remedy: None };

fn calls(stmt: &Stmt) -> Vec<&Expr> {
    let mut all = Vec::new();
    Node::Stmt(stmt).each_expr(&mut |expr| {
        all.extend(Some(expr).filter(|own| own.direct_call().is_some_and(|call| call.0 == "strtok")))
    });
    all
}

/// Whether a call is given an array or an address, which is never null.
fn starts(call: &Expr) -> bool {
    call.direct_call()
        .and_then(|call| call.1.first())
        .is_some_and(|text| !matches!(text.without_casts().kind, ExprKind::Int(_) | ExprKind::Conditional { .. }))
}

pub(crate) fn propose<'a>(program: &Program<'a>, found: &UnsafeCall<'a>) -> Option<Proposal> {
    let (unit, function) = (program.unit(found.function.unit), program.function(found.function));
    let in_loop = found.shared_loop.filter(|own| own.function == found.function).map(|own| own.stmt);
    let block = match in_loop.map(|stmt| &stmt.kind) {
        Some(StmtKind::Loop(own)) => &own.body,
        _ => Some(&function.body).filter(|_| !found.chain.is_empty())?,
    };
    let own = calls(block);
    let first = items(block).iter().find(|item| !calls(item).is_empty())?;
    // The first call is made whenever a later one is.
    let is_sure = match &first.kind {
        StmtKind::Loop(inner) => inner.init.as_ref().is_some_and(|init| !calls(init).is_empty()),
        kind => matches!(kind, StmtKind::Expr(_) | StmtKind::Declare(_)),
    };
    let others_start = program.functions().into_iter().all(|id| {
        let mut outside = calls(&program.function(id).body)
            .into_iter()
            .filter(|call| !own.iter().any(|own| std::ptr::eq(*own, *call)));
        outside.next().is_none_or(starts)
            && (id == found.function
                || !program.reachable(found.function.unit, Node::Stmt(block)).contains(&id)
                || calls(&program.function(id).body).is_empty())
    });
    let is_declared = unit.tokens.iter().any(|token| token.is("strtok_r"))
        || unit.files.iter().any(|file| file.may_name("strtok_r")) && !unit.dialect.is_c89;
    let is_block = matches!(block.kind, StmtKind::Block(_)) && unit.token(block.tokens.start).origin == Origin::Direct;
    (is_sure && starts(own[0]) && others_start && is_declared && is_block).then_some(())?;
    let name = unused_name(unit, "position", &[]);
    let mut edits = vec![edit::line_after_brace(unit, block.tokens.start, &format!("char *{name};"))];
    for call in own {
        let close = Some(unit.token(call.tokens.end - 1)).filter(|close| close.origin == Origin::Direct)?.span;
        edits.push(edit::rename(unit, call, "", "strtok_r")?);
        edits.push(edit::replacement(unit, Span { end: close.start, ..close }, format!(", &{name}")));
    }
    Proposal::new(IT.id, "Call `strtok_r`, with a position for each thread", edits)
}
