//! The source text that the fixes for transactions read and write.
//!
//! Everything here gives `None` where a macro or a directive hides the place, so that no fix is offered.

use parlens_syntax::ir::{Expr, Stmt, StmtKind};
use parlens_syntax::types::Type;
use parlens_syntax::{Intrinsic, Node, Origin, Span, TokenRange, Unit};

use super::{Body, Transaction};
use crate::diagnostic::{Edit, Fix};
use crate::edit;

/// The span of exactly these tokens, if it can be rewritten as a whole.
pub(crate) fn editable(unit: &Unit, tokens: TokenRange) -> Option<Span> {
    let span = unit.exact_span(tokens)?;
    let text = std::str::from_utf8(unit.source(span)).ok()?;
    (!text.lines().any(|line| line.trim_start().starts_with('#')) && !unit.token(tokens.start).system).then_some(span)
}

pub(crate) fn written(unit: &Unit, tokens: TokenRange) -> Option<String> {
    Some(String::from_utf8_lossy(unit.source(editable(unit, tokens)?)).into_owned())
}

pub(crate) fn replace(unit: &Unit, tokens: TokenRange, text: impl Into<String>) -> Option<Edit> {
    Some(edit::replacement(unit, editable(unit, tokens)?, text.into()))
}

/// Changes the name in a call, which may be that of a one-argument macro such as `P_MALLOC`.
pub(crate) fn rename(unit: &Unit, call: &Expr, alias: &str, name: &str) -> Option<Edit> {
    let (first, span) = (unit.token(call.tokens.start), editable(unit, call.tokens)?);
    let rest = unit.source(span).strip_prefix(alias.as_bytes());
    let aliased = !alias.is_empty() && rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"("));
    let span = match first.origin {
        Origin::Direct => first.span,
        _ if aliased => Span { end: span.start + alias.len() as u32, ..span },
        _ => return None,
    };
    Some(edit::replacement(unit, span, name))
}

/// Removes a statement, and its line if nothing else is on it.
pub(crate) fn remove(unit: &Unit, span: Span) -> Edit {
    let file = unit.file(span.file);
    let (first, last) = (file.line(span.start), file.line(span.end));
    let (start, end) = (file.line_range(first).start, file.line_range(last).end);
    let blank = |bytes: Option<&[u8]>| bytes.is_some_and(|bytes| bytes.trim_ascii().is_empty());
    let alone = blank(file.text.get(start..span.start as usize)) && blank(file.text.get(span.end as usize..end));
    let lines = Span { start: start as u32, end: file.line_range(last + 1).start as u32, ..span };
    edit::replacement(unit, if alone { lines } else { span }, "")
}

/// Puts lines at file scope before a function, and before the comment that describes it.
pub(crate) fn above(body: &Body, lines: &str) -> Option<Edit> {
    let start = body.unit.token(body.function.tokens.start).expansion;
    let file = body.unit.file(start.file);
    let previous = file.tokens().iter().rfind(|token| token.span.end <= start.start).map(|token| token.span.end);
    let line_end = file.line_range(file.line(previous.unwrap_or(start.start))).end;
    let end = if file.text[line_end..].starts_with(b"\r\n") { "\r\n" } else { "\n" };
    let clear = |from: u32| {
        let rest = file.text.get(from as usize..line_end).map(<[u8]>::trim_ascii);
        rest.is_some_and(<[u8]>::is_empty) && line_end < start.start as usize
    };
    let (at, text) = match previous.filter(|&previous| clear(previous)) {
        Some(_) if lines.starts_with("#include") => (line_end as u32, format!("\n{lines}")),
        Some(_) => (line_end as u32, format!("\n\n{lines}")),
        None if file.position(start.start).column == 1 => (start.start, format!("{lines}\n\n")),
        None => return None,
    };
    Some(edit::replacement(body.unit, Span { start: at, end: at, ..start }, text.replace('\n', end)))
}

/// The statement that consists of this expression.
pub(crate) fn statement_of<'a>(body: &Body<'a>, expr: &Expr) -> Option<&'a Stmt> {
    let mut found = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        if matches!(&stmt.kind, StmtKind::Expr(own) if std::ptr::eq(own, expr)) {
            found = Some(stmt);
        }
    });
    found
}

/// The block that a statement is an item of. More statements can be put beside it there.
pub(crate) fn block_of<'a>(body: &Body<'a>, item: &Stmt) -> Option<&'a Stmt> {
    let mut found = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        if matches!(&stmt.kind, StmtKind::Block(items) if items.iter().any(|own| std::ptr::eq(own, item))) {
            found = Some(stmt);
        }
    });
    found
}

/// The statement of a call, if it stands in a block with no pragma bound to it.
pub(crate) fn item_of<'a>(body: &Body<'a>, call: &Expr) -> Option<&'a Stmt> {
    let stmt = statement_of(body, call)?;
    editable(body.unit, stmt.tokens)?;
    (block_of(body, stmt).is_some() && body.unit.pragmas_before(stmt.tokens.start).is_empty()).then_some(stmt)
}

/// The line end and the indentation of the line that holds a token.
pub(crate) fn line_break(unit: &Unit, token: u32) -> String {
    let span = unit.token(token).expansion;
    let file = unit.file(span.file);
    let line = file.line_range(file.line(span.start));
    let end = if file.text[line.end..].starts_with(b"\r\n") { "\r\n" } else { "\n" };
    end.chars()
        .chain(file.text[line].iter().map(|&byte| char::from(byte)).take_while(|&c| c == ' ' || c == '\t'))
        .collect()
}

/// Several statements as text that can stand where `stmt` does.
pub(crate) fn statements(body: &Body, stmt: &Stmt, lines: &[impl std::borrow::Borrow<str>]) -> String {
    match block_of(body, stmt) {
        None if lines.len() > 1 => format!("{{ {} }}", lines.join(" ")),
        _ if body.unit.token(stmt.tokens.start).starts_line => lines.join(&line_break(body.unit, stmt.tokens.start)),
        _ => lines.join(" "),
    }
}

/// Declares `name` with a type. `like` is an expression of that type, for those with no short spelling.
pub(crate) fn declaration(ty: &Type, like: &str, name: &str) -> String {
    format!("{} {name}", ty.spelling().map_or_else(|| format!("__typeof__({like})"), String::from))
}

pub(crate) fn defines(unit: &Unit, name: &str) -> bool {
    unit.files.iter().any(|file| file.tokens().windows(2).any(|pair| pair[0].is("define") && pair[1].is(name)))
}

/// The suffix that STAMP's runtimes want on a barrier for this type.
pub(crate) fn suffix(ty: &Type) -> &'static str {
    match ty {
        _ if ty.is_pointer() => "_P",
        _ if ty.is_floating() => "_F",
        _ => "",
    }
}

/// How this transaction's code spells an intrinsic: `TM_*`, `STM_*`, or a name of the project's own.
pub(crate) fn spelling(of: Transaction, intrinsic: Intrinsic, suffix: &str) -> Option<String> {
    spelling_beside(of.body.unit, of.begin()?, intrinsic, suffix)
}

/// The name of an intrinsic in the family that the call of another is written in.
pub(crate) fn spelling_beside(unit: &Unit, call: &Expr, intrinsic: Intrinsic, suffix: &str) -> Option<String> {
    let source = |token: &parlens_syntax::Token| String::from_utf8_lossy(unit.source(token.span)).into_owned();
    let begin = source(unit.token(call.tokens.start));
    let standard = if begin.starts_with("STM_") { intrinsic.stm_name() } else { intrinsic.tm_name() };
    let own = || {
        let uses = unit.tokens.iter().filter(|token| token.is(intrinsic.tm_name()) && token.origin == Origin::Direct);
        uses.map(source).find(|name| Intrinsic::named(name).is_none())
    };
    let own = if Intrinsic::named(&begin).is_some() { None } else { own() };
    own.or_else(|| [format!("{standard}{suffix}"), standard.into()].into_iter().find(|name| defines(unit, name)))
}

pub(crate) fn fix(title: impl Into<String>, edits: Vec<Edit>) -> Option<Fix> {
    Some(Fix { title: title.into(), edits: edit::ordered(edits)? })
}
