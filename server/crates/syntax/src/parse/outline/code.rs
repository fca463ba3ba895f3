//! Outlines expressions and statements.

use ustr::UstrMap;

use super::Scanner;
use crate::lex::TokenKind;
use crate::parse::words;

impl Scanner<'_> {
    pub(super) fn initializer(&mut self) -> bool {
        if self.word(0) == "{" { self.bracketed("}") } else { self.expression(&[","]) }
    }

    /// Outlines an opening bracket, what it holds, and `close`. False if that is missing.
    pub(super) fn bracketed(&mut self, close: &str) -> bool {
        self.copy();
        self.nested(|this| this.expression(&[])) && self.accept(close)
    }

    /// Outlines tokens up to a `;`, an unmatched bracket, a keyword or one of `stops`. False if a
    /// bracket within is left open.
    pub(super) fn expression(&mut self, stops: &[&str]) -> bool {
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

    pub(super) fn block(&mut self) {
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
