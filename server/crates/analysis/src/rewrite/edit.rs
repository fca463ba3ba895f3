//! Builds edits that keep a file's indentation and line ends, and touch no other byte.

use std::sync::Arc;

use parlens_syntax::ir::{Expr, Function, Stmt};
use parlens_syntax::{Origin, SourceFile, Span, TokenRange, Unit};

use super::fix::Edit;
use crate::facts::source_text::{admits_line_before, editable};
use crate::place::Location;
use crate::transactions::body::Body;
use crate::transactions::text::block_of;

pub(super) fn insertion(file: &Arc<SourceFile>, at: usize, text: Vec<u8>) -> Edit {
    Edit { location: Location { file: file.clone(), bytes: at..at }, text }
}

/// The indentation of the line that holds `offset`, and the line end that the file uses there.
pub(super) fn layout(file: &SourceFile, offset: u32) -> (&[u8], &'static [u8]) {
    let line = file.line_range(file.line(offset));
    let text = &file.text[line.clone()];
    let indent = &text[..text.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count()];
    let nearby = if line.end < file.text.len() { &file.text[line.end..] } else { &file.text[file.line_range(1).end..] };
    (indent, [&b"\r\n"[..], b"\r"].into_iter().find(|end| nearby.starts_with(end)).unwrap_or(b"\n"))
}

/// Puts `lines` on lines of their own before a token. `None` if a macro hides that place.
pub(crate) fn lines_before(unit: &Unit, token: u32, lines: &[impl AsRef<[u8]>]) -> Option<Edit> {
    admits_line_before(unit, token).then_some(())?;
    let span = unit.token(token).expansion;
    let file = unit.file(span.file);
    let ((indent, end), line) = (layout(file, span.start), file.line(span.start));
    let spliced = line > 1 && file.text[file.line_range(line - 1)].trim_ascii_end().ends_with(b"\\");
    let body = lines.iter().flat_map(|line| [indent, line.as_ref(), end].concat());
    let start = file.line_range(line).start;
    if start + indent.len() == span.start as usize && !spliced {
        return Some(insertion(file, start, body.collect()));
    }
    let blanks =
        file.text[start..span.start as usize].iter().rev().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
    let text = end.iter().copied().chain(body).chain(indent.iter().copied()).collect();
    Some(Edit {
        location: Location { file: file.clone(), bytes: span.start as usize - blanks..span.start as usize },
        text,
    })
}

/// Puts a line before the one on which a span starts, indented alike.
pub(crate) fn line_before_span(unit: &Unit, span: Span, line: &str) -> Edit {
    let file = unit.file(span.file);
    let (indent, end) = layout(file, span.start);
    insertion(file, file.line_range(file.line(span.start)).start, [indent, line.as_bytes(), end].concat())
}

/// Puts `lines` after a statement, indented as its first line is.
pub(crate) fn lines_after(unit: &Unit, statement: TokenRange, lines: &[impl AsRef<[u8]>]) -> Option<Edit> {
    let span = unit.exact_span(statement)?;
    let file = unit.file(span.file);
    let (indent, end) = layout(file, span.start);
    let line_end = file.line_range(file.line(span.end - 1)).end;
    let rest = file.text.get(span.end as usize..line_end)?.trim_ascii();
    let at = if rest.is_empty() || (rest.starts_with(b"//") && !rest.ends_with(b"\\")) {
        line_end
    } else {
        span.end as usize
    };
    Some(insertion(file, at, lines.iter().flat_map(|line| [end, indent, line.as_ref()].concat()).collect()))
}

/// As [`lines_after`] for a directive, which must have its line to itself.
pub(crate) fn directive_after(unit: &Unit, statement: TokenRange, line: &str) -> Option<Edit> {
    let mut edit = lines_after(unit, statement, &[line])?;
    let (file, at) = (&edit.location.file, edit.location.bytes.start);
    let rest = file.text[at..file.line_range(file.line(at as u32)).end.max(at)].trim_ascii();
    let is_comment =
        rest.starts_with(b"/*") && rest.ends_with(b"*/") && rest.windows(2).filter(|pair| pair == b"*/").count() == 1;
    if is_comment {
        let end = file.line_range(file.line(at as u32)).end;
        edit.location.bytes = end..end;
    } else if !rest.is_empty() {
        edit.text.extend(layout(file, at as u32).1);
    }
    Some(edit)
}

/// Puts a line first in the block that a brace opens, ahead of any other edit there.
pub(crate) fn line_after_brace(unit: &Unit, brace: u32, line: &str) -> Edit {
    let (span, next) = (unit.token(brace).span, unit.token(brace + 1).expansion);
    let file = unit.file(span.file);
    let (indent, end) = layout(file, if next.file == span.file { next.start } else { span.start });
    let rest = file.text[span.end as usize..file.line_range(file.line(span.start)).end].trim_ascii();
    let text = [end, indent, line.as_bytes(), if rest.is_empty() { &[][..] } else { end }].concat();
    insertion(file, span.end as usize, text)
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte) || !byte.is_ascii()
}

/// Replaces text, with a blank where the new text would run into a word beside it.
pub(crate) fn replacement(unit: &Unit, span: Span, text: impl Into<Vec<u8>>) -> Edit {
    let (mut text, file) = (text.into(), &unit.file(span.file).text);
    let joins = |a: Option<&u8>, b: Option<&u8>| a.is_some_and(is_word) && b.is_some_and(is_word);
    if joins(file[..span.start as usize].last(), text.first()) {
        text.insert(0, b' ');
    }
    if joins(text.last(), file.get(span.end as usize)) {
        text.push(b' ');
    }
    Edit { location: Location::of_span(unit, span), text }
}

/// Sorts edits by file and place. `None` if two overlap.
pub(crate) fn ordered(mut edits: Vec<Edit>) -> Option<Vec<Edit>> {
    edits.sort_by(|a, b| a.place().cmp(&b.place()));
    edits.dedup_by(|a, b| a.is_same(b));
    edits.windows(2).all(|pair| !pair[0].overlaps(&pair[1])).then_some(edits)
}

pub(crate) fn replace(unit: &Unit, tokens: TokenRange, text: impl Into<String>) -> Option<Edit> {
    Some(replacement(unit, editable(unit, tokens)?, text.into()))
}

/// A text with a space at each end where it would otherwise run into a word beside it, as after `else` or `return`.
pub(crate) fn parted(before: &[u8], text: String, after: &[u8]) -> String {
    let gap = |left: &[u8], right: &[u8]| {
        if left.last().is_some_and(is_word) && right.first().is_some_and(is_word) { " " } else { "" }
    };
    format!("{}{text}{}", gap(before, text.as_bytes()), gap(text.as_bytes(), after))
}

/// Changes the name in a call, which may be that of a one-argument macro such as `P_MALLOC`.
pub(crate) fn rename(unit: &Unit, call: &Expr, alias: &str, name: &str) -> Option<Edit> {
    let (first, span) = (unit.token(call.tokens.start), editable(unit, call.tokens)?);
    let rest = unit.source(span).strip_prefix(alias.as_bytes());
    let aliased = !alias.is_empty() && rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"("));
    let span = match first.origin {
        Origin::Direct => first.span,
        _ if aliased => Span { end: span.start + alias.len() as u32, ..span },
        _ => return None,
    };
    Some(replacement(unit, span, name))
}

/// Removes a statement, and its line if nothing else is on it.
pub(crate) fn remove(unit: &Unit, span: Span) -> Edit {
    let file = unit.file(span.file);
    let (first, last) = (file.line(span.start), file.line(span.end));
    let (start, end) = (file.line_range(first).start, file.line_range(last).end);
    let blank = |bytes: Option<&[u8]>| bytes.is_some_and(|bytes| bytes.trim_ascii().is_empty());
    let alone = blank(file.text.get(start..span.start as usize)) && blank(file.text.get(span.end as usize..end));
    let lines = Span { start: start as u32, end: file.line_range(last + 1).start as u32, ..span };
    replacement(unit, if alone { lines } else { span }, "")
}

/// Puts lines at file scope before a function, and before the comment that describes it.
pub(crate) fn above(unit: &Unit, function: &Function, lines: &str) -> Option<Edit> {
    let start = unit.token(function.tokens.start).expansion;
    let file = unit.file(start.file);
    let previous = file.tokens().iter().rfind(|token| token.span.end <= start.start).map(|token| token.span.end);
    let line_end = file.line_range(file.line(previous.unwrap_or(start.start))).end;
    let end = if file.text[line_end..].starts_with(b"\r\n") { "\r\n" } else { "\n" };
    let clear = |from: u32| {
        let rest = file.text.get(from as usize..line_end).map(<[u8]>::trim_ascii);
        rest.is_some_and(<[u8]>::is_empty) && line_end < start.start as usize
    };
    let (at, text) = match previous.filter(|&previous| clear(previous)) {
        Some(_) if lines.starts_with("#include") => (line_end as u32, format!("\n{lines}")),
        Some(_) => (line_end as u32, format!("\n\n{lines}")),
        None if file.position(start.start).column == 1 => (start.start, format!("{lines}\n\n")),
        None => return None,
    };
    Some(replacement(unit, Span { start: at, end: at, ..start }, text.replace('\n', end)))
}

/// Several statements as text that can stand where `stmt` does.
pub(crate) fn statements(body: &Body, stmt: &Stmt, lines: &[impl std::borrow::Borrow<str>]) -> String {
    match block_of(body, stmt) {
        None if lines.len() > 1 => format!("{{ {} }}", lines.join(" ")),
        _ if body.unit.token(stmt.tokens.start).starts_line => lines.join(&line_break(body.unit, stmt.tokens.start)),
        _ => lines.join(" "),
    }
}

/// The line end and the indentation of the line that holds a token.
pub(crate) fn line_break(unit: &Unit, token: u32) -> String {
    let span = unit.token(token).expansion;
    let (indent, end) = layout(unit.file(span.file), span.start);
    String::from_utf8_lossy(&[end, indent].concat()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewrite::patch::Patch;
    use crate::sample::with_loop;

    #[test]
    fn new_lines_keep_the_layout_of_their_place() {
        let edited = |text: &str| {
            with_loop(text, |naming, of| {
                let unit = naming.program.unit(of.function.unit);
                let edits =
                    [lines_before(unit, of.found.tokens.start, &["A"])?, lines_after(unit, of.found.tokens, &["B"])?];
                let mut patch = Patch::default();
                patch.add_edits(&edits, &Edit::overlaps);
                String::from_utf8(patch.files().remove(0).1).ok()
            })
        };
        assert_eq!(
            edited("void f() {\r\n\tfor (;;); // x\r\n}").unwrap(),
            "void f() {\r\n\tA\r\n\tfor (;;); // x\r\n\tB\r\n}"
        );
        assert_eq!(edited("void f() { for (;;); }").unwrap(), "void f() {\nA\nfor (;;);\nB }");
        assert_eq!(edited("#define ONCE(x) x\nvoid f() { ONCE(for (;;);) }"), None);
    }
}
