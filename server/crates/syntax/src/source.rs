//! Source files as bytes, and places in them.
//!
//! Text is never decoded here, so a span is a byte range whatever the file's encoding.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::lex::{self, Token};

/// Where the front end gets its files: the disk, an editor's buffers, or a test's strings.
pub trait Files {
    /// The file at `path`, or `None` if there is none.
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>>;
}

impl Files for Vec<Arc<SourceFile>> {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        self.iter().find(|file| file.path == path).cloned()
    }
}

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// One file's bytes. Its tokens are kept, so a header that many units share is lexed once.
pub struct SourceFile {
    pub path: PathBuf,
    pub text: Vec<u8>,
    line_starts: OnceLock<Vec<u32>>,
    tokens: Mutex<Option<Arc<[Token]>>>,
}

impl std::fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl SourceFile {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<Vec<u8>>) -> Arc<SourceFile> {
        Arc::new(SourceFile {
            path: path.into(),
            text: text.into(),
            line_starts: OnceLock::new(),
            tokens: Mutex::new(None),
        })
    }

    /// The file's tokens before preprocessing, directives included.
    pub fn tokens(&self) -> Arc<[Token]> {
        let mut kept = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        kept.get_or_insert_with(|| lex::lex(&self.text).into()).clone()
    }

    /// Frees the tokens until they are asked for again.
    pub fn forget_tokens(&self) {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn is_utf16(&self) -> bool {
        matches!(
            self.text[..],
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..]
        )
    }

    /// Whether it has words that only C++ has, and no `__cplusplus` to hide them from C.
    pub fn is_cplusplus(&self) -> bool {
        let declares = |words: &[Token]| match [0, 1, 2].map(|at| words[at].text.as_str()) {
            ["using", "namespace", _] | ["template", "<", "class" | "typename"] => true,
            ["namespace" | "class", _, "{"] => words[1].kind == lex::TokenKind::Word,
            _ => false,
        };
        ["namespace", "template", "class"].iter().any(|word| self.may_name(word))
            && !self.may_name("__cplusplus")
            && self.tokens().windows(3).any(|words| words[0].starts_line && declares(words))
    }

    /// Whether a word stands anywhere in the text, comments included. It is quicker than lexing.
    pub fn may_name(&self, word: &str) -> bool {
        let is_boundary =
            |at: usize| self.text.get(at).is_none_or(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
        let mut places = memchr::memmem::find_iter(&self.text, word);
        places.any(|at| is_boundary(at.wrapping_sub(1)) && is_boundary(at + word.len()))
    }

    /// The offset at which each line starts. LF, CRLF and a lone CR each end a line.
    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let text = &self.text;
            let ends_line = |&at: &usize| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n');
            let first = if text.starts_with(lex::BYTE_ORDER_MARK) { lex::BYTE_ORDER_MARK.len() as u32 } else { 0 };
            std::iter::once(first)
                .chain(memchr::memchr2_iter(b'\n', b'\r', text).filter(ends_line).map(|at| at as u32 + 1))
                .collect()
        })
    }

    /// The line that holds `offset`, from 1.
    pub fn line(&self, offset: u32) -> u32 {
        (self.line_starts().partition_point(|&start| start <= offset) as u32).max(1)
    }

    /// The bytes of a line (from 1), without its line end.
    pub fn line_range(&self, line: u32) -> std::ops::Range<usize> {
        let starts = self.line_starts();
        let start_of = |index: usize| starts.get(index).map_or(self.text.len(), |&start| start as usize);
        let start = start_of(line.saturating_sub(1) as usize);
        let mut end = start_of(line as usize);
        while end > start && matches!(self.text[end - 1], b'\n' | b'\r') {
            end -= 1;
        }
        start..end
    }

    pub fn position(&self, offset: u32) -> Position {
        let line = self.line(offset);
        let start = self.line_range(line).start;
        let before = &self.text[start..(offset as usize).clamp(start, self.text.len())];
        Position { line, column: String::from_utf8_lossy(before).chars().count() as u32 + 1 }
    }
}
