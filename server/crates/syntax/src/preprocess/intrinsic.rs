//! Keeps the macros of transactional memory as calls, whatever a header defines them to be.
//!
//! Each spelling becomes the one `TM_*` name of its [`Intrinsic`], in the same place, so the analysis
//! sees the operation and not one runtime's way of doing it. No other token changes.

use super::Preprocessor;
use super::expand::Pending;
use crate::ir::{Expr, ExprKind};
use crate::lex::{Token, TokenKind};
use crate::types::Type;
use crate::unit::TokenRange;

/// An operation of transactional memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Begin,
    BeginReadOnly,
    End,
    Restart,
    Quiesce,
    Read,
    /// In the IR its one argument is an assignment, so that every analysis sees the write.
    Write,
    /// Lowered as [`Intrinsic::Write`] is.
    LocalWrite,
    Malloc,
    Free,
}

/// Each intrinsic with its key in `parlens.toml`, its `TM_*` name and its `STM_*` name.
const NAMES: [(Intrinsic, &str, &str, &str); 10] = [
    (Intrinsic::Begin, "begin", "TM_BEGIN", "STM_BEGIN_WR"),
    (Intrinsic::BeginReadOnly, "begin-read-only", "TM_BEGIN_RO", "STM_BEGIN_RD"),
    (Intrinsic::End, "end", "TM_END", "STM_END"),
    (Intrinsic::Restart, "restart", "TM_RESTART", "STM_RESTART"),
    (Intrinsic::Quiesce, "quiesce", "TM_QUIESCE", "STM_QUIESCE"),
    (Intrinsic::Read, "read", "TM_SHARED_READ", "STM_READ"),
    (Intrinsic::Write, "write", "TM_SHARED_WRITE", "STM_WRITE"),
    (Intrinsic::LocalWrite, "local-write", "TM_LOCAL_WRITE", "STM_LOCAL_WRITE"),
    (Intrinsic::Malloc, "malloc", "TM_MALLOC", "STM_MALLOC"),
    (Intrinsic::Free, "free", "TM_FREE", "STM_FREE"),
];

impl Intrinsic {
    /// The intrinsic that a `TM_*` or `STM_*` name stands for.
    pub fn named(name: &str) -> Option<Intrinsic> {
        if !name.starts_with("TM_") && !name.starts_with("STM_") {
            return None;
        }
        let stem = name.strip_suffix("_P").or_else(|| name.strip_suffix("_F"));
        let spells = |name: &str| NAMES.iter().find(|entry| entry.2 == name || entry.3 == name).map(|entry| entry.0);
        spells(name).or_else(|| spells(stem?).filter(|found| found.is_access()))
    }

    /// Every intrinsic, with its key in `parlens.toml`.
    pub fn keys() -> impl Iterator<Item = (&'static str, Intrinsic)> {
        NAMES.iter().map(|entry| (entry.1, entry.0))
    }

    pub fn tm_name(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub fn stm_name(self) -> &'static str {
        NAMES[self as usize].3
    }

    pub fn is_access(self) -> bool {
        matches!(self, Intrinsic::Read | Intrinsic::Write | Intrinsic::LocalWrite)
    }

    /// The intrinsic that this expression calls, and its arguments.
    pub fn of(call: &Expr) -> Option<(Intrinsic, &[Expr])> {
        let (name, arguments) = call.direct_call()?;
        Some((Intrinsic::named(&name)?, arguments))
    }

    /// Gives a call its arguments in the IR, and returns its type. `comma` finds the comma after a token.
    pub(crate) fn lower(self, arguments: &mut Vec<Expr>, comma: impl Fn(u32) -> u32, inside: TokenRange) -> Type {
        match (self, &arguments[..]) {
            (Intrinsic::Read, [place]) => place.ty.decayed(),
            (Intrinsic::Write | Intrinsic::LocalWrite, [target, value]) => {
                let (ty, anchor) = (target.ty.decayed(), comma(target.tokens.end));
                let kind = ExprKind::Assign { op: None, target: target.clone().into(), value: value.clone().into() };
                *arguments = vec![Expr { kind, ty: ty.clone(), tokens: inside, anchor, parenthesized: false }];
                ty
            }
            (Intrinsic::Malloc, _) => Type::VOID.pointer(),
            _ => Type::VOID,
        }
    }
}

impl Preprocessor<'_> {
    /// The token that stands for `name`, if this is a use of an intrinsic.
    pub(super) fn intrinsic(&mut self, name: Token) -> Option<Token> {
        let configured = self.options.intrinsics.iter().find(|entry| name.is(&entry.0)).map(|entry| entry.1);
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
