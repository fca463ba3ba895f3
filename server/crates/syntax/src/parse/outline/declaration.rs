//! Outlines declarations and function definitions, and notes which names are types.

use ustr::UstrMap;

use super::{Declarator, Mark, Scanner};
use crate::lex::Token;
use crate::parse::words;
use crate::span::TokenRange;

impl Scanner<'_> {
    /// Outlines declaration specifiers, even none, as `int`. True if they hold `typedef`.
    pub(super) fn specifiers(&mut self) -> bool {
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
    pub(super) fn declarator(&mut self) -> Declarator {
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

    pub(super) fn members(&mut self) {
        self.insert("struct x {");
        while !self.word(0).is_empty() {
            if matches!(self.word(0), ";" | "_Static_assert") {
                self.skip_statement();
                continue;
            }
            let start = self.at;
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
            if self.at == start {
                // A brace or a keyword that starts no member. The record's layout is then not known.
                self.emit("@", 1);
            }
        }
        self.insert("} x ;");
    }

    /// Skips past the next `;`, or up to what must start or end another statement.
    pub(super) fn skip_statement(&mut self) {
        loop {
            match self.word(0) {
                ";" => break self.at += 1,
                "" | "}" | "{" => break,
                word if words::starts_statement(word) => break,
                _ => self.at += 1,
            }
        }
    }

    pub(super) fn item(&mut self) {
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
    pub(super) fn declaration(&mut self, top_level: bool) -> bool {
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
}
