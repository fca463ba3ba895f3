//! Preprocesses one function's body again, with the macros that were defined at its place.

use std::sync::Arc;

use super::expand::Macro;
use super::{OpenFile, Options, Preprocessed, Preprocessor, Variance, Written};
use crate::dated::Dated;
use crate::lex::Token;
use crate::source::{FileId, SourceFile};

/// Every definition that a unit's macros have had.
#[derive(Default)]
pub(crate) struct Macros {
    table: Dated<Option<Arc<Macro>>>,
    /// The names that another build may define otherwise.
    varying: Dated<Variance>,
    /// For each change, the index of the token that follows it.
    pub changes: Vec<u32>,
}

impl Macros {
    pub(super) fn get(&self, name: &ustr::Ustr) -> Option<&Arc<Macro>> {
        self.table.get(name)?.as_ref()
    }

    pub(super) fn variance(&self, name: ustr::Ustr) -> Option<Variance> {
        self.varying.get_at(&name, self.table.now).copied()
    }

    /// Forgets the macros that no edit could name: the reserved ones, and the library's constants.
    pub(crate) fn forget_system(&mut self) {
        self.table.retain(|name, definition| {
            let is_plain = !name.starts_with('_') && name.bytes().any(|byte| byte.is_ascii_lowercase());
            is_plain || (!name.starts_with("__") && definition.as_ref().is_none_or(|definition| !definition.system))
        });
    }

    fn date_of(&self, token: u32) -> u32 {
        self.changes.partition_point(|&before| before <= token) as u32
    }

    pub(crate) fn is_same(&self, name: ustr::Ustr, tokens: [u32; 2]) -> bool {
        let [first, second] =
            tokens.map(|token| self.table.get_at(&name, self.date_of(token)).and_then(Option::as_ref));
        first.zip(second).is_some_and(|(first, second)| Arc::ptr_eq(first, second))
    }

    /// Whether a word would be replaced if it stood before this token, with or without a `(` after it.
    pub(crate) fn replace(&self, name: ustr::Ustr, is_called: bool, token: u32) -> bool {
        let definition = self.table.get_at(&name, self.date_of(token)).and_then(Option::as_ref);
        definition.is_some_and(|definition| definition.replaces(name, is_called))
    }
}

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
