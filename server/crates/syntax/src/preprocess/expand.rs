//! The expansion of macros (C17 6.10.3), with GNU's variadic forms.
//!
//! A macro is disabled while its replacement waits in the pending list, as in GCC's preprocessor.

use ustr::Ustr;

use super::macros::Macro;
use super::state::{Pending, Preprocessor};
use crate::lex::{Origin, Token, TokenKind, lex, spell};
use crate::mark::Mark;
use crate::span::Span;

const ARGUMENT_DEPTH_LIMIT: usize = 1_000;
/// The text that `#` and `##` make counts against the budget too, since one token can double forever.
const BYTES_PER_TOKEN: usize = 4;

fn quote(text: &str) -> Ustr {
    Ustr::from(&format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// One use of a macro.
struct Invocation<'a> {
    definition: &'a Macro,
    name: Token,
    span: Span,
    arguments: Vec<Vec<Token>>,
    expanded: Vec<Option<Vec<Token>>>,
}

impl Invocation<'_> {
    fn place(&self, token: Token) -> Token {
        let (system, mark) = (self.name.system, self.name.mark.or(token.mark));
        Token { span: self.span, origin: Origin::MacroBody, system, starts_line: false, mark, ..token }
    }
}

impl Preprocessor<'_> {
    pub(super) fn next_unexpanded(&mut self) -> Option<Token> {
        loop {
            match self.pending.pop() {
                _ if self.budget == 0 => return None,
                Some(Pending::EndOf(name)) => drop(self.expanding.remove(&name)),
                Some(Pending::Token(mut token)) => {
                    token.painted |= self.expanding.contains(&token.text);
                    return Some(token);
                }
                None if self.isolation > 0 => return None,
                None => return self.next_from_files(),
            }
        }
    }

    pub(super) fn next_expanded(&mut self) -> Option<Token> {
        loop {
            let mut token = self.next_unexpanded()?;
            if token.kind != TokenKind::Word || token.painted || self.expanded_already {
                return Some(token);
            }
            token.mark = token.mark.or(Mark::own(self.out.macros.variance(token.text)));
            if let Some(intrinsic) = self.intrinsic(token) {
                return Some(intrinsic);
            }
            let Some(definition) = self.out.macros.get(&token.text).cloned() else { return Some(self.built_in(token)) };
            if !self.expand(token, &definition) {
                return Some(token);
            }
        }
    }

    /// Runs `read` on `tokens` as if they were all of the input.
    pub(super) fn apart<T>(&mut self, tokens: &[Token], read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.pending, tokens.iter().rev().copied().map(Pending::Token).collect());
        self.isolation += 1;
        self.budget = self.budget.saturating_sub(tokens.len());
        if self.isolation > ARGUMENT_DEPTH_LIMIT {
            self.refuse(format!("macro calls nest more than {ARGUMENT_DEPTH_LIMIT} deep"));
        }
        let result = read(self);
        self.isolation -= 1;
        self.pending = outer;
        result
    }

    pub(super) fn expand_apart(&mut self, tokens: &[Token]) -> Vec<Token> {
        self.apart(tokens, |this| std::iter::from_fn(|| this.next_expanded()).collect())
    }

    fn built_in(&mut self, token: Token) -> Token {
        if !token.text.starts_with("__") {
            return token;
        }
        self.out.rigid |= token.is("__COUNTER__") || token.is("__INCLUDE_LEVEL__");
        let file = &self.out.files[token.span.file.0 as usize];
        let (kind, text) = match token.text.as_str() {
            "__LINE__" => (TokenKind::Number, file.line(token.span.start).to_string().into()),
            "__INCLUDE_LEVEL__" => (TokenKind::Number, self.open.len().saturating_sub(1).to_string().into()),
            "__COUNTER__" => {
                self.counter += 1;
                (TokenKind::Number, (self.counter - 1).to_string().into())
            }
            "__FILE__" | "__BASE_FILE__" | "__FILE_NAME__" => (TokenKind::String, quote(&file.path.to_string_lossy())),
            "__DATE__" | "__TIME__" | "__TIMESTAMP__" => (TokenKind::String, quote("?")),
            _ => return token,
        };
        Token { kind, text, positional: true, ..token }
    }

    /// Queues the macro's replacement. False if a function-like macro is named without a call.
    fn expand(&mut self, name: Token, definition: &Macro) -> bool {
        let mut last = name;
        let mut arguments = Vec::new();
        if let Some(parameters) = &definition.parameters {
            match self.next_unexpanded() {
                Some(open) if open.is("(") => {}
                other => {
                    self.pending.extend(other.map(Pending::Token));
                    return false;
                }
            }
            let most = if definition.variadic { parameters.len() } else { usize::MAX };
            let Some(close) = self.collect_arguments(most, &mut arguments) else {
                self.problem(name.span, format!("the call of macro {} is not closed", name.text));
                return false;
            };
            last = close;
            arguments.resize(parameters.len(), Vec::new());
        }
        let expanded = vec![None; arguments.len()];
        let mut invocation = Invocation { definition, name, span: name.span.cover(last.span), arguments, expanded };
        let mut replacement = self.substitute(&definition.body, &mut invocation);
        if let Some(first) = replacement.first_mut() {
            (first.follows_space, first.starts_line) = (name.follows_space, name.starts_line);
        }
        self.skipped_variance = self.skipped_variance.or(name.variance().filter(|_| replacement.is_empty()));
        let expansion = name.expansion.cover(last.expansion);
        self.budget = self.budget.saturating_sub(replacement.len() + 1);
        self.expanding.insert(name.text);
        self.pending.push(Pending::EndOf(name.text));
        self.pending.extend(replacement.into_iter().rev().map(|token| {
            let origin = if token.origin == Origin::Direct { Origin::MacroArgument } else { token.origin };
            Pending::Token(Token { expansion, origin, ..token })
        }));
        true
    }

    /// Reads at most `most` arguments, and returns the closing parenthesis.
    fn collect_arguments(&mut self, most: usize, arguments: &mut Vec<Vec<Token>>) -> Option<Token> {
        let mut argument = Vec::new();
        let mut depth = 0;
        loop {
            let token = self.next_unexpanded()?;
            match token.text.as_str() {
                ")" if depth == 0 => {
                    arguments.push(argument);
                    return Some(token);
                }
                "," if depth == 0 && arguments.len() + 1 < most => {
                    arguments.push(std::mem::take(&mut argument));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            argument.push(token);
        }
    }

    fn substitute(&mut self, body: &[Token], invocation: &mut Invocation) -> Vec<Token> {
        let definition = invocation.definition;
        let variadic = definition.variadic.then(|| invocation.arguments.len() - 1);
        let mut out: Vec<Token> = Vec::new();
        // Whether `##` came just before, and whether its left operand was empty.
        let (mut pasting, mut left_empty) = (false, true);
        let mut at = 0;
        while let Some(token) = body.get(at) {
            at += 1;
            let next = body.get(at);
            let mut operand = if token.is("##") {
                pasting = true;
                continue;
            } else if let Some(index) = next.filter(|_| token.is("#")).and_then(|next| definition.parameter(next)) {
                at += 1;
                let argument = &invocation.arguments[index];
                let (text, positional) = (quote(&spell(argument)), argument.iter().any(|token| token.positional));
                self.budget = self.budget.saturating_sub(text.len() / BYTES_PER_TOKEN);
                vec![Token { kind: TokenKind::String, text, positional, ..invocation.place(*token) }]
            } else if let Some(index) = variadic.filter(|_| token.is("__VA_OPT__")) {
                let length = crate::brackets::group_length(&body[at..]);
                let inner = body.get(at + 1..(at + length).saturating_sub(1)).unwrap_or_default();
                at += length;
                let absent = self.expand_apart(&invocation.arguments[index]).is_empty();
                if absent { Vec::new() } else { self.substitute(inner, invocation) }
            } else if let Some(index) = definition.parameter(token) {
                let argument = &invocation.arguments[index];
                if pasting && Some(index) == variadic && !left_empty && out.last().is_some_and(|comma| comma.is(",")) {
                    // GNU: `, ## __VA_ARGS__` drops the comma when there are no arguments.
                    pasting = false;
                    out.truncate(out.len() - usize::from(argument.is_empty()));
                    argument.clone()
                } else if pasting || next.is_some_and(|next| next.is("##")) {
                    argument.clone()
                } else {
                    invocation.expanded[index].get_or_insert_with(|| self.expand_apart(argument)).clone()
                }
            } else {
                vec![invocation.place(*token)]
            };
            let empty = operand.is_empty();
            if let Some(first) = operand.first_mut() {
                (first.follows_space, first.starts_line) = (token.follows_space, false);
            }
            if let Some(left) = out.pop_if(|_| pasting && !left_empty && !empty) {
                let right = operand.remove(0);
                let (follows_space, positional) = (left.follows_space, left.positional || right.positional);
                self.budget = self.budget.saturating_sub((left.text.len() + right.text.len()) / BYTES_PER_TOKEN);
                let pasted = lex(format!("{}{}", left.text, right.text).as_bytes());
                out.extend(pasted.into_iter().map(|token| Token {
                    follows_space,
                    positional,
                    ..invocation.place(token)
                }));
            }
            out.append(&mut operand);
            left_empty = empty && (left_empty || !pasting);
            pasting = false;
            if out.len() > self.budget.min(super::state::RESULT_LIMIT) {
                self.budget = 0;
                break;
            }
        }
        out
    }
}
