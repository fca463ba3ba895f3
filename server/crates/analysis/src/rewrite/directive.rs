//! Edits the OpenMP directives that a program already has.

use parlens_syntax::{Origin, Pragma, Span, Token, Unit};

use super::edit::{remove, replacement};
use super::fix::Edit;
use super::pragma::macro_in_clauses;

/// Adds clauses, which start with a blank, to a `#pragma` line or a `_Pragma` that is written out.
pub(crate) fn append(unit: &Unit, pragma: &Pragma, text: &str) -> Option<Edit> {
    let (span, source) = (pragma.span, unit.source(pragma.span));
    let end = match pragma.is_directive {
        true => source.len(),
        false => source.iter().rposition(|&byte| byte == b'"').filter(|_| source.starts_with(b"_Pragma"))?,
    };
    let at = span.start + end as u32;
    macro_in_clauses(unit, text, pragma.before)
        .is_none()
        .then(|| replacement(unit, Span { start: at, end: at, ..span }, text))
}

fn is_written(pragma: &Pragma, tokens: &[Token]) -> bool {
    pragma.is_directive && tokens.iter().all(|token| token.origin == Origin::Direct)
}

/// Puts a text in place of the word at this position.
pub(crate) fn reword(unit: &Unit, pragma: &Pragma, at: usize, text: &str) -> Option<Edit> {
    let word = pragma.tokens.get(at..=at).filter(|word| is_written(pragma, word))?;
    unit.macro_in(text, pragma.before).is_none().then(|| replacement(unit, word[0].span, text))
}

/// Removes a clause or a word, with the blanks or the comma before it.
pub(crate) fn without(unit: &Unit, pragma: &Pragma, name: &str) -> Option<Edit> {
    let (tokens, mut depth) = (&pragma.tokens, 0);
    let depths = Vec::from_iter(tokens.iter().map(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth
    }));
    let at = (1..tokens.len()).find(|&at| depths[at] == 0 && tokens[at].is(name))?;
    let has_arguments = tokens.get(at + 1).is_some_and(|open| open.is("("));
    let last = if has_arguments { (at + 1..tokens.len()).find(|&end| depths[end] == 0)? } else { at };
    let before = if tokens[at - 1].is(",") { at - 2 } else { at - 1 };
    let span = Span { start: tokens[before].span.end, ..tokens[last].span };
    is_written(pragma, &[tokens[before], tokens[at], tokens[last]]).then(|| replacement(unit, span, ""))
}

/// Removes a whole `#pragma` line.
pub(crate) fn delete(unit: &Unit, pragma: &Pragma) -> Option<Edit> {
    pragma.is_directive.then(|| remove(unit, pragma.span))
}

/// Puts another directive in its place.
pub(crate) fn replace(unit: &Unit, pragma: &Pragma, line: &str) -> Option<Edit> {
    (pragma.is_directive && macro_in_clauses(unit, line, pragma.before).is_none())
        .then(|| replacement(unit, pragma.span, line))
}
