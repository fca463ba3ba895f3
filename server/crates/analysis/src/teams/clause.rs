//! Evaluates the expressions in clauses, which the front end keeps as tokens.

use parlens_syntax::ir::BinaryOp;
use parlens_syntax::types::Type;
use parlens_syntax::{Token, TokenKind};

use super::value::{Kind, Value};
use super::walker::Walker;
use crate::facts::openmp::{last_operator, visible};
use crate::facts::shape::record;

/// Where the brackets that end these tokens open.
fn opening(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += i32::from(token.is(")") || token.is("]")) - i32::from(token.is("(") || token.is("["));
        depth == 0
    })
}

impl Walker<'_, '_> {
    /// The address and the type of an lvalue in a clause before the token `at`. A section stands for its first element.
    pub(super) fn clause_place(&mut self, tokens: &[Token], at: u32) -> Option<(Value, Type)> {
        let pointee = |this: &mut Self, tokens| {
            let (place, ty) = this.clause_place(tokens, at)?;
            Some((if ty.is_array() { place } else { this.content(&place, &ty, true) }, ty.target()?.clone()))
        };
        match tokens {
            [name] => {
                let id = visible(self.unit(), self.program.function(self.function()), name.text, at)?;
                Some((Value::address(self.variable(id)), self.unit().variable(id).ty.clone()))
            }
            [star, rest @ ..] if star.is("*") => pointee(self, rest),
            [_, inner @ .., close] if close.is(")") && opening(tokens) == Some(0) => self.clause_place(inner, at),
            [.., close] if close.is("]") => {
                let (base, subscript) = tokens[..tokens.len() - 1].split_at(opening(tokens)?);
                let first = subscript[1..].split(|token| token.is(":")).next()?;
                let index = if first.is_empty() { Value::int(0, 0) } else { self.clause_value(first, at) };
                let (start, element) = pointee(self, base)?;
                Some((self.indexed(&start, &index, &element, 1), element))
            }
            [base @ .., dot, name] if dot.is(".") || dot.is("->") => {
                let (start, ty) = if dot.is(".") { self.clause_place(base, at) } else { pointee(self, base) }?;
                let field = record(self.unit(), &ty)?.fields.iter().find(|field| field.name == name.text)?;
                Some((start.moved(&Value::int(i128::from(field.offset), 0)), field.ty.clone()))
            }
            _ => None,
        }
    }

    pub(super) fn clause_value(&mut self, tokens: &[Token], at: u32) -> Value {
        let long = Type::int(8, true);
        if let Some((split, op)) = last_operator(tokens) {
            let (left, right) = (self.clause_value(&tokens[..split], at), self.clause_value(&tokens[split + 1..], at));
            return match (op, left.constant(), right.constant()) {
                (BinaryOp::And, Some(0), _) | (BinaryOp::And, _, Some(0)) => Value::int(0, left.taint | right.taint),
                _ => self.arithmetic(op, &left, &right, &long),
            };
        }
        match tokens {
            [number] if number.kind != TokenKind::Word => {
                crate::facts::openmp::constant(tokens).map_or(Value::default(), |value| Value::int(value, 0))
            }
            [sign, rest @ ..] if sign.is("!") || sign.is("-") => {
                let (op, operand) =
                    (if sign.is("!") { BinaryOp::Equal } else { BinaryOp::Subtract }, self.clause_value(rest, at));
                self.arithmetic(op, &Value::int(0, 0), &operand, &long)
            }
            [_, inner @ .., close] if close.is(")") && opening(tokens) == Some(0) => self.clause_value(inner, at),
            _ => {
                let value = self.clause_place(tokens, at).map(|(place, ty)| self.content(&place, &ty, true));
                value.filter(|value| matches!(value.kind, Kind::Int(_))).unwrap_or_default()
            }
        }
    }
}
