//! Keeps the judgements of loops from one analysis to the next, for an editor.
//!
//! A judgement holds while no function that its own function can reach has been edited, and while
//! the [`Question`]s that it asked have the same answers. Its places move with the text.

use std::sync::Arc;

use parlens_syntax::{Node, Revision, SourceFile, Version};
use rustc_hash::FxHashMap;

use crate::diagnostic::Location;
use crate::identity::{LoopRef, Naming};
use crate::loops::obstacle::Obstacle;
use crate::loops::trace::Object;
use crate::loops::verdict::{Judgement, Profiled, judge};
use crate::program::{FunctionId, FunctionSet, Program, Question, Symbol, UnitId};

/// A loop whose callees have more tokens than this can take long to judge.
const FAR: u32 = 2_000;
/// The tokens of such callees that one analysis follows without asking.
const ALLOWANCE: u32 = 20_000;
/// A loop with this share of the run can have a diagnostic, and is never put off.
const URGENT: f64 = 0.002;

struct Remembered {
    judgement: Judgement,
    answers: Vec<(Question, u64)>,
    measured: bool,
    /// The line of each related place.
    lines: Vec<u32>,
}

struct OfFunction {
    /// The function, and those that it can reach.
    code: FunctionSet,
    /// By the distance of each loop from the function's first token.
    loops: FxHashMap<u32, Box<Remembered>>,
}

/// What earlier analyses of a program found. It must be dropped when the profile changes.
#[derive(Default)]
pub struct Memory {
    members: Vec<(Version, Option<String>)>,
    functions: FxHashMap<FunctionId, OfFunction>,
    /// The tokens that were followed of [`ALLOWANCE`].
    followed: u32,
    /// The keywords of the loops that the last analysis put off. They are `unknown` in its findings.
    pub postponed: Vec<Location>,
    /// How many loops the last analysis judged anew.
    pub judged: usize,
}

/// Tells whether there is time now for the costly loop at this place.
pub type Patience<'p> = &'p dyn Fn(&Location) -> bool;

fn copy(judgement: &Judgement) -> Judgement {
    Judgement {
        reason: judgement.reason.clone(),
        related: judgement.related.clone(),
        parallel: judgement.parallel.clone(),
        rewrite: judgement.rewrite.clone(),
        ..*judgement
    }
}

fn postponed() -> Judgement {
    Obstacle::undecided("it calls a great deal of code, which is still being analysed").into()
}

/// One revision of a unit, whose main file is now `main`.
struct Move<'m> {
    unit: UnitId,
    main: &'m Arc<SourceFile>,
    revision: &'m Revision,
}

impl Move<'_> {
    fn symbol(&self, symbol: &mut Symbol) {
        if let Symbol::Internal(unit, id) = symbol
            && *unit == self.unit
        {
            *id = self.revision.variables.variable(*id);
        }
    }

    fn location(&self, location: &mut Location) {
        if location.file.path == self.main.path {
            let bytes = self.revision.bytes.range(&(location.bytes.start as u32..location.bytes.end as u32));
            *location = Location { file: self.main.clone(), bytes: bytes.start as usize..bytes.end as usize };
        }
    }

    /// A message with the new number after each `mark` that is not quoted. `None` if one is in doubt.
    fn message(&self, text: &str, mark: &str, is_sure: &dyn Fn(u32) -> bool) -> Option<String> {
        let mut parts = text.split(mark);
        let mut moved = parts.next()?.to_string();
        for part in parts {
            let (digits, rest) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
            let quoted = moved.matches('`').count() % 2 == 1;
            moved += mark;
            match digits.parse::<u32>() {
                Ok(line) if !quoted && line >= *self.revision.lines_touched.start() => {
                    let is_clear = line > *self.revision.lines_touched.end() && is_sure(line);
                    moved += &format!("{}{rest}", is_clear.then(|| self.revision.lines.moved(line))?);
                }
                _ => moved += part,
            }
        }
        Some(moved)
    }

    /// Moves what is known of a loop in the file `home`. `None` if it must be judged again.
    fn remembered(&self, known: &mut Remembered, unit: UnitId, home: &SourceFile) -> Option<()> {
        let (judgement, revision) = (&mut known.judgement, self.revision);
        // A place that the profile names may lie in any function, and keeps the line that it had then.
        let places = judgement.related.iter().zip(&mut known.lines);
        let in_main = places.filter(|(related, _)| related.location.file.path == self.main.path);
        let lines: Vec<u32> = in_main.map(|(_, line)| std::mem::replace(line, revision.lines.moved(*line))).collect();
        if lines.iter().any(|line| revision.lines_touched.contains(line)) {
            return None;
        }
        if revision.lines.by != 0 {
            let is_home = home.path == self.main.path;
            let mark = if is_home { "line ".into() } else { format!("{}:", self.main.path.file_name()?.display()) };
            let is_sure = |line| (is_home && !known.measured) || lines.contains(&line);
            judgement.reason = self.message(&judgement.reason, &mark, &is_sure)?;
        }
        judgement.related.iter_mut().for_each(|related| self.location(&mut related.location));
        for edit in judgement.rewrite.iter_mut().flat_map(|fix| &mut fix.edits) {
            // A rewrite brings in names that nothing else in the unit has, numbered if need be.
            let text = String::from_utf8_lossy(&edit.text);
            let stem = |word: &str| word.trim_end_matches(|c: char| c.is_ascii_digit()).to_string();
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_').map(stem);
            if words.any(|own| revision.words.iter().any(|word| stem(word) == own)) {
                return None;
            }
            self.location(&mut edit.location);
        }
        for parallel in judgement.parallel.iter_mut().filter(|_| unit == self.unit) {
            parallel.atomics.iter_mut().for_each(|atomic| atomic.0 = revision.tokens.tokens(atomic.0));
            parallel.lazy.iter_mut().for_each(|lazy| lazy.1 = revision.tokens.moved(lazy.1));
            for share in &mut parallel.shares {
                share.token = revision.tokens.moved(share.token);
                match &mut share.object {
                    Object::Variable(symbol) => self.symbol(symbol),
                    Object::Heap(token) => *token = revision.tokens.moved(*token),
                    _ => {}
                }
            }
        }
        for (question, _) in &mut known.answers {
            match question {
                Question::Reach(symbol) | Question::Assignments(symbol) | Question::Values(symbol) => {
                    self.symbol(symbol)
                }
                Question::IsReadElsewhere(symbol, writer, ignored) => {
                    self.symbol(symbol);
                    if writer.unit == self.unit && !ignored.is_empty() {
                        *ignored = revision.tokens.tokens(*ignored);
                    }
                }
                Question::IsComplete(_) | Question::Dependant(..) => {}
            }
        }
        Some(())
    }
}

impl Memory {
    fn follow(&mut self, program: &Program, change: &Move) {
        let revision = change.revision;
        self.functions.retain(|id, known| {
            let reaches = |indices: &[usize]| {
                indices.iter().any(|&index| known.code.contains(&FunctionId { unit: change.unit, index }))
            };
            if revision.far_reaching || reaches(&revision.touched) {
                return false;
            }
            let (unit, renumbered) = (program.unit(id.unit), reaches(&revision.lines_renumbered));
            let home = unit.file(unit.token(program.function(*id).body.tokens.start).span.file);
            known.loops.retain(|_, known| {
                let has_edit = known.judgement.parallel.is_some() || known.judgement.rewrite.is_some();
                !(renumbered && has_edit) && change.remembered(known, id.unit, home).is_some()
            });
            true
        });
    }

    /// Forgets what the edits since the last analysis have put in doubt.
    pub(crate) fn begin(&mut self, program: &Program) {
        let now = program.members().iter().map(|member| (member.unit.version(), member.linked_as.clone()));
        let before = std::mem::replace(&mut self.members, now.collect());
        (self.followed, self.judged) = (0, 0);
        self.postponed.clear();
        if before.len() != self.members.len() {
            return self.functions.clear();
        }
        let changes = program.members().iter().zip(before).map(|(member, (version, linked_as))| {
            Some(member.unit.revisions_since(version).filter(|_| linked_as == member.linked_as)?.collect::<Vec<_>>())
        });
        let Some(changes) = changes.collect::<Option<Vec<_>>>() else { return self.functions.clear() };
        for (unit, revisions) in program.units().zip(changes) {
            for revision in revisions {
                self.follow(program, &Move { unit, main: &program.unit(unit).files[0], revision });
            }
        }
    }

    fn must_wait(&mut self, program: &Program, callees: &FunctionSet) -> bool {
        let sizes = callees.iter().map(|id| program.function(id).tokens).map(|tokens| tokens.end - tokens.start);
        let size = sizes.fold(0, u32::saturating_add);
        let fits = size <= ALLOWANCE - self.followed;
        self.followed += if size > FAR && fits { size } else { 0 };
        size > FAR && !fits
    }

    pub(crate) fn judge<'a>(
        &mut self,
        naming: &Naming<'_, 'a>,
        of: LoopRef<'a>,
        profiled: Profiled,
        patience: Patience,
    ) -> Judgement {
        let (program, function) = (naming.program, naming.program.function(of.function));
        let place = of.found.tokens.start - function.tokens.start;
        let known = self.functions.get(&of.function).and_then(|known| known.loops.get(&place)).map(Box::as_ref);
        let holds = |known: &&Remembered| known.answers.iter().all(|&(asked, answer)| program.answer(asked) == answer);
        if let Some(known) = known.filter(holds) {
            return copy(&known.judgement);
        }
        let keyword = Location::of_span(
            program.unit(of.function.unit),
            program.unit(of.function.unit).token(of.found.tokens.start).span,
        );
        if profiled.record().is_none_or(|record| record.share() < URGENT)
            && self.must_wait(program, &program.reachable(of.function.unit, Node::Stmt(of.stmt)))
            && !patience(&keyword)
        {
            self.postponed.push(keyword);
            return postponed();
        }
        let (judgement, answers) = program.logging(|| judge(naming, of, profiled));
        self.judged += 1;
        let new =
            || OfFunction { code: FunctionSet::clone(&program.closure(of.function)), loops: FxHashMap::default() };
        let lines = judgement.related.iter().map(|related| related.location.start().line).collect();
        let remembered =
            Remembered { judgement: copy(&judgement), answers, lines, measured: profiled.record().is_some() };
        self.functions.entry(of.function).or_insert_with(new).loops.insert(place, Box::new(remembered));
        judgement
    }
}
