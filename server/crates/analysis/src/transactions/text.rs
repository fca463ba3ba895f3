//! Reads the source text of transactions.
//!
//! Everything here gives `None` where a macro or a directive hides the place, so that no fix is offered.

use parlens_syntax::ir::{Expr, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, Origin, SourceFile, Token, TokenRange, Unit};

use super::body::{Body, Transaction};
use super::data::argument;
use crate::facts::source_text::{editable, written};

/// An argument of a call as it is written, with its parentheses.
pub(crate) fn written_argument(unit: &Unit, call: &Expr, index: usize) -> Option<String> {
    let mut tokens = argument(call, index)?.tokens;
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

pub(crate) fn is_bundled(file: &SourceFile) -> bool {
    let guard = |tokens: &[parlens_syntax::Token]| {
        tokens.get(2).is_some_and(|name| name.is("PARLENS_STM_H") || name.is("PARLENS_TM_H"))
    };
    guard(&file.tokens())
}
