//! Splits bytes into C preprocessing tokens (C17 6.4).
//!
//! Comments and line splices vanish from a token's text, but its span keeps the exact bytes.

use ustr::Ustr;

use crate::mark::{Mark, Variance};
use crate::span::{FileId, Span};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Lexing ends here, and the preprocessor then refuses the file.
pub(crate) const MOST_TOKENS: usize = 8_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    Number,
    Character,
    String,
    Punctuator,
    /// A stray byte or an unterminated literal.
    Other,
    /// Stands for a `#pragma` line while macros are expanded. A unit holds none.
    Pragma,
}

/// How a token reached the preprocessed text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Written in the file, outside any macro call. Only such text may be edited.
    Direct,
    /// Written in the file as an argument of a macro.
    MacroArgument,
    /// Taken from a macro's definition.
    MacroBody,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub text: Ustr,
    /// Where the user sees it: its own bytes, or the call of the macro whose body it comes from.
    pub span: Span,
    /// The outermost macro call around it, or its own bytes.
    pub expansion: Span,
    pub origin: Origin,
    pub starts_line: bool,
    pub follows_space: bool,
    /// It stands in a system header.
    pub system: bool,
    /// Its text depends on its place in the file, as `__LINE__` does.
    pub positional: bool,
    /// It named a macro during that macro's own expansion, and is never expanded again.
    pub(crate) painted: bool,
    pub(crate) mark: Mark,
}

impl Token {
    /// Why another build may have other text in this token's place.
    pub fn variance(&self) -> Option<Variance> {
        self.mark.variance()
    }

    /// Why another build may have more text just before this token.
    pub fn variance_before(&self) -> Option<Variance> {
        self.mark.variance_before()
    }

    pub fn is(&self, text: &str) -> bool {
        self.text.as_str() == text
    }
}

const PUNCTUATORS: [&str; 29] = [
    "%:%:", "...", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "*=", "/=", "%=",
    "+=", "-=", "&=", "^=", "|=", "##", "<:", ":>", "<%", "%>", "%:",
];

fn undo_digraph(text: &str) -> &str {
    match text {
        "<:" => "[",
        ":>" => "]",
        "<%" => "{",
        "%>" => "}",
        "%:" => "#",
        "%:%:" => "##",
        other => other,
    }
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    /// Just past the last byte taken; a splice may follow.
    at: usize,
}

impl Cursor<'_> {
    fn after_splices(&self) -> usize {
        let mut at = self.at;
        while self.text.get(at) == Some(&b'\\') {
            let blanks = self.text[at + 1..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
            match self.text[at + 1 + blanks..] {
                [b'\r', b'\n', ..] => at += blanks + 3,
                [b'\n' | b'\r', ..] => at += blanks + 2,
                _ => break,
            }
        }
        at
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.after_splices()).copied()
    }

    fn take(&mut self) -> Option<u8> {
        let at = self.after_splices();
        self.at = (at + 1).min(self.text.len());
        self.text.get(at).copied()
    }

    fn take_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        self.peek().filter(|&byte| wanted(byte)).and_then(|_| self.take())
    }

    fn take_text(&mut self, wanted: &str) -> bool {
        let mut ahead = *self;
        let found = wanted.bytes().all(|byte| ahead.take() == Some(byte));
        if found {
            *self = ahead;
        }
        found
    }

    fn take_comment(&mut self) -> bool {
        if self.take_text("//") {
            while self.take_if(|byte| byte != b'\n' && byte != b'\r').is_some() {}
        } else if self.take_text("/*") {
            while !self.take_text("*/") && self.take().is_some() {}
        } else {
            return false;
        }
        true
    }

    fn take_literal(&mut self, quote: u8, text: &mut Vec<u8>) -> TokenKind {
        text.extend(self.take());
        while let Some(byte) = self.take_if(|byte| byte != b'\n' && byte != b'\r') {
            text.push(byte);
            if byte == b'\\' {
                text.extend(self.take());
            } else if byte == quote {
                return if quote == b'"' { TokenKind::String } else { TokenKind::Character };
            }
        }
        TokenKind::Other
    }

    fn take_token(&mut self, first: u8, text: &mut Vec<u8>) -> TokenKind {
        let mut ahead = *self;
        ahead.take();
        if first.is_ascii_digit() || (first == b'.' && ahead.peek().is_some_and(|byte| byte.is_ascii_digit())) {
            loop {
                let exponent = matches!(text.last(), Some(b'e' | b'E' | b'p' | b'P'));
                match self.take_if(|byte| is_word_byte(byte) || byte == b'.' || (exponent && b"+-".contains(&byte))) {
                    Some(byte) => text.push(byte),
                    None => return TokenKind::Number,
                }
            }
        }
        if is_word_byte(first) {
            text.extend(std::iter::from_fn(|| self.take_if(is_word_byte)));
            return match (&text[..], self.peek()) {
                (b"L" | b"u" | b"U" | b"u8", Some(quote @ (b'"' | b'\''))) => self.take_literal(quote, text),
                _ => TokenKind::Word,
            };
        }
        if first == b'"' || first == b'\'' {
            return self.take_literal(first, text);
        }
        match PUNCTUATORS.iter().find(|long| long.as_bytes()[0] == first && self.take_text(long)) {
            Some(long) => text.extend(undo_digraph(long).bytes()),
            None => text.extend(self.take()),
        }
        if b"[](){}.&*+-~!/%<>^|?:;=,#".contains(&first) { TokenKind::Punctuator } else { TokenKind::Other }
    }
}

pub(crate) fn lex(source: &[u8]) -> Vec<Token> {
    let mut cursor = Cursor { text: source, at: if source.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 } };
    let mut tokens = Vec::new();
    let mut text = Vec::new();
    let (mut starts_line, mut follows_space) = (true, false);
    while let Some(first) = cursor.peek().filter(|_| tokens.len() < MOST_TOKENS) {
        if first == b'\n' || first == b'\r' {
            cursor.take();
            (starts_line, follows_space) = (true, false);
        } else if matches!(first, b' ' | b'\t' | 0 | 0x0B | 0x0C | 0x1A) {
            cursor.take();
            follows_space = true;
        } else if first == b'/' && cursor.take_comment() {
            follows_space = true;
        } else {
            let start = cursor.after_splices() as u32;
            text.clear();
            let kind = cursor.take_token(first, &mut text);
            let span = Span { file: FileId::default(), start, end: cursor.at as u32 };
            tokens.push(Token {
                kind,
                text: Ustr::from(&String::from_utf8_lossy(&text)),
                span,
                expansion: span,
                origin: Origin::Direct,
                starts_line,
                follows_space,
                system: false,
                positional: false,
                painted: false,
                mark: Default::default(),
            });
            (starts_line, follows_space) = (false, false);
        }
    }
    tokens
}

/// The tokens' text, with one space wherever the source had any.
pub(crate) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if !text.is_empty() && (token.follows_space || token.starts_line) {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}
