//! The code that another build of the same text would compile: branches of `#if` that this build leaves
//! out, and the other definitions of a macro that has several.
//!
//! It is never parsed. An edit looks at its tokens, and is withheld where they could make it wrong.

use std::path::Path;
use std::rc::Rc;

use parlens_syntax::ir::VariableId;
use parlens_syntax::{Intrinsic, Name, SourceFile, Token, TokenKind, TokenRange, Unit};
use rustc_hash::FxHashMap;

use super::body::Body;
use super::catalogue::Transactions;
use super::left_out::Variants;
use super::text;
use crate::facts::ids::{Symbol, UnitId};

pub(crate) const OTHER_BUILD: &str = "another build compiles other code there, under an `#if`";

/// A file's logical lines.
fn lines(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

fn directive(line: &[Token]) -> Option<&'static str> {
    (line[0].starts_line && line[0].is("#")).then(|| line.get(1).map_or("", |word| word.text.as_str()))
}

/// The macros that a file defines, each with its body. Parameters are left out of it.
pub(crate) fn definitions(file: &SourceFile) -> Vec<(Name, Vec<Token>)> {
    let definition = |line: &[Token]| {
        let (name, rest) = line.get(2..).filter(|_| directive(line) == Some("define"))?.split_first()?;
        let has_parameters = rest.first().is_some_and(|open| open.is("(") && open.span.start == name.span.end);
        let count = if has_parameters { rest.iter().position(|token| token.is(")"))? + 1 } else { 0 };
        let (parameters, body) = rest.split_at(count);
        let is_parameter =
            |token: &&Token| token.kind == TokenKind::Word && parameters.iter().any(|own| own.text == token.text);
        Some((name.text, body.iter().filter(|token| !is_parameter(token)).copied().collect()))
    };
    lines(&file.tokens()).filter_map(definition).collect()
}

fn within(tokens: &[Token], start: u32, end: u32) -> &[Token] {
    let [first, last] = [start, end].map(|at| tokens.partition_point(|token| token.span.start < at));
    &tokens[first..last.max(first)]
}

/// The directives between two tokens of one file.
fn directives_between(unit: &Unit, first: u32, last: u32) -> Vec<&'static str> {
    let (from, to) = (unit.token(first).expansion, unit.token(last).expansion);
    let end = if from.file == to.file { to.start } else { from.start };
    lines(within(&unit.file(from.file).tokens(), from.start, end)).filter_map(directive).collect()
}

/// How many more conditions guard `later` than `earlier`. `None` if a build can have `later` alone.
fn deeper_by(unit: &Unit, earlier: u32, later: u32) -> Option<u32> {
    directives_between(unit, earlier, later).into_iter().try_fold(0u32, |depth, word| match word {
        "endif" => depth.checked_sub(1),
        _ if word.starts_with("if") => Some(depth + 1),
        _ if word.starts_with("el") && depth == 0 => None,
        _ => Some(depth),
    })
}

/// Whether every build that compiles `later` also compiles `earlier`.
pub(crate) fn governs(unit: &Unit, earlier: u32, later: u32) -> bool {
    deeper_by(unit, earlier, later).is_some()
}

/// Whether every build compiles both tokens or neither, with the same macros.
pub(crate) fn go_together(unit: &Unit, earlier: u32, later: u32) -> bool {
    let redefines = |word: &&str| ["define", "undef", "include"].contains(word);
    deeper_by(unit, earlier, later) == Some(0) && !directives_between(unit, earlier, later).iter().any(redefines)
}

/// The tokens of a file that lie under a condition which this build fails, `#if 0` aside.
fn left_out(file: &SourceFile, compiled: &[u32]) -> Vec<Token> {
    let (mut found, mut run, mut never) = (Vec::new(), Vec::<Token>::new(), Vec::new());
    for line in lines(&file.tokens()) {
        let Some(word) = directive(line) else {
            if !never.is_empty() && !never.contains(&true) {
                run.extend(line);
            }
            continue;
        };
        if word == "endif" || word.starts_with("el") {
            never.pop();
        } else if !word.starts_with("if") {
            continue;
        }
        if word != "endif" {
            never.push(word == "if" && line.len() == 3 && line[2].is("0"));
        }
        if let (Some(first), Some(last)) = (run.first(), run.last()) {
            let next = compiled.get(compiled.partition_point(|&at| at < first.span.start));
            if next.is_none_or(|&at| at > last.span.start) {
                found.append(&mut run);
            }
        }
        run.clear();
    }
    found
}

impl Variants {
    fn of(unit: &Unit) -> Variants {
        let mut compiled = FxHashMap::<&Path, Vec<u32>>::default();
        for run in unit.tokens.chunk_by(|a, b| a.expansion.file == b.expansion.file) {
            let starts = run.iter().flat_map(|token| [token.span.start, token.expansion.start]);
            compiled.entry(&unit.file(run[0].expansion.file).path).or_default().extend(starts);
        }
        let mut found = Variants { left_out: Vec::new(), macros: FxHashMap::default(), all: Vec::new() };
        for file in unit.files_where_system(false).filter(|file| !super::text::is_bundled(file)) {
            let mut starts = compiled.remove(file.path.as_path()).unwrap_or_default();
            starts.sort_unstable();
            found.left_out.push((file.clone(), left_out(file, &starts)));
            for (name, body) in definitions(file) {
                let bodies = found.macros.entry(name).or_default();
                let text = |tokens: &[Token]| tokens.iter().map(|token| token.text).collect::<Vec<_>>();
                if !bodies.iter().any(|known| text(known) == text(&body)) {
                    bodies.push(body);
                }
            }
        }
        found.all = found.left_out.iter().flat_map(|(file, _)| found.collect(file, 0, u32::MAX)).collect();
        found
    }

    /// Adds what a word expands to, if `is_aside` or if builds can differ in that. Tells whether they can.
    fn expand(
        &self,
        word: Name,
        is_aside: bool,
        seen: &mut FxHashMap<(Name, bool), bool>,
        to: &mut Vec<Token>,
    ) -> bool {
        // The runtime's interface means the same in every build, however it is defined.
        let is_interface =
            word.starts_with("TM_") || word.starts_with("STM_") || ["P_MALLOC", "P_FREE"].contains(&word.as_str());
        let Some(bodies) = self.macros.get(&word).filter(|_| !is_interface) else { return false };
        if let Some(&known) = seen.get(&(word, is_aside)) {
            return known;
        }
        seen.insert((word, is_aside), false);
        let (is_shown, mut differs) = (is_aside || bodies.len() > 1, bodies.len() > 1);
        for token in bodies.iter().flatten() {
            differs |= self.expand(token.text, is_shown, seen, to);
            let is_expanded = self.macros.contains_key(&token.text) && seen.contains_key(&(token.text, is_shown));
            to.extend(Some(*token).filter(|_| is_shown && (!is_expanded || token.text == word)));
        }
        seen.insert((word, is_aside), differs);
        differs
    }

    fn collect(&self, file: &SourceFile, start: u32, end: u32) -> Vec<Token> {
        let own = self.left_out.iter().find(|known| known.0.path == file.path);
        let aside = within(own.map_or(&[], |known| &known.1), start, end);
        let (mut found, mut seen) = (aside.to_vec(), FxHashMap::default());
        aside.iter().for_each(|token| _ = self.expand(token.text, true, &mut seen, &mut found));
        if self.macros.values().all(|bodies| bodies.len() == 1) {
            return found;
        }
        let all = file.tokens();
        let code: Vec<Token> =
            lines(within(&all, start, end)).filter(|line| directive(line).is_none()).flatten().copied().collect();
        for (at, token) in code.iter().enumerate() {
            if self.expand(token.text, false, &mut seen, &mut found) {
                let mut depth = 0;
                found.extend(code[at + 1..].iter().take_while(|next| {
                    let was_open = depth > 0;
                    depth += i32::from(next.is("(")) - i32::from(next.is(")"));
                    was_open || depth > 0
                }));
            }
        }
        found
    }
}

fn assigns(token: &Token) -> bool {
    let compares = ["==", "!=", "<=", ">="].contains(&token.text.as_str());
    token.kind == TokenKind::Punctuator && (token.text.ends_with('=') && !compares || token.is("++") || token.is("--"))
}

/// What another build would compile in some place.
pub(crate) struct Aside(Vec<Token>);

impl Aside {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it can be more than a constant or a type.
    pub fn acts(&self) -> bool {
        // POSIX keeps the names that end so for types.
        let is_type = |token: &Token| text::is_type_word(token) || token.text.ends_with("_t");
        self.0.iter().any(|token| assigns(token) || token.kind == TokenKind::Word && !is_type(token))
    }

    pub fn names(&self, name: &str) -> bool {
        self.0.iter().any(|token| token.is(name))
    }

    pub fn has_text(&self) -> bool {
        self.0.iter().any(|token| token.kind == TokenKind::String)
    }

    pub fn has_barrier(&self) -> bool {
        self.0.iter().filter_map(|token| Intrinsic::named(&token.text)).any(Intrinsic::is_access)
    }

    pub fn has_boundary(&self) -> bool {
        self.0.iter().filter_map(|token| Intrinsic::named(&token.text)).any(|found| !found.is_access())
    }

    /// Whether it may jump, or call anything but a barrier.
    pub fn calls_or_jumps(&self) -> bool {
        let is_call = |pair: &[Token]| {
            let is_plain = ["if", "for", "while", "switch", "sizeof", "assert"].contains(&pair[0].text.as_str());
            pair[0].kind == TokenKind::Word && pair[1].is("(") && !is_plain && Intrinsic::named(&pair[0].text).is_none()
        };
        self.0.windows(2).any(is_call)
            || self.has_boundary()
            || ["return", "goto", "break", "continue"].iter().any(|word| self.names(word))
    }
}

/// What code may do with a variable, judged from the tokens around its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mention {
    Reads,
    Changes,
    /// Its address may go elsewhere.
    Lends,
}

fn strongest(tokens: &[Token], name: Name, is_scalar: bool) -> Option<Mention> {
    let mention = |at: usize| {
        let before = |back: usize| at.checked_sub(back).map_or("", |at| tokens[at].text.as_str());
        let first = (1..).map(before).find(|text| *text != "(").unwrap_or_default();
        let mut rest = tokens[at + 1..].iter().skip_while(|token| token.is(")"));
        let is_stored = Intrinsic::named(first).is_some_and(|found| found != Intrinsic::Read);
        match first {
            "." | "->" => None,
            _ if first == "&" || !is_scalar => Some(Mention::Lends),
            "++" | "--" => Some(Mention::Changes),
            _ if is_stored || rest.next().is_some_and(assigns) => Some(Mention::Changes),
            _ => Some(Mention::Reads),
        }
    };
    let all = (0..tokens.len()).filter(|&at| tokens[at].text == name).filter_map(mention);
    all.max()
}

impl Transactions<'_, '_> {
    fn variants(&self, unit: UnitId) -> Rc<Variants> {
        self.variants.borrow_mut().entry(unit).or_insert_with(|| Rc::new(Variants::of(self.program.unit(unit)))).clone()
    }

    /// What another build would compile among these tokens.
    pub fn aside(&self, body: &Body, tokens: TokenRange) -> Aside {
        let variants = self.variants(body.id.unit);
        let span = body.unit.token(tokens.start).expansion.cover(body.unit.token(tokens.end.max(1) - 1).expansion);
        let is_plain = variants.all.is_empty();
        Aside(if is_plain { Vec::new() } else { variants.collect(body.unit.file(span.file), span.start, span.end) })
    }

    /// Whether code that another build of a unit would compile has this word.
    pub fn is_named_aside(&self, unit: UnitId, word: &str) -> bool {
        self.variants(unit).all.iter().any(|token| token.is(word))
    }

    /// Whether a unit's own files have more directives with this word than this build compiles.
    pub fn leaves_out_directive(&self, unit: UnitId, word: &str) -> bool {
        let source = self.program.unit(unit);
        let count = |file: &std::sync::Arc<SourceFile>| file.tokens().iter().filter(|token| token.is(word)).count();
        let kept = source.tokens.iter().chain(source.pragmas.iter().flat_map(|pragma| &pragma.tokens));
        source.files_where_system(false).map(count).sum::<usize>()
            > kept.filter(|token| token.is(word) && !token.system).count()
    }

    /// The most that another build may do with a variable.
    pub fn mention_aside(&self, body: &Body, id: VariableId) -> Option<Mention> {
        let variable = body.unit.variable(id);
        let within = |tokens: &[Token]| strongest(tokens, variable.name, variable.ty.is_scalar());
        match self.program.symbol(body.id.unit, id) {
            _ if body.function.tokens.contains(variable.token) => within(&self.aside(body, body.function.tokens).0),
            Symbol::Internal(unit, _) => within(&self.variants(unit).all),
            Symbol::External(_) => {
                let declares = |&unit: &UnitId| {
                    let has = |other| self.program.symbol(unit, other) == Symbol::External(variable.name);
                    self.program.unit(unit).variable_ids().any(has)
                };
                let all = self
                    .program
                    .units()
                    .filter_map(|unit| within(&self.variants(unit).all).filter(|_| declares(&unit)));
                all.max()
            }
        }
    }

    /// The first of these names that a macro of the project, or of its flags, would replace.
    pub fn macro_among<'n>(&self, unit: UnitId, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
        let variants = self.variants(unit);
        names.into_iter().find(|name| Name::from_existing(name).is_some_and(|name| variants.macros.contains_key(&name)))
    }
}
