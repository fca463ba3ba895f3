//! How an edit moves the bytes, lines, tokens or variables that follow it.

use std::ops::Range;

use crate::ir::VariableId;
use crate::lex::Token;
use crate::span::{FileId, Span, TokenRange};

/// A change of numbering: everything from `from` on moves by `by`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub from: u32,
    pub by: i32,
}

impl Step {
    pub(crate) fn between(old: u32, new: u32) -> Step {
        Step { from: old, by: new.wrapping_sub(old) as i32 }
    }

    pub fn moved(self, number: u32) -> u32 {
        if number >= self.from { number.wrapping_add_signed(self.by) } else { number }
    }

    pub(crate) fn apply(self, number: &mut u32) {
        *number = self.moved(*number);
    }

    pub fn range(self, range: &Range<u32>) -> Range<u32> {
        let start = self.moved(range.start);
        start..if range.is_empty() { start } else { self.moved(range.end - 1) + 1 }
    }

    pub fn tokens(self, range: TokenRange) -> TokenRange {
        let moved = self.range(&(range.start..range.end));
        TokenRange::new(moved.start, moved.end)
    }

    pub fn variable(self, id: VariableId) -> VariableId {
        VariableId(self.moved(id.0))
    }

    pub(crate) fn span(self, span: &mut Span) {
        if span.file == FileId::default() {
            Range { start: span.start, end: span.end } = self.range(&(span.start..span.end));
        }
    }

    pub(crate) fn token(self, token: &mut Token) {
        self.span(&mut token.span);
        self.span(&mut token.expansion);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_ends_at_the_edit_stays_and_one_around_it_grows() {
        let step = Step::between(10, 13);
        assert_eq!([2..10, 2..11, 10..12, 10..10].map(|range| step.range(&range)), [2..10, 2..14, 13..15, 13..13]);
        assert_eq!(Step::between(10, 7).moved(12), 9);
    }
}
