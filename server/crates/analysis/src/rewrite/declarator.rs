//! Declares another variable of a variable's type, in the words of its own declaration.

use parlens_syntax::ir::{Function, StmtKind, Storage, VariableId};
use parlens_syntax::types::Type;
use parlens_syntax::{Node, TokenKind, TokenRange, Unit};

use super::c_text::source;
use crate::facts::library::listed;
use crate::facts::shape::record;

/// The text on both sides of a name.
#[derive(Clone)]
pub(crate) struct Declarator(String, String);

const QUALIFIERS: &str = "const restrict __restrict __restrict__";

/// The first `*` of the declarator that has its name at a token, or else that token.
fn first_star(unit: &Unit, name: u32) -> u32 {
    let before = (0..name).rev().take_while(|&at| unit.token(at).is("*") || listed(QUALIFIERS, &unit.token(at).text));
    before.filter(|&at| unit.token(at).is("*")).last().unwrap_or(name)
}

fn has_constant(unit: &Unit, ty: &Type) -> bool {
    let ty = ty.innermost_element();
    ty.qualifiers.constant
        || record(unit, ty).is_some_and(|own| own.fields.iter().any(|field| has_constant(unit, &field.ty)))
}

impl Declarator {
    /// Without its outermost qualifiers, so that the new variable can be assigned.
    fn new(unit: &Unit, specifiers: TokenRange, name: u32, ty: &Type, lengths: String) -> Option<Declarator> {
        let is_word = |at: u32| {
            unit.token(at).kind == TokenKind::Word
                && !listed("__auto_type __attribute__ _Alignas", &unit.token(at).text)
        };
        (specifiers.start..specifiers.end).all(is_word).then_some(())?;
        let stars = Vec::from_iter(
            unit.slice(TokenRange::new(first_star(unit, name), name)).iter().map(|token| token.text.as_str()),
        );
        let (inner, outer) = stars.split_at(stars.iter().rposition(|word| *word == "*").map_or(0, |at| at + 1));
        let text = source(unit, specifiers).filter(|text| !text.contains('/'))?;
        let is_dropped =
            |word: &str| listed("register auto static inline extern", word) || (inner.is_empty() && word == "const");
        let loses_constant =
            outer.contains(&"const") || (inner.is_empty() && text.split_whitespace().any(|word| word == "const"));
        let is_plain = unit.slice(specifiers).iter().filter(|token| is_dropped(&token.text)).count()
            == text.split_whitespace().filter(|word| is_dropped(word)).count();
        let qualifiers = ty.innermost_element().qualifiers;
        let fields = record(unit, ty.innermost_element()).map_or(&[][..], |own| &own.fields);
        (is_plain && (loses_constant || !qualifiers.constant) && !qualifiers.volatile && !qualifiers.atomic)
            .then_some(())?;
        (!fields.iter().any(|field| has_constant(unit, &field.ty))).then_some(())?;
        let words = Vec::from_iter(text.split_whitespace().filter(|word| !is_dropped(word))).join(" ");
        let stars =
            String::from_iter(inner.iter().map(|word| if *word == "*" { "*".into() } else { format!("{word} ") }));
        (!words.is_empty()).then(|| Declarator(format!("{words} {stars}"), lengths))
    }

    /// That of a parameter or a local. `None` for one with parentheses, attributes or a struct's definition.
    pub fn of(unit: &Unit, function: &Function, id: VariableId) -> Option<Declarator> {
        let (variable, mut specifiers) = (unit.variable(id), None);
        let mut end = variable.token + 1;
        if variable.storage == Storage::Parameter {
            let start = (0..variable.token).rfind(|&at| unit.token(at).is("(") || unit.token(at).is(","))? + 1;
            let is_whole = [",", ")"].iter().any(|word| unit.token(end).is(word)) && !unit.token(end + 1).is("(");
            specifiers = is_whole.then(|| TokenRange::new(start, first_star(unit, variable.token)));
        }
        Node::Stmt(&function.body).each_stmt(&mut |stmt| {
            if let StmtKind::Declare(all) = &stmt.kind
                && all.iter().any(|one| one.variable == Some(id))
            {
                specifiers = all[0]
                    .variable
                    .map(|first| TokenRange::new(stmt.tokens.start, first_star(unit, unit.variable(first).token)));
            }
        });
        while unit.token(end).is("[") {
            end =
                (end + 2..function.tokens.end).find(|&at| unit.token(at).is("]") && !unit.token(end + 1).is("]"))? + 1;
        }
        let lengths = if end > variable.token + 1 {
            source(unit, TokenRange::new(variable.token + 1, end))?
        } else {
            String::new()
        };
        let is_plain = [",", ";", "=", ")"].iter().any(|word| unit.token(end).is(word))
            && (variable.storage == Storage::Parameter || !unit.token(end).is(")"))
            && variable.ty.size(&unit.records).is_some();
        Declarator::new(
            unit,
            specifiers.filter(|_| is_plain && !variable.has_cleanup)?,
            variable.token,
            &variable.ty,
            lengths,
        )
    }

    /// That of a function's result.
    pub fn of_result(unit: &Unit, function: &Function) -> Option<Declarator> {
        let name = (function.tokens.start..function.body.tokens.start)
            .find(|&at| unit.token(at).text == function.name && unit.token(at + 1).is("("))?;
        Declarator::new(
            unit,
            TokenRange::new(function.tokens.start, first_star(unit, name)),
            name,
            &function.result,
            String::new(),
        )
    }

    /// That of a real number or an integer. `long` and `long long` are not told apart.
    pub fn of_number(ty: &Type) -> Option<Declarator> {
        Some(Declarator(format!("{} ", ty.spelling()?), String::new()))
    }

    pub fn declaring(&self, name: &str) -> String {
        format!("{}{name}{}", self.0, self.1)
    }
}
