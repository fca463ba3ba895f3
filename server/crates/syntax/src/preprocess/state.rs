//! What the preprocessor is given, what it gives, and what it keeps while it works. Its steps are in the other files.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use ustr::{Ustr, UstrMap, UstrSet};

use super::macros::{Macro, Macros};
use crate::intrinsic::Intrinsic;
use crate::lex::Token;
use crate::mark::Variance;
use crate::source::{Files, SourceFile};
use crate::span::{FileId, Span};

/// The tokens that may be read or produced, and those that may remain for the parser.
pub(super) const TOKEN_LIMIT: usize = 12_000_000;
pub(super) const RESULT_LIMIT: usize = 4_000_000;

/// What a compiler's command line and its built-in knowledge tell the preprocessor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Directives that run before the file: predefined macros, `-D`, `-U` and `-include`.
    pub prelude: String,
    /// Searched for `#include "..."` only.
    pub quote_folders: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub system_folders: Vec<PathBuf>,
    /// The project's own names for the macros of transactional memory.
    pub intrinsics: Vec<(String, Intrinsic)>,
}

/// A `#pragma` line or `_Pragma` operator.
#[derive(Clone, Debug)]
pub struct Pragma {
    /// The index of the token that follows it.
    pub before: u32,
    /// Its tokens after the word `pragma`. Macros are expanded in OpenMP pragmas.
    pub tokens: Vec<Token>,
    pub span: Span,
    /// It is a `#pragma` line, to which text can be added.
    pub is_directive: bool,
}

impl Pragma {
    pub fn is_openmp(&self) -> bool {
        self.tokens.first().is_some_and(|token| token.is("omp"))
    }
}

/// Something that kept part of the text from being read.
#[derive(Clone, Debug)]
pub struct Problem {
    pub span: Span,
    pub message: String,
}

#[derive(Clone, Default)]
pub(crate) struct Preprocessed {
    pub files: Vec<Arc<SourceFile>>,
    /// Whether each file is a system header.
    pub is_system: Vec<bool>,
    pub tokens: Vec<Token>,
    pub pragmas: Vec<Pragma>,
    pub problems: Vec<Problem>,
    /// The tokens before which code was skipped that a build with OpenMP would compile.
    pub openmp_only: Vec<u32>,
    /// The places at which a header was sought that was found nowhere.
    pub absent: Vec<PathBuf>,
    pub macros: Macros,
    /// Each `#` of the main file that ends a run of skipped text, by its byte.
    pub skipped: Vec<u32>,
    /// The text depends on its layout in other ways than by the value of `__LINE__`.
    pub rigid: bool,
}

pub(super) struct OpenFile {
    pub id: FileId,
    pub tokens: Written,
    pub at: usize,
    pub system: bool,
    /// Where `#include_next` resumes in the search list.
    pub next_folder: usize,
    pub conditionals: Vec<Conditional>,
    /// The variance of the group that includes it.
    pub inherited: Option<Variance>,
}

impl OpenFile {
    pub fn variance(&self) -> Option<Variance> {
        self.conditionals.last().map_or(self.inherited, |conditional| conditional.variance)
    }
}

/// A header keeps its tokens for other units. Those of a main file, which may be huge, are not kept.
pub(super) enum Written {
    Shared(Arc<[Token]>),
    Own(Vec<Token>),
}

impl Written {
    pub fn all(&self) -> &[Token] {
        match self {
            Written::Shared(tokens) => tokens,
            Written::Own(tokens) => tokens,
        }
    }

    pub fn get(&self, at: usize) -> Option<&Token> {
        self.all().get(at)
    }
}

pub(super) struct Conditional {
    pub taken: bool,
    /// Its condition names `_OPENMP`.
    pub on_openmp: bool,
    /// Why another build may take another of its groups, or of those around it.
    pub variance: Option<Variance>,
}

pub(super) enum Pending {
    Token(Token),
    EndOf(Ustr),
}

pub(super) struct Preprocessor<'a> {
    pub files: &'a dyn Files,
    pub options: &'a Options,
    /// The text is a compiler's `-E` output: nothing is expanded again.
    pub expanded_already: bool,
    pub out: Preprocessed,
    pub ids: HashMap<PathBuf, FileId>,
    pub open: Vec<OpenFile>,
    pub once: HashSet<PathBuf>,
    pub saved_macros: UstrMap<Vec<Option<Arc<Macro>>>>,
    pub expanding: UstrSet,
    pub pending: Vec<Pending>,
    /// How many macro arguments or directive lines are being expanded apart from the file.
    pub isolation: usize,
    pub waiting_pragmas: Vec<Pragma>,
    /// The variance of the text that was left out since the last token.
    pub skipped_variance: Option<Variance>,
    /// One of the project's own headers was not found.
    pub lacks_header: bool,
    pub counter: u32,
    /// Tokens that may still be read or produced, which bounds runaway macros and includes.
    pub budget: usize,
    /// The limit that was passed, if it is not the budget.
    pub refusal: Option<String>,
}
