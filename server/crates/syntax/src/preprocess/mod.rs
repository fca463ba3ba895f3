//! The C preprocessor, in process: directives and includes.
//!
//! Every token keeps its place in the user's text, and pragmas are lifted out of the token stream.
//! A missing header or a bad directive is recorded as a [`Problem`], and the work goes on.

pub(crate) mod again;
mod condition;
mod expand;
mod intrinsic;
mod macros;
mod prefix;
mod state;
mod variance;

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ustr::{Ustr, UstrMap, UstrSet};

use crate::lex::{MOST_TOKENS, Token, TokenKind, lex};
use crate::mark::{Mark, Variance};
use crate::source::{Files, SourceFile};
use crate::span::{FileId, Span};
use macros::Macro;
pub(crate) use macros::Macros;
pub(crate) use state::Preprocessed;
use state::{Conditional, OpenFile, Pending, Preprocessor, RESULT_LIMIT, TOKEN_LIMIT, Written};
pub use state::{Options, Pragma, Problem};

const INCLUDE_DEPTH_LIMIT: usize = 200;

pub(crate) fn preprocess(main: Arc<SourceFile>, options: &Options, files: &dyn Files) -> Preprocessed {
    let watched = prefix::Watched { files, sought: Default::default() };
    let mut preprocessor = Preprocessor::new(options, &watched);
    preprocessor.enter(main.clone(), false, 0);
    let Some(mut rest) = preprocessor.open.pop().filter(|_| preprocessor.budget > 0) else { return preprocessor.run() };
    let (lines, names) = prefix::leading(&main.path, rest.tokens.all());
    let known = preprocessor.resume(&names, &watched).unwrap_or_else(|| {
        preprocessor.enter(SourceFile::new("<command line>", options.prelude.as_bytes()), false, 0);
        preprocessor.drain();
        preprocessor.remember(&[], &watched);
        0
    });
    for (at, line) in lines.iter().enumerate().skip(known) {
        preprocessor.open.push(OpenFile { tokens: Written::Own(line.to_vec()), conditionals: Vec::new(), ..rest });
        preprocessor.drain();

        if line[2].is("<") || at + 1 == lines.len() {
            preprocessor.remember(&names[..=at], &watched);
        }
    }
    rest.at = lines.iter().map(|line| line.len()).sum();
    preprocessor.open.push(rest);
    preprocessor.run()
}

/// Reads a compiler's `-E` output, of which only pragmas and line markers need lifting.
pub(crate) fn lift(main: Arc<SourceFile>) -> Preprocessed {
    let (options, files) = (Options::default(), Vec::new());
    let mut preprocessor = Preprocessor::new(&options, &files);
    preprocessor.expanded_already = true;
    preprocessor.enter(main, false, 0);
    preprocessor.run()
}

/// Removes `.` and `..` from a path without asking the file system.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            part => tidied.push(part),
        }
    }
    tidied
}

fn unquote(text: &str) -> &str {
    let inner = text.split_once('"').map_or(text, |(_, rest)| rest);
    inner.strip_suffix('"').unwrap_or(inner)
}

impl<'a> Preprocessor<'a> {
    fn new(options: &'a Options, files: &'a dyn Files) -> Self {
        Preprocessor {
            files,
            options,
            expanded_already: false,
            out: Preprocessed::default(),
            ids: HashMap::new(),
            open: Vec::new(),
            once: HashSet::new(),
            saved_macros: UstrMap::default(),
            expanding: UstrSet::default(),
            pending: Vec::new(),
            isolation: 0,
            waiting_pragmas: Vec::new(),
            skipped_variance: None,
            lacks_header: false,
            counter: 0,
            budget: TOKEN_LIMIT,
            refusal: None,
        }
    }

    /// Reads to the end of the open files.
    fn drain(&mut self) {
        while let Some(token) = self.next_expanded() {
            if token.kind == TokenKind::Pragma {
                let waiting = token.text.parse().ok().and_then(|index: usize| self.waiting_pragmas.get(index));
                if let Some(pragma) = waiting.cloned() {
                    self.record_pragma(pragma);
                }
            } else if token.is("_Pragma") {
                self.pragma_operator(token);
            } else if self.out.tokens.len() == RESULT_LIMIT {
                self.refuse(format!("the file expands to more than {RESULT_LIMIT} tokens"));
            } else {
                self.out.tokens.push(Token { mark: token.mark.after(self.skipped_variance.take()), ..token });
            }
        }
    }

    fn run(mut self) -> Preprocessed {
        self.drain();
        if self.budget == 0 {
            self.out.tokens.clear();
            self.out.pragmas.clear();
            self.out.problems.clear();
            let why =
                self.refusal.take().unwrap_or(format!("the file expands to more than {TOKEN_LIMIT} tokens on the way"));
            self.problem(Span::default(), format!("{why}, so none of it is read"));
        }
        self.out
    }

    fn refuse(&mut self, why: String) {
        self.budget = 0;
        self.refusal.get_or_insert(why);
    }

    fn problem(&mut self, span: Span, message: String) {
        self.out.problems.push(Problem { span, message });
    }

    fn enter(&mut self, file: Arc<SourceFile>, system: bool, next_folder: usize) {
        let id = *self.ids.entry(file.path.clone()).or_insert_with(|| {
            self.out.files.push(file.clone());
            self.out.is_system.push(system);
            FileId(self.out.files.len() as u32 - 1)
        });
        self.out.rigid |= id == FileId::default() && !self.open.is_empty();
        let tokens = if self.open.is_empty() { Written::Own(lex(&file.text)) } else { Written::Shared(file.tokens()) };
        if tokens.get(MOST_TOKENS - 1).is_some() {
            self.refuse(format!("{} has {MOST_TOKENS} tokens or more", file.path.display()));
        }
        let inherited = self.variance().filter(|_| !system);
        self.open.push(OpenFile { id, tokens, at: 0, system, next_folder, conditionals: Vec::new(), inherited });
    }

    /// The next token of the innermost file if `wanted`, without leaving that file.
    fn take_from_file(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<Token> {
        let file = self.open.last_mut()?;
        let mut token = *file.tokens.get(file.at).filter(|token| wanted(token))?;
        file.at += 1;
        token.span.file = file.id;
        token.expansion.file = file.id;
        token.system = file.system;
        // Code that a header could switch off is no worse for it. The macros that it defines are followed.
        token.mark = Mark::own(file.variance().filter(|&variance| variance != Variance::MissingHeader));
        self.budget = self.budget.saturating_sub(1);
        Some(token)
    }

    fn rest_of_line(&mut self) -> Vec<Token> {
        std::iter::from_fn(|| self.take_from_file(|token| !token.starts_line)).collect()
    }

    fn next_from_files(&mut self) -> Option<Token> {
        while self.budget > 0 {
            match self.take_from_file(|_| true) {
                None => drop(self.open.pop()?),
                Some(hash) if hash.starts_line && hash.is("#") => {
                    let line = self.rest_of_line();
                    if let Some(marker) = self.directive(hash, &line) {
                        return Some(marker);
                    }
                }
                token => return token,
            }
        }
        None
    }

    /// Obeys a directive. A pragma gives a marker, which keeps its place among macro arguments.
    fn directive(&mut self, hash: Token, line: &[Token]) -> Option<Token> {
        let (name, rest) = line.split_first()?;
        let span = hash.span.cover(line.last()?.span);
        match name.text.as_str() {
            "pragma" => return self.pragma_directive(hash, rest, span),
            _ if name.kind == TokenKind::Number && self.expanded_already => {
                self.open.last_mut()?.system = rest.iter().any(|flag| flag.is("3"));
            }
            _ if self.expanded_already => {}
            "define" => match Macro::parse(rest) {
                Some((name, definition)) => self.define(name, Some(Arc::new(definition))),
                None => self.problem(span, "this #define is malformed".into()),
            },
            "undef" => self.define(rest.first()?.text, None),
            "include" | "import" => self.include(rest, span, false),
            "include_next" => self.include(rest, span, true),
            "if" | "ifdef" | "ifndef" => {
                let on_openmp = rest.iter().any(|token| token.is("_OPENMP"));
                let taken = self.holds(name.text.as_str(), rest);
                let variance = self.variance_of(name.text.as_str(), rest, taken).or(self.variance());
                self.open.last_mut()?.conditionals.push(Conditional { taken, on_openmp, variance });
                if !taken {
                    self.skip_groups();
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" if !self.open.last()?.conditionals.is_empty() => {
                self.skip_groups()
            }
            "endif" => drop(self.open.last_mut()?.conditionals.pop()),
            "error" => self.problem(span, format!("#error {}", crate::lex::spell(rest))),
            _ => {}
        }
        None
    }

    fn holds(&mut self, directive: &str, rest: &[Token]) -> bool {
        let defined = rest.first().is_some_and(|name| self.is_defined(name.text));
        match directive {
            "ifdef" | "elifdef" => defined,
            "ifndef" | "elifndef" => !defined,
            "else" => true,
            _ => self.condition(rest),
        }
    }

    /// Skips to the first group of the innermost conditional that applies, or past its `#endif`.
    fn skip_groups(&mut self) {
        let Some(mut conditional) = self.open.last_mut().and_then(|file| file.conditionals.pop()) else { return };
        let (mut depth, pragmas) = (0, self.out.pragmas.len());
        while let Some(token) = self.take_from_file(|_| true) {
            let before = self.out.tokens.len() as u32;
            if !(token.starts_line && token.is("#")) {
                // A pragma before this code is not meant for what follows the group.
                self.out.pragmas.truncate(pragmas);
                if conditional.on_openmp && self.out.openmp_only.last() != Some(&before) {
                    self.out.openmp_only.push(before);
                }
                self.skipped_variance = self.skipped_variance.or(conditional.variance);
                continue;
            }
            if token.span.file == FileId::default() && !conditional.on_openmp {
                self.out.skipped.push(token.span.start);
            }
            let line = self.rest_of_line();
            let Some((name, rest)) = line.split_first() else { continue };
            match name.text.as_str() {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth == 0 => return,
                "endif" => depth -= 1,
                directive @ ("elif" | "elifdef" | "elifndef" | "else") if depth == 0 => {
                    conditional.on_openmp |= rest.iter().any(|token| token.is("_OPENMP"));
                    if conditional.taken {
                        continue;
                    }
                    conditional.taken = self.holds(directive, rest);
                    conditional.variance =
                        conditional.variance.or(self.variance_of(directive, rest, conditional.taken));
                    if conditional.taken {
                        if let Some(file) = self.open.last_mut() {
                            file.conditionals.push(conditional);
                        }
                        return;
                    }
                }
                "define" | "undef" if conditional.variance.is_some() && !rest.is_empty() => {
                    let definition = self.out.macros.get(&rest[0].text).cloned();
                    self.define_under(rest[0].text, definition, conditional.variance);
                }
                // `#ifdef _OPENMP` around a pragma only keeps other compilers quiet.
                "pragma"
                    if conditional.on_openmp
                        && depth == 0
                        && !self.is_defined("_OPENMP".into())
                        && rest.first().is_some_and(|word| word.is("omp")) =>
                {
                    let span = line.iter().fold(token.span, |span, token| span.cover(token.span));
                    self.record_pragma(Pragma { before, tokens: rest.to_vec(), span, is_directive: true });
                }
                _ => {}
            }
        }
    }

    /// The header that `tokens` name, and whether it is in quotes.
    fn header_name(&mut self, tokens: &[Token]) -> Option<(String, bool)> {
        let literal = |tokens: &[Token]| match tokens {
            [name, ..] if name.kind == TokenKind::String => Some((unquote(&name.text).to_string(), true)),
            [open, rest @ ..] if open.is("<") => {
                Some((crate::lex::spell(&rest[..rest.iter().position(|token| token.is(">"))?]), false))
            }
            _ => None,
        };
        literal(tokens).or_else(|| literal(&self.expand_apart(tokens)))
    }

    /// The header, whether it is a system header, and where a search from within it resumes.
    fn find_header(&self, name: &str, quoted: bool, next: bool) -> Option<(Arc<SourceFile>, bool, usize)> {
        let current = self.open.last()?;
        let read = |folder: &Path| {
            let path = folder.join(name);
            // The untidied path comes second for a `..` that crosses a symbolic link.
            self.files.read(&tidy(&path)).or_else(|| self.files.read(&path))
        };
        if quoted && !next {
            let beside = self.out.files[current.id.0 as usize].path.parent().and_then(read);
            if let Some(file) = beside {
                return Some((file, current.system, 0));
            }
        }
        let Options { quote_folders, folders, system_folders, .. } = self.options;
        let first = if next { current.next_folder } else { 0 }.max(if quoted { 0 } else { quote_folders.len() });
        let first_system = quote_folders.len() + folders.len();
        let mut search = quote_folders.iter().chain(folders).chain(system_folders).enumerate().skip(first);
        search.find_map(|(index, folder)| Some((read(folder)?, index >= first_system, index + 1)))
    }

    fn include(&mut self, tokens: &[Token], span: Span, next: bool) {
        let Some((name, quoted)) = self.header_name(tokens) else {
            return self.problem(span, "this #include names no file".into());
        };
        if self.open.len() > INCLUDE_DEPTH_LIMIT {
            return self.refuse(format!("includes nest more than {INCLUDE_DEPTH_LIMIT} deep at {name}"));
        }
        match self.find_header(&name, quoted, next) {
            Some((file, _, _)) if self.once.contains(&file.path) => {}
            Some((file, _, _)) if file.is_utf16() => {
                self.problem(span, format!("the header {name} is UTF-16, not UTF-8"))
            }
            Some((file, system, next_folder)) => self.enter(file, system, next_folder),
            None => {
                let Options { quote_folders, folders, system_folders, .. } = self.options;
                let beside = self.out.files[span.file.0 as usize].path.parent();
                let searched = [quote_folders, folders, system_folders].into_iter().flatten().map(PathBuf::as_path);
                let places = beside.into_iter().chain(searched).map(|folder| tidy(&folder.join(&name)));
                self.out.absent.extend(places.filter(|place| self.files.read(place).is_none()));
                // The conditions of a function that is read again would not know of it.
                (self.lacks_header, self.out.rigid) = (self.lacks_header || quoted, self.out.rigid || quoted);
                self.problem(span, format!("the header {name} was not found"));
            }
        }
    }

    fn pragma_directive(&mut self, hash: Token, tokens: &[Token], span: Span) -> Option<Token> {
        let macro_name = || tokens.get(2).map(|name| Ustr::from(unquote(&name.text)));
        match tokens.first()?.text.as_str() {
            "once" => drop(self.once.insert(self.out.files[span.file.0 as usize].path.clone())),
            "push_macro" => {
                let name = macro_name()?;
                self.saved_macros.entry(name).or_default().push(self.out.macros.get(&name).cloned());
            }
            "pop_macro" => {
                let name = macro_name()?;
                let definition = self.saved_macros.get_mut(&name)?.pop()?;
                self.define(name, definition);
            }
            _ => {
                self.waiting_pragmas.push(Pragma { before: 0, tokens: tokens.to_vec(), span, is_directive: true });
                let text = Ustr::from(&(self.waiting_pragmas.len() - 1).to_string());
                return Some(Token { kind: TokenKind::Pragma, text, ..hash });
            }
        }
        None
    }

    fn pragma_operator(&mut self, operator: Token) {
        let operands: Vec<Token> = (0..3).filter_map(|_| self.next_expanded()).collect();
        let [_, text, close] = operands[..] else { return };
        let span = operator.expansion.cover(close.expansion);
        let text = unquote(&text.text).replace("\\\"", "\"").replace("\\\\", "\\");
        let tokens = lex(text.as_bytes()).into_iter().map(|token| Token { span, expansion: span, ..token }).collect();
        self.record_pragma(Pragma { before: 0, tokens, span, is_directive: false });
    }

    fn record_pragma(&mut self, mut pragma: Pragma) {
        pragma.before = self.out.tokens.len() as u32;
        if pragma.is_openmp() {
            pragma.tokens = self.expand_apart(&pragma.tokens);
            self.out.rigid |= pragma.tokens.iter().any(|token| token.positional);
        }
        self.out.pragmas.push(pragma);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> Preprocessed {
        preprocess(
            SourceFile::new("/a.c", text),
            &Options::default(),
            &vec![SourceFile::new("/b.h", "#define B(x) x##1\n")],
        )
    }

    fn words(tokens: &[Token]) -> String {
        Vec::from_iter(tokens.iter().map(|token| token.text.as_str())).join(" ")
    }

    #[test]
    fn a_macro_is_not_expanded_within_itself_and_a_pragma_is_lifted_out() {
        let out = of("#include \"b.h\"\n#define A A + B(n)\nA;\n#pragma omp for\nend");
        assert_eq!(words(&out.tokens), "A + n1 ; end");
        assert_eq!((out.pragmas[0].before, words(&out.pragmas[0].tokens)), (4, "omp for".into()));
    }

    #[test]
    fn a_remembered_prefix_ends_with_the_header_that_it_read() {
        let read = |main: &str, header: &Arc<SourceFile>| {
            words(
                &preprocess(
                    SourceFile::new(main, "#include \"kept.h\"\nK"),
                    &Options::default(),
                    &vec![header.clone()],
                )
                .tokens,
            )
        };
        let [one, two] = ["#define K 1\nx", "#define K 2\ny"].map(|text| SourceFile::new("/p/kept.h", text));
        assert_eq!(
            [read("/p/a.c", &one), read("/p/b.c", &one), read("/p/a.c", &two), read("/q/a.c", &two)],
            ["x 1", "x 1", "y 2", "K"]
        );
    }

    #[test]
    fn a_missing_header_is_a_problem_and_the_rest_is_read() {
        let out = of("#include \"gone.h\"\nint a;");
        assert_eq!((words(&out.tokens), out.problems.len()), ("int a ;".into(), 1));
    }
}
