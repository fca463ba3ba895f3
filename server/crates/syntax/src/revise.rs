//! Brings a unit up to date with an edit of its main file, without reading the whole file again.
//!
//! That works for a change of comments, blanks or skipped text, and for one within a function's body
//! that has no effect beyond it. The result is the unit that [`Unit::parse`] would give.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ustr::UstrSet;

use crate::lex::{Origin, Token, TokenKind, lex};
use crate::lower::Lowered;
use crate::preprocess::again::{expand_at, is_self_contained};
use crate::preprocess::{Options, Pragma};
use crate::renumber::Renumbering;
use crate::revision::{Revisable, Revision, Version};
use crate::source::SourceFile;
use crate::span::{FileId, Span, TokenRange};
use crate::step::Step;
use crate::unit::Unit;

/// How many of its last revisions a unit remembers.
const REMEMBERED: usize = 32;

/// The bytes of `old` outside of which `new` is the same.
fn difference(old: &[u8], new: &[u8]) -> Range<u32> {
    const CHUNK: usize = 256;
    let same = |(a, b): &(&[u8], &[u8])| a == b;
    let coarse = (old.chunks_exact(CHUNK).zip(new.chunks_exact(CHUNK)).take_while(same).count()) * CHUNK;
    let start = coarse + old[coarse..].iter().zip(&new[coarse..]).take_while(|(a, b)| a == b).count();
    let (old_rest, new_rest) = (&old[start..], &new[start..]);
    let coarse = old_rest.rchunks_exact(CHUNK).zip(new_rest.rchunks_exact(CHUNK)).take_while(same).count() * CHUNK;
    let backwards = old_rest.iter().rev().skip(coarse).zip(new_rest.iter().rev().skip(coarse));
    start as u32..(old.len() - coarse - backwards.take_while(|(a, b)| a == b).count()) as u32
}

/// The tokens of `file` from `first`, which is as it was, to the byte `end`.
fn lex_from(file: &SourceFile, first: &Token, end: u32) -> Option<Vec<Token>> {
    let mut tokens = lex(file.text.get(first.span.start as usize..end as usize)?);
    tokens.iter_mut().for_each(|token| Step::between(0, first.span.start).token(token));
    let own = tokens.first_mut().filter(|own| own.span == first.span && own.text == first.text)?;
    *own = *first;
    Some(tokens)
}

fn words_in(tokens: &[Token]) -> UstrSet {
    tokens.iter().filter(|token| token.kind == TokenKind::Word).map(|token| token.text).collect()
}

fn has_pragma(pragmas: &[Pragma], word: &str) -> bool {
    pragmas.iter().any(|pragma| pragma.tokens.iter().take(2).any(|token| token.is(word)))
}

/// The written tokens that an edit replaces, and those that take their place. The first and the last stay.
struct Rewritten {
    old: Vec<Token>,
    new: Vec<Token>,
    /// The function whose body they are. Without one, no token of the unit changes.
    function: Option<usize>,
}

fn is_written_in_main(token: &Token) -> bool {
    token.origin == Origin::Direct && token.span.file == FileId::default() && !token.positional
}

impl Unit {
    pub fn version(&self) -> Version {
        self.revisable.version
    }

    /// The revisions that led here from an earlier version, if all of them are known.
    pub fn revisions_since(&self, earlier: Version) -> Option<impl Iterator<Item = &Revision>> {
        let Revisable { version, revisions, .. } = &self.revisable;
        let count = version.revisions.checked_sub(earlier.revisions).filter(|_| version.reading == earlier.reading)?;
        Some(revisions.iter().skip(revisions.len().checked_sub(count)?))
    }

    /// The tokens that a new text has from the first of `old` to its last, if both are still there.
    fn relex(&self, main: &SourceFile, old: &[Token], function: Option<usize>) -> Option<Rewritten> {
        let growth = Step { from: 0, ..Step::between(self.files[0].text.len() as u32, main.text.len() as u32) };
        let (first, last) = old.first().zip(old.last())?;
        let new = lex_from(main, first, growth.moved(last.span.end))?;
        let ends_alike = |end: &Token| end.span.start == growth.moved(last.span.start) && end.text == last.text;
        (new.len() > 1 && new.last().is_some_and(ends_alike)).then(|| Rewritten { old: old.to_vec(), new, function })
    }

    /// An edit of comments, blanks or skipped text.
    fn between_tokens(&self, main: &SourceFile, changed: &Range<u32>) -> Option<Rewritten> {
        let (old, mut own) = (&self.files[0], self.tokens.iter().filter(|token| is_written_in_main(token)));
        let before = own.clone().take_while(|token| token.span.end <= changed.start).last();
        let end =
            own.find(|token| token.span.start >= changed.end).map_or(old.text.len(), |token| token.span.bytes().end);
        let written = before.map_or_else(|| Some(lex(&old.text[..end])), |first| lex_from(old, first, end as u32))?;
        let next = written.partition_point(|token| token.span.end <= changed.start);
        let after = written.get(next).filter(|_| next > 0)?;
        let same_place = |end: &Token| (end.starts_line, end.follows_space) == (after.starts_line, after.follows_space);
        if changed.end <= after.span.start
            && let Some(gap) = self.relex(main, &written[next - 1..=next], None)
            && matches!(&gap.new[..], [_, end] if same_place(end))
        {
            return Some(gap);
        }
        let is_hash = |token: &Token| token.starts_line && token.is("#");
        let (hash, end) =
            (written[..next].iter().rposition(is_hash)?, next + written[next..].iter().position(is_hash)?);
        let first = hash + written[hash + 1..=next].iter().position(|token| token.starts_line)?;
        let closing = written[end].span.start;
        let skipped = changed.end <= closing && self.revisable.skipped.contains(&closing);
        let run = self.relex(main, written.get(first..=end).filter(|_| skipped)?, None)?;
        (run.new[1].starts_line && run.new[1..].iter().position(is_hash) == Some(run.new.len() - 2)).then_some(run)
    }

    fn within_body(&self, main: &SourceFile, changed: &Range<u32>) -> Option<Rewritten> {
        let (function, open, close) = self.functions.iter().enumerate().find_map(|(index, function)| {
            let [open, .., close] = self.slice(function.body.tokens) else { return None };
            let around = open.span.end <= changed.start && changed.end <= close.span.start;
            (around && is_written_in_main(open) && is_written_in_main(close) && close.is("}"))
                .then_some((index, open, close))
        })?;
        let body = self.relex(main, &lex_from(&self.files[0], open, close.span.end)?, Some(function))?;
        (is_self_contained(&body.old) && is_self_contained(&body.new)).then_some(body)
    }

    /// Puts a function's new body in place of its tokens, and tells where it is. The rest has moved already.
    fn replace_body(&mut self, old: TokenRange, written: &[Token], options: &Options) -> Option<TokenRange> {
        let macros = std::mem::take(&mut self.revisable.macros);
        let changes = macros.changes.len();
        let mut new = expand_at(&self.files[0], written, old.start, macros, options);
        self.revisable.macros = std::mem::take(&mut new.macros);
        let inside = TokenRange::new(old.start + 1, old.end);
        let closes = new.tokens.last().is_some_and(|last| Some(last.span) == written.last().map(|own| own.span));
        if !closes
            || self.token(old.start).mark != Default::default()
            || new.rigid
            || self.revisable.macros.changes.len() != changes
            || self.revisable.macros.changes.iter().any(|&before| inside.contains(before))
            || !new.problems.is_empty()
            || self
                .slice(old)
                .iter()
                .chain(&new.tokens)
                .any(|token| token.is("extern") || token.text.contains("may_alias"))
            || ["pack", "threadprivate"]
                .iter()
                .any(|word| has_pragma(self.pragmas_within(inside), word) || has_pragma(&new.pragmas, word))
        {
            return None;
        }
        self.revisable.skipped.append(&mut new.skipped);
        let body = TokenRange::new(old.start, old.start + new.tokens.len() as u32);
        let (step, placed) = (Step::between(old.end - 1, body.end - 1), Step::between(0, old.start));
        self.pragmas.retain(|pragma| !inside.contains(pragma.before));
        self.openmp_only.retain(|&before| !inside.contains(before));
        let places = self.pragmas.iter_mut().map(|pragma| &mut pragma.before).chain(&mut self.openmp_only);
        places.chain(&mut self.revisable.macros.changes).for_each(|before| step.apply(before));
        self.pragmas
            .extend(new.pragmas.into_iter().map(|pragma| Pragma { before: placed.moved(pragma.before), ..pragma }));
        self.pragmas.sort_by_key(|pragma| pragma.before);
        self.openmp_only.extend(new.openmp_only.into_iter().map(|before| placed.moved(before)));
        self.openmp_only.sort_unstable();
        self.tokens.reserve_exact(new.tokens.len().saturating_sub((old.end - old.start) as usize));
        self.tokens.splice(old.start as usize..old.end as usize, new.tokens);
        Some(body)
    }

    /// Gives each `__LINE__` that has moved its new text, and returns their values by token.
    fn renumber_lines(&mut self, old: &SourceFile, bytes: Step) -> Option<HashMap<u32, u32>> {
        let (main, mut lines) = (&self.files[0], HashMap::new());
        let (from, back) = (bytes.moved(bytes.from), Step { from: 0, by: -bytes.by });
        let moved =
            |token: &Token| token.positional && token.span.file == FileId::default() && token.span.start >= from;
        for (index, token) in (0..).zip(&mut self.tokens).filter(|(_, token)| moved(token)) {
            if token.kind == TokenKind::Number && token.text.parse() == Ok(old.line(back.moved(token.span.start))) {
                let line = main.line(token.span.start);
                token.text = line.to_string().into();
                lines.insert(index, line);
            } else if !(token.is("\"?\"") || token.text.trim_matches('"') == main.path.to_string_lossy()) {
                return None;
            }
        }
        Some(lines)
    }

    /// The unit for a new text of its main file, all else being as it was when it was parsed.
    /// `None` if that takes a new [`Unit::parse`].
    pub fn revised(mut self, main: Arc<SourceFile>, options: &Options) -> Option<Unit> {
        self.forks.take();
        let old = self.files[0].clone();
        let changed = Some(difference(&old.text, &main.text)).filter(|_| !self.revisable.rigid)?;
        let Rewritten { old: replaced, new, function } =
            self.within_body(&main, &changed).or_else(|| self.between_tokens(&main, &changed))?;
        let (first, last) = (replaced.first()?.span, replaced.last()?.span);
        let bytes = Step::between(last.start, new.last()?.span.start);
        let lines_touched = old.line(first.start)..=old.line(last.start);
        let lines = Step::between(old.line(last.start), main.line(bytes.moved(last.start)));
        let on_those_lines = |span: Span| {
            span.file == first.file
                && old.line(span.start) <= *lines_touched.end()
                && old.line(span.end) >= *lines_touched.start()
        };
        if self.problems.iter().any(|problem| on_those_lines(problem.span)) {
            return None;
        }
        let whole =
            |range: TokenRange| self.token(range.start).expansion.cover(self.token(range.end.max(1) - 1).expansion);
        let touched = (0..self.functions.len())
            .filter(|&index| function == Some(index) || on_those_lines(whole(self.functions[index].tokens)))
            .collect();

        self.files[0] = main;
        self.revisable.skipped.retain(|&hash| hash <= first.start || hash >= last.start);
        self.revisable.skipped.iter_mut().for_each(|hash| bytes.apply(hash));
        let pragma_tokens = self.pragmas.iter_mut().flat_map(|pragma| &mut pragma.tokens);
        self.tokens.iter_mut().chain(pragma_tokens).for_each(|token| bytes.token(token));
        let spans = self.pragmas.iter_mut().map(|pragma| &mut pragma.span);
        spans.chain(self.problems.iter_mut().map(|problem| &mut problem.span)).for_each(|span| bytes.span(span));

        let (mut old_words, mut new_words) = (words_in(&replaced), words_in(&new));
        let (mut tokens, mut body) = (Step { from: u32::MAX, by: 0 }, None);
        if let Some(index) = function {
            let old_body = self.functions[index].body.tokens;
            old_words.extend(words_in(self.slice(old_body)));
            let new_body = *body.insert(self.replace_body(old_body, &new, options)?);
            new_words.extend(words_in(self.slice(new_body)));
            tokens = Step::between(old_body.end - 1, new_body.end - 1);
        }
        let words = old_words.symmetric_difference(&new_words).copied().collect();
        let line_values = if lines.by == 0 { HashMap::new() } else { self.renumber_lines(&old, bytes)? };

        let mut lowered = Lowered {
            variables: self.variables,
            functions: self.functions,
            records: self.records,
            system_functions: self.system_functions,
            named_functions: self.named_functions,
            history: self.revisable.history,
        };
        let (mut variables, mut records, mut far_reaching) = (Step::default(), Step::default(), false);
        if let Some((index, body)) = function.zip(body) {
            let relowered;
            (lowered, relowered) = lowered.relower(&self.tokens, &self.pragmas, &self.dialect, index, body)?;
            (variables, records, far_reaching) = (relowered.variables, relowered.records, relowered.addresses_changed);
        }
        let mut renumbering = Renumbering::new(tokens, variables, records, line_values);
        if (tokens.by, variables.by, records.by) != (0, 0, 0) || !renumbering.lines.is_empty() {
            lowered.renumber(&mut renumbering, function);
        }
        if renumbering.lines_found.len() != renumbering.lines.len() {
            return None;
        }
        let holder = |token: &u32| lowered.functions.partition_point(|own| own.tokens.start <= *token).checked_sub(1);
        let lines_renumbered =
            renumbering.lines_found.difference(&renumbering.lines_asserted).filter_map(holder).collect();
        function.into_iter().for_each(|index| lowered.resume(index));
        (self.variables, self.functions, self.records) = (lowered.variables, lowered.functions, lowered.records);
        (self.system_functions, self.named_functions) = (lowered.system_functions, lowered.named_functions);
        self.revisable.history = lowered.history;

        let revisions = &mut self.revisable.revisions;
        revisions.drain(..revisions.len().saturating_sub(REMEMBERED - 1));
        revisions.push_back(Revision {
            lines_touched,
            touched,
            lines_renumbered,
            words,
            far_reaching,
            bytes,
            lines,
            tokens,
            variables,
        });
        self.revisable.version.revisions += 1;
        Some(self)
    }
}
