//! Brings the bundled runtime into code that has no transactions yet: its header, a descriptor, and the barriers.

use parlens_syntax::ir::{Expr, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, Origin, Span, TokenRange};

use super::fix::{Edit, INCLUDE_RUNTIME};
use super::moves::HIDDEN;
use super::{barrier, edit};
use crate::facts::shape::items;
use crate::facts::source_text::editable;
use crate::transactions::body::Body;
use crate::transactions::calls::called;
use crate::transactions::catalogue::Transactions;
use crate::transactions::enclosure::{Cover, Wrapping};
use crate::transactions::frame::{Refusal, place};
use crate::transactions::variants::{OTHER_BUILD, governs};
use crate::transactions::{dialect, text};

/// What an edit that includes the header says of itself.
pub const HOW_TO_LINK: &str =
    "run `parlens runtime DIR`, compile with -IDIR, and link with -LDIR -lparlens-stm -lpthread";

/// Includes the header above the first of these functions in each file, unless it is there already.
pub(crate) fn includes<'a>(facts: &Transactions<'_, 'a>, bodies: &[&Body<'a>]) -> Result<Vec<Edit>, Refusal> {
    let file = |body: &Body<'a>| body.unit.token(body.function.tokens.start).expansion.file;
    let mut edits = Vec::new();
    for body in bodies {
        let (unit, start) = (body.unit, body.function.tokens.start);
        let beside = || bodies.iter().filter(|other| other.id.unit == body.id.unit && file(other) == file(body));
        let is_included = text::defines(unit, "TM_BEGIN");
        if beside().any(|other| other.function.tokens.start < start) {
            continue;
        } else if is_included && !text::defines(unit, "PARLENS_TM_H") {
            return Err("the project has its own tm.h, whose way of giving a thread its descriptor is not known".into());
        } else if let Some(name) = facts.clash_with_header(body, is_included) {
            return Err(format!("the file's own `{name}` would clash with tm.h"));
        } else if unit.slice(TokenRange::new(0, start)).iter().any(|token| token.is("parlens_stm_callee")) {
            continue;
        } else if is_included && !unit.tokens.iter().any(|token| token.is("parlens_stm_callee")) {
            return Err("tm.h is from an earlier release, or is used with another runtime than the bundled one".into());
        } else if !beside().all(|other| governs(unit, start, other.function.body.tokens.start)) {
            return Err(OTHER_BUILD.into());
        } else if !is_included && unit.tokens.iter().any(|token| token.text.starts_with("TM_")) {
            return Err("the file uses `TM_` names of its own".into());
        }
        edits.push(edit::above(unit, body.function, INCLUDE_RUNTIME).ok_or(HIDDEN)?);
    }
    Ok(edits)
}

/// Declares the descriptor first in a function, with this statement.
pub(crate) fn descriptor(body: &Body, statement: &str) -> Option<Edit> {
    let (unit, brace) = (body.unit, body.function.body.tokens.start);
    let first = items(&body.function.body).first()?.tokens.start;
    (unit.token(brace).origin == Origin::Direct && !unit.token(brace).system).then_some(())?;
    let is_plain = unit.token(first).starts_line && unit.unread_before(first).is_empty();
    Some(edit::lines_before(unit, first, &[statement]).filter(|_| is_plain).unwrap_or_else(|| {
        let after = unit.token(brace).span;
        edit::replacement(unit, Span { start: after.end, ..after }, format!(" {statement}"))
    }))
}

/// Makes a transaction irrevocable before a call that a macro makes: within `assert`, or before a statement that
/// always makes it.
fn before_hidden_call(body: &Body, call: &Expr) -> Option<[Edit; 2]> {
    let unit = body.unit;
    let at = |span: Span, byte: u32, text: &str| edit::replacement(unit, Span { start: byte, end: byte, ..span }, text);
    let span = unit.token(call.anchor).expansion;
    if let Some(rest) = unit.source(span).strip_prefix(b"assert").filter(|_| called(call).starts_with("__assert")) {
        let open = span.end - rest.trim_ascii_start().strip_prefix(b"(")?.len() as u32;
        return Some([at(span, open, "("), at(span, span.end - 1, ") || (TM_IRREVOCABLE(), 0)")]);
    }
    let mut around: Option<(&Stmt, Span)> = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        around = editable(unit, stmt.tokens)
            .filter(|_| stmt.tokens.contains(call.anchor))
            .map(|span| (stmt, span))
            .or(around);
    });
    let (stmt, span) = around?;
    let fails = body.graph.statements.get(&stmt.tokens.start).is_some_and(|steps| !body.survives[steps.0]);
    let is_own = matches!(&stmt.kind, StmtKind::Expr(own) if std::ptr::eq(own.without_casts(), call));
    let is_statement = matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Loop(_));
    (is_statement && (fails || is_own))
        .then(|| [at(span, span.start, "{ TM_IRREVOCABLE(); "), at(span, span.end, " }")])
}

/// The edits that give a function what it needs in order to run in a transaction.
pub(crate) fn covered<'a>(body: &Body<'a>, cover: &Cover<'a>) -> Result<Vec<Edit>, Refusal> {
    let is_hidden =
        |own: &(&Expr, Wrapping)| own.1 == Wrapping::Irrevocable && editable(body.unit, own.0.tokens).is_none();
    let (hidden, wrappings): (Vec<_>, Vec<_>) = cover.wrappings.iter().copied().partition(is_hidden);
    let unfit =
        |expr: &Expr, what: &str| format!("`{}` at {} {what}", body.unit.text(expr.tokens), place(body, expr.anchor));
    let spell = |intrinsic: Intrinsic, ty: &_| Some(dialect::bundled(intrinsic, ty));
    let mut edits = barrier::add_wrapped(body, &cover.accesses, Some(&wrappings), &spell)
        .map_err(|expr| unfit(expr, "cannot take a barrier"))?;
    for (call, _) in hidden {
        edits.extend(
            before_hidden_call(body, call).ok_or_else(|| unfit(call, "cannot be undone, and a macro hides it"))?,
        );
    }
    Ok(edits)
}
