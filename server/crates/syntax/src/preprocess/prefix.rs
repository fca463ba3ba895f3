//! Remembers the preprocessor's state after the `#include` lines with which a file starts.
//!
//! Most files of a project start with the same headers, which are most of their text. A state is used again only if the
//! options are the same and every file that was sought on the way to it still is.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ustr::UstrMap;

use super::macros::Macro;
use super::state::{Options, Pragma, Preprocessed, Preprocessor};
use crate::lex::{Token, spell};
use crate::mark::Variance;
use crate::source::{Files, SourceFile};
use crate::span::FileId;

/// The states that are kept, and the tokens in all of them.
const MOST_STATES: usize = 16;
const MOST_TOKENS: usize = 120_000;

type Sought = HashMap<PathBuf, Option<Arc<SourceFile>>>;

/// Files that note what is sought in them.
pub(super) struct Watched<'f> {
    pub files: &'f dyn Files,
    pub sought: RefCell<Sought>,
}

impl Files for Watched<'_> {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let known = self.sought.borrow().get(path).cloned();
        known.unwrap_or_else(|| self.sought.borrow_mut().entry(path.into()).or_insert(self.files.read(path)).clone())
    }
}

struct Prefix {
    options: Options,
    lines: Vec<String>,
    sought: Sought,
    out: Preprocessed,
    once: HashSet<PathBuf>,
    saved_macros: UstrMap<Vec<Option<Arc<Macro>>>>,
    waiting_pragmas: Vec<Pragma>,
    skipped_variance: Option<Variance>,
    counter: u32,
    budget: usize,
}

/// The one that was used last comes first.
static KNOWN: Mutex<VecDeque<Arc<Prefix>>> = Mutex::new(VecDeque::new());

fn keep(prefix: Arc<Prefix>) {
    let (mut known, mut tokens) = (KNOWN.lock().unwrap_or_else(PoisonError::into_inner), 0);
    known.retain(|other| other.lines != prefix.lines || other.options != prefix.options);
    known.push_front(prefix);
    known.truncate(MOST_STATES);
    known.retain(|own| {
        tokens += own.out.tokens.len();
        tokens <= MOST_TOKENS
    });
}

/// The `#include` lines with which a file starts, and a name for each that does not depend on its place in the file.
pub(super) fn leading<'t>(main: &Path, tokens: &'t [Token]) -> (Vec<&'t [Token]>, Vec<String>) {
    let is_include = |line: &&[Token]| matches!(line, [hash, word, _, ..] if hash.is("#") && word.is("include"));
    let lines = Vec::from_iter(tokens.chunk_by(|_, next| !next.starts_line).take_while(is_include));
    let name = |line: &&[Token]| {
        if line[2].is("<") { spell(&line[2..]) } else { format!("{:?} {}", main.parent(), spell(&line[2..])) }
    };
    let names = lines.iter().map(name).collect();
    (lines, names)
}

impl Preprocessor<'_> {
    /// Takes up the state after as many of `lines` as are known, and tells how many those are.
    pub(super) fn resume(&mut self, lines: &[String], watched: &Watched) -> Option<usize> {
        let main = self.out.files[0].clone();
        let fits = |own: &&Arc<Prefix>| lines.starts_with(&own.lines) && own.options == *self.options;
        let mut known =
            Vec::from_iter(KNOWN.lock().unwrap_or_else(PoisonError::into_inner).iter().filter(fits).cloned());
        known.sort_by_key(|own| own.lines.len());
        let is_same = |(path, file): (&PathBuf, &Option<Arc<SourceFile>>)| {
            *path != main.path && watched.read(path).as_ref().map(Arc::as_ptr) == file.as_ref().map(Arc::as_ptr)
        };
        let prefix = known.into_iter().rfind(|own| own.sought.iter().all(is_same))?;
        self.out = prefix.out.clone();
        self.out.files[0] = main;
        self.ids = (0..).zip(&self.out.files).map(|(id, file)| (file.path.clone(), FileId(id))).collect();
        (self.once, self.saved_macros) = (prefix.once.clone(), prefix.saved_macros.clone());
        (self.waiting_pragmas, self.skipped_variance) = (prefix.waiting_pragmas.clone(), prefix.skipped_variance);
        (self.counter, self.budget) = (prefix.counter, prefix.budget);
        let count = prefix.lines.len();
        keep(prefix);
        Some(count)
    }

    /// Keeps the state after `lines`, unless it has anything of the main file.
    pub(super) fn remember(&self, lines: &[String], watched: &Watched) {
        let sought = watched.sought.borrow();
        let is_general =
            self.out.problems.is_empty() && self.budget > 0 && !sought.contains_key(&self.out.files[0].path);
        if is_general && self.out.tokens.len() <= MOST_TOKENS / 2 {
            let mut out = self.out.clone();
            out.files[0] = SourceFile::new("", "");
            keep(Arc::new(Prefix {
                options: self.options.clone(),
                lines: lines.into(),
                sought: sought.clone(),
                out,
                once: self.once.clone(),
                saved_macros: self.saved_macros.clone(),
                waiting_pragmas: self.waiting_pragmas.clone(),
                skipped_variance: self.skipped_variance,
                counter: self.counter,
                budget: self.budget,
            }));
        }
    }
}
