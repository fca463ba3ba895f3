//! The ways in which a compiler's flags change what C means.
//!
//! A dialect travels in [`crate::Options::prelude`], as a pragma.

use crate::lex::{Token, TokenKind};
use crate::preprocess::Pragma;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    pub unsigned_char: bool,
    /// An enumeration takes the smallest type that holds its values.
    pub short_enums: bool,
    /// Signed arithmetic wraps, as unsigned arithmetic does.
    pub wraps: bool,
    /// An object may be reached through a pointer of any type.
    pub loose_aliasing: bool,
    /// The program promises to have no infinities and no NaNs.
    pub finite_math: bool,
    /// A `for` cannot declare its index.
    pub is_c89: bool,
    /// The build is known to compile it without OpenMP.
    pub ignores_openmp: bool,
    /// A flag or target whose effect is not modelled.
    pub unmodelled: Option<String>,
}

impl Dialect {
    fn switches(&mut self) -> [(&'static str, &mut bool); 7] {
        [
            ("unsigned_char", &mut self.unsigned_char),
            ("short_enums", &mut self.short_enums),
            ("wraps", &mut self.wraps),
            ("loose_aliasing", &mut self.loose_aliasing),
            ("finite_math", &mut self.finite_math),
            ("c89", &mut self.is_c89),
            ("ignores_openmp", &mut self.ignores_openmp),
        ]
    }

    /// The line that selects this dialect, when it comes before all of a unit's code.
    pub fn directive(mut self) -> String {
        let quoted =
            |what: String| format!("\"{}\"", what.replace(|c: char| c.is_control() || "\"\\".contains(c), " "));
        let mut words = Vec::from_iter(self.unmodelled.take().map(quoted));
        words.extend(self.switches().into_iter().filter(|switch| *switch.1).map(|switch| switch.0.into()));
        if words.is_empty() { String::new() } else { format!("#pragma parlens {}\n", words.join(" ")) }
    }

    /// Reads the directive, and the attributes and pragmas by which a file sets such flags for itself.
    pub(crate) fn of(tokens: &[Token], pragmas: &[Pragma]) -> Dialect {
        let mut dialect = Dialect::default();
        let starts_with = |pragma: &&Pragma, word| pragma.tokens.first().is_some_and(|first| first.is(word));
        for word in pragmas.iter().filter(|pragma| starts_with(pragma, "parlens")).flat_map(|pragma| &pragma.tokens) {
            if word.kind == TokenKind::String {
                dialect.unmodelled = Some(word.text.trim_matches('"').into());
            }
            dialect.switches().into_iter().for_each(|(name, switch)| *switch |= word.is(name));
        }
        let in_pragmas = pragmas.iter().filter(|pragma| starts_with(pragma, "GCC")).flat_map(|pragma| &pragma.tokens);
        let starts = (0..tokens.len()).filter(|&at| !tokens[at].system && tokens[at].text.starts_with("__attribute"));
        let in_attributes = starts.flat_map(|at| &tokens[at + 1..][..crate::brackets::group_length(&tokens[at + 1..])]);
        for word in in_pragmas.chain(in_attributes).map(|token| token.text) {
            dialect.wraps |= word.contains("wrapv") || word.contains("no-strict-overflow");
            dialect.loose_aliasing |= word.contains("may_alias") || word.contains("no-strict-aliasing");
        }
        dialect
    }
}
