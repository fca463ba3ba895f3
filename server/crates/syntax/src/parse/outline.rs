//! Rewrites tokens into the plain C that tree-sitter-c reads without guessing.
//!
//! A run of declaration specifiers, or a whole type name, becomes `int`; a name becomes `x`, or
//! `(1)` where it could be taken for a type; every kind of label becomes `x:`; attributes vanish.
//! A statement that is cut short becomes `;`, so that it does not swallow its neighbours.

use ustr::{Ustr, UstrMap};

use super::{IsType, group_length, words};
use crate::NESTING_LIMIT;
use crate::lex::{Token, TokenKind};
use crate::unit::TokenRange;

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

    /// Outlines declaration specifiers, even none, as `int`. True if they hold `typedef`.
    fn specifiers(&mut self) -> bool {
        let mark = self.mark();
        let (mut has_type, mut is_typedef) = (false, false);
        loop {
            self.at += self.attributes(0);
            let word = self.word(0);
            if (words::is_typeof(word) || word == "_Atomic") && self.word(1) == "(" {
                self.at += self.group(1);
                has_type = true;
            } else if words::is_tag(word) {
                self.at += self.attributes(1);
                self.at += usize::from(self.is_name(1));
                self.at += if self.word(1) == "{" { self.group(1) } else { 0 };
                has_type = true;
            } else if words::is_storage(word) || words::is_qualifier(word) {
                is_typedef |= word == "typedef";
            } else if words::is_base_type(word)
                || (words::interchange_float_bytes(word).is_some() && (!has_type || self.word(1) != ";"))
                || (!has_type && !word.is_empty() && (self.is_type(0) == Some(true) || self.looks_like_type(0)))
            {
                has_type = true;
            } else {
                break;
            }
            self.at += 1;
        }
        self.collapse(mark, "int");
        is_typedef
    }

    /// Outlines a token with the qualifiers that follow it.
    fn qualified(&mut self, text: &str) {
        let mut count = 1 + self.attributes(1);
        while words::is_qualifier(self.word(count)) || self.word(count) == "static" {
            count += 1 + self.attributes(count + 1);
        }
        self.emit(text, count);
    }

    /// Outlines a declarator. An abstract one is given a name that has no token.
    fn declarator(&mut self) -> Declarator {
        self.at += self.attributes(0);
        while self.word(0) == "*" {
            self.qualified("*");
        }
        let mut declarator = Declarator::default();
        let inner = 1 + self.attributes(1);
        if self.is_name(0) {
            declarator.name = Some(self.tokens[self.at].text);
            self.emit("x", 1);
        } else if self.word(0) == "(" && self.word(inner) != ")" && !self.starts_type(inner) {
            self.copy();
            declarator = self.nested(Self::declarator);
            self.accept(")");
        } else {
            self.insert("x");
        }
        loop {
            self.at += self.attributes(0);
            match self.word(0) {
                "[" => {
                    self.qualified("[");
                    self.at += usize::from(self.word(0) == "*" && self.word(1) == "]");
                    self.expression(&[]);
                    self.accept("]");
                }
                "(" => {
                    let parameters = self.nested(Self::parameters);
                    declarator.parameters.get_or_insert(parameters);
                }
                _ => return declarator,
            }
        }
    }

    fn parameters(&mut self) -> UstrMap<bool> {
        self.copy();
        self.scopes.push(UstrMap::default());
        while !matches!(self.word(0), ")" | "") {
            if !self.accept("...") {
                self.specifiers();
                let name = self.declarator().name;
                self.declare(name, false);
            }
            if !self.accept(",") {
                break;
            }
        }
        self.accept(")");
        self.scopes.pop().unwrap_or_default()
    }

    fn members(&mut self) {
        self.insert("struct x {");
        while !self.word(0).is_empty() {
            if matches!(self.word(0), ";" | "_Static_assert") {
                self.skip_statement();
                continue;
            }
            self.specifiers();
            loop {
                self.declarator();
                if self.accept(":") {
                    self.expression(&[","]);
                }
                if !self.accept(",") {
                    break;
                }
            }
            self.insert(";");
            self.skip_statement();
        }
        self.insert("} x ;");
    }

    /// Skips past the next `;`, or up to what must start or end another statement.
    fn skip_statement(&mut self) {
        loop {
            match self.word(0) {
                ";" => break self.at += 1,
                "" | "}" | "{" => break,
                word if words::starts_statement(word) => break,
                _ => self.at += 1,
            }
        }
    }

    fn item(&mut self) {
        self.at += self.attributes(0) * usize::from(words::is_assembly(self.word(0)));
        if matches!(self.word(0), ";" | "_Static_assert") {
            self.skip_statement();
        } else if self.word(0) == "{" {
            self.at += self.group(0);
        } else if !self.declaration(true) {
            self.skip_statement();
            self.out.text.clear();
        }
    }

    /// Outlines a declaration or a function definition. False if it is malformed.
    fn declaration(&mut self, top_level: bool) -> bool {
        let mark = self.mark();
        let is_typedef = self.specifiers();
        loop {
            let declarator = self.declarator();
            self.declare(declarator.name, is_typedef);
            if top_level {
                self.out.names.extend(declarator.name);
            }
            if let Some(parameters) = declarator.parameters {
                if top_level && self.starts_type(0) {
                    self.old_style_parameters(&parameters);
                }
                if self.word(0) == "{" {
                    return self.definition(parameters, top_level, mark);
                }
            }
            if self.accept("=") && !self.initializer() {
                return false;
            }
            if !self.accept(",") {
                return self.accept(";");
            }
        }
    }

    fn old_style_parameters(&mut self, parameters: &UstrMap<bool>) {
        let rest = &self.tokens[self.at..];
        let names_one = |part: &[Token]| part.iter().any(|token| parameters.contains_key(&token.text));
        let mut length = 0;
        for part in rest.split_inclusive(|token| token.is(";") || token.is("{")) {
            if let [brace] = part
                && brace.is("{")
            {
                self.out.old_style = TokenRange::new(self.at as u32, (self.at + length) as u32);
                self.at += length;
            }
            if !names_one(part) {
                return;
            }
            length += part.len();
        }
    }

    fn definition(&mut self, parameters: UstrMap<bool>, top_level: bool, mark: Mark) -> bool {
        let first = &self.tokens[mark.at];
        if !top_level && first.starts_line && !first.follows_space {
            // A definition at the left margin: the function before it lacks a closing brace.
            self.at = mark.at;
            self.abandoned = true;
            return false;
        }
        if !top_level {
            self.out.flaw = Some("it holds a nested function");
            self.at += self.group(0);
            self.collapse(mark, ";");
        } else if self.tokens[self.at].system && self.tokens[self.at + self.group(0) - 1].system {
            self.emit(";", self.group(0));
        } else {
            self.scopes.push(parameters);
            self.block();
        }
        true
    }

    fn initializer(&mut self) -> bool {
        if self.word(0) == "{" { self.bracketed("}") } else { self.expression(&[","]) }
    }

    /// Outlines an opening bracket, what it holds, and `close`. False if that is missing.
    fn bracketed(&mut self, close: &str) -> bool {
        self.copy();
        self.nested(|this| this.expression(&[])) && self.accept(close)
    }

    /// Outlines tokens up to a `;`, an unmatched bracket, a keyword or one of `stops`. False if a
    /// bracket within is left open.
    fn expression(&mut self, stops: &[&str]) -> bool {
        let mut open_conditionals = 0;
        // Whether an operand comes next, and whether it would be the first.
        let (mut operand_next, mut first) = (true, true);
        loop {
            self.at += self.attributes(0);
            let word = self.word(0);
            let was_operand_next = std::mem::replace(&mut operand_next, false);
            let closed = match word {
                "" | ";" | ")" | "]" | "}" => return true,
                _ if words::starts_statement(word) || (open_conditionals == 0 && stops.contains(&word)) => return true,
                "(" if was_operand_next && self.word(1) == "{" => {
                    self.copy();
                    self.nested(Self::block);
                    self.accept(")")
                }
                "(" if was_operand_next && self.starts_type(1) => {
                    let inside = self.group(0).saturating_sub(2);
                    let sized = self.at > 0 && self.tokens[self.at - 1].is("sizeof");
                    self.copy();
                    self.emit("int", inside);
                    operand_next = !sized;
                    self.accept(")")
                }
                "(" => self.bracketed(")"),
                "[" => self.bracketed("]"),
                "{" if was_operand_next => self.bracketed("}"),
                "{" => return true,
                _ => {
                    open_conditionals += i32::from(word == "?") - i32::from(word == ":");
                    operand_next = self.operator_or_atom(was_operand_next, first);
                    true
                }
            };
            if !closed {
                return false;
            }
            first = false;
        }
    }

    /// Outlines one operator or primary expression, and tells whether an operand comes next.
    fn operator_or_atom(&mut self, operand_next: bool, first: bool) -> bool {
        let word = self.word(0);
        match self.kind(0) {
            Some(TokenKind::Number | TokenKind::Character) => self.emit("1", 1),
            Some(TokenKind::String) => {
                self.emit("1", (0..).take_while(|&ahead| self.kind(ahead) == Some(TokenKind::String)).count());
            }
            Some(TokenKind::Other) => self.emit("@", 1),
            _ if words::is_special_form(word) && self.word(1) == "(" => self.emit("(1)", 1 + self.group(1)),
            _ if word == "&&" && operand_next => self.emit("1", 2),
            _ if words::is_complex_part(word) => {
                self.emit("*", 1);
                return true;
            }
            Some(TokenKind::Word) if word != "sizeof" => self.emit(if first { "(1)" } else { "x" }, 1),
            _ => {
                self.copy();
                return operand_next || !matches!(word, "++" | "--");
            }
        }
        false
    }

    fn block(&mut self) {
        self.copy();
        self.scopes.push(UstrMap::default());
        while !matches!(self.word(0), "}" | "") {
            self.nested(Self::statement);
        }
        self.scopes.pop();
        if !self.accept("}") {
            self.out.flaw.get_or_insert("its braces do not match");
            self.insert("}");
        }
    }

    fn starts_declaration(&self) -> bool {
        let ahead = self.attributes(0);
        self.word(ahead + 1) != ":" && self.starts_type(ahead) && !words::is_assembly(self.word(0))
    }

    /// Outlines the body of a loop, branch or label, which a declaration cannot be.
    fn body(&mut self) {
        if matches!(self.word(0), "}" | "") || self.starts_declaration() {
            self.insert(";");
        } else {
            self.nested(Self::statement);
        }
    }

    fn condition(&mut self) -> bool {
        self.word(0) == "(" && self.word(1) != ")" && self.bracketed(")")
    }

    fn statement(&mut self) {
        let mark = self.mark();
        if self.try_statement() {
            return;
        }
        self.skip_statement();
        self.at += usize::from(self.at == mark.at && !self.word(0).is_empty());
        self.collapse(mark, ";");
    }

    fn try_statement(&mut self) -> bool {
        if self.starts_declaration() {
            return self.declaration(false);
        }
        match self.word(0) {
            word if words::is_assembly(word) => return false,
            _ => self.at += self.attributes(0),
        }
        match self.word(0) {
            "{" => self.block(),
            word @ ("if" | "while" | "switch") => {
                // The grammar allows a switch only a block, so it is outlined as a `while`.
                self.emit(if word == "if" { "if" } else { "while" }, 1);
                if !self.condition() {
                    return false;
                }
                self.body();
                if word == "if" && self.accept("else") {
                    self.body();
                }
            }
            "do" => {
                self.copy();
                self.body();
                return self.accept("while") && self.condition() && self.accept(";");
            }
            "for" => {
                self.copy();
                self.scopes.push(UstrMap::default());
                let whole = self.for_header();
                if whole {
                    self.body();
                }
                self.scopes.pop();
                return whole;
            }
            "case" | "default" => {
                let mark = self.mark();
                self.at += 1;
                if !(self.expression(&[":"]) && self.accept(":")) {
                    return false;
                }
                self.collapse(mark, "x :");
                self.body();
            }
            _ if self.is_name(0) && self.word(1) == ":" => {
                self.emit("x :", 2);
                self.body();
            }
            "goto" if self.word(1) != "*" => {
                self.emit("goto x", 2);
                return self.accept(";");
            }
            word @ ("return" | "goto") => {
                self.emit("return", if word == "goto" { 2 } else { 1 });
                return self.expression(&[]) && self.accept(";");
            }
            "break" | "continue" => {
                self.copy();
                return self.accept(";");
            }
            "_Static_assert" | "__label__" => return false,
            _ => return self.expression(&[]) && self.accept(";"),
        }
        true
    }

    fn for_header(&mut self) -> bool {
        self.accept("(")
            && if self.starts_declaration() {
                self.declaration(false)
            } else {
                self.expression(&[]) && self.accept(";")
            }
            && self.expression(&[])
            && self.accept(";")
            && self.expression(&[])
            && self.accept(")")
    }
}
