//! Finds the ends of bracketed groups among tokens, without knowing what they hold.

use crate::lex::Token;
use crate::span::TokenRange;

/// The number of tokens in the bracketed group that `tokens` start with, or all if it never closes.
pub fn group_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return index + 1;
        }
    }
    tokens.len()
}

/// The parts of `range` between separators that are outside all brackets.
pub(crate) fn split(tokens: &[Token], range: TokenRange, separator: &str) -> Vec<TokenRange> {
    let mut parts = Vec::new();
    let (mut start, mut at) = (range.start, range.start);
    while at < range.end {
        if tokens[at as usize].is(separator) {
            parts.push(TokenRange::new(start, at));
            start = at + 1;
        }
        at += group_length(&tokens[at as usize..range.end as usize]) as u32;
    }
    parts.push(TokenRange::new(start, range.end));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lex::lex;

    #[test]
    fn a_group_ends_at_its_own_bracket_or_with_the_text() {
        assert_eq!(["(a[1]) b", "a (b)", "{ (a"].map(|text| group_length(&lex(text.as_bytes()))), [6, 1, 3]);
    }

    #[test]
    fn a_separator_in_brackets_does_not_split() {
        let parts = split(&lex(b"f(a, b), , c"), TokenRange::new(0, 9), ",");
        assert_eq!(parts, [TokenRange::new(0, 6), TokenRange::new(7, 7), TokenRange::new(8, 9)]);
    }
}
