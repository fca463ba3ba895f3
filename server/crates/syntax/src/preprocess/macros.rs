//! Macro definitions, and the table of all that a unit has had.

use std::sync::Arc;

use ustr::Ustr;

use crate::dated::Dated;
use crate::lex::{Token, TokenKind};
use crate::mark::Variance;

pub(crate) struct Macro {
    /// `None` for an object-like macro.
    pub parameters: Option<Vec<Ustr>>,
    pub variadic: bool,
    pub system: bool,
    pub body: Vec<Token>,
}

impl Macro {
    /// Reads the tokens after `#define`.
    pub(super) fn parse(line: &[Token]) -> Option<(Ustr, Macro)> {
        let (name, rest) = line.split_first().filter(|(name, _)| name.kind == TokenKind::Word)?;
        if !rest.first().is_some_and(|open| open.is("(") && !open.follows_space) {
            return Some((
                name.text,
                Macro { parameters: None, variadic: false, system: name.system, body: rest.to_vec() },
            ));
        }
        let close = rest.iter().position(|token| token.is(")"))?;
        let mut parameters: Vec<Ustr> =
            rest[..close].iter().filter(|token| token.kind == TokenKind::Word).map(|token| token.text).collect();
        let variadic = rest[close - 1].is("...");
        if variadic && rest[close - 2].kind != TokenKind::Word {
            parameters.push("__VA_ARGS__".into());
        }
        Some((
            name.text,
            Macro { parameters: Some(parameters), variadic, system: name.system, body: rest[close + 1..].to_vec() },
        ))
    }

    /// Whether it turns its name into other text. `#define stdin stdin` does not.
    pub(super) fn replaces(&self, name: Ustr, is_called: bool) -> bool {
        if self.parameters.is_some() { is_called } else { !matches!(&self.body[..], [only] if only.text == name) }
    }

    pub(super) fn parameter(&self, token: &Token) -> Option<usize> {
        self.parameters.as_ref()?.iter().position(|&name| name == token.text)
    }
}

/// Every definition that a unit's macros have had.
#[derive(Clone, Default)]
pub(crate) struct Macros {
    pub(super) table: Dated<Option<Arc<Macro>>>,
    /// The names that another build may define otherwise.
    pub(super) varying: Dated<Variance>,
    /// For each change, the index of the token that follows it.
    pub changes: Vec<u32>,
}

impl Macros {
    pub(super) fn get(&self, name: &ustr::Ustr) -> Option<&Arc<Macro>> {
        self.table.get(name)?.as_ref()
    }

    pub(super) fn variance(&self, name: ustr::Ustr) -> Option<Variance> {
        self.varying.get_at(&name, self.table.now).copied()
    }

    /// Forgets the macros that no edit could name: the reserved ones, and the library's constants.
    pub(crate) fn forget_system(&mut self) {
        self.table.retain(|name, definition| {
            let is_plain = !name.starts_with('_') && name.bytes().any(|byte| byte.is_ascii_lowercase());
            is_plain || (!name.starts_with("__") && definition.as_ref().is_none_or(|definition| !definition.system))
        });
    }

    pub(super) fn date_of(&self, token: u32) -> u32 {
        self.changes.partition_point(|&before| before <= token) as u32
    }

    pub(crate) fn is_same(&self, name: ustr::Ustr, tokens: [u32; 2]) -> bool {
        let [first, second] =
            tokens.map(|token| self.table.get_at(&name, self.date_of(token)).and_then(Option::as_ref));
        first.zip(second).is_some_and(|(first, second)| Arc::ptr_eq(first, second))
    }

    /// Whether a word would be replaced if it stood before this token, with or without a `(` after it.
    pub(crate) fn replace(&self, name: ustr::Ustr, is_called: bool, token: u32) -> bool {
        let definition = self.table.get_at(&name, self.date_of(token)).and_then(Option::as_ref);
        definition.is_some_and(|definition| definition.replaces(name, is_called))
    }
}
