//! The edit of a loop, while a chain of transformations is writing it.

use parlens_syntax::ir::{BinaryOp, Expr, Stmt, StmtKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, Origin, Span, TokenKind, TokenRange, Unit};

use super::edit;
use super::fix::Edit;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::program::Program;
use crate::facts::source_text::has_directives;
use crate::verdict::clause::Parallelisation;

#[derive(Clone, Default)]
pub(crate) struct Draft {
    /// What each step does, for the title.
    pub steps: Vec<String>,
    pub edits: Vec<Edit>,
    /// The statements that go before the loop and after it.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// The names that it has brought in.
    pub names: Vec<String>,
    pub parallel: Parallelisation,
    /// The loop has a new header, and gets its pragma only once it has been read again.
    pub reshapes: bool,
}

/// The text that gives an expression: its own, or an argument of a macro that only passes it on.
pub(crate) fn given(unit: &Unit, tokens: TokenRange) -> Option<Span> {
    let in_argument = unit.slice(tokens).iter().all(|token| token.origin == Origin::MacroArgument);
    // A macro may also make a string of its argument.
    let call = unit.token(tokens.start).expansion;
    let around = |range: &mut dyn Iterator<Item = u32>| {
        range
            .map(|at| unit.token(at))
            .take_while(|token| token.expansion == call)
            .any(|token| token.kind == TokenKind::String && token.origin == Origin::MacroBody)
    };
    let in_argument =
        in_argument && !around(&mut (0..tokens.start).rev()) && !around(&mut (tokens.end..unit.tokens.len() as u32));
    unit.exact_span(tokens)
        .or_else(|| Some(unit.span(tokens)).filter(|&span| in_argument && span != unit.token(tokens.start).expansion))
}

pub(crate) fn source(unit: &Unit, tokens: TokenRange) -> Option<String> {
    String::from_utf8(unit.source(given(unit, tokens)?).to_vec()).ok()
}

/// Edits that put statements before and after a loop. They go in braces if the loop stands alone in a
/// branch, if C89 wants declarations first, or if the fix of a neighbour could bring in the same names.
pub(crate) fn surround(
    program: &Program,
    of: LoopRef,
    mut before: Vec<String>,
    mut after: Vec<String>,
) -> Option<Vec<Edit>> {
    let unit = program.unit(of.function.unit);
    let is_loop = |item: &&Stmt| matches!(item.kind, StmtKind::Loop(_));
    let holds = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Block(items) if items.iter().filter(is_loop).map(std::ptr::from_ref).eq([std::ptr::from_ref(of.stmt)]));
    // What other flags compile in its place would not be rewritten with it.
    if !unit.pragmas_before(of.found.tokens.start).is_empty() || has_directives(unit, of.found.tokens) {
        return None;
    }
    if before.len() + after.len() > 0
        && (unit.dialect.is_c89 || !Node::Stmt(&program.function(of.function).body).any_stmt(&holds))
    {
        before.insert(0, "{".into());
        after.push("}".into());
    }
    let first = (!before.is_empty()).then(|| edit::lines_before(unit, of.found.tokens.start, &before));
    let last = (!after.is_empty()).then(|| edit::lines_after(unit, of.found.tokens, &after));
    first.into_iter().chain(last).collect()
}

/// The type of an lvalue in C's own words, unless a typedef, a macro or a flag could make it another.
pub(crate) fn type_name(unit: &Unit, ty: &Type, lvalue: &str) -> String {
    let is_basic = |text: &str| ["short", "int", "long", "unsigned", "float", "double"].contains(&text);
    let (mut in_typedef, mut is_hidden) = (false, false);
    for token in unit
        .tokens
        .iter()
        .filter(|token| !token.system && (token.kind == TokenKind::Word || token.is(";") || token.is("{")))
    {
        in_typedef = token.is("typedef") || (in_typedef && token.kind == TokenKind::Word);
        is_hidden |= is_basic(&token.text) && (in_typedef || token.origin != Origin::Direct);
    }
    let is_plain =
        matches!(ty.kind, TypeKind::Bool | TypeKind::Int { bytes: 2..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
    ty.spelling().filter(|_| is_plain && !is_hidden).map_or_else(|| format!("__typeof__({lvalue})"), Into::into)
}

/// The test that the loop passes if it has an iteration.
pub(crate) fn runs_at_all(unit: &Unit, header: Header) -> Option<String> {
    let ty = &unit.variable(header.index).ty;
    let is_natural =
        header.start.constant().is_some_and(|start| start >= 0) && (!ty.is_unsigned() || header.bound.ty.is_unsigned());
    let operator = match header.comparison {
        BinaryOp::Less => ">",
        BinaryOp::LessEqual => ">=",
        BinaryOp::Greater => "<",
        BinaryOp::GreaterEqual => "<=",
        _ => "!=",
    };
    (is_natural || header.start.ty.decayed().kind == ty.kind).then_some(())?;
    Some(format!("{} {operator} {}", operand_text(unit, header.bound)?, operand_text(unit, header.start)?))
}

pub(crate) fn operand_text(unit: &Unit, expr: &Expr) -> Option<String> {
    let text = source(unit, expr.tokens)?;
    Some(if expr.tokens.end - expr.tokens.start == 1 { text } else { format!("({text})") })
}
