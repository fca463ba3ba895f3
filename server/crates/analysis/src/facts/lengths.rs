//! The length of an array or a block in the source's own words, so that an edit follows when it is changed.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind};
use parlens_syntax::{Node, Origin, TokenKind, TokenRange, Unit};

use super::ids::UnitId;
use super::program::Program;
use super::source_text::{has_directives, written};

/// Whether an array is declared with lengths that are plain numbers, or with none.
pub(crate) fn has_plain_lengths(unit: &Unit, declared: u32) -> bool {
    let brackets = unit.tokens[declared as usize + 1..].chunks_exact(3).take_while(|own| own[0].is("["));
    let is_plain = |own: &[parlens_syntax::Token]| {
        own[1].origin == Origin::Direct && own[1].kind != TokenKind::Word && own[2].is("]")
    };
    Vec::from_iter(brackets.map(is_plain)).into_iter().reduce(|a, b| a && b).unwrap_or(false)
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

/// How many elements of `each` bytes a call of `malloc` or `calloc` gives, as it can be written at the later token `used`.
pub(crate) fn allocated_length(program: &Program, id: UnitId, call: &Expr, each: u64, used: u32) -> Option<String> {
    let (unit, (name, arguments), mut all) = (program.unit(id), call.without_casts().direct_call()?, Vec::new());
    arguments.iter().skip(usize::from(name == "aligned_alloc")).for_each(|own| factors(own, &mut all));
    let is_number = |own: &&Expr| {
        let tokens = unit.slice(own.tokens);
        tokens.iter().any(|own| own.is("sizeof")) && matches!(own.kind, ExprKind::Int(_))
            || tokens.iter().all(|own| own.origin == Origin::Direct && own.kind != TokenKind::Word)
    };
    let (numbers, named): (Vec<&Expr>, Vec<&Expr>) = all.into_iter().partition(is_number);
    let bytes = numbers.iter().try_fold(1u64, |all, own| all.checked_mul(own.constant()?.try_into().ok()?))?;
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
    let text = |own: &&Expr| {
        let text = written(unit, own.tokens).filter(|_| !Node::Expr(own).any_expr(&|part| !is_settled(part)))?;
        Some(if text.contains(|own: char| !own.is_alphanumeric() && own != '_') { format!("({text})") } else { text })
    };
    let mut parts = named.iter().map(text).collect::<Option<Vec<_>>>()?;
    (parts.is_empty()
        || (bytes % each == 0 && call.anchor < used && !has_directives(unit, TokenRange::new(call.anchor, used))))
    .then_some(())?;
    parts.extend((parts.is_empty() || bytes != each).then(|| (bytes / each).to_string()));
    Some(parts.join(" * "))
}
