//! Between the analysis's bytes and paths and the protocol's positions and URIs. No other file
//! counts columns.

use std::path::PathBuf;

use parlens_analysis::Location;
use parlens_syntax::SourceFile;
use tower_lsp::lsp_types as lsp;

/// The unit in which the client counts columns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

pub(super) fn path(uri: &lsp::Url) -> Option<PathBuf> {
    parlens_driver::absolute(&uri.to_file_path().ok()?).ok()
}

/// A line's text. The first holds a byte-order mark if the client sent one, since it counts that.
fn line(file: &SourceFile, line: u32) -> (usize, std::borrow::Cow<'_, str>) {
    let bytes = file.line_range(line.saturating_add(1));
    let start = if line == 0 { 0 } else { bytes.start };
    (start, String::from_utf8_lossy(&file.text[start..bytes.end]))
}

impl Encoding {
    pub fn negotiate(offered: &[lsp::PositionEncodingKind]) -> Encoding {
        if offered.contains(&lsp::PositionEncodingKind::UTF8) { Encoding::Utf8 } else { Encoding::Utf16 }
    }

    pub fn kind(self) -> lsp::PositionEncodingKind {
        if self == Encoding::Utf8 { lsp::PositionEncodingKind::UTF8 } else { lsp::PositionEncodingKind::UTF16 }
    }

    fn width(self, character: char) -> u32 {
        (if self == Encoding::Utf8 { character.len_utf8() } else { character.len_utf16() }) as u32
    }

    /// The byte at a position. One inside a character or past its line moves back.
    pub fn offset(self, file: &SourceFile, position: lsp::Position) -> usize {
        let ((start, text), mut column) = (line(file, position.line), 0);
        let past = text.char_indices().find(|&(_, character)| {
            column += self.width(character);
            column > position.character
        });
        start + past.map_or(text.len(), |(at, _)| at)
    }

    pub fn position(self, file: &SourceFile, offset: usize) -> lsp::Position {
        let number = file.line(offset as u32) - 1;
        let (start, text) = line(file, number);
        let before = text.char_indices().take_while(|&(at, _)| start + at < offset);
        lsp::Position::new(number, before.map(|(_, character)| self.width(character)).sum())
    }

    pub fn range(self, location: &Location) -> lsp::Range {
        lsp::Range::new(
            self.position(&location.file, location.bytes.start),
            self.position(&location.file, location.bytes.end),
        )
    }
}
