//! Evaluates the condition of `#if` and `#elif` (C17 6.10.1) by precedence climbing.

use ustr::Ustr;

use super::state::Preprocessor;
use crate::constant;
use crate::ir::BinaryOp;
use crate::lex::{Token, TokenKind};
use crate::types::{Type, TypeKind};

const QUERIES: [&str; 6] = [
    "__has_include",
    "__has_include_next",
    "__has_attribute",
    "__has_c_attribute",
    "__has_cpp_attribute",
    "__has_builtin",
];

impl Preprocessor<'_> {
    pub(super) fn is_defined(&self, name: Ustr) -> bool {
        self.out.macros.get(&name).is_some()
            || QUERIES.contains(&name.as_str())
            || matches!(name.as_str(), "__FILE__" | "__LINE__" | "__COUNTER__" | "__DATE__" | "__TIME__")
    }

    pub(super) fn condition(&mut self, line: &[Token]) -> bool {
        let tokens: Vec<Token> = self.apart(line, |this| std::iter::from_fn(|| this.next_operand()).collect());
        self.out.rigid |= tokens.iter().any(|token| token.positional);
        let number = Evaluator { tokens: &tokens, depth: 0 }.expression(0);
        if let Some(first) = line.first().filter(|first| number.is_none() && !first.system) {
            self.problem(first.span, "this #if is malformed or nests too deeply, and is taken to be false".into());
        }
        number.is_some_and(|number| number.value != 0)
    }

    /// The next token of a condition, with `defined`, queries and plain names turned into numbers.
    fn next_operand(&mut self) -> Option<Token> {
        let token = self.next_expanded()?;
        if token.kind != TokenKind::Word {
            return Some(token);
        }
        let mut operand = Vec::new();
        match self.next_unexpanded() {
            Some(open) if open.is("(") => {
                operand.extend(std::iter::from_fn(|| self.next_unexpanded().filter(|token| !token.is(")"))));
            }
            Some(name) if token.is("defined") => operand.push(name),
            other => self.pending.extend(other.map(super::Pending::Token)),
        }
        let holds = match token.text.as_str() {
            "defined" => operand.first().is_some_and(|name| self.is_defined(name.text)),
            query @ ("__has_include" | "__has_include_next") => self
                .header_name(&operand)
                .is_some_and(|(name, quoted)| self.find_header(&name, quoted, query.ends_with("next")).is_some()),
            "__has_attribute" | "__has_builtin" => true,
            _ => false,
        };
        Some(Token { kind: TokenKind::Number, text: if holds { "1" } else { "0" }.into(), ..token })
    }
}

#[derive(Clone, Copy)]
struct Number {
    value: i128,
    signed: bool,
}

impl Number {
    fn new(value: i128, signed: bool) -> Number {
        Number { value: constant::wrap(value, &Type::int(8, signed)), signed }
    }
}

struct Evaluator<'a> {
    tokens: &'a [Token],
    depth: usize,
}

impl Evaluator<'_> {
    fn take(&mut self) -> Option<&Token> {
        self.tokens.split_off_first()
    }

    fn operand(&mut self) -> Option<Number> {
        let token = *self.take()?;
        let signed = |ty: &Type| !matches!(ty.kind, TypeKind::Int { signed: false, .. });
        Some(match token.text.as_str() {
            "(" => (self.expression(0)?, self.take()?).0,
            "+" => self.expression(u8::MAX)?,
            "-" => self.expression(u8::MAX).map(|n| Number::new(-n.value, n.signed))?,
            "~" => self.expression(u8::MAX).map(|n| Number::new(!n.value, n.signed))?,
            "!" => Number::new((self.expression(u8::MAX)?.value == 0).into(), true),
            text if token.kind == TokenKind::Character => Number::new(constant::character(text)?, true),
            text => {
                let (value, ty) = constant::integer(text)?;
                Number::new(value, signed(&ty) || (!text.contains(['u', 'U']) && i64::try_from(value).is_ok()))
            }
        })
    }

    fn expression(&mut self, weakest: u8) -> Option<Number> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < crate::NESTING_LIMIT)?;
        let mut left = self.operand()?;
        while let Some(token) = self.tokens.first() {
            if token.is("?") && weakest == 0 {
                self.take();
                let (yes, _, no) = (self.expression(0)?, self.take()?.kind, self.expression(0)?);
                left = Number::new(if left.value != 0 { yes.value } else { no.value }, yes.signed && no.signed);
                continue;
            }
            let Some(op) = BinaryOp::parse(&token.text).filter(|op| op.precedence() >= weakest) else { break };
            self.take();
            let right = self.expression(op.precedence() + 1)?;
            let signed = left.signed && (right.signed || op.is_shift());
            // A division by zero is no error in an operand that `&&`, `||` or `?:` skips.
            let value =
                constant::binary(op, Number::new(left.value, signed).value, Number::new(right.value, signed).value);
            left = Number::new(value.unwrap_or(0), signed || op.gives_truth());
        }
        self.depth -= 1;
        Some(left)
    }
}
