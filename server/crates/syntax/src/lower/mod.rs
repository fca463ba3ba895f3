//! Lowers syntax trees to the IR, resolving names in their scopes as it goes.
//!
//! This file holds the scopes and the walk over a unit's top-level items.

mod declaration;
mod expression;
mod special_form;
mod specifier;
mod statement;

use tree_sitter::Parser;
use ustr::{Ustr, UstrMap, UstrSet};

use crate::ir::{Function, Variable, VariableId};
use crate::lex::{Token, TokenKind};
use crate::parse::{self, Goal, Outline, Parsed};
use crate::preprocess::Pragma;
use crate::types::{Record, RecordId, Type};
use crate::unit::TokenRange;

#[derive(Default)]
pub(crate) struct Lowered {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub records: Vec<Record>,
    pub system_functions: UstrSet,
}

#[derive(Clone)]
enum Meaning {
    Variable(VariableId),
    Function(Type),
    Typedef(Type),
    /// An enumerator, with its value if that could be worked out.
    Constant(Option<i128>),
}

#[derive(Default)]
struct Scope {
    names: UstrMap<Meaning>,
    records: UstrMap<RecordId>,
    enumerations: UstrMap<Type>,
}

struct Lowering<'a> {
    tokens: &'a [Token],
    parser: Parser,
    out: Lowered,
    scopes: Vec<Scope>,
    /// The variables with linkage, which every declaration of the same name denotes.
    linked: UstrMap<VariableId>,
    static_functions: UstrSet,
    /// The token from which `#pragma pack` may change layouts.
    packed_from: u32,
    depth: usize,
}

pub(crate) fn lower(tokens: &[Token], pragmas: &[Pragma]) -> Lowered {
    let packs = |pragma: &&Pragma| pragma.tokens.first().is_some_and(|word| word.is("pack"));
    let mut lowering = Lowering {
        tokens,
        parser: parse::parser(),
        out: Lowered::default(),
        scopes: vec![Scope::default()],
        linked: UstrMap::default(),
        static_functions: UstrSet::default(),
        packed_from: pragmas.iter().find(packs).map_or(u32::MAX, |pragma| pragma.before),
        depth: 0,
    };
    let used = names_in_user_code(tokens);
    let mut rest = TokenRange::new(0, tokens.len() as u32);
    while !rest.is_empty() {
        let outline = lowering.outline(rest, Goal::Item);
        let item = &tokens[rest.start as usize..outline.end as usize];
        rest.start = outline.end;
        // Most of a unit is prototypes from system headers that it never calls.
        let needed = item.iter().any(|token| !token.system || token.is("typedef") || token.is("{"))
            || outline.names.iter().any(|name| used.contains(name));
        if let Some(parsed) = Some(outline).filter(|_| needed).and_then(|outline| lowering.parse_outline(outline)) {
            lowering.item(&parsed);
        }
    }
    lowering.out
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
    fn word(&self, token: u32) -> &'static str {
        self.tokens.get(token as usize).map_or("", |token| token.text.as_str())
    }

    fn slice(&self, range: TokenRange) -> &'a [Token] {
        self.tokens.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// The tokens inside the brackets that open at `open`.
    fn inside(&self, open: u32) -> TokenRange {
        let length = self.tokens.get(open as usize..).map_or(0, parse::group_length) as u32;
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
        let mut named = Vec::new();
        for token in self.slice(range) {
            if let Some(&Meaning::Variable(id)) = self.meaning(token.text) {
                named.push(id);
            }
        }
        for pair in self.slice(range).windows(2).filter(|pair| pair[0].is("&")) {
            if let Some(&Meaning::Variable(id)) = self.meaning(pair[1].text) {
                self.out.variables[id.0 as usize].address_taken = true;
            }
        }
        named
    }
}
