//! Pieces of C for a loop's edit, taken from its text or spelled to suit its unit.

use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Name, Node, Origin, Span, TokenKind, TokenRange, Unit};

use crate::dependence::given::comparison_sign;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;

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

/// The text of some code, with the parentheses that a macro may put around it.
pub(crate) fn source(unit: &Unit, tokens: TokenRange) -> Option<String> {
    let wider = |own: &TokenRange| {
        let is_enclosed = unit.token(own.start.checked_sub(1)?).is("(") && unit.tokens.get(own.end as usize)?.is(")");
        is_enclosed.then(|| TokenRange::new(own.start - 1, own.end + 1))
    };
    let span = given(unit, tokens)
        .or_else(|| std::iter::successors(wider(&tokens), wider).find_map(|own| unit.exact_span(own)))?;
    String::from_utf8(unit.source(span).to_vec()).ok()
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
    let operator = comparison_sign(header.comparison.mirrored());
    (is_natural || header.start.ty.decayed().kind == ty.kind).then_some(())?;
    Some(format!("{} {operator} {}", operand_text(unit, header.bound)?, operand_text(unit, header.start)?))
}

pub(crate) fn operand_text(unit: &Unit, expr: &Expr) -> Option<String> {
    let text = source(unit, expr.tokens)?;
    Some(if expr.tokens.end - expr.tokens.start == 1 { text } else { format!("({text})") })
}

/// A function of the C library, or the compiler's own if no header has declared it.
pub(crate) fn library_call(unit: &Unit, name: &str) -> String {
    let is_in_header =
        |other: &str| Name::from_existing(other).is_some_and(|other| unit.system_functions.contains(&other));
    let kin = if name.starts_with("mem") { ["memcpy", "memset", "strlen"] } else { ["malloc", "calloc", "free"] };
    let is_own = unit.variables.iter().any(|one| one.name == name) || unit.functions.iter().any(|one| one.name == name);
    let is_macro = unit.macro_in(&format!("{name}("), unit.tokens.len() as u32 - 1).is_some();
    if kin.into_iter().any(is_in_header) && !is_own && !is_macro { name.into() } else { format!("__builtin_{name}") }
}

/// The test that a loop has more than so many iterations.
pub(crate) fn has_more_than(unit: &Unit, of: LoopRef, count: u64) -> Option<String> {
    let header = Header::of(unit, of.found).ok().filter(|header| unit.variable(header.index).ty.is_integer())?;
    let (step, [start, bound]) =
        (header.step.constant()?, [header.start, header.bound].map(|end| operand_text(unit, end)));
    let is_plain = |end: &Expr| !Node::Expr(end).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
    let (high, low, lowest) = if step > 0 { (bound?, start?, header.start) } else { (start?, bound?, header.bound) };
    let span = if lowest.constant() == Some(0) { high } else { format!("(long){high} - (long){low}") };
    let test = format!("{span} > {}", u128::from(count) * step.unsigned_abs());
    let is_direct = !test.contains(['\n', '\r', '/']) && unit.macro_in(&test, of.found.tokens.start).is_none();
    (is_direct && is_plain(header.start) && is_plain(header.bound)).then_some(test)
}
