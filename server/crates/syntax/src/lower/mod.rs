//! Lowers syntax trees to the IR, resolving names in their scopes as it goes.
//!
//! This file holds the scopes and the walk over a unit's top-level items.

mod again;
mod declaration;
mod expression;
mod scope;
mod special_form;
mod specifier;
mod statement;

use tree_sitter::Parser;
use ustr::{Ustr, UstrSet};

use crate::dialect::Dialect;
use crate::ir::VariableId;
use crate::lex::{Token, TokenKind};
use crate::parse::{self, Goal, Outline, Parsed};
use crate::preprocess::Pragma;
use crate::span::TokenRange;
pub(crate) use scope::{History, Lowered};
use scope::{Meaning, Scope};

struct Lowering<'a> {
    tokens: &'a [Token],
    dialect: &'a Dialect,
    parser: Parser,
    out: Lowered,
    scopes: Vec<Scope>,
    /// The number of the top-level item that is being read, from 1.
    date: u32,
    static_functions: UstrSet,
    /// The token from which `#pragma pack` may change layouts.
    packed_from: u32,
    depth: usize,
    loop_depth: usize,
    /// The function that is being read has passed the limit on nesting.
    too_deep: bool,
}

pub(crate) fn lower(tokens: &[Token], pragmas: &[Pragma], dialect: &Dialect) -> Lowered {
    let mut lowering = Lowering::new(tokens, pragmas, dialect, Lowered::default());
    let used = names_in_user_code(tokens);
    let mut rest = TokenRange::new(0, tokens.len() as u32);
    while !rest.is_empty() {
        let outline = lowering.outline(rest, Goal::Item);
        let item = &tokens[rest.start as usize..outline.end as usize];
        let first_token = std::mem::replace(&mut rest.start, outline.end);
        lowering.set_date(lowering.date + 1);
        // Most of a unit is prototypes from system headers that it never calls.
        let needed = item.iter().any(|token| !token.system || token.is("typedef") || token.is("{"))
            || outline.names.iter().any(|name| used.contains(name));
        if !needed {
            lowering.out.history.skipped.extend(outline.names);
        } else if let Some(parsed) = lowering.parse_outline(outline) {
            lowering.item(&parsed, first_token);
        }
    }
    lowering.out.variables.shrink_to_fit();
    lowering.out.functions.shrink_to_fit();
    lowering.finish()
}

/// The words outside system headers. A compiler marks the expansion of a system macro as system
/// text too, so the words between braces count as well.
fn names_in_user_code(tokens: &[Token]) -> UstrSet {
    let mut depth = 0;
    let mut names = UstrSet::default();
    for token in tokens {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        if token.kind == TokenKind::Word && (!token.system || depth != 0) {
            names.insert(token.text);
        }
    }
    names
}

impl<'a> Lowering<'a> {
    fn new(tokens: &'a [Token], pragmas: &[Pragma], dialect: &'a Dialect, mut out: Lowered) -> Self {
        let packs = |pragma: &&Pragma| pragma.tokens.first().is_some_and(|word| word.is("pack"));
        Lowering {
            tokens,
            dialect,
            parser: parse::parser(),
            scopes: vec![std::mem::take(&mut out.history.scope)],
            out,
            date: 0,
            static_functions: UstrSet::default(),
            packed_from: pragmas.iter().find(packs).map_or(u32::MAX, |pragma| pragma.before),
            depth: 0,
            loop_depth: 0,
            too_deep: false,
        }
    }

    fn finish(mut self) -> Lowered {
        self.out.history.scope = self.scopes.swap_remove(0);
        self.out
    }

    fn set_date(&mut self, date: u32) {
        let file = &mut self.scopes[0];
        (self.date, file.names.now, file.records.now, file.enumerations.now) = (date, date, date, date);
    }

    fn take_address(&mut self, id: VariableId) {
        let variable = &mut self.out.variables[id.0 as usize];
        variable.address_taken = true;
        if !variable.is_local() {
            self.out.history.addressed.push((self.date, id));
        }
    }

    fn word(&self, token: u32) -> &'static str {
        self.tokens.get(token as usize).map_or("", |token| token.text.as_str())
    }

    fn slice(&self, range: TokenRange) -> &'a [Token] {
        self.tokens.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// The tokens inside the brackets that open at `open`.
    fn inside(&self, open: u32) -> TokenRange {
        let length = self.tokens.get(open as usize..).map_or(0, crate::brackets::group_length) as u32;
        TokenRange::new(open + 1, (open + length).saturating_sub(1))
    }

    fn meaning(&self, name: Ustr) -> Option<&Meaning> {
        self.scopes.iter().rev().find_map(|scope| scope.names.get(&name))
    }

    fn scope(&mut self) -> &mut Scope {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope::default());
        let result = lower(self);
        self.scopes.pop();
        result
    }

    /// Runs `lower` one level deeper, unless that is too deep.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= crate::NESTING_LIMIT {
            self.too_deep = true;
            return None;
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn outline(&self, range: TokenRange, goal: Goal) -> Outline {
        let is_type = |name| self.meaning(name).map(|meaning| matches!(meaning, Meaning::Typedef(_)));
        parse::outline(self.tokens, range, goal, &is_type)
    }

    fn parse_outline(&mut self, outline: Outline) -> Option<Parsed> {
        if outline.text.is_empty() { None } else { Parsed::new(&mut self.parser, outline) }
    }

    fn parse(&mut self, range: TokenRange, goal: Goal) -> Option<Parsed> {
        if range.is_empty() { None } else { self.parse_outline(self.outline(range, goal)) }
    }

    /// The variables that unreadable tokens name. Anything may happen to them there.
    fn variables_named(&mut self, range: TokenRange) -> Vec<VariableId> {
        // Each word is looked up once, as there may be thousands of scopes.
        let (mut named, mut seen, mut addressed) = (Vec::new(), UstrSet::default(), UstrSet::default());
        for token in self.slice(range).iter().filter(|token| seen.insert(token.text)) {
            if let Some(&Meaning::Variable(id)) = self.meaning(token.text) {
                named.push(id);
            }
        }
        for pair in self.slice(range).windows(2).filter(|pair| pair[0].is("&") && addressed.insert(pair[1].text)) {
            if let Some(&Meaning::Variable(id)) = self.meaning(pair[1].text) {
                self.take_address(id);
            }
        }
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_type_only_until_a_variable_hides_it() {
        let tokens = crate::lex::lex(b"typedef long T; void f(void) { T *a; { int T, b; T *b; } }");
        let lowered = lower(&tokens, &[], &Dialect::of(&tokens, &[]));
        let names = Vec::from_iter(lowered.variables.iter().map(|variable| variable.name.as_str()));
        assert_eq!((names, lowered.functions[0].flaw.is_none()), (vec!["a", "T", "b"], true));
    }
}
