//! Keeps the judgements of loops from one analysis to the next, for an editor.
//!
//! A judgement holds while no function that its own function can reach has been edited, and while
//! the [`Question`]s that it asked have the same answers. Its places move with the text.

use std::sync::Arc;

use parlens_syntax::{Node, Revision, SourceFile, Version};
use rustc_hash::FxHashMap;

use crate::dependence::trace::Object;
use crate::facts::function_set::FunctionSet;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::ids::{FunctionId, Symbol, UnitId};
use crate::facts::program::{Program, Question};
use crate::place::{At, Location};
use crate::transform::TRANSFORMATIONS;
use crate::transform::plan::{Effort, Judgement, judge};
use crate::verdict::evidence::Profiled;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::ruling::Hurdle;

/// A loop whose callees have more tokens than this can take long to judge.
const FAR: u32 = 2_000;
/// The tokens of such callees that one analysis follows without asking.
const ALLOWANCE: u32 = 20_000;
/// A loop with this share of the run can have a diagnostic, and is never put off.
const URGENT: f64 = 0.002;

struct Remembered {
    judgement: Judgement,
    answers: Vec<(Question, u64)>,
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

/// One revision of a unit, whose main file is now `main`.
struct Shift<'m> {
    unit: UnitId,
    main: &'m Arc<SourceFile>,
    revision: &'m Revision,
}

impl Shift<'_> {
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

    /// Moves what is known of a loop . `None` if it must be judged again.
    fn remembered(&self, known: &mut Remembered, unit: UnitId) -> Option<()> {
        let (judgement, revision) = (&mut known.judgement, self.revision);
        let is_moved = |hurdle: &mut Hurdle| {
            for spot in hurdle.obstacle.spots_mut() {
                // A place that only the profile names may lie in any function.
                if matches!(&spot.at, At::Profiled(file, line) if self.main.path.ends_with(file) && line >= revision.lines_touched.start())
                {
                    return false;
                }
                spot.locations_mut().for_each(|location| self.location(location));
            }
            true
        };
        Arc::make_mut(&mut judgement.ruling.hurdles).iter_mut().all(is_moved).then_some(())?;
        judgement.rivals.is_empty().then_some(())?;
        for draft in judgement.rewrite.iter_mut() {
            draft.pace.is_none().then_some(())?;
            // A rewrite brings in names that nothing else in the unit has, numbered if need be.
            let stem = |word: &str| word.trim_end_matches(|c: char| c.is_ascii_digit()).to_string();
            let lines = draft.before.iter().chain(&draft.region.declarations).map(|line| line.as_bytes());
            let text = String::from_utf8_lossy(
                &Vec::from_iter(lines.chain(draft.edits.iter().map(|edit| &edit.text[..]))).join(&b' '),
            )
            .into_owned();
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_').map(stem);
            if words.any(|own| revision.words.iter().any(|word| stem(word) == own)) {
                return None;
            }
            draft.edits.iter_mut().for_each(|edit| self.location(&mut edit.location));
        }
        for parallel in judgement
            .ruling
            .parallel
            .iter_mut()
            .chain(judgement.rewrite.iter_mut().map(|draft| &mut draft.parallel))
            .filter(|_| unit == self.unit)
        {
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
                Question::Constant(unit, id) if *unit == self.unit => *id = revision.variables.variable(*id),
                Question::Constant(..)
                | Question::Taken
                | Question::Rows(..)
                | Question::Everything
                | Question::IsComplete(_)
                | Question::Dependant(..) => {}
            }
        }
        Some(())
    }
}

impl Memory {
    fn follow(&mut self, change: &Shift) {
        let revision = change.revision;
        self.functions.retain(|id, known| {
            let reaches = |indices: &[usize]| {
                indices.iter().any(|&index| known.code.contains(&FunctionId { unit: change.unit, index }))
            };
            if revision.far_reaching || reaches(&revision.touched) {
                return false;
            }
            let renumbered = reaches(&revision.lines_renumbered);
            known.loops.retain(|_, known| {
                let has_edit = known.judgement.ruling.parallel.is_some() || known.judgement.rewrite.is_some();
                !(renumbered && has_edit) && change.remembered(known, id.unit).is_some()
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
                self.follow(&Shift { unit, main: &program.unit(unit).files[0], revision });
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
            return known.judgement.clone();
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
            return Obstacle::Postponed.into();
        }
        let (judgement, answers) = program.logging(|| judge(naming, of, profiled, TRANSFORMATIONS, Effort::Quick));
        self.judged += 1;
        let new =
            || OfFunction { code: FunctionSet::clone(&program.closure(of.function)), loops: FxHashMap::default() };
        let remembered = Remembered { judgement: judgement.clone(), answers };
        let known = self.functions.entry(of.function).or_insert_with(new);
        judgement.ruling.pointees.iter().for_each(|&id| known.code.add_all(&program.closure(id)));
        known.loops.insert(place, Box::new(remembered));
        judgement
    }
}
