//! Sizes that the source gives a name: a constant with a macro or an enumerator in it, or a variable with a constant value.
//!
//! A verdict uses their values. What an edit computes must use their names, since people change them afterwards.

use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::{Name, Origin, TokenKind, Unit};

use super::tracer::Tracer;
use super::value::{Meaning, Value, Variation};
use crate::facts::ids::Symbol;

/// 0 and 1 are starts, steps and switches.
const SIZES: std::ops::RangeInclusive<i128> = 2..=i32::MAX as i128;

/// The text of a constant that is more than numbers, or than the size of one thing.
fn text<'u>(unit: &'u Unit, expr: &Expr) -> Option<&'u str> {
    let tokens = unit.slice(expr.tokens);
    let (first, last) = (tokens.first()?, tokens.last()?);
    let has_macro = tokens.iter().any(|own| own.origin == Origin::MacroBody);
    let is_one_size = first.is("sizeof")
        && (tokens.len() <= 3 || (last.is(")") && !tokens[..tokens.len() - 1].iter().any(|own| own.is(")"))));
    (has_macro || (tokens.iter().any(|own| own.kind == TokenKind::Word) && !is_one_size)).then_some(())?;
    // A macro must not reach beyond the constant, but for its parentheses.
    let (before, after) = (&unit.tokens[..expr.tokens.start as usize], &unit.tokens[expr.tokens.end as usize..]);
    let mut around = (before.iter().rev().take_while(|own| own.span == first.span))
        .chain(after.iter().take_while(|own| own.span == last.span));
    let span = first.span.cover(last.span);
    let is_whole = around.all(|own| own.is("(") || own.is(")"))
        && tokens
            .iter()
            .all(|own| own.span.file == span.file && span.start <= own.span.start && own.span.end <= span.end)
        && (first.span == last.span || unit.exact_span(expr.tokens) == Some(span));
    str::from_utf8(unit.source(span))
        .ok()
        .filter(|text| is_whole && !text.contains(['\n', '\r']) && !text.contains("/*"))
}

impl Tracer<'_, '_> {
    /// The value of a named size, if it is to stay open and can be written before the loop.
    pub(super) fn open_size(&mut self, expr: &Expr) -> Option<Value> {
        matches!(expr.kind, ExprKind::Int(value) if SIZES.contains(&value)).then_some(())?;
        let (unit, keyword) = (self.unit(), self.traced.tokens.start);
        let name = Name::from(text(unit, expr)?);
        let words = name.split(|own: char| !own.is_alphanumeric() && own != '_').filter_map(Name::from_existing);
        let is_same = |word: Name| match unit.macro_in(&format!("{word}("), expr.tokens.start) {
            Some(_) => unit.has_same_macro(word, [expr.tokens.start, keyword]),
            None if unit.variables.iter().all(|own| own.name != word) => true,
            None => self.frame.function == self.function && self.speller().visible(word).is_some(),
        };
        let is_known = { words }.all(is_same);
        (self.frame.function.unit == self.function.unit && is_known).then_some(())?;
        self.out.has_sizes = true;
        self.given.has_open_sizes.then(|| {
            let facts = |own: &crate::algebra::Poly| vec![own.plus(-SIZES.start()), (-own).plus(*SIZES.end())];
            Value::Int(self.out.atoms.named(Meaning::Size(name), Variation::Fixed, facts).into())
        })
    }

    /// Whether a variable with this value at entry is to stay open.
    pub(super) fn is_open_size(&mut self, symbol: Symbol, value: &Value) -> bool {
        let is_size = matches!(value, Value::Int(own) if own.constant().is_some_and(|own| SIZES.contains(&own)))
            && self.speller().variable(symbol).is_some();
        self.out.has_sizes |= is_size;
        is_size && self.given.has_open_sizes
    }
}
