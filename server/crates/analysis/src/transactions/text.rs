//! The source text that the fixes for transactions read and write.
//!
//! Everything here gives `None` where a macro or a directive hides the place, so that no fix is offered.

use parlens_syntax::ir::{Expr, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, Origin, Span, Token, TokenRange, Unit};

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
    let span = editable(unit, tokens)?;
    let source = &unit.file(span.file).text;
    let (before, after) = (&source[..span.start as usize], &source[span.end as usize..]);
    Some(edit::replacement(unit, span, parted(before, text.into(), after)))
}

/// A text with a space at each end where it would otherwise run into a word beside it, as after `else` or `return`.
pub(crate) fn parted(before: &[u8], text: String, after: &[u8]) -> String {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte) || !byte.is_ascii();
    let gap = |left: &[u8], right: &[u8]| {
        if left.last().is_some_and(is_word) && right.first().is_some_and(is_word) { " " } else { "" }
    };
    format!("{}{text}{}", gap(before, text.as_bytes()), gap(text.as_bytes(), after))
}

/// An argument of a call as it is written, with its parentheses.
pub(crate) fn argument(unit: &Unit, call: &Expr, index: usize) -> Option<String> {
    let mut tokens = super::data::argument(call, index)?.tokens;
    while tokens.start > call.anchor + 1 && unit.token(tokens.start - 1).is("(") {
        tokens = TokenRange::new(tokens.start - 1, tokens.end + 1);
    }
    written(unit, tokens)
}

/// Whether these tokens would fall apart as the argument of a macro, which heeds only parentheses.
pub(crate) fn has_bare_comma(unit: &Unit, tokens: TokenRange) -> bool {
    let mut depth = 0;
    unit.slice(tokens).iter().any(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is(",")
    })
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

pub(crate) fn is_type_word(token: &Token) -> bool {
    ["char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool"].contains(&token.text.as_str())
}

/// The tokens of a declaration before the name that it declares.
fn declaration_before(unit: &Unit, name: u32) -> &[Token] {
    let (before, mut depth) = (&unit.tokens[..name as usize], 0);
    let is_start = |at: &usize| {
        let token = &before[*at];
        // A brace that a comma follows ends the initialiser of an earlier name.
        let closes = token.is(")") || token.is("}") && (depth > 0 || unit.tokens[at + 1].is(","));
        depth += i32::from(closes) - i32::from(token.is("(") || token.is("{"));
        let is_parameter = token.is(",") && is_type_word(&unit.tokens[at + 1]);
        depth < 0 || depth == 0 && (token.is(";") || token.is("}") || is_parameter)
    };
    &before[(0..before.len()).rev().find(is_start).map_or(0, |at| at + 1)..]
}

/// The type of a number as its declaration spells it, if that takes only keywords, which every build reads alike.
pub(crate) fn plain_type(unit: &Unit, name: u32) -> Option<String> {
    let is_aside =
        |token: &&Token| ["static", "register", "inline", "volatile", "const"].contains(&token.text.as_str());
    let words: Vec<&Token> = declaration_before(unit, name).iter().filter(|token| !is_aside(token)).collect();
    let (ty, rest) = words.split_at(words.iter().take_while(|token| is_type_word(token)).count());
    let is_whole = rest.is_empty() || rest.last().is_some_and(|last| last.is(",")) && !rest[0].text.starts_with('_');
    let first = name - declaration_before(unit, name).len() as u32;
    let is_direct = ty.iter().all(|token| token.origin == Origin::Direct)
        && editable(unit, TokenRange::new(first, name + 1)).is_some();
    let is_alone = !rest.iter().any(|token| token.text.starts_with("__attribute") || token.is("_Complex"));
    let text = ty.iter().map(|token| token.text.as_str()).collect::<Vec<_>>().join(" ");
    (!ty.is_empty() && is_whole && is_direct && is_alone && !unit.token(name + 1).text.starts_with("__attribute"))
        .then_some(text)
}

pub(crate) fn is_declared_register(unit: &Unit, id: VariableId) -> bool {
    declaration_before(unit, unit.variable(id).token).iter().any(|token| token.is("register"))
}

/// Whether these tokens may declare a name as a type, an enumerator or a function, which no list of variables shows.
pub(crate) fn may_declare_otherwise(unit: &Unit, tokens: TokenRange, name: &str) -> bool {
    let mut statements = unit.slice(tokens).split(|token| token.is(";"));
    statements.any(|words| {
        let mut rest =
            words.iter().skip_while(|token| !token.is("typedef") && !token.is("enum") && !token.is("extern"));
        let is_constant = words.iter().any(|token| token.is("enum"));
        let has_list = rest.clone().any(|token| token.is("{")) || !is_constant;
        has_list && rest.any(|token| token.is(name))
    })
}

pub(crate) fn defines(unit: &Unit, name: &str) -> bool {
    let has = |file: &&std::sync::Arc<parlens_syntax::SourceFile>| file.may_name(name);
    unit.files
        .iter()
        .filter(has)
        .any(|file| file.tokens().windows(2).any(|pair| pair[0].is("define") && pair[1].is(name)))
}

/// How this transaction's code spells an intrinsic that is no barrier: `TM_*`, `STM_*`, or a name of the project's own.
pub(crate) fn spelling(of: Transaction, intrinsic: Intrinsic) -> Option<String> {
    let (unit, call) = (of.body.unit, of.begin()?);
    let source = |token: &Token| String::from_utf8_lossy(unit.source(token.span)).into_owned();
    let begin = source(unit.token(call.tokens.start));
    let standard = if begin.starts_with("STM_") { intrinsic.stm_name() } else { intrinsic.tm_name() };
    let own = || {
        let uses = unit.tokens.iter().filter(|token| token.is(intrinsic.tm_name()) && token.origin == Origin::Direct);
        uses.map(source).find(|name| Intrinsic::named(name).is_none())
    };
    let own = if Intrinsic::named(&begin).is_some() { None } else { own() };
    own.or_else(|| defines(unit, standard).then(|| standard.into()))
}

pub(crate) fn fix(title: impl Into<String>, edits: Vec<Edit>) -> Option<Fix> {
    Some(Fix { title: title.into(), edits: edit::ordered(edits)? })
}

/// A diagnostic's message, with the reason if its fix is withheld.
pub(crate) fn with_reason(message: String, fix: &Result<Fix, &str>) -> String {
    match fix {
        Ok(_) => message,
        Err(why) => format!("{message}; there is no fix, because {why}"),
    }
}
