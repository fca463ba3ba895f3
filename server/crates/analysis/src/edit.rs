//! Builds edits that keep a file's indentation and line ends, and touch no other byte.

use std::sync::Arc;

use parlens_syntax::{Name, Origin, SourceFile, Span, Token, TokenRange, Unit};

use crate::diagnostic::{Edit, Location};

fn insertion(file: &Arc<SourceFile>, at: usize, text: Vec<u8>) -> Edit {
    Edit { location: Location { file: file.clone(), bytes: at..at }, text }
}

/// The indentation of the line that holds `offset`, and the line end that the file uses there.
fn layout(file: &SourceFile, offset: u32) -> (&[u8], &'static [u8]) {
    let line = file.line_range(file.line(offset));
    let text = &file.text[line.clone()];
    let indent = &text[..text.iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count()];
    let nearby = if line.end < file.text.len() { &file.text[line.end..] } else { &file.text[file.line_range(1).end..] };
    (indent, [&b"\r\n"[..], b"\r"].into_iter().find(|end| nearby.starts_with(end)).unwrap_or(b"\n"))
}

/// Puts `lines` on lines of their own before a token. `None` if a macro hides that place.
pub(crate) fn lines_before(unit: &Unit, token: u32, lines: &[impl AsRef<[u8]>]) -> Option<Edit> {
    let (own, previous) = (unit.token(token), unit.token(token.saturating_sub(1)));
    let span = own.expansion;
    let shares_macro = previous.expansion.file == span.file
        && previous.expansion.start < span.end
        && span.start < previous.expansion.end;
    if own.origin == Origin::MacroArgument || (token > 0 && shares_macro) || own.system {
        return None;
    }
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

/// Puts a line first in the block that a brace opens, ahead of any other edit there.
pub(crate) fn line_after_brace(unit: &Unit, brace: u32, line: &str) -> Edit {
    let (span, next) = (unit.token(brace).span, unit.token(brace + 1).expansion);
    let file = unit.file(span.file);
    let (indent, end) = layout(file, if next.file == span.file { next.start } else { span.start });
    let rest = file.text[span.end as usize..file.line_range(file.line(span.start)).end].trim_ascii();
    let text = [end, indent, line.as_bytes(), if rest.is_empty() { &[][..] } else { end }].concat();
    insertion(file, span.end as usize, text)
}

/// Replaces text, with a blank where the new text would run into a word beside it.
pub(crate) fn replacement(unit: &Unit, span: Span, text: impl Into<Vec<u8>>) -> Edit {
    let (mut text, file) = (text.into(), &unit.file(span.file).text);
    let joins = |a: Option<&u8>, b: Option<&u8>| {
        [a, b].iter().all(|byte| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    };
    if joins(file[..span.start as usize].last(), text.first()) {
        text.insert(0, b' ');
    }
    if joins(text.last(), file.get(span.end as usize)) {
        text.push(b' ');
    }
    Edit { location: Location::of_span(unit, span), text }
}

/// The lines between a token and the one before it, each with whether it is a directive.
fn unread_lines(unit: &Unit, token: u32) -> Vec<(bool, Vec<Token>)> {
    let unread = unit.unread_before(token);
    unread.chunk_by(|_, next| !next.starts_line).map(|line| (line[0].is("#"), line.to_vec())).collect()
}

/// The code just before a token that is not compiled, or that is an empty macro.
pub(crate) fn skipped_code(unit: &Unit, token: u32) -> Vec<Token> {
    unread_lines(unit, token).into_iter().filter(|line| !line.0).flat_map(|line| line.1).collect()
}

/// Whether a directive other than a pragma stands among these tokens, so that other flags may give other code.
pub(crate) fn has_directives(unit: &Unit, tokens: TokenRange) -> bool {
    let is_other =
        |(is_directive, line): &(bool, Vec<Token>)| *is_directive && line.get(1).is_some_and(|word| !word.is("pragma"));
    unit.source(unit.span(tokens)).contains(&b'#')
        && (tokens.start + 1..tokens.end).any(|at| unread_lines(unit, at).iter().any(is_other))
}

/// Whether other flags may put a pragma that binds a loop just before this token.
pub(crate) fn may_follow_pragma(unit: &Unit, token: u32, binds: &dyn Fn(&[Token]) -> bool) -> bool {
    let lines = unread_lines(unit, token);
    let mut last = lines
        .iter()
        .rev()
        .filter(|(is_directive, line)| !is_directive || line.get(1).is_some_and(|word| word.is("pragma")));
    last.next().is_some_and(|(is_pragma, line)| match is_pragma {
        true => binds(&line[2..]),
        false => !line.last().is_some_and(|end| [";", "{", "}", ":", "else"].iter().any(|text| end.is(text))),
    })
}

/// Sorts edits by place. `None` if two overlap, or if they are not all in one file.
pub(crate) fn ordered(mut edits: Vec<Edit>) -> Option<Vec<Edit>> {
    edits.sort_by_key(|edit| (edit.location.bytes.start, edit.location.bytes.end));
    edits.dedup_by(|a, b| a.location.bytes == b.location.bytes && a.text == b.text);
    let apart = |pair: &[Edit]| {
        Arc::ptr_eq(&pair[0].location.file, &pair[1].location.file)
            && pair[0].location.bytes.end <= pair[1].location.bytes.start
    };
    edits.windows(2).all(apart).then_some(edits)
}

/// A name like `wish` that neither the unit nor any of its macros uses, and that is not `taken`.
pub(crate) fn unused_name(unit: &Unit, wish: &str, taken: &[String]) -> String {
    let used = |name: &str| {
        // A word that was never interned is in no file.
        let is_written = |word: Name| {
            let has = |tokens: &[Token]| tokens.iter().any(|token| token.text == word);
            has(&unit.tokens) || unit.files.iter().any(|file| file.may_name(name) && has(&file.tokens()))
        };
        taken.iter().any(|other| other == name) || Name::from_existing(name).is_some_and(is_written)
    };
    let numbered = (2..).map(|number| format!("{wish}{number}"));
    std::iter::once(wish.to_string()).chain(numbered).find(|name| !used(name)).unwrap_or_default()
}
