//! New text in place of a whole loop, made of new lines and of parts of the old text.

use parlens_syntax::{Span, TokenRange, Unit};

use super::edit::{self, layout, line_break};
use super::fix::Edit;
use super::layout::Layout;
use crate::facts::source_text::{has_directives, skipped_code};

/// Old text, with what goes before and after it on its lines.
#[derive(Clone)]
pub(crate) struct Old {
    pub span: Span,
    pub around: [String; 2],
}

#[derive(Clone)]
pub(crate) enum Part {
    New(String),
    Old(Old),
    /// A comment that ends the line before.
    Trailing(Span),
    /// The lines before the loop that runs on threads, which end with its pragma, and those after it.
    Before,
    After,
}

impl Part {
    pub fn lines(lines: impl IntoIterator<Item = impl Into<String>>) -> impl Iterator<Item = Part> {
        lines.into_iter().map(|line| Part::New(line.into()))
    }

    pub fn old(span: Span, before: &str, after: &str) -> Part {
        Part::Old(Old { span, around: [before.into(), after.into()] })
    }
}

/// Whether all of a loop's text is code that can be moved, or comments.
pub(crate) fn is_movable(unit: &Unit, tokens: TokenRange) -> bool {
    let is_spliced =
        |span| unit.source(span).split(|&byte| byte == b'\n').any(|line| line.trim_ascii_end().ends_with(b"\\"));
    unit.exact_span(tokens).is_some_and(|span| !is_spliced(span))
        && unit.pragmas_within(TokenRange { start: tokens.start + 1, ..tokens }).is_empty()
        && !has_directives(unit, tokens)
}

/// The comments in text that holds no string, as parts. `None` if a macro there gives nothing, since other flags may differ.
pub(crate) fn comments(unit: &Unit, gap: Span, tokens: TokenRange, mut trails: bool) -> Option<Vec<Part>> {
    (tokens.start..=tokens.end).all(|token| skipped_code(unit, token).is_empty()).then_some(())?;
    let (text, mut at, mut parts) = (unit.source(gap), 0, Vec::new());
    while let Some(rest) = text.get(at..).filter(|rest| !rest.is_empty()) {
        let length = match rest {
            [b'/', b'/', ..] => rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len()),
            [b'/', b'*', inner @ ..] => inner.windows(2).position(|pair| pair == b"*/")? + 4,
            _ => {
                (trails, at) = (trails && rest[0] != b'\n', at + 1);
                continue;
            }
        };
        let span = Span { start: gap.start + at as u32, end: gap.start + (at + length) as u32, ..gap };
        parts.push(if trails { Part::Trailing(span) } else { Part::old(span, "", "") });
        at += length;
    }
    Some(parts)
}

/// The lines of old text, less the indentation of the first, with the edits in it made and taken from `edits`.
fn copied(unit: &Unit, Old { span, around }: &Old, edits: &mut Vec<Edit>) -> Vec<Vec<u8>> {
    let file = unit.file(span.file);
    let blanks = file.text[..span.start as usize].iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    let (mut at, mut text) = (span.start as usize - blanks, Vec::new());
    let bytes = at..span.end as usize;
    let is_inside = |edit: &mut Edit| {
        edit.location.file.path == file.path
            && bytes.start <= edit.location.bytes.start
            && edit.location.bytes.end <= bytes.end
    };
    for edit in Vec::from_iter(edits.extract_if(.., is_inside)) {
        text.extend(file.text[at..edit.location.bytes.start].iter().chain(&edit.text));
        at = edit.location.bytes.end;
    }
    text.extend(&file.text[at..bytes.end]);
    let (text, indent) =
        ([around[0].as_bytes(), text.trim_ascii(), around[1].as_bytes()].concat(), layout(file, span.start).0);
    text.split(|&byte| byte == b'\n')
        .map(|line| line.strip_prefix(indent).unwrap_or(line).trim_ascii_end().to_vec())
        .collect()
}

/// Replaces a loop by its frame. The `edits` within the loop become part of that.
pub(crate) fn replace(
    unit: &Unit,
    tokens: TokenRange,
    frame: &[Part],
    around: [&[String]; 2],
    edits: &mut Vec<Edit>,
) -> Option<()> {
    let (layout, mut depth, mut lines) = (Layout::at(unit, tokens.start), 0, Vec::<Vec<u8>>::new());
    *edits = edit::ordered(std::mem::take(edits))?;
    for part in frame {
        let new = match part {
            Part::New(line) => std::slice::from_ref(line),
            Part::Before => around[0],
            Part::After => around[1],
            Part::Trailing(span) => {
                lines.last_mut()?.extend([b" ", unit.source(*span)].concat());
                continue;
            }
            Part::Old(old) => {
                let indent = |line: Vec<u8>| {
                    if line.is_empty() { line } else { [layout.step.repeat(depth).into_bytes(), line].concat() }
                };
                lines.extend(copied(unit, old, edits).into_iter().map(indent));
                continue;
            }
        };
        lines.extend(new.iter().flat_map(|line| layout.line(line, &mut depth)).map(String::into_bytes));
    }
    let (next, mut text) = (line_break(unit, tokens.start), Vec::new());
    for (at, line) in lines.iter().enumerate() {
        let between = if line.is_empty() { next.trim_end_matches([' ', '\t']) } else { &next };
        text.extend(between.bytes().filter(|_| at > 0).chain(line.iter().copied()));
    }
    let whole = edit::replacement(unit, unit.exact_span(tokens)?, text);
    let is_inside = |edit: &Edit| {
        edit.location.file.path == whole.location.file.path && whole.location.bytes.contains(&edit.location.bytes.start)
    };
    (!edits.iter().any(is_inside)).then(|| edits.push(whole))
}
