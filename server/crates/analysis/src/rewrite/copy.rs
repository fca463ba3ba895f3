//! Copies of a recursive function, which call themselves by another name.

use parlens_syntax::ir::{ExprKind, Function};
use parlens_syntax::{Node, Origin, Span, TokenKind, TokenRange, Unit};

use super::edit::{ordered, replacement};
use super::fix::Edit;
use crate::facts::ids::FunctionId;
use crate::facts::library::listed;
use crate::facts::program::Program;
use crate::facts::source_text::has_directives;

/// Where a function has its own name: in its head, and then in its calls. `None` if a copy would not do the same.
pub(crate) fn own_names(program: &Program, id: FunctionId) -> Option<Vec<Span>> {
    let (unit, function) = (program.unit(id.unit), program.function(id));
    let head = unit.slice(TokenRange::new(function.tokens.start, function.body.tokens.start));
    let mut others =
        program.functions_named(id.unit, Node::Stmt(&function.body)).into_iter().filter(|&other| other != id);
    let is_mutual = others.any(|other| program.closure(other).contains(&id));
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
    let mut spans = Vec::from_iter(uses.iter().map(|&at| unit.token(at).span));
    spans.sort_by_key(|span| span.start);
    spans.dedup();
    Some(spans)
}

pub(crate) fn renamed(unit: &Unit, spans: &[Span], name: &str) -> Vec<Edit> {
    spans.iter().map(|&span| replacement(unit, span, name)).collect()
}

/// Some text with edits made in it, which must all lie within it.
pub(crate) fn edited(unit: &Unit, span: Span, edits: Vec<Edit>) -> Option<String> {
    let (file, mut copied, mut text) = (unit.file(span.file), span.start as usize, Vec::new());
    for edit in ordered(edits)? {
        text.extend(file.text.get(copied..edit.location.bytes.start)?.iter().chain(&edit.text));
        copied = edit.location.bytes.end;
    }
    text.extend(file.text.get(copied..span.end as usize)?);
    Some(String::from_utf8(text).ok()?.replace("\r\n", "\n"))
}

/// A static copy of a function, after a comment.
pub(crate) fn of_function(unit: &Unit, function: &Function, remark: &str, edits: Vec<Edit>) -> Option<String> {
    let storage = if function.is_static { "" } else { "static " };
    Some(format!("/* {remark} */\n{storage}{}", edited(unit, unit.exact_span(function.tokens)?, edits)?))
}
