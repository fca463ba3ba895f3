//! Ranges of bytes and of tokens, by which every later layer says where something is.

/// A file within one [`crate::Unit`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub(crate) u32);

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The smallest span that holds both, or `self` if they lie in different files.
    #[must_use]
    pub fn cover(self, other: Span) -> Span {
        if self.file != other.file {
            return self;
        }
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn bytes(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A range of a unit's tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TokenRange {
    pub start: u32,
    pub end: u32,
}

impl TokenRange {
    pub fn new(start: u32, end: u32) -> TokenRange {
        TokenRange { start, end }
    }

    pub fn single(token: u32) -> TokenRange {
        TokenRange { start: token, end: token + 1 }
    }

    pub fn contains(self, token: u32) -> bool {
        self.start <= token && token < self.end
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_covers_only_within_its_file() {
        let span = |file, start, end| Span { file: FileId(file), start, end };
        assert_eq!(span(0, 5, 9).cover(span(0, 1, 3)), span(0, 1, 9));
        assert_eq!(span(0, 5, 9).cover(span(1, 1, 3)), span(0, 5, 9));
    }
}
