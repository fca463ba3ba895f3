//! Preprocesses one function's body again, with the macros that were defined at its place.

use std::sync::Arc;

use super::macros::{Macro, Macros};
use super::state::{OpenFile, Options, Preprocessed, Preprocessor, Written};
use crate::lex::Token;
use crate::mark::Variance;
use crate::source::SourceFile;
use crate::span::FileId;

impl Preprocessor<'_> {
    pub(super) fn define(&mut self, name: ustr::Ustr, definition: Option<Arc<Macro>>) {
        self.define_under(name, definition, self.variance());
    }

    pub(super) fn define_under(
        &mut self,
        name: ustr::Ustr,
        definition: Option<Arc<Macro>>,
        variance: Option<Variance>,
    ) {
        let macros = &mut self.out.macros;
        macros.changes.push(self.out.tokens.len() as u32);
        macros.table.now = macros.changes.len() as u32;
        macros.table.insert(name, definition);
        macros.varying.now = macros.table.now;
        macros.varying.extend(variance.map(|variance| (name, variance)));
    }
}

/// Whether the directives among written tokens have no effect on the text that follows them, but for
/// definitions, which may well be skipped.
pub(crate) fn is_self_contained(written: &[Token]) -> bool {
    let mut depth = 0;
    for (at, _) in written.iter().enumerate().filter(|(_, token)| token.starts_line && token.is("#")) {
        let word = |ahead: usize| written.get(at + ahead).map_or("", |token| token.text.as_str());
        match word(1) {
            "if" | "ifdef" | "ifndef" => depth += 1,
            "endif" if depth > 0 => depth -= 1,
            "elif" | "elifdef" | "elifndef" | "else" if depth > 0 => {}
            "endif" | "elif" | "elifdef" | "elifndef" | "else" => return false,
            "include" | "include_next" | "import" => return false,
            "pragma" if matches!(word(2), "once" | "push_macro" | "pop_macro") => return false,
            _ => {}
        }
    }
    // What a header search finds may have changed.
    depth == 0 && !written.iter().any(|token| token.text.starts_with("__has_include"))
}

/// Expands self-contained tokens of the main file, which start at the unit's token `place`.
pub(crate) fn expand_at(
    main: &Arc<SourceFile>,
    written: &[Token],
    place: u32,
    mut macros: Macros,
    options: &Options,
) -> Preprocessed {
    let files = Vec::new();
    let mut preprocessor = Preprocessor::new(options, &files);
    macros.table.now = macros.date_of(place);
    (preprocessor.out.macros, preprocessor.out.files) = (macros, vec![main.clone()]);
    let (id, tokens) = (FileId::default(), Written::Own(written.to_vec()));
    preprocessor.open.push(OpenFile {
        id,
        tokens,
        at: 0,
        system: false,
        next_folder: 0,
        conditionals: Vec::new(),
        inherited: None,
    });
    preprocessor.run()
}
