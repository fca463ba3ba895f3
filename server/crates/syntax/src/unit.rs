//! A translation unit: its files, tokens, pragmas and IR, and the way back from tokens to text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ustr::UstrSet;

use crate::dialect::Dialect;
use crate::ir::{Function, Variable, VariableId};
use crate::lex::{Origin, Token};
use crate::preprocess::{self, Options, Pragma, Preprocessed, Problem};
use crate::revision::Revisable;
use crate::source::{Files, SourceFile};
use crate::span::{FileId, Span, TokenRange};
use crate::types::Record;

pub struct Unit {
    /// The main file comes first.
    pub files: Vec<Arc<SourceFile>>,
    pub tokens: Vec<Token>,
    pub pragmas: Vec<Pragma>,
    pub problems: Vec<Problem>,
    /// The tokens before which code was skipped that a build with OpenMP would compile.
    pub openmp_only: Vec<u32>,
    pub variables: Vec<Variable>,
    /// The functions defined outside system headers.
    pub functions: Vec<Function>,
    pub records: Vec<Record>,
    /// The functions that system headers declare and this unit names.
    pub system_functions: UstrSet,
    /// The functions that its expressions name, or named before a revision.
    pub named_functions: UstrSet,
    /// The places at which a header was sought that was found nowhere.
    pub absent: Vec<PathBuf>,
    pub dialect: Dialect,
    is_system: Vec<bool>,
    /// How it was read, but for the prelude, which is its second file. `None` for a compiler's own output.
    options: Option<Box<Options>>,
    pub(crate) revisable: Revisable,
    pub(crate) forks: std::sync::OnceLock<Vec<Vec<crate::tree::Stmt>>>,
}

impl Unit {
    /// Preprocesses and reads a source file.
    pub fn parse(main: Arc<SourceFile>, options: &Options, files: &dyn Files) -> Unit {
        let Options { quote_folders, folders, system_folders, intrinsics, .. } = options.clone();
        let kept = Options { prelude: String::new(), quote_folders, folders, system_folders, intrinsics };
        Unit { options: Some(kept.into()), ..Unit::lower(preprocess::preprocess(main, options, files)) }
    }

    /// Reads it again in the same way, from these files.
    #[must_use]
    pub fn reread(&self, files: &dyn Files) -> Unit {
        let main = files.read(self.path()).unwrap_or_else(|| self.files[0].clone());
        let Some(options) = &self.options else { return Unit::parse_preprocessed(main) };
        let prelude =
            self.files.get(1).map(|file| String::from_utf8_lossy(&file.text).into_owned()).unwrap_or_default();
        Unit::parse(main, &Options { prelude, ..Options::clone(options) }, files)
    }

    /// Reads a compiler's `-E` output. All spans lie in that one text.
    pub fn parse_preprocessed(text: Arc<SourceFile>) -> Unit {
        Unit::lower(preprocess::lift(text))
    }

    fn lower(preprocessed: Preprocessed) -> Unit {
        let Preprocessed {
            files,
            is_system,
            mut tokens,
            pragmas,
            problems,
            openmp_only,
            absent,
            macros,
            skipped,
            rigid,
        } = preprocessed;
        tokens.shrink_to_fit();
        let dialect = Dialect::of(&tokens, &pragmas);
        let lowered = crate::lower::lower(&tokens, &pragmas, &dialect);
        let crate::lower::Lowered { variables, functions, records, system_functions, named_functions, history } =
            lowered;
        let revisable = Revisable::new(macros, skipped, history, rigid);
        Unit {
            files,
            tokens,
            pragmas,
            problems,
            openmp_only,
            variables,
            functions,
            records,
            system_functions,
            named_functions,
            absent,
            dialect,
            is_system,
            options: None,
            revisable,
            forks: Default::default(),
        }
    }

    /// It passed a limit, which its only problem names, and nothing of it was read.
    pub fn is_refused(&self) -> bool {
        self.tokens.is_empty() && matches!(&self.problems[..], [only] if only.span == Span::default())
    }

    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    pub fn file(&self, id: FileId) -> &Arc<SourceFile> {
        &self.files[id.0 as usize]
    }

    /// The files that are, or are not, system headers. A [compacted](Unit::compacted) unit lacks most of their tokens.
    pub fn files_where_system(&self, is_system: bool) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.files.iter().zip(&self.is_system).filter(move |file| *file.1 == is_system).map(|file| file.0)
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    /// Treats a variable as one that more than its name can reach, as when threads share it.
    pub fn expose(&mut self, id: VariableId) {
        self.variables[id.0 as usize].address_taken = true;
    }

    pub fn record(&self, id: crate::types::RecordId) -> &Record {
        &self.records[id.0 as usize]
    }

    pub fn variable_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.variables.len() as u32).map(VariableId)
    }

    pub fn token(&self, index: u32) -> &Token {
        &self.tokens[(index as usize).min(self.tokens.len() - 1)]
    }

    pub fn slice(&self, range: TokenRange) -> &[Token] {
        self.tokens.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// Whether two ranges hold the same words.
    pub fn is_spelled_alike(&self, first: TokenRange, second: TokenRange) -> bool {
        let words = |range| self.slice(range).iter().map(|token| token.text);
        words(first).eq(words(second))
    }

    /// The first word of `text` that a macro would replace, if the text were written before this token.
    pub fn macro_in(&self, text: &str, token: u32) -> Option<ustr::Ustr> {
        let is_between = |character: char| character.is_ascii() && !crate::lex::is_word_byte(character as u8);
        let mut rest = text;
        text.split_inclusive(is_between).find_map(|piece| {
            let word = piece.trim_end_matches(is_between);
            let is_called = rest[word.len()..].trim_start().starts_with('(');
            rest = &rest[piece.len()..];
            let name = Some(word).filter(|word| !word.is_empty()).and_then(ustr::Ustr::from_existing)?;
            self.revisable.macros.replace(name, is_called, token).then_some(name)
        })
    }

    /// Whether a macro has one and the same definition at two tokens.
    pub fn has_same_macro(&self, name: ustr::Ustr, tokens: [u32; 2]) -> bool {
        self.revisable.macros.is_same(name, tokens)
    }

    /// What is written between a token and the one before it: directives, skipped code and empty macros.
    pub fn unread_before(&self, token: u32) -> Vec<Token> {
        let (previous, own) = (self.token(token.saturating_sub(1)).expansion, self.token(token).expansion);
        let start = if previous.file == own.file { previous.end } else { own.start };
        let gap = self.source(Span { start, end: own.start, ..own });
        if gap.trim_ascii().is_empty() { Vec::new() } else { crate::lex::lex(gap) }
    }

    /// The pragmas that stand directly before a token.
    pub fn pragmas_before(&self, token: u32) -> &[Pragma] {
        self.pragmas_within(TokenRange::single(token))
    }

    /// The pragmas that stand directly before any of these tokens.
    pub fn pragmas_within(&self, range: TokenRange) -> &[Pragma] {
        let first = self.pragmas.partition_point(|pragma| pragma.before < range.start);
        let end = self.pragmas.partition_point(|pragma| pragma.before < range.end);
        &self.pragmas[first..end.max(first)]
    }

    /// The source text that gives these tokens, widened to whole macro calls where it must be.
    pub fn span(&self, range: TokenRange) -> Span {
        let (first, last) = (self.token(range.start), self.token(range.end.saturating_sub(1).max(range.start)));
        let in_one_argument = first.expansion == last.expansion
            && first.span.start <= last.span.start
            && (first.origin, last.origin) == (Origin::MacroArgument, Origin::MacroArgument)
            && self
                .slice(range)
                .iter()
                .all(|token| first.span.start <= token.span.start && token.span.end <= last.span.end);
        if in_one_argument { first.span.cover(last.span) } else { first.expansion.cover(last.expansion) }
    }

    /// The source text that gives exactly these tokens and no others, so that it may be edited.
    pub fn exact_span(&self, range: TokenRange) -> Option<Span> {
        let tokens = self.slice(range);
        let (first, last) = (tokens.first()?.expansion, tokens.last()?.expansion);
        let before = range.start.checked_sub(1).map(|index| self.token(index).expansion);
        let after = self.tokens.get(range.end as usize).map(|token| token.expansion);
        let overlaps =
            |a: Option<Span>, b: Span| a.is_some_and(|a| a.file == b.file && a.start < b.end && b.start < a.end);
        (first.file == last.file && !overlaps(before, first) && !overlaps(after, last)).then(|| first.cover(last))
    }

    pub fn source(&self, span: Span) -> &[u8] {
        self.file(span.file).text.get(span.bytes()).unwrap_or_default()
    }

    /// These tokens as the user wrote them, on one line, for a message.
    pub fn text(&self, range: TokenRange) -> String {
        let span = self.span(range);
        let written = self.exact_span(range).is_some() || span != self.token(range.start).expansion;
        let spelled;
        let tokens = if written {
            spelled = crate::lex::lex(self.source(span));
            &spelled[..]
        } else {
            self.slice(range)
        };
        crate::lex::spell(tokens)
    }
}
