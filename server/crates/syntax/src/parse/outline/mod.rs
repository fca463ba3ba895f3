//! Rewrites tokens into the plain C that tree-sitter-c reads without guessing.
//!
//! A run of declaration specifiers, or a whole type name, becomes `int`; a name becomes `x`, or
//! `(1)` where it could be taken for a type; every kind of label becomes `x:`; attributes vanish.
//! A statement that is cut short becomes `;`, so that it does not swallow its neighbours.

mod code;
mod declaration;

use ustr::{Ustr, UstrMap};

use super::words;
use crate::NESTING_LIMIT;
use crate::brackets::group_length;
use crate::lex::{Token, TokenKind};
use crate::span::TokenRange;

/// What a name means where a piece starts: a type (`true`), something else, or nothing yet.
pub(crate) type IsType<'a> = &'a dyn Fn(Ustr) -> Option<bool>;

/// What the tokens are to be read as. Each goal is outlined as one top-level item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The first declaration or function definition.
    Item,
    /// `int x = EXPRESSION;`
    Expression,
    /// `TYPE x;`
    TypeName,
    /// `struct x { MEMBERS } x;`
    Members,
}

pub(crate) struct Piece {
    pub byte: u32,
    pub tokens: TokenRange,
}

#[derive(Default)]
pub(crate) struct Outline {
    pub text: String,
    pub pieces: Vec<Piece>,
    /// The token after the item.
    pub end: u32,
    /// The names that the item declares at its top level.
    pub names: Vec<Ustr>,
    /// The parameter declarations of a K&R definition.
    pub old_style: TokenRange,
    pub flaw: Option<&'static str>,
}

pub(crate) fn outline(tokens: &[Token], range: TokenRange, goal: Goal, is_type: IsType) -> Outline {
    let mut scanner = Scanner {
        tokens: &tokens[..range.end as usize],
        at: range.start as usize,
        outer: is_type,
        scopes: vec![UstrMap::default()],
        out: Outline::default(),
        depth: 0,
        abandoned: false,
    };
    match goal {
        Goal::Item => scanner.item(),
        Goal::Expression => {
            scanner.insert("int x = (");
            scanner.expression(&[]);
            scanner.insert(") ;");
        }
        Goal::TypeName => {
            scanner.specifiers();
            scanner.declarator();
            scanner.insert(";");
        }
        Goal::Members => scanner.members(),
    }
    scanner.out.end =
        scanner.at.clamp(range.start as usize + 1, scanner.tokens.len().max(range.start as usize + 1)) as u32;
    scanner.out
}

struct Scanner<'a> {
    tokens: &'a [Token],
    at: usize,
    outer: IsType<'a>,
    /// Whether each name declared in the piece is a typedef.
    scopes: Vec<UstrMap<bool>>,
    out: Outline,
    depth: usize,
    /// The function ends here, although its blocks are not closed.
    abandoned: bool,
}

/// A point to which the outline can be wound back.
#[derive(Clone, Copy)]
struct Mark {
    at: usize,
    bytes: usize,
    pieces: usize,
}

#[derive(Default)]
struct Declarator {
    name: Option<Ustr>,
    /// The names in its first parameter list, if it has one.
    parameters: Option<UstrMap<bool>>,
}

impl Scanner<'_> {
    fn word(&self, ahead: usize) -> &'static str {
        self.tokens.get(self.at + ahead).filter(|_| !self.abandoned).map_or("", |token| token.text.as_str())
    }

    fn kind(&self, ahead: usize) -> Option<TokenKind> {
        self.tokens.get(self.at + ahead).map(|token| token.kind)
    }

    fn group(&self, ahead: usize) -> usize {
        self.tokens.get(self.at + ahead..).map_or(0, group_length)
    }

    /// Outlines the next `count` tokens as `text`.
    fn emit(&mut self, text: &str, count: usize) {
        let end = (self.at + count).min(self.tokens.len());
        let tokens = TokenRange::new(self.at as u32, end as u32);
        self.out.pieces.push(Piece { byte: self.out.text.len() as u32, tokens });
        self.out.text.push_str(text);
        self.out.text.push(' ');
        self.at = end;
    }

    fn insert(&mut self, text: &str) {
        self.emit(text, 0);
    }

    fn copy(&mut self) {
        self.emit(self.word(0), 1);
    }

    fn accept(&mut self, word: &str) -> bool {
        let found = self.word(0) == word;
        if found {
            self.copy();
        }
        found
    }

    fn mark(&self) -> Mark {
        Mark { at: self.at, bytes: self.out.text.len(), pieces: self.out.pieces.len() }
    }

    /// Replaces all that was outlined since `mark` with one piece.
    fn collapse(&mut self, mark: Mark, text: &str) {
        let count = self.at - mark.at;
        self.at = mark.at;
        self.out.text.truncate(mark.bytes);
        self.out.pieces.truncate(mark.pieces);
        self.emit(text, count);
    }

    /// Runs `scan` one level deeper, or gives up on the rest of the item if that is too deep.
    fn nested<T: Default>(&mut self, scan: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= NESTING_LIMIT {
            self.out.flaw = Some("it is nested too deeply");
            self.at += self.group(0);
            return T::default();
        }
        self.depth += 1;
        let result = scan(self);
        self.depth -= 1;
        result
    }

    fn is_type(&self, ahead: usize) -> Option<bool> {
        let name = self.tokens.get(self.at + ahead)?.text;
        self.scopes.iter().rev().find_map(|scope| scope.get(&name).copied()).or_else(|| (self.outer)(name))
    }

    fn declare(&mut self, name: Option<Ustr>, is_type: bool) {
        if let (Some(name), Some(scope)) = (name, self.scopes.last_mut()) {
            scope.insert(name, is_type);
        }
    }

    fn is_name(&self, ahead: usize) -> bool {
        let word = self.word(ahead);
        self.kind(ahead) == Some(TokenKind::Word) && !words::starts_statement(word) && word != "sizeof"
    }

    /// Whether an undeclared name is used as only a type can be, as when its header is missing.
    fn looks_like_type(&self, ahead: usize) -> bool {
        if !self.is_name(ahead) || self.is_type(ahead).is_some() || words::is_prefix(self.word(ahead)) {
            return false;
        }
        let stars = (1..).take_while(|&next| self.word(ahead + next) == "*").count();
        let next = ahead + stars + 1;
        match stars {
            0 => self.is_name(next) && !words::is_attribute(self.word(next)),
            _ if matches!(self.word(next), ")" | ",") || words::is_qualifier(self.word(next)) => true,
            // After `(`, `N * i` is a product unless the list declares parameters.
            _ => ahead == 0 && self.is_name(next),
        }
    }

    fn starts_type(&self, ahead: usize) -> bool {
        let word = self.word(ahead);
        self.kind(ahead) == Some(TokenKind::Word)
            && (self.is_type(ahead) == Some(true)
                || words::is_base_type(word)
                || words::is_qualifier(word)
                || words::is_storage(word)
                || words::is_tag(word)
                || words::is_attribute(word)
                || (words::is_typeof(word) && self.is_type(ahead).is_none())
                || words::interchange_float_bytes(word).is_some()
                || self.looks_like_type(ahead))
    }

    /// The number of tokens in the attributes and assembler names that start `ahead`.
    fn attributes(&self, ahead: usize) -> usize {
        let mut next = ahead;
        loop {
            let word = self.word(next);
            if (words::is_attribute(word) || words::is_assembly(word)) && self.word(next + 1) == "(" {
                next += 1 + self.group(next + 1);
            } else if word == "[" && self.word(next + 1) == "[" {
                next += self.group(next);
            } else if word == "__extension__" {
                next += 1;
            } else {
                return next - ahead;
            }
        }
    }
}
