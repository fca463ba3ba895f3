//! The length of an array or a block in the source's own words, so that an edit follows when it is changed.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, VariableId};
use parlens_syntax::{Node, Origin, Token, TokenKind, TokenRange, Unit, group_length};

use super::ids::UnitId;
use super::program::Program;
use super::source_text::{has_directives, written};

/// Whether an array is declared with lengths that are plain numbers.
pub(crate) fn has_plain_lengths(unit: &Unit, declared: u32) -> bool {
    let mut brackets = unit.tokens[declared as usize + 1..].chunks_exact(3).take_while(|own| own[0].is("["));
    unit.token(declared + 1).is("[") && brackets.all(|own| is_plain(&own[1..2]) && own[2].is("]"))
}

/// Whether a constant is written with numbers alone, so that nothing elsewhere can change it.
fn is_plain(tokens: &[Token]) -> bool {
    tokens.iter().all(|own| own.origin == Origin::Direct && own.kind != TokenKind::Word)
}

/// The macro or enumerator that an array's length was declared with, if it still means that.
pub(crate) fn length_name(unit: &Unit, declared: u32, used: u32) -> Option<&'static str> {
    let close = (declared + 2..declared + 40)
        .find(|&token| unit.token(token).is("]"))
        .filter(|_| unit.token(declared + 1).is("["))?;
    let span = unit.exact_span(TokenRange::new(declared + 2, close))?;
    let written = unit.file(span.file).tokens();
    let [first, end] = [span.start, span.end].map(|byte| written.partition_point(|token| token.span.start < byte));
    let [name] = written.get(first..end)? else { return None };
    let is_macro = name.kind == TokenKind::Word && unit.token(declared + 2).origin == Origin::MacroBody;
    (is_macro
        && unit.has_same_macro(name.text, [declared, used])
        && !unit
            .slice(TokenRange::new(declared + 2, close))
            .iter()
            .any(|token| token.kind == TokenKind::Word || token.is("?")))
    .then_some(name.text.as_str())
}

fn factors<'e>(expr: &'e Expr, all: &mut Vec<&'e Expr>) {
    match &expr.without_casts().kind {
        ExprKind::Binary(BinaryOp::Multiply, left, right) => {
            [left, right].into_iter().for_each(|own| factors(own, all))
        }
        _ => all.push(expr.without_casts()),
    }
}

/// The operands of a constant that is a product, which the parser has folded into one number.
fn folded_factors(unit: &Unit, whole: TokenRange) -> Option<Vec<TokenRange>> {
    let (mut all, mut at) = (Vec::new(), whole.start);
    let group = |at: u32| group_length(unit.slice(TokenRange::new(at, whole.end))) as u32;
    loop {
        let start = at;
        at += u32::from(unit.token(at).is("sizeof"));
        at += u32::from(at > start && unit.token(at).is("*"));
        at += group(at);
        at += if at < whole.end && unit.token(at).is("[") { group(at) } else { 0 };
        all.push(TokenRange::new(start, at));
        if at >= whole.end {
            return Some(all);
        }
        unit.token(at).is("*").then_some(())?;
        at += 1;
    }
}

/// Whether these tokens are `sizeof` of what a pointer points to, by its name or by its type.
fn is_element_size(unit: &Unit, tokens: TokenRange, pointer: VariableId) -> bool {
    let (variable, own) = (unit.variable(pointer), unit.slice(tokens));
    let operand = Vec::from_iter(own[1..].iter().map(|own| own.text.as_str()).filter(|own| !["(", ")"].contains(own)));
    let before = &unit.tokens[..variable.token as usize];
    let words = before[..before.len().saturating_sub(1)].rsplit(|own| own.kind != TokenKind::Word).take(1).flatten();
    let words = words.map(|own| own.text.as_str()).filter(|own| !["static", "const", "register"].contains(own));
    let name = variable.name.as_str();
    own[0].is("sizeof")
        && (operand == ["*", name]
            || operand == [name, "[", "0", "]"]
            || variable.ty.target().and_then(|element| element.spelling()) == Some(&operand.join(" "))
            || (before.last().is_some_and(|own| own.is("*")) && words.eq(operand)))
}

/// How many elements a call of `malloc` or `calloc` gives `pointer`, as it can be written at the later token `used`.
pub(crate) fn allocated_length(
    program: &Program,
    id: UnitId,
    pointer: VariableId,
    call: &Expr,
    used: u32,
) -> Option<String> {
    let (unit, (name, arguments), mut all) = (program.unit(id), call.without_casts().direct_call()?, Vec::new());
    let each = unit.variable(pointer).ty.target()?.size(&unit.records).filter(|&each| each > 0)?;
    arguments.iter().skip(usize::from(name == "aligned_alloc")).for_each(|own| factors(own, &mut all));
    let is_settled = |part: &Expr| {
        part.variable().is_none_or(|own| {
            let (variable, is_twin) =
                (unit.variable(own), |other| unit.variable(other).name == unit.variable(own).name);
            let is_hidden = unit
                .variable_ids()
                .any(|other| is_twin(other) && (call.anchor..used).contains(&unit.variable(other).token));
            program.assignments(program.symbol(id, own)) == 0
                && !is_hidden
                && (variable.is_register() || !variable.address_taken)
        })
    };
    let (numbers, rest): (Vec<&Expr>, Vec<&Expr>) = all.into_iter().partition(|own| is_plain(unit.slice(own.tokens)));
    let mut bytes = numbers.iter().try_fold(1u64, |all, own| all.checked_mul(own.constant()?.try_into().ok()?))?;
    rest.iter().all(|own| !Node::Expr(own).any_expr(&|part| !is_settled(part))).then_some(())?;
    let pieces = |own: &&Expr| {
        let pieces = own.constant().and_then(|_| folded_factors(unit, own.tokens));
        pieces.filter(|all| all.iter().all(|&own| written(unit, own).is_some())).unwrap_or(vec![own.tokens])
    };
    let mut named = Vec::from_iter(rest.iter().flat_map(pieces));
    if let Some(at) = named.iter().position(|&own| is_element_size(unit, own, pointer)) {
        named.remove(at);
        bytes = bytes.checked_mul(each)?;
    }
    let has_names = named.iter().any(|&own| !is_plain(unit.slice(own)));
    (!has_names || (call.anchor < used && !has_directives(unit, TokenRange::new(call.anchor, used)))).then_some(())?;
    let text = |&own: &TokenRange| {
        // A macro's body need not have parentheses.
        let is_one = group_length(unit.slice(own)) == unit.slice(own).len();
        written(unit, own).map(|text| if is_one { text } else { format!("({text})") })
    };
    let mut parts = named.iter().map(text).collect::<Option<Vec<_>>>()?;
    let is_exact = parts.is_empty() || bytes % each == 0;
    let number = if is_exact { bytes / each } else { bytes };
    parts.extend((parts.is_empty() || number != 1).then(|| number.to_string()));
    let divisor = if is_exact { String::new() } else { format!(" / sizeof *{}", unit.variable(pointer).name) };
    Some(parts.join(" * ") + &divisor)
}
