//! An open document: its text, its version, and the analysis of that version.

use std::sync::Arc;

use parlens_syntax::SourceFile;
use tokio::sync::watch;
use tower_lsp::lsp_types as lsp;

use super::convert::{self, Encoding};
use super::results::Analysed;

pub(super) struct Document {
    pub version: i32,
    pub file: Arc<SourceFile>,
    /// The bytes that the user was last seen looking at. Their postponed loops go first.
    pub in_sight: std::ops::Range<usize>,
    /// Empty from an edit until the worker has caught up.
    pub result: watch::Sender<Option<Arc<Analysed>>>,
}

impl Document {
    pub fn new(uri: &lsp::Url, version: i32, text: String) -> Document {
        // A buffer that was never saved has no path, and gets one at which no file is.
        let path = convert::path(uri)
            .unwrap_or_else(|| format!("/<{}>/{}.c", uri.scheme(), uri.path().replace('/', "-")).into());
        Document { version, file: SourceFile::new(path, text), in_sight: 0..0, result: watch::Sender::new(None) }
    }

    /// Applies the changes, and gives the analysis that they outdate.
    pub fn change(
        &mut self,
        version: i32,
        changes: Vec<lsp::TextDocumentContentChangeEvent>,
        encoding: Encoding,
    ) -> Option<Arc<Analysed>> {
        for change in changes {
            let old = &self.file;
            let (start, end) = change.range.map_or((0, old.text.len()), |range| {
                (encoding.offset(old, range.start), encoding.offset(old, range.end))
            });
            self.file = SourceFile::new(
                &old.path,
                [&old.text[..start.min(end)], change.text.as_bytes(), &old.text[end.max(start)..]].concat(),
            );
        }
        self.version = version;
        self.result.send_replace(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, encoding: Encoding, (line, from, to): (u32, u32, u32)) -> String {
        let mut document = Document::new(&"file:///a.c".parse().unwrap(), 1, text.into());
        let range = Some(lsp::Range::new(lsp::Position::new(line, from), lsp::Position::new(line, to)));
        document.change(
            2,
            vec![lsp::TextDocumentContentChangeEvent { range, range_length: None, text: "X".into() }],
            encoding,
        );
        String::from_utf8(document.file.text.clone()).unwrap()
    }

    #[test]
    fn an_edit_splits_no_character_and_no_line_end() {
        assert_eq!(edited("😀ab", Encoding::Utf16, (0, 2, 3)), "😀Xb");
        assert_eq!(edited("😀ab", Encoding::Utf8, (0, 4, 5)), "😀Xb");
        assert_eq!(edited("😀ab", Encoding::Utf16, (0, 1, 1)), "X😀ab");
        assert_eq!(edited("a\r\nb", Encoding::Utf16, (0, 9, 9)), "aX\r\nb");
        assert_eq!(edited("a\r\nb", Encoding::Utf16, (7, 0, 0)), "a\r\nbX");
    }
}
