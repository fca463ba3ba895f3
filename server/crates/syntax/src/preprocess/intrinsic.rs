//! Keeps the macros of transactional memory as calls, whatever a header defines them to be.
//!
//! Each spelling becomes the one `TM_*` name of its [`Intrinsic`], in the same place, so the analysis
//! sees the operation and not one runtime's way of doing it. No other token changes.

use super::state::{Pending, Preprocessor};
use crate::intrinsic::Intrinsic;
use crate::lex::{Token, TokenKind};

/// TL2's begin, whose argument says whether the transaction is read-only.
const BEGIN_WITH_FLAG: &str = "STM_BEGIN";

impl Preprocessor<'_> {
    /// Any argument but a literal 1 may allow writes.
    fn begin_with_flag(&mut self, name: Token) -> Option<Token> {
        let ahead = Vec::from_iter(std::iter::from_fn(|| self.next_unexpanded()).take(3));
        self.pending.extend(ahead.iter().rev().copied().map(Pending::Token));
        let [open, flag, close] = ahead[..] else { return None };
        let intrinsic = if flag.is("1") && close.is(")") { Intrinsic::BeginReadOnly } else { Intrinsic::Begin };
        open.is("(").then(|| Token { text: intrinsic.tm_name().into(), painted: true, ..name })
    }

    /// The token that stands for `name`, if this is a use of an intrinsic.
    pub(super) fn intrinsic(&mut self, name: Token) -> Option<Token> {
        let configured = self.options.intrinsics.iter().find(|entry| name.is(&entry.0)).map(|entry| entry.1);
        if configured.is_none() && name.is(BEGIN_WITH_FLAG) {
            return self.begin_with_flag(name);
        }
        let intrinsic = configured.or_else(|| Intrinsic::named(&name.text))?;
        let next = self.next_unexpanded();
        self.pending.extend(next.map(Pending::Token));
        if !next.is_some_and(|next| next.is("(")) {
            // `TM_BEGIN;` is a use too. Anything else, such as `#if TM_END`, is left to the macro.
            if intrinsic.is_access() || !next.is_some_and(|next| next.is(";")) {
                return None;
            }
            let bracket = |text: &str| Token {
                kind: TokenKind::Punctuator,
                text: text.into(),
                starts_line: false,
                follows_space: false,
                ..name
            };
            self.pending.extend([")", "("].map(|text| Pending::Token(bracket(text))));
        }
        Some(Token { text: intrinsic.tm_name().into(), painted: true, ..name })
    }
}
