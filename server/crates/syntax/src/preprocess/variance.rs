//! Finds the text that another build of the same project would read otherwise.
//!
//! An edit has to hold with OpenMP switched on, and under gcc as under clang. So each condition that
//! names their macros is evaluated for the other side too, and what depends on it is marked.

use super::state::Preprocessor;
use crate::lex::{Token, TokenKind};
use crate::mark::Variance;

/// Macros with their values in another build; `None` where that does not define them.
type Build = &'static [(&'static str, Option<&'static str>)];

const WITH_OPENMP: Build = &[("_OPENMP", Some("201511"))];
const CLANG: Build = &[
    ("__clang__", Some("1")),
    ("__llvm__", Some("1")),
    ("__clang_major__", Some("19")),
    ("__GNUC__", Some("4")),
    ("__GNUC_MINOR__", Some("2")),
];
const GCC: Build = &[("__clang__", None), ("__llvm__", None), ("__clang_major__", None), ("__GNUC__", Some("12"))];

impl Preprocessor<'_> {
    /// The variance of the group that is being read.
    pub(super) fn variance(&self) -> Option<Variance> {
        self.open.last()?.variance()
    }

    /// Whether a condition comes out otherwise than `holds` in another build.
    fn differs(&mut self, build: Build, directive: &str, condition: &[Token], holds: bool) -> bool {
        let value = |token: &Token| build.iter().find(|entry| token.is(entry.0)).map(|entry| entry.1);
        let Some(first) = condition.iter().find_map(value) else { return false };
        if directive.ends_with("def") {
            return (first.is_some() != directive.ends_with("ndef")) != holds;
        }
        let mut replaced: Vec<Token> = Vec::new();
        for token in condition {
            let Some(value) = value(token) else {
                replaced.push(*token);
                continue;
            };
            let operator =
                replaced.iter().rposition(|earlier| !earlier.is("(")).filter(|&at| replaced[at].is("defined"));
            let text = if operator.map(|at| replaced.remove(at)).is_some() { value.and(Some("1")) } else { value };
            replaced.push(Token { kind: TokenKind::Number, text: text.unwrap_or("0").into(), ..*token });
        }
        self.condition(&replaced) != holds
    }

    /// Whether the next line defines this name as nothing, as after the `#ifndef` of an include guard.
    fn is_guard(&self, name: &Token) -> bool {
        let next = |ahead: usize| self.open.last().and_then(|file| file.tokens.get(file.at + ahead));
        next(1).is_some_and(|word| word.is("define"))
            && next(2).is_some_and(|word| word.text == name.text)
            && next(3).is_none_or(|word| word.starts_line || name.text.ends_with("_H"))
    }

    /// What may make a condition come out otherwise than `holds`.
    pub(super) fn variance_of(&mut self, directive: &str, condition: &[Token], holds: bool) -> Option<Variance> {
        condition.first().filter(|first| !first.system)?;
        let other_compiler = if self.is_defined("__clang__".into()) { GCC } else { CLANG };
        let is_open = |this: &Self, name: &Token| {
            let is_own = name.kind == TokenKind::Word && !name.text.starts_with('_') && !name.is("defined");
            is_own && !this.is_defined(name.text) && !this.is_guard(name)
        };
        if let Some(variance) = condition.iter().find_map(|name| self.out.macros.variance(name.text)) {
            Some(variance)
        } else if !self.is_defined("_OPENMP".into()) && self.differs(WITH_OPENMP, directive, condition, holds) {
            Some(Variance::OpenMp)
        } else if self.is_defined("__GNUC__".into()) && self.differs(other_compiler, directive, condition, holds) {
            Some(Variance::Compiler)
        } else {
            (self.lacks_header && condition.iter().any(|name| is_open(self, name))).then_some(Variance::MissingHeader)
        }
    }
}
