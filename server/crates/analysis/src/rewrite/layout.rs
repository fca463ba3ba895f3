//! Lays out new code as the function around it is laid out.

use parlens_syntax::ir::StmtKind;
use parlens_syntax::{Node, TokenRange, Unit};

use super::edit::{insertion, layout};
use super::fix::Edit;
use crate::facts::shape::items;

pub(crate) struct Layout {
    /// One level of indentation.
    pub step: String,
    /// An opening brace has a line to itself.
    braces_alone: bool,
}

impl Layout {
    /// That of the function which holds a token.
    pub fn at(unit: &Unit, token: u32) -> Layout {
        let Some(function) = unit.functions.iter().find(|function| function.body.tokens.contains(token)) else {
            return Layout { step: "    ".into(), braces_alone: false };
        };
        let first = items(&function.body).first().map(|first| unit.token(first.tokens.start).expansion);
        let step = first.map(|first| layout(unit.file(first.file), first.start).0).filter(|step| !step.is_empty());
        let mut braces = Vec::new();
        Node::Stmt(&function.body).each_stmt(&mut |stmt| match &stmt.kind {
            StmtKind::Loop(found) => braces.push(unit.token(found.body.tokens.start)),
            StmtKind::If { yes, .. } => braces.push(unit.token(yes.tokens.start)),
            _ => {}
        });
        Layout {
            step: step.map_or("    ".into(), |step| String::from_utf8_lossy(step).into()),
            braces_alone: braces.iter().find(|token| token.is("{")).is_some_and(|brace| brace.starts_line),
        }
    }

    /// Indents a line by the braces that are open, and follows those that it opens or closes.
    pub fn line(&self, line: &str, depth: &mut usize) -> Vec<String> {
        *depth = depth.saturating_sub(line.starts_with('}').into());
        let indent = self.step.repeat(*depth);
        *depth += usize::from(line.ends_with('{'));
        match line.strip_suffix(" {").filter(|_| self.braces_alone) {
            Some(head) => vec![format!("{indent}{head}"), format!("{indent}{{")],
            None => vec![format!("{indent}{line}")],
        }
    }

    /// Moves a statement to the right, and with it the lines that `edits` put into it.
    pub fn indent(&self, unit: &Unit, statement: TokenRange, depth: usize, edits: &mut Vec<Edit>) {
        let span = unit.span(statement);
        let (file, more) = (unit.file(span.file), self.step.repeat(depth).into_bytes());
        // A blank after a spliced line would change the program.
        if depth == 0
            || unit.source(span).split(|&byte| byte == b'\n').any(|line| line.trim_ascii_end().ends_with(b"\\"))
        {
            return;
        }
        let is_inside = |edit: &Edit| {
            edit.location.file.path == file.path
                && (span.start as usize..=span.end as usize).contains(&edit.location.bytes.start)
        };
        for edit in edits.iter_mut().filter(|edit| is_inside(edit)) {
            let starts_line = file.text[edit.location.bytes.start - 1] == b'\n';
            let lines = edit.text.split_inclusive(|&byte| byte == b'\n').enumerate();
            edit.text = lines
                .flat_map(|(at, line)| [if at > 0 || starts_line { &more[..] } else { &[] }, line].concat())
                .collect();
        }
        for line in (file.line(span.start)..=file.line(span.end - 1)).map(|line| file.line_range(line)) {
            let text = &file.text[line.clone()];
            let at = (line.end - text.trim_ascii_start().len()).max(span.start as usize);
            let is_replaced =
                |edit: &Edit| is_inside(edit) && edit.location.bytes.start < at && at <= edit.location.bytes.end;
            if at < line.end && !edits.iter().any(is_replaced) {
                edits.push(insertion(file, at, more.clone()));
            }
        }
    }
}
