//! What the worker hands to requests: the findings of one document, or of a whole program.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parlens_analysis::proposed::{Findings, LoopFinding, TransactionFinding};
use parlens_analysis::{Admitted, Location};
use parlens_driver::Project;
use parlens_profile::TransactionCounts;
use parlens_syntax::SourceFile;
use tower_lsp::lsp_types as lsp;

use super::convert::Encoding;

/// What `parlens tune` counted of the transactions, with absolute paths.
#[derive(Default)]
pub(super) struct Counts(Vec<TransactionCounts>);

impl Counts {
    pub fn stored(project: &Project) -> Counts {
        let placed =
            |counts: &TransactionCounts| TransactionCounts { file: project.root.join(&counts.file), ..*counts };
        Counts(project.transaction_counts().iter().map(placed).collect())
    }

    pub fn of(&self, found: &TransactionFinding) -> Option<&TransactionCounts> {
        self.0.iter().find(|counts| counts.file == found.begin.file.path && counts.line == found.begin.start().line)
    }
}

/// The findings for one version of a document.
pub(super) struct Analysed {
    pub uri: lsp::Url,
    pub version: i32,
    /// The state of all open documents that it was read with.
    pub edition: u64,
    pub file: Arc<SourceFile>,
    pub encoding: Encoding,
    pub findings: Findings,
    pub counts: Counts,
    /// Where the loops start that have not been judged yet, in order.
    pub postponed: Vec<usize>,
    /// The edits that were asked for, and have passed the gate.
    pub admitted: tokio::sync::Mutex<Admitted>,
}

impl Analysed {
    /// The client knows its own document only by the URI that it sent.
    pub fn location(&self, place: &Location) -> Option<lsp::Location> {
        let path = &place.file.path;
        let uri = if *path == self.file.path { self.uri.clone() } else { lsp::Url::from_file_path(path).ok()? };
        Some(lsp::Location::new(uri, self.encoding.range(place)))
    }

    pub fn is_postponed(&self, found: &LoopFinding) -> bool {
        self.postponed.binary_search(&found.location.bytes.start).is_ok()
    }
}

/// The findings for the profiled files of a project, and its open ones.
pub(super) struct Survey {
    pub findings: Findings,
    pub counts: Counts,
    pub encoding: Encoding,
    pub is_profiled: bool,
    /// The C files of the programs that were profiled before the latest.
    pub earlier: HashSet<PathBuf>,
    pub open: Vec<Snapshot>,
    /// The files that it was asked for.
    pub files: Vec<PathBuf>,
}

impl Survey {
    /// How the client knows a file, with the version that was analysed if it is open.
    pub fn target(&self, path: &Path) -> Option<lsp::OptionalVersionedTextDocumentIdentifier> {
        Some(match self.open.iter().find(|open| open.file.path == path) {
            Some(open) => lsp::OptionalVersionedTextDocumentIdentifier::new(open.uri.clone(), open.version),
            None => lsp::OptionalVersionedTextDocumentIdentifier {
                uri: lsp::Url::from_file_path(path).ok()?,
                version: None,
            },
        })
    }
}

/// An open document as it was when the worker took up its events.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub uri: lsp::Url,
    pub version: i32,
    pub edition: u64,
    pub file: Arc<SourceFile>,
    pub root: PathBuf,
    pub edited: bool,
    pub in_sight: Range<usize>,
}
